// The life of one reply: events in, a verdict out.
//
// A failure never undoes an answer that is whole: once the state is REPLY_COMPLETE, an event that
// would fail the reply is dropped with all that follows it.
#include "providers/reply.h"

#include "providers/sse.h"

// A larger carry is freed once it is empty, so that one big event does not cost a whole stream.
#define KEPT_CARRY (2 * KIB)

void reply_start(struct reply *reply, enum provider provider, enum api api, bool wants_stream,
                 int status, struct headers headers, int64_t wall_ms) {
    *reply = (struct reply){
        .is_stream = wants_stream && status_promises_answer(status),
        .verdict = {.kind = KL_OK, .wait_ms = UNSTATED},
        .limits = rate_limits_read(headers, wall_ms),
        .head = {.provider = provider, .api = api, .status = status},
    };
    reply_head_read(&reply->head, headers, &reply->limits, wall_ms);
}

// These three give false, for their callers to pass on: the event is not released.
static bool fail_with(struct reply *reply, struct verdict verdict) {
    if (reply->state == REPLY_COMPLETE) {
        reply->saw_last = true;
    } else {
        reply->state = REPLY_FAILED;
        reply->verdict = verdict;
    }
    reply->is_deaf = true;
    return false;
}

static bool fail(struct reply *reply, enum kl_kind kind, const char *cause) {
    return fail_with(reply, refusal_without_words(&reply->head, kind, cause, &reply->wording));
}

static bool refuse(struct reply *reply, slice error) {
    return fail_with(reply, refusal_judge(&reply->head, error, &reply->wording));
}

static bool fail_unfinished(struct reply *reply) {
    return fail(reply, KL_OVERLOAD, reply->has_output ? "stream ended early" : "empty stream");
}

static void complete(struct reply *reply) {
    reply->state = REPLY_COMPLETE;
    if (!reply->finish)
        return;
    reply->verdict.kind = reply->finish->kind;
    reply->verdict.is_answer = true;
    snprintf(reply->verdict.cause, sizeof reply->verdict.cause, "%s", reply->finish->cause);
}

static void count_tokens(struct reply *reply) {
    const struct token_counts *tokens = &reply->tokens;
    reply->usage = (struct usage){tokens->input, tokens->cache_read, tokens->output};
    if (reply->head.api == API_MESSAGES) // there the input leaves out what the cache took or gave
        reply->usage.input += tokens->cache_read + tokens->cache_written;
}

// Takes in what a document holds, unless that is a failure.
static bool absorb(struct reply *reply, const struct findings *found) {
    count_tokens(reply);
    if (found->error.size > 0)
        return refuse(reply, found->error);
    bool has_output = reply->has_output || found->has_output;
    const struct finish *finish = found->finish;
    if (finish && (finish->kind == KL_OVERLOAD || !(has_output || finish->is_standard)))
        return fail(reply, finish->kind, finish->cause);
    reply->has_output = has_output;
    reply->finish = finish ? finish : reply->finish;
    reply->response_name = reply->response_name ? reply->response_name : found->response_name;
    reply->begun_choices |= found->begun_choices;
    reply->finished_choices |= found->finished_choices;
    return true;
}

static bool read_ending(struct reply *reply, const struct findings *found) {
    if (api_dialect(reply->head.api) == DIALECT_CHAT) {
        if (reply->begun_choices != reply->finished_choices)
            reply->state = REPLY_OPEN;
        else if (reply->finished_choices)
            complete(reply);
    } else if (found->is_last) {
        if (!reply->has_output && !reply->finished_choices)
            return fail_unfinished(reply);
        complete(reply);
        reply->saw_last = true;
    }
    return true;
}

static bool opens_document(slice text) {
    return text.size > 0 && (text.data[0] == '{' || text.data[0] == '[' || text.data[0] == '<');
}

static bool read_data(struct reply *reply, struct sse_event event, bool *progressed) {
    if (IS(event.data, "[DONE]")) {
        reply->saw_last = reply->state == REPLY_COMPLETE;
        return reply->saw_last || fail_unfinished(reply);
    }
    struct findings found;
    enum dialect dialect = api_dialect(reply->head.api);
    if (!findings_read(&found, dialect, event.name, event.data, &reply->tokens)) {
        if (slice_starts_with(event.data, SLICE("["))) // Gemini wraps its errors in a list
            return refuse(reply, event.data);
        return IS(event.name, "ping") || fail(reply, KL_OVERLOAD, "malformed event");
    }
    *progressed |= found.progressed;
    return absorb(reply, &found) && read_ending(reply, &found);
}

// Whether the event may be passed on.
static bool read_event(struct reply *reply, slice bytes, bool *progressed) {
    if (bytes.size > REPLY_MAX_EVENT)
        return fail(reply, KL_OVERLOAD, "event too large");
    SCOPED_BUFFER(scratch);
    struct sse_event event = sse_parse(bytes, &scratch);
    if (scratch.failed)
        return fail(reply, KL_OVERLOAD, "out of memory");
    if (IS(event.name, "error")) {
        slice inner = value_member(event.data, SLICE("error"));
        return refuse(reply, slice_starts_with(inner, SLICE("{")) ? inner : event.data);
    }
    if (event.data.size > 0)
        return read_data(reply, event, progressed);
    // Some servers write a plain error body into a stream that they have begun.
    return !opens_document(bytes) || refuse(reply, bytes);
}

