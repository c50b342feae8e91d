#include "cli/status_report.h"

#include "cli/terminal.h"
#include "keylane/watch.h"

#include <time.h>

enum {
    MAX_RUNS_SHOWN = 8, // of a group's indexes
    MAX_LOST_SHOWN = 5,
};

static void set_colour(struct buffer *out, enum colour which) {
    buffer_append(out, slice_of(colour(stdout, which)));
}

static void append_coloured(struct buffer *out, enum colour which, const char *text) {
    set_colour(out, which);
    remote_append_printable(out, text);
    set_colour(out, COLOUR_RESET);
}

static void append_heading(struct buffer *out, const char *text) {
    buffer_append(out, SLICE("\n"));
    append_coloured(out, COLOUR_BOLD, text);
    buffer_append(out, SLICE("\n"));
}

// Fills with spaces what has been appended since `start`, and adds at least one.
static void pad(struct buffer *out, size_t start, int width) {
    buffer_printf(out, "%*s", MAX(width - (int)(out->size - start), 1), "");
}

static void append_cell(struct buffer *out, const char *text, int width) {
    size_t start = out->size;
    remote_append_printable(out, text);
    pad(out, start, width);
}

static bool flag(const json_t *object, const char *name) {
    return json_is_true(json_object_get(object, name));
}

static void append_verdict(struct buffer *out, const json_t *overview) {
    if (flag(overview, "draining"))
        append_coloured(out, COLOUR_YELLOW, "Shutting down. ");
    else if (!flag(overview, "ready"))
        append_coloured(out, COLOUR_RED, "No key can serve. ");
    if (remote_number(json_object_get(overview, "last_5_minutes"), "lost") > 0)
        append_coloured(out, COLOUR_RED, "Requests were lost in the last 5 minutes.");
    else
        append_coloured(out, COLOUR_GREEN, "No request was lost in the last 5 minutes.");
    buffer_printf(out,
                  "\nKeys ready: %lld of %lld. In flight: %lld. Waiting: %lld. Leases: %lld.\n",
                  remote_number(json_object_get(overview, "keys"), "ready"),
                  remote_number(json_object_get(overview, "capacity"), "credentials"),
                  remote_number(overview, "in_flight"), remote_number(overview, "waiting"),
                  remote_number(overview, "leases"));
}

static void append_warnings(struct buffer *out, const json_t *overview) {
    const json_t *warning;
    size_t warning_at;
    json_array_foreach (json_object_get(overview, "warnings"), warning_at, warning) {
        append_coloured(out, COLOUR_YELLOW, remote_text(warning, "topic"));
        buffer_append(out, SLICE(": "));
        remote_append_printable(out, remote_text(warning, "message"));
        buffer_append(out, SLICE("\n"));
    }
}

static void append_period(struct buffer *out, const char *name, const json_t *period) {
    buffer_printf(out, "%-15s %9lld %9lld %9lld %9lld %9lld", name,
                  remote_number(period, "finished"), remote_number(period, "saved"),
                  remote_number(period, "lost"), remote_number(period, "rejected"),
                  remote_number(period, "left"));
    double input = (double)remote_number(period, "input_tokens");
    if (input > 0)
        buffer_printf(out, " %7.0f%%\n",
                      100 * (double)remote_number(period, "cached_tokens") / input);
    else
        buffer_printf(out, " %8s\n", "-");
}

static void append_requests(struct buffer *out, const json_t *overview) {
    append_heading(out,
                   "REQUESTS         FINISHED     SAVED      LOST  REJECTED      LEFT   CACHED");
    append_period(out, "last 5 minutes", json_object_get(overview, "last_5_minutes"));
    append_period(out, "last hour", json_object_get(overview, "last_hour"));
    append_period(out, "since the start", json_object_get(overview, "since_start"));
}

static void append_closed_models(struct buffer *out, const json_t *pool) {
    const json_t *model;
    size_t model_at;
    json_array_foreach (json_object_get(pool, "closed_models"), model_at, model) {
        append_coloured(out, COLOUR_YELLOW, "      closed for overload: ");
        remote_append_printable(out, remote_text(model, "name"));
        buffer_printf(out, ", next trial in %lld s\n", remote_number(model, "trial_seconds"));
    }
}

