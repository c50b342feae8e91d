// One spell of contact with the store: a connection that runs the script, and another to the same
// address that hears what the script publishes. If either fails, the session has failed.
//
// Nothing here blocks, and nothing calls the owner back from inside a function.
#pragma once

#include "cluster/connection.h"
#include "config/url.h"

enum {
    SCRIPT_HASH_SIZE = 40
};

struct session;

struct session_role {
    void (*on_ready)(struct session *session);
    void (*on_message)(struct session *session, slice message);
    // The session is closed. `cause` is a constant, never the store's text, which may echo a
    // password.
    void (*on_failed)(struct session *session, const char *cause);
};

// Zeroed but for the first four fields, it is closed. It lasts until the loop has run out.
struct session {
    const struct session_role *role;
    uv_loop_t *loop;
    const struct url *url;
    uint64_t member;

    uint64_t number; // rises with each opening
    uv_getaddrinfo_t lookup;
    bool is_looking_up;
    struct addrinfo *addresses;
    struct addrinfo *address; // the one being tried
    uint64_t dialled_at;
    struct store_connection *commands;
    struct store_connection *news;
    char script_hash[SCRIPT_HASH_SIZE];
    bool has_script;
    bool is_subscribed;
    bool is_abandoned;
};

// False if it cannot even begin. Otherwise `on_ready` or `on_failed` follows.
MUST_CHECK bool session_open(struct session *session);

// Call this often: it gives up on an address that does not answer.
void session_tick(struct session *session);

// Runs the script on a batch of lines. False if it cannot be sent.
MUST_CHECK bool session_send(struct session *session, uint64_t batch, bool has_waiters,
                             slice lines);

// It may be opened again.
void session_close(struct session *session);

// Closes it for good, also while a name is being looked up.
void session_abandon(struct session *session);
