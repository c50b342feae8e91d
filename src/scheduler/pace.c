// How many calls a key may start in a minute: as configured, as the provider's headers state, or as
// learned from refusals. A learned pace is put to the test again every few minutes.
#include "scheduler/parts.h"

enum {
    // Each test of a pace costs a rest, so it comes after 2 and then every 4 minutes.
    MOST_PACE_DOUBLINGS = 2,
    // Calls beyond the pace go one by one, at this many times its rate, or a test would cost a
    // refusal on every lane.
    TEST_RATE_FACTOR = 6,
    // Two refusals show the same limit if their counts differ by no more than this part.
    TOLERANCE_DIVISOR = 8,
    // Headers may speak of a day. A minute on, one call finds out whether they still hold.
    LONGEST_ALLOWANCE_MS = MINUTE_MS,
};

static int64_t spent_until(const struct allowance *allowance) {
    return allowance->calls > 0 ? 0 : allowance->until;
}

int64_t kl_paced_until(struct kl_scheduler *scheduler, struct slot *slot) {
    const struct pace *pace = &slot->pace;
    int64_t until = MAX(spent_until(&pace->requests), spent_until(&pace->tokens));
    int configured = slot->key->pool->settings.requests_per_minute;
    if (configured) {
        int64_t room_at = kl_minute_room_at(&slot->key->minute, configured, scheduler->now);
        until = MAX(until, room_at);
    }
    if (pace->setbacks) {
        int64_t room_at = kl_minute_room_at(&slot->minute, pace->calls, scheduler->now);
        int64_t test_at = pace->last_start + MINUTE_MS / TEST_RATE_FACTOR / pace->calls;
        until = MAX(until, MIN(room_at, MAX(pace->kept_until, test_at)));
    }
    return until;
}

// At the provider's reset its whole limit is there again, which is all that may start before the
// first reply tells more.
static void spend_allowances(struct pace *pace, int64_t now) {
    if (pace->refill > 0 && now >= pace->requests.until) {
        pace->requests = (struct allowance){pace->refill, now + LONGEST_ALLOWANCE_MS};
        pace->refill = 0;
    }
    pace->requests.calls--;
    pace->tokens.calls--;
}

void kl_spend_pace(struct kl_scheduler *scheduler, struct key *key) {
    if (key->pool->settings.requests_per_minute)
        kl_minute_add(&key->minute, scheduler->now);
    if (list_is_empty(&key->slots))
        return;
    struct slot *slot = SLOT_OF(key->slots.next);
    kl_minute_add(&slot->minute, scheduler->now);
    slot->pace.last_start = scheduler->now;
    spend_allowances(&slot->pace, scheduler->now);
}

void kl_pace_on_undo(const struct call *call) {
    struct slot *slot = call->slot;
    slot->pace.requests.calls++;
    slot->pace.tokens.calls++;
    kl_minute_take_back(&slot->minute, call->started_at);
    kl_minute_take_back(&slot->key->minute, call->started_at);
}

// Calls whose reply has not begun may not be in the provider's figure yet.
static struct allowance allow(const struct slot *slot, int64_t calls, int64_t reset_ms,
                              int64_t now) {
    int64_t lasts_ms = reset_ms < 0 ? LONGEST_ALLOWANCE_MS : MIN(reset_ms, LONGEST_ALLOWANCE_MS);
    return (struct allowance){calls - slot->unheard, now + lasts_ms};
}

void kl_pace_on_headers(struct kl_scheduler *scheduler, struct slot *slot,
                        const struct kl_limits *stated) {
    struct pace *pace = &slot->pace;
    if (stated->requests_remaining >= 0) {
        pace->requests =
            allow(slot, stated->requests_remaining, stated->requests_reset_ms, scheduler->now);
        pace->refill = stated->requests_limit;
    }
    if (stated->tokens_remaining >= 0) {
        if (stated->tokens_remaining < pace->tokens_left)
            pace->call_tokens = pace->tokens_left - stated->tokens_remaining;
        pace->tokens_left = stated->tokens_remaining;
        int64_t calls = pace->tokens_left / MAX(1, pace->call_tokens);
        pace->tokens = allow(slot, calls, stated->tokens_reset_ms, scheduler->now);
    }
}

