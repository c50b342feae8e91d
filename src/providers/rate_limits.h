// What a reply's headers say of the key's allowance, in any provider's spelling.
#pragma once

#include "base/headers.h"

// A figure that the provider did not state, or stated unreadably.
#define UNSTATED ((int64_t)-1)

// Each field may be UNSTATED. Of several windows this is the one with the least remaining.
struct allowance {
    int64_t limit;
    int64_t remaining;
    int64_t reset_ms; // from now until it is full again; a call may work sooner
};

struct rate_limits {
    struct allowance requests; // the window is not always a minute: Groq's is a day
    struct allowance tokens;
};

// `now_ms` is the provider's wall clock, for the resets that are given as moments.
struct rate_limits rate_limits_read(struct headers headers, int64_t now_ms);
