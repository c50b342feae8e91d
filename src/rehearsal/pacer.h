// Moves a timeline along with a loop's clock, so that what was written for virtual time runs in
// real time. The timeline stands at 0 until the pacer starts.
#pragma once

#include "rehearsal/timeline.h"

#include <uv.h>

struct pacer {
    struct timeline timeline;
    bool has_started;
    uint64_t origin_ms;
    uv_timer_t alarm;
    uv_prepare_t before_sleep;
};

// `pacer` starts zeroed, and does not move.
void pacer_open(struct pacer *pacer, uv_loop_t *loop);
// Repeating it changes nothing.
void pacer_start(struct pacer *pacer);

// Brings the timeline's time up to date, and fires nothing. Call it first in a socket's callback.
int64_t pacer_now(struct pacer *pacer);

// Free the timeline once the loop has run out.
void pacer_close(struct pacer *pacer);
