// A pool's keys sorted into levels, so that the best key is found without looking at any other.
// Each level is a mask as kl_next_lane() reads it: the bits of the keys that are there are clear.
#pragma once

#include <string.h>

#include "keylane/rules.h"

enum {
    LEVEL_LAST_FREE = 59, // Up to here the level is the key's load; busier keys share this one.
    LEVEL_WARM,    // Its one free lane was just left by a conversation that may be right back.
    LEVEL_RAISE,   // Full, but it may be tried with more lanes.
    LEVEL_RESTING, // Has a free lane, but rests from an overload: the last choice.
    LEVEL_NONE,    // Not to be had.
};

#define LEVEL_BIT(level) ((uint64_t)1 << (level))

struct ranks {
    uint64_t occupied; // A bit for each level that has a key.
    int counts[LEVEL_NONE + 1];
    uint32_t masks[LEVEL_NONE + 1][KL_MASK_WORDS];
};

static inline void ranks_init(struct ranks *ranks) {
    memset(ranks->masks, 0xff, sizeof ranks->masks);
}

// `change` is 1 for a key that enters the level, and -1 for one that leaves it.
static inline void ranks_count(struct ranks *ranks, int level, int position, int change) {
    ranks->masks[level][position / 32] ^= (uint32_t)1 << (position % 32);
    ranks->counts[level] += change;
    ranks->occupied &= ~LEVEL_BIT(level);
    if (ranks->counts[level])
        ranks->occupied |= LEVEL_BIT(level);
}

static inline int lowest_level(uint64_t levels) {
    return __builtin_ctzll(levels | LEVEL_BIT(LEVEL_NONE));
}

// The position of the level's next key after `cursor`, going round. The level must have one.
static inline int ranks_next(const struct ranks *ranks, int level, int size, int cursor) {
    return kl_next_lane(KL_OK, ranks->masks[level], 1, size, cursor);
}
