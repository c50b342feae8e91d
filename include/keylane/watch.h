// What the scheduler knows, for status pages and metrics, and what an operator may change.
// `pool` and `key` are positions in the topology that was configured last, and must exist.
// Views are as of the last call that took `now`; the `now` given here only measures what is left.
#pragma once

#include "keylane/scheduler.h"

enum kl_key_state {
    KL_KEY_READY,
    KL_KEY_RESTING,
    KL_KEY_QUOTA,
    KL_KEY_INVALID,
    KL_KEY_DISABLED
};

enum {
    KL_KEY_STATE_COUNT = KL_KEY_DISABLED + 1
};

const char *kl_key_state_name(enum kl_key_state state); // "resting"

// Transient rests, strikes and learned limits belong to a key and a model together. The view shows
// the longest rest and the most strikes, and the limits for the model that the key served last.
struct kl_key_view {
    struct kl_place place;
    enum kl_key_state state;
    int64_t rest_ms; // Left.
    int strikes;
    int lanes;
    int in_flight;           // This gateway's calls.
    int in_flight_elsewhere; // Other gateways' calls.
    int requests_per_minute; // Set or learned; 0 for no known limit.
    int leases;              // Live leases whose home it is.
    char last_refusal[KL_CAUSE_SIZE];
};

void kl_view_key(const struct kl_scheduler *scheduler, int pool, int key, int64_t now,
                 struct kl_key_view *view);

// Finds a key by its index or identity. False if there is none.
bool kl_find_index(const struct kl_scheduler *scheduler, int index, struct kl_place *place);
bool kl_find_identity(const struct kl_scheduler *scheduler, uint64_t identity,
                      struct kl_place *place);

struct kl_model_view {
    const char *name; // Valid until the next call that changes the scheduler.
    bool closed;
    int64_t trial_ms; // If closed: time until the next trial may start.
};

// The pool's model, then its candidates, then those that callers named. False past the last one.
bool kl_view_model(const struct kl_scheduler *scheduler, int pool, int model, int64_t now,
                   struct kl_model_view *view);

struct kl_totals {
    int waiting;
    int in_flight;
    int leases;
    bool able_to_serve; // Not shutting down, and some key is neither disabled, invalid nor spent.
};

void kl_view_totals(const struct kl_scheduler *scheduler, struct kl_totals *totals);

enum kl_key_command {
    KL_RESET,   // Forgets the key's rests, strikes and learned limits. A disabled key stays so.
    KL_DISABLE, // Calls in flight finish; no more start.
    KL_ENABLE,
};

void kl_command_key(struct kl_scheduler *scheduler, int pool, int key, enum kl_key_command command,
                    int64_t now);
