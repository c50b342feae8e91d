#include "cli/scenario_options.h"

#include "base/json.h"
#include "rehearsal/variables.h"

#include <errno.h>
#include <inttypes.h>

// JSON readers keep whole numbers exact up to here.
#define MAX_SEED (((uint64_t)1 << 53) - 1)

int scenario_from_arguments(const struct arguments *arguments, const char *name,
                            struct scenario *scenario, uint64_t *seed) {
    uint64_t agents = 0, seconds = 0;
    *seed = 1;
    if (!argument_number(arguments, "seed", 0, MAX_SEED, seed) ||
        !argument_number(arguments, "agents", 1, SCENARIO_MAX_AGENTS, &agents) ||
        !argument_number(arguments, "seconds", 1, SCENARIO_MAX_SECONDS, &seconds))
        return EXIT_USAGE;
    SCOPED_BUFFER(error);
    if (!scenario_load(scenario, name, &error))
        return command_failure("%.*s", SLICE_ARGS(buffer_slice(&error)));
    if (agents)
        scenario->agents = (int64_t)agents;
    if (seconds)
        scenario->duration_ms = (int64_t)seconds * 1000;
    return EXIT_SUCCESS;
}

static bool touches_a_key(const struct condition *condition, const struct config *config) {
    for (size_t i = 0; i < config->pool_count; i++)
        if ((condition->pool == 0 || condition->pool == config->pools[i].number) &&
            condition->keys.low <= (int64_t)config->pools[i].key_count)
            return true;
    return false;
}

bool report_problems(const struct config *config) {
    for (size_t i = 0; i < config->problem_count; i++)
        fprintf(stderr, "keylane: %s\n", config->problems[i].message);
    return !config->fatal;
}

void warn_of_idle_conditions(const struct scenario *scenario, const struct config *config) {
    for (size_t i = 0; i < scenario->condition_count; i++)
        if (!touches_a_key(&scenario->conditions[i], config))
            fprintf(stderr, "keylane: %s:%d: no effect, since there is no such pool or key\n",
                    scenario->name, scenario->conditions[i].line);
}

const struct config *scenario_checked_config(const struct scenario *scenario) {
    SCOPED_CONFIG(config) = scenario_own_config(scenario);
    if (!report_problems(config))
        return NULL;
    warn_of_idle_conditions(scenario, config);
    return config_retain(config);
}

void scenario_append_title(struct buffer *out, const struct scenario *scenario,
                           const struct config *config, uint64_t seed) {
    buffer_printf(out, "%s%s%s\n%" PRId64 " agent%s for %g s on ", scenario->name,
                  scenario->about[0] ? ": " : "", scenario->about, scenario->agents,
                  scenario->agents == 1 ? "" : "s", (double)scenario->duration_ms / 1000);
    for (size_t i = 0; i < config->pool_count; i++)
        buffer_printf(out, "%s%zu", i ? " + " : "", config->pools[i].key_count);
    buffer_printf(out, " key%s, seed %" PRIu64 "\n", config->key_count == 1 ? "" : "s", seed);
}

void scenario_append_json(struct buffer *out, const struct scenario *scenario,
                          const struct config *config, uint64_t seed) {
    json_text(out, MEMBER("scenario"), scenario->name);
    json_whole(out, MEMBER("seed"), seed);
    json_whole(out, MEMBER("agents"), (uint64_t)scenario->agents);
    json_seconds_left(out, MEMBER("seconds"), scenario->duration_ms);
    json_whole(out, MEMBER("keys"), config->key_count);
}

bool print_buffer(struct buffer *text) {
    bool written =
        !text->failed && printf("%.*s", SLICE_ARGS(buffer_slice(text))) >= 0 && fflush(stdout) == 0;
    if (!written)
        command_failure("cannot write the output: %s", strerror(text->failed ? ENOMEM : errno));
    buffer_clear(text);
    return written;
}
