// Makes this gateway one of several that use the same keys. It is the gateway's arbiter of lanes,
// tells the others what the scheduler learns, and takes in what they have learned.
#pragma once

#include "gateway/gateway.h"

enum {
    MAX_MEMBERS = 64,
    MEMBER_NAME_SIZE = 96, // with the terminator
};

struct member_view {
    char name[MEMBER_NAME_SIZE]; // host and port, in printable ASCII
    bool self;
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
