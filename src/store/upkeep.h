// What keeps the file bounded. Both functions run on the store's thread, inside a transaction.
#pragma once

#include "store/store.h"

#define MEMORY_LEDGER_BYTES ((int64_t)(8 * MIB)) // the bound on a ledger that has no file

enum {
    UPKEEP_INTERVAL_MS = 3600 * 1000, // while nothing is written
    // What is known of a key is kept this long after its last change. A disabled key stays so for
    // as long as it is configured, and this long after that.
    KEY_MEMORY_DAYS = 30,
    // Callers can name any number of models, and each is a row for each key that was tried.
    MAX_KEY_ROWS = 128 * 1024,
};

// Forgets old state of keys. False if it must wait until the configured keys are known.
bool upkeep_keys(struct database *database, int64_t now);

// Drops the oldest rows and totals beyond the bounds. It does a bounded amount of work, though
// enough to make up for `written` rows, and returns whether more is left.
bool upkeep_ledger(struct database *database, struct ledger_bounds bounds, int64_t now,
                   size_t written);
