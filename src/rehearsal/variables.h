// Settings for a gateway that plays a scenario, in the form that config_load takes.
#pragma once

#include "config/config.h"
#include "rehearsal/scenario.h"

// A zeroed one is empty.
struct variables {
    char **items; // "NAME=value", up to a NULL
    size_t count;
};

void variables_free(struct variables *variables);

#define SCOPED_VARIABLES(name) SCOPED(variables_free) struct variables name = {0}

// Replaces an earlier value of the same name.
PRINTF_LIKE(2) void variables_set(struct variables *variables, const char *format, ...);

// Sets the scenario's pools, as served at `address` ("127.0.0.1:4000"), and then its own settings.
void variables_set_scenario(struct variables *variables, const struct scenario *scenario,
                            const char *address);

// The scenario's own pools and settings, at FAKE_ADDRESS, with nothing of the user's.
MUST_CHECK const struct config *scenario_own_config(const struct scenario *scenario);

// The names in those settings, which the fake provider's HTTP front reads back.
#define FAKE_POOL_PATH "/pool-"  // and the pool's number
#define FAKE_MODEL "fake-model-" // and the pool's number
#define FAKE_KEY "fake-key-"     // and the key's number over all pools, from 0

// For settings that are loaded but never dialled.
#define FAKE_ADDRESS "127.0.0.1:1"
