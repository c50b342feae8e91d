// How the store is doing, for status pages and metrics.
#pragma once

#include "base/common.h"

enum {
    STORE_TROUBLE_SIZE = 160
};

struct store_health {
    bool has_file; // false with STATE=off
    // Empty while all is well. Else a few words, as "database or disk is full", with no path.
    char trouble[STORE_TROUBLE_SIZE];
    uint64_t bytes; // that the state and the ledger take

    // Since the start.
    uint64_t commits;
    uint64_t failed_commits;
    uint64_t dropped_rows; // never stored, because the queue was full
};
