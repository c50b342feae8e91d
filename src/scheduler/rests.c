// What an answer does to its key: rests and strikes. Quota and auth rest the whole key; a rate
// limit, an overload or a missing model rests it for that model only.
#include "scheduler/parts.h"

enum {
    // A key that has just failed as the last choice would fail the next waiter too, and the next.
    // So from its second strike it is not to be had at all for 0.5, 1, 2 ... 16 s.
    FIRST_FIRM_STRIKE = 2,
    SHORTEST_FIRM_MS = 500,
    MOST_FIRM_DOUBLINGS = 5,
    // A key that keeps answering overload while its model serves others is broken itself.
    STRIKES_OF_A_BROKEN_KEY = 3,
};

void kl_note_refusal(struct key *key, enum kl_kind kind, const char *cause) {
    copy_cause(key->last_refusal, cause);
    copy_cause(key->pool->memory.causes[kind], cause);
}

void kl_set_key_rest(struct kl_scheduler *scheduler, struct key *key, struct rest rest) {
    key->rest = rest;
    if (rest.until)
        key->pool->memory.next_spent_trial_at = scheduler->now + SPENT_TRIAL_INTERVAL_MS;
}

void kl_set_slot_rest(struct kl_scheduler *scheduler, struct slot *slot, struct rest rest) {
    struct route *route = slot->route;
    slot->rest = rest;
    list_remove(&slot->overload_link);
    if (rest.kind == KL_OVERLOAD && !rest.stated && !slot->at_fault)
        list_push_back(&route->overloaded, &slot->overload_link);
    if (rest.until > scheduler->now &&
        (rest.until < route->back_at || route->back_at <= scheduler->now))
        route->back_at = rest.until;
}

static struct rest plan_rest(const struct kl_scheduler *scheduler, const struct kl_result *result,
                             int strikes) {
    // Waiting does not mend an invalid key or a missing model, whatever the reply says.
    bool stated = result->wait_ms > 0 && result->kind != KL_AUTH && result->kind != KL_MODEL;
    int64_t rest_ms =
        kl_cooldown_seconds(result->kind, stated ? MOST_STRIKES : strikes) * SECOND_MS;
    int64_t until = scheduler->now + (stated ? MIN(result->wait_ms, rest_ms) : rest_ms);
    return (struct rest){.kind = result->kind,
                         .stated = stated,
                         .until = until,
                         .firm_until = until,
                         .serial = scheduler->serial};
}

void kl_clear_strikes(struct kl_scheduler *scheduler, struct slot *slot) {
    if (slot->strikes)
        kl_announce_slot(scheduler, slot, KL_CHANGE_LIMITS);
    slot->strikes = slot->lone_strikes = 0;
    slot->at_fault = false;
}

void kl_rest_key(struct kl_scheduler *scheduler, struct key *key, const struct kl_result *result) {
    kl_set_key_rest(scheduler, key, plan_rest(scheduler, result, 0));
    kl_announce_key(scheduler, key, KL_CHANGE_RESTED);
    if (result->kind == KL_QUOTA)
        LIST_EACH (link, &key->slots)
            kl_clear_strikes(scheduler, SLOT_OF(link));
}

static void strike(struct slot *slot, enum kl_kind kind) {
    bool lone = kind == KL_OVERLOAD && slot->route->accepted_serial > slot->rest.serial;
    slot->strikes = MIN(slot->strikes + 1, MOST_STRIKES);
    slot->lone_strikes = MIN(slot->lone_strikes + lone, MOST_STRIKES);
    slot->at_fault = lone && slot->lone_strikes >= STRIKES_OF_A_BROKEN_KEY;
}

static int64_t firm_ms_of_overload(const struct slot *slot) {
    int strikes = slot->at_fault ? MAX(slot->lone_strikes, slot->strikes) : slot->strikes;
    if (strikes < FIRST_FIRM_STRIKE || (slot->route->health.closed && !slot->at_fault))
        return 0;
    return SHORTEST_FIRM_MS << MIN(strikes - FIRST_FIRM_STRIKE, MOST_FIRM_DOUBLINGS);
}

// Whether a refusal from a burst changes the rest that the burst's first one began. It may make the
// rest stricter, or put the provider's word in place of our guess.
static bool overrides(const struct rest *late, const struct rest *first) {
    if (late->stated && !first->stated && is_transient(first->kind))
        return true;
    if (late->crowded)
        return first->kind == KL_OVERLOAD && !first->stated;
    return late->firm_until > first->firm_until || (first->crowded && late->kind == KL_RATE);
}

void kl_rest_slot(struct kl_scheduler *scheduler, const struct call *call,
                  const struct kl_result *result) {
    struct slot *slot = call->slot;
    // One of the calls that crowded it out has ended well already.
    if (call->crowded && result->wait_ms <= 0 && slot->finished != call->finished_before)
        return;
    bool in_burst = call->serial <= slot->rest.serial;
    if (is_transient(result->kind) && !in_burst)
        strike(slot, result->kind);
    struct rest rest = plan_rest(scheduler, result, slot->strikes - 1);
    rest.crowded = call->crowded && !rest.stated;
    if (rest.kind == KL_OVERLOAD && !rest.stated)
        rest.firm_until = scheduler->now + firm_ms_of_overload(slot);
    if (in_burst && scheduler->now < slot->rest.until && !overrides(&rest, &slot->rest))
        return;
    kl_set_slot_rest(scheduler, slot, rest);
    kl_announce_slot(scheduler, slot, KL_CHANGE_RESTED);
}

static void end_slot_rest(struct kl_scheduler *scheduler, struct slot *slot) {
    if (scheduler->now >= slot->rest.until)
        return;
    kl_set_slot_rest(scheduler, slot, (struct rest){.serial = slot->rest.serial});
    kl_announce_slot(scheduler, slot, KL_CHANGE_REOPENED);
}

void kl_rests_on_accepted(struct kl_scheduler *scheduler, const struct call *call) {
    struct key *key = call->slot->key;
    if (call->serial > call->slot->rest.serial)
        end_slot_rest(scheduler, call->slot);
    if (call->serial > key->rest.serial && scheduler->now < key->rest.until) {
        key->rest = (struct rest){0};
        kl_announce_key(scheduler, key, KL_CHANGE_REOPENED);
    }
}

void kl_end_crowded_rests(struct kl_scheduler *scheduler, struct key *key, uint64_t serial) {
    LIST_EACH (link, &key->slots) {
        struct slot *slot = SLOT_OF(link);
        if (slot->route && slot->rest.crowded && serial <= slot->rest.serial)
            end_slot_rest(scheduler, slot);
    }
}

void kl_rests_on_success(struct kl_scheduler *scheduler, const struct call *call) {
    kl_clear_strikes(scheduler, call->slot);
    kl_end_crowded_rests(scheduler, call->slot->key, call->serial);
}
