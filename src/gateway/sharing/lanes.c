// The arbiter of lanes. The scheduler picks a key; the store says whether its lane is still free.
//
// While the cluster is degraded, a call must also fit this gateway's share of the key's lanes
// (shares.c), and without the store that alone decides.
//
// Answering a claim settles the gateway, which may acquire and release others: so lists are worked
// off from the front, and a lane is not touched after its answer.
#include "gateway/sharing/parts.h"

enum {
    // A contest that a silent member holds up is closed by the first batch after 100 ms.
    HURRY_MS = 100,
    LONGEST_ASK_MS = 1000,
};

struct lane {
    struct list link;
    struct lane_claim *claim; // NULL if it was released before its answer came
    uint64_t identity;
    int lanes;
    enum lane_stage stage;
    uint64_t ticket;
    int64_t asked_at;
};

static struct lane *first_at(const struct sharing *sharing, enum lane_stage stage) {
    const struct list *lanes = &sharing->lanes[stage];
    return list_is_empty(lanes) ? NULL : CONTAINER_OF(lanes->next, struct lane, link);
}

// A lane counts as a call of this gateway once it has been asked for.
static void count(struct sharing *sharing, const struct lane *lane, int change) {
    struct shared_key *key = shared_key_of(&sharing->keys, lane->identity);
    if (key && lane->stage != LANE_UNASKED)
        key->own_calls += change;
}

static void move_to(struct sharing *sharing, struct lane *lane, enum lane_stage stage) {
    count(sharing, lane, -1);
    lane->stage = stage;
    count(sharing, lane, 1);
    list_remove(&lane->link);
    list_push_back(&sharing->lanes[stage], &lane->link);
}

static void discard(struct sharing *sharing, struct lane *lane) {
    if (sharing->borrowed_lane == lane)
        sharing->borrowed_lane = NULL;
    count(sharing, lane, -1);
    list_remove(&lane->link);
    free(lane);
}

// ---- What the scheduler is told ----

// This also ends its belief, after a refusal, that the key is full.
static void tell_scheduler(struct sharing *sharing, const struct shared_key *key) {
    kl_set_elsewhere(sharing->gateway->scheduler, key->identity, key->calls_elsewhere,
                     gateway_now(sharing->gateway));
}

// For when no word from the store will come to do that. It is put off to the end of the turn,
// since the key's rest may be yet to be reported.
static void retry_later(struct sharing *sharing, uint64_t identity) {
    struct shared_key *key = shared_key_of(&sharing->keys, identity);
    if (key && list_is_empty(&key->retry_link))
        list_push_back(&sharing->keys_to_retry, &key->retry_link);
}

static void grant(struct sharing *sharing, struct lane *lane) {
    move_to(sharing, lane, LANE_HELD);
    gateway_lane_granted(lane->claim);
}

static void refuse(struct sharing *sharing, struct lane *lane) {
    struct lane_claim *claim = lane->claim;
    const struct shared_key *key = shared_key_of(&sharing->keys, lane->identity);
    discard(sharing, lane);
    if (claim)
        gateway_lane_taken(claim, key ? key->calls_elsewhere : 0);
}

static bool is_stale(const struct shared_key *key, const struct lane *lane) {
    return key && lane->ticket <= key->last_stale_ticket;
}

// ---- Asking and freeing ----

static void write_key(struct sharing *sharing, const char *verb, const struct lane *lane) {
    wire_begin(&sharing->link.lines, verb);
    wire_put_number(&sharing->link.lines, shared_keys_name(&sharing->keys, lane->identity));
    wire_put_number(&sharing->link.lines, (uint64_t)lane->lanes);
}

static void ask(struct sharing *sharing, struct lane *lane) {
    move_to(sharing, lane, LANE_ASKED);
    lane->asked_at = gateway_now(sharing->gateway);
    write_key(sharing, "take", lane);
    wire_put_number(&sharing->link.lines, (uint64_t)lane->claim->urgency);
    wire_put_number(&sharing->link.lines, lane->ticket);
}

