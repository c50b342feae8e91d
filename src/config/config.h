// The settings, as one snapshot that never changes once it is loaded. A reload makes another, and
// whoever still uses the old one holds a reference to it; every pointer below lasts that long.
//
// Loading reads only the environment that it is handed and the files that this names, so any
// thread may do it. It always yields a snapshot: what is wrong is listed in `problems`, a bad
// value leaves its default, and a broken pool is left out.
#pragma once

#include "base/log.h"
#include "base/secret.h"
#include "config/arena.h"
#include "config/url.h"
#include "keylane/scheduler.h"
#include "providers/profile.h"

#include <stdatomic.h>

// Where a pool speaks one API.
struct endpoint {
    const char *text; // the full URL; NULL when the pool does not speak this API
    struct url url;   // http or https, with no user or password
};

struct pool_config;

struct key_config {
    const struct pool_config *pool;
    const struct secret *secret; // NULL for the one lane of a pool that needs no key
    uint32_t index;              // durable: (pool number - 1) * 10000 + position
    uint32_t position;           // from 0 within the pool; people are shown position + 1
    const char *variable;        // as "KEYLANE_API_KEY_2", or "KEYLANE_API_KEY_FILE line 7"
    // Of BASE_URL and the secret: the same in every snapshot that holds this key. It has no salt,
    // so it stays in memory.
    uint64_t identity;
};

struct pool_config {
    uint32_t number;    // from 1
    const char *prefix; // of its variables, as "KEYLANE_POOL_2_", for messages that name one
    enum provider provider;
    struct endpoint base; // BASE_URL, without a trailing slash
    struct endpoint endpoints[API_COUNT];

    const char *model;          // what `auto` gets; NULL: pool 1 serves any name unchanged
    struct kl_names candidates; // MODEL_CANDIDATES, without `model` and without repeats
    struct kl_names models;     // patterns that are served unchanged
    struct kl_names aliases;    // patterns that mean `auto` here

    uint32_t context;             // tokens; 0: unknown
    uint32_t lanes_per_key;       // a hard cap, pool 1's where it has none itself; 0: learn
    uint32_t requests_per_minute; // 0: learn
    uint32_t tier;                // from 1

    const struct key_config *keys; // a run of config.keys; never empty
    size_t key_count;
};

enum stream_mode {
    STREAM_LIVE,
    STREAM_WHOLE,
};

enum log_requests {
    LOG_REQUESTS_FAILED,
    LOG_REQUESTS_ALL,
};

struct settings {
    struct listen_address listen;
    const struct secret *token; // NULL where unset, like admin_token
    const struct secret *admin_token;

    bool failover;
    uint32_t max_attempts;
    uint32_t rounds;
    int64_t wait_ms;
    int64_t stall_ms;
    int64_t keepalive_ms;
    int64_t drain_ms;
    enum stream_mode stream;

    uint32_t max_workers; // 0: no ceiling
    uint32_t max_connections;
    uint32_t max_queue;
    size_t max_held_bytes;

    const char *state_path; // absolute; NULL when STATE is off, or unset while the port is 0
    int64_t ledger_age_ms;
    size_t ledger_bytes;
    const struct url *redis; // NULL where unset. It may hold a password: see url_append_public

    enum log_format log_format;
    enum log_requests log_requests;

    const struct url *https_proxy; // NULL where unset. It may hold a password too
    const char *https_proxy_text;  // the same as one URL; "" where unset
    const char *no_proxy;          // as it was written; "" where unset
    const char *trusted_file;      // SSL_CERT_FILE as an absolute path; NULL where unset
};

// Exactly what /status and `keylane check` show.
struct capacity {
    uint32_t credentials;
    uint32_t lanes_per_credential; // the smallest of any pool
    uint32_t effective;            // their product, bounded by MAX_WORKERS
};

// Neither text ever holds a value, nor any character that a terminal would act on.
struct problem {
    const char
        *variable; // or a place, as ".env line 3", where there is no name that is safe to show
    const char *message; // a whole sentence that opens with `variable`
    uint32_t pool;       // the number of the pool that it concerns, or 0
    bool fatal;          // `serve` does not start, and a reload keeps the old settings
    // Also fatal to a command that only talks to a running gateway: it concerns the env file,
    // LISTEN or a token.
    bool stops_clients;
};

struct config {
    struct settings settings;

    const struct pool_config *pools; // those that can serve, by rising number
    size_t pool_count;
    const struct key_config *keys; // pool by pool, so by rising index
    size_t key_count;
    struct capacity capacity;
    // Ready for kl_configure, with pools and keys in the same order. An API's bit is 1 << api.
    struct kl_topology topology;

    const struct problem *problems;
    size_t problem_count;
    bool fatal;            // some problem is. Otherwise there is at least one pool
    struct kl_names notes; // sentences on what is allowed but may surprise, such as a repeated key

    // The env file and the key files as absolute paths, also those that could not be read.
    struct kl_names files;

    // The rest is the loader's own.
    atomic_size_t references;
    struct arena arena;
    const struct identity_entry *identities;
};

// `environment` is "NAME=value" strings up to a NULL, as `environ` is. It wins over `env_file`,
// which may be NULL. Nothing is borrowed from either. The result has one reference, and is NULL
// only when memory is out.
MUST_CHECK const struct config *config_load(char *const *environment, const char *env_file);

// The same, on top of `defaults`: a list like `environment`, or NULL, over which both others win.
MUST_CHECK const struct config *config_load_over(char *const *defaults, char *const *environment,
                                                 const char *env_file);

// Any thread may call these. config_release takes NULL.
const struct config *config_retain(const struct config *config);
void config_release(const struct config *config);

static inline void config_release_at(const struct config **config) {
    config_release(*config);
}

// Declares a reference that is released when it leaves its scope.
#define SCOPED_CONFIG(name) SCOPED(config_release_at) const struct config *name

static inline const struct key_config *config_key_at(const struct config *config,
                                                     struct kl_place place) {
    return &config->pools[place.pool].keys[place.key];
}

// NULL when there is no such key. Each takes logarithmic time.
const struct key_config *config_key_by_index(const struct config *config, uint64_t index);
const struct key_config *config_key_by_identity(const struct config *config, uint64_t identity);

// Appends the table of pools and the capacity, in lines, as `serve` and `check` show them.
void config_append_summary(const struct config *config, struct buffer *out);
