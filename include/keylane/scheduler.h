// Who gets which lane, and when. The scheduler does no I/O, reads no clock, calls nothing back and
// holds no secret. It is for one thread.
//
// The host tells it what happened, with the time (`now`: monotonic milliseconds, not negative).
// After any call that takes `now`, the host drains kl_next_action() and sets its one timer to
// kl_next_deadline(). It may call back in while it drains.
//
//     kl_submit -> KL_START -> [kl_report_limits] [kl_report_output] kl_report_result
//                     ^----------------- another attempt ----------------|-> KL_END
//
// A request ends exactly once: when its KL_END is drained, or by kl_cancel(). Either frees the
// ticket. See also watch.h (views and operators), state.h (restarts and clusters) and leases.h.
#pragma once

#include "keylane/exits.h"

struct kl_scheduler;
struct kl_ticket;

#define KL_NEVER INT64_MAX

enum {
    KL_DEFAULT_LANES = 2, // Where learning starts, and what leases count where no cap is set.
    KL_DEFAULT_WAIT_MS = 240000,
    KL_DEFAULT_QUEUE_LIMIT = 16384,
    KL_MAX_POOLS = 64,
    KL_MAX_CANDIDATES = 15,    // Of one pool.
    KL_MAX_NAMED_MODELS = 256, // That requests may be using at once; one more is KL_NO_MEMORY.
    KL_MODEL_NAME_SIZE = 256,  // With the terminator. A longer name is unknown.
    KL_MAX_BILLED_REPLAYS = 3,
    KL_LONGEST_RETRY_AFTER = 59, // SDKs ignore a Retry-After of a minute or more.
};

// ---- Topology. Plain data, which kl_configure() copies. ----

struct kl_options {
    bool failover;        // False: one attempt, no rests.
    int max_attempts;     // Provider calls for one request.
    int rounds;           // Times that a request may go through all keys.
    int64_t wait_ms;      // Time that one request may spend waiting, in all.
    int queue_limit;      // Requests that may wait at once.
    int max_workers;      // Live leases; 0 for no ceiling.
    bool interchangeable; // Any pool's `model` means "auto".
};

#define KL_DEFAULT_OPTIONS                                                                         \
    ((struct kl_options){.failover = true,                                                         \
                         .max_attempts = KL_MAX_ATTEMPTS,                                          \
                         .rounds = 1,                                                              \
                         .wait_ms = KL_DEFAULT_WAIT_MS,                                            \
                         .queue_limit = KL_DEFAULT_QUEUE_LIMIT})

struct kl_names {
    const char *const *names;
    int count;
};

// A pool without keys of its own, such as Ollama, is given as one key with `lanes` 1.
struct kl_pool {
    int number;                 // From 1; gaps are allowed.
    int tier;                   // A higher one serves only while all lower are out of service.
    int64_t context;            // Tokens; 0 if unknown.
    int lanes;                  // Hard cap for each key; 0 to learn without one.
    int requests_per_minute;    // For each key; 0 to learn.
    unsigned apis;              // One bit for each API spoken; the host gives them their meaning.
    const char *model;          // What "auto" gets. NULL: the pool serves any name unchanged.
    struct kl_names candidates; // What "auto" gets next, in order.
    struct kl_names models;     // More names served unchanged; `*` matches any run of characters.
    struct kl_names aliases;    // More names that mean "auto" here; `*` likewise.
    const uint64_t *keys;       // Identities: not 0, and distinct over all pools.
    int key_count;              // 1 to KL_MAX_POOL_KEYS.
};

struct kl_topology {
    struct kl_options options;
    const struct kl_pool *pools;
    int pool_count; // At most KL_MAX_POOLS.
};

// A key's place in the topology that was configured last.
struct kl_place {
    int pool;  // Position in kl_topology.pools.
    int key;   // Position in kl_pool.keys.
    int index; // (pool number - 1) * KL_POOL_STRIDE + key.
    uint64_t identity;
};

// Starts without pools. NULL if memory ran out.
struct kl_scheduler *kl_create(void);
// Also frees all tickets and leases. NULL is allowed.
void kl_destroy(struct kl_scheduler *scheduler);

// May be called at any time. Keys keep their state by identity, calls in flight finish on their old
// key, and waiting requests are routed anew. Returns false, with nothing changed, if the topology
// breaks a bound above or memory ran out.
bool kl_configure(struct kl_scheduler *scheduler, const struct kl_topology *topology, int64_t now);

// ---- Requests ----

enum kl_priority {
    KL_PRIORITY_NORMAL,
    KL_PRIORITY_HIGH,
    KL_PRIORITY_LOW
};

