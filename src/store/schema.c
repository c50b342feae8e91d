// Times are milliseconds since 1970. Kinds and exits are stored by name, so that their numbers may
// change. Ids and fingerprints are 64 bits, stored as signed.
#include "store/schema.h"

enum {
    APPLICATION_ID = 0x6b6c616e // "klan"
};

static const char VERSION_1[] =
    "CREATE TABLE salt (bytes BLOB NOT NULL);"
    "INSERT INTO salt VALUES (randomblob(16));"

    // The empty model stands for the key as a whole.
    "CREATE TABLE keys (fingerprint INTEGER NOT NULL, model TEXT NOT NULL,"
    " rest_kind TEXT NOT NULL, rest_until INTEGER NOT NULL, rest_stated INTEGER NOT NULL,"
    " strikes INTEGER NOT NULL, lanes INTEGER NOT NULL, requests_per_minute INTEGER NOT NULL,"
    " disabled INTEGER NOT NULL, cause TEXT NOT NULL, seen_at INTEGER NOT NULL,"
    " PRIMARY KEY (fingerprint, model)) WITHOUT ROWID;"

    // Live ones only.
    "CREATE TABLE leases (id INTEGER PRIMARY KEY, claim TEXT NOT NULL, model TEXT,"
    " ttl_ms INTEGER NOT NULL, home INTEGER NOT NULL, token_hash BLOB NOT NULL,"
    " granted_at INTEGER NOT NULL, expires_at INTEGER NOT NULL, in_call INTEGER NOT NULL,"
    " last_exit TEXT NOT NULL, cause TEXT NOT NULL);"

    // Many to a row, since there is one for each response. `total` counts all up to this row's.
    "CREATE TABLE bindings (total INTEGER PRIMARY KEY, pairs BLOB NOT NULL);"

    // `document` is the row as it is shown, in JSON; the other columns are for finding it.
    "CREATE TABLE ledger (sequence INTEGER PRIMARY KEY, at INTEGER NOT NULL, type TEXT NOT NULL,"
    " id TEXT NOT NULL UNIQUE, lease TEXT, claim TEXT, exit TEXT, document TEXT NOT NULL);"
    "CREATE INDEX ledger_by_time ON ledger (at);"
    "CREATE INDEX ledger_by_exit ON ledger (exit, at);"
    "CREATE INDEX ledger_by_type ON ledger (type, at);"
    "CREATE INDEX ledger_by_lease ON ledger (lease, at) WHERE lease IS NOT NULL;"
    "CREATE INDEX ledger_by_claim ON ledger (claim, at) WHERE claim IS NOT NULL;"

    "CREATE TABLE totals (sequence INTEGER PRIMARY KEY, minute INTEGER NOT NULL,"
    " key_index INTEGER NOT NULL, calls INTEGER NOT NULL, failed INTEGER NOT NULL,"
    " input_tokens INTEGER NOT NULL, cached_tokens INTEGER NOT NULL,"
    " output_tokens INTEGER NOT NULL, UNIQUE (minute, key_index));";

static const char *const STEPS[] = {VERSION_1};

const struct migrations SCHEMA = {STEPS, COUNT_OF(STEPS)};

int schema_version(struct database *database, struct migrations migrations) {
    int version = (int)database_number(database, "PRAGMA user_version");
    bool is_empty =
        version == 0 && !database_number(database, "SELECT count(*) FROM sqlite_schema");
    bool is_ours =
        version > 0 && database_number(database, "PRAGMA application_id") == APPLICATION_ID;
    if (!is_empty && !is_ours)
        database_fail(database, FAILURE_DAMAGE, "the file is another program's database");
    else if (version > migrations.count)
        database_fail(database, FAILURE_NEWER,
                      "a newer keylane wrote it (schema version %d; this one knows up to %d)",
                      version, migrations.count);
    return version;
}

void schema_migrate(struct database *database, struct migrations migrations) {
    int version = schema_version(database, migrations);
    if (database->failure || version == migrations.count)
        return;
    char stamp[80];
    snprintf(stamp, sizeof stamp, "PRAGMA application_id = %d; PRAGMA user_version = %d",
             APPLICATION_ID, migrations.count);
    database_begin(database);
    for (int step = version; step < migrations.count; step++)
        database_run_script(database, migrations.steps[step]);
    database_run_script(database, stamp);
    database_commit(database);
}
