// Reads waits and moments as providers write them. All results are in milliseconds, and UNSTATED
// for text that is unreadable, negative or past.
#pragma once

#include "base/headers.h"

// A figure that the provider did not state, or stated unreadably.
#define UNSTATED ((int64_t)-1)

// Longer waits are cut to this, which keeps all arithmetic on them safe.
#define LONGEST_WAIT_MS ((int64_t)400 * 24 * 3600 * 1000)

// The provider's own time of day, from its Date header, so that a wrong clock here does not skew
// the moments that it names; `wall_ms` if the two agree or it sent none.
int64_t provider_now_ms(struct headers headers, int64_t wall_ms);

// A whole value: seconds ("1.5"), a duration ("6m0s"), seconds or milliseconds since 1970, an HTTP
// date or an RFC 3339 one.
int64_t wait_from_value(slice value, int64_t now_ms);

// From retry-after-ms or retry-after.
int64_t wait_from_headers(struct headers headers, int64_t now_ms);

// From a sentence such as "try again in 1h37m" or "regain access on 2026-12-01 at 00:00 UTC".
int64_t wait_from_message(slice message, int64_t now_ms);

// From the first "2026-11-02 20:30:00" in a message, read as UTC+8, which Z.ai leaves unsaid.
int64_t wait_from_zai_stamp(slice message, int64_t now_ms);
