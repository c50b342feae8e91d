#include "admin/overview.h"

#include "admin/context.h"
#include "admin/pools.h"
#include "admin/status.h"
#include "admin/warnings.h"
#include "base/json.h"
#include "gateway/replies.h"
#include "gateway/sharing.h"

enum {
    LEASES_SHOWN = 100
};

static void write_store(struct buffer *out, const struct store_health *store) {
    json_open(out, MEMBER("store"), '{');
    json_flag(out, MEMBER("on_disk"), store->has_file);
    json_flag(out, MEMBER("failing"), store->trouble[0] != '\0');
    json_whole(out, MEMBER("bytes"), store->bytes);
    json_close(out, '}');
}

static void write_cluster(struct buffer *out, const struct gateway *gateway) {
    struct sharing_view cluster;
    if (!sharing_view(gateway, &cluster)) {
        json_nothing(out, MEMBER("cluster"));
        return;
    }
    json_open(out, MEMBER("cluster"), '{');
    json_flag(out, MEMBER("degraded"), cluster.degraded);
    json_open(out, MEMBER("members"), '[');
    for (int i = 0; i < cluster.member_count; i++) {
        json_open(out, ELEMENT, '{');
        json_text(out, MEMBER("name"), cluster.members[i].name);
        json_flag(out, MEMBER("self"), cluster.members[i].self);
        json_flag(out, MEMBER("away"), cluster.members[i].away);
        json_close(out, '}');
    }
    json_close(out, ']');
    json_close(out, '}');
}

static void write_range(struct buffer *out, slice place, const struct activity *activity,
                        enum history_range range) {
    struct period sum = history_of_range(&activity->history, range, gateway_now(activity->gateway));
    period_write(out, place, &sum);
}

static void write_overview(struct buffer *out, const struct route_call *call, bool with_grid) {
    const struct admin *admin = call->context;
    const struct activity *activity = &admin->activity;
    const struct store_health *store = persistence_health(admin->persistence);
    json_text(out, MEMBER("version"), KEYLANE_VERSION);
    json_time(out, MEMBER("now"), clock_wall_ms());
    json_time(out, MEMBER("started_at"), activity->started_wall_ms);
    struct census all = {0};
    pools_write(out, call->gateway, with_grid, &all);
    status_write_counts(out, call->gateway, &all);
    write_range(out, MEMBER("last_5_minutes"), activity, RANGE_5_MINUTES);
    write_range(out, MEMBER("last_hour"), activity, RANGE_HOUR);
    struct period since_start = history_since_start(&activity->history);
    period_write(out, MEMBER("since_start"), &since_start);
    trails_write(out, MEMBER("lost"), &activity->lost);
    write_store(out, store);
    write_cluster(out, call->gateway);
    warnings_write(out, call->gateway, store);
}

void serve_overview(const struct route_call *call) {
    SCOPED_BUFFER(body);
    json_open(&body, ELEMENT, '{');
    write_overview(&body, call, false);
    json_close(&body, '}');
    reply_with_json(call->exchange, 200, &body);
}

static void write_oldest_leases(struct buffer *out, const struct route_call *call) {
    const struct admin *admin = call->context;
    json_open(out, MEMBER("oldest_leases"), '[');
    uint64_t id = 0;
    for (int i = 0; i < LEASES_SHOWN && (id = kl_next_lease(call->gateway->scheduler, id)); i++)
        leases_append_json(admin->leases, id, out);
    json_close(out, ']');
}

void serve_dashboard_data(const struct route_call *call) {
    const struct activity *activity = &((const struct admin *)call->context)->activity;
    enum history_range range;
    if (!range_from_name(call->wildcards[0], &range)) {
        reply_with_mistake(call->exchange, 404, "unknown_range", "The ranges are 5m, 1h and 24h.");
        return;
    }
    SCOPED_BUFFER(body);
    json_open(&body, ELEMENT, '{');
    write_overview(&body, call, true);
    write_range(&body, MEMBER("in_range"), activity, range);
    history_write(&body, MEMBER("history"), &activity->history, range, gateway_now(call->gateway));
    trails_write(&body, MEMBER("saved"), &activity->saved);
    write_oldest_leases(&body, call);
    json_close(&body, '}');
    reply_with_json(call->exchange, 200, &body);
}
