// What the three files of the client share. client.c keeps connections and their pools,
// client_dial.c opens them, and client_call.c sends a request and reads its reply.
//
// A call has a connection from its start until its last callback, and only that connection's
// events call the user. So callbacks never nest, and every failure has one way to the user.
#pragma once

#include "net/message.h"
#include "net/origin.h"
#include "net/proxy.h"

enum {
    MAX_REPLY_HEADERS = 256
};

// What OpenSSL holds only during a handshake. Counting it returns the memory of a burst of them.
#define HANDSHAKE_BYTES (56 * KIB)

struct http_client {
    struct reactor reactor;
    uint32_t connect_ms;
    uint32_t idle_ms;
    struct list origins;
    struct proxy proxy;
    unsigned proxy_changes;

    SSL_CTX *tls;
    char *trusted;
    uv_work_t tls_loading;
    SSL_CTX *loaded_tls; // the loading thread's, until it is done
    bool is_loading_tls;
    struct list waiting_for_tls;
};

enum connection_state {
    CONNECTION_PREPARING, // waits for addresses and the trust store
    CONNECTION_CONNECTING,
    CONNECTION_TUNNELING,
    CONNECTION_HANDSHAKING,
    CONNECTION_BUSY,
    CONNECTION_IDLE,
};

struct connection {
    struct channel channel;
    enum connection_state state;
    SSL *tls;
    struct http_call *call; // NULL when idle
    struct http_client *client;
    struct origin *origin;
    struct origin *first_hop; // the proxy, or else `origin`
    struct waiter place;      // among the origin's idle ones, or among those that wait
    bool is_reused;
    unsigned proxy_changes; // the client's count, when this was dialed

    uint64_t dial_deadline;
    size_t first_address;
    size_t addresses_tried;
    struct http_failure dial_failure; // to report when nothing is left to try
};

struct http_call {
    struct connection *connection;
    const struct http_call_handler *handler;
    void *user;
    bool has_heard; // any byte of a reply
    bool has_head;
    bool is_paused;
    bool is_body_withdrawn; // released before all of it was sent
    bool is_in_callback;
    bool wants_no_body;
    struct message reply; // before that, the proxy's reply
    slice request[1 + HTTP_BODY_MAX_PARTS];
    slice unsent[1 + HTTP_BODY_MAX_PARTS];
    struct buffer request_head;
};

// client.c

// An idle connection, or else a new one. NULL when memory is out.
struct connection *connection_take(struct http_client *client, struct http_origin origin);
struct connection *connection_new(struct http_client *client, struct origin *origin);
// Both part it from its call.
void connection_keep(struct connection *connection);
void connection_close(struct connection *connection);
size_t connection_read(struct connection *connection, char *into, size_t room);
// Starts loading the trust store unless that is done or under way.
void client_load_tls(struct http_client *client);

// client_dial.c

void dial_start(struct connection *connection);
void dial_on_event(struct connection *connection, int events);
void dial_on_timeout(struct connection *connection);

// client_call.c

// The connection is ready for the request.
void call_begin(struct http_call *call);
void call_on_event(struct http_call *call, int events);
// Closes the connection and tells the user.
void call_fail(struct http_call *call, enum http_failure_kind kind, const char *description);
// Moves the call, of which nothing has been heard, to a new connection.
void call_redial(struct http_call *call);
void call_free(struct http_call *call);
