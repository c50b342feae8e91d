#include "admin/ledger_parameters.h"

#include "config/url.h"
#include "store/recall.h"

#include <inttypes.h>
#include <time.h>

// Past the year 5000 as seconds, and before 1974 as milliseconds.
#define SECONDS_END ((uint64_t)100000000000)

struct reading {
    struct ledger_query *query;
    int64_t wall_ms;
};

// ---- Times ----

static bool read_age(slice text, int64_t wall_ms, int64_t *moment) {
    static const char UNITS[] = "smhd";
    static const int64_t LENGTHS_MS[] = {1000, 60000, 3600000, 86400000};
    const char *unit = memchr(UNITS, text.data[text.size - 1], COUNT_OF(LENGTHS_MS));
    uint64_t count;
    if (!unit || !slice_to_u64(slice_take(text, text.size - 1), &count) || count > UINT32_MAX)
        return false;
    *moment = wall_ms - (int64_t)count * LENGTHS_MS[unit - UNITS];
    return true;
}

static const char *read_milliseconds(const char *text, int64_t *ms) {
    if (*text != '.')
        return text;
    text++;
    for (int weight = 100; *text >= '0' && *text <= '9'; text++, weight /= 10)
        *ms += (int64_t)(*text - '0') * weight;
    return text;
}

// Without a zone it is UTC, as the ledger's own times are.
static bool read_date(slice text, int64_t *moment) {
    static const char *const FORMS[] = {"%Y-%m-%dT%H:%M:%S", "%Y-%m-%dT%H:%M", "%Y-%m-%d"};
    char copy[48];
    if (text.size >= sizeof copy)
        return false;
    snprintf(copy, sizeof copy, "%.*s", SLICE_ARGS(text));
    // The first space parts date and time. A later one was a zone's plus sign, sent unescaped.
    for (char *space = strchr(copy, ' '); space; space = strchr(space, ' '))
        *space = space - copy == sizeof "2027-01-02" - 1 ? 'T' : '+';
    struct tm fields, zone = {0};
    const char *rest = NULL;
    for (size_t i = 0; i < COUNT_OF(FORMS) && !rest; i++) {
        fields = (struct tm){0};
        rest = strptime(copy, FORMS[i], &fields);
    }
    int64_t ms = 0;
    rest = rest ? read_milliseconds(rest, &ms) : NULL;
    rest = rest && *rest ? strptime(rest, "%z", &zone) : rest;
    int day = fields.tm_mday;
    *moment = ((int64_t)timegm(&fields) - zone.tm_gmtoff) * 1000 + ms;
    return rest && !*rest && fields.tm_mday == day;
}

static bool read_time(const struct reading *reading, slice text, int64_t *moment) {
    uint64_t number;
    if (!slice_to_u64(text, &number))
        return read_age(text, reading->wall_ms, moment) || read_date(text, moment);
    *moment = (int64_t)(number < SECONDS_END ? number * 1000 : MIN(number, INT64_MAX));
    return true;
}

// ---- One reader for each parameter ----

static bool read_since(const struct reading *reading, slice text) {
    return read_time(reading, text, &reading->query->since_wall_ms);
}

static bool read_until(const struct reading *reading, slice text) {
    return read_time(reading, text, &reading->query->until_wall_ms);
}

static bool read_limit(const struct reading *reading, slice text) {
    uint64_t limit;
    if (!slice_to_u64(text, &limit) || limit < 1 || limit > LEDGER_MAX_PAGE_ROWS)
        return false;
    reading->query->limit = (int)limit;
    return true;
}

static bool read_whole(slice text, int64_t *value) {
    uint64_t number;
    if (!slice_to_u64(text, &number) || number > INT64_MAX)
        return false;
    *value = (int64_t)number;
    return true;
}

void ledger_cursor_append(struct buffer *out, struct ledger_cursor cursor) {
    buffer_printf(out, "%" PRId64 "-%" PRId64, cursor.wall_ms, cursor.tie_breaker);
}

static bool read_cursor(const struct reading *reading, slice text) {
    struct ledger_cursor *cursor = &reading->query->cursor;
    slice first = slice_cut(&text, '-');
    return read_whole(first, &cursor->wall_ms) && read_whole(text, &cursor->tie_breaker);
}

static bool read_key(const struct reading *reading, slice text) {
    return read_whole(text, &reading->query->key_index);
}

static bool check_exit(const struct reading *reading, slice text) {
    (void)reading;
    enum kl_exit exit;
    return exit_from_name(text, &exit);
}

static bool check_type(const struct reading *reading, slice text) {
    (void)reading;
    return slice_equals(text, SLICE("request")) || slice_equals(text, SLICE("lease"));
}

enum scope {
    FOR_ROWS = 1,
    FOR_TOTALS = 2,
    FOR_BOTH = FOR_ROWS | FOR_TOTALS,
};

