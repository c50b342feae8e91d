// The yardstick of a run: the calls that the same agents finish in time under a scheduler that
// knows every fault and limit in advance. It is never refused, costs no time, uses every key of
// every tier, and leaves no lane idle while an agent waits. It does not know how long calls will
// take.
#pragma once

#include "keylane/scheduler.h"
#include "rehearsal/scenario.h"

int64_t ceiling_calls(const struct scenario *scenario, const struct kl_topology *topology,
                      uint64_t seed);
