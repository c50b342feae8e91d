// One model call's life, shared among the files that play its parts:
//
//     request.c   takes it in, hands it to the scheduler, and ends it
//     attempt.c   one call to a provider: its lane, its start, its result
//     relay.c     what becomes of the provider's bytes: held, passed on or judged
//     delivery.c  everything that the caller is sent
//
// A request owns its attempt, and borrows the caller's exchange and the provider's call. Only
// request_end() frees it, and first detaches everything that could call back. Functions here leave
// `settle_due` set rather than settle, so a request never vanishes under one that goes on using it;
// the loop's callbacks settle as their last step.
#pragma once

#include "gateway/gateway.h"
#include "providers/reply.h"
#include "providers/request.h"

// Starts zeroed for each call to a provider.
struct attempt {
    const struct config *config; // holds `key`; NULL while there is no attempt
    const struct key_config *key;
    const char *model;
    struct lane_claim claim;
    struct arbiter *arbiter; // that holds the claim, if any

    struct http_call *call; // NULL until the lane is ours
    struct buffer model_json;
    int64_t started;
    int64_t first_output; // 0 until there is some
    int64_t deadline;     // for the next progress
    bool paused;          // the caller is slow, so the provider's silence is not its own

    int status; // 0 until the reply's head
    struct reply reply;
    struct buffer content_type; // a header line, like those in `relayed`
    struct buffer relayed;
    struct buffer held;       // what the caller has not been sent yet
    struct buffer unreleased; // with failover off: what the reader has kept back
    size_t budget_share;
};

// The last `context` or `request` refusal, with the key scrubbed: it may be how the request ends.
struct rejection {
    int status;
    struct buffer content_type;
    struct buffer body;
    struct buffer message;
};

enum caller_stage {
    CALLER_WAITING,    // has heard nothing
    CALLER_KEPT_ALIVE, // has a 200 and keep-alives, but nothing of any attempt
    CALLER_SERVED,     // has output, so there is no failing over
};

struct request {
    struct list link;
    struct gateway *gateway;
    const struct config *config;    // the settings that it started with
    struct http_exchange *exchange; // NULL once the caller is answered or gone
    struct kl_ticket *ticket;       // NULL while the scheduler does not hold it
    struct kl_request asked;
    struct request_scan scan;
    bool whole;         // hold a stream until it has ended well
    bool lacks_binding; // it refers to something whose key was not known when it came

    enum caller_stage stage;
    bool gets_events; // its reply has begun as an event stream
    slice keepalive;
    int64_t keepalive_gap; // the silence after which it gets a keep-alive
    int64_t heard_at;

    int64_t arrived;
    struct request_record record;
    struct buffer attempts; // of struct attempt_record
    size_t misrouted;       // attempts whose 404 may have been about the URL, and so rested nothing
    struct attempt attempt;
    struct rejection rejection;
};

// How a request ends.
struct ending {
    enum kl_exit exit;
    const char *cause; // for the label; may be NULL
    int retry_after;
    // For a refusal of our own, in place of what the exit implies.
    int status;
    slice message;
};

// Calls `observer->event(observer, ...)` on each observer that has it.
#define TELL_OBSERVERS(gateway, event, ...)                                                        \
    LIST_EACH (each, &(gateway)->observers) {                                                      \
        struct observer *observer = CONTAINER_OF(each, struct observer, link);                     \
        if (observer->event)                                                                       \
            observer->event(observer, ##__VA_ARGS__);                                              \
    }

// ---- request.c ----

void request_begin(struct gateway *gateway, struct http_exchange *exchange, enum api api,
                   uint64_t lease);
// Ends a call that the server would not take.
void request_refuse(struct gateway *gateway, struct http_exchange *exchange, enum api api,
                    uint64_t lease, int status, const char *reason);
// Another gateway's word of the key that it refers to may come after the request, but comes before
// its first lane. If so, this gives that lane up, submits it again for that key, and returns true.
bool request_follow_late_binding(struct request *request);
void request_act(struct request *request, const struct kl_action *action);
// Looks at its deadlines. It stays alive.
void request_sweep(struct request *request);
void request_end(struct request *request, struct ending ending);

// ---- attempt.c ----

void attempt_start(struct request *request, const struct kl_action *action);
void attempt_note_output(struct request *request);
// Frees the lane and tells the scheduler, which then starts another attempt or ends the request.
void attempt_conclude(struct request *request, struct kl_result result);
// Drops it with no blame on the key; the ticket is still to be cancelled. Harmless if there is
// none.
void attempt_abandon(struct request *request);

// ---- relay.c ----

extern const struct http_call_handler RELAY_HANDLER;
// The provider gets more time from now.
void relay_extend_deadline(struct request *request);
// No more of the reply will be read, and `cause` says why.
void relay_give_up(struct request *request, const char *cause, bool maybe_billed);

// ---- delivery.c ----

// Sends what the attempt holds and then `step`, after a head if the caller has none yet.
void deliver_part(struct request *request, struct reply_step step, bool is_last);
// Sends the attempt's plain reply; `body` may be what it holds.
void deliver_plain(struct request *request, slice body);
// With failover off: sends the attempt's failed reply as it came, and the key scrubbed.
void deliver_as_it_came(struct request *request, slice rest, bool clean);
void deliver_keepalive(struct request *request);
// The record's exit and label are set.
void deliver_failure(struct request *request, const struct ending *ending);
