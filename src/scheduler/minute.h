// Counts the calls of the last minute. A call stays counted for 60.5 to 61.5 s, so that one which
// reached the provider late has left its window too. Zeroed, it is empty.
#pragma once

#include <stdint.h>

enum {
    MINUTE_STEPS = 64,
    MINUTE_STEP_MS = 960
};

struct minute {
    int64_t step; // The latest that `calls` holds.
    int total;
    uint16_t calls[MINUTE_STEPS];
};

#pragma GCC visibility push(hidden)

int kl_minute_count(struct minute *minute, int64_t now);
void kl_minute_add(struct minute *minute, int64_t now);
// Takes back a call that was added at time `at`, if it is still counted.
void kl_minute_take_back(struct minute *minute, int64_t at);
// The time from which fewer than `limit` calls are counted; not after `now` if that is so already.
int64_t kl_minute_room_at(struct minute *minute, int limit, int64_t now);

#pragma GCC visibility pop
