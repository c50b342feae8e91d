// Reads a dispatcher's request, hands it to the leases, and words their answer.
#include "admin/leases.h"

#include "admin/census.h"
#include "base/json.h"
#include "gateway/leases_calls.h"
#include "gateway/models.h"
#include "gateway/replies.h"

#include <jansson.h>
#include <math.h>
#include <strings.h>

enum {
    // Longer than a worker is likely to spend in a build or a test run between two calls.
    DEFAULT_TTL_SECONDS = 900,
    LONGEST_TTL_SECONDS = 7 * 24 * 3600,
    TROUBLE_RETRY_AFTER = 5,
};

#define REJECTED kl_exit_name(KL_EXIT_REQUEST_REJECTED)
#define NO_SUCH_LEASE "No lease has this id, or it ended too long ago for the ledger."

// It outlives its exchange if the caller leaves.
struct dispatch {
    struct lease_call call;
    struct gateway *gateway;
    struct leases *leases;
    struct http_exchange *exchange;
};

// ---- Replies ----

PRINTF_LIKE(5)
static void refuse(const struct dispatch *dispatch, int status, const char *code, int retry_after,
                   const char *format, ...) {
    SCOPED_BUFFER(message);
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&message, format, arguments);
    va_end(arguments);
    if (status == 429)
        append_problems(&message, dispatch->gateway->config);
    reply_with_error(dispatch->exchange, (struct own_error){status, code, buffer_slice(&message)},
                     retry_after, SLICE(""));
}

// The address at which the dispatcher reached us is the best guess at where its worker will.
static void append_base_url(const struct dispatch *dispatch, struct buffer *out) {
    struct headers headers = dispatch->exchange->headers;
    slice host = headers_find(headers, SLICE("host"));
    bool is_https = slice_equals(headers_find(headers, SLICE("x-forwarded-proto")), SLICE("https"));
    if (host.size == 0)
        host = slice_of(http_server_address(dispatch->gateway->server));
    SCOPED_BUFFER(url);
    buffer_printf(&url, "%s://%.*s/v1", is_https ? "https" : "http", SLICE_ARGS(host));
    json_slice(out, MEMBER("base_url"), buffer_slice(&url));
    out->failed |= url.failed;
}

static void reply_with_lease(struct dispatch *dispatch, bool is_live) {
    struct lease_call *call = &dispatch->call;
    if (is_live) {
        json_text(&call->lease, MEMBER("api_key"), call->token);
        append_base_url(dispatch, &call->lease);
    }
    json_close(&call->lease, '}');
    reply_with_json(dispatch->exchange, call->verb == LEASE_GRANT ? 201 : 200, &call->lease);
}

static void reply_with_ending(struct dispatch *dispatch) {
    const struct lease_call *call = &dispatch->call;
    if (call->verb == LEASE_SHOW) {
        reply_with_lease(dispatch, false);
    } else if (call->verb == LEASE_RENEW) {
        refuse(dispatch, 410, "lease_ended", 0, "This lease has ended: %s.", call->label);
    } else {
        SCOPED_BUFFER(body);
        json_open(&body, ELEMENT, '{');
        ledger_append_exit(&body, call->exit, call->label);
        json_close(&body, '}');
        reply_with_json(dispatch->exchange, 200, &body);
    }
}

// The holder is named, so that a dispatcher which lost the reply to its grant can go on with it.
static void refuse_claim(const struct dispatch *dispatch) {
    char id[LEASE_ID_SIZE];
    lease_id_write(dispatch->call.holder, id);
    SCOPED_BUFFER(message);
    SCOPED_BUFFER(lines);
    buffer_printf(&message, "This claim is held by %s until that ends or expires.",
                  dispatch->call.holder ? id : "a lease at another gateway");
    if (dispatch->call.holder)
        buffer_printf(&lines, "x-keylane-lease: %s\r\n", id);
    reply_with_error(dispatch->exchange,
                     (struct own_error){409, "claim_held", buffer_slice(&message)}, 0,
                     buffer_slice(&lines));
}

static void refuse_for_want_of_lanes(const struct dispatch *dispatch) {
    const struct gateway *gateway = dispatch->gateway;
    struct census census = {0};
    for (size_t pool = 0; pool < gateway->config->pool_count; pool++)
        census_add_pool(&census, gateway, pool);
    struct kl_totals totals;
    kl_view_totals(gateway->scheduler, &totals);
    SCOPED_BUFFER(keys);
    for (int state = 0; state < KL_KEY_STATE_COUNT; state++)
        if (census.keys[state])
            buffer_printf(&keys, "%s%llu %s", keys.size ? ", " : "",
                          (unsigned long long)census.keys[state],
                          kl_key_state_name((enum kl_key_state)state));
    refuse(dispatch, 429, kl_exit_name(KL_EXIT_LANES_BUSY), dispatch->call.retry_after,
           "Every key that serves this model is full or resting (live leases: %d; keys: %.*s). Try "
           "again in %d s.",
           totals.leases, SLICE_ARGS(buffer_slice(&keys)), dispatch->call.retry_after);
}

