// An attempt holds its lane from attempt_start() until attempt_close(), which every way out passes
// through exactly once.
#include "gateway/request.h"

#include "gateway/accounts.h"

static const struct kl_result OUT_OF_MEMORY = {KL_OVERLOAD, .cause = "out of memory",
                                               .local = true};

// The caller's body with only its `model` changed, and no copy made.
static void lend_body(struct request *request, slice parts[HTTP_BODY_MAX_PARTS]) {
    const struct request_scan *scan = &request->scan;
    struct attempt *attempt = &request->attempt;
    slice body = request->exchange->body;
    if (strcmp(attempt->model, scan->model) == 0) {
        parts[0] = body;
        return;
    }
    buffer_append(&attempt->model_json, scan->model_prefix);
    buffer_append_json_string(&attempt->model_json, slice_of(attempt->model));
    buffer_append(&attempt->model_json, scan->model_suffix);
    parts[0] = slice_take(body, scan->model_offset);
    parts[1] = buffer_slice(&attempt->model_json);
    parts[2] = slice_skip(body, scan->model_offset + scan->model_size);
}

// Key, URL and model all come from `attempt->key`'s pool, here and nowhere else.
static void call_provider(struct request *request) {
    struct gateway *gateway = request->gateway;
    struct attempt *attempt = &request->attempt;
    const struct pool_config *pool = attempt->key->pool;
    const struct url *url = &pool->endpoints[request->record.api].url;

    buffer_clear(&gateway->lines);
    provider_append_headers(&gateway->lines, pool->provider, request->record.api,
                            attempt->key->secret, request->exchange->headers);
    struct http_request call = {
        .origin = {url_uses_tls(url), slice_of(url->host), url->port},
        .method = SLICE("POST"),
        .target = url->target,
        .lines = buffer_slice(&gateway->lines),
    };
    lend_body(request, call.body);
    attempt->started = gateway_now(gateway);
    relay_extend_deadline(request);
    if (!gateway->lines.failed && !attempt->model_json.failed)
        attempt->call = http_call_start(gateway->client, &call, &RELAY_HANDLER, request);
    if (!attempt->call)
        attempt_conclude(request, OUT_OF_MEMORY);
}

void attempt_start(struct request *request, const struct kl_action *action) {
    struct gateway *gateway = request->gateway;
    struct attempt *attempt = &request->attempt;
    ASSERT(!attempt->config && request->exchange && request->stage != CALLER_SERVED);
    attempt->config = config_retain(gateway->config);
    attempt->key = config_key_at(attempt->config, action->place);
    attempt->model = action->model;
    attempt->claim = (struct lane_claim){action->place.identity, action->lanes, action->urgency,
                                         request->arrived};
    attempt->arbiter = gateway->arbiter;
    if (attempt->arbiter)
        attempt->arbiter->acquire(attempt->arbiter, &attempt->claim);
    else
        call_provider(request);
}

static void attempt_close(struct request *request) {
    struct attempt *attempt = &request->attempt;
    if (attempt->call)
        http_call_cancel(attempt->call);
    if (attempt->arbiter)
        attempt->arbiter->release(attempt->arbiter, &attempt->claim);
    budget_give(&request->gateway->budget, attempt->budget_share);
    reply_free(&attempt->reply);
    buffer_free(&attempt->model_json);
    buffer_free(&attempt->content_type);
    buffer_free(&attempt->relayed);
    buffer_free(&attempt->held);
    buffer_free(&attempt->unreleased);
    config_release(attempt->config);
    *attempt = (struct attempt){0};
    request->gateway->settle_due = true;
}

static struct request *request_of(struct lane_claim *claim) {
    return CONTAINER_OF(claim, struct request, attempt.claim);
}

void gateway_lane_granted(struct lane_claim *claim) {
    struct request *request = request_of(claim);
    struct gateway *gateway = request->gateway;
    if (!request_follow_late_binding(request))
        call_provider(request);
    gateway_settle(gateway);
}

void gateway_lane_taken(struct lane_claim *claim, int calls_elsewhere) {
    struct request *request = request_of(claim);
    struct gateway *gateway = request->gateway;
    request->attempt.arbiter = NULL;
    attempt_close(request);
    kl_report_lane_taken(gateway->scheduler, request->ticket, calls_elsewhere,
                         gateway_now(gateway));
    gateway_settle(gateway);
}

// Makes later requests of this conversation, or about this response, find this key.
static void bind_account(const struct request *request, uint64_t names[2]) {
    if (request->record.api != API_RESPONSES)
        return;
    names[0] = request->attempt.reply.response_name;
    names[1] = request->scan.conversation;
    struct gateway *gateway = request->gateway;
    uint64_t identity = request->attempt.key->identity;
    for (size_t i = 0; i < 2; i++) {
        if (names[i] && accounts_find(gateway->accounts, names[i]) != identity)
            TELL_OBSERVERS(gateway, on_binding, names[i], identity);
        accounts_bind(gateway->accounts, names[i], identity);
    }
}

void attempt_note_output(struct request *request) {
    struct gateway *gateway = request->gateway;
    request->attempt.first_output = gateway_now(gateway);
    kl_report_output(gateway->scheduler, request->ticket, gateway_now(gateway));
    gateway->settle_due = true;
    // A caller may send its next request on the last event, before this attempt is over.
    if (!request->whole)
        bind_account(request, (uint64_t[2]){0});
}

// `result` is NULL for an attempt that was abandoned.
static void record_attempt(struct request *request, const struct kl_result *result) {
    const struct attempt *attempt = &request->attempt;
    const struct verdict *verdict = &attempt->reply.verdict;
    struct attempt_record record = {
        .index = attempt->key->index,
        .pool = attempt->key->pool->number,
        .identity = attempt->key->identity,
        .model = strdup(attempt->model),
        .abandoned = !result,
        .started_ms = attempt->started - request->arrived,
        .duration_ms = gateway_now(request->gateway) - attempt->started,
        .first_output_ms = attempt->first_output ? attempt->first_output - attempt->started : -1,
        .usage = attempt->reply.usage,
    };
    if (result) {
        record.kind = verdict->is_answer ? verdict->kind : result->kind;
        const char *cause = verdict->is_answer ? verdict->cause : result->cause;
        if (cause)
            snprintf(record.cause, sizeof record.cause, "%s", cause);
    }
    if (request->stage == CALLER_SERVED)
        bind_account(request, record.bindings);
    if (!record.model || !buffer_reserve(&request->attempts, sizeof record)) {
        free(record.model);
        return;
    }
    // Not buffer_append, whose way to fail would look to clang-tidy like a leak of `model`.
    memcpy(request->attempts.data + request->attempts.size, &record, sizeof record);
    request->attempts.size += sizeof record;
    request->record.attempts = (const void *)request->attempts.data;
    request->record.attempt_count++;
    TELL_OBSERVERS(request->gateway, on_attempt, &record);
}

void attempt_conclude(struct request *request, struct kl_result result) {
    struct gateway *gateway = request->gateway;
    result.delivered = request->stage == CALLER_SERVED;
    record_attempt(request, &result);
    kl_report_result(gateway->scheduler, request->ticket, &result, gateway_now(gateway));
    attempt_close(request);
}

void attempt_abandon(struct request *request) {
    if (!request->attempt.config)
        return;
    if (request->attempt.call)
        record_attempt(request, NULL);
    attempt_close(request);
}
