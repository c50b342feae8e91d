// What `keylane demo` prints. Each function returns false, with a message, if it could not.
#pragma once

#include "config/config.h"
#include "rehearsal/figures.h"
#include "rehearsal/scenario.h"

enum side {
    SIDE_PINNED,
    SIDE_FAILOVER_OFF,
    SIDE_FAILOVER_ON,
    SIDE_COUNT,
};

struct demo_view {
    const struct scenario *scenario;
    const struct config *config;
    uint64_t seed;
    bool is_json;
    const char *lasting_address; // of the gateway that stays up; NULL if none does
    const struct tally *tallies[SIDE_COUNT];
    int64_t rows; // of progress, so far
};

MUST_CHECK bool demo_view_opening(const struct demo_view *view);

// Adds a row when one is due. On a terminal the row to come is live.
MUST_CHECK bool demo_view_progress(struct demo_view *view, int64_t now_ms);

MUST_CHECK bool demo_view_results(const struct demo_view *view);
