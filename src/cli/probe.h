// Tries every key once, with the smallest real call, and says what each came to.
#pragma once

#include "config/config.h"
#include "providers/verdict.h"

enum probe_outcome {
    PROBE_GOOD,
    PROBE_ACCEPTED,     // the pool names no model, so only its list of models was asked for
    PROBE_RATE_LIMITED, // the last that is no trouble
    PROBE_OUT_OF_QUOTA,
    PROBE_INVALID,
    PROBE_MODEL_UNAVAILABLE,
    PROBE_CALL_REJECTED,
    PROBE_UNANSWERED, // says nothing of the key
    PROBE_OUTCOME_COUNT,
};

struct probe_result {
    enum probe_outcome outcome;
    char cause[VERDICT_CAUSE_SIZE]; // our own words, never the reply's; empty for a good key
};

static inline bool probe_is_trouble(enum probe_outcome outcome) {
    return outcome > PROBE_RATE_LIMITED;
}

// One result for each of config->keys, for the caller to free. On failure it prints why, and
// returns NULL.
MUST_CHECK struct probe_result *probe_keys(const struct config *config);