static void refuse_unknown_model(const struct dispatch *dispatch) {
    SCOPED_BUFFER(names);
    models_append_names(&names, dispatch->gateway->config);
    refuse(dispatch, 404, REJECTED, 0, "No pool serves that model. Known: %.*s.",
           SLICE_ARGS(buffer_slice(&names)));
}

static void refuse_grant(const struct dispatch *dispatch) {
    const struct lease_call *call = &dispatch->call;
    const struct config *config = dispatch->gateway->config;
    switch (call->admission) {
    case KL_CLAIM_HELD:
        refuse_claim(dispatch);
        return;
    case KL_NO_WORKER_LANE:
        refuse_for_want_of_lanes(dispatch);
        return;
    case KL_TOO_MANY_WORKERS:
        refuse(dispatch, 429, kl_exit_name(KL_EXIT_LANES_BUSY), call->retry_after,
               "All %u leases that MAX_WORKERS allows are live. Try again in %d s.",
               config->settings.max_workers ? MIN(config->settings.max_workers, KL_MAX_LEASES)
                                            : KL_MAX_LEASES,
               call->retry_after);
        return;
    case KL_AUTO_UNSET:
        refuse(dispatch, 400, REJECTED, 0,
               "No pool has a model for \"auto\". Name a `model`, or set %sMODEL.",
               config->pools[0].prefix);
        return;
    case KL_NO_MEMORY:
        refuse(dispatch, 503, "out_of_memory", 1, "Try again.");
        return;
    default:
        refuse_unknown_model(dispatch);
    }
}

static void refuse_for_state(const struct dispatch *dispatch) {
    const char *trouble = dispatch->call.trouble;
    refuse(dispatch, 503, "state_unavailable", TROUBLE_RETRY_AFTER,
           "The gateway's state file cannot be used (%s), and a lease is granted or ended only on "
           "disk. Repeat this call later; model calls are still served.",
           *trouble ? trouble : "it is busy");
}

static void answer(struct dispatch *dispatch, enum lease_result result) {
    switch (result) {
    case LEASE_IS_LIVE:
        reply_with_lease(dispatch, true);
        return;
    case LEASE_HAS_ENDED:
        reply_with_ending(dispatch);
        return;
    case LEASE_UNKNOWN:
        refuse(dispatch, 404, "lease_unknown", 0, NO_SUCH_LEASE);
        return;
    case LEASE_NOT_ADMITTED:
        refuse_grant(dispatch);
        return;
    case LEASE_STATE_TROUBLE:
        refuse_for_state(dispatch);
        return;
    case LEASE_CLUSTER_TROUBLE:
        refuse(
            dispatch, 503, "cluster_unavailable", TROUBLE_RETRY_AFTER,
            "The store that the gateways share (KEYLANE_REDIS_URL) cannot be reached, so a new "
            "claim could be granted twice. Repeat this call later; model calls are still served.");
        return;
    case LEASE_SHUTTING_DOWN:
        refuse(dispatch, 503, kl_exit_name(KL_EXIT_SHUTTING_DOWN), 1, "The gateway is stopping.");
    }
}

// ---- Calls ----

static void on_done(struct lease_call *call, enum lease_result result) {
    struct dispatch *dispatch = CONTAINER_OF(call, struct dispatch, call);
    if (!call->abandoned)
        answer(dispatch, result);
    buffer_free(&call->lease);
    free(dispatch);
}

static void on_gone(struct http_exchange *exchange) {
    struct dispatch *dispatch = exchange->user;
    dispatch->call.abandoned = true;
}

static void begin(const struct route_call *route, const struct lease_call *call) {
    struct dispatch *dispatch = malloc(sizeof *dispatch);
    if (!dispatch) {
        reply_with_json(route->exchange, 503, &(struct buffer){.failed = true});
        return;
    }
    *dispatch = (struct dispatch){*call, route->gateway, route->context, route->exchange};
    dispatch->call.on_done = on_done;
    route->exchange->user = dispatch;
    route->exchange->on_gone = on_gone;
    leases_call(dispatch->leases, &dispatch->call);
}

