// What a reply's headers say of the key's allowance, in any provider's spelling.
#pragma once

#include "providers/times.h"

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

struct rate_limits rate_limits_read(struct headers headers, int64_t wall_ms);

// How long until the allowances that are used up are back; UNSTATED if none is, or none says.
int64_t rate_limits_wait(const struct rate_limits *limits);
