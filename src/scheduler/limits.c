// How much a key carries of one model: lanes and a pace that are learned from refusals, and
// allowances that the provider states in its headers. Every learned limit is put to the test again,
// ever more rarely while it holds, so a wrong one costs little and a moved one is followed.
#include "scheduler/parts.h"

enum {
    // A refusal comes within a round trip, so lanes that were full for this long were accepted.
    MOMENT_MS = 250,
    // Growing by a third finds 200 lanes within 5 s, and overshoots by few calls. After a refusal
    // the steps start from one again, and double.
    RAISE_DIVISOR = 3,
    FIRST_RAISE_DELAY_MS = 8 * SECOND_MS,
    MOST_RAISE_DOUBLINGS = 5,
    // Each test of a pace costs a rest, so it comes after 2 and then every 4 minutes.
    MOST_PACE_DOUBLINGS = 2,
    // Two refusals show the same limit if their counts differ by no more than this part.
    PACE_TOLERANCE_DIVISOR = 8,
    // Headers may speak of a day. A minute on, one call finds out whether they still hold.
    LONGEST_ALLOWANCE_MS = MINUTE_MS,
};

int kl_slot_lanes(const struct slot *slot) {
    int cap = slot->key->pool->settings.lanes;
    int learned = slot->limits.lanes;
    if (cap)
        return learned ? MIN(learned, cap) : cap;
    return learned ? learned : KL_DEFAULT_LANES;
}

int kl_key_lanes(const struct slot *slot) {
    int cap = slot->key->pool->settings.lanes;
    int lanes = kl_slot_lanes(slot) + slot->key->in_flight - slot->in_flight;
    return cap ? MIN(lanes, cap) : lanes;
}

static int64_t spent_until(const struct allowance *allowance) {
    return allowance->calls > 0 ? 0 : allowance->until;
}

int64_t kl_paced_until(struct kl_scheduler *scheduler, struct slot *slot) {
    const struct limits *limits = &slot->limits;
    int64_t until = MAX(spent_until(&limits->requests), spent_until(&limits->tokens));
    int configured = slot->key->pool->settings.requests_per_minute;
    if (configured) {
        int64_t room_at = kl_minute_room_at(&slot->key->minute, configured, scheduler->now);
        until = MAX(until, room_at);
    }
    if (scheduler->now < limits->pace_until) {
        int64_t room_at = kl_minute_room_at(&slot->minute, limits->pace, scheduler->now);
        until = MAX(until, MIN(room_at, limits->pace_until));
    }
    return until;
}

// Returns by how many.
static int raise_lanes(struct kl_scheduler *scheduler, struct slot *slot) {
    int lanes = kl_slot_lanes(slot);
    int step = MAX(1, MIN(2 * slot->limits.step, lanes / RAISE_DIVISOR));
    slot->limits.step = step;
    slot->limits.lanes = lanes + step;
    kl_announce_slot(scheduler, slot, KL_CHANGE_LIMITS);
    return step;
}

// At the provider's reset its whole limit is there again, which is all that may start before the
// first reply tells more.
static void spend_allowances(struct limits *limits, int64_t now) {
    if (limits->refill > 0 && now >= limits->requests.until) {
        limits->requests = (struct allowance){limits->refill, now + LONGEST_ALLOWANCE_MS};
        limits->refill = 0;
    }
    limits->requests.calls--;
    limits->tokens.calls--;
}

void kl_spend_pace(struct kl_scheduler *scheduler, struct key *key) {
    if (key->pool->settings.requests_per_minute)
        kl_minute_add(&key->minute, scheduler->now);
    if (list_is_empty(&key->slots))
        return;
    struct slot *slot = SLOT_OF(key->slots.next);
    kl_minute_add(&slot->minute, scheduler->now);
    spend_allowances(&slot->limits, scheduler->now);
}

void kl_limits_on_start(struct kl_scheduler *scheduler, struct call *call) {
    struct slot *slot = call->slot;
    struct limits *limits = &slot->limits;
    if (slot->standing.level == LEVEL_RAISE)
        call->raised = raise_lanes(scheduler, slot);
    if (call->raised || slot_load(slot) > limits->peak) {
        limits->peak = slot_load(slot);
        limits->raise_at = MAX(limits->raise_at, scheduler->now + MOMENT_MS);
    }
    slot->unheard++;
    kl_spend_pace(scheduler, slot->key);
}

void kl_limits_on_undo(struct call *call) {
    struct slot *slot = call->slot;
    if (slot->limits.lanes > call->raised)
        slot->limits.lanes -= call->raised;
    slot->limits.requests.calls++;
    slot->limits.tokens.calls++;
    kl_minute_take_back(&slot->minute, call->started_at);
    kl_minute_take_back(&slot->key->minute, call->started_at);
}

void kl_limits_on_reply(struct call *call) {
    call->slot->unheard -= !call->heard;
    call->heard = true;
}

