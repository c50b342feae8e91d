#include "gateway/request.h"

#include "base/clock.h"
#include "gateway/accounts.h"
#include "gateway/models.h"
#include "gateway/replies.h"

static void name_request(char id[REQUEST_ID_SIZE], uint64_t number) {
    char *next = stpcpy(id, "req_");
    for (int shift = 60; shift >= 0; shift -= 4)
        *next++ = "0123456789abcdef"[number >> shift & 0xf];
    *next = '\0';
}

static void on_caller_gone(struct http_exchange *exchange) {
    struct request *request = exchange->user;
    struct gateway *gateway = request->gateway;
    request->exchange = NULL;
    // Many clients hang up on the last event. They have had their answer.
    if (request->stage == CALLER_SERVED && request->attempt.reply.state == REPLY_COMPLETE)
        attempt_conclude(request, (struct kl_result){.kind = KL_OK});
    else
        request_end(request, (struct ending){KL_EXIT_CLIENT_GONE});
    gateway_settle(gateway);
}

static void on_caller_drained(struct http_exchange *exchange) {
    struct request *request = exchange->user;
    if (!request->attempt.paused)
        return;
    request->attempt.paused = false;
    relay_extend_deadline(request);
    http_call_resume(request->attempt.call);
}

// NULL when memory is out; the caller has then been answered.
static struct request *request_new(struct gateway *gateway, struct http_exchange *exchange,
                                   enum api api, uint64_t lease) {
    struct request *request = malloc(sizeof *request);
    if (!request) {
        reply_with_json(exchange, 503, &(struct buffer){.failed = true});
        return NULL;
    }
    *request = (struct request){
        .gateway = gateway,
        .config = config_retain(gateway->config),
        .exchange = exchange,
        .asked = {.api = 1U << api, .lease = lease, .user = request},
        .keepalive_gap = gateway->config->settings.keepalive_ms,
        .heard_at = gateway_now(gateway),
        .arrived = gateway_now(gateway),
        .record = {.api = api, .model = request->scan.model, .lease = lease, .first_output_ms = -1},
    };
    name_request(request->record.id, random_next(&gateway->ids));
    list_push_back(&gateway->requests, &request->link);
    exchange->user = request;
    exchange->on_gone = on_caller_gone;
    exchange->on_drained = on_caller_drained;
    return request;
}

static void refuse(struct request *request, int status, const char *cause, slice message) {
    bool is_ours = status == 503;
    request_end(request, (struct ending){is_ours ? KL_EXIT_LANES_BUSY : KL_EXIT_REQUEST_REJECTED,
                                         cause, .retry_after = is_ours, status, message});
}

// Sets `*chosen` to the place of the header's value among `words`, if the header is there.
static bool read_choice(slice value, const char *const *words, size_t count, size_t *chosen) {
    for (size_t i = 0; i < count; i++)
        if (slice_equals_nocase(value, slice_of(words[i]))) {
            *chosen = i;
            return true;
        }
    return value.size == 0;
}

// Returns what is wrong with the request, or NULL.
static const char *read_wishes(struct request *request) {
    static const char *const priorities[] = {
        [KL_PRIORITY_NORMAL] = "normal", [KL_PRIORITY_HIGH] = "high", [KL_PRIORITY_LOW] = "low"};
    static const char *const modes[] = {[STREAM_LIVE] = "live", [STREAM_WHOLE] = "whole"};
    const struct settings *settings = &request->config->settings;
    struct headers headers = request->exchange->headers;

    size_t priority = KL_PRIORITY_NORMAL;
    if (!read_choice(headers_find(headers, SLICE("x-keylane-priority")), priorities,
                     COUNT_OF(priorities), &priority))
        return "The header x-keylane-priority must be high, normal or low.";
    size_t mode = settings->stream;
    if (!read_choice(headers_find(headers, SLICE("x-keylane-stream")), modes, COUNT_OF(modes),
                     &mode))
        return "The header x-keylane-stream must be live or whole.";
    slice encoding = headers_find(headers, SLICE("content-encoding"));
    if (encoding.size && !slice_equals_nocase(encoding, SLICE("identity")))
        return "The body is compressed. Send it without a Content-Encoding.";

    request->asked.priority = (enum kl_priority)priority;
    request->whole = mode == STREAM_WHOLE && settings->failover;
    return request_scan(&request->scan, request->record.api, headers, request->exchange->body);
}

