#include "rehearsal/minute_limit.h"

#include "rehearsal/memory.h"

enum {
    MINUTE_MS = 60000,
    MINUTE_US = MINUTE_MS * 1000,
};

void minute_limit_free(struct minute_limit *counter) {
    buffer_free(&counter->starts);
}

static size_t start_count(const struct minute_limit *counter) {
    return counter->starts.size / sizeof(int64_t);
}

static int64_t start_at(const struct minute_limit *counter, size_t index) {
    int64_t start_ms = 0;
    memcpy(&start_ms, counter->starts.data + index * sizeof start_ms, sizeof start_ms);
    return start_ms;
}

int64_t minute_limit_open_at(const struct minute_limit *counter, enum window window, int64_t limit,
                             int64_t now_ms) {
    if (window == WINDOW_BUCKET)
        return MAX(now_ms, (counter->full_at_us - MINUTE_US + MINUTE_US / limit + 999) / 1000);
    if (start_count(counter) < (size_t)limit)
        return now_ms;
    // There is room once the oldest of the last `limit` calls has left the window.
    int64_t oldest_ms = start_at(counter, start_count(counter) - (size_t)limit);
    if (window == WINDOW_FIXED)
        oldest_ms -= oldest_ms % MINUTE_MS;
    return MAX(now_ms, oldest_ms + MINUTE_MS);
}

void minute_limit_count(struct minute_limit *counter, int64_t limit, int64_t now_ms) {
    // Dropping half at a time keeps the cost of a call flat.
    size_t half = start_count(counter) / 2;
    if (half && start_at(counter, half) + MINUTE_MS <= now_ms)
        buffer_consume(&counter->starts, half * sizeof now_ms);
    buffer_append(&counter->starts, (slice){(const char *)&now_ms, sizeof now_ms});
    if (counter->starts.failed)
        exit_out_of_memory();
    counter->full_at_us = MAX(counter->full_at_us, now_ms * 1000) + MINUTE_US / limit;
}
