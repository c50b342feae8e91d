// Makes this gateway one of several that use the same keys. It is the gateway's arbiter of lanes,
// tells the others what the scheduler learns, and takes in what they have learned.
#pragma once

#include "cluster/roster.h"
#include "gateway/gateway.h"

struct leases;
struct sharing;

// For a gateway whose settings name a store. It starts to join, and does not wait for that. NULL,
// with a sentence in `error`, on failure.
MUST_CHECK struct sharing *sharing_open(struct gateway *gateway, struct leases *leases,
                                        struct buffer *error);

// Leaves the cluster. Close it after the gateway and before the leases; free it once the loop has
// run out. Both take NULL.
void sharing_close(struct sharing *sharing);
void sharing_free(struct sharing *sharing);

struct member_view {
    char name[MEMBER_NAME_SIZE]; // host and port, in printable ASCII
    bool self;
    bool away; // the store does not hear from it
};

// Since this process started.
struct sharing_counters {
    uint64_t lanes_granted;  // by the store
    uint64_t lanes_refused;  // another gateway took the lane first
    uint64_t lanes_unshared; // taken from this gateway's share while degraded
    uint64_t messages_sent;
    uint64_t messages_received;
    uint64_t outages; // times that the store was lost
};

// It holds no password, and no address of the store.
struct sharing_view {
    bool degraded;
    // Empty unless degraded; then the cause and what follows from it, as plain sentences.
    char trouble[320];
    int64_t degraded_ms; // for how long
    int member_count;    // this gateway included; while degraded, those last known
    struct member_view members[MAX_MEMBERS];
    struct sharing_counters counters;
};

// False, with `view` untouched, if this gateway stands alone.
bool sharing_view(const struct gateway *gateway, struct sharing_view *view);
