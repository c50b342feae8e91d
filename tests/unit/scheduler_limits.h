// What the tests of lanes and of pace share. Each is about key 0.
#pragma once

#include "scheduler_rig.h"

static inline int lanes(void) {
    return key_view(0).lanes;
}

// One after another, each without waiting.
static inline void serve(int calls) {
    while (calls--)
        finish(ask());
}

static inline void refuse_rate(struct job *job) {
    cancel(refuse(job, KL_RATE));
}

// With one call running on a key that carries one, asks until a second starts, and refuses it.
// Returns how long that took, in which `calls` were served first.
static inline int64_t fail_raise(struct job **running, int calls) {
    finish(*running);
    serve(calls - 1);
    *running = ask();
    struct job *test = ask();
    int64_t waited_ms = wait_of(test);
    refuse_rate(test);
    return waited_ms;
}
