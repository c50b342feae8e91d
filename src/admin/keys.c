#include "admin/keys.h"

#include "base/json.h"
#include "gateway/replies.h"
#include "keylane/watch.h"

#include <limits.h>

static void write_key(struct buffer *out, const struct gateway *gateway, int pool, int key) {
    struct kl_key_view view;
    kl_view_key(gateway->scheduler, pool, key, gateway_now(gateway), &view);
    const struct key_config *config = config_key_at(gateway->config, view.place);
    json_open(out, ELEMENT, '{');
    json_whole(out, MEMBER("index"), config->index);
    json_whole(out, MEMBER("pool"), config->pool->number);
    json_whole(out, MEMBER("position"), config->position);
    json_text(out, MEMBER("state"), kl_key_state_name(view.state));
    json_seconds_left(out, MEMBER("rest_seconds"), view.rest_ms);
    json_whole(out, MEMBER("strikes"), (uint64_t)view.strikes);
    json_whole(out, MEMBER("lanes"), (uint64_t)view.lanes);
    json_whole(out, MEMBER("in_flight"), (uint64_t)view.in_flight);
    json_text(out, MEMBER("last_refusal"), view.last_refusal);
    json_whole(out, MEMBER("in_flight_elsewhere"), (uint64_t)view.in_flight_elsewhere);
    json_whole(out, MEMBER("requests_per_minute"), (uint64_t)view.requests_per_minute);
    json_whole(out, MEMBER("leases"), (uint64_t)view.leases);
    json_text(out, MEMBER("variable"), config->variable);
    json_close(out, '}');
}

void serve_keys(const struct route_call *call) {
    const struct config *config = call->gateway->config;
    SCOPED_BUFFER(body);
    json_open(&body, ELEMENT, '{');
    json_open(&body, MEMBER("keys"), '[');
    for (size_t pool = 0; pool < config->pool_count; pool++)
        for (size_t key = 0; key < config->pools[pool].key_count; key++)
            write_key(&body, call->gateway, (int)pool, (int)key);
    json_close(&body, ']');
    json_close(&body, '}');
    reply_with_json(call->exchange, 200, &body);
}

// If there is no such key, the caller has had their answer.
static bool find_key(const struct route_call *call, struct kl_place *place) {
    uint64_t index;
    if (slice_to_u64(call->wildcards[0], &index) && index <= INT_MAX &&
        kl_find_index(call->gateway->scheduler, (int)index, place))
        return true;
    reply_with_mistake(call->exchange, 404, "unknown_key",
                       "No key has this index. An index is (pool number - 1) * %d + position, "
                       "counted from 0; GET /admin/keys lists them.",
                       KL_POOL_STRIDE);
    return false;
}

static void reply_with_key(const struct route_call *call, struct kl_place place) {
    SCOPED_BUFFER(body);
    write_key(&body, call->gateway, place.pool, place.key);
    reply_with_json(call->exchange, 200, &body);
}

void serve_key(const struct route_call *call) {
    struct kl_place place;
    if (find_key(call, &place))
        reply_with_key(call, place);
}

static void command_key(const struct route_call *call, enum kl_key_command command) {
    struct kl_place place;
    if (!find_key(call, &place))
        return;
    struct gateway *gateway = call->gateway;
    kl_command_key(gateway->scheduler, place.pool, place.key, command, gateway_now(gateway));
    gateway_settle(gateway);
    reply_with_key(call, place);
}

void serve_key_reset(const struct route_call *call) {
    command_key(call, KL_RESET);
}

void serve_key_disable(const struct route_call *call) {
    command_key(call, KL_DISABLE);
}

void serve_key_enable(const struct route_call *call) {
    command_key(call, KL_ENABLE);
}
