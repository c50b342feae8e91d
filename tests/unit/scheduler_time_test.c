// The scheduler's two structures for time, against models that are plainly right.
#include "unit.h"

#include "base/random.h"
#include "keylane/scheduler.h"
#include "scheduler/minute.h"
#include "scheduler/timers.h"

enum {
    TIMERS = 50,
    STEPS = 5000,
    WINDOW_MS = MINUTE_STEPS * MINUTE_STEP_MS,
};

TEST(timers_fire_in_order_however_they_are_set_and_moved) {
    struct random random = {1};
    struct timers heap = {0};
    struct timer timers[TIMERS] = {0};
    int64_t due[TIMERS];
    for (int at = 0; at < TIMERS; at++)
        due[at] = KL_NEVER;
    for (int64_t now = 0; now < STEPS; now++) {
        int64_t moved = random_between(&random, 0, TIMERS - 1);
        due[moved] = now % 7 ? now + random_between(&random, 0, 80) : KL_NEVER;
        kl_timer_set(&heap, &timers[moved], due[moved]);
        for (;;) {
            int64_t first = KL_NEVER;
            for (int at = 0; at < TIMERS; at++)
                first = MIN(first, due[at]);
            assert_true(kl_timers_next(&heap) == first);
            struct timer *timer = kl_timers_take(&heap, now);
            assert_int_equal(timer != NULL, first <= now);
            if (!timer)
                break;
            assert_true(due[timer - timers] == first);
            due[timer - timers] = KL_NEVER;
        }
    }
}

static int64_t leaves_at(int64_t call_ms) {
    return call_ms - call_ms % MINUTE_STEP_MS + WINDOW_MS;
}

TEST(a_minute_counts_each_call_until_its_step_has_left_the_window) {
    static int64_t calls[STEPS];
    struct random random = {1};
    struct minute minute = {0};
    int64_t now = 0;
    for (int added = 0, oldest = 0; added < STEPS;) {
        calls[added++] = now;
        kl_minute_add(&minute, now);
        now += random_between(&random, 0, added % 100 ? 2000 : 100000);
        while (oldest < added && leaves_at(calls[oldest]) <= now)
            oldest++;
        assert_int_equal(kl_minute_count(&minute, now), added - oldest);
        int limit = (int)random_between(&random, 1, 70);
        if (added - oldest < limit)
            assert_true(kl_minute_room_at(&minute, limit, now) <= now);
        else
            assert_int_equal(kl_minute_room_at(&minute, limit, now),
                             leaves_at(calls[added - limit]));
    }
}

TEST(a_call_is_taken_back_only_while_it_is_counted) {
    struct minute minute = {0};
    kl_minute_add(&minute, 0);
    kl_minute_add(&minute, MINUTE_STEP_MS);
    kl_minute_add(&minute, WINDOW_MS);
    kl_minute_take_back(&minute, 0);
    assert_int_equal(kl_minute_count(&minute, WINDOW_MS), 2);
    for (int time = 0; time < 2; time++)
        kl_minute_take_back(&minute, MINUTE_STEP_MS);
    assert_int_equal(kl_minute_count(&minute, WINDOW_MS), 1);
    assert_int_equal(kl_minute_count(&minute, WINDOW_MS + MINUTE_STEP_MS), 1);
}

TEST(a_full_step_does_not_wrap_round) {
    struct minute minute = {0};
    for (int call = 0; call <= UINT16_MAX; call++)
        kl_minute_add(&minute, 0);
    assert_int_equal(kl_minute_count(&minute, 0), UINT16_MAX);
    assert_int_equal(kl_minute_count(&minute, WINDOW_MS), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(timers_fire_in_order_however_they_are_set_and_moved),
        cmocka_unit_test(a_minute_counts_each_call_until_its_step_has_left_the_window),
        cmocka_unit_test(a_call_is_taken_back_only_while_it_is_counted),
        cmocka_unit_test(a_full_step_does_not_wrap_round),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
