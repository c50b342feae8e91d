// Time and timers for a rehearsal. The simulator jumps from one timer to the next; a run over
// sockets moves the same timeline along with the clock. Timers of one millisecond fire in the order
// in which they were set, so that a seed replays exactly.
#pragma once

#include "rehearsal/scenario.h"

// Embedded in its owner. A zeroed one is not set.
struct timer {
    void (*fire)(struct timer *timer);
    size_t place; // in the heap, from 1
};

// A zeroed timeline is at 0 ms and ready.
struct timeline {
    int64_t now_ms;
    struct timeline_entry *heap;
    size_t count;
    size_t capacity;
    uint64_t sequence;
};

void timeline_free(struct timeline *timeline);

// Moves the timer if it is set already. A time in the past means now; NEVER cancels.
void timeline_set(struct timeline *timeline, struct timer *timer, int64_t due_ms,
                  void (*fire)(struct timer *timer));
void timeline_cancel(struct timeline *timeline, struct timer *timer);

// NEVER when no timer is set.
int64_t timeline_next_ms(const struct timeline *timeline);

// Fires the first timer that is due by `limit_ms`, at its own time. False if there is none.
bool timeline_step(struct timeline *timeline, int64_t limit_ms);
