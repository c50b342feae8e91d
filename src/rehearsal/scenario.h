// A scenario: a swarm, the keys that serve it, and the trouble that they meet. It is plain data,
// read from text; the built-in ones are text too. docs/simulator.md describes the format.
#pragma once

#include "base/buffer.h"

enum {
    SCENARIO_MAX_AGENTS = 100000,
    SCENARIO_MAX_SECONDS = 7 * 24 * 3600,
    SCENARIO_MAX_POOLS = 16,
    SCENARIO_MAX_POOL_KEYS = 1024,
    SCENARIO_MAX_CALLS_PER_TURN = 200,
    SCENARIO_MAX_CONDITIONS = 64, // a key keeps those that touch it as the bits of one word
    SCENARIO_MAX_SETTINGS = 32,
    SCENARIO_MAX_TEXT = 256, // of a name, a description or a setting, with its NUL
};

#define NEVER INT64_MAX

// Both ends are included.
struct range {
    int64_t low;
    int64_t high;
};

// So many of a group, or such a share of it.
struct portion {
    int64_t count;
    double share;
};

// What becomes of a call at the provider. Where several could apply, the first of them does.
enum fate {
    FATE_INVALID_KEY,
    FATE_OUT_OF_QUOTA,
    FATE_MODEL_GONE,
    FATE_UNAVAILABLE,
    FATE_OVERLOADED,
    FATE_NO_LANE,
    FATE_OVER_PER_MINUTE,
    // From here on the call is admitted: it gets a 200 and holds a lane until it ends.
    FATE_ERROR_EVENT, // in place of the first text
    FATE_STALLED,     // silent after the opening chunk, until the caller leaves
    FATE_BROKEN,      // the connection dies midway
    FATE_SERVED,
    FATE_COUNT,
};

// One line of limits or trouble: the fate that it deals, how much of it, where and when.
struct condition {
    enum fate fate;
    struct range limit;  // of lanes or calls a minute: each key draws its own from this range
    struct portion dead; // of the keys in scope, for an invalid key or a spent quota
    double chance;       // for each call, for any other fate
    int64_t pool;        // 0 for all
    struct range keys;   // positions in the pool, from 1
    bool first_model;    // it spares the pool's other models
    int64_t from_ms;
    int64_t until_ms; // not included
    int line;
};

// How a provider counts calls against a per-minute limit.
enum window {
    WINDOW_SLIDING, // over the last 60 s
    WINDOW_FIXED,   // since the minute began
    WINDOW_BUCKET,  // against an allowance that refills evenly
};

enum delivery {
    DELIVERY_DEFAULT, // whatever the gateway is set to
    DELIVERY_LIVE,
    DELIVERY_WHOLE,
};

struct scenario {
    char name[SCENARIO_MAX_TEXT];
    char about[SCENARIO_MAX_TEXT];
    int64_t duration_ms;
    int64_t repeat_ms; // the conditions' clock starts again this often; 0 for never

    int64_t agents;
    int64_t calls_per_turn;
    int64_t pause_ms;
    // After a lost turn. Without it one agent on an invalid key would lose ten turns a second.
    int64_t restart_ms;
    int64_t prompt_kib;
    int64_t growth_kib;
    enum delivery delivery;
    struct portion high_priority;
    struct portion low_priority;
    struct portion poisoned; // agents whose prompts draw an overload on every key
    double give_up_chance;

    int64_t pool_keys[SCENARIO_MAX_POOLS];
    size_t pool_count;
    struct range call_ms;
    int64_t latency_ms; // until a refusal, or the opening chunk
    enum window window;
    struct condition conditions[SCENARIO_MAX_CONDITIONS];
    size_t condition_count;

    char settings[SCENARIO_MAX_SETTINGS][SCENARIO_MAX_TEXT]; // NAME=value, for the gateway
    size_t setting_count;
};

// Each of these fills `scenario`, or appends to `error` one line that says why not.
MUST_CHECK bool scenario_parse(struct scenario *scenario, const char *name, slice text,
                               struct buffer *error);
// Takes the name of a built-in scenario, or else the path of a file.
MUST_CHECK bool scenario_load(struct scenario *scenario, const char *name, struct buffer *error);

// NULL past the last.
const char *scenario_builtin_name(size_t index);
// With commas between them.
void scenario_append_builtin_names(struct buffer *out);
// Appends the text of a built-in scenario; false if there is none of that name.
MUST_CHECK bool scenario_builtin_text(const char *name, struct buffer *text);

static inline int64_t portion_of(struct portion portion, int64_t total) {
    return MIN(total, portion.count + (int64_t)(portion.share * (double)total + 0.5));
}
