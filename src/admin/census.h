// Sums up the keys, for every route that shows counts.
#pragma once

#include "gateway/gateway.h"
#include "keylane/watch.h"

struct census {
    uint64_t keys[KL_KEY_STATE_COUNT];
    uint64_t ready_lanes; // of the keys that are ready
    uint64_t in_flight;   // this gateway's calls
    uint64_t closed_models;
};

void census_add_key(struct census *census, const struct kl_key_view *key);

// Adds the keys and models of one pool, given by its place in `gateway->config->pools`.
void census_add_pool(struct census *census, const struct gateway *gateway, size_t pool);

// Writes the members `keys`, `ready_lanes` and `in_flight`.
void census_write(struct buffer *out, const struct census *census);

// Whether a load balancer should send work here.
bool gateway_is_ready(const struct gateway *gateway);
