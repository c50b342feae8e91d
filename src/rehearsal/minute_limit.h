// Counts one key's admitted calls against a per-minute limit, which may change from call to call.
#pragma once

#include "rehearsal/scenario.h"

// A zeroed one has seen no call.
struct minute_limit {
    struct buffer starts; // the times of recent calls, oldest first
    int64_t full_at_us;   // when the allowance of WINDOW_BUCKET is whole again
};

void minute_limit_free(struct minute_limit *counter);

// The earliest time, from `now_ms` on, at which one more call fits.
int64_t minute_limit_open_at(const struct minute_limit *counter, enum window window, int64_t limit,
                             int64_t now_ms);

void minute_limit_count(struct minute_limit *counter, int64_t limit, int64_t now_ms);
