#include "gateway/request.h"

#include "gateway/replies.h"
#include "net/header_lines.h"

// Under the promised 15 s, with room for the sweep's own coarseness.
enum {
    KEEPALIVE_GAP_MS = 10000
};

// The last keeps an nginx in front of the gateway from gathering events.
#define STREAM_LINES                                                                               \
    "content-type: text/event-stream\r\ncache-control: no-cache\r\nx-accel-buffering: no\r\n"

// ---- Heads ----

// Starts a head in the gateway's scratch space with the x-keylane lines. `current` is the attempt
// whose reply is being sent, if any.
static struct buffer *begin_head(const struct request *request, const struct attempt *current) {
    const struct request_record *record = &request->record;
    struct buffer *lines = &request->gateway->lines;
    buffer_clear(lines);
    header_append(lines, SLICE("x-keylane-request-id"), (slice){record->id, REQUEST_ID_SIZE - 1});
    if (!current && record->attempt_count == 0)
        return lines;

    struct attempt_record last;
    if (current)
        last = (struct attempt_record){.index = current->key->index,
                                       .kind = current->reply.verdict.kind};
    else
        last = record->attempts[record->attempt_count - 1];
    size_t earlier = record->attempt_count - !current;
    header_append_u64(lines, SLICE("x-keylane-key"), last.index);
    header_append(lines, SLICE("x-keylane-model"), slice_of(current ? current->model : last.model));
    buffer_append(lines, SLICE("x-keylane-trail: "));
    trail_append(lines, record->attempts, earlier);
    buffer_append(lines, earlier ? SLICE(",") : SLICE(""));
    trail_append(lines, &last, 1);
    buffer_append(lines, SLICE("\r\n"));
    return lines;
}

// A head that lost an append for want of memory may end in half a line.
static slice whole_lines(const struct buffer *lines) {
    return lines->failed ? (slice){0} : buffer_slice(lines);
}

static struct buffer *attempt_head(struct request *request) {
    const struct attempt *attempt = &request->attempt;
    struct buffer *lines = begin_head(request, attempt);
    buffer_append(lines, attempt->reply.is_stream ? SLICE(STREAM_LINES)
                                                  : buffer_slice(&attempt->content_type));
    buffer_append(lines, buffer_slice(&attempt->relayed));
    request->record.status = attempt->status;
    return lines;
}

// ---- Answers ----

static void note_served(struct request *request) {
    request->stage = CALLER_SERVED;
    request->record.first_output_ms = gateway_now(request->gateway) - request->arrived;
}

// From here on there is no replay, so a long stream keeps neither the prompt nor what was held.
static void begin_serving(struct request *request) {
    struct attempt *attempt = &request->attempt;
    if (request->stage == CALLER_WAITING) {
        request->gets_events = attempt->reply.is_stream;
        http_stream_begin(request->exchange, attempt->status, whole_lines(attempt_head(request)));
    }
    note_served(request);
    http_call_release(attempt->call);
    http_exchange_release_request(request->exchange);
    buffer_free(&attempt->model_json);
    buffer_free(&attempt->content_type);
    buffer_free(&attempt->relayed);
}

void deliver_part(struct request *request, struct reply_step step, bool is_last) {
    struct attempt *attempt = &request->attempt;
    struct http_exchange *exchange = request->exchange;
    if (request->stage != CALLER_SERVED)
        begin_serving(request);
    // Little is held in live delivery, and it shares the write. Much is handed over, not copied.
    if (attempt->held.size > 64 * KIB)
        http_stream_write_buffer(exchange, &attempt->held);
    slice parts[] = {buffer_slice(&attempt->held), step.carried, step.fresh};
    if (is_last) {
        http_stream_end(exchange, parts, COUNT_OF(parts));
        request->exchange = NULL;
        return;
    }
    if (parts[0].size || parts[1].size || parts[2].size) {
        http_stream_write(exchange, parts, COUNT_OF(parts));
        request->heard_at = gateway_now(request->gateway);
    }
    if (attempt->held.data)
        buffer_free(&attempt->held);
    if (http_stream_is_congested(exchange)) {
        attempt->paused = true;
        http_call_pause(attempt->call);
    }
}

void deliver_plain(struct request *request, slice body) {
    struct attempt *attempt = &request->attempt;
    slice lines = whole_lines(attempt_head(request));
    note_served(request);
    http_call_release(attempt->call);
    if (attempt->held.size)
        http_reply_buffer(request->exchange, attempt->status, lines, &attempt->held);
    else
        http_reply(request->exchange, attempt->status, lines, body);
    request->exchange = NULL;
}

void deliver_keepalive(struct request *request) {
    struct http_exchange *exchange = request->exchange;
    if (request->stage == CALLER_WAITING) {
        struct buffer *lines = begin_head(request, NULL);
        buffer_append(lines, SLICE(STREAM_LINES));
        http_stream_begin(exchange, 200, whole_lines(lines));
        request->record.status = 200;
        request->stage = CALLER_KEPT_ALIVE;
        request->gets_events = true;
    }
    if (request->gets_events && !http_stream_is_congested(exchange))
        http_stream_write(exchange, &request->keepalive, 1);
    request->heard_at = gateway_now(request->gateway);
    request->keepalive_gap = MIN(request->keepalive_gap, KEEPALIVE_GAP_MS);
}

