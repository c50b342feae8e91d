// Leases: a dispatcher asks before it starts a worker, and learns afterwards whose fault a failure
// was. A lease holds a claim and a home key, but no lane: its calls are requests like any other
// (see kl_request.lease). Ids are the host's: not 0, and never used twice.
#pragma once

#include "keylane/scheduler.h"

enum {
    KL_CLAIM_SIZE = 257,    // With the terminator. A longer claim is the host's to refuse.
    KL_MAX_LEASES = 65536,  // Live at once, whatever `max_workers` says.
    KL_ENDED_LEASES = 4096, // The latest endings are remembered, so that asking again is safe.
    // More that are due at once, as after a long stop, live on for their turn, so no call is slow.
    KL_EXPIRIES_PER_MS = 256,
};

struct kl_lease_terms {
    uint64_t id;
    const char *claim;
    const char *model; // NULL means "auto".
    int64_t ttl_ms;    // It expires after this long without a renewal or a call in progress.
};

// Grants a lease on the key with the fewest, so that a wave takes one key of every pool before any
// key takes a second. On KL_NO_WORKER_LANE and KL_TOO_MANY_WORKERS, `*retry_after` is 1 to 59 s.
enum kl_admission kl_lease_grant(struct kl_scheduler *scheduler, const struct kl_lease_terms *terms,
                                 int64_t now, int *retry_after);

// A lease that was granted before a restart, or by another gateway.
struct kl_lease_record {
    struct kl_lease_terms terms;
    uint64_t home; // A key's identity. If the key is gone, the lease lives on without a home.
    int64_t left_ms;
    enum kl_exit last_exit; // How its last request ended; KL_EXIT_FINISHED if well, or none has.
    char cause[KL_CAUSE_SIZE];
};

// Takes it in whatever the capacity, since it has been promised. If the id is live already, takes
// over `left_ms`, `last_exit` and `cause`. Fails with KL_CLAIM_HELD if another lease has the claim,
// KL_UNKNOWN_LEASE if this one has ended, KL_TOO_MANY_WORKERS at KL_MAX_LEASES, or KL_NO_MEMORY.
enum kl_admission kl_lease_adopt(struct kl_scheduler *scheduler,
                                 const struct kl_lease_record *record, int64_t now);

// False if the lease is not live.
bool kl_lease_renew(struct kl_scheduler *scheduler, uint64_t id, int64_t now);

// Frees the claim and names the ending, which kl_view_lease() then gives. An unfinished lease takes
// the exit of its last request if that failed, with lanes_busy as provider_overloaded; else it is
// worker_failed, or lease_expired if it ran out. Ending it again changes nothing.
// False if the id is unknown.
bool kl_lease_end(struct kl_scheduler *scheduler, uint64_t id, bool completed, int64_t now);

// Drops a lease without a trace, as when its grant could not be stored.
void kl_lease_forget(struct kl_scheduler *scheduler, uint64_t id);

// Strings in it are valid until the next call that changes the scheduler.
struct kl_lease_view {
    struct kl_lease_record record;
    bool live;
    int calls;     // Requests in progress. Its time stands still meanwhile, at the full ttl.
    bool has_home; // False once its key has left the topology.
    struct kl_place place; // If it has a home.
    const char *model;     // What its home serves it; the terms' model if it has none.
    enum kl_exit exit;     // Once it has ended; `record.cause` goes with it.
};

// False if the id is unknown.
bool kl_view_lease(const struct kl_scheduler *scheduler, uint64_t id, int64_t now,
                   struct kl_lease_view *view);

// The live lease that holds a claim, or 0.
uint64_t kl_lease_of_claim(const struct kl_scheduler *scheduler, const char *claim);

// Walks the live leases, oldest first: 0 gives the first id, and the last id gives 0.
uint64_t kl_next_lease(const struct kl_scheduler *scheduler, uint64_t after);
