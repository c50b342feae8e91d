#include "admin/status.h"

#include "admin/census.h"
#include "base/json.h"
#include "gateway/replies.h"

static void reply_with_word(const struct route_call *call, int status, const char *word) {
    SCOPED_BUFFER(body);
    buffer_printf(&body, "{\"status\":\"%s\"}", word);
    reply_with_json(call->exchange, status, &body);
}

void serve_health(const struct route_call *call) {
    reply_with_word(call, 200, "alive");
}

void serve_readiness(const struct route_call *call) {
    if (gateway_is_ready(call->gateway))
        reply_with_word(call, 200, "ready");
    else
        reply_with_word(call, 503, call->gateway->draining ? "shutting_down" : "no_usable_key");
}

static void write_capacity(struct buffer *out, struct capacity capacity) {
    json_open(out, MEMBER("capacity"), '{');
    json_whole(out, MEMBER("credentials"), capacity.credentials);
    json_whole(out, MEMBER("lanes_per_credential"), capacity.lanes_per_credential);
    json_whole(out, MEMBER("effective"), capacity.effective);
    json_close(out, '}');
}

static void write_key_counts(struct buffer *out, const struct gateway *gateway) {
    struct census census = {0};
    for (size_t pool = 0; pool < gateway->config->pool_count; pool++)
        census_add_pool(&census, gateway, pool);
    json_open(out, MEMBER("keys"), '{');
    for (enum kl_key_state state = 0; (int)state < KL_KEY_STATE_COUNT; state++) {
        json_name(out, kl_key_state_name(state));
        json_whole(out, ELEMENT, census.keys[state]);
    }
    json_close(out, '}');
    json_whole(out, MEMBER("ready_lanes"), census.ready_lanes);
}

void serve_status(const struct route_call *call) {
    const struct gateway *gateway = call->gateway;
    struct kl_totals totals;
    kl_view_totals(gateway->scheduler, &totals);

    SCOPED_BUFFER(body);
    json_open(&body, ELEMENT, '{');
    json_flag(&body, MEMBER("ready"), gateway_is_ready(gateway));
    json_flag(&body, MEMBER("draining"), gateway->draining);
    write_capacity(&body, gateway->config->capacity);
    json_whole(&body, MEMBER("pools"), gateway->config->pool_count);
    write_key_counts(&body, gateway);
    json_whole(&body, MEMBER("in_flight"), (uint64_t)totals.in_flight);
    json_whole(&body, MEMBER("waiting"), (uint64_t)totals.waiting);
    json_whole(&body, MEMBER("leases"), (uint64_t)totals.leases);
    json_whole(&body, MEMBER("problems"), gateway->config->problem_count);
    json_close(&body, '}');
    reply_with_json(call->exchange, 200, &body);
}
