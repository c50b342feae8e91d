// One request and its reply, on an open connection. It reads while it writes, since an origin may
// refuse a request without reading its body.
#include "net/client_connection.h"
#include "net/header_lines.h"
#include "net/parts.h"

enum {
    // A kept connection that the origin had already closed fails within a round trip. One that
    // fails later had been taken, and maybe billed: to repeat that call is the user's decision.
    STALE_WITHIN_MS = 2000,
};

void call_free(struct http_call *call) {
    message_free_head(&call->reply);
    buffer_free(&call->request_head);
    free(call);
}

static size_t unsent_size(const struct http_call *call) {
    return parts_size(call->unsent, COUNT_OF(call->unsent));
}

static bool is_all_sent(const struct http_call *call) {
    const struct channel *channel = &call->connection->channel;
    return call->connection->state == CONNECTION_BUSY && unsent_size(call) == 0 &&
           !call->is_body_withdrawn && !channel_has_backlog(channel) && !channel->has_send_failed;
}

static void update_interest(struct http_call *call) {
    struct channel *channel = &call->connection->channel;
    bool has_more = unsent_size(call) && !channel->has_send_failed;
    channel_want(channel,
                 (call->is_paused ? 0 : CHANNEL_READABLE) | (has_more ? CHANNEL_WRITABLE : 0));
}

static void send_request(struct http_call *call) {
    struct connection *connection = call->connection;
    struct channel *channel = &connection->channel;
    size_t count = COUNT_OF(call->unsent);
    if (connection->tls) {
        while (unsent_size(call) && !channel_has_backlog(channel) && !channel->has_send_failed)
            tls_write(connection->tls, channel, call->unsent, count);
    } else {
        parts_skip(call->unsent, count, channel_offer(channel, call->unsent, count));
    }
    update_interest(call);
}

void call_begin(struct http_call *call) {
    call->connection->state = CONNECTION_BUSY;
    channel_clear_timeout(&call->connection->channel);
    message_begin(&call->reply, HTTP_RESPONSE);
    memcpy(call->unsent, call->request, sizeof call->unsent);
    send_request(call);
}

void call_fail(struct http_call *call, enum http_failure_kind kind, const char *description) {
    struct http_failure failure = {kind, description, call->has_heard || is_all_sent(call)};
    if (call->connection->channel.lacks_memory)
        failure = (struct http_failure){HTTP_FAILURE_LOCAL, "out of memory", failure.was_sent};
    connection_close(call->connection);
    call->is_in_callback = true;
    call->handler->on_failure(call->user, failure);
    call_free(call);
}

static void join(struct http_call *call, struct connection *connection) {
    call->connection = connection;
    connection->call = call;
}

void call_redial(struct http_call *call) {
    struct connection *fresh = connection_new(call->connection->client, call->connection->origin);
    if (!fresh) {
        call_fail(call, HTTP_FAILURE_LOCAL, "out of memory");
        return;
    }
    connection_close(call->connection);
    join(call, fresh);
}

// Frees a call that the callback has cancelled. Returns whether it goes on.
static bool survives_callback(struct http_call *call) {
    call->is_in_callback = false;
    if (call->connection)
        return !call->connection->channel.is_closed; // as it is when the client has been freed
    call_free(call);
    return false;
}

static bool deliver_data(struct http_call *call, slice data, bool is_last) {
    call->is_in_callback = true;
    call->handler->on_data(call->user, data, is_last);
    return survives_callback(call);
}

// The connection is pooled first, so that a call started from the callback can have it.
static void complete(struct http_call *call, slice data, bool has_excess) {
    struct connection *connection = call->connection;
    if (call->reply.keeps_alive && !has_excess && is_all_sent(call) &&
        connection->channel.input == INPUT_OPEN)
        connection_keep(connection);
    else
        connection_close(connection);
    deliver_data(call, data, true);
}

static void fail_to_parse(struct http_call *call, enum message_step step) {
    if (step == MESSAGE_NO_MEMORY)
        call_fail(call, HTTP_FAILURE_LOCAL, "out of memory");
    else if (step == MESSAGE_TOO_LARGE)
        call_fail(call, HTTP_FAILURE_MALFORMED, "reply's head is too large");
    else
        call_fail(call, HTTP_FAILURE_MALFORMED, "reply is not valid HTTP");
}

// This and take_body return whether the call goes on.
static bool take_head(struct http_call *call, struct unparsed *input) {
    struct message *reply = &call->reply;
    for (;;) {
        enum message_step step =
            message_read_head(reply, input, DEFAULT_HEAD_BYTES, MAX_REPLY_HEADERS);
        if (step == MESSAGE_INCOMPLETE)
            return true;
        int status = reply->parser.status_code;
        if (step != MESSAGE_DONE || status < 100 || status == 101) {
            fail_to_parse(call, step);
            return false;
        }
        if (status >= 200)
            break;
        message_free_head(reply);
        message_begin(reply, HTTP_RESPONSE);
    }
    int status = reply->parser.status_code;
    if (call->wants_no_body || status == 204 || status == 304)
        message_skip_body(reply);
    call->has_head = call->is_in_callback = true;
    call->handler->on_head(call->user, status, reply->headers);
    return survives_callback(call);
}

