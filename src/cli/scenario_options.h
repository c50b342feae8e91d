// What `simulate` and `demo` share: choosing a scenario, resizing it, and saying what was played.
#pragma once

#include "cli/command.h"
#include "config/config.h"
#include "rehearsal/scenario.h"

#define OPTION_SEED                                                                                \
    { "seed", "N", "Draw every random choice from this seed (default 1)" }
#define OPTION_AGENTS                                                                              \
    { "agents", "N", "Run this many agents" }
#define OPTION_SECONDS                                                                             \
    { "seconds", "N", "Run for this long; the trouble keeps its times" }

// Loads a built-in scenario or a file, and applies those three options. Returns an exit code, and
// has reported any failure.
MUST_CHECK int scenario_from_arguments(const struct arguments *arguments, const char *name,
                                       struct scenario *scenario, uint64_t *seed);

// False if one of them is fatal.
MUST_CHECK bool report_problems(const struct config *config);
// Of limits and trouble that are aimed at a pool or key which is not there.
void warn_of_idle_conditions(const struct scenario *scenario, const struct config *config);
// The scenario's own settings, after both of those. NULL if it cannot be played.
MUST_CHECK const struct config *scenario_checked_config(const struct scenario *scenario);

// "incident: what it is about", and on a second line its agents, time, keys and seed.
void scenario_append_title(struct buffer *out, const struct scenario *scenario,
                           const struct config *config, uint64_t seed);

// The same as the members of a JSON object, without its braces.
void scenario_append_json(struct buffer *out, const struct scenario *scenario,
                          const struct config *config, uint64_t seed);

// Writes and empties `text`. False, with a message, if standard output did not take it.
bool print_buffer(struct buffer *text);
