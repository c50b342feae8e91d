#include "store/database.h"

#include <stdarg.h>

enum {
    // Only a person's sqlite3 shell can hold the write lock, since gateways exclude each other.
    BUSY_WAIT_MS = 1000
};

void database_fail(struct database *database, enum failure failure, const char *format, ...) {
    if (database->failure)
        return;
    database->failure = failure;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(database->trouble, sizeof database->trouble, format, arguments);
    va_end(arguments);
}

void database_forget_failure(struct database *database) {
    database->failure = FAILURE_NONE;
    database->trouble[0] = '\0';
}

// SQLite's longer messages may quote the file's contents, so only the fixed ones are passed on.
static void check(struct database *database, int result) {
    switch (result) {
    case SQLITE_OK:
    case SQLITE_ROW:
    case SQLITE_DONE:
        return;
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
    case SQLITE_ERROR: // our SQL is constant, so a table is missing or a document is broken
    case SQLITE_CONSTRAINT:
    case SQLITE_MISMATCH:
        database_fail(database, FAILURE_DAMAGE, "the file is damaged (%s)", sqlite3_errstr(result));
        return;
    default:
        database_fail(database, FAILURE_PASSING, "%s", sqlite3_errstr(result));
    }
}

void database_connect(struct database *database, const char *name) {
    if (database->failure)
        return;
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX;
    check(database, sqlite3_open_v2(name, &database->sqlite, flags, NULL));
    if (database->failure)
        return;
    sqlite3_busy_timeout(database->sqlite, BUSY_WAIT_MS);
    check(database, fingerprints_attach(&database->fingerprints, database->sqlite));
}

void database_disconnect(struct database *database) {
    if (database->sqlite && database->failure)
        sqlite3_db_config(database->sqlite, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    for (size_t i = 0; i < DATABASE_MAX_STATEMENTS; i++)
        sqlite3_finalize(database->statements[i].prepared);
    memset(database->statements, 0, sizeof database->statements);
    sqlite3_close(database->sqlite);
    database->sqlite = NULL;
    fingerprints_free(&database->fingerprints);
}

static int bind_value(sqlite3_stmt *statement, int place, struct value value) {
    int size = (int)value.bytes.size;
    switch (value.type) {
    case VALUE_NUMBER:
        return sqlite3_bind_int64(statement, place, value.number);
    case VALUE_TEXT:
        return sqlite3_bind_text(statement, place, value.bytes.data, size, SQLITE_STATIC);
    case VALUE_BLOB:
        return sqlite3_bind_blob(statement, place, value.bytes.data, size, SQLITE_STATIC);
    default:
        return sqlite3_bind_null(statement, place);
    }
}

static void bind_values(struct database *database, sqlite3_stmt *statement, struct values values) {
    for (size_t i = 0; i < values.count && !database->failure; i++)
        check(database, bind_value(statement, (int)i + 1, values.items[i]));
}

sqlite3_stmt *database_query(struct database *database, const char *sql, struct values values) {
    sqlite3_stmt *query = NULL;
    if (!database->failure)
        check(database, sqlite3_prepare_v2(database->sqlite, sql, -1, &query, NULL));
    bind_values(database, query, values);
    return query;
}

bool database_next(struct database *database, sqlite3_stmt *query) {
    if (database->failure)
        return false;
    int result = sqlite3_step(query);
    check(database, result);
    return result == SQLITE_ROW;
}

static sqlite3_stmt *prepare_once(struct database *database, const char *sql) {
    size_t at = 0;
    while (database->statements[at].prepared && database->statements[at].sql != sql) {
        at++;
        ASSERT(at < DATABASE_MAX_STATEMENTS);
    }
    database->statements[at].sql = sql;
    if (!database->statements[at].prepared)
        database->statements[at].prepared = database_query(database, sql, NO_VALUES);
    return database->statements[at].prepared;
}

void database_run(struct database *database, const char *sql, struct values values) {
    if (database->failure)
        return;
    sqlite3_stmt *statement = prepare_once(database, sql);
    bind_values(database, statement, values);
    while (database_next(database, statement)) {
    }
    sqlite3_reset(statement);
}

void database_run_script(struct database *database, const char *sql) {
    if (!database->failure)
        check(database, sqlite3_exec(database->sqlite, sql, NULL, NULL, NULL));
}

void database_begin(struct database *database) {
    database_run(database, "BEGIN IMMEDIATE", NO_VALUES);
}

bool database_commit(struct database *database) {
    database_run(database, "COMMIT", NO_VALUES);
    if (database->sqlite && !sqlite3_get_autocommit(database->sqlite))
        sqlite3_exec(database->sqlite, "ROLLBACK", NULL, NULL, NULL);
    return !database->failure;
}

const char *column_text(sqlite3_stmt *query, int column) {
    const unsigned char *text = sqlite3_column_text(query, column);
    return text ? (const char *)text : "";
}

int64_t database_number(struct database *database, const char *sql) {
    SCOPED_QUERY(query) = database_query(database, sql, NO_VALUES);
    return database_next(database, query) ? sqlite3_column_int64(query, 0) : 0;
}

int64_t database_bytes(struct database *database) {
    int64_t pages = database_number(database, "PRAGMA page_count") -
                    database_number(database, "PRAGMA freelist_count");
    return pages * database_number(database, "PRAGMA page_size");
}
