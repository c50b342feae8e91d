// The front door: finds the route of an exchange, checks who may use it, and hands it over.
#pragma once

#include "gateway/access.h"

enum {
    ROUTE_MAX_BODY = 64 * 1024, // model calls apart
    ROUTE_MAX_WILDCARDS = 2,
};

struct route_call {
    void *context; // the table's
    struct gateway *gateway;
    struct http_exchange
        *exchange; // finish it now, or set its `user` and `on_gone` and do so later
    slice wildcards[ROUTE_MAX_WILDCARDS];
};

struct route {
    const char *method; // "GET" serves HEAD too
    const char *path;   // a segment "*" matches any one segment, as in "/admin/keys/*/reset"
    enum access access;
    void (*serve)(const struct route_call *call);
};

struct route_table {
    struct list link;
    const struct route *routes;
    size_t count;
    void *context;
};

// The table must last until the gateway is closed.
void gateway_add_routes(struct gateway *gateway, struct route_table *table);

// The server's callbacks; `context` is the gateway.
void routes_on_head(void *context, struct http_exchange *exchange);
void routes_on_request(void *context, struct http_exchange *exchange);
void routes_on_refusal(void *context, struct http_exchange *exchange, int status,
                       const char *reason);
