#include "gateway/replies.h"

#include "net/header_lines.h"

// Enough to act on, and a broken file of thousands of lines does not swell every reply.
enum {
    MOST_PROBLEMS_SHOWN = 8
};

#define JSON_LINES "content-type: application/json\r\ncache-control: no-store\r\n"

void reply_with_json(struct http_exchange *exchange, int status, struct buffer *body) {
    if (!body->failed) {
        http_reply_buffer(exchange, status, SLICE(JSON_LINES), body);
        return;
    }
    buffer_free(body);
    reply_with_error(exchange, (struct own_error){503, "out_of_memory", SLICE("Try again.")}, 1,
                     (slice){0});
}

static enum dialect dialect_of(const struct http_exchange *exchange) {
    enum api api;
    return api_from_path(exchange->path, &api) ? api_dialect(api) : DIALECT_CHAT;
}

void reply_with_error(struct http_exchange *exchange, struct own_error error, int retry_after,
                      slice lines) {
    SCOPED_BUFFER(head);
    buffer_append(&head, SLICE(JSON_LINES));
    buffer_append(&head, lines);
    header_append(&head, SLICE("x-keylane-exit"), slice_of(error.code));
    if (retry_after)
        header_append_u64(&head, SLICE("retry-after"), (uint64_t)retry_after);
    else
        buffer_append(&head, SLICE(NO_RETRY_LINE));

    SCOPED_BUFFER(body);
    envelope_append_error(&body, dialect_of(exchange), error);
    if (head.failed || body.failed)
        http_reply(exchange, error.status, (slice){0}, (slice){0});
    else
        http_reply(exchange, error.status, buffer_slice(&head), buffer_slice(&body));
}

void reply_with_mistake(struct http_exchange *exchange, int status, const char *code,
                        const char *format, ...) {
    SCOPED_BUFFER(message);
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&message, format, arguments);
    va_end(arguments);
    reply_with_error(exchange, (struct own_error){status, code, buffer_slice(&message)}, 0,
                     (slice){0});
}

void append_problems(struct buffer *out, const struct config *config) {
    size_t shown = MIN(config->problem_count, MOST_PROBLEMS_SHOWN);
    for (size_t i = 0; i < shown; i++)
        buffer_printf(out, " %s", config->problems[i].message);
    if (shown < config->problem_count)
        buffer_printf(out, " `keylane check` lists %zu more.", config->problem_count - shown);
}
