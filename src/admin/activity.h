// Counts what the gateway does. This is the only part of src/admin on a request's path, so an
// event costs a few additions: no clock, no allocation, nothing that grows with the keys.
#pragma once

#include "admin/history.h"
#include "admin/trails.h"
#include "gateway/gateway.h"

struct pool_activity {
    uint32_t number;
    uint64_t attempts[KL_KIND_COUNT];
    uint64_t abandoned;
    struct usage usage;
};

// Since the start. For anyone to read.
struct activity {
    int64_t started_wall_ms;
    uint64_t requests[KL_EXIT_COUNT];
    uint64_t expired_leases;
    uint64_t reloads;
    struct histogram lane_wait; // until the first call
    struct histogram duration;
    // In the order of `gateway->config->pools`. A pool keeps its counts while it keeps its number.
    struct pool_activity pools[KL_MAX_POOLS];
    size_t pool_count;
    struct history history;
    // Apart, so that a flood of failovers does not push out the few that were lost.
    struct trails saved;
    struct trails lost;

    struct gateway *gateway;
    struct observer observer;
    uv_timer_t timer;
};

// `activity` starts zeroed, and lasts until the loop has run out.
void activity_open(struct activity *activity, struct gateway *gateway);

void activity_close(struct activity *activity);
