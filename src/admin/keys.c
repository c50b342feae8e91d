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

// The list of 16,000 keys is 4 MB, so it goes out a pool in each turn of the loop, and no faster
// than its caller reads. It goes by pool number, which keeps its meaning through a reload.
struct listing {
    uv_idle_t turn;
    const struct gateway *gateway;
    struct http_exchange *exchange;
    uint32_t last_number; // of the pool that was sent last; 0 before the first
};

static void free_listing(uv_handle_t *turn) {
    free(CONTAINER_OF(turn, struct listing, turn));
}

static void end_listing(struct listing *listing) {
    uv_close((uv_handle_t *)&listing->turn, free_listing);
}

// False if no pool is left.
static bool write_next_pool(struct buffer *out, struct listing *listing) {
    const struct config *config = listing->gateway->config;
    size_t pool = 0;
    while (pool < config->pool_count && config->pools[pool].number <= listing->last_number)
        pool++;
    if (pool == config->pool_count)
        return false;
    for (size_t key = 0; key < config->pools[pool].key_count; key++)
        write_key(out, listing->gateway, (int)pool, (int)key);
    listing->last_number = config->pools[pool].number;
    return true;
}

static void on_turn(uv_idle_t *turn) {
    struct listing *listing = CONTAINER_OF(turn, struct listing, turn);
    slice opening = listing->last_number ? SLICE(",") : SLICE("{\"keys\":[");
    SCOPED_BUFFER(keys);
    if (!write_next_pool(&keys, listing)) {
        http_stream_end(listing->exchange, &SLICE("]}"), 1);
        end_listing(listing);
    } else if (keys.failed) {
        http_exchange_abort(listing->exchange);
        end_listing(listing);
    } else {
        http_stream_write(listing->exchange, (slice[]){opening, buffer_slice(&keys)}, 2);
        if (http_stream_is_congested(listing->exchange))
            uv_idle_stop(turn);
    }
}

static void on_drained(struct http_exchange *exchange) {
    uv_idle_start(&((struct listing *)exchange->user)->turn, on_turn);
}

static void on_gone(struct http_exchange *exchange) {
    end_listing(exchange->user);
}

void serve_keys(const struct route_call *call) {
    struct http_exchange *exchange = call->exchange;
    struct listing *listing = malloc(sizeof *listing);
    if (!listing) {
        reply_with_json(exchange, 503, &(struct buffer){.failed = true});
        return;
    }
    *listing = (struct listing){.gateway = call->gateway, .exchange = exchange};
    exchange->user = listing;
    exchange->on_gone = on_gone;
    exchange->on_drained = on_drained;
    http_stream_begin(exchange, 200,
                      SLICE("content-type: application/json\r\ncache-control: no-store\r\n"));
    uv_idle_init(call->gateway->loop, &listing->turn);
    uv_idle_start(&listing->turn, on_turn);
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
