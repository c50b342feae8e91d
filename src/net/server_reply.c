// Writing replies. Whatever one call is given leaves in one system call, with its framing.
#include "net/parts.h"
#include "net/server_connection.h"

// A head's own pieces, a chunk's size, and what follows a chunk.
#define FRAMING_PARTS 3

// Our own lines of a head; the longest of them fit.
struct short_text {
    char data[128];
    size_t size;
};

static void add_text(struct short_text *text, slice more) {
    ASSERT(more.size <= sizeof text->data - text->size);
    memcpy(text->data + text->size, more.data, more.size);
    text->size += more.size;
}

static inline void add_number(struct short_text *text, size_t number, unsigned base) {
    char digits[20];
    size_t start = sizeof digits;
    do {
        digits[--start] = "0123456789abcdef"[number % base];
        number /= base;
    } while (number);
    add_text(text, (slice){digits + start, sizeof digits - start});
}

static slice text_slice(const struct short_text *text) {
    return (slice){text->data, text->size};
}

static slice reason_phrase(int status) {
    static const struct {
        int status;
        slice phrase;
    } phrases[] = {
        {200, SLICE_INIT("OK")},
        {201, SLICE_INIT("Created")},
        {400, SLICE_INIT("Bad Request")},
        {401, SLICE_INIT("Unauthorized")},
        {402, SLICE_INIT("Payment Required")},
        {403, SLICE_INIT("Forbidden")},
        {404, SLICE_INIT("Not Found")},
        {405, SLICE_INIT("Method Not Allowed")},
        {408, SLICE_INIT("Request Timeout")},
        {409, SLICE_INIT("Conflict")},
        {413, SLICE_INIT("Content Too Large")},
        {429, SLICE_INIT("Too Many Requests")},
        {431, SLICE_INIT("Request Header Fields Too Large")},
        {502, SLICE_INIT("Bad Gateway")},
        {503, SLICE_INIT("Service Unavailable")},
    };
    for (size_t i = 0; i < COUNT_OF(phrases); i++)
        if (phrases[i].status == status)
            return phrases[i].phrase;
    return status < 400 ? SLICE("Done") : SLICE("Error");
}

// The status line and the connection header; also decides whether the connection is kept.
static void open_head(struct caller *caller, int status, struct short_text *text) {
    if (caller->has_unread_input || caller->server->is_draining)
        caller->closes_after_reply = true;
    text->size = 0;
    add_text(text, SLICE("HTTP/1.1 "));
    add_number(text, (size_t)status, 10);
    add_text(text, SLICE(" "));
    add_text(text, reason_phrase(status));
    add_text(text, SLICE("\r\n"));
    if (caller->closes_after_reply)
        add_text(text, SLICE("connection: close\r\n"));
    else if (caller->is_old_http)
        add_text(text, SLICE("connection: keep-alive\r\n"));
}

// NULL inside `on_gone`, when replying does nothing.
static struct caller *present_caller(struct http_exchange *exchange, struct buffer *owned) {
    struct caller *caller = CONTAINER_OF(exchange, struct caller, exchange);
    if (caller->state == CALLER_CLOSED && owned)
        buffer_free(owned);
    if (caller->state == CALLER_CLOSED)
        return NULL;
    ASSERT(caller->state == CALLER_SENDING_BODY || caller->state == CALLER_WAITING);
    return caller;
}

static void reply(struct http_exchange *exchange, int status, slice lines, slice body,
                  struct buffer *owned) {
    struct caller *caller = present_caller(exchange, owned);
    if (!caller)
        return;
    ASSERT(!caller->is_streaming);
    struct short_text opening;
    open_head(caller, status, &opening);
    bool has_length = status != 204 && status != 304;
    if (has_length) {
        add_text(&opening, SLICE("content-length: "));
        add_number(&opening, body.size, 10);
        add_text(&opening, SLICE("\r\n"));
    }
    slice parts[] = {text_slice(&opening), lines, SLICE("\r\n"), body};
    bool has_body = has_length && !caller->wants_no_body;
    channel_send(&caller->channel, parts, COUNT_OF(parts) - !has_body, owned);
    caller_end_exchange(caller);
}

