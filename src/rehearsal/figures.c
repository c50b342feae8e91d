#include "rehearsal/figures.h"

#include "base/json.h"

#include <math.h>

static const struct column {
    const char *json_name;
    const char *heading[2];
    const char *unit;
    int decimals;
    bool more_is_better;
} COLUMNS[FIGURE_COUNT] = {
    [FIGURE_TURNS_FINISHED] = {"turns_finished", {"turns", "finished"}, "", 0, true},
    [FIGURE_TURNS_LOST] = {"turns_lost", {"turns", "lost"}, "", 0, false},
    [FIGURE_CALLS] = {"calls_finished", {"calls", "finished"}, "", 0, true},
    [FIGURE_OF_CEILING] = {"of_ceiling_percent", {"of", "ceiling"}, "%", 1, true},
    [FIGURE_REFUSED] = {"refused_per_100", {"refused", "per 100"}, "", 1, false},
    [FIGURE_CACHED] = {"cached_percent", {"prompt", "cached"}, "%", 1, true},
    [FIGURE_MEAN_CALL] = {"mean_call_seconds", {"mean", "call"}, "s", 1, false},
    [FIGURE_LONGEST_CALL] = {"longest_call_seconds", {"longest", "call"}, "s", 1, false},
};

static double ratio(int64_t part, int64_t whole) {
    return whole ? (double)part / (double)whole : NAN;
}

struct figures figures_of(const struct tally *tally) {
    return (struct figures){{
        [FIGURE_TURNS_FINISHED] = (double)tally->turns_finished,
        [FIGURE_TURNS_LOST] = (double)tally->turns_lost,
        [FIGURE_CALLS] = (double)tally->calls_in_time,
        [FIGURE_OF_CEILING] = 100 * ratio(tally->calls_in_time, tally->ceiling),
        [FIGURE_REFUSED] = 100 * ratio(tally->calls_refused, tally->calls_finished),
        [FIGURE_CACHED] = 100 * ratio(tally->cached_bytes, tally->prompt_bytes),
        [FIGURE_MEAN_CALL] = ratio(tally->total_call_ms, tally->calls_finished) / 1000,
        [FIGURE_LONGEST_CALL] = (double)tally->longest_call_ms / 1000,
    }};
}

struct figures figures_mean(const struct tally *tallies, size_t count) {
    struct figures mean = {0};
    for (size_t run = 0; run < count; run++) {
        struct figures figures = figures_of(&tallies[run]);
        for (size_t i = 0; i < FIGURE_COUNT; i++)
            mean.values[i] += figures.values[i] / (double)count;
    }
    return mean;
}

struct figures figures_worst(const struct tally *tallies, size_t count) {
    struct figures worst = figures_of(&tallies[0]);
    for (size_t run = 1; run < count; run++) {
        struct figures figures = figures_of(&tallies[run]);
        for (size_t i = 0; i < FIGURE_COUNT; i++)
            worst.values[i] =
                (COLUMNS[i].more_is_better ? fmin : fmax)(worst.values[i], figures.values[i]);
    }
    return worst;
}

static int width_of(const struct column *column) {
    return (int)MAX(strlen(column->heading[0]), MAX(strlen(column->heading[1]), 5));
}

void figures_append_heading(struct buffer *out, int width, const char *title) {
    for (size_t line = 0; line < 2; line++) {
        buffer_printf(out, "%-*s", width, line ? title : "");
        for (size_t i = 0; i < FIGURE_COUNT; i++)
            buffer_printf(out, "  %*s", width_of(&COLUMNS[i]), COLUMNS[i].heading[line]);
        buffer_append(out, SLICE("\n"));
    }
}

void figures_append_row(struct buffer *out, int width, const char *label, struct figures figures) {
    buffer_printf(out, "%-*s", width, label);
    for (size_t i = 0; i < FIGURE_COUNT; i++) {
        const struct column *column = &COLUMNS[i];
        double value = figures.values[i];
        // A mean of 0.2 lost turns must not read as none.
        int decimals = value > 0 && value < 1 ? 1 : column->decimals;
        char cell[32] = "-";
        if (!isnan(value))
            snprintf(cell, sizeof cell, "%.*f%s", decimals, value, column->unit);
        buffer_printf(out, "  %*s", width_of(column), cell);
    }
    buffer_append(out, SLICE("\n"));
}

void figures_append_json(struct buffer *out, const struct tally *tally) {
    struct figures figures = figures_of(tally);
    for (size_t i = 0; i < FIGURE_COUNT; i++) {
        json_name(out, COLUMNS[i].json_name);
        if (isnan(figures.values[i]))
            json_nothing(out, ELEMENT);
        else
            buffer_printf(out, "%.*f", COLUMNS[i].decimals ? 3 : 0, figures.values[i]);
    }
    json_whole(out, MEMBER("ceiling_calls"), (uint64_t)tally->ceiling);
    json_whole(out, MEMBER("calls_refused"), (uint64_t)tally->calls_refused);
    json_open(out, MEMBER("exits"), '{');
    for (enum kl_exit exit = 0; (int)exit < KL_EXIT_COUNT; exit++) {
        if (tally->exits[exit] == 0)
            continue;
        json_name(out, kl_exit_name(exit));
        json_whole(out, ELEMENT, (uint64_t)tally->exits[exit]);
    }
    json_close(out, '}');
}