struct kl_request {
    const char *model; // As the caller named it; NULL means "auto".
    unsigned api;      // One bit of kl_pool.apis.
    enum kl_priority priority;
    uint64_t conversation; // A hash that is the same for all its requests; 0 for none.
    uint64_t lease;      // A live lease's id, or 0. It is renewed, and its model replaces `model`.
    uint64_t pinned_key; // The identity of the only key that may serve, or 0.
    bool named_only;     // "auto" and aliases will not do: embeddings of two models do not mix.
    bool incidental;     // Such as counting tokens: it says nothing of how its lease should end.
    void *user;          // Comes back in each action.
};

enum kl_admission {
    KL_ADMITTED,
    KL_UNKNOWN_MODEL,    // No pool serves this name.
    KL_AUTO_UNSET,       // "auto", but no pool has a model.
    KL_NEEDS_NAMED,      // "auto" or an alias, with `named_only`.
    KL_API_UNSPOKEN,     // No pool speaks this API, or none of those that serve the name.
    KL_UNKNOWN_LEASE,    // The lease has ended, or never was.
    KL_UNKNOWN_KEY,      // The pinned key is gone, or does not serve this name and API.
    KL_CLAIM_HELD,       // Leases only.
    KL_NO_WORKER_LANE,   // Leases only: every key is full or resting.
    KL_TOO_MANY_WORKERS, // Leases only: `max_workers` are live.
    KL_NO_MEMORY,
};

// Sets `*ticket` if admitted. A full queue and closed keys are exits, and come as KL_END.
enum kl_admission kl_submit(struct kl_scheduler *scheduler, const struct kl_request *request,
                            int64_t now, struct kl_ticket **ticket);

enum kl_action_type {
    KL_START,
    KL_END
};

struct kl_action {
    enum kl_action_type type;
    struct kl_ticket *ticket; // With KL_END it is already freed: only compare it.
    void *user;
    int attempts; // Provider calls so far, with the one to start.

    // KL_START: call the provider now, and answer with kl_report_result() or kl_cancel().
    struct kl_place place;
    const char *model; // The name to send. Valid until the attempt's result, or a cancel.
    int lanes;         // The most calls that the key may have now, over all gateways.
    // For gateways that want the same lane: the larger should get it. From 0 to 2^50, it stands for
    // the priority, the time waited and a warm cache, and grows until it outranks every priority.
    int64_t urgency;

    // KL_END
    enum kl_exit exit;
    int retry_after;           // Seconds, 1 to 59; 0 where retrying would not help.
    char cause[KL_CAUSE_SIZE]; // Of the refusal behind the exit, for kl_exit_label(); may be empty.
};

// Returns false when there is nothing to do.
bool kl_next_action(struct kl_scheduler *scheduler, struct kl_action *action);

// The attempt has given its first real output, whether or not the caller has been sent it.
void kl_report_output(struct kl_scheduler *scheduler, struct kl_ticket *ticket, int64_t now);

// Rate-limit headers of the attempt's reply, good or bad. Report them before its result.
// Each figure is -1 where the reply did not state it: start from KL_NO_LIMITS.
struct kl_limits {
    int64_t requests_limit;
    int64_t requests_remaining;
    int64_t requests_reset_ms;
    int64_t tokens_remaining;
    int64_t tokens_reset_ms;
};

#define KL_NO_LIMITS ((struct kl_limits){-1, -1, -1, -1, -1})

void kl_report_limits(struct kl_scheduler *scheduler, struct kl_ticket *ticket,
                      const struct kl_limits *limits, int64_t now);

struct kl_result {
    enum kl_kind kind;
    int64_t wait_ms;   // The wait or time to reset that the provider stated; 0 or less for none.
    const char *cause; // "zai code 1305"; may be NULL.
    bool maybe_billed; // It stalled, or broke after output.
    bool unexplained;  // KL_AUTH from a 403 with no other sign: it may be this request's fault.
    bool delivered;    // Output has reached the caller, so a failure ends as stream_broken.
    bool local;        // The host's own trouble, such as no descriptors: no fault of the key.
    bool no_rest;      // The request moves on as `kind` says, but the key is left as it was.
};

// The attempt is over, to the last byte, and its lane is free. KL_START or KL_END follows, now or
// after a wait.
void kl_report_result(struct kl_scheduler *scheduler, struct kl_ticket *ticket,
                      const struct kl_result *result, int64_t now);

// The caller left. Frees the ticket, in whatever state, and its lane, with no strike. No action
// follows for it: its exit is KL_EXIT_CLIENT_GONE.
void kl_cancel(struct kl_scheduler *scheduler, struct kl_ticket *ticket, int64_t now);

// From now on a request that is new or would wait ends as KL_EXIT_SHUTTING_DOWN, as do those that
// wait already. Calls in flight go on, and may still fail over to a free lane.
void kl_shut_down(struct kl_scheduler *scheduler, int64_t now);

// When kl_tick() is next due, or KL_NEVER. An early tick is harmless.
int64_t kl_next_deadline(const struct kl_scheduler *scheduler);
void kl_tick(struct kl_scheduler *scheduler, int64_t now);
