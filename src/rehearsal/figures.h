// What a run is judged by. The swarm and the fake provider count into one tally, in virtual time
// and over sockets alike, and every figure is worked out from it here.
#pragma once

#include "base/buffer.h"
#include "keylane/exits.h"

struct tally {
    // As the agents saw it.
    int64_t turns_finished;
    int64_t turns_lost;
    int64_t calls_finished;
    int64_t calls_in_time;   // of those, the ones that ended within the scenario's duration
    int64_t total_call_ms;   // of finished calls, from first asking to the end
    int64_t longest_call_ms; // of any call, finished or not
    int64_t exits[KL_EXIT_COUNT];

    // As the provider saw it.
    int64_t calls_refused; // with a status, an error event, a stall or a break
    int64_t prompt_bytes;  // of the calls that it served
    int64_t cached_bytes;

    int64_t ceiling; // see ceiling.h; 0 where it was not worked out
};

enum figure {
    FIGURE_TURNS_FINISHED,
    FIGURE_TURNS_LOST,
    FIGURE_CALLS,
    FIGURE_OF_CEILING,
    FIGURE_REFUSED,
    FIGURE_CACHED,
    FIGURE_MEAN_CALL,
    FIGURE_LONGEST_CALL,
    FIGURE_COUNT,
};

// NAN where a figure has no meaning, as a share of nothing.
struct figures {
    double values[FIGURE_COUNT];
};

struct figures figures_of(const struct tally *tally);

// Figure by figure, over `count` runs.
struct figures figures_mean(const struct tally *tallies, size_t count);
struct figures figures_worst(const struct tally *tallies, size_t count);

// A table for people, whose first column is `width` wide.
void figures_append_heading(struct buffer *out, int width, const char *title);
void figures_append_row(struct buffer *out, int width, const char *label, struct figures figures);

// The members of a JSON object, without its braces.
void figures_append_json(struct buffer *out, const struct tally *tally);
