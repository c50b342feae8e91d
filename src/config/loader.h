// What the steps of one load share. Private to this folder.
//
// A step takes the variables that it knows; a KEYLANE_ name that no step took is unknown. So each
// setting is named in one place, where it is read.
#pragma once

#include "config/arena.h"
#include "config/config.h"

#define PREFIX "KEYLANE_"
#define LEGACY_PREFIX "TRIOS_QUEEN_WORKER_"

enum {
    MAX_LANES_PER_KEY = 65535,
    MAX_WARNINGS = 100,
    MAX_FILE_LINES = 2 * KL_MAX_POOLS * KL_MAX_POOL_KEYS, // a comment for each of the most keys
};

struct variable {
    const char *name;
    const char *value;     // trimmed
    const char *fault;     // why the value cannot be used, whatever it is for; or NULL
    uint32_t line;         // in the env file; 0 for the environment
    uint32_t earlier_line; // where the file gave it another value first; or 0
    bool malformed;        // its line is, so even the name may be something else
    bool taken;
    uint32_t rank; // of those with one name, the highest counts
};

enum pool_setting {
    POOL_BASE_URL,
    POOL_MESSAGES_URL,
    POOL_RESPONSES_URL,
    POOL_API_KEY,
    POOL_API_KEY_FILE, // the last that is a URL or a key
    POOL_PROVIDER,
    POOL_MODEL,
    POOL_MODEL_CANDIDATES,
    POOL_MODELS,
    POOL_ALIASES,
    POOL_CONTEXT,
    POOL_LANES_PER_KEY,
    POOL_REQUESTS_PER_MINUTE,
    POOL_TIER,
    POOL_SETTING_COUNT,
};

extern const char *const POOL_SETTING_NAMES[POOL_SETTING_COUNT];

// A variable whose name fits the pool grammar.
struct pool_variable {
    const struct variable *variable;
    uint32_t pool;
    enum pool_setting setting;
    uint32_t key_number; // of API_KEY_n; 1 for API_KEY
};

// The variables of one pool.
struct pool_draft {
    uint32_t number;
    const struct variable *settings[POOL_SETTING_COUNT]; // NULL where unset
    const struct pool_variable *keys;                    // API_KEY and its siblings, in order
    size_t key_count;
    const struct well_known_key *well_known; // gives defaults, where the keys are its own
};

struct loader {
    struct config *config;
    struct arena *kept;   // lasts as long as the snapshot
    struct arena scratch; // lasts as long as the load
    struct buffer buffer; // working space

    const char *env_file;       // as it was given; NULL without one
    struct variable *variables; // those that are set, once each, by name
    size_t variable_count;
    struct kl_names known_names; // that were asked for
    size_t warning_count;

    bool legacy;            // the pools are under LEGACY_PREFIX
    uint32_t default_lanes; // pool 1's LANES_PER_KEY
    bool first_pool_is_alone;
    const struct well_known_key *well_known; // that makes pool 1, if any
    struct pool_config *pools; // so far, as many as the snapshot counts; likewise `keys`
    struct key_config *keys;
    uint32_t pool_number; // being read; 0 between pools
    bool pool_broken;
    bool reading_client_setting;
    struct mention **mentions; // of each secret so far; see keys.c
};

static inline void names_add(struct arena *arena, struct kl_names *list, const char *name) {
    const char **names =
        arena_extend(arena, (void *)list->names, (size_t)list->count, sizeof *names);
    names[list->count++] = name;
    list->names = names;
}

static inline const char *pool_variable_name(struct loader *loader, const struct pool_config *pool,
                                             enum pool_setting setting) {
    return arena_printf(&loader->scratch, "%s%s", pool->prefix, POOL_SETTING_NAMES[setting]);
}

// ---- problems.c. `format` completes a sentence that opens with `variable`. ----

// Something is not used, and the rest goes on.
PRINTF_LIKE(3) void warn(struct loader *loader, const char *variable, const char *format, ...);
// While a further pool is read, leaves that pool out. At any other time it is fatal.
PRINTF_LIKE(3) void reject(struct loader *loader, const char *variable, const char *format, ...);
// No problem, but worth knowing.
PRINTF_LIKE(3) void note(struct loader *loader, const char *variable, const char *format, ...);

// ---- variables.c ----

void variables_collect(struct loader *loader, char *const *defaults, char *const *environment,
                       const char *env_file);
// NULL when it is unset. `name` must last as long as the load.
const struct variable *variable_take(struct loader *loader, const char *name);
// As "/etc/keylane/keylane.env line 3".
const char *env_file_place(struct loader *loader, uint32_t line);
// The value as an absolute path: "~/" is HOME, and a relative one starts where it was written.
const char *variable_path(struct loader *loader, const struct variable *variable);
// As text_file_read, and lists the file in the snapshot.
MUST_CHECK const char *read_listed_file(struct loader *loader, const char *path, slice *text);

// ---- values.c. Each takes NULL for a variable that is unset, and rejects a bad value. ----

// False, too, when the variable has a fault.
bool is_usable(struct loader *loader, const struct variable *variable);
uint32_t read_number(struct loader *loader, const struct variable *variable, uint32_t low,
                     uint32_t high, uint32_t fallback);
// Seconds, with any fraction, as milliseconds.
int64_t read_duration(struct loader *loader, const struct variable *variable, int64_t low_ms,
                      int64_t fallback_ms);
MUST_CHECK bool parse_switch(const char *text, bool *is_on);
bool read_switch(struct loader *loader, const struct variable *variable, bool fallback);
// True for `other`; false for `usual`, which is the default.
bool read_either(struct loader *loader, const struct variable *variable, const char *usual,
                 const char *other);
// Drops a leading "Bearer ". Returns why the text cannot be a key or a token, or NULL.
MUST_CHECK const char *credential_fault(slice *text);

// ---- The steps, in order. Each is in the file of its name. ----

void drafts_read(struct loader *loader);
void pool_read(struct loader *loader, const struct pool_draft *draft);
// Appends to `keys`, unless the pool is broken. An Ollama pool has one key, with or without a
// secret.
void keys_read(struct loader *loader, const struct pool_draft *draft, struct pool_config *pool,
               bool is_ollama);
void settings_read(struct loader *loader);
void leftovers_report(struct loader *loader);
