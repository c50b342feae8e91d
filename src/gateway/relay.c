// A reply is held until it is worth sending: a stream until its first real output, or in `whole`
// delivery until it has ended well, and a plain reply until it is whole. A failure before then is
// unseen by the caller. What the caller gets never depends on how the bytes were split into reads.
#include "gateway/request.h"

#include "base/clock.h"
#include "net/header_lines.h"

// 128,000 tokens streamed one to an event are about half of this. An answer that outgrows it, or
// the budget, is sent on as it comes rather than lost.
#define MAX_HELD_ANSWER (64 * MIB)
// Real refusals are a few kilobytes; the rest of a longer one is not read.
#define MAX_HELD_REFUSAL MIB
// A holder this small is not what fills the budget, and does not suffer for it.
#define SMALL_HOLDING (64 * KIB)

enum {
    // After the finish reason only usage is still to come.
    AFTER_FINISH_MS = 15000,
    // After the last event only the end of the HTTP message is.
    AFTER_LAST_EVENT_MS = 1000,
};

void relay_extend_deadline(struct request *request) {
    const struct reply *reply = &request->attempt.reply;
    int64_t patience = request->config->settings.stall_ms * (request->scan.stream ? 1 : 2);
    if (reply->state != REPLY_OPEN)
        patience = MIN(patience, reply->saw_last ? AFTER_LAST_EVENT_MS : AFTER_FINISH_MS);
    request->attempt.deadline = gateway_now(request->gateway) + patience;
}

static bool fails_over(const struct request *request) {
    return request->config->settings.failover;
}

// Counts what the attempt holds against the budget, and returns whether it may go on holding that.
static bool may_hold(struct request *request) {
    struct attempt *attempt = &request->attempt;
    size_t waiting = attempt->held.size + attempt->unreleased.size;
    size_t holding = waiting + reply_held_bytes(&attempt->reply);
    bool in_budget = budget_recount(&request->gateway->budget, &attempt->budget_share, holding);
    return waiting <= MAX_HELD_ANSWER && (in_budget || holding <= SMALL_HOLDING);
}

// ---- Endings ----

static void fail_locally(struct request *request, const char *cause) {
    attempt_conclude(request, (struct kl_result){KL_OVERLOAD, .cause = cause, .local = true});
}

static void fail_for_size(struct request *request) {
    const struct attempt *attempt = &request->attempt;
    if (attempt->held.size + attempt->unreleased.size > MAX_HELD_ANSWER)
        attempt_conclude(request, (struct kl_result){KL_OVERLOAD, .cause = "reply too large"});
    else
        fail_locally(request, "out of memory");
}

static void keep_rejection(struct request *request) {
    struct attempt *attempt = &request->attempt;
    const struct verdict *verdict = &attempt->reply.verdict;
    struct rejection *rejection = &request->rejection;
    rejection->status = verdict->status;
    buffer_clear(&rejection->content_type);
    buffer_clear(&rejection->body);
    buffer_clear(&rejection->message);
    buffer_append(&rejection->content_type, verdict->status == attempt->status
                                                ? buffer_slice(&attempt->content_type)
                                                : SLICE("content-type: application/json\r\n"));
    secret_scrub(attempt->key->secret, verdict->body, &rejection->body);
    secret_scrub(attempt->key->secret, verdict->message, &rejection->message);
}

static bool is_good(const struct reply *reply) {
    return reply->state == REPLY_COMPLETE;
}

// Many servers answer 404 to the lesser APIs. That must not close the model for those that work.
static bool may_only_lack_the_api(const struct request *request) {
    enum api api = request->record.api;
    const struct attempt *attempt = &request->attempt;
    bool is_chat_model =
        slice_equals(slice_of(attempt->model), slice_of(attempt->key->pool->model));
    return attempt->reply.verdict.kind == KL_MODEL &&
           (attempt->reply.verdict.maybe_wrong_route || api == API_COUNT_TOKENS ||
            api == API_COMPLETIONS || (api == API_EMBEDDINGS && is_chat_model));
}

// What became of a reply that stopped short, where the reader saw nothing worse in it.
struct interruption {
    const char *cause; // NULL: it ended as HTTP should
    bool maybe_billed;
};

