// Timers in an intrusive pairing heap: arming one allocates nothing, and so cannot fail.
// Zeroed, a timer is unarmed and a heap is empty.
#pragma once

#include <stdint.h>

struct timer {
    int64_t at;
    struct timer **owner; // The pointer that leads here; NULL while unarmed.
    struct timer *child;
    struct timer *sibling;
};

struct timers {
    struct timer *root;
};

#pragma GCC visibility push(hidden)

// Arms or moves a timer; KL_NEVER disarms it.
void kl_timer_set(struct timers *timers, struct timer *timer, int64_t at);
// The earliest time, or KL_NEVER.
int64_t kl_timers_next(const struct timers *timers);
// Disarms and returns the earliest timer if it is due, else NULL.
struct timer *kl_timers_take(struct timers *timers, int64_t now);

#pragma GCC visibility pop
