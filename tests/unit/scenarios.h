// Scenarios for tests, which fail at once if the text cannot be read.
#pragma once

#include "rehearsal/simulator.h"

struct scenario scenario_from_text(const char *text);

// A built-in scenario with more lines after it, which override its own.
struct scenario builtin_scenario_with(const char *name, const char *more);

// A whole run in virtual time, on the scenario's own pools and settings.
struct tally simulate_alone(const struct scenario *scenario, uint64_t seed);
