#include "admin/history.h"

#include "base/json.h"

static const struct {
    const char *name;
    int64_t ms;
} RANGES[RANGE_COUNT] = {
    [RANGE_5_MINUTES] = {"5m", 5 * 60 * 1000},
    [RANGE_HOUR] = {"1h", 3600 * 1000},
    [RANGE_DAY] = {"24h", 24 * 3600 * 1000},
};

static const char *const MEASURE_NAMES[MEASURE_COUNT] = {
    [MEASURE_FINISHED] = "finished",
    [MEASURE_LOST] = "lost",
    [MEASURE_REJECTED] = "rejected",
    [MEASURE_LEFT] = "left",
    [MEASURE_SAVED] = "saved",
    [MEASURE_CALLS] = "calls",
    [MEASURE_RATE_REFUSALS] = "rate_refusals",
    [MEASURE_OVERLOAD_REFUSALS] = "overload_refusals",
    [MEASURE_OTHER_REFUSALS] = "other_refusals",
    [MEASURE_INPUT_TOKENS] = "input_tokens",
    [MEASURE_CACHED_TOKENS] = "cached_tokens",
    [MEASURE_OUTPUT_TOKENS] = "output_tokens",
};

bool range_from_name(slice name, enum history_range *range) {
    for (*range = 0; (int)*range < RANGE_COUNT; ++*range)
        if (slice_equals(name, slice_of(RANGES[*range].name)))
            return true;
    return false;
}

static void merge(struct period *into, const struct period *from) {
    into->ended = from->ended;
    for (size_t measure = 0; measure < MEASURE_COUNT; measure++)
        into->measures[measure] += from->measures[measure];
    into->most_in_flight = MAX(into->most_in_flight, from->most_in_flight);
    into->most_waiting = MAX(into->most_waiting, from->most_waiting);
    histogram_merge(&into->first_output, &from->first_output);
}

static void add_to_ring(struct period_ring *ring, int64_t period_ms, const struct period *latest) {
    if (ring->count > 0) {
        struct period *newest = &ring->periods[(ring->count - 1) % HISTORY_PERIODS];
        // Ticks are not exact, so a period ends at the one that is nearest to its length.
        if (newest->ended - newest->began < period_ms - HISTORY_TICK_MS / 2) {
            merge(newest, latest);
            return;
        }
    }
    ring->periods[ring->count++ % HISTORY_PERIODS] = *latest;
}

void history_tick(struct history *history, int in_flight, int waiting, int64_t now) {
    struct period *latest = &history->latest;
    latest->ended = now;
    latest->most_in_flight = in_flight;
    latest->most_waiting = waiting;
    for (size_t range = 0; range < RANGE_COUNT; range++)
        add_to_ring(&history->rings[range], RANGES[range].ms / HISTORY_PERIODS, latest);
    merge(&history->earlier, latest);
    *latest = (struct period){.began = now};
}

// The number of the oldest period in range. After a pause of the process the ring reaches further.
static uint64_t first_in_range(const struct history *history, enum history_range range,
                               int64_t now) {
    const struct period_ring *ring = &history->rings[range];
    uint64_t number = ring->count - MIN(ring->count, HISTORY_PERIODS);
    while (number < ring->count &&
           now - ring->periods[number % HISTORY_PERIODS].ended >= RANGES[range].ms)
        number++;
    return number;
}

struct period history_of_range(const struct history *history, enum history_range range,
                               int64_t now) {
    const struct period_ring *ring = &history->rings[range];
    struct period sum = history->latest;
    for (uint64_t number = first_in_range(history, range, now); number < ring->count; number++)
        merge(&sum, &ring->periods[number % HISTORY_PERIODS]);
    return sum;
}

struct period history_since_start(const struct history *history) {
    struct period sum = history->earlier;
    merge(&sum, &history->latest);
    return sum;
}

static void write_percentile(struct buffer *out, slice place, const struct histogram *histogram,
                             int percent) {
    if (histogram->count == 0)
        json_nothing(out, place);
    else
        json_whole(out, place, (uint64_t)histogram_percentile(histogram, percent));
}

static void write_counts(struct buffer *out, const struct period *period) {
    for (size_t measure = 0; measure < MEASURE_COUNT; measure++) {
        json_name(out, MEASURE_NAMES[measure]);
        json_whole(out, ELEMENT, period->measures[measure]);
    }
    write_percentile(out, MEMBER("first_output_p50_ms"), &period->first_output, 50);
    write_percentile(out, MEMBER("first_output_p95_ms"), &period->first_output, 95);
}

void period_write(struct buffer *out, slice place, const struct period *period) {
    json_open(out, place, '{');
    write_counts(out, period);
    json_close(out, '}');
}

void history_write(struct buffer *out, slice place, const struct history *history,
                   enum history_range range, int64_t now) {
    const struct period_ring *ring = &history->rings[range];
    json_open(out, place, '[');
    for (uint64_t number = first_in_range(history, range, now); number < ring->count; number++) {
        const struct period *period = &ring->periods[number % HISTORY_PERIODS];
        json_open(out, ELEMENT, '{');
        json_whole(out, MEMBER("ago_ms"), (uint64_t)(now - period->ended));
        json_whole(out, MEMBER("length_ms"), (uint64_t)(period->ended - period->began));
        json_whole(out, MEMBER("in_flight"), (uint64_t)period->most_in_flight);
        json_whole(out, MEMBER("waiting"), (uint64_t)period->most_waiting);
        write_counts(out, period);
        json_close(out, '}');
    }
    json_close(out, ']');
}
