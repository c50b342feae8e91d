#include "cli/demo_view.h"

#include "base/json.h"
#include "cli/scenario_options.h"
#include "cli/terminal.h"
#include "rehearsal/fake_provider.h"

#include <inttypes.h>

enum {
    PROGRESS_ROWS = 12,
    SHORTEST_ROW_MS = 1000,
    LONGEST_ROW_MS = 15000,
    LABEL_WIDTH = 12,
};

static const struct {
    const char *json_name;
    const char *label;
    const char *meaning;
} SIDES[SIDE_COUNT] = {
    [SIDE_PINNED] = {"pinned", "no gateway",
                     "each agent is pinned to one key, and its SDK retries that key twice"},
    [SIDE_FAILOVER_OFF] = {"failover_off", "failover off",
                           "keylane shares the keys out, but passes every refusal on"},
    [SIDE_FAILOVER_ON] = {"failover_on", "failover on",
                          "keylane takes a refused call to another key, model or pool"},
};

static void append_invitation(struct buffer *out, const char *address) {
    buffer_printf(out,
                  "Dashboard: http://%s/\n"
                  "Try a call:\n"
                  "  curl -i http://%s/v1/chat/completions -H 'content-type: application/json' -d "
                  "'{\"model\":\"auto\",\"stream\":true,\"messages\":[{\"role\":\"user\","
                  "\"content\":\"Hello\"}]}'\n",
                  address, address);
}

bool demo_view_opening(const struct demo_view *view) {
    SCOPED_BUFFER(out);
    if (view->lasting_address)
        append_invitation(&out, view->lasting_address);
    if (view->is_json)
        return fprintf(stderr, "%.*s", SLICE_ARGS(buffer_slice(&out))) >= 0;
    if (out.size)
        buffer_append(&out, SLICE("\n"));
    scenario_append_title(&out, view->scenario, view->config, view->seed);
    buffer_printf(&out, "Real sockets and fake providers, three ways at once:\n");
    for (size_t side = 0; side < SIDE_COUNT; side++)
        buffer_printf(&out, "  %-*s  %s\n", LABEL_WIDTH, SIDES[side].label, SIDES[side].meaning);
    buffer_append(&out, SLICE("\n     "));
    for (size_t side = 0; side < SIDE_COUNT; side++)
        buffer_printf(&out, "  %*s", LABEL_WIDTH, SIDES[side].label);
    buffer_append(&out, SLICE("\nturns"));
    for (size_t side = 0; side < SIDE_COUNT; side++)
        buffer_printf(&out, "  %6s %5s", "done", "lost");
    buffer_append(&out, SLICE("  in trouble\n"));
    return print_buffer(&out);
}

// The pools under trouble that comes and goes. What lasts the whole run is in the title.
static void append_trouble(struct buffer *out, const struct scenario *scenario, int64_t at_ms) {
    const char *lead = "  ";
    for (size_t i = 0; i < scenario->condition_count; i++) {
        const struct condition *condition = &scenario->conditions[i];
        if ((condition->from_ms == 0 && condition->until_ms == NEVER) ||
            !condition_is_active(scenario, condition, at_ms))
            continue;
        if (condition->pool)
            buffer_printf(out, "%spool %" PRId64, lead, condition->pool);
        else
            buffer_printf(out, "%sall pools", lead);
        lead = ", ";
    }
}

// The row of the moment just before `now_ms`.
static void append_progress(struct buffer *out, const struct demo_view *view, int64_t now_ms,
                            FILE *stream) {
    buffer_printf(out, "%4" PRId64 "s", now_ms / 1000);
    for (size_t side = 0; side < SIDE_COUNT; side++) {
        const struct tally *tally = view->tallies[side];
        buffer_printf(out, "  %6" PRId64 " %s%5" PRId64 "%s", tally->turns_finished,
                      colour(stream, tally->turns_lost ? COLOUR_RED : COLOUR_GREEN),
                      tally->turns_lost, colour(stream, COLOUR_RESET));
    }
    append_trouble(out, view->scenario, now_ms - 1);
}

bool demo_view_progress(struct demo_view *view, int64_t now_ms) {
    int64_t row_ms = view->scenario->duration_ms / PROGRESS_ROWS / 1000 * 1000;
    int64_t due_ms = (view->rows + 1) * MIN(MAX(row_ms, SHORTEST_ROW_MS), LONGEST_ROW_MS);
    SCOPED_BUFFER(row);
    if (view->is_json || now_ms < due_ms) {
        append_progress(&row, view, now_ms, stderr);
        progress_show("%.*s", SLICE_ARGS(buffer_slice(&row)));
        return true;
    }
    view->rows++;
    progress_clear();
    append_progress(&row, view, due_ms, stdout);
    buffer_append(&row, SLICE("\n"));
    return print_buffer(&row);
}

static void append_json(struct buffer *out, const struct demo_view *view) {
    buffer_append(out, SLICE("{"));
    scenario_append_json(out, view->scenario, view->config, view->seed);
    for (size_t side = 0; side < SIDE_COUNT; side++) {
        json_name(out, SIDES[side].json_name);
        json_open(out, ELEMENT, '{');
        figures_append_json(out, view->tallies[side]);
        json_close(out, '}');
    }
    buffer_append(out, SLICE("}\n"));
}

static void append_table(struct buffer *out, const struct demo_view *view) {
    buffer_append(out, SLICE("\n"));
    figures_append_heading(out, LABEL_WIDTH, "");
    for (size_t side = 0; side < SIDE_COUNT; side++)
        figures_append_row(out, LABEL_WIDTH, SIDES[side].label, figures_of(view->tallies[side]));
    buffer_printf(
        out, "\nThe ceiling is what a scheduler that knew every fault in advance would finish.\n");
    if (!view->lasting_address)
        return;
    buffer_printf(
        out,
        "\nThe gateway with failover on stays up, and the trouble repeats. Ctrl-C stops it.\n");
    append_invitation(out, view->lasting_address);
}

bool demo_view_results(const struct demo_view *view) {
    SCOPED_BUFFER(out);
    progress_clear();
    (view->is_json ? append_json : append_table)(&out, view);
    return print_buffer(&out);
}