// The key whose account holds what the request refers to, or 0.
static uint64_t bound_key(const struct request *request) {
    if (!request->scan.bound_to_account)
        return 0;
    const struct accounts *accounts = request->gateway->accounts;
    uint64_t issuer = accounts_find(accounts, request->scan.previous_response);
    return issuer ? issuer : accounts_find(accounts, request->scan.conversation);
}

static void refuse_admission(struct request *request, enum kl_admission admission) {
    enum api api = request->record.api;
    const char *prefix = request->config->pools[0].prefix;
    SCOPED_BUFFER(why);
    switch (admission) {
    case KL_UNKNOWN_MODEL:
        buffer_printf(&why, "No pool serves the model \"%s\". Known: ", request->scan.model);
        models_append_names(&why, request->config);
        buffer_printf(&why, ". To add a name, set %sMODELS or %sALIASES.", prefix, prefix);
        refuse(request, 404, "unknown model", buffer_slice(&why));
        break;
    case KL_AUTO_UNSET:
        buffer_printf(&why, "The model \"auto\" needs %sMODEL. Set that, or name a model.", prefix);
        refuse(request, 400, "no model for auto", buffer_slice(&why));
        break;
    case KL_NEEDS_NAMED:
        buffer_printf(&why,
                      "Embeddings need a named model, since the vectors of two models do not mix. "
                      "%sList it in %sMODELS.",
                      request->asked.lease ? "A lease's calls all get the lease's `model`. " : "",
                      prefix);
        refuse(request, 400, "embeddings need a named model", buffer_slice(&why));
        break;
    case KL_API_UNSPOKEN:
        buffer_printf(&why, "No pool speaks %s for this model. Set %s%s, or that of another pool.",
                      api_path(api), prefix, dialect_setting(api_dialect(api)));
        refuse(request, 404, "no pool speaks this API", buffer_slice(&why));
        break;
    case KL_UNKNOWN_LEASE:
        refuse(request, 401, "lease ended", SLICE(LEASE_IS_OVER));
        break;
    default:
        ASSERT(admission == KL_NO_MEMORY);
        refuse(request, 503, "out of memory", SLICE("The gateway is out of memory."));
    }
}

static void submit(struct request *request, uint64_t pinned_key) {
    struct gateway *gateway = request->gateway;
    enum kl_admission admission;
    // When the pinned key has left the settings, another may still be of the same account.
    do {
        request->asked.pinned_key = pinned_key;
        admission =
            kl_submit(gateway->scheduler, &request->asked, gateway_now(gateway), &request->ticket);
        pinned_key = 0;
    } while (admission == KL_UNKNOWN_KEY);
    gateway->settle_due = true;
    if (admission != KL_ADMITTED)
        refuse_admission(request, admission);
}

void request_begin(struct gateway *gateway, struct http_exchange *exchange, enum api api,
                   uint64_t lease) {
    struct request *request = request_new(gateway, exchange, api, lease);
    if (!request)
        return;
    const char *mistake = read_wishes(request);
    if (mistake) {
        refuse(request, 400, "malformed request", slice_of(mistake));
    } else {
        request->asked.model = request->scan.model[0] ? request->scan.model : NULL;
        request->asked.conversation = request->scan.conversation;
        request->asked.named_only = api == API_EMBEDDINGS;
        request->asked.incidental = api == API_COUNT_TOKENS;
        if (request->scan.stream)
            request->keepalive = envelope_keepalive(api, exchange->headers);
        uint64_t key = bound_key(request);
        request->lacks_binding = request->scan.bound_to_account && !key;
        submit(request, key);
    }
    gateway_settle(gateway);
}

bool request_follow_late_binding(struct request *request) {
    uint64_t key = request->lacks_binding ? bound_key(request) : 0;
    request->lacks_binding = false;
    if (!key)
        return false;
    attempt_abandon(request);
    kl_cancel(request->gateway->scheduler, request->ticket, gateway_now(request->gateway));
    request->ticket = NULL;
    submit(request, key);
    return true;
}