#define NO_FILTER LEDGER_FILTER_COUNT
#define A_TIME                                                                                     \
    "a time such as 2027-01-02T15:04:05Z, an age such as 30s, 15m, 2h or 7d, or seconds since "    \
    "1970"

static const struct parameter {
    const char *name;
    enum scope scope;
    enum ledger_filter filter;
    bool (*read)(const struct reading *reading, slice text); // NULL: any text will do
    const char *wanted;
} PARAMETERS[] = {
    {"request_id", FOR_ROWS, LEDGER_BY_ID, NULL, "the x-keylane-request-id of a reply"},
    {"lease", FOR_ROWS, LEDGER_BY_LEASE, NULL, "a lease's id"},
    {"claim", FOR_ROWS, LEDGER_BY_CLAIM, NULL, "a lease's claim"},
    {"exit", FOR_ROWS, LEDGER_BY_EXIT, check_exit, "the name of an exit, such as stream_broken"},
    {"type", FOR_ROWS, LEDGER_BY_TYPE, check_type, "request or lease"},
    {"key_index", FOR_TOTALS, NO_FILTER, read_key, "a key's index"},
    {"since", FOR_BOTH, NO_FILTER, read_since, A_TIME},
    {"until", FOR_BOTH, NO_FILTER, read_until, A_TIME},
    {"limit", FOR_BOTH, NO_FILTER, read_limit, "a whole number from 1 to 1000"},
    {"cursor", FOR_BOTH, NO_FILTER, read_cursor, "the `next` of the page before"},
};

// ---- The query string ----

static const struct parameter *find_parameter(slice name, enum scope scope, struct buffer *error) {
    for (size_t i = 0; i < COUNT_OF(PARAMETERS); i++)
        if (PARAMETERS[i].scope & scope && slice_equals(name, slice_of(PARAMETERS[i].name)))
            return &PARAMETERS[i];
    buffer_printf(
        error, "`%.*s` is not one of this route's parameters:", SLICE_ARGS(slice_take(name, 64)));
    for (size_t i = 0; i < COUNT_OF(PARAMETERS); i++)
        if (PARAMETERS[i].scope & scope)
            buffer_printf(error, " %s%s", PARAMETERS[i].name,
                          i + 1 < COUNT_OF(PARAMETERS) ? "," : ".");
    return NULL;
}

// As forms encode it, with a plus sign for a space.
static slice decode(slice encoded, struct buffer *texts) {
    size_t start = texts->size;
    for (size_t plus; (plus = slice_find(encoded, SLICE("+"))) != NOT_FOUND;
         encoded = slice_skip(encoded, plus + 1)) {
        url_decode(slice_take(encoded, plus), texts);
        buffer_append(texts, SLICE(" "));
    }
    url_decode(encoded, texts);
    return slice_skip(buffer_slice(texts), start);
}

static bool accepts(const struct reading *reading, const struct parameter *parameter, slice text) {
    return text.size > 0 && (!parameter->read || parameter->read(reading, text));
}

const char *ledger_parameter_fault(const char *name, slice text, bool for_totals) {
    SCOPED_BUFFER(unused);
    const struct parameter *parameter =
        find_parameter(slice_of(name), for_totals ? FOR_TOTALS : FOR_ROWS, &unused);
    if (!parameter)
        return "";
    struct ledger_query query = ledger_query_for(NULL);
    return accepts(&(struct reading){&query}, parameter, text) ? NULL : parameter->wanted;
}

static bool read_value(const struct reading *reading, const struct parameter *parameter, slice text,
                       struct buffer *error) {
    if (!accepts(reading, parameter, text)) {
        buffer_printf(error, "`%s` must be %s.", parameter->name, parameter->wanted);
        return false;
    }
    if (parameter->filter != NO_FILTER)
        reading->query->filters[parameter->filter] = text;
    return true;
}

bool ledger_parameters_read(slice parameters, bool for_totals, int64_t wall_ms,
                            struct ledger_query *query, struct buffer *texts,
                            struct buffer *error) {
    // Decoding never lengthens a text, so `texts` will not move.
    if (!buffer_reserve(texts, parameters.size + 1)) {
        buffer_append(error, SLICE("The query is too long for the memory that is left."));
        return false;
    }
    bool seen[COUNT_OF(PARAMETERS)] = {0};
    while (parameters.size) {
        slice value = slice_cut(&parameters, '&');
        if (value.size == 0)
            continue;
        const struct parameter *parameter =
            find_parameter(slice_cut(&value, '='), for_totals ? FOR_TOTALS : FOR_ROWS, error);
        if (!parameter ||
            !read_value(&(struct reading){query, wall_ms}, parameter, decode(value, texts), error))
            return false;
        if (seen[parameter - PARAMETERS]) {
            buffer_printf(error, "`%s` is given twice.", parameter->name);
            return false;
        }
        seen[parameter - PARAMETERS] = true;
    }
    return true;
}
