// Where scenarios come from: the built-in texts, and users' files.
#include "rehearsal/scenario.h"

#include "config/text_file.h"
#include "rehearsal/memory.h"

static const char COMMON_TEXT[] = "# The agents\n"
                                  "calls-per-turn 6\n"
                                  "pause 50ms\n"
                                  "restart 5s  # after a lost turn\n"
                                  "prompt-kb 8\n"
                                  "growth-kb 2\n"
                                  "\n"
                                  "# The providers\n"
                                  "keys 24, 10  # in pool 1, in pool 2\n"
                                  "call-time 0.75s-2.25s\n"
                                  "latency 50ms\n";

#define TWO_LANES_AND_TOLD_SO "lanes 2\nset KEYLANE_LANES_PER_KEY=2\n"

static const struct builtin {
    const char *name;
    const char *about;
    int agents;
    const char *duration;
    const char *trouble;
} BUILTINS[] = {
    {"incident", "Dead keys, and outages of both pools that overlap", 32, "36s",
     TWO_LANES_AND_TOLD_SO "out-of-quota 12%  # 4 of 34 keys\n"
                           "invalid 3%        # 1 of 34\n"
                           "overloaded pool 1 from 6s to 15s\n"
                           "unavailable pool 2 from 12s to 19s\n"
                           "overloaded pool 1 from 25s to 28s\n"},
    {"saturated", "More agents than lanes", 100, "36s", TWO_LANES_AND_TOLD_SO},
    {"unknown-limits", "Keys carry 1 to 4 calls, and the gateway is not told", 130, "36s",
     "lanes 1-4\n"},
    {"flaky", "Three calls in ten fail at random", 32, "36s",
     TWO_LANES_AND_TOLD_SO "overloaded 25%\nerror-event 5%\n"},
    {"broken-streams", "One stream in twenty dies midway; agents ask for whole delivery", 32, "36s",
     TWO_LANES_AND_TOLD_SO "broken 5%\ndelivery whole\n"},
    {"long-outage", "Both pools are down for three minutes", 32, "5m",
     TWO_LANES_AND_TOLD_SO "overloaded pool 1 from 20s to 200s\n"
                           "unavailable pool 2 from 20s to 200s\n"},
    {"per-minute", "Keys allow 40 calls a minute, and the gateway is not told", 200, "30m",
     TWO_LANES_AND_TOLD_SO "per-minute 40\nwindow sliding\n"},
};

const char *scenario_builtin_name(size_t index) {
    return index < COUNT_OF(BUILTINS) ? BUILTINS[index].name : NULL;
}

void scenario_append_builtin_names(struct buffer *out) {
    for (size_t i = 0; i < COUNT_OF(BUILTINS); i++)
        buffer_printf(out, "%s%s", i ? ", " : "", BUILTINS[i].name);
}

bool scenario_builtin_text(const char *name, struct buffer *text) {
    for (size_t i = 0; i < COUNT_OF(BUILTINS); i++) {
        const struct builtin *builtin = &BUILTINS[i];
        if (strcmp(builtin->name, name) != 0)
            continue;
        buffer_printf(text, "about %s\nagents %d\nduration %s\n\n%s\n# Limits and trouble\n%s",
                      builtin->about, builtin->agents, builtin->duration, COMMON_TEXT,
                      builtin->trouble);
        return true;
    }
    return false;
}

static bool load_file(struct scenario *scenario, const char *path, struct arena *arena,
                      struct buffer *error) {
    SCOPED_BUFFER(content);
    slice text = {0};
    const char *failure = text_file_read(arena, &content, path, &text);
    if (!failure)
        return scenario_parse(scenario, path, text, error);
    buffer_printf(error, "%s: %s. The built-in scenarios are ", path, failure);
    scenario_append_builtin_names(error);
    return false;
}

bool scenario_load(struct scenario *scenario, const char *name, struct buffer *error) {
    SCOPED_BUFFER(text);
    if (scenario_builtin_text(name, &text))
        return scenario_parse(scenario, name, buffer_slice(&text), error);
    jmp_buf out_of_memory;
    if (setjmp(out_of_memory))
        exit_out_of_memory();
    SCOPED(arena_free) struct arena arena = {.out_of_memory = &out_of_memory};
    return load_file(scenario, name, &arena, error);
}