static void drop(struct pace *pace) {
    pace->setbacks = 0;
    pace->kept_until = 0;
}

static void keep(struct pace *pace, int64_t now) {
    pace->setbacks = MIN(pace->setbacks + 1, MOST_PACE_DOUBLINGS);
    pace->kept_until = now + (MINUTE_MS << pace->setbacks);
}

// A pace that has been passed by half is no longer the provider's.
void kl_pace_on_accepted(struct kl_scheduler *scheduler, struct slot *slot) {
    struct pace *pace = &slot->pace;
    pace->run++;
    if (pace->setbacks &&
        kl_minute_count(&slot->minute, scheduler->now) - slot->unheard - pace->calls >
            pace->calls / 2 + 1) {
        drop(pace);
        kl_announce_slot(scheduler, slot, KL_CHANGE_LIMITS);
    }
}

static bool is_about(int64_t count, int64_t limit) {
    return limit && llabs(count - limit) <= limit / TOLERANCE_DIVISOR;
}

// The calls that the provider has counted against its limit, as far as can be told. One that counts
// by the clock's minute allows the same run between two refusals, whatever the last 60 s held.
static int count_at_refusal(struct slot *slot, int64_t now) {
    const struct pace *pace = &slot->pace;
    int count = kl_minute_count(&slot->minute, now);
    int64_t run = pace->run + slot->unheard;
    if (run < count && 2 * run >= count &&
        (is_about(run, pace->calls) || is_about(run, pace->last_run)))
        count = (int)run;
    // Calls that are not yet answered may be about to be refused too.
    if (pace->setbacks && count > pace->calls)
        count = MAX(pace->calls, count - slot->unheard);
    return count;
}

// One refusal may be chance, so a pace is kept only once a second has come at the same count. One
// that comes while it is kept does not prolong that, or chance refusals would grind it down.
static void learn(struct kl_scheduler *scheduler, const struct call *call, int count) {
    struct pace *pace = &call->slot->pace;
    if (call->serial <= pace->serial) {
        // Of the same burst: it had been counted as if it were accepted.
        pace->calls = MIN(pace->calls, count);
    } else if (call->slot->accepted_serial > pace->serial) {
        if (!is_about(count, pace->calls))
            drop(pace);
        else if (scheduler->now >= pace->kept_until)
            keep(pace, scheduler->now);
        pace->calls = count;
        pace->serial = scheduler->serial;
        pace->last_run = pace->run;
        pace->run = 0;
        // The refusals that lowered its lanes were probably this limit's too.
        kl_lanes_forgive(call->slot);
    }
    if (!pace->calls)
        drop(pace);
}

bool kl_learn_from_rate(struct kl_scheduler *scheduler, const struct call *call) {
    struct slot *slot = call->slot;
    kl_minute_take_back(&slot->minute, call->started_at);
    add_to_mean(&scheduler->refusal_ms, scheduler->now - call->started_at);
    int count = count_at_refusal(slot, scheduler->now);
    bool paced = slot->pace.setbacks && is_about(count, slot->pace.calls);
    bool crowded = kl_had_company(call) && (call->raised || !paced);
    if (crowded)
        kl_lanes_lower(scheduler, call);
    else if (scheduler->options.failover)
        learn(scheduler, call, count);
    kl_announce_slot(scheduler, slot, KL_CHANGE_LIMITS);
    return crowded;
}

void kl_pace_import(struct kl_scheduler *scheduler, struct slot *slot, int calls) {
    struct pace *pace = &slot->pace;
    if (calls <= 0) {
        drop(pace);
        return;
    }
    if (!pace->setbacks || (calls != pace->calls && scheduler->now >= pace->kept_until))
        keep(pace, scheduler->now);
    pace->calls = calls;
}