static void append_pools(struct buffer *out, const json_t *overview) {
    append_heading(out, "POOL  READY RESTING QUOTA INVALID DISABLED  CALLS  LANES  MODEL");
    static const int WIDTHS[KL_KEY_STATE_COUNT] = {6, 7, 5, 7, 8};
    const json_t *pool;
    size_t pool_at;
    json_array_foreach (json_object_get(overview, "pools"), pool_at, pool) {
        buffer_printf(out, "%-4lld", remote_number(pool, "number"));
        for (enum kl_key_state state = 0; (int)state < KL_KEY_STATE_COUNT; state++)
            buffer_printf(out, " %*lld", WIDTHS[state],
                          remote_number(json_object_get(pool, "keys"), kl_key_state_name(state)));
        buffer_printf(out, " %6lld %6lld  ", remote_number(pool, "in_flight"),
                      remote_number(pool, "ready_lanes"));
        const char *model = remote_text(pool, "model");
        remote_append_printable(out, *model ? model : "any");
        buffer_append(out, SLICE(" at "));
        remote_append_printable(out, remote_text(pool, "host"));
        buffer_append(out, SLICE("\n"));
        append_closed_models(out, pool);
    }
}

// As "0-3,7".
static void append_runs(struct buffer *out, const json_t *indexes) {
    size_t count = json_array_size(indexes);
    size_t at = 0;
    for (int runs = 0; at < count && runs < MAX_RUNS_SHOWN; runs++) {
        long long first = json_integer_value(json_array_get(indexes, at));
        long long last = first;
        while (++at < count && json_integer_value(json_array_get(indexes, at)) - 1 == last)
            last++;
        buffer_printf(out, "%s%lld", runs ? "," : "", first);
        if (last > first)
            buffer_printf(out, "-%lld", last);
    }
    if (at < count)
        buffer_printf(out, " and %zu more", count - at);
}

// As "29:41-29:58 (03:42:10)", with the local time at which the last is back.
static void append_return(struct buffer *out, const json_t *group) {
    long long shortest = remote_number(group, "shortest_rest_seconds");
    long long longest = remote_number(group, "longest_rest_seconds");
    if (shortest < longest)
        buffer_printf(out, "%lld:%02lld-", shortest / 60, shortest % 60);
    time_t back = time(NULL) + (time_t)longest;
    struct tm local = {0};
    localtime_r(&back, &local);
    buffer_printf(out, "%lld:%02lld (%02d:%02d:%02d)", longest / 60, longest % 60, local.tm_hour,
                  local.tm_min, local.tm_sec);
}

static void append_group(struct buffer *out, const json_t *pool, const json_t *group) {
    const char *state = remote_text(group, "state");
    bool is_disabled = strcmp(state, "disabled") == 0;
    buffer_printf(out, "%-6lld", remote_number(pool, "number"));
    set_colour(out, is_disabled || strcmp(state, "resting") == 0 ? COLOUR_YELLOW : COLOUR_RED);
    append_cell(out, state, 10);
    set_colour(out, COLOUR_RESET);
    append_cell(out, is_disabled ? "an operator" : remote_text(group, "cause"), 22);
    size_t start = out->size;
    if (is_disabled)
        buffer_append(out, SLICE("when enabled"));
    else
        append_return(out, group);
    pad(out, start, 24);
    append_runs(out, json_object_get(group, "indexes"));
    buffer_append(out, SLICE("\n"));
}

static void append_keys_out(struct buffer *out, const json_t *overview) {
    const json_t *pool;
    size_t pool_at;
    const json_t *group;
    size_t group_at;
    size_t rows = 0;
    json_array_foreach (json_object_get(overview, "pools"), pool_at, pool) {
        json_array_foreach (json_object_get(pool, "out"), group_at, group) {
            if (rows++ == 0)
                append_heading(out, "POOL  OUT       WHY                   BACK IN (AT)            "
                                    "KEY INDEXES");
            append_group(out, pool, group);
        }
    }
}

static void append_lost(struct buffer *out, const json_t *overview) {
    const json_t *request;
    size_t request_at;
    json_array_foreach (json_object_get(overview, "lost"), request_at, request) {
        if (request_at == MAX_LOST_SHOWN)
            break;
        if (request_at == 0)
            append_heading(out, "LOST AT                   REQUEST               WHY");
        append_cell(out, remote_text(request, "at"), 26);
        append_cell(out, remote_text(request, "id"), 22);
        remote_append_printable(out, remote_text(request, "label"));
        buffer_append(out, SLICE("\n"));
    }
}

static void append_members(struct buffer *out, const json_t *overview) {
    const json_t *member;
    size_t member_at;
    json_array_foreach (json_object_get(json_object_get(overview, "cluster"), "members"), member_at,
                        member) {
        if (member_at == 0)
            append_heading(out, "CLUSTER");
        remote_append_printable(out, remote_text(member, "name"));
        buffer_append(out, flag(member, "away") ? SLICE(" (away)") : SLICE(""));
        buffer_append(out, flag(member, "self") ? SLICE(" (this gateway)\n") : SLICE("\n"));
    }
}

void status_report(const json_t *overview, struct buffer *out) {
    append_verdict(out, overview);
    append_warnings(out, overview);
    append_keys_out(out, overview);
    append_pools(out, overview);
    append_requests(out, overview);
    append_lost(out, overview);
    append_members(out, overview);
}
