// A scenario on the real scheduler in virtual time. It stands in for the gateway, and dials
// nothing.
//
// It asserts the scheduler's promises as it goes: a request ends once, within its attempts and its
// time to wait; a key never has more calls than its cap; at the end no lane or waiter is left.
#pragma once

#include "config/config.h"
#include "rehearsal/swarm.h"

struct simulator;

// The providers get the pools and keys of `config`, which must have some. Borrows `scenario`.
struct simulator *simulator_new(const struct scenario *scenario, const struct config *config,
                                uint64_t seed);
void simulator_free(struct simulator *simulator);

// Up to and including `until_ms`; with NEVER, until the swarm is done.
void simulator_run(struct simulator *simulator, int64_t until_ms);

// As a gateway reloads. `config` may hold any of the keys that the simulator began with.
void simulator_reload(struct simulator *simulator, const struct config *config);

const struct tally *simulator_tally(const struct simulator *simulator);
const struct swarm *simulator_swarm(const struct simulator *simulator);

// A whole run, with its ceiling.
struct tally simulate(const struct scenario *scenario, const struct config *config, uint64_t seed);
