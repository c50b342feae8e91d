// An HTTP/1.1 server on a libuv loop. It does framing, keep-alive, limits and timeouts; its user
// answers exchanges.
//
// Rules, which the client shares:
// - No callback fires from inside a call that the user made.
// - Every function may be called from any callback, for any exchange, on the loop's thread.
// - Slices that are passed in are sent or copied before the function returns.
//
// An exchange is the user's from the first callback that shows it until the user *finishes* it
// (http_reply, http_reply_buffer, http_stream_end, http_exchange_abort) or its `on_gone` returns.
// Then it has no more callbacks, and neither it nor its head and body may be touched.
#pragma once

#include "base/budget.h"
#include "base/buffer.h"
#include "base/headers.h"

#include <uv.h>

struct http_server;

struct http_exchange {
    slice method;
    slice path;  // as sent, not decoded
    slice query; // without its '?'
    struct headers headers;
    slice body; // whole and de-chunked, from `on_request` on

    // The user's to set; they start as NULL.
    void *user;
    // The caller left or stopped reading, or the server is being freed. Whoever keeps an exchange
    // past a callback sets this. Head and body are valid until it returns; replying does nothing.
    void (*on_gone)(struct http_exchange *exchange);
    // The stream was congested, and all of it has now been sent.
    void (*on_drained)(struct http_exchange *exchange);
};

// A zero takes the default.
struct http_server_limits {
    size_t head_bytes;  // 64 KiB
    size_t headers;     // 128
    size_t body_bytes;  // 32 MiB
    size_t connections; // 16,384; requests on further ones are refused with 503
    uint32_t head_ms;   // 30 s for a whole head
    uint32_t body_ms;   // 60 s for each 64 KiB of a body
    uint32_t idle_ms;   // 15 min between requests: longer than clients keep a connection
    uint32_t send_ms;   // 120 s in which a caller takes none of its reply
};

struct http_server_options {
    const struct sockaddr *address; // port 0 takes a free one
    struct http_server_limits limits;
    // Charged for request bodies and for output that callers have yet to take. May be NULL.
    struct budget *budget;
    void *context;

    // Optional: the head has arrived. Finish the exchange here, and its body is never held.
    // Otherwise exactly one of `on_request`, `on_refusal` and `on_gone` follows.
    void (*on_head)(void *context, struct http_exchange *exchange);
    // The request is whole. Finish the exchange now or later.
    void (*on_request)(void *context, struct http_exchange *exchange);
    // Optional: the server will not take this request: 400, 408, 413, 431, or 503 when the budget,
    // memory or connections are used up. Reply before returning, or `reason` is sent as plain
    // text. `reason` holds no text of the caller's. When the head was at fault `on_head` has not
    // run, there are no headers, and the method and path may be empty.
    void (*on_refusal)(void *context, struct http_exchange *exchange, int status,
                       const char *reason);
};

// Listens at once. On failure returns NULL and appends a sentence to `error`. Either way the loop
// must run before it is closed.
MUST_CHECK struct http_server *
http_server_new(uv_loop_t *loop, const struct http_server_options *options, struct buffer *error);

// As bound: "127.0.0.1:8470" or "[::1]:8470".
const char *http_server_address(const struct http_server *server);
uint16_t http_server_port(const struct http_server *server);
size_t http_server_connections(const struct http_server *server);

// From now on each reply says `connection: close` and idle connections close. New connections are
// still served, so that a readiness probe gets its answer. `on_quiet` fires once, when no exchange
// is open and every reply has been sent.
void http_server_drain(struct http_server *server, void (*on_quiet)(void *context));

// Stops listening and closes every connection. Exchanges that the user has not finished get
// `on_gone` later in this turn of the loop or in the next, so `context` and the budget must last
// until the loop has run out. Takes NULL.
void http_server_free(struct http_server *server);

// In what follows, `lines` are header lines (see header_lines.h), without content-length,
// transfer-encoding and connection, which the server writes. A write that fails, for want of
// memory too, closes the connection; an unfinished exchange then gets `on_gone`.

// Sends a whole reply and finishes the exchange.
void http_reply(struct http_exchange *exchange, int status, slice lines, slice body);

// The same without a copy: takes the memory of `body`, and leaves it empty.
void http_reply_buffer(struct http_exchange *exchange, int status, slice lines,
                       struct buffer *body);

// Starts a reply of unknown length. The head leaves with the next write or the end.
void http_stream_begin(struct http_exchange *exchange, int status, slice lines);

#define HTTP_STREAM_MAX_PARTS 8

// Sends the parts in one system call. With no parts it sends just the head.
void http_stream_write(struct http_exchange *exchange, const slice *parts, size_t count);

// The same without a copy: takes the memory of `data`, and leaves it empty.
void http_stream_write_buffer(struct http_exchange *exchange, struct buffer *data);

// Sends the last parts, if any, with the stream's end, and finishes the exchange.
void http_stream_end(struct http_exchange *exchange, const slice *parts, size_t count);

// True while output waits for the caller to take it. Stop producing until `on_drained`.
bool http_stream_is_congested(const struct http_exchange *exchange);

// Finishes the exchange by closing the connection after what has been written, so that the caller
// sees a missing or cut reply.
void http_exchange_abort(struct http_exchange *exchange);

// Frees the request's head and body, which a long stream no longer needs. Their slices go empty.
void http_exchange_release_request(struct http_exchange *exchange);
