// What the files of sharing have in common. The lines that they write and read are listed in
// cluster/main.lua.
#pragma once

#include "cluster/link.h"
#include "gateway/leases.h"
#include "gateway/sharing.h"
#include "gateway/sharing/keys.h"
#include "keylane/watch.h"

enum {
    MAX_CALLS = 1 << 20, // of one member on one key
};

enum lane_stage {
    LANE_UNASKED, // for longer than a moment only while the link is joining
    LANE_ASKED,
    LANE_HELD,
    LANE_STAGES,
};

struct sharing {
    struct gateway *gateway;
    struct leases *leases;
    const struct config *first_config; // holds the store's URL
    struct link link;
    struct shared_keys keys;
    struct sharing_counters counters;

    struct arbiter arbiter;
    struct observer observer;
    struct lease_registry registry;

    // sharing.c
    enum link_state state;      // as on_news saw it last
    uint64_t roster_changes;    // likewise
    struct list catch_ups;      // that wait for a batch to be sent
    struct list sent_catch_ups; // that wait for this one:
    uint64_t catch_up_batch;

    // health.c
    int logged_members;
    int logged_away;
    bool is_cut_off;        // the link has been down, and not proved itself since
    int64_t degraded_since; // -1 while all is well

    // lanes.c
    struct list lanes[LANE_STAGES]; // each oldest first
    uint64_t last_ticket;
    uint64_t contest;          // the latest that this gateway has yet to say it has seen; or 0
    int64_t hurried_at;        // when the store was last reminded of lanes that were asked for
    struct list keys_to_retry; // that the scheduler may wrongly take for full
    const struct lane *borrowed_lane; // held beyond this gateway's share; or NULL

    // shares.c
    int64_t old_calls_end; // until then the calls that others had when the link was lost count
    int64_t borrow_check_at;

    // registry.c
    struct list lease_questions;
    int64_t prolong_at;
};

static inline bool sharing_is_linked(const struct sharing *sharing) {
    return sharing->link.state == LINK_UP;
}

// Whether some member may be starting calls that the store does not know of.
static inline bool sharing_is_degraded(const struct sharing *sharing) {
    return sharing->link.state == LINK_DOWN || roster_away_count(&sharing->link.roster) > 0;
}

static inline bool sharing_has_waiters(const struct sharing *sharing) {
    struct kl_totals totals;
    kl_view_totals(sharing->gateway->scheduler, &totals);
    return totals.waiting > 0;
}

// Takes in one kind of line. It does nothing if the words are bad.
typedef void line_reader(struct sharing *sharing, struct words *words);

// ---- health.c ----

void health_on_news(struct sharing *sharing);
void health_on_new_roster(struct sharing *sharing);

// ---- shares.c ----

// Whether one more call fits this gateway's share of a key that has this many lanes.
bool shares_have_room(const struct sharing *sharing, const struct shared_key *key, int lanes);
bool shares_may_borrow(const struct sharing *sharing, const struct shared_key *key,
                       const struct lane_claim *claim);
// Before the others' calls are forgotten, and before health.c hears of it.
void shares_on_link_lost(struct sharing *sharing);
// Returns whether the time that has passed may let a call start that could not before.
bool shares_advance(struct sharing *sharing, int64_t now);

// ---- lanes.c ----

void lanes_acquire(struct arbiter *arbiter, struct lane_claim *claim);
void lanes_release(struct arbiter *arbiter, struct lane_claim *claim);

line_reader lanes_read_calls, lanes_read_contest, lanes_read_granted, lanes_read_refused;

void lanes_on_welcome(struct sharing *sharing);
void lanes_on_link_lost(struct sharing *sharing);
void lanes_on_new_keys(struct sharing *sharing);
// The roster or the link's state has changed.
void lanes_reconsider(struct sharing *sharing);
void lanes_on_turn(struct sharing *sharing);
void lanes_free(struct sharing *sharing);

// ---- facts.c ----

void facts_on_notice(struct observer *observer, const struct kl_notice *notice);
void facts_on_binding(struct observer *observer, uint64_t name, uint64_t identity);

line_reader facts_read_fact, facts_read_hint;

void facts_on_welcome(struct sharing *sharing);

// ---- registry.c ----

void registry_open(struct sharing *sharing);

line_reader registry_read_lease, registry_read_claimed, registry_read_verdict, registry_read_ended,
    registry_read_overruled;

void registry_on_welcome(struct sharing *sharing);
void registry_on_link_down(struct sharing *sharing);
void registry_on_turn(struct sharing *sharing);
void registry_free(struct sharing *sharing);
