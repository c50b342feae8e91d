// How many calls a key carries of one model at once, as learned from refusals. What was learned is
// put to the test again, ever more rarely while it holds, so a wrong figure costs little and a
// moved one is followed.
#include "scheduler/parts.h"

enum {
    // Lanes that have been full for twice the time that a refusal takes were accepted.
    MOMENT_FACTOR = 2,
    SHORTEST_MOMENT_MS = 250,
    LONGEST_MOMENT_MS = 2 * SECOND_MS,
    // Growing by half finds 200 lanes within 4 s. After a refusal the steps start from one again,
    // and double.
    RAISE_DIVISOR = 2,
    FIRST_RAISE_DELAY_MS = 8 * SECOND_MS,
    MOST_RAISE_DOUBLINGS = 3,
    // A test that failed is paid for by this many calls, and from the second by twice as many,
    // before the next. So refusals stay a small share even where calls are few and long.
    CALLS_PER_TEST = 16,
    LONGEST_RAISE_DELAY_MS = KL_LONGEST_REST_SECONDS * SECOND_MS,
};

int kl_slot_lanes(const struct slot *slot) {
    int cap = slot->key->pool->settings.lanes;
    int learned = slot->lanes.learned;
    if (cap)
        return learned ? MIN(learned, cap) : cap;
    return learned ? learned : KL_DEFAULT_LANES;
}

int kl_key_lanes(const struct slot *slot) {
    int cap = slot->key->pool->settings.lanes;
    int lanes = kl_slot_lanes(slot) + slot->key->in_flight - slot->in_flight;
    return cap ? MIN(lanes, cap) : lanes;
}

int64_t kl_raise_at(const struct slot *slot) {
    return slot->lanes.calls_owed ? slot->lanes.overdue_at : slot->lanes.raise_at;
}

static int64_t after_a_moment(const struct kl_scheduler *scheduler) {
    int64_t moment_ms = MOMENT_FACTOR * scheduler->refusal_ms;
    return scheduler->now + CLAMP(moment_ms, SHORTEST_MOMENT_MS, LONGEST_MOMENT_MS);
}

// Returns by how many.
static int raise_lanes(struct kl_scheduler *scheduler, struct slot *slot) {
    int lanes = kl_slot_lanes(slot);
    int step = MAX(1, MIN(2 * slot->lanes.step, lanes / RAISE_DIVISOR));
    slot->lanes.step = step;
    slot->lanes.learned = lanes + step;
    slot->lanes.calls_owed = 0;
    kl_announce_slot(scheduler, slot, KL_CHANGE_LIMITS);
    return step;
}

void kl_lanes_on_start(struct kl_scheduler *scheduler, struct call *call) {
    struct slot *slot = call->slot;
    call->beside = slot_load(slot) - 1;
    call->finished_before = slot->finished;
    if (slot->standing.level == LEVEL_RAISE)
        call->raised = raise_lanes(scheduler, slot);
    if (call->raised || slot_load(slot) > slot->lanes.peak) {
        slot->lanes.peak = slot_load(slot);
        slot->lanes.raise_at = MAX(slot->lanes.raise_at, after_a_moment(scheduler));
    }
}

void kl_lanes_on_undo(const struct call *call) {
    if (call->slot->lanes.learned > call->raised)
        call->slot->lanes.learned -= call->raised;
}

void kl_lanes_on_accepted(const struct call *call) {
    struct lanes *lanes = &call->slot->lanes;
    if (lanes->calls_owed)
        lanes->calls_owed--;
    if (call->raised)
        lanes->setbacks = 0;
}

static void delay_raise(struct lanes *lanes, bool test_failed, int64_t now) {
    lanes->step = 0;
    lanes->raise_at = now + (FIRST_RAISE_DELAY_MS << lanes->setbacks);
    lanes->overdue_at = now + LONGEST_RAISE_DELAY_MS;
    lanes->calls_owed = test_failed ? CALLS_PER_TEST << (lanes->setbacks > 0) : 0;
    lanes->setbacks = MIN(lanes->setbacks + 1, MOST_RAISE_DOUBLINGS);
}

// The calls that the provider saw beside this one: some may have ended while its refusal travelled.
static int calls_beside(const struct call *call) {
    const struct slot *slot = call->slot;
    int ended = (int)(slot->finished - call->finished_before);
    return MAX(slot_load(slot), MIN(call->beside, slot_load(slot) + ended));
}

bool kl_had_company(const struct call *call) {
    return key_load(call->slot->key) || calls_beside(call);
}

// Refusals with no call accepted between them take away 0, 1, 3, 7 ... lanes more, so that a limit
// which has fallen far is not sought one refusal at a time.
void kl_lanes_lower(struct kl_scheduler *scheduler, const struct call *call) {
    struct slot *slot = call->slot;
    struct lanes *lanes = &slot->lanes;
    int carried = calls_beside(call);
    if (call->serial > lanes->cut_serial) {
        bool again = slot->accepted_serial < lanes->cut_serial;
        lanes->cut = again ? MIN(2 * lanes->cut + 1, carried) : 0;
        lanes->cut_serial = scheduler->serial;
        carried -= lanes->cut;
        delay_raise(lanes, call->raised || !slot->finished, scheduler->now);
    }
    lanes->learned = CLAMP(carried, 1, kl_slot_lanes(slot));
}

void kl_lanes_forgive(struct slot *slot) {
    slot->lanes.setbacks = 0;
    slot->lanes.raise_at = 0;
    slot->lanes.calls_owed = 0;
}

void kl_lanes_import(struct kl_scheduler *scheduler, struct slot *slot, int lanes) {
    int before = kl_slot_lanes(slot);
    slot->lanes.learned = CLAMP(lanes, 0, MOST_LANES);
    if (kl_slot_lanes(slot) < before) {
        delay_raise(&slot->lanes, false, scheduler->now);
    } else if (kl_slot_lanes(slot) > before) {
        kl_lanes_forgive(slot);
        slot->lanes.raise_at = after_a_moment(scheduler);
    }
}