static bool take_body(struct http_call *call, struct unparsed *input) {
    slice data;
    enum message_step step = message_read_body(&call->reply, input, &data);
    if (step == MESSAGE_DONE) {
        complete(call, data, input->size > 0);
        return false;
    }
    if (data.size && !deliver_data(call, data, false))
        return false;
    if (step != MESSAGE_INCOMPLETE)
        fail_to_parse(call, step);
    return step == MESSAGE_INCOMPLETE;
}

static void take_end_of_input(struct http_call *call) {
    struct connection *connection = call->connection;
    struct channel *channel = &connection->channel;
    bool is_orderly = channel->input == INPUT_ENDED;
    bool is_prompt =
        !is_all_sent(call) || reactor_now(channel->reactor) - channel->sent_at < STALE_WITHIN_MS;
    if (call->has_head && is_orderly && message_ends_at_close(&call->reply))
        complete(call, SLICE(""), false);
    else if (connection->is_reused && !call->has_heard && is_prompt)
        call_redial(call);
    else
        call_fail(call, HTTP_FAILURE_CUT, is_orderly ? "connection closed" : "connection reset");
}

static void read_reply(struct http_call *call) {
    struct channel *channel = &call->connection->channel;
    char *place = channel->reactor->input;
    struct unparsed input = {place, connection_read(call->connection, place, REACTOR_INPUT_BYTES)};
    if (input.size == REACTOR_INPUT_BYTES && call->connection->tls)
        channel_wake(channel);
    if (input.size) {
        call->has_heard = true;
        if (!call->has_head && !take_head(call, &input))
            return;
        if (call->has_head && !take_body(call, &input))
            return;
    } else if (channel->has_send_failed && !call->has_heard) {
        channel->input = INPUT_BROKEN; // no reply had come first, and none will now
    }
    if (channel->input != INPUT_OPEN)
        take_end_of_input(call);
}

void call_on_event(struct http_call *call, int events) {
    if (events & CHANNEL_WRITABLE)
        send_request(call);
    if ((events & CHANNEL_READABLE) && !call->is_paused)
        read_reply(call);
}

static bool write_head(struct http_call *call, const struct http_request *request) {
    struct buffer *head = &call->request_head;
    slice host_line = buffer_slice(&call->connection->origin->host_line);
    slice parts[] = {request->method,        SLICE(" "), request->target,
                     SLICE(" HTTP/1.1\r\n"), host_line,  request->lines};
    size_t body_size = parts_size(request->body, HTTP_BODY_MAX_PARTS);
    size_t size = parts_size(parts, COUNT_OF(parts));
    if (!buffer_reserve(head, size + sizeof "content-length: 18446744073709551615\r\n\r\n"))
        return false;
    head->size = parts_copy(parts, COUNT_OF(parts), head->data, size);
    if (body_size || !(call->wants_no_body || slice_equals(request->method, SLICE("GET"))))
        header_append_u64(head, SLICE("content-length"), body_size);
    buffer_append(head, SLICE("\r\n"));
    call->request[0] = buffer_slice(head);
    memcpy(&call->request[1], request->body, sizeof request->body);
    return true;
}

struct http_call *http_call_start(struct http_client *client, const struct http_request *request,
                                  const struct http_call_handler *handler, void *user) {
    struct http_call *call = malloc(sizeof *call);
    struct connection *connection = call ? connection_take(client, request->origin) : NULL;
    if (!connection) {
        free(call);
        return NULL;
    }
    *call = (struct http_call){
        .handler = handler,
        .user = user,
        .wants_no_body = slice_equals(request->method, SLICE("HEAD")),
    };
    join(call, connection);
    if (!write_head(call, request)) {
        http_call_cancel(call);
        return NULL;
    }
    if (connection->is_reused)
        call_begin(call);
    return call;
}

void http_call_release(struct http_call *call) {
    ASSERT(call->has_head);
    message_free_head(&call->reply);
    buffer_free(&call->request_head);
    if (unsent_size(call) == 0)
        return;
    call->is_body_withdrawn = true;
    memset(call->unsent, 0, sizeof call->unsent);
}

void http_call_pause(struct http_call *call) {
    ASSERT(call->has_head);
    call->is_paused = true;
    if (call->connection)
        update_interest(call);
}

void http_call_resume(struct http_call *call) {
    if (!call->is_paused || !call->connection)
        return;
    call->is_paused = false;
    update_interest(call);
    channel_wake(&call->connection->channel); // TLS may hold bytes that it has already read
}

void http_call_cancel(struct http_call *call) {
    if (call->connection)
        connection_close(call->connection);
    if (!call->is_in_callback)
        call_free(call);
}
