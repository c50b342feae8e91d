// `keylane simulate`: scenarios in virtual time, under the user's settings.
#include "cli/scenario_options.h"
#include "cli/terminal.h"
#include "rehearsal/memory.h"
#include "rehearsal/simulator.h"
#include "rehearsal/variables.h"

#include <inttypes.h>
#include <unistd.h>

enum {
    MAX_SEEDS = 10000,
    LABEL_WIDTH = 15,
};

struct session {
    const struct arguments *arguments;
    uint64_t seeds;
    bool is_json;
    bool is_overview; // all the built-in scenarios, in one table
    struct variables environment;
    const struct config *own_pools; // the user's settings, where they have pools
    size_t played;
    struct buffer out;
};

// A provider's key that merely happens to be in the shell must not replace a scenario's pools.
static void take_environment(struct variables *variables) {
    variables_set(variables, "KEYLANE_STATE=off");
    for (char **item = environ; *item; item++)
        if (slice_starts_with(slice_of(*item), SLICE("KEYLANE_")) ||
            slice_starts_with(slice_of(*item), SLICE("TRIOS_QUEEN_")))
            variables_set(variables, "%s", *item);
}

static const struct config *load_settings(const struct session *session, char *const *defaults) {
    const char *env_file = argument_text(session->arguments, "env-file");
    return memory_or_exit(config_load_over(defaults, session->environment.items, env_file));
}

static const struct config *settings_for(const struct session *session,
                                         const struct scenario *scenario) {
    if (session->own_pools)
        return config_retain(session->own_pools);
    SCOPED_VARIABLES(defaults);
    variables_set_scenario(&defaults, scenario, FAKE_ADDRESS);
    return load_settings(session, defaults.items);
}

static void append_exits(struct buffer *out, const struct tally *tallies, size_t count) {
    const char *lead = "\nRequests ended as: ";
    for (enum kl_exit exit = 0; (int)exit < KL_EXIT_COUNT; exit++) {
        int64_t total = 0;
        for (size_t run = 0; run < count; run++)
            total += tallies[run].exits[exit];
        if (total == 0)
            continue;
        buffer_printf(out, "%s%" PRId64 " %s", lead, total, kl_exit_name(exit));
        lead = ", ";
    }
    buffer_append(out, SLICE("\n"));
}

static void append_heading(struct session *session, const struct scenario *scenario,
                           const struct config *config, uint64_t seed) {
    struct buffer *out = &session->out;
    if (!session->is_overview)
        scenario_append_title(out, scenario, config, seed);
    if (session->own_pools)
        buffer_printf(out, "On your own pools and settings, with %zu key%s.\n", config->key_count,
                      config->key_count == 1 ? "" : "s");
    if (session->seeds > 1)
        buffer_printf(out,
                      "The mean of seeds %" PRIu64 " to %" PRIu64 ", and each figure's worst.\n",
                      seed, seed + session->seeds - 1);
    if (out->size)
        buffer_append(out, SLICE("\n"));
    figures_append_heading(out, LABEL_WIDTH, session->is_overview ? "scenario" : "");
}

static void append_table(struct session *session, const struct scenario *scenario,
                         const struct tally *tallies) {
    const char *label = session->is_overview ? scenario->name : session->seeds > 1 ? "  mean" : "";
    figures_append_row(&session->out, LABEL_WIDTH, label, figures_mean(tallies, session->seeds));
    if (session->seeds > 1)
        figures_append_row(&session->out, LABEL_WIDTH, "  worst",
                           figures_worst(tallies, session->seeds));
    if (!session->is_overview)
        append_exits(&session->out, tallies, session->seeds);
}

static void append_json_run(struct session *session, const struct scenario *scenario,
                            const struct config *config, uint64_t seed, const struct tally *tally) {
    buffer_printf(&session->out, "%s\n{", session->played ? "," : "{\"runs\":[");
    scenario_append_json(&session->out, scenario, config, seed);
    figures_append_json(&session->out, tally);
    buffer_append(&session->out, SLICE("}"));
}