// The reader has its verdict, and the caller all that it is going to get of this attempt.
static void conclude(struct request *request, struct interruption interruption) {
    const struct attempt *attempt = &request->attempt;
    const struct verdict *verdict = &attempt->reply.verdict;
    if (is_good(&attempt->reply)) {
        attempt_conclude(request, (struct kl_result){.kind = KL_OK});
        return;
    }
    if (verdict->kind == KL_CONTEXT || verdict->kind == KL_REQUEST || verdict->unexplained_403)
        keep_rejection(request);
    bool misrouted = may_only_lack_the_api(request);
    request->misrouted += misrouted;
    bool is_cause = interruption.maybe_billed && verdict->kind == KL_OVERLOAD;
    attempt_conclude(request, (struct kl_result){
                                  .kind = verdict->kind,
                                  .wait_ms = verdict->wait_ms,
                                  .cause = is_cause ? interruption.cause : verdict->cause,
                                  .maybe_billed = is_cause || attempt->reply.has_output,
                                  .unexplained = verdict->unexplained_403,
                                  .no_rest = misrouted,
                              });
}

// ---- Streams ----

// Passes the events on, or holds them. False when the attempt has ended for want of room.
static bool take_events(struct request *request, struct reply_step step, bool is_over) {
    struct attempt *attempt = &request->attempt;
    const struct reply *reply = &attempt->reply;
    if (step.progressed || (reply->state != REPLY_OPEN && (step.carried.size || step.fresh.size)))
        relay_extend_deadline(request);
    if (reply->has_output && !attempt->first_output)
        attempt_note_output(request);

    bool is_last = is_over && is_good(reply);
    bool is_live = request->stage == CALLER_SERVED || (reply->has_output && !request->whole);
    if (is_last || is_live) {
        deliver_part(request, step, is_last);
    } else {
        buffer_append(&attempt->held, step.carried);
        buffer_append(&attempt->held, step.fresh);
        if (!attempt->held.failed && reply->has_output && reply->state != REPLY_FAILED &&
            !may_hold(request))
            deliver_part(request, (struct reply_step){0}, false);
    }
    if (is_last || (!attempt->held.failed && !attempt->unreleased.failed && may_hold(request)))
        return true;
    fail_for_size(request);
    return false;
}

// The reader never releases a failing event, but with failover off the caller is owed it.
static void track_unreleased(struct request *request, slice data, struct reply_step step) {
    struct buffer *unreleased = &request->attempt.unreleased;
    if (fails_over(request))
        return;
    buffer_append(unreleased, data);
    buffer_consume(unreleased, MIN(unreleased->size, step.carried.size + step.fresh.size));
}

static void conclude_stream(struct request *request, struct interruption interruption) {
    if (!is_good(&request->attempt.reply) && !fails_over(request))
        deliver_as_it_came(request, buffer_slice(&request->attempt.unreleased),
                           !interruption.cause);
    conclude(request, interruption);
}

static void end_stream(struct request *request, struct interruption interruption) {
    struct reply_step step = reply_finish(&request->attempt.reply, !interruption.cause);
    track_unreleased(request, (slice){0}, step);
    if (take_events(request, step, true))
        conclude_stream(request, interruption);
}

static void take_stream(struct request *request, slice data, struct reply_step step, bool is_last) {
    const struct reply *reply = &request->attempt.reply;
    // The usual end, where the last events and the end of the message leave in one write.
    bool is_over =
        reply->state == REPLY_FAILED ? is_last || fails_over(request) : is_last && reply->saw_last;
    track_unreleased(request, data, step);
    if (!take_events(request, step, is_over))
        return;
    if (is_over)
        conclude_stream(request, (struct interruption){0});
    else if (is_last)
        end_stream(request, (struct interruption){0});
}

// ---- Plain replies ----

static void end_plain(struct request *request, slice body, struct interruption interruption) {
    struct reply *reply = &request->attempt.reply;
    reply_judge(reply, body, !interruption.cause);
    if (is_good(reply) && request->gets_events) {
        // The caller already has the head of an event stream, which cannot carry a document.
        attempt_conclude(request, (struct kl_result){KL_OVERLOAD, .cause = "answer not streamed",
                                                     .maybe_billed = true});
        return;
    }
    if (is_good(reply)) {
        attempt_note_output(request);
        deliver_plain(request, body);
    } else if (!fails_over(request) && !request->gets_events) {
        deliver_as_it_came(request, body, !interruption.cause);
    }
    conclude(request, interruption);
}

// Of an answer that was too large to hold, and so goes unjudged.
static void pass_plain(struct request *request, slice data, bool is_last) {
    relay_extend_deadline(request);
    deliver_part(request, (struct reply_step){.fresh = data}, is_last);
    if (is_last)
        attempt_conclude(request, (struct kl_result){.kind = KL_OK});
    else
        may_hold(request);
}

