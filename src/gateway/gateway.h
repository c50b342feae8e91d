// The gateway: an HTTP server, the scheduler and an HTTP client on one loop, and the life of each
// request between them. Routes, observers, leases and a cluster attach from outside; it serves
// model calls with none of them.
//
// Whoever changes the scheduler calls gateway_settle() afterwards.
#pragma once

#include "base/list.h"
#include "base/random.h"
#include "config/config.h"
#include "gateway/records.h"
#include "keylane/state.h"
#include "net/client.h"
#include "net/server.h"

// Embed it, and find the outer struct with CONTAINER_OF. Any callback may be NULL.
struct observer {
    struct list link;
    void (*on_notice)(struct observer *observer, const struct kl_notice *notice);
    // Another gateway's news of a key has been taken in, which causes no notice.
    void (*on_import)(struct observer *observer, const struct kl_key_record *record);
    // A name has a new key; see gateway_bind_account(). It may come before its attempt is over.
    void (*on_binding)(struct observer *observer, uint64_t name, uint64_t identity);
    void (*on_attempt)(struct observer *observer, const struct attempt_record *attempt);
    void (*on_request)(struct observer *observer, const struct request_record *request);
    // `gateway->config` and the scheduler's topology are new.
    void (*on_reload)(struct observer *observer);
};

// ---- Sharing lanes with other gateways ----

// An attempt's wish for the lane that the scheduler has picked.
struct lane_claim {
    uint64_t identity;
    int lanes;       // the most calls that the key may have, over all gateways
    int64_t urgency; // as in kl_action
    int64_t since;   // when its request came
    void *pending;   // the arbiter's own
};

// Something that other gateways may already know, and that is awaited.
struct catch_up {
    struct list link; // the arbiter's to list it by; the gateway unlinks it if the caller leaves
    void (*on_done)(struct catch_up *catch_up);
};

struct arbiter {
    // Answer once, now or later, with gateway_lane_granted() or gateway_lane_taken().
    void (*acquire)(struct arbiter *arbiter, struct lane_claim *claim);
    // Follows each acquire that was not answered as taken, also one not yet answered, which then
    // must not be. The claim's memory is gone afterwards. The notices that the attempt's result
    // causes come next, before any further acquire.
    void (*release)(struct arbiter *arbiter, struct lane_claim *claim);
    // Call `on_done`, later and unlinked, once all that was shared before this moment has been
    // taken in, or cannot be. Asked before a lease's token that is unknown here is refused.
    void (*catch_up)(struct arbiter *arbiter, struct catch_up *catch_up);
};

// Both settle the gateway.
void gateway_lane_granted(struct lane_claim *claim);
void gateway_lane_taken(struct lane_claim *claim, int calls_elsewhere);

// ---- Leases ----

// A credential with this opening is a lease's token, and is never taken for anything else.
#define LEASE_TOKEN_PREFIX "kl-lease-"

struct lease_tokens {
    // The live lease that a token opens, or 0.
    uint64_t (*look_up)(struct lease_tokens *tokens, slice token);
};

// ---- The gateway ----

struct gateway {
    // For anyone to read.
    uv_loop_t *loop;
    const struct config *config; // the latest; retain it to keep it past a callback
    struct kl_scheduler *scheduler;
    struct http_server *server;
    struct budget budget;
    bool draining;
    struct buffer reload_refusal; // why the last reload was refused; empty if it was not

    // For whoever provides them to set.
    struct arbiter *arbiter;
    struct lease_tokens *lease_tokens;

    // The rest is the gateway's own.
    struct http_client *client;
    struct list observers;
    struct list route_tables;
    struct list requests;
    struct accounts *accounts;
    struct random ids;
    struct buffer lines; // scratch space for one head
    bool settling;
    bool settle_due;
    uv_timer_t scheduler_timer;
    int64_t scheduler_due;
    uv_timer_t sweep_timer;
    uv_timer_t drain_timer;
    void (*on_drained)(void *context);
    void *drain_context;
};

// Listens at once, and retains `config`. On failure it appends a sentence to `error`; the gateway
// must be closed and freed all the same.
MUST_CHECK bool gateway_open(struct gateway *gateway, uv_loop_t *loop, const struct config *config,
                             struct buffer *error);

// The observer must last until the gateway is freed, or be unlinked with list_remove().
void gateway_observe(struct gateway *gateway, struct observer *observer);

// The scheduler's clock.
static inline int64_t gateway_now(const struct gateway *gateway) {
    return (int64_t)uv_now(gateway->loop);
}

// Hands the scheduler's notices to the observers, carries out its actions and sets its timer.
// Calling it from inside one of those is harmless.
void gateway_settle(struct gateway *gateway);

// Takes in another gateway's news of a key.
void gateway_import_key(struct gateway *gateway, const struct kl_key_record *record);

// Sends later requests that refer to `name` (see attempt_record.bindings) to this key.
void gateway_bind_account(struct gateway *gateway, uint64_t name, uint64_t identity);

// Moves to new settings; calls in flight finish on their old key. False, with `reload_refusal` set
// and nothing else changed, if they are broken or cannot apply without a restart.
MUST_CHECK bool gateway_reload(struct gateway *gateway, const struct config *config);

// Takes no more work, and gives calls in flight DRAIN_SECONDS. Then calls `on_drained`, once.
// Calling it again ends those calls now.
void gateway_drain(struct gateway *gateway, void (*on_drained)(void *context), void *context);

// Ends every request and closes every handle. Free it once the loop has run out.
void gateway_close(struct gateway *gateway);
void gateway_free(struct gateway *gateway);