static bool carry_on(struct reply *reply, slice bytes) {
    if (reply->carry.size - reply->carry_released + bytes.size > REPLY_MAX_EVENT)
        return fail(reply, KL_OVERLOAD, "event too large");
    buffer_append(&reply->carry, bytes);
    return !reply->carry.failed || fail(reply, KL_OVERLOAD, "out of memory");
}

static void drop_released(struct reply *reply) {
    if (reply->carry_released == 0)
        return;
    buffer_consume(&reply->carry, reply->carry_released);
    reply->carry_released = 0;
    if (reply->carry.size == 0 && reply->carry.capacity > KEPT_CARRY)
        buffer_free(&reply->carry);
}

// Gives the bytes that remain after the carried event; none if it goes on or fails.
static slice continue_carried(struct reply *reply, slice bytes, bool *progressed) {
    size_t size = sse_rest_of_event(buffer_slice(&reply->carry), bytes);
    if (!carry_on(reply, size ? slice_take(bytes, size) : bytes) || size == 0 ||
        !read_event(reply, buffer_slice(&reply->carry), progressed))
        return (slice){0};
    reply->carry_released = reply->carry.size;
    return slice_skip(bytes, size);
}

// Providers label streams as JSON and JSON as streams, so the first real byte decides. Until it
// comes, white space is dropped.
static slice begin(struct reply *reply, slice bytes) {
    slice text = slice_trim(bytes);
    reply->has_begun = text.size > 0;
    reply->is_stream = !opens_document(text);
    if (!reply->has_begun || !reply->is_stream)
        return (slice){0};
    return slice_skip(bytes, (size_t)(text.data - bytes.data));
}

struct reply_step reply_feed(struct reply *reply, slice bytes) {
    struct reply_step step = {0};
    drop_released(reply);
    if (reply->is_deaf)
        return step;
    if (!reply->has_begun)
        bytes = begin(reply, bytes);
    if (reply->carry.size > 0)
        bytes = continue_carried(reply, bytes, &step.progressed);
    slice rest = bytes;
    size_t size;
    while ((size = sse_rest_of_event((slice){0}, rest)) > 0 &&
           read_event(reply, slice_take(rest, size), &step.progressed))
        rest = slice_skip(rest, size);
    if (!reply->is_deaf)
        carry_on(reply, rest);
    step.carried = slice_take(buffer_slice(&reply->carry), reply->carry_released);
    step.fresh = slice_take(bytes, bytes.size - rest.size);
    return step;
}

// Whether the bytes of an event that never got its blank line hold all of its data.
static bool is_whole_but_for_ending(slice bytes) {
    SCOPED_BUFFER(scratch);
    slice data = sse_parse(bytes, &scratch).data;
    struct cursor cursor = cursor_over(data);
    cursor_take(&cursor);
    return IS(data, "[DONE]") || opens_document(bytes) || cursor_finish(&cursor);
}

struct reply_step reply_finish(struct reply *reply, bool clean) {
    struct reply_step step = {0};
    drop_released(reply);
    slice last = buffer_slice(&reply->carry);
    bool had_output = reply->has_output;
    if (!reply->is_deaf && is_whole_but_for_ending(last) &&
        read_event(reply, last, &step.progressed) && reply->state == REPLY_COMPLETE) {
        step.carried = last;
        step.fresh = SLICE("\n\n");
    } else {
        reply->has_output = had_output;
    }
    if (reply->state == REPLY_OPEN && (!clean || last.size > 0))
        fail(reply, KL_OVERLOAD, "stream cut");
    else if (reply->state == REPLY_OPEN)
        fail_unfinished(reply);
    reply->is_deaf = true;
    return step;
}

static void judge_document(struct reply *reply, slice body, bool clean) {
    struct findings found;
    body = slice_trim(without_bom(body));
    bool is_object =
        findings_read(&found, api_dialect(reply->head.api), (slice){0}, body, &reply->tokens);
    if (slice_starts_with(body, SLICE("[")))
        refuse(reply, body);
    else if (!is_object || !clean)
        fail(reply, KL_OVERLOAD,
             !clean      ? "reply cut"
             : body.size ? "reply not json"
                         : "empty reply");
    else if (found.is_hollow && found.error.size == 0)
        fail(reply, KL_OVERLOAD, "empty reply");
    else if (absorb(reply, &found))
        complete(reply);
}

void reply_judge(struct reply *reply, slice body, bool clean) {
    if (!status_promises_answer(reply->head.status)) {
        refuse(reply, body);
    } else if (reply->head.is_event_stream && !opens_document(slice_trim(body))) {
        // The provider streamed although nobody asked it to.
        reply_feed(reply, body);
        reply_finish(reply, clean);
        reply->is_stream = false;
    } else {
        judge_document(reply, body, clean);
    }
}

size_t reply_held_bytes(const struct reply *reply) {
    return reply->carry.capacity + reply->wording.capacity;
}

void reply_free(struct reply *reply) {
    buffer_free(&reply->carry);
    buffer_free(&reply->wording);
    reply->carry_released = 0;
}
