// How a command gets its settings: from the environment and its --env-file option.
#pragma once

#include "cli/command.h"
#include "config/config.h"

// Each prints the problems that concern it on standard error, and returns NULL when one of them
// means that the command cannot go on.

// For `serve`, and others that need the pools.
MUST_CHECK const struct config *settings_for_gateway(const struct arguments *arguments);

// For a command that talks to a running gateway, and needs only LISTEN and the tokens.
MUST_CHECK const struct config *settings_for_client(const struct arguments *arguments);

// Prints nothing, unless memory is out; then it returns NULL.
MUST_CHECK const struct config *settings_load(const struct arguments *arguments);

// As "error: ..." or "warning: ...".
void settings_print_problem(const struct problem *problem, FILE *out);
