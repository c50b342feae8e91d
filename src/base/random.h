// A seeded generator (SplitMix64), so that any run replays. Not for secrets.
#pragma once

#include <stdint.h>

struct random {
    uint64_t state;
};

// Spreads the bits of a number; also serves to hash one.
static inline uint64_t mix64(uint64_t x) {
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9U;
    x = (x ^ (x >> 27)) * 0x94d049bb133111ebU;
    return x ^ (x >> 31);
}

static inline uint64_t random_next(struct random *random) {
    return mix64(random->state += 0x9e3779b97f4a7c15U);
}

// From `low` to `high`, both included.
static inline int64_t random_between(struct random *random, int64_t low, int64_t high) {
    return low + (int64_t)(random_next(random) % (uint64_t)(high - low + 1));
}

// In [0, 1).
static inline double random_fraction(struct random *random) {
    return (double)(random_next(random) >> 11) * 0x1p-53;
}
