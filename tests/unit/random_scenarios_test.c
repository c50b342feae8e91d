// Random pools, settings, faults, cancellations and reloads on the real scheduler. The simulator
// asserts what must hold at every step; this adds what must hold once the faults have stopped.
//
// A failure prints its seed and its scenario. `random_scenarios_test FIRST [COUNT]` replays it.
#include "unit.h"

#include "scenarios.h"

#include "base/random.h"
#include "rehearsal/variables.h"

#include <inttypes.h>
#include <signal.h>
#include <unistd.h>

enum {
    TROUBLE_SECONDS = 60,
    // By then the longest rest is over, and so are the retries of whoever met it.
    HEALED_SECONDS = TROUBLE_SECONDS + KL_LONGEST_REST_SECONDS + 60,
    RUN_SECONDS = HEALED_SECONDS + 90,
};

static uint64_t first_seed = 1, seed_count = 1000;

struct plan {
    struct random random;
    struct buffer text;
    int pools;
    // Some key stays good, and the settings give a request the time and attempts to reach it.
    bool must_heal;
};

static struct plan plan; // global, for the handler of a failed assertion

// So that a sanitizer's finding also gets to that handler.
const char *__asan_default_options(void);  // NOLINT(bugprone-reserved-identifier)
const char *__asan_default_options(void) { // NOLINT(bugprone-reserved-identifier)
    return "abort_on_error=1";
}

static void show_plan(int number) {
    (void)!write(STDERR_FILENO, plan.text.data, plan.text.size);
    _exit(number);
}

static int roll(int low, int high) {
    return (int)random_between(&plan.random, low, high);
}

static bool one_in(int count) {
    return roll(1, count) == 1;
}

// One number a line, since C does not fix the order in which arguments are rolled.
static void add(const char *before, int number, const char *after) {
    buffer_printf(&plan.text, "%s%d%s", before, number, after);
}

static void add_rarely(const char *before, int low, int high, const char *after) {
    if (one_in(4))
        add(before, roll(low, high), after);
}

static void add_agents(void) {
    add("duration ", RUN_SECONDS, "s\n");
    add("agents ", roll(1, 16), "\n");
    add("calls-per-turn ", roll(1, 8), "\n");
    add("pause ", one_in(3) ? roll(1, 5000) : 50, "ms\n");
    add("restart ", roll(1, 5000), "ms\n");
    add("call-time 500-", roll(2000, 6000), "ms\n");
    add("latency ", roll(1, 400), "ms\n");
    add_rarely("high-priority ", 1, 80, "%\n");
    add_rarely("low-priority ", 1, 80, "%\n");
    add_rarely("give-up ", 1, 20, "%\n");
    if (!plan.must_heal)
        add_rarely("poisoned ", 1, 3, "\n");
    if (one_in(2))
        buffer_printf(&plan.text, "delivery whole\n");
}

static void add_pool_setting(int pool, const char *name, int low, int high) {
    if (!one_in(4))
        return;
    if (pool == 1)
        buffer_printf(&plan.text, "set KEYLANE_");
    else
        add("set KEYLANE_POOL_", pool, "_");
    add(name, roll(low, high), "\n");
}

static void add_pools(void) {
    plan.pools = roll(1, 4);
    for (int pool = 1; pool <= plan.pools; pool++)
        add(pool == 1 ? "keys " : ", ", one_in(10) ? roll(1, 70) : roll(1, 5), "");
    add("\nlanes 1-", roll(1, 5), "\n");
    for (int pool = 1; pool <= plan.pools; pool++) {
        add_pool_setting(pool, "TIER=", 1, 3);
        add_pool_setting(pool, "LANES_PER_KEY=", 1, 4);
        add_pool_setting(pool, "REQUESTS_PER_MINUTE=", 30, 200);
        add_pool_setting(pool, "MODEL_CANDIDATES=second,third-", 1, 2);
    }
}

static void add_settings(void) {
    add("set KEYLANE_STALL_SECONDS=", roll(1, 15), "\n");
    add_rarely("set KEYLANE_ROUNDS=", 2, 4, "\n");
    if (plan.must_heal)
        return;
    add_rarely("set KEYLANE_MAX_ATTEMPTS=", 1, 20, "\n");
    add_rarely("set KEYLANE_WAIT_SECONDS=", 1, 30, "\n");
    add_rarely("set KEYLANE_MAX_QUEUE=", 1, 8, "\n");
    add_rarely("set KEYLANE_KEEPALIVE_SECONDS=", 1, 30, "\n");
    if (one_in(6))
        buffer_printf(&plan.text, "set KEYLANE_FAILOVER=off\n");
}