// Calls whose reply has not begun may not be in the provider's figure yet.
static struct allowance allow(const struct slot *slot, int64_t calls, int64_t reset_ms,
                              int64_t now) {
    int64_t lasts_ms = reset_ms < 0 ? LONGEST_ALLOWANCE_MS : MIN(reset_ms, LONGEST_ALLOWANCE_MS);
    return (struct allowance){calls - slot->unheard, now + lasts_ms};
}

void kl_limits_on_headers(struct kl_scheduler *scheduler, struct call *call,
                          const struct kl_limits *stated) {
    struct slot *slot = call->slot;
    struct limits *limits = &slot->limits;
    kl_limits_on_reply(call);
    if (stated->requests_remaining >= 0) {
        limits->requests =
            allow(slot, stated->requests_remaining, stated->requests_reset_ms, scheduler->now);
        limits->refill = stated->requests_limit;
    }
    if (stated->tokens_remaining >= 0) {
        if (stated->tokens_remaining < limits->tokens_left)
            limits->call_tokens = limits->tokens_left - stated->tokens_remaining;
        limits->tokens_left = stated->tokens_remaining;
        int64_t calls = limits->tokens_left / MAX(1, limits->call_tokens);
        limits->tokens = allow(slot, calls, stated->tokens_reset_ms, scheduler->now);
    }
}

void kl_limits_on_accepted(struct call *call) {
    struct limits *limits = &call->slot->limits;
    kl_limits_on_reply(call);
    limits->accepted_serial = MAX(limits->accepted_serial, call->serial);
    if (call->raised)
        limits->lane_setbacks = 0;
}

static void delay_raise(struct limits *limits, int64_t now) {
    limits->step = 0;
    limits->raise_at = now + (FIRST_RAISE_DELAY_MS << limits->lane_setbacks);
    limits->lane_setbacks = MIN(limits->lane_setbacks + 1, MOST_RAISE_DOUBLINGS);
}

static void lower_lanes(struct kl_scheduler *scheduler, const struct call *call) {
    struct slot *slot = call->slot;
    slot->limits.lanes = CLAMP(slot_load(slot), 1, kl_slot_lanes(slot));
    if (call->serial > slot->rest.serial)
        delay_raise(&slot->limits, scheduler->now);
}

static bool is_at_pace(const struct limits *limits, int count) {
    return limits->pace && abs(count - limits->pace) <= limits->pace / PACE_TOLERANCE_DIVISOR;
}

static void drop_pace(struct limits *limits) {
    limits->pace_setbacks = 0;
    limits->pace_until = 0;
}

static void keep_pace(struct limits *limits, int64_t now) {
    limits->pace_setbacks = MIN(limits->pace_setbacks + 1, MOST_PACE_DOUBLINGS);
    limits->pace_until = now + (MINUTE_MS << limits->pace_setbacks);
}

// One refusal may be chance, so a pace is kept only once a second has come at the same count. One
// that comes while it is kept does not prolong that, or chance refusals would grind it down.
static void learn_pace(struct kl_scheduler *scheduler, const struct call *call, int count) {
    struct limits *limits = &call->slot->limits;
    if (call->serial <= limits->pace_serial) {
        // Of the same burst: it had been counted as if it were accepted.
        limits->pace = MIN(limits->pace, count);
    } else if (limits->accepted_serial > limits->pace_serial) {
        if (!is_at_pace(limits, count))
            drop_pace(limits);
        else if (scheduler->now >= limits->pace_until)
            keep_pace(limits, scheduler->now);
        limits->pace = count;
        limits->pace_serial = scheduler->serial;
        // The refusals that lowered its lanes were probably this limit's too.
        limits->lane_setbacks = 0;
        limits->raise_at = 0;
    }
    if (!limits->pace)
        drop_pace(limits);
}

bool kl_limits_on_rate(struct kl_scheduler *scheduler, struct call *call) {
    struct slot *slot = call->slot;
    kl_minute_take_back(&slot->minute, call->started_at);
    int count = kl_minute_count(&slot->minute, scheduler->now);
    bool paced = slot->limits.pace_setbacks && is_at_pace(&slot->limits, count);
    bool crowded = key_load(slot->key) && (call->raised || !paced);
    if (crowded)
        lower_lanes(scheduler, call);
    else if (scheduler->options.failover)
        learn_pace(scheduler, call, count);
    kl_announce_slot(scheduler, slot, KL_CHANGE_LIMITS);
    return crowded;
}

void kl_limits_import(struct kl_scheduler *scheduler, struct slot *slot, int lanes, int pace) {
    struct limits *limits = &slot->limits;
    int before = kl_slot_lanes(slot);
    limits->lanes = CLAMP(lanes, 0, MOST_LANES);
    if (kl_slot_lanes(slot) < before)
        delay_raise(limits, scheduler->now);
    else if (kl_slot_lanes(slot) > before)
        limits->raise_at = scheduler->now + MOMENT_MS;
    if (pace <= 0)
        drop_pace(limits);
    else if (!limits->pace_setbacks ||
             (pace != limits->pace && scheduler->now >= limits->pace_until))
        keep_pace(limits, scheduler->now);
    if (pace > 0)
        limits->pace = pace;
}
