// The connection to SQLite, for the store's thread alone.
//
// The first failure sticks: later statements do nothing, so that a caller checks once, at the end.
// Values are always bound, never written into SQL.
#pragma once

#include "base/slice.h"
#include "store/fingerprints.h"
#include "store/health.h"

#include <sqlite3.h>

enum {
    DATABASE_MAX_STATEMENTS = 32
};

enum value_type {
    VALUE_NULL,
    VALUE_NUMBER,
    VALUE_TEXT,
    VALUE_BLOB,
};

struct value {
    enum value_type type;
    int64_t number;
    slice bytes;
};

static inline struct value number_value(int64_t number) {
    return (struct value){.type = VALUE_NUMBER, .number = number};
}

// A NULL text is SQL's NULL.
static inline struct value text_value(slice text) {
    return (struct value){.type = text.data ? VALUE_TEXT : VALUE_NULL, .bytes = text};
}

static inline struct value blob_value(const void *bytes, size_t size) {
    return (struct value){.type = VALUE_BLOB, .bytes = {bytes, size}};
}

struct values {
    const struct value *items;
    size_t count;
};

#define VALUES(...)                                                                                \
    ((struct values){(struct value[]){__VA_ARGS__}, COUNT_OF(((struct value[]){__VA_ARGS__}))})
#define NO_VALUES ((struct values){0})

enum failure {
    FAILURE_NONE,
    FAILURE_PASSING, // such as a full disk: worth another try
    FAILURE_DAMAGE,  // the file is not what we wrote, so it must be left alone
    FAILURE_NEWER,   // a later keylane wrote it
    FAILURE_IN_USE,  // another gateway has it
};

struct database {
    sqlite3 *sqlite; // NULL while closed
    struct fingerprints fingerprints;
    enum failure failure;
    char trouble[STORE_TROUBLE_SIZE]; // the failure in words
    struct {
        const char *sql;
        sqlite3_stmt *prepared;
    } statements[DATABASE_MAX_STATEMENTS];
};

// `name` is an absolute path or ":memory:". Nothing is read or written yet.
void database_connect(struct database *database, const char *name);
// After a failure the files stay exactly as they are.
void database_disconnect(struct database *database);

PRINTF_LIKE(3)
void database_fail(struct database *database, enum failure failure, const char *format, ...);
void database_forget_failure(struct database *database);

// Runs one statement. `sql` must be a constant: it is prepared once, and found by its address.
void database_run(struct database *database, const char *sql, struct values values);
// Runs any number of statements that take no values.
void database_run_script(struct database *database, const char *sql);

void database_begin(struct database *database);
// Commits, or rolls back if anything has failed. True once the changes are on disk.
bool database_commit(struct database *database);

// ---- Reading ----

static inline void query_free(sqlite3_stmt **query) {
    sqlite3_finalize(*query);
}

#define SCOPED_QUERY(name) SCOPED(query_free) sqlite3_stmt *name

// The values must last as long as the query.
sqlite3_stmt *database_query(struct database *database, const char *sql, struct values values);
// Steps to the next row. False after the last, or on failure.
bool database_next(struct database *database, sqlite3_stmt *query);
// Never NULL; valid until the next step.
const char *column_text(sqlite3_stmt *query, int column);

// The first column of the first row, or 0.
int64_t database_number(struct database *database, const char *sql);
// What the pages in use take.
int64_t database_bytes(struct database *database);