// ---- Failures ----

void deliver_as_it_came(struct request *request, slice rest, bool clean) {
    struct attempt *attempt = &request->attempt;
    struct http_exchange *exchange = request->exchange;
    SCOPED_BUFFER(body);
    if (attempt->reply.is_stream)
        buffer_append(&body, buffer_slice(&attempt->held));
    secret_scrub(attempt->key->secret, rest, &body);
    // A reply that was cut cannot be passed off as whole; it gets our own words for its ending.
    if (!clean || body.failed)
        return;
    http_call_release(attempt->call);
    if (request->stage == CALLER_WAITING) {
        struct buffer *lines = attempt_head(request);
        enum kl_exit exit = kl_exit_of_kind(attempt->reply.verdict.kind);
        header_append(lines, SLICE("x-keylane-exit"), slice_of(kl_exit_name(exit)));
        http_reply_buffer(exchange, attempt->status, whole_lines(lines), &body);
    } else {
        http_stream_end(exchange, (slice[]){buffer_slice(&body)}, 1);
    }
    request->exchange = NULL;
}

static int status_of(enum kl_exit exit, enum dialect dialect) {
    switch (exit) {
    case KL_EXIT_PROVIDER_OVERLOADED:
        return dialect == DIALECT_MESSAGES ? 529 : 503;
    case KL_EXIT_LANES_BUSY:
        return dialect == DIALECT_RESPONSES ? 503 : 429; // Codex retries 5xx, but not 429
    case KL_EXIT_PROVIDER_QUOTA_EXHAUSTED:
        return 402;
    case KL_EXIT_CONTEXT_TOO_LONG:
    case KL_EXIT_REQUEST_REJECTED:
        return 400;
    case KL_EXIT_SHUTTING_DOWN:
        return 503;
    default:
        return 502;
    }
}

static void append_explanation(struct buffer *out, const struct request *request) {
    static const char *const explanations[KL_EXIT_COUNT] = {
        [KL_EXIT_PROVIDER_OVERLOADED] = " No key could serve this request in time.",
        [KL_EXIT_LANES_BUSY] = " The keys are healthy, but no lane came free in time.",
        [KL_EXIT_PROVIDER_QUOTA_EXHAUSTED] = " Every key for this request is spent or invalid.",
        [KL_EXIT_KEYS_INVALID] = " Every key for this request is invalid or disabled.",
        [KL_EXIT_MODEL_UNAVAILABLE] = " The model is gone, or no key may use it.",
        [KL_EXIT_STREAM_BROKEN] = " The answer is incomplete.",
        [KL_EXIT_SHUTTING_DOWN] = " The gateway is stopping.",
    };
    const struct request_record *record = &request->record;
    buffer_printf(out, "%s.", record->label);
    buffer_append(out, slice_of(explanations[record->exit]));
    if (record->exit == KL_EXIT_LANES_BUSY)
        append_problems(out, request->gateway->config);
    buffer_printf(out, " [%s]", record->id);
}

// The caller's own fault goes back in the provider's words, which clients match to recover.
static void send_rejection(struct request *request) {
    struct rejection *rejection = &request->rejection;
    struct buffer *lines = begin_head(request, NULL);
    buffer_append(lines, whole_lines(&rejection->content_type));
    header_append(lines, SLICE("x-keylane-exit"), slice_of(kl_exit_name(request->record.exit)));
    buffer_append(lines, SLICE(NO_RETRY_LINE));
    request->record.status = rejection->status;
    http_reply_buffer(request->exchange, rejection->status, whole_lines(lines), &rejection->body);
}

static void send_error_events(struct request *request, struct own_error error) {
    SCOPED_BUFFER(events);
    envelope_append_error_events(&events, api_dialect(request->record.api), error);
    if (request->gets_events && !events.failed)
        http_stream_end(request->exchange, (slice[]){buffer_slice(&events)}, 1);
    else
        http_exchange_abort(request->exchange);
}

void deliver_failure(struct request *request, const struct ending *ending) {
    ASSERT(ending->exit != KL_EXIT_FINISHED);
    const struct rejection *rejection = &request->rejection;
    bool in_providers_words = kl_exit_is_charged(ending->exit) && !ending->status &&
                              rejection->status && !rejection->body.failed;
    struct own_error error = {ending->status, kl_exit_name(ending->exit), ending->message};
    SCOPED_BUFFER(message);
    if (in_providers_words) {
        error.status = rejection->status;
        error.message = buffer_slice(&rejection->message);
    } else if (!ending->status) {
        append_explanation(&message, request);
        error.status = status_of(ending->exit, api_dialect(request->record.api));
        error.message = buffer_slice(&message);
    }

    if (request->stage != CALLER_WAITING) {
        send_error_events(request, error);
    } else if (in_providers_words) {
        send_rejection(request);
    } else {
        request->record.status = error.status;
        reply_with_error(request->exchange, error, ending->retry_after,
                         whole_lines(begin_head(request, NULL)));
    }
    request->exchange = NULL;
}
