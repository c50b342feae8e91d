// One seed gives every part of a run a stream of its own, so that a change in one part (a key
// more, a refusal fewer) leaves the luck of the others as it was and two runs can be compared.
#pragma once

#include "base/random.h"

enum chance {
    CHANCE_CALL_TIMES,
    CHANCE_FAULTS,
    CHANCE_KEYS,
    CHANCE_AGENTS,
};

static inline struct random chance_stream(uint64_t seed, enum chance part, uint64_t member) {
    return (struct random){mix64(mix64(mix64(seed) + part + 1) + member)};
}