static void decide(struct sharing *sharing, struct lane *lane) {
    const struct shared_key *key = shared_key_of(&sharing->keys, lane->identity);
    if (!key || is_stale(key, lane)) {
        retry_later(sharing, lane->identity);
        refuse(sharing, lane);
        return;
    }
    if (shares_may_borrow(sharing, key, lane->claim))
        sharing->borrowed_lane = lane;
    if (sharing_is_degraded(sharing) && lane != sharing->borrowed_lane &&
        !shares_have_room(sharing, key, lane->lanes)) {
        refuse(sharing, lane);
    } else if (sharing_is_linked(sharing)) {
        ask(sharing, lane);
    } else {
        sharing->counters.lanes_unshared++;
        grant(sharing, lane);
    }
}

void lanes_acquire(struct arbiter *arbiter, struct lane_claim *claim) {
    struct sharing *sharing = CONTAINER_OF(arbiter, struct sharing, arbiter);
    struct lane *lane = claim->pending = malloc(sizeof *lane);
    if (!lane) {
        retry_later(sharing, claim->identity);
        gateway_lane_taken(claim, 0);
        return;
    }
    *lane = (struct lane){.claim = claim,
                          .identity = claim->identity,
                          .lanes = claim->lanes,
                          .ticket = ++sharing->last_ticket};
    list_push_back(&sharing->lanes[LANE_UNASKED], &lane->link);
    if (sharing->link.state != LINK_JOINING)
        decide(sharing, lane);
}

void lanes_release(struct arbiter *arbiter, struct lane_claim *claim) {
    struct sharing *sharing = CONTAINER_OF(arbiter, struct sharing, arbiter);
    struct lane *lane = claim->pending;
    lane->claim = NULL;
    if (lane->stage == LANE_HELD && sharing_is_linked(sharing))
        write_key(sharing, "free", lane);
    else if (lane->stage == LANE_HELD)
        retry_later(sharing, lane->identity);
    // One that has been asked for stays, to be freed if its answer grants it.
    if (lane->stage != LANE_ASKED)
        discard(sharing, lane);
}

// ---- Lines from the store ----

void lanes_read_calls(struct sharing *sharing, struct words *words) {
    struct shared_key *key = shared_key_named(&sharing->keys, wire_id(words));
    slice calls = words->rest;
    int elsewhere = 0;
    for (int members = 1; wire_has_more(words); members++) {
        bool is_other = wire_id(words) != sharing->link.roster.self.id;
        elsewhere += is_other * (int)wire_number(words, MAX_CALLS);
        words->is_bad |= members > MAX_MEMBERS;
    }
    if (!key || words->is_bad)
        return;
    buffer_clear(&key->calls);
    buffer_append(&key->calls, calls);
    key->calls_elsewhere = elsewhere;
    tell_scheduler(sharing, key);
}

void lanes_read_contest(struct sharing *sharing, struct words *words) {
    uint64_t contest = wire_id(words);
    while (wire_has_more(words))
        if (wire_id(words) == sharing->link.roster.self.id)
            sharing->contest = contest;
}

// NULL unless the answer is for this gateway.
static struct lane *answered_lane(struct sharing *sharing, uint64_t member, uint64_t ticket) {
    if (member != sharing->link.roster.self.id)
        return NULL;
    LIST_EACH (link, &sharing->lanes[LANE_ASKED]) {
        struct lane *lane = CONTAINER_OF(link, struct lane, link);
        if (lane->ticket == ticket)
            return lane;
    }
    return NULL;
}

static void take_grant(struct sharing *sharing, struct lane *lane) {
    sharing->counters.lanes_granted++;
    if (lane->claim && !is_stale(shared_key_of(&sharing->keys, lane->identity), lane)) {
        grant(sharing, lane);
    } else {
        write_key(sharing, "free", lane);
        refuse(sharing, lane);
    }
}

void lanes_read_granted(struct sharing *sharing, struct words *words) {
    uint64_t member = wire_id(words);
    uint64_t ticket = wire_id(words);
    uint64_t identity = shared_keys_identity(&sharing->keys, wire_id(words));
    struct lane *lane = answered_lane(sharing, member, ticket);
    if (words->is_bad)
        return;
    if (lane)
        take_grant(sharing, lane);
    else if (identity)
        kl_count_call_elsewhere(sharing->gateway->scheduler, identity,
                                gateway_now(sharing->gateway));
}

