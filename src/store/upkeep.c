#include "store/upkeep.h"

#define DAY_MS ((int64_t)24 * 3600 * 1000)

enum {
    ROWS_IN_A_STEP = 128,
    SPARE_STEPS = 16,
    // Totals get a quarter of the bytes, so that many keys cannot push out the rows that explain
    // failures. One takes less than this, with its index.
    BYTES_FOR_A_TOTAL = 4 * 64,
    // Leases and keys count towards the size. However many they are, the latest endings stay.
    ROWS_ALWAYS_KEPT = 256,
};

bool upkeep_keys(struct database *database, int64_t now) {
    if (!database->fingerprints.present)
        return false;
    database_run(database, "UPDATE keys SET seen_at = ? WHERE disabled AND is_present(fingerprint)",
                 VALUES(number_value(now)));
    database_run(database,
                 "DELETE FROM keys WHERE seen_at < ?1 OR NOT disabled AND seen_at <"
                 " (SELECT seen_at FROM keys ORDER BY seen_at DESC LIMIT 1 OFFSET ?2)",
                 VALUES(number_value(now - KEY_MEMORY_DAYS * DAY_MS), number_value(MAX_KEY_ROWS)));
    return true;
}

// Runs a DELETE that takes a bound and the most rows. Returns how many went.
static int drop(struct database *database, const char *sql, int64_t bound) {
    database_run(database, sql, VALUES(number_value(bound), number_value(ROWS_IN_A_STEP)));
    return database->failure ? 0 : sqlite3_changes(database->sqlite);
}

static int drop_aged(struct database *database, int64_t oldest) {
    int rows = drop(database,
                    "DELETE FROM ledger WHERE sequence IN"
                    " (SELECT sequence FROM ledger WHERE at < ? LIMIT ?)",
                    oldest);
    return rows + drop(database,
                       "DELETE FROM totals WHERE sequence IN"
                       " (SELECT sequence FROM totals WHERE minute < ? LIMIT ?)",
                       oldest);
}

static int drop_surplus(struct database *database, int64_t bytes) {
    int totals = drop(database,
                      "DELETE FROM totals WHERE sequence IN (SELECT sequence FROM totals WHERE"
                      " sequence <= (SELECT max(sequence) FROM totals) - ? ORDER BY 1 LIMIT ?)",
                      bytes / BYTES_FOR_A_TOTAL);
    if (database_bytes(database) <= bytes)
        return totals;
    return totals + drop(database,
                         "DELETE FROM ledger WHERE sequence IN (SELECT sequence FROM ledger WHERE"
                         " sequence <= (SELECT max(sequence) FROM ledger) - ? ORDER BY 1 LIMIT ?)",
                         ROWS_ALWAYS_KEPT);
}

// Free pages are used again, so the file shrinks only when many are, as after a lowered bound.
static bool shrink(struct database *database) {
    if (database_number(database, "PRAGMA freelist_count") < 512)
        return false;
    database_run_script(database, "PRAGMA incremental_vacuum(256)");
    return !database->failure && database_number(database, "PRAGMA auto_vacuum") != 0;
}

bool upkeep_ledger(struct database *database, struct ledger_bounds bounds, int64_t now,
                   size_t written) {
    size_t steps = SPARE_STEPS + 2 * written / ROWS_IN_A_STEP;
    while (steps > 0 && (drop_aged(database, now - bounds.age_ms) > 0 ||
                         drop_surplus(database, bounds.bytes) > 0))
        steps--;
    return shrink(database) || steps == 0;
}