void http_reply(struct http_exchange *exchange, int status, slice lines, slice body) {
    reply(exchange, status, lines, body, NULL);
}

void http_reply_buffer(struct http_exchange *exchange, int status, slice lines,
                       struct buffer *body) {
    reply(exchange, status, lines, buffer_slice(body), body);
}

void http_stream_begin(struct http_exchange *exchange, int status, slice lines) {
    struct caller *caller = present_caller(exchange, NULL);
    if (!caller)
        return;
    ASSERT(!caller->is_streaming);
    caller->is_streaming = true;
    if (caller->state != CALLER_WAITING)
        caller_enter(caller, CALLER_WAITING);
    // HTTP/1.0 has no chunks: there the end of the connection is the end of the stream.
    if (caller->is_old_http)
        caller->closes_after_reply = true;
    if (status == 204 || status == 304)
        caller->wants_no_body = true;
    struct short_text opening;
    open_head(caller, status, &opening);
    if (!caller->is_old_http && !caller->wants_no_body)
        add_text(&opening, SLICE("transfer-encoding: chunked\r\n"));
    buffer_append(&caller->stream_head, text_slice(&opening));
    buffer_append(&caller->stream_head, lines);
    buffer_append(&caller->stream_head, SLICE("\r\n"));
    if (caller->stream_head.failed)
        channel_starve(&caller->channel);
}

static void send_chunk(struct caller *caller, const slice *data, size_t count, bool is_last,
                       struct buffer *owned) {
    ASSERT(caller->is_streaming && count <= HTTP_STREAM_MAX_PARTS);
    bool is_framed = !caller->is_old_http && !caller->wants_no_body;
    size_t size = caller->wants_no_body ? 0 : parts_size(data, count);
    struct short_text size_line;
    size_line.size = 0;
    slice ending = is_framed && is_last ? SLICE("0\r\n\r\n") : SLICE("");
    if (is_framed && size) {
        add_number(&size_line, size, 16);
        add_text(&size_line, SLICE("\r\n"));
        ending = is_last ? SLICE("\r\n0\r\n\r\n") : SLICE("\r\n");
    }
    slice parts[FRAMING_PARTS + HTTP_STREAM_MAX_PARTS];
    size_t used = 0;
    parts[used++] = buffer_slice(&caller->stream_head);
    parts[used++] = text_slice(&size_line);
    for (size_t i = 0; size && i < count; i++)
        parts[used++] = data[i];
    parts[used++] = ending;

    bool was_congested = channel_has_backlog(&caller->channel);
    channel_send(&caller->channel, parts, used, owned);
    if (caller->stream_head.data)
        buffer_free(&caller->stream_head);
    if (!was_congested && channel_has_backlog(&caller->channel))
        channel_set_timeout(&caller->channel, caller->server->options.limits.send_ms);
}

void http_stream_write(struct http_exchange *exchange, const slice *parts, size_t count) {
    struct caller *caller = present_caller(exchange, NULL);
    if (caller)
        send_chunk(caller, parts, count, false, NULL);
}

void http_stream_write_buffer(struct http_exchange *exchange, struct buffer *data) {
    struct caller *caller = present_caller(exchange, data);
    slice part = buffer_slice(data);
    if (caller)
        send_chunk(caller, &part, 1, false, data);
}

void http_stream_end(struct http_exchange *exchange, const slice *parts, size_t count) {
    struct caller *caller = present_caller(exchange, NULL);
    if (!caller)
        return;
    send_chunk(caller, parts, count, true, NULL);
    caller_end_exchange(caller);
}

bool http_stream_is_congested(const struct http_exchange *exchange) {
    return channel_has_backlog(&CONTAINER_OF(exchange, struct caller, exchange)->channel);
}

void http_exchange_abort(struct http_exchange *exchange) {
    struct caller *caller = present_caller(exchange, NULL);
    if (!caller)
        return;
    if (caller->is_streaming)
        send_chunk(caller, NULL, 0, false, NULL);
    caller->closes_after_reply = true;
    caller_end_exchange(caller);
}
