// Reading requests. A head passes through the reactor's scratch memory; a body of known length is
// read straight into its final place.
#include "net/server_connection.h"

// Small, since the part of a body that comes with its head has to be copied.
#define HEAD_READ_BYTES (16 * KIB)
// A body must grow by this much within each timeout, so that a trickle cannot hold its budget.
#define BODY_MILESTONE_BYTES (64 * KIB)

static bool is_in(const struct caller *caller, enum caller_state state) {
    return caller->state == state && !caller->channel.is_closed;
}

void http_exchange_release_request(struct http_exchange *exchange) {
    struct caller *caller = CONTAINER_OF(exchange, struct caller, exchange);
    struct reactor *reactor = &caller->server->reactor;
    if (reactor->budget)
        budget_give(reactor->budget, caller->body.capacity);
    heap_load_remove(&reactor->load, caller->body.capacity);
    buffer_free(&caller->body);
    message_free_head(&caller->request);
    exchange->method = exchange->path = exchange->query = exchange->body = (slice){0};
    exchange->headers = (struct headers){0};
}

void caller_refuse(struct caller *caller, int status, const char *reason) {
    const struct http_server_options *options = &caller->server->options;
    caller->closes_after_reply = caller->has_unread_input = true;
    caller_enter(caller, CALLER_WAITING);
    if (options->on_refusal)
        options->on_refusal(options->context, &caller->exchange, status, reason);
    if (caller->state == CALLER_WAITING)
        http_reply(&caller->exchange, status, SLICE("content-type: text/plain\r\n"),
                   slice_of(reason));
}

static void refuse_malformed(struct caller *caller, const char *problem) {
    char reason[160];
    snprintf(reason, sizeof reason, "Malformed HTTP: %s", problem);
    caller_refuse(caller, 400, reason);
}

static void refuse_past_limit(struct caller *caller, int status) {
    const struct http_server_limits *limits = &caller->server->options.limits;
    char reason[160];
    if (status == 413)
        snprintf(reason, sizeof reason, "The request's body is larger than the limit of %zu bytes",
                 limits->body_bytes);
    else
        snprintf(reason, sizeof reason, "%s: the limits are %zu bytes and %zu headers",
                 caller->request.problem, limits->head_bytes, limits->headers);
    caller_refuse(caller, status, reason);
}

// Makes room for a body of `size` bytes, or refuses the request.
static bool reserve_body(struct caller *caller, uint64_t size) {
    struct reactor *reactor = &caller->server->reactor;
    struct buffer *body = &caller->body;
    size_t limit = caller->server->options.limits.body_bytes;
    if (size <= body->capacity)
        return true;
    if (size > limit) {
        refuse_past_limit(caller, 413);
        return false;
    }
    size_t capacity = MIN(MAX(size, body->capacity * 2), limit);
    size_t extra = capacity - body->capacity;
    bool is_charged = !reactor->budget || budget_take(reactor->budget, extra);
    char *data = is_charged ? realloc(body->data, capacity) : NULL;
    if (!data) {
        if (is_charged && reactor->budget)
            budget_give(reactor->budget, extra);
        caller_refuse(caller, 503, "The memory for requests is used up");
        return false;
    }
    heap_load_add(&reactor->load, extra);
    body->data = data;
    body->capacity = capacity;
    return true;
}

// Keeps what belongs to later requests. Past a head's worth the rest waits in the socket.
static void keep_pipelined(struct caller *caller, struct unparsed input) {
    buffer_append(&caller->pipelined, (slice){input.data, input.size});
    if (caller->pipelined.failed)
        channel_starve(&caller->channel);
    else if (caller->pipelined.size >= caller->server->options.limits.head_bytes)
        channel_want(&caller->channel, CHANNEL_HANGUP);
}

static void deliver_request(struct caller *caller) {
    const struct http_server_options *options = &caller->server->options;
    caller->has_unread_input = false;
    caller->exchange.body = buffer_slice(&caller->body);
    caller_enter(caller, CALLER_WAITING);
    options->on_request(options->context, &caller->exchange);
}

static void take_body(struct caller *caller, struct unparsed input) {
    struct buffer *body = &caller->body;
    bool is_in_place = body->size < body->capacity && input.data == body->data + body->size;
    slice data;
    enum message_step step = message_read_body(&caller->request, &input, &data);
    if (step == MESSAGE_MALFORMED) {
        refuse_malformed(caller, caller->request.problem);
        return;
    }
    if (!reserve_body(caller, body->size + data.size))
        return;
    if (is_in_place)
        body->size += data.size;
    else
        buffer_append(body, data);
    if (step == MESSAGE_DONE) {
        keep_pipelined(caller, input);
        deliver_request(caller);
    } else if (body->size >= caller->body_milestone) {
        caller->body_milestone = body->size + BODY_MILESTONE_BYTES;
        caller_enter(caller, CALLER_SENDING_BODY);
    }
}