static void collect_plain(struct request *request, slice data, bool is_last) {
    struct attempt *attempt = &request->attempt;
    buffer_append(&attempt->held, data);
    slice body = buffer_slice(&attempt->held);
    if (attempt->held.failed) {
        fail_for_size(request);
    } else if (is_last) {
        end_plain(request, body, (struct interruption){0});
    } else if (attempt->status != 200) {
        if (!may_hold(request) || body.size > MAX_HELD_REFUSAL)
            end_plain(request, body, (struct interruption){"reply too large"});
    } else if (!may_hold(request)) {
        if (request->gets_events) {
            fail_for_size(request);
            return;
        }
        attempt_note_output(request);
        pass_plain(request, (slice){0}, false);
    }
}

static void take_plain(struct request *request, slice data, bool is_last) {
    if (request->stage == CALLER_SERVED)
        pass_plain(request, data, is_last);
    else if (is_last && request->attempt.held.size == 0)
        end_plain(request, data, (struct interruption){0});
    else
        collect_plain(request, data, is_last);
}

// ---- The provider's call ----

void relay_give_up(struct request *request, const char *cause, bool maybe_billed) {
    struct attempt *attempt = &request->attempt;
    struct interruption interruption = {cause, maybe_billed};
    if (attempt->reply.is_stream)
        end_stream(request, interruption);
    else if (attempt->status && request->stage != CALLER_SERVED)
        end_plain(request, buffer_slice(&attempt->held), interruption);
    else
        attempt_conclude(
            request, (struct kl_result){KL_OVERLOAD, .cause = cause, .maybe_billed = maybe_billed});
}

// With failover off the caller does its own waiting, so it gets the headers that say how long.
static bool is_about_waiting(slice name) {
    return slice_starts_with(name, SLICE("retry-after")) ||
           slice_equals(name, SLICE("x-should-retry")) ||
           slice_find(name, SLICE("ratelimit")) != NOT_FOUND;
}

static void keep_headers(struct request *request, struct headers headers) {
    struct attempt *attempt = &request->attempt;
    struct buffer *value = &request->gateway->lines;
    for (size_t i = 0; i < headers.count; i++) {
        slice name = headers.items[i].name;
        if (!provider_header_is_relayed(name) && (fails_over(request) || !is_about_waiting(name)))
            continue;
        buffer_clear(value);
        secret_scrub(attempt->key->secret, headers.items[i].value, value);
        bool is_type = slice_equals(name, SLICE("content-type"));
        header_append(is_type ? &attempt->content_type : &attempt->relayed, name,
                      buffer_slice(value));
    }
}

static void report_limits(struct request *request) {
    struct gateway *gateway = request->gateway;
    const struct rate_limits *stated = &request->attempt.reply.limits;
    if (stated->requests.limit == UNSTATED && stated->requests.remaining == UNSTATED &&
        stated->tokens.remaining == UNSTATED)
        return;
    struct kl_limits limits = {stated->requests.limit, stated->requests.remaining,
                               stated->requests.reset_ms, stated->tokens.remaining,
                               stated->tokens.reset_ms};
    kl_report_limits(gateway->scheduler, request->ticket, &limits, gateway_now(gateway));
    gateway->settle_due = true;
}

static void settle_if_due(struct gateway *gateway) {
    if (gateway->settle_due)
        gateway_settle(gateway);
}

static void on_head(void *user, int status, struct headers headers) {
    struct request *request = user;
    struct attempt *attempt = &request->attempt;
    attempt->status = status;
    reply_start(&attempt->reply, attempt->key->pool->provider, request->record.api,
                request->scan.stream, status, headers, clock_wall_ms());
    keep_headers(request, headers);
    report_limits(request);
    if (attempt->content_type.failed || attempt->relayed.failed)
        fail_for_size(request);
    settle_if_due(request->gateway);
}

static void on_data(void *user, slice data, bool is_last) {
    struct request *request = user;
    struct reply *reply = &request->attempt.reply;
    struct reply_step step = reply->is_stream ? reply_feed(reply, data) : (struct reply_step){0};
    if (reply->is_stream)
        take_stream(request, data, step, is_last);
    else
        take_plain(request, data, is_last);
    settle_if_due(request->gateway);
}

static void on_failure(void *user, struct http_failure failure) {
    struct request *request = user;
    const struct attempt *attempt = &request->attempt;
    // A plain answer is written only once the model has finished, and so has been paid for.
    bool cut_answer = attempt->status == 200 && !attempt->reply.is_stream;
    if (failure.kind == HTTP_FAILURE_LOCAL)
        fail_locally(request, failure.description);
    else
        relay_give_up(request, failure.description, cut_answer);
    gateway_settle(request->gateway);
}

const struct http_call_handler RELAY_HANDLER = {on_head, on_data, on_failure};