void request_refuse(struct gateway *gateway, struct http_exchange *exchange, enum api api,
                    uint64_t lease, int status, const char *reason) {
    struct request *request = request_new(gateway, exchange, api, lease);
    const char *cause = status == 503   ? "gateway full"
                        : status == 400 ? "malformed request"
                        : status == 408 ? "request too slow"
                                        : "request too large";
    if (request)
        refuse(request, status, cause, slice_of(reason));
    gateway_settle(gateway);
}

// A conversation that is tied to its key only by encrypted reasoning or stored items would be lost
// for sure when that key closes. Another key is then worth a try: it may share the account.
static bool may_leave_its_key(const struct request *request, enum kl_exit exit) {
    bool key_is_closed = exit == KL_EXIT_PROVIDER_QUOTA_EXHAUSTED || exit == KL_EXIT_KEYS_INVALID ||
                         exit == KL_EXIT_MODEL_UNAVAILABLE;
    return key_is_closed && request->asked.pinned_key && !request->scan.previous_response &&
           request->exchange;
}

// The keys look healthy to the scheduler, but a retry would only meet the same 404s.
static bool found_no_route(const struct request *request, enum kl_exit exit) {
    return exit == KL_EXIT_PROVIDER_OVERLOADED && request->misrouted &&
           request->misrouted == request->record.attempt_count;
}

static void end_without_route(struct request *request, const char *cause) {
    enum api api = request->record.api;
    SCOPED_BUFFER(why);
    buffer_printf(&why, "No provider that was tried serves %s for this model. Check its pool's %s.",
                  api_path(api), dialect_setting(api_dialect(api)));
    request_end(request, (struct ending){KL_EXIT_MODEL_UNAVAILABLE, cause, .status = 502,
                                         .message = buffer_slice(&why)});
}

void request_act(struct request *request, const struct kl_action *action) {
    bool has_attempts = request->record.attempt_count < request->config->settings.max_attempts;
    if (action->type == KL_START && has_attempts && request->exchange) {
        attempt_start(request, action);
    } else if (action->type == KL_START) {
        // The scheduler counts afresh for a request that has left its key, and a reload may have
        // turned failover on under one that has been answered.
        request_end(request, (struct ending){KL_EXIT_PROVIDER_OVERLOADED, .retry_after = 1});
    } else {
        request->ticket = NULL;
        if (has_attempts && may_leave_its_key(request, action->exit))
            submit(request, 0);
        else if (found_no_route(request, action->exit))
            end_without_route(request, action->cause);
        else
            request_end(request, (struct ending){action->exit, action->cause, action->retry_after});
    }
}

void request_sweep(struct request *request) {
    int64_t now = gateway_now(request->gateway);
    struct attempt *attempt = &request->attempt;
    if (attempt->call && !attempt->paused && now >= attempt->deadline)
        relay_give_up(request, "stalled", true);
    else if (request->scan.stream && request->exchange &&
             now - request->heard_at >= request->keepalive_gap)
        deliver_keepalive(request);
}

static void request_free(struct request *request) {
    for (size_t i = 0; i < request->record.attempt_count; i++)
        free(request->record.attempts[i].model);
    buffer_free(&request->attempts);
    buffer_free(&request->rejection.content_type);
    buffer_free(&request->rejection.body);
    buffer_free(&request->rejection.message);
    config_release(request->config);
    list_remove(&request->link);
    free(request);
}

void request_end(struct request *request, struct ending ending) {
    struct gateway *gateway = request->gateway;
    struct request_record *record = &request->record;
    attempt_abandon(request);
    if (request->ticket) {
        kl_cancel(gateway->scheduler, request->ticket, gateway_now(gateway));
        gateway->settle_due = true;
    }
    record->exit = ending.exit;
    kl_exit_label(ending.exit, ending.cause, record->label);
    if (request->exchange)
        deliver_failure(request, &ending);

    record->duration_ms = gateway_now(gateway) - request->arrived;
    record->arrived_wall_ms = clock_wall_ms() - record->duration_ms;
    TELL_OBSERVERS(gateway, on_request, record);
    request_free(request);
}
