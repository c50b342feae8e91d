#include "cli/settings.h"

#include "cli/terminal.h"

#include <unistd.h>

const struct config *settings_load(const struct arguments *arguments) {
    const struct config *config = config_load(environ, argument_text(arguments, "env-file"));
    if (!config)
        command_failure("out of memory while reading the settings");
    return config;
}

void settings_print_problem(const struct problem *problem, FILE *out) {
    fprintf(out, "%s%s:%s %s\n", colour(out, problem->fatal ? COLOUR_RED : COLOUR_YELLOW),
            problem->fatal ? "error" : "warning", colour(out, COLOUR_RESET), problem->message);
}

static const struct config *load_and_report(const struct arguments *arguments, bool for_client) {
    SCOPED_CONFIG(config) = settings_load(arguments);
    if (!config)
        return NULL;
    bool usable = true;
    for (size_t i = 0; i < config->problem_count; i++) {
        const struct problem *problem = &config->problems[i];
        if (for_client && !problem->stops_clients)
            continue;
        settings_print_problem(problem, stderr);
        usable &= !problem->fatal;
    }
    return usable ? config_retain(config) : NULL;
}

const struct config *settings_for_gateway(const struct arguments *arguments) {
    return load_and_report(arguments, false);
}

const struct config *settings_for_client(const struct arguments *arguments) {
    return load_and_report(arguments, true);
}
