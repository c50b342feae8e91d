#include "unit.h"

#include "admin/history.h"
#include "admin/trails.h"
#include "base/json.h"

#include <jansson.h>

static json_t *parse(const struct buffer *text) {
    json_t *value = json_loadb(text->data, text->size, 0, NULL);
    assert_non_null(value);
    return value;
}

static long long member(const json_t *array, size_t at, const char *name) {
    return json_integer_value(json_object_get(json_array_get(array, at), name));
}

// One request finishes in each second. Returns the time at the end.
static int64_t run_for(struct history *history, int seconds) {
    int64_t now = history->latest.began;
    for (int second = 0; second < seconds; second++) {
        history->latest.measures[MEASURE_FINISHED]++;
        history_tick(history, 1, 0, now += 1000);
    }
    return now;
}

static uint64_t finished_in(const struct history *history, enum history_range range, int64_t now) {
    return history_of_range(history, range, now).measures[MEASURE_FINISHED];
}

static int new_history(void **state) {
    *state = calloc(1, sizeof(struct history));
    return *state == NULL;
}

static int free_history(void **state) {
    free(*state);
    return 0;
}

TEST(a_bound_belongs_to_its_own_bucket) {
    struct histogram histogram = {0};
    const int64_t durations[] = {-1, 0, 5, 6, 600000, 600001};
    for (size_t i = 0; i < COUNT_OF(durations); i++)
        histogram_record(&histogram, durations[i]);
    assert_int_equal(histogram.count, 5);
    assert_int_equal(histogram.sum_ms, 1200012);
    assert_int_equal(histogram.buckets[0], 2);
    assert_int_equal(histogram.buckets[1], 1);
    assert_int_equal(histogram.buckets[HISTOGRAM_BOUNDS - 1], 1);
    assert_int_equal(histogram.buckets[HISTOGRAM_BOUNDS], 1);
    assert_int_equal(histogram_percentile(&histogram, 100), 600000);
}

TEST(percentiles_of_an_even_spread_are_exact) {
    struct histogram histogram = {0};
    for (int64_t ms = 1; ms <= 10000; ms++)
        histogram_record(&histogram, ms);
    assert_int_equal(histogram_percentile(&histogram, 50), 5000);
    assert_int_equal(histogram_percentile(&histogram, 95), 9500);
}

TEST(an_event_counts_before_the_next_tick) {
    struct history *history = *state;
    history->latest.measures[MEASURE_FINISHED]++;
    assert_int_equal(finished_in(history, RANGE_5_MINUTES, 1), 1);
    assert_int_equal(history_since_start(history).measures[MEASURE_FINISHED], 1);
}

TEST(each_range_keeps_its_own_length) {
    struct history *history = *state;
    int64_t now = run_for(history, 2 * 86400);
    assert_int_equal(finished_in(history, RANGE_5_MINUTES, now), 300);
    assert_int_equal(finished_in(history, RANGE_HOUR, now), 3600);
    assert_int_equal(finished_in(history, RANGE_DAY, now), 86400);
    assert_int_equal(history_since_start(history).measures[MEASURE_FINISHED], 2 * 86400);
}

TEST(what_came_before_a_long_pause_is_not_recent) {
    struct history *history = *state;
    int64_t now = run_for(history, 100) + 600 * 1000;
    history_tick(history, 0, 0, now);
    assert_int_equal(finished_in(history, RANGE_5_MINUTES, now), 0);
    assert_int_equal(finished_in(history, RANGE_HOUR, now), 100);
}

TEST(periods_come_oldest_first_with_their_peaks) {
    struct history *history = *state;
    int64_t now = run_for(history, 1000);
    history_tick(history, 3, 9, now + 1000);
    history_tick(history, 7, 2, now + 1998);
    SCOPED_BUFFER(text);
    history_write(&text, ELEMENT, history, RANGE_5_MINUTES, now + 2000);
    json_auto_t *periods = parse(&text);
    assert_int_equal(json_array_size(periods), HISTORY_PERIODS);
    assert_int_equal(member(periods, 0, "ago_ms"), 298000);
    assert_int_equal(member(periods, 0, "finished"), 2);
    assert_int_equal(member(periods, HISTORY_PERIODS - 1, "length_ms"), 1998);
    assert_int_equal(member(periods, HISTORY_PERIODS - 1, "in_flight"), 7);
    assert_int_equal(member(periods, HISTORY_PERIODS - 1, "waiting"), 9);
}

TEST(trails_keep_the_newest_requests_and_their_last_steps) {
    struct attempt_record attempts[TRAIL_STEPS_KEPT + 3] = {0};
    for (uint32_t i = 0; i < COUNT_OF(attempts); i++)
        attempts[i].index = i;
    struct request_record request = {.attempts = attempts, .attempt_count = COUNT_OF(attempts)};
    struct trails trails = {0};
    for (request.duration_ms = 1; request.duration_ms <= TRAILS_KEPT + 5; request.duration_ms++)
        trails_add(&trails, &request);
    SCOPED_BUFFER(text);
    trails_write(&text, ELEMENT, &trails);
    json_auto_t *written = parse(&text);
    assert_int_equal(json_array_size(written), TRAILS_KEPT);
    assert_int_equal(member(written, 0, "duration_ms"), TRAILS_KEPT + 5);
    assert_int_equal(member(written, TRAILS_KEPT - 1, "duration_ms"), 6);
    assert_int_equal(member(written, 0, "attempts"), COUNT_OF(attempts));
    const json_t *steps = json_object_get(json_array_get(written, 0), "steps");
    assert_int_equal(json_array_size(steps), TRAIL_STEPS_KEPT);
    assert_int_equal(member(steps, 0, "index"), 3);
}

#define HISTORY_TEST(name) cmocka_unit_test_setup_teardown(name, new_history, free_history)

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_bound_belongs_to_its_own_bucket),
        cmocka_unit_test(percentiles_of_an_even_spread_are_exact),
        HISTORY_TEST(an_event_counts_before_the_next_tick),
        HISTORY_TEST(each_range_keeps_its_own_length),
        HISTORY_TEST(what_came_before_a_long_pause_is_not_recent),
        HISTORY_TEST(periods_come_oldest_first_with_their_peaks),
        cmocka_unit_test(trails_keep_the_newest_requests_and_their_last_steps),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
