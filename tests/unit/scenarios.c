#include "scenarios.h"

#include "unit.h"

#include "rehearsal/variables.h"

struct scenario scenario_from_text(const char *text) {
    struct scenario scenario;
    SCOPED_BUFFER(error);
    if (!scenario_parse(&scenario, "test", slice_of(text), &error))
        fail_msg("%.*s", SLICE_ARGS(buffer_slice(&error)));
    return scenario;
}

struct scenario builtin_scenario_with(const char *name, const char *more) {
    SCOPED_BUFFER(text);
    assert_true(scenario_builtin_text(name, &text));
    buffer_append(&text, (slice){more, strlen(more) + 1});
    return scenario_from_text(text.data);
}

struct tally simulate_alone(const struct scenario *scenario, uint64_t seed) {
    SCOPED_CONFIG(config) = scenario_own_config(scenario);
    assert_int_equal(config->problem_count, 0);
    return simulate(scenario, config, seed);
}
