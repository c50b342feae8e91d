#include "rehearsal/provider_front.h"

#include "rehearsal/memory.h"
#include "rehearsal/script.h"
#include "rehearsal/variables.h"

#define JSON_LINES SLICE("content-type: application/json\r\n")
#define STREAM_LINES SLICE("content-type: text/event-stream\r\n")

struct response {
    struct provider_front *front;
    struct http_exchange *exchange;
    struct fake_call call;
    int64_t prompt_bytes;
    size_t pieces_sent;
    struct timer timer;
};

static void free_response(struct response *response) {
    timeline_cancel(&response->front->pacer->timeline, &response->timer);
    fake_provider_end(response->front->provider, &response->call);
    free(response);
}

static void on_gone(struct http_exchange *exchange) {
    free_response(exchange->user);
}

static void continue_at(struct response *response, int64_t due_ms, void (*step)(struct timer *)) {
    timeline_set(&response->front->pacer->timeline, &response->timer, due_ms, step);
}

static void refuse(struct http_exchange *exchange, const struct refusal *refusal) {
    SCOPED_BUFFER(body);
    script_append_refusal(&body, refusal);
    http_reply_buffer(exchange, refusal->status, JSON_LINES, &body);
}

static void send_plain_reply(struct timer *timer) {
    struct response *response = CONTAINER_OF(timer, struct response, timer);
    SCOPED_BUFFER(body);
    if (response->call.fate == FATE_SERVED) {
        script_append_whole_answer(&body, response->prompt_bytes, response->call.cached_bytes);
        http_reply_buffer(response->exchange, 200, JSON_LINES, &body);
    } else if (response->call.fate == FATE_BROKEN) {
        http_exchange_abort(response->exchange);
    } else {
        refuse(response->exchange, fate_refusal(response->call.fate));
    }
    free_response(response);
}

static void end_stream(struct timer *timer) {
    struct response *response = CONTAINER_OF(timer, struct response, timer);
    SCOPED_BUFFER(events);
    if (response->call.fate == FATE_SERVED)
        script_append_ending(&events, response->prompt_bytes, response->call.cached_bytes);
    else
        script_append_error_event(&events);
    slice last = buffer_slice(&events);
    if (response->call.fate == FATE_BROKEN)
        http_exchange_abort(response->exchange);
    else
        http_stream_end(response->exchange, &last, 1);
    free_response(response);
}

// The pieces are spread evenly from the first text to the end. A broken stream has half of them.
static void send_piece(struct timer *timer) {
    struct response *response = CONTAINER_OF(timer, struct response, timer);
    const struct fake_call *call = &response->call;
    SCOPED_BUFFER(event);
    script_append_piece(&event, response->pieces_sent++);
    http_stream_write_buffer(response->exchange, &event);
    int64_t sent = (int64_t)response->pieces_sent;
    int64_t pieces = call->fate == FATE_BROKEN ? ANSWER_PIECES / 2 : ANSWER_PIECES;
    continue_at(response, call->output_ms + (call->end_ms - call->output_ms) * sent / pieces,
                sent < pieces ? send_piece : end_stream);
}

static void begin_stream(struct timer *timer) {
    struct response *response = CONTAINER_OF(timer, struct response, timer);
    SCOPED_BUFFER(event);
    script_append_opening(&event);
    http_stream_begin(response->exchange, 200, STREAM_LINES);
    http_stream_write_buffer(response->exchange, &event);
    if (response->call.output_ms == NEVER)
        continue_at(response, response->call.end_ms, end_stream);
    else
        continue_at(response, response->call.output_ms, send_piece);
}

static bool read_number_after(slice text, slice opening, uint64_t *number) {
    return slice_starts_with(text, opening) && slice_to_u64(slice_skip(text, opening.size), number);
}

static bool read_pool(const struct http_exchange *exchange, uint64_t *pool) {
    slice ending = SLICE("/v1/chat/completions");
    return slice_equals(exchange->method, SLICE("POST")) &&
           slice_ends_with(exchange->path, ending) &&
           read_number_after(slice_take(exchange->path, exchange->path.size - ending.size),
                             SLICE(FAKE_POOL_PATH), pool);
}

// A key is good at its own pool only.
static bool read_key(const struct scenario *scenario, struct headers headers, uint64_t pool,
                     uint64_t *key) {
    if (!read_number_after(headers_find(headers, SLICE("authorization")), SLICE("Bearer " FAKE_KEY),
                           key))
        return false;
    uint64_t end = 0;
    for (size_t i = 0; i < scenario->pool_count; i++) {
        end += (uint64_t)scenario->pool_keys[i];
        if (*key < end)
            return pool == i + 1;
    }
    return false;
}

static void respond(struct provider_front *front, struct http_exchange *exchange, size_t key,
                    const struct script_request *request) {
    struct response *response = NEW(struct response);
    *response = (struct response){
        .front = front,
        .exchange = exchange,
        .call = fake_provider_begin(front->provider, key, request->first_model, &request->prompt,
                                    pacer_now(front->pacer)),
        .prompt_bytes = request->prompt.bytes,
    };
    exchange->user = response;
    exchange->on_gone = on_gone;
    http_exchange_release_request(exchange);
    if (request->wants_stream && fate_is_admitted(response->call.fate))
        continue_at(response, response->call.head_ms, begin_stream);
    else
        continue_at(response, response->call.end_ms, send_plain_reply);
}

static void on_request(void *context, struct http_exchange *exchange) {
    struct provider_front *front = context;
    uint64_t pool = 0, key = 0;
    struct script_request request;
    // These two are the caller's fault, and a gateway must not hold them against the key.
    if (!read_pool(exchange, &pool))
        refuse(exchange, &(struct refusal){400, 0, "This fake serves chat completions only."});
    else if (!script_read_request(exchange->body, front->scenario, &request))
        refuse(exchange, &(struct refusal){400, 0, "The body needs a list of messages."});
    else if (!read_key(front->scenario, exchange->headers, pool, &key))
        refuse(exchange, fate_refusal(FATE_INVALID_KEY));
    else
        respond(front, exchange, key, &request);
}

bool provider_front_open(struct provider_front *front, uv_loop_t *loop, uint16_t port,
                         struct buffer *error) {
    struct sockaddr_in address;
    uv_ip4_addr("127.0.0.1", port, &address);
    struct http_server_options options = {
        .address = (const struct sockaddr *)&address, .context = front, .on_request = on_request};
    front->server = http_server_new(loop, &options, error);
    return front->server != NULL;
}

void provider_front_close(struct provider_front *front) {
    http_server_free(front->server);
    front->server = NULL;
}
