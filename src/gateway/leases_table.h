// What the files behind leases.h share: the gateway's record of each lease, beside the scheduler's.
//
//     CLAIMING -> STORING -> LIVE -> ENDING -> ENDED
//
// A lease that fails in its first two stages is discarded, and nobody has seen its token. Only an
// expiry is ever taken back, when another gateway had renewed the lease in time.
#pragma once

#include "gateway/leases.h"

enum {
    LEASE_ID_DIGITS = 16,
    LEASE_SECRET_BYTES = 24,
    // The prefix, the id and the secret, in hexadecimal.
    LEASE_TOKEN_SIZE = sizeof LEASE_TOKEN_PREFIX + LEASE_ID_DIGITS + LEASE_SECRET_BYTES * (size_t)2,
};

enum lease_stage {
    LEASE_CLAIMING, // the registry has been asked for its claim
    LEASE_STORING,  // its grant is on the way to the disk
    LEASE_LIVE,
    LEASE_ENDING, // the registry has been told of its ending
    LEASE_ENDED,
};

struct lease {
    struct lease_facts facts; // as of lease_refresh()
    enum lease_stage stage;
    char token[LEASE_TOKEN_SIZE]; // empty until this process has made it or been shown it
    bool in_call;
    bool expired; // it ended without its dispatcher

    bool in_ledger; // the store has been given the row for its present stage
    bool is_filed;  // it is in `ended`
    bool durable;   // its ending is known to be on disk

    struct list link;         // in `tended`, `ending` or `ended`, or in none
    int64_t due;              // while in `tended`
    struct lease_call *grant; // in its first two stages
    struct list calls;        // others, which wait for its next stage
    char texts[];             // the claim, then the model
};

struct leases {
    struct observer observer;
    struct lease_tokens tokens;
    struct lease_keeper keeper;
    struct gateway *gateway;
    struct persistence *persistence;
    struct store *store;
    struct lease_registry *registry;
    bool closed;

    void *by_id;        // a tsearch() tree of all
    struct list tended; // those with news for the store or the registry, now or at `due`
    uv_timer_t timer;   // runs while there are any
    struct list ending; // those that wait for the registry
    struct list ended;  // the latest endings, oldest first
    size_t ended_count;
    struct list away; // calls that wait for the arbiter, or for their claim
};

// ---- leases_table.c ----

struct lease *lease_find(const struct leases *leases, uint64_t id);
// Copies the facts and their strings. NULL when memory is out.
MUST_CHECK struct lease *lease_add(struct leases *leases, const struct lease_facts *facts);
// Frees it, and has the scheduler forget it.
void lease_discard(struct leases *leases, struct lease *lease);
// `visit` must neither add nor discard any.
void lease_table_walk(struct leases *leases,
                      void (*visit)(struct leases *leases, struct lease *lease));
void lease_table_free(struct leases *leases);

// Takes over what the scheduler knows. False if it is no longer live there.
bool lease_refresh(const struct leases *leases, struct lease *lease);

// Gives a new lease its id, and after lease_add() its token.
MUST_CHECK bool lease_make_id(const struct leases *leases, uint64_t *id);
MUST_CHECK bool lease_make_token(struct lease *lease);
// The lease, in any stage, that has this token; it then knows the token. Else NULL.
struct lease *lease_of_token(const struct leases *leases, slice token);

// ---- leases_records.c ----

// The members of leases_append_json(), in an object that is left open.
void lease_append_members(const struct leases *leases, const struct lease *lease,
                          struct buffer *out);

// Hands the store a live lease or an ending, with its row if the ledger lacks that. False if the
// store had no room.
bool lease_save(const struct leases *leases, struct lease *lease, enum urgency urgency);
// Takes back what lease_save() did for a grant.
void lease_unsave(const struct leases *leases, const struct lease *lease);

// ---- leases.c ----

// Tells the store and the registry of a live lease, now.
void lease_publish(struct leases *leases, struct lease *lease);
// The scheduler has ended a live lease.
void lease_begin_ending(struct leases *leases, struct lease *lease, bool expired);

// ---- leases_calls.c ----

// Lets the calls that wait for a lease look at it again. The lease may be gone afterwards.
void lease_wake_calls(struct lease *lease);
// Answers the calls that wait for other gateways, which will not be heard from again.
void leases_give_up_calls(struct leases *leases);
