// Durations in fixed buckets, from a local model's milliseconds to a long answer's ten minutes.
// A zeroed histogram is empty.
#pragma once

#include "base/common.h"

enum {
    HISTOGRAM_BOUNDS = 22
};

// Rising. Bucket i takes what is above bound i - 1, up to bound i; one more takes the rest.
extern const int64_t HISTOGRAM_BOUND_MS[HISTOGRAM_BOUNDS];

struct histogram {
    uint64_t count;
    uint64_t sum_ms;
    uint64_t buckets[HISTOGRAM_BOUNDS + 1];
};

// Passes over a negative duration, which stands for "never".
void histogram_record(struct histogram *histogram, int64_t ms);
void histogram_merge(struct histogram *into, const struct histogram *from);

// Estimated as if each bucket were evenly filled. The histogram must not be empty.
int64_t histogram_percentile(const struct histogram *histogram, int percent);
