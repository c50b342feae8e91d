#include "store/ledger.h"

#include "base/json.h"

void ledger_append_heading(struct buffer *document, const struct ledger_row *row) {
    json_slice(document, MEMBER("type"), row->type);
    json_slice(document, MEMBER("id"), row->id);
    json_time(document, MEMBER("at"), row->wall_ms);
}

void ledger_append_exit(struct buffer *document, enum kl_exit exit, const char *label) {
    json_text(document, MEMBER("exit"), kl_exit_name(exit));
    json_text(document, MEMBER("label"), label);
    json_flag(document, MEMBER("charged"), kl_exit_is_charged(exit));
}

#define PUT_ROW(document)                                                                          \
    "REPLACE INTO ledger (at, type, id, lease, claim, exit, document)"                             \
    " VALUES (?1, ?2, ?3, ?4, ?5, ?6, " document ")"

#define WITH_LAST_ATTEMPTS                                                                         \
    "coalesce((SELECT json_set(?7, '$.trail', json_extract(document, '$.trail'),"                  \
    " '$.attempts', json(json_extract(document, '$.attempts'))) FROM ledger"                       \
    " WHERE lease = ?4 AND +type = 'request' AND +exit != 'finished'"                              \
    " ORDER BY at DESC, sequence DESC LIMIT 1), ?7)"

bool ledger_put(struct store *store, enum urgency urgency, const struct ledger_row *row) {
    return store_write(store, urgency,
                       row->takes_attempts ? PUT_ROW(WITH_LAST_ATTEMPTS) : PUT_ROW("?7"),
                       VALUES(number_value(row->wall_ms), text_value(row->type),
                              text_value(row->id), text_value(row->lease), text_value(row->claim),
                              text_value(row->exit), text_value(row->document)));
}

bool ledger_remove(struct store *store, enum urgency urgency, slice id) {
    return store_write(store, urgency, "DELETE FROM ledger WHERE id = ?", VALUES(text_value(id)));
}

bool ledger_add_total(struct store *store, int64_t minute_wall_ms, uint32_t key_index,
                      const struct key_total *total) {
    return store_write(
        store, WRITE_ROUTINE,
        "INSERT INTO totals VALUES (NULL, ?1, ?2, ?3, ?4, ?5, ?6, ?7)"
        " ON CONFLICT (minute, key_index) DO UPDATE SET calls = calls + ?3, failed = failed + ?4,"
        " input_tokens = input_tokens + ?5, cached_tokens = cached_tokens + ?6,"
        " output_tokens = output_tokens + ?7",
        VALUES(number_value(minute_wall_ms), number_value(key_index), number_value(total->calls),
               number_value(total->failed), number_value(total->input_tokens),
               number_value(total->cached_tokens), number_value(total->output_tokens)));
}

struct ledger_query ledger_query_for(struct buffer *found) {
    return (struct ledger_query){.key_index = -1,
                                 .until_wall_ms = INT64_MAX,
                                 .cursor = LEDGER_TOP,
                                 .limit = 100,
                                 .found = found};
}

// Every query takes the same first values: ?1 and ?2 bound the time, and (?3, ?4) is the cursor.
// It gives the cursor of each row, and its document.
enum {
    RANGE_VALUES = 4
};

static void read_page(struct ledger_query *query, struct database *database, const char *sql,
                      struct value *values, size_t count) {
    values[0] = number_value(query->since_wall_ms);
    values[1] = number_value(MIN(query->until_wall_ms - 1, query->cursor.wall_ms));
    values[2] = number_value(query->cursor.wall_ms);
    values[3] = number_value(query->cursor.tie_breaker);
    SCOPED_QUERY(row) = database_query(database, sql, (struct values){values, count});
    for (int rows = 0; database_next(database, row); rows++) {
        query->has_more = rows == query->limit || query->found->size > LEDGER_MAX_PAGE_BYTES;
        if (query->has_more)
            return;
        query->cursor.wall_ms = sqlite3_column_int64(row, 0);
        query->cursor.tie_breaker = sqlite3_column_int64(row, 1);
        if (rows > 0)
            buffer_append(query->found, SLICE(","));
        buffer_append(query->found, slice_of(column_text(row, 2)));
    }
}

void ledger_read_rows(struct store_job *job, struct database *database) {
    static const char *const COLUMNS[LEDGER_FILTER_COUNT] = {"id", "lease", "claim", "exit",
                                                             "type"};
    struct ledger_query *query = CONTAINER_OF(job, struct ledger_query, job);
    struct value values[RANGE_VALUES + LEDGER_FILTER_COUNT];
    size_t count = RANGE_VALUES;
    SCOPED_BUFFER(sql);
    buffer_printf(&sql, "SELECT at, sequence, document FROM ledger"
                        " WHERE at BETWEEN ?1 AND ?2 AND (+at < ?3 OR +sequence < ?4)");
    for (size_t i = 0; i < LEDGER_FILTER_COUNT; i++) {
        if (!query->filters[i].data)
            continue;
        // A plus sign keeps SQLite from a column's index, so it takes the most selective one.
        buffer_printf(&sql, " AND %s%s = ?", count > RANGE_VALUES ? "+" : "", COLUMNS[i]);
        values[count++] = text_value(query->filters[i]);
    }
    buffer_printf(&sql, " ORDER BY at DESC, sequence DESC%c", '\0');
    if (sql.failed)
        database_fail(database, FAILURE_PASSING, "out of memory");
    read_page(query, database, sql.data, values, count);
}

#define SELECT_TOTALS                                                                              \
    "SELECT minute, key_index, json_object("                                                       \
    " 'minute', strftime('%Y-%m-%dT%H:%M:%fZ', minute / 1000, 'unixepoch'),"                       \
    " 'key_index', key_index, 'calls', calls, 'failed', failed, 'input_tokens', input_tokens,"     \
    " 'cached_tokens', cached_tokens, 'output_tokens', output_tokens)"

// One key's totals are looked up minute by minute, rather than found among those of all keys.
static const char ONE_KEY[] =
    "WITH RECURSIVE minutes(at) AS (SELECT max(minute) FROM totals WHERE minute <= ?2 UNION ALL"
    " SELECT (SELECT max(minute) FROM totals WHERE minute < at) FROM minutes WHERE at > "
    "?1) " SELECT_TOTALS " FROM minutes CROSS JOIN totals ON minute = at AND key_index = ?5"
    " WHERE at >= ?1 AND (at < ?3 OR +key_index < ?4)";

static const char ALL_KEYS[] =
    SELECT_TOTALS " FROM totals WHERE minute BETWEEN ?1 AND ?2"
                  " AND (+minute < ?3 OR +key_index < ?4) ORDER BY minute DESC, key_index DESC";

void ledger_read_totals(struct store_job *job, struct database *database) {
    struct ledger_query *query = CONTAINER_OF(job, struct ledger_query, job);
    struct value values[] = {[RANGE_VALUES] = number_value(query->key_index)};
    if (query->key_index < 0)
        read_page(query, database, ALL_KEYS, values, RANGE_VALUES);
    else
        read_page(query, database, ONE_KEY, values, COUNT_OF(values));
}
