// What the three files of the server share. server.c listens and keeps each connection's state,
// server_request.c reads, and server_reply.c writes.
#pragma once

#include "net/channel.h"
#include "net/message.h"
#include "net/server.h"

struct http_server {
    struct reactor reactor;
    struct channel listener;
    struct http_server_options options; // with its defaults filled in
    char address[INET6_ADDRSTRLEN + sizeof "[]:65535"];
    uint16_t port;
    int spare_descriptor; // given up when there are no others, to tell one caller so
    size_t connections;
    size_t unfinished; // connections that a drain waits for
    bool is_draining;
    void (*on_quiet)(void *context);
};

enum caller_state {
    CALLER_IDLE,
    CALLER_SENDING_HEAD,
    CALLER_SENDING_BODY,
    CALLER_WAITING,   // for the user to finish the exchange
    CALLER_RECEIVING, // the backlog of a finished exchange
    CALLER_LEAVING,   // we have said all; closing on unread input would destroy it in transit
    CALLER_CLOSED,
};

// A connection, and the one exchange that is open on it.
struct caller {
    struct channel channel;
    struct http_server *server;
    struct http_exchange exchange;
    enum caller_state state;
    bool is_unfinished; // counted in the server's `unfinished`
    bool is_surplus;    // accepted only to be refused
    bool came_late;     // accepted during a drain

    struct message request;
    struct buffer body; // all of its capacity is charged to the budget
    size_t body_milestone;
    bool has_unread_input;
    struct buffer pipelined; // what came after the request

    bool is_old_http;
    bool wants_no_body;
    bool closes_after_reply;
    bool is_streaming;
    struct buffer stream_head; // until the first write
};

// Also sets the state's timeout.
void caller_enter(struct caller *caller, enum caller_state state);

// The user has finished the exchange.
void caller_end_exchange(struct caller *caller);

// Closes at once, and tells the user if an exchange is open. Never from inside the user's call.
void caller_drop(struct caller *caller);

// Reads as the state demands.
void caller_read(struct caller *caller);
void caller_refuse(struct caller *caller, int status, const char *reason);
