// What each slot is good for at present. A route's counts and ranks are the sum of its slots'
// standings, and each slot's timer is set to the next time at which its standing changes by itself.
#include "scheduler/parts.h"

// The time, and the earliest later time that an answer so far has depended on.
struct outlook {
    int64_t now;
    int64_t changes_at;
};

static bool is_before(struct outlook *outlook, int64_t time) {
    if (outlook->now >= time)
        return false;
    outlook->changes_at = MIN(outlook->changes_at, time);
    return true;
}

static int level_of(struct kl_scheduler *scheduler, struct slot *slot, bool resting,
                    struct outlook *outlook) {
    const struct key *key = slot->key;
    int cap = key->pool->settings.lanes;
    if (cap && key_load(key) >= cap)
        return LEVEL_NONE;
    if (is_before(outlook, kl_paced_until(scheduler, slot)))
        return LEVEL_NONE;
    int lanes = kl_slot_lanes(slot);
    if (slot_load(slot) < lanes && resting)
        return LEVEL_RESTING;
    if (slot_load(slot) == lanes - 1 && is_before(outlook, slot->warm_until))
        return LEVEL_WARM;
    if (slot_load(slot) < lanes)
        return MIN(key_load(key), LEVEL_LAST_FREE);
    bool may_raise = !resting && !key->contested && slot_load(slot) == lanes;
    return may_raise && !is_before(outlook, kl_raise_at(slot)) ? LEVEL_RAISE : LEVEL_NONE;
}

static int lease_level_of(const struct key *key) {
    int lanes = key->pool->settings.lanes ? key->pool->settings.lanes : KL_DEFAULT_LANES;
    return key->leases < lanes ? MIN(key->leases, LEVEL_LAST_FREE) : LEVEL_NONE;
}

static const struct rest *rest_of(const struct slot *slot, struct outlook *outlook) {
    if (is_before(outlook, slot->key->rest.until))
        return &slot->key->rest;
    return is_before(outlook, slot->rest.until) ? &slot->rest : NULL;
}

static struct standing assess(struct kl_scheduler *scheduler, struct slot *slot,
                              struct outlook *outlook) {
    if (slot->key->disabled)
        return (struct standing){AWAY, REASON_DISABLED, LEVEL_NONE, LEVEL_NONE};
    const struct rest *rest = scheduler->options.failover ? rest_of(slot, outlook) : NULL;
    if (!rest)
        return (struct standing){SERVING, KL_OK, level_of(scheduler, slot, false, outlook),
                                 lease_level_of(slot->key)};
    struct standing standing = {SERVING, rest->kind, LEVEL_NONE, LEVEL_NONE};
    bool merely_busy = rest->crowded && key_load(slot->key);
    if (!is_before(outlook, rest->firm_until))
        standing.level = level_of(scheduler, slot, true, outlook);
    else if (!merely_busy)
        standing.presence =
            is_before(outlook, rest->firm_until - scheduler->options.wait_ms) ? AWAY : RETURNING;
    return standing;
}

void kl_count_slot(struct slot *slot, int change) {
    struct route *route = slot->route;
    route->presences[slot->standing.presence] += change;
    route->reasons[slot->standing.reason] += change;
    ranks_count(&route->ranks, slot->standing.level, slot->key->position, change);
    ranks_count(&route->lease_ranks, slot->standing.lease_level, slot->key->position, change);
}

void kl_refresh_slot(struct kl_scheduler *scheduler, struct slot *slot) {
    if (!slot->route)
        return;
    struct outlook outlook = {scheduler->now, KL_NEVER};
    struct standing standing = assess(scheduler, slot, &outlook);
    if (memcmp(&standing, &slot->standing, sizeof standing) != 0) {
        kl_count_slot(slot, -1);
        slot->standing = standing;
        kl_count_slot(slot, 1);
    }
    kl_timer_set(&scheduler->slot_timers, &slot->timer, outlook.changes_at);
    scheduler->stirred = true;
    if (!queue_is_empty(&slot->key->pinned))
        list_join(&scheduler->stirred_keys, &slot->key->stirred_link);
}

void kl_refresh_key(struct kl_scheduler *scheduler, struct key *key) {
    LIST_EACH (link, &key->slots)
        kl_refresh_slot(scheduler, SLOT_OF(link));
}
