// What happened lately, in a fixed amount of memory, so that plots are full when a page opens.
//
// Events are counted in `latest` alone. A tick, about once a second, folds that into one ring for
// each range. It is handed the time, and a zeroed history is ready once `latest.began` is set.
#pragma once

#include "admin/histogram.h"
#include "base/buffer.h"

enum measure {
    // Requests. Each is one of the first four.
    MEASURE_FINISHED,
    MEASURE_LOST,     // through no fault of the caller's
    MEASURE_REJECTED, // charged to the work
    MEASURE_LEFT,     // the caller did not wait for the end
    MEASURE_SAVED,    // finished, after a refusal
    // Calls to providers.
    MEASURE_CALLS,
    MEASURE_RATE_REFUSALS,
    MEASURE_OVERLOAD_REFUSALS,
    MEASURE_OTHER_REFUSALS, // quota, auth and model
    MEASURE_INPUT_TOKENS,
    MEASURE_CACHED_TOKENS,
    MEASURE_OUTPUT_TOKENS,
};

enum history_range {
    RANGE_5_MINUTES,
    RANGE_HOUR,
    RANGE_DAY,
};

enum {
    MEASURE_COUNT = MEASURE_OUTPUT_TOKENS + 1,
    RANGE_COUNT = RANGE_DAY + 1,
    HISTORY_TICK_MS = 1000,
    HISTORY_PERIODS = 150, // of one range: about what a small plot can show
};

struct period {
    int64_t began;
    int64_t ended;
    uint64_t measures[MEASURE_COUNT];
    int most_in_flight; // at any tick
    int most_waiting;
    struct histogram first_output;
};

struct period_ring {
    uint64_t count; // ever begun; the newest is still filling
    struct period periods[HISTORY_PERIODS];
};

struct history {
    struct period latest;  // since the last tick
    struct period earlier; // from the start until then
    struct period_ring rings[RANGE_COUNT];
};

// Reads "5m", "1h" or "24h".
MUST_CHECK bool range_from_name(slice name, enum history_range *range);

void history_tick(struct history *history, int in_flight, int waiting, int64_t now);

// Sums up to this moment.
struct period history_of_range(const struct history *history, enum history_range range,
                               int64_t now);
struct period history_since_start(const struct history *history);

// An object with each measure, and percentiles of the time to first output.
void period_write(struct buffer *out, slice place, const struct period *period);

// An array of a range's periods, oldest first. Each also has its length, its peaks, and how long
// ago it ended.
void history_write(struct buffer *out, slice place, const struct history *history,
                   enum history_range range, int64_t now);