// NULL, with the exchange finished, unless the body is a JSON object.
static json_t *read_body(struct http_exchange *exchange, const char *example) {
    slice text = exchange->body;
    if (slice_starts_with(text, SLICE("\xef\xbb\xbf")))
        text = slice_skip(text, 3);
    json_error_t error;
    json_t *body =
        json_loadb(text.size ? text.data : "", text.size, JSON_REJECT_DUPLICATES, &error);
    if (json_is_object(body))
        return body;
    reply_with_mistake(exchange, 400, REJECTED, "The body must be a JSON object, such as %s%s%s.",
                       example, body ? "" : ": ", body ? "" : error.text);
    json_decref(body);
    return NULL;
}

static const json_t *optional(const json_t *body, const char *name) {
    const json_t *value = json_object_get(body, name);
    return json_is_null(value) ? NULL : value;
}

static bool is_text_within(const json_t *value, size_t size) {
    return json_string_length(value) > 0 && json_string_length(value) < size;
}

// Other members are the dispatcher's own business, but `ttl` or `ttlSeconds` would leave a claim
// held for longer than it thinks.
static bool misnames_ttl(json_t *body) {
    for (void *at = json_object_iter(body); at; at = json_object_iter_next(body, at)) {
        const char *name = json_object_iter_key(at);
        if (strncasecmp(name, "ttl", 3) == 0 && strcmp(name, "ttl_seconds") != 0)
            return true;
    }
    return false;
}

// Returns what is wrong with them, or NULL.
static const char *read_terms(json_t *body, struct kl_lease_terms *terms) {
    const json_t *claim = optional(body, "claim");
    const json_t *model = optional(body, "model");
    const json_t *ttl = optional(body, "ttl_seconds");
    double seconds = ttl ? json_number_value(ttl) : DEFAULT_TTL_SECONDS;
    if (!is_text_within(claim, KL_CLAIM_SIZE))
        return "`claim` must be a string of 1 to 256 bytes that names the task.";
    if (model && !is_text_within(model, KL_MODEL_NAME_SIZE))
        return "`model` must be a string of 1 to 255 bytes.";
    if (misnames_ttl(body))
        return "A lease's time is set by `ttl_seconds`, spelled just so.";
    if (seconds < 0.1 || seconds > LONGEST_TTL_SECONDS)
        return "`ttl_seconds` must be a number from 0.1 to 604800, which is a week.";
    *terms = (struct kl_lease_terms){.claim = json_string_value(claim),
                                     .model = json_string_value(model),
                                     .ttl_ms = llround(seconds * 1000)};
    return NULL;
}

static void serve_grant(const struct route_call *route) {
    json_auto_t *body = read_body(route->exchange, "{\"claim\": \"task-17\"}");
    if (!body)
        return;
    struct lease_call call = {.verb = LEASE_GRANT};
    const char *mistake = read_terms(body, &call.terms);
    if (mistake)
        reply_with_mistake(route->exchange, 400, REJECTED, "%s", mistake);
    else
        begin(route, &call);
}

static void serve_verb(const struct route_call *route, enum lease_verb verb, bool completed) {
    uint64_t id = lease_id_read(route->wildcards[0]);
    if (id)
        begin(route, &(struct lease_call){.verb = verb, .terms.id = id, .completed = completed});
    else
        reply_with_mistake(route->exchange, 404, "lease_unknown", NO_SUCH_LEASE);
}

static void serve_show(const struct route_call *route) {
    serve_verb(route, LEASE_SHOW, false);
}

static void serve_renew(const struct route_call *route) {
    serve_verb(route, LEASE_RENEW, false);
}

// A guess at `completed` would decide who is charged.
static void serve_end(const struct route_call *route) {
    json_auto_t *body = read_body(route->exchange, "{\"completed\": true}");
    const json_t *completed = json_object_get(body, "completed");
    if (json_is_boolean(completed))
        serve_verb(route, LEASE_END, json_is_true(completed));
    else if (body)
        reply_with_mistake(
            route->exchange, 400, REJECTED,
            "`completed` must be true or false: whether the worker finished its task.");
}

void lease_routes_add(struct route_table *table, struct gateway *gateway, struct leases *leases) {
    static const struct route ROUTES[] = {
        {"POST", "/v1/leases", ACCESS_CALLER, serve_grant},
        {"GET", "/v1/leases/*", ACCESS_CALLER, serve_show},
        {"POST", "/v1/leases/*/renew", ACCESS_CALLER, serve_renew},
        {"POST", "/v1/leases/*/end", ACCESS_CALLER, serve_end},
    };
    *table = (struct route_table){.routes = ROUTES, .count = COUNT_OF(ROUTES), .context = leases};
    gateway_add_routes(gateway, table);
}
