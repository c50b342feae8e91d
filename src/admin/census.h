// Counts keys by state, for every route that sums them up.
#pragma once

#include "gateway/gateway.h"
#include "keylane/watch.h"

struct census {
    uint64_t keys[KL_KEY_STATE_COUNT];
    uint64_t ready_lanes; // of the keys that are ready
    uint64_t in_flight;   // this gateway's calls
};

// Adds one pool, given by its place in `gateway->config->pools`.
void census_add_pool(struct census *census, const struct gateway *gateway, size_t pool);

// Whether a load balancer should send work here.
bool gateway_is_ready(const struct gateway *gateway);