static void add_fault(void) {
    static const struct {
        const char *name;
        const char *unit;
        int most;
        bool closes_keys; // for longer than the run
    } FAULTS[] = {
        {"overloaded ", "%", 100},
        {"unavailable ", "%", 100},
        {"error-event ", "%", 100},
        {"broken ", "%", 100},
        {"stalled ", "%", 100},
        {"lanes ", "", 3},
        {"per-minute ", "", 30},
        {"invalid ", "%", 100, true},
        {"out-of-quota ", "%", 100, true},
        {"model-gone ", "%", 100, true},
    };
    int which = roll(0, COUNT_OF(FAULTS) - 1), most = FAULTS[which].most;
    add(FAULTS[which].name, one_in(2) ? most : roll(1, most), FAULTS[which].unit);
    if (one_in(2))
        add(" pool ", roll(1, plan.pools), "");
    if (FAULTS[which].closes_keys && plan.must_heal)
        add(" keys 2-", KL_MAX_POOL_KEYS, "");
    if (one_in(4))
        buffer_printf(&plan.text, " first-model");
    int from = one_in(3) ? 0 : roll(0, TROUBLE_SECONDS - 1);
    add(" from ", from, "s");
    add(" to ", roll(from + 1, TROUBLE_SECONDS), "s\n");
}

static struct scenario make_scenario(uint64_t seed) {
    buffer_clear(&plan.text);
    plan.random = (struct random){mix64(seed)};
    plan.must_heal = !one_in(3);
    buffer_printf(&plan.text, "# seed %" PRIu64 "\n", seed);
    add_agents();
    add_pools();
    add_settings();
    for (int faults = roll(0, 6); faults > 0; faults--)
        add_fault();
    buffer_append(&plan.text, (slice){"", 1});
    plan.text.size--;
    return scenario_from_text(plan.text.data);
}

// Takes keys away at random, and with them perhaps a pool, and changes the cap.
static void reload_with_changes(struct simulator *simulator, const struct scenario *scenario,
                                const struct config *whole) {
    SCOPED_VARIABLES(variables);
    variables_set_scenario(&variables, scenario, FAKE_ADDRESS);
    int spared = roll(0, (int)whole->pools[0].key_count - 1);
    for (int i = 0; i < (int)whole->key_count; i++)
        if (i != spared && one_in(3))
            variables_set(&variables, "%s=", whole->keys[i].variable);
    if (one_in(2))
        variables_set(&variables, "KEYLANE_LANES_PER_KEY=%d", roll(1, 4));
    SCOPED_CONFIG(config) = config_load(variables.items, NULL);
    assert_false(config->fatal);
    simulator_reload(simulator, config);
}

static void run_through_trouble(struct simulator *simulator, const struct scenario *scenario,
                                const struct config *config) {
    if (one_in(2))
        return;
    for (int ms = roll(0, 20000); ms < TROUBLE_SECONDS * 1000; ms += roll(0, 20000)) {
        simulator_run(simulator, ms);
        add("# reloaded at ", ms, " ms\n");
        reload_with_changes(simulator, scenario, config);
    }
    simulator_run(simulator, TROUBLE_SECONDS * 1000);
    simulator_reload(simulator, config);
}

static void check_seed(uint64_t seed) {
    struct scenario scenario = make_scenario(seed);
    SCOPED_CONFIG(config) = scenario_own_config(&scenario);
    ASSERT(config->problem_count == 0);
    struct simulator *simulator = simulator_new(&scenario, config, seed);
    const struct tally *tally = simulator_tally(simulator);
    run_through_trouble(simulator, &scenario, config);
    simulator_run(simulator, HEALED_SECONDS * 1000);
    int64_t lost_in_trouble = tally->turns_lost;
    simulator_run(simulator, NEVER);
    if (plan.must_heal) {
        ASSERT(tally->turns_lost == lost_in_trouble);
        ASSERT(swarm_hungriest_ms(simulator_swarm(simulator)) > TROUBLE_SECONDS * 1000);
    }
    simulator_free(simulator);
}

TEST(random_scenarios_keep_the_invariants) {
    signal(SIGABRT, show_plan);
    for (uint64_t i = 0; i < seed_count; i++)
        check_seed(first_seed + i);
    buffer_free(&plan.text);
}

int main(int argc, char **argv) {
    if (argc > 1) {
        first_seed = strtoull(argv[1], NULL, 10);
        seed_count = argc > 2 ? strtoull(argv[2], NULL, 10) : 1;
    }
    const struct CMUnitTest tests[] = {cmocka_unit_test(random_scenarios_keep_the_invariants)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
