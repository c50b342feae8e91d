// State that outlives one scheduler: notices of what changed, for a log, a store or other gateways,
// and the calls that take it back in. Times are what is left, so they mean the same on any clock.
// Importing never causes a notice, so gateways do not echo each other.
#pragma once

#include "keylane/scheduler.h"

// With `model` NULL, the key as a whole: a quota or auth rest, and `disabled`.
// Otherwise the key with that model: a rate, overload or model rest, strikes and learned limits.
struct kl_key_record {
    uint64_t identity;
    const char *model;
    enum kl_kind rest_kind; // KL_OK if it does not rest.
    int64_t rest_ms;
    bool rest_stated; // The provider named the wait, so it is never cut short.
    int strikes;
    int lanes;               // Learned; 0 if nothing was.
    int requests_per_minute; // Learned; 0 if nothing was.
    bool disabled;
    char cause[KL_CAUSE_SIZE]; // The key's last refusal.
};

// Pool numbers may differ between gateways, so a pool is known by one of its keys.
struct kl_model_record {
    uint64_t identity; // The key whose answer closed or reopened it.
    const char *model;
    bool closed;
    int64_t trial_ms;
};

struct kl_home_record {
    uint64_t conversation;
    uint64_t identity;   // 0: it has no home any more.
    uint64_t model_hash; // Stands for the model; the same on every gateway.
};

enum kl_notice_type {
    KL_NOTICE_KEY,           // `key`, `changes` and `place`
    KL_NOTICE_MODEL,         // `model` and `place`
    KL_NOTICE_HOME,          // `home`
    KL_NOTICE_LEASE_EXPIRED, // `lease`; kl_view_lease() has its ending
};

enum kl_change {
    KL_CHANGE_RESTED = 1,
    KL_CHANGE_REOPENED = 2, // A rest ended early. One that runs out gives no notice.
    KL_CHANGE_LIMITS = 4,   // Strikes, lanes or pace.
    KL_CHANGE_OPERATOR = 8,
};

// Names in it are valid until the next call that takes `now`, other than kl_next_notice().
struct kl_notice {
    enum kl_notice_type type;
    struct kl_place place;
    unsigned changes; // Bits of enum kl_change since this record's last notice.
    struct kl_key_record key;
    struct kl_model_record model;
    struct kl_home_record home;
    uint64_t lease;
};

// Returns false when there is none. Changes to one thing merge into one notice with its present
// state, so a host may drain them late, or never, at no cost in memory.
bool kl_next_notice(struct kl_scheduler *scheduler, int64_t now, struct kl_notice *notice);

// Record 0 is the key as a whole, and the next are its models. False past the last one.
bool kl_export_key(const struct kl_scheduler *scheduler, int pool, int key, int number, int64_t now,
                   struct kl_key_record *record);

// Each replaces what is known; a rest that is the same as before stays as it is.
// A record for an unknown key, or a model that its pool does not
// serve, is passed over; figures out of range are brought into it.
void kl_import_key(struct kl_scheduler *scheduler, const struct kl_key_record *record, int64_t now);
void kl_import_model(struct kl_scheduler *scheduler, const struct kl_model_record *record,
                     int64_t now);
void kl_import_home(struct kl_scheduler *scheduler, const struct kl_home_record *record);

// ---- Lanes shared with other gateways ----

// The calls that other gateways have on a key. They count as in flight; waiters wake as they fall.
void kl_set_elsewhere(struct kl_scheduler *scheduler, uint64_t identity, int calls, int64_t now);

// Answers a KL_START whose lane another gateway took first: no attempt is spent, and the request
// keeps its place in the queue. The key counts as having `calls` elsewhere, and at least as many as
// fill it, until the next kl_set_elsewhere().
void kl_report_lane_taken(struct kl_scheduler *scheduler, struct kl_ticket *ticket, int calls,
                          int64_t now);

// Another gateway has just started a call on this key. It spends the key's pace like one of ours.
void kl_count_call_elsewhere(struct kl_scheduler *scheduler, uint64_t identity, int64_t now);
