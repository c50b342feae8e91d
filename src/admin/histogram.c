#include "admin/histogram.h"

const int64_t HISTOGRAM_BOUND_MS[HISTOGRAM_BOUNDS] = {
    5,    10,   25,   50,    100,   150,   250,   400,   650,    1000,   1500,
    2500, 4000, 6500, 10000, 15000, 25000, 40000, 65000, 120000, 300000, 600000,
};

void histogram_record(struct histogram *histogram, int64_t ms) {
    if (ms < 0)
        return;
    size_t bucket = 0;
    while (bucket < HISTOGRAM_BOUNDS && ms > HISTOGRAM_BOUND_MS[bucket])
        bucket++;
    histogram->buckets[bucket]++;
    histogram->count++;
    histogram->sum_ms += (uint64_t)ms;
}

void histogram_merge(struct histogram *into, const struct histogram *from) {
    into->count += from->count;
    into->sum_ms += from->sum_ms;
    for (size_t bucket = 0; bucket < COUNT_OF(into->buckets); bucket++)
        into->buckets[bucket] += from->buckets[bucket];
}

int64_t histogram_percentile(const struct histogram *histogram, int percent) {
    ASSERT(histogram->count > 0 && percent > 0);
    double rank = (double)histogram->count * percent / 100;
    int64_t low = 0;
    for (size_t bucket = 0; bucket < HISTOGRAM_BOUNDS; bucket++) {
        double inside = (double)histogram->buckets[bucket];
        int64_t high = HISTOGRAM_BOUND_MS[bucket];
        if (rank <= inside)
            return low + (int64_t)((double)(high - low) * rank / inside);
        rank -= inside;
        low = high;
    }
    return low;
}