void lanes_read_refused(struct sharing *sharing, struct words *words) {
    uint64_t member = wire_id(words);
    struct lane *lane = answered_lane(sharing, member, wire_id(words));
    if (lane) {
        sharing->counters.lanes_refused++;
        refuse(sharing, lane);
    }
}

// ---- Changes of the link ----

// While the link is up, each lane of this gateway is counted in the store, or asked for.
void lanes_on_welcome(struct sharing *sharing) {
    wire_begin(&sharing->link.lines, "hold");
    LIST_EACH (link, &sharing->lanes[LANE_HELD]) {
        uint64_t identity = CONTAINER_OF(link, struct lane, link)->identity;
        wire_put_number(&sharing->link.lines, shared_keys_name(&sharing->keys, identity));
    }
}

void lanes_on_link_lost(struct sharing *sharing) {
    for (size_t i = 0; i < sharing->keys.count; i++) {
        buffer_clear(&sharing->keys.all[i].calls);
        sharing->keys.all[i].calls_elsewhere = 0;
    }
    sharing->contest = 0;
    LIST_EACH (link, &sharing->lanes[LANE_ASKED]) {
        struct lane *lane = CONTAINER_OF(link, struct lane, link);
        if (lane->claim)
            move_to(sharing, lane, LANE_UNASKED);
        else
            discard(sharing, lane);
    }
}

// A key that has left and come back may still have calls from before.
void lanes_on_new_keys(struct sharing *sharing) {
    for (size_t i = 0; i < sharing->keys.count; i++)
        sharing->keys.all[i].own_calls = 0;
    for (enum lane_stage stage = 0; stage < LANE_STAGES; stage++)
        LIST_EACH (link, &sharing->lanes[stage])
            count(sharing, CONTAINER_OF(link, struct lane, link), 1);
}

void lanes_reconsider(struct sharing *sharing) {
    if (sharing->link.state == LINK_JOINING)
        return;
    for (size_t i = 0; i < sharing->keys.count; i++)
        tell_scheduler(sharing, &sharing->keys.all[i]);
    for (struct lane *lane; (lane = first_at(sharing, LANE_UNASKED));)
        decide(sharing, lane);
    gateway_settle(sharing->gateway);
}

// ---- Each turn of the loop ----

static void retry_keys(struct sharing *sharing) {
    if (list_is_empty(&sharing->keys_to_retry))
        return;
    LIST_EACH (link, &sharing->keys_to_retry) {
        list_remove(link);
        tell_scheduler(sharing, CONTAINER_OF(link, struct shared_key, retry_link));
    }
    gateway_settle(sharing->gateway);
}

static void hurry(struct sharing *sharing, int64_t now) {
    const struct lane *oldest = first_at(sharing, LANE_ASKED);
    if (!oldest || now <= MAX(oldest->asked_at, sharing->hurried_at) + HURRY_MS)
        return;
    sharing->hurried_at = now;
    link_poke(&sharing->link);
    if (now - oldest->asked_at > LONGEST_ASK_MS)
        link_drop(&sharing->link, "it leaves a request for a lane unanswered");
}

void lanes_on_turn(struct sharing *sharing) {
    int64_t now = gateway_now(sharing->gateway);
    // The scheduler offers no key again that was refused, unless it is told to.
    if (shares_advance(sharing, now))
        lanes_reconsider(sharing);
    retry_keys(sharing);
    hurry(sharing, now);
    if (sharing->contest) {
        wire_begin(&sharing->link.lines, "seen");
        wire_put_number(&sharing->link.lines, sharing->contest);
        sharing->contest = 0;
    }
}

// The gateway has released every claim, so only unanswered ones are left.
void lanes_free(struct sharing *sharing) {
    LIST_EACH (link, &sharing->lanes[LANE_ASKED])
        free(CONTAINER_OF(link, struct lane, link));
}