static void play_seeds(struct session *session, const struct scenario *scenario,
                       const struct config *config, uint64_t seed) {
    struct tally *tallies = NEW_ARRAY(struct tally, session->seeds);
    for (uint64_t i = 0; i < session->seeds; i++, session->played++) {
        progress_show("Simulating seed %" PRIu64 " of %" PRIu64, i + 1, session->seeds);
        tallies[i] = simulate(scenario, config, seed + i);
        if (session->is_json)
            append_json_run(session, scenario, config, seed + i, &tallies[i]);
    }
    progress_clear();
    if (!session->is_json)
        append_table(session, scenario, tallies);
    free(tallies);
}

static int play(struct session *session, const char *name) {
    struct scenario scenario;
    uint64_t seed = 0;
    int status = scenario_from_arguments(session->arguments, name, &scenario, &seed);
    if (status != EXIT_SUCCESS)
        return status;
    SCOPED_CONFIG(config) = settings_for(session, &scenario);
    bool is_first = session->played == 0;
    if ((is_first || config->fatal) && !report_problems(config))
        return EXIT_FAILURE;
    warn_of_idle_conditions(&scenario, config);
    if (is_first && !session->is_json)
        append_heading(session, &scenario, config, seed);
    play_seeds(session, &scenario, config, seed);
    return session->is_json || print_buffer(&session->out) ? EXIT_SUCCESS : EXIT_FAILURE;
}

// NULL past the last.
static const char *name_at(const struct session *session, size_t index) {
    if (session->is_overview)
        return scenario_builtin_name(index);
    return index == 0 ? session->arguments->operands[0] : NULL;
}

static int play_all(struct session *session) {
    for (size_t i = 0; name_at(session, i); i++) {
        int status = play(session, name_at(session, i));
        if (status != EXIT_SUCCESS)
            return status;
    }
    if (session->is_json)
        buffer_append(&session->out, SLICE("\n]}\n"));
    return print_buffer(&session->out) ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int show(const struct arguments *arguments, const char *name) {
    SCOPED_BUFFER(text);
    if (scenario_builtin_text(name, &text))
        return print_buffer(&text) ? EXIT_SUCCESS : EXIT_FAILURE;
    scenario_append_builtin_names(&text);
    return usage_error(arguments, "--show takes one of %.*s", SLICE_ARGS(buffer_slice(&text)));
}

static int run(const struct arguments *arguments) {
    if (argument_text(arguments, "show"))
        return show(arguments, argument_text(arguments, "show"));
    struct session session = {.arguments = arguments,
                              .seeds = 1,
                              .is_json = argument_flag(arguments, "json"),
                              .is_overview = arguments->operand_count == 0};
    if (!argument_number(arguments, "seeds", 1, MAX_SEEDS, &session.seeds))
        return EXIT_USAGE;
    take_environment(&session.environment);
    SCOPED_CONFIG(users) = load_settings(&session, NULL);
    session.own_pools = users->pool_count > 0 ? users : NULL;
    int status = play_all(&session);
    variables_free(&session.environment);
    buffer_free(&session.out);
    return status;
}

static const struct command_option OPTIONS[] = {
    OPTION_SEED,
    {"seeds", "N", "Run N seeds in a row, and show the mean and the worst"},
    OPTION_AGENTS,
    OPTION_SECONDS,
    OPTION_ENV_FILE,
    OPTION_JSON,
    {"show", "NAME", "Print a built-in scenario, as a start for a file of your own"},
    {0},
};

const struct command SIMULATE_COMMAND = {
    .name = "simulate",
    .summary = "Run a scenario on the real scheduler in virtual time",
    .description = "SCENARIO is a file or one of incident, saturated, unknown-limits, flaky,\n"
                   "broken-streams, long-outage and per-minute; without it all of these are run.\n"
                   "Your KEYLANE_ settings apply. If they define pools, those are simulated in\n"
                   "place of the scenario's own. Nothing is dialled.",
    .operands = "[SCENARIO]",
    .options = OPTIONS,
    .run = run,
};
