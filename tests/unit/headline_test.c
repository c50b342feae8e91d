// The headline figures, in virtual time: each built-in scenario as it is, and the same kind of
// trouble at other sizes and timings.
#include "unit.h"

#include "scenarios.h"

#include <math.h>

#define ANY INFINITY

// No turn may be lost, whatever else is promised.
struct promise {
    double of_ceiling;   // at least
    double refused;      // at most
    double cached;       // at least
    double longest_call; // at most
};

static bool is_kept(struct promise promise, const struct tally *tally) {
    const struct figures got = figures_of(tally);
    return tally->turns_lost == 0 && tally->turns_finished > 0 &&
           got.values[FIGURE_OF_CEILING] >= promise.of_ceiling &&
           got.values[FIGURE_REFUSED] <= promise.refused &&
           got.values[FIGURE_CACHED] >= promise.cached &&
           got.values[FIGURE_LONGEST_CALL] <= promise.longest_call;
}

// Prints each miss.
static int count_misses(const struct scenario *scenario, const char *variation, int seeds,
                        struct promise promise) {
    int misses = 0;
    for (int seed = 1; seed <= seeds; seed++) {
        struct tally tally = simulate_alone(scenario, (uint64_t)seed);
        if (is_kept(promise, &tally))
            continue;
        SCOPED_BUFFER(shown);
        figures_append_json(&shown, &tally);
        print_error("seed %d, with \"%s\": %.*s\n", seed, variation,
                    SLICE_ARGS(buffer_slice(&shown)));
        misses++;
    }
    return misses;
}

// `variations` are lines to add to the built-in scenario, up to a NULL.
static void assert_kept_by_all(const char *name, const char *const *variations, int seeds,
                               struct promise promise) {
    int misses = 0;
    for (; *variations; variations++) {
        struct scenario scenario = builtin_scenario_with(name, *variations);
        misses += count_misses(&scenario, *variations, seeds, promise);
    }
    assert_int_equal(misses, 0);
}

#define VARIATIONS(...) ((const char *const[]){"", __VA_ARGS__, NULL})

static const struct promise INCIDENT = {93, 10, 60, 20};

TEST(incident) {
    assert_kept_by_all(
        "incident", VARIATIONS("keys 72, 30\nagents 96", "repeat 36s\nduration 3m", "latency 5ms"),
        10, INCIDENT);
}

TEST(incident_at_other_times) {
    const char *text = "set KEYLANE_LANES_PER_KEY=2\nduration 60s\nout-of-quota 4\ninvalid 1\n"
                       "unavailable pool 2 from 9s to 20s\noverloaded pool 1 from 16s to 27s\n"
                       "overloaded pool 1 from 44s to 49s\n";
    struct scenario scenario = scenario_from_text(text);
    assert_int_equal(count_misses(&scenario, text, 10, INCIDENT), 0);
}

TEST(saturated) {
    assert_kept_by_all("saturated", VARIATIONS("keys 8, 3\nagents 32", "keys 200, 100\nagents 900"),
                       5, (struct promise){97, 0, 60, 20});
}

TEST(unknown_limits) {
    assert_kept_by_all("unknown-limits", VARIATIONS("keys 72, 30\nagents 390", "duration 3m"), 10,
                       (struct promise){95, 8, 60, 20});
}

TEST(flaky) {
    assert_kept_by_all("flaky", VARIATIONS("keys 72, 30\nagents 96", "duration 3m"), 10,
                       (struct promise){93, 55, 0, 20});
}

TEST(broken_streams) {
    assert_kept_by_all("broken-streams", VARIATIONS("keys 72, 30\nagents 96", "duration 3m"), 10,
                       (struct promise){93, 10, 0, 20});
}

TEST(long_outage) {
    assert_kept_by_all("long-outage",
                       VARIATIONS("agents 1", "agents 100", "keys 4, 2\nagents 6",
                                  "keys 3, 2\nagents 1", "keys 2\nagents 1"),
                       5, (struct promise){0, ANY, 0, ANY});
}

TEST(per_minute) {
    assert_kept_by_all(
        "per-minute",
        VARIATIONS("window fixed", "window bucket", "per-minute 20-60", "keys 5\nagents 30"), 2,
        (struct promise){90, 8, 0, ANY});
}

TEST(one_poisoned_prompt_does_not_stop_the_swarm) {
    struct scenario scenario = scenario_from_text("duration 5m\npoisoned 1");
    struct tally tally = simulate_alone(&scenario, 1);
    assert_true(figures_of(&tally).values[FIGURE_OF_CEILING] >= 97);
}

TEST(a_seed_replays_exactly) {
    struct scenario scenario = builtin_scenario_with("incident", "broken 3%\ngive-up 2%");
    struct tally first = simulate_alone(&scenario, 5), again = simulate_alone(&scenario, 5);
    struct tally other = simulate_alone(&scenario, 6);
    assert_memory_equal(&first, &again, sizeof first);
    assert_memory_not_equal(&first, &other, sizeof first);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(incident),
        cmocka_unit_test(incident_at_other_times),
        cmocka_unit_test(saturated),
        cmocka_unit_test(unknown_limits),
        cmocka_unit_test(flaky),
        cmocka_unit_test(broken_streams),
        cmocka_unit_test(long_outage),
        cmocka_unit_test(per_minute),
        cmocka_unit_test(one_poisoned_prompt_does_not_stop_the_swarm),
        cmocka_unit_test(a_seed_replays_exactly),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
