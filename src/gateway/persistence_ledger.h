// What requests leave in the ledger: a row for each that met trouble, and totals for all.
//
// A call that goes well costs a few additions here. The sums go to the store a few times a second.
#pragma once

#include "gateway/gateway.h"
#include "store/ledger.h"

struct tally {
    uint32_t key_index;
    struct key_total total; // nothing is pending while `calls` is 0
};

struct tallies {
    struct store *store;
    struct tally *items; // in the order of the settings' keys
    size_t count;
    size_t pending; // items that have something
    size_t next;    // where the next saving starts
    int64_t minute_wall_ms;
    int64_t minute_ends; // on the loop's clock
};

// Saves what is pending, and makes room for the gateway's present keys.
void tallies_reset(struct tallies *tallies, const struct gateway *gateway);
void tallies_add(struct tallies *tallies, const struct gateway *gateway,
                 const struct attempt_record *attempt);
// Hands at most `most` of them to the store.
void tallies_save(struct tallies *tallies, size_t most);

// Does nothing for a request that finished and met no refusal.
void ledger_note_request(struct store *store, const struct gateway *gateway,
                         const struct request_record *request);
