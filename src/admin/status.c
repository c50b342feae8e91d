#include "admin/status.h"

#include "admin/context.h"
#include "base/json.h"
#include "gateway/replies.h"
#include "gateway/sharing.h"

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

void status_write_counts(struct buffer *out, const struct gateway *gateway,
                         const struct census *all) {
    struct kl_totals totals;
    kl_view_totals(gateway->scheduler, &totals);
    json_flag(out, MEMBER("ready"), gateway_is_ready(gateway));
    json_flag(out, MEMBER("draining"), gateway->draining);
    write_capacity(out, gateway->config->capacity);
    census_write(out, all);
    json_whole(out, MEMBER("waiting"), (uint64_t)totals.waiting);
    json_whole(out, MEMBER("leases"), (uint64_t)totals.leases);
    json_whole(out, MEMBER("problems"), gateway->config->problem_count);
    json_flag(out, MEMBER("reload_refused"), gateway->reload_refusal.size > 0);
    json_whole(out, MEMBER("dropped_log_lines"), log_dropped_lines());
}

static void write_cluster_counts(struct buffer *out, const struct gateway *gateway) {
    struct sharing_view cluster;
    if (!sharing_view(gateway, &cluster))
        return;
    json_open(out, MEMBER("cluster"), '{');
    json_whole(out, MEMBER("members"), (uint64_t)cluster.member_count);
    json_flag(out, MEMBER("degraded"), cluster.degraded);
    json_close(out, '}');
}

void serve_status(const struct route_call *call) {
    const struct admin *admin = call->context;
    const struct gateway *gateway = call->gateway;
    struct census all = {0};
    for (size_t pool = 0; pool < gateway->config->pool_count; pool++)
        census_add_pool(&all, gateway, pool);

    SCOPED_BUFFER(body);
    json_open(&body, ELEMENT, '{');
    status_write_counts(&body, gateway, &all);
    json_whole(&body, MEMBER("pools"), gateway->config->pool_count);
    json_whole(&body, MEMBER("closed_models"), all.closed_models);
    json_flag(&body, MEMBER("store_failing"), persistence_health(admin->persistence)->trouble[0]);
    write_cluster_counts(&body, gateway);
    json_close(&body, '}');
    reply_with_json(call->exchange, 200, &body);
}
