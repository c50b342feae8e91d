// Views for status pages and metrics, and an operator's commands.
#include "keylane/watch.h"

#include "scheduler/parts.h"

const char *kl_key_state_name(enum kl_key_state state) {
    static const char *const names[] = {
        [KL_KEY_READY] = "ready",     [KL_KEY_RESTING] = "resting",   [KL_KEY_QUOTA] = "quota",
        [KL_KEY_INVALID] = "invalid", [KL_KEY_DISABLED] = "disabled",
    };
    return names[state];
}

static void view_slots(const struct key *key, int64_t now, struct kl_key_view *view) {
    const struct slot *latest = NULL;
    LIST_EACH (link, &key->slots) {
        const struct slot *slot = SLOT_OF(link);
        if (!slot->route)
            continue;
        latest = latest ? latest : slot;
        view->rest_ms = MAX(view->rest_ms, slot->rest.until - now);
        view->strikes = MAX(view->strikes, slot->strikes);
    }
    if (!latest)
        return;
    view->lanes = kl_slot_lanes(latest);
    int learned = learned_pace(latest);
    if (learned && (!view->requests_per_minute || learned < view->requests_per_minute))
        view->requests_per_minute = learned;
}

void kl_view_key(const struct kl_scheduler *scheduler, int pool, int key, int64_t now,
                 struct kl_key_view *view) {
    const struct kl_pool *settings = &scheduler->pools[pool].settings;
    const struct key *viewed = scheduler->pools[pool].keys[key];
    *view = (struct kl_key_view){.place = kl_place_of(viewed),
                                 .lanes = settings->lanes ? settings->lanes : KL_DEFAULT_LANES,
                                 .in_flight = viewed->in_flight,
                                 .in_flight_elsewhere = viewed->elsewhere,
                                 .requests_per_minute = settings->requests_per_minute,
                                 .leases = viewed->leases};
    memcpy(view->last_refusal, viewed->last_refusal, sizeof view->last_refusal);
    view_slots(viewed, now, view);
    if (!scheduler->options.failover) {
        view->rest_ms = 0;
    } else if (now < viewed->rest.until) {
        view->state = viewed->rest.kind == KL_QUOTA ? KL_KEY_QUOTA : KL_KEY_INVALID;
        view->rest_ms = viewed->rest.until - now;
    } else if (view->rest_ms) {
        view->state = KL_KEY_RESTING;
    }
    if (viewed->disabled)
        view->state = KL_KEY_DISABLED;
}

bool kl_find_index(const struct kl_scheduler *scheduler, int index, struct kl_place *place) {
    for (int position = 0; index >= 0 && position < scheduler->pool_count; position++) {
        const struct pool *pool = &scheduler->pools[position];
        if (pool->settings.number == index / KL_POOL_STRIDE + 1 &&
            index % KL_POOL_STRIDE < pool->settings.key_count) {
            *place = kl_place_of(pool->keys[index % KL_POOL_STRIDE]);
            return true;
        }
    }
    return false;
}

bool kl_find_identity(const struct kl_scheduler *scheduler, uint64_t identity,
                      struct kl_place *place) {
    const struct key *key = kl_key_find(scheduler, identity);
    if (!key || !key->pool)
        return false;
    *place = kl_place_of(key);
    return true;
}

bool kl_view_model(const struct kl_scheduler *scheduler, int pool, int model, int64_t now,
                   struct kl_model_view *view) {
    const struct route *route = kl_route_at(&scheduler->pools[pool], model);
    if (route)
        *view = (struct kl_model_view){route->model->text, route->health.closed,
                                       MAX(route->health.trial_at - now, 0)};
    return route;
}

// Any route tells what holds for whole keys. A pool has none before its first request.
static bool is_able(const struct kl_scheduler *scheduler, const struct pool *pool) {
    const struct route *route = kl_route_at(pool, 0);
    if (route)
        return sound_keys(route) || route->reasons[KL_MODEL];
    for (int position = 0; position < pool->settings.key_count; position++)
        if (!pool->keys[position]->disabled && scheduler->now >= pool->keys[position]->rest.until)
            return true;
    return false;
}

void kl_view_totals(const struct kl_scheduler *scheduler, struct kl_totals *totals) {
    *totals = (struct kl_totals){.waiting = waiting_count(scheduler),
                                 .in_flight = scheduler->in_flight,
                                 .leases = scheduler->live_lease_count};
    for (int pool = 0; pool < scheduler->pool_count && !scheduler->shutting_down; pool++)
        totals->able_to_serve |= is_able(scheduler, &scheduler->pools[pool]);
}

// An operator who resets a key expects it to be tried, so its closed models are due for a trial.
static void reset(struct kl_scheduler *scheduler, struct key *key) {
    key->rest = (struct rest){0};
    LIST_EACH (link, &key->slots) {
        struct slot *slot = SLOT_OF(link);
        if (!slot->route)
            continue;
        kl_clear_strikes(scheduler, slot);
        slot->lanes = (struct lanes){0};
        slot->pace = (struct pace){0};
        kl_set_slot_rest(scheduler, slot, (struct rest){0});
        kl_announce_slot(scheduler, slot, KL_CHANGE_OPERATOR);
        if (slot->route->health.closed)
            kl_route_close(scheduler, slot->route, 0);
    }
}

void kl_command_key(struct kl_scheduler *scheduler, int pool, int key, enum kl_key_command command,
                    int64_t now) {
    kl_advance(scheduler, now);
    struct key *commanded = scheduler->pools[pool].keys[key];
    if (command == KL_RESET)
        reset(scheduler, commanded);
    else
        commanded->disabled = command == KL_DISABLE;
    kl_announce_key(scheduler, commanded, KL_CHANGE_OPERATOR);
    kl_refresh_key(scheduler, commanded);
    kl_wake_paused(scheduler);
    kl_dispatch(scheduler);
}
