// What a client remembers of a host and port: its addresses, a TLS session and idle connections.
#pragma once

#include "config/url.h"
#include "net/client.h"
#include "net/tls.h"

enum {
    MAX_ADDRESSES = 16
};

struct origin {
    struct list link;
    struct reactor *reactor;
    size_t users; // connections, and a lookup under way; only an unused origin is forgotten
    bool tls;
    uint16_t port;
    slice name; // `host`, with its size
    struct buffer host_line;

    struct list idle; // the last one used comes first
    size_t idle_count;
    SSL_SESSION *session;

    union socket_address addresses[MAX_ADDRESSES];
    size_t address_count;
    size_t best_address; // the last that connected
    uint64_t addresses_expire;
    uv_getaddrinfo_t lookup;
    bool is_looking_up;
    int lookup_error;    // of the last lookup, as libuv gives it
    struct list waiting; // channels to wake after the lookup; see `struct waiter`
    char host[URL_HOST_CAPACITY];
};

// A channel that waits for something that happens off the loop.
struct waiter {
    struct list link;
    struct channel *channel;
};

void waiters_wake(struct list *waiters);

// Finds or adds one in `origins`. NULL when memory is out.
MUST_CHECK struct origin *origin_get(struct list *origins, struct reactor *reactor,
                                     struct http_origin wanted);

// Starts a lookup if the addresses are missing or old. Old ones serve meanwhile, and for as long
// as lookups fail, so that no call waits for a resolver twice.
void origin_refresh(struct origin *origin);

void origins_cancel_lookups(struct list *origins);
void origins_free(struct list *origins);