static void describe_request(struct caller *caller) {
    struct http_exchange *exchange = &caller->exchange;
    slice line = caller->request.first_line;
    exchange->method = slice_cut(&line, ' ');
    line = slice_trim(line);
    exchange->query = slice_cut(&line, ' ');
    exchange->path = slice_cut(&exchange->query, '?');
    exchange->headers = caller->request.headers;
    caller->wants_no_body = slice_equals(exchange->method, SLICE("HEAD"));
    caller->is_old_http = caller->request.parser.http_minor == 0;
}

// Returns a problem, or NULL.
static const char *check_request(const struct caller *caller) {
    struct headers headers = caller->request.headers;
    size_t hosts = 0;
    for (size_t i = 0; i < headers.count; i++)
        hosts += slice_equals(headers.items[i].name, SLICE("host"));
    if (hosts > 1)
        return "There is more than one Host header";
    if (caller->is_old_http && message_is_chunked(&caller->request))
        return "HTTP/1.0 has no Transfer-Encoding";
    return NULL;
}

static bool accept_head(struct caller *caller, enum message_step step) {
    const char *problem = step == MESSAGE_DONE ? check_request(caller) : caller->request.problem;
    if (step == MESSAGE_TOO_LARGE)
        refuse_past_limit(caller, 431);
    else if (step == MESSAGE_NO_MEMORY)
        caller_refuse(caller, 503, problem);
    else if (problem)
        refuse_malformed(caller, problem);
    else if (caller->is_surplus)
        caller_refuse(caller, 503, "There are too many connections");
    else
        return true;
    return false;
}

static void invite_body(struct caller *caller) {
    slice expectation = headers_find(caller->request.headers, SLICE("expect"));
    if (!caller->is_old_http && slice_equals_nocase(expectation, SLICE("100-continue")))
        channel_send(&caller->channel, &SLICE("HTTP/1.1 100 Continue\r\n\r\n"), 1, NULL);
}

static void open_exchange(struct caller *caller, struct unparsed input) {
    const struct http_server_options *options = &caller->server->options;
    struct message *request = &caller->request;
    uint64_t length = message_bytes_due(request);
    caller->has_unread_input = length > 0 || message_is_chunked(request);
    caller->closes_after_reply = !request->keeps_alive;
    caller->body_milestone = BODY_MILESTONE_BYTES;
    if (!caller->has_unread_input) {
        keep_pipelined(caller, input); // now, since the user may reply to the head
        input.size = 0;
    }
    caller_enter(caller, CALLER_SENDING_BODY);
    if (options->on_head)
        options->on_head(options->context, &caller->exchange);
    if (!is_in(caller, CALLER_SENDING_BODY) || !reserve_body(caller, length))
        return;
    if (caller->has_unread_input && input.size == 0)
        invite_body(caller);
    take_body(caller, input);
}

static void take_head(struct caller *caller, struct unparsed input) {
    const struct http_server_limits *limits = &caller->server->options.limits;
    if (caller->state == CALLER_IDLE) {
        // Some clients follow a body with a line break, which begins no request.
        while (input.size && (*input.data == '\r' || *input.data == '\n'))
            input = (struct unparsed){input.data + 1, input.size - 1};
        if (input.size == 0)
            return;
        message_begin(&caller->request, HTTP_REQUEST);
        caller->wants_no_body = false;
    }
    enum message_step step =
        message_read_head(&caller->request, &input, limits->head_bytes, limits->headers);
    if (step == MESSAGE_INCOMPLETE) {
        if (caller->state == CALLER_IDLE)
            caller_enter(caller, CALLER_SENDING_HEAD);
        return;
    }
    describe_request(caller);
    if (accept_head(caller, step))
        open_exchange(caller, input);
}

static void take_pipelined(struct caller *caller) {
    struct buffer input = caller->pipelined;
    caller->pipelined = (struct buffer){0};
    take_head(caller, (struct unparsed){input.data, input.size});
    buffer_free(&input);
}

static struct unparsed receive(struct caller *caller) {
    struct channel *channel = &caller->channel;
    char *place = channel->reactor->input;
    size_t room = caller->state <= CALLER_SENDING_HEAD ? HEAD_READ_BYTES : REACTOR_INPUT_BYTES;
    if (caller->state == CALLER_SENDING_BODY && !message_is_chunked(&caller->request)) {
        place = caller->body.data + caller->body.size;
        room = message_bytes_due(&caller->request);
    }
    return (struct unparsed){place, channel_read(channel, place, room)};
}

static void read_once(struct caller *caller) {
    struct unparsed input = receive(caller);
    if (caller->channel.input != INPUT_OPEN)
        caller_drop(caller);
    else if (input.size == 0)
        return;
    else if (caller->state <= CALLER_SENDING_HEAD)
        take_head(caller, input);
    else if (caller->state == CALLER_SENDING_BODY)
        take_body(caller, input);
    else if (caller->state != CALLER_LEAVING && !caller->closes_after_reply)
        keep_pipelined(caller, input);
}

void caller_read(struct caller *caller) {
    if (caller->state == CALLER_IDLE && caller->pipelined.size) {
        take_pipelined(caller);
        return;
    }
    read_once(caller);
    // The rest of a large body has most likely arrived with its head.
    if (is_in(caller, CALLER_SENDING_BODY) && !caller->channel.is_read_dry)
        read_once(caller);
}
