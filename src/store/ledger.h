// The ledger: a row for each lease and for each request that met trouble, and totals for each
// minute and key. A row is a JSON document, with a few fields to find it by.
#pragma once

#include "keylane/exits.h"
#include "store/store.h"

enum {
    MINUTE_MS = 60000,
    LEDGER_MAX_PAGE_ROWS = 1000,
    LEDGER_MAX_PAGE_BYTES = 1024 * 1024, // a page ends with the row that passes this
};

// Fields that do not apply have no `data`.
struct ledger_row {
    int64_t wall_ms;
    slice type; // "request" or "lease"
    slice id;
    slice lease; // a lease's own id, or that of the lease whose request it is
    slice claim;
    slice exit; // none while a lease is live
    slice document;
    // For a lease that failed as its last request did: the document takes that one's `trail` and
    // `attempts`.
    bool takes_attempts;
};

// The members that every document opens with, and those that tell how something ended.
void ledger_append_heading(struct buffer *document, const struct ledger_row *row);
void ledger_append_exit(struct buffer *document, enum kl_exit exit, const char *label);

struct key_total {
    int64_t calls;
    int64_t failed;
    int64_t input_tokens;
    int64_t cached_tokens;
    int64_t output_tokens;
};

// Each returns false if the store had no room. A row replaces any with its id.
bool ledger_put(struct store *store, enum urgency urgency, const struct ledger_row *row);
bool ledger_remove(struct store *store, enum urgency urgency, slice id);
bool ledger_add_total(struct store *store, int64_t minute_wall_ms, uint32_t key_index,
                      const struct key_total *total);

// ---- Reading ----

// A place in the order of rows or totals, which is newest first.
struct ledger_cursor {
    int64_t wall_ms;
    int64_t tie_breaker;
};

#define LEDGER_TOP ((struct ledger_cursor){INT64_MAX, INT64_MAX})

// From the most selective to the least.
enum ledger_filter {
    LEDGER_BY_ID,
    LEDGER_BY_LEASE,
    LEDGER_BY_CLAIM,
    LEDGER_BY_EXIT,
    LEDGER_BY_TYPE,
    LEDGER_FILTER_COUNT,
};

struct ledger_query {
    struct store_job job; // its `read` is one of the two functions below

    // For rows: exact matches, where they have `data`. They must last until the job is done.
    slice filters[LEDGER_FILTER_COUNT];
    int64_t key_index;           // for totals; -1 for all keys
    int64_t since_wall_ms;       // included
    int64_t until_wall_ms;       // not included
    struct ledger_cursor cursor; // only what follows it; afterwards, the last that was found
    int limit;

    struct buffer *found; // JSON objects with commas between them are appended here
    bool has_more;
};

// A query for everything, in pages of 100.
struct ledger_query ledger_query_for(struct buffer *found);

void ledger_read_rows(struct store_job *job, struct database *database);
// {minute, key_index, calls, failed, input_tokens, cached_tokens, output_tokens}
void ledger_read_totals(struct store_job *job, struct database *database);
