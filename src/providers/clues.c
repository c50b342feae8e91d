// Walks an error's JSON through the fields of one table, and keeps what it finds, even in a body
// that is cut short.
#include "providers/clues.h"

#include "providers/cursor.h"

enum {
    MAX_NESTING = 8
};

enum role {
    ROLE_NONE,
    ROLE_PARENT,  // an object or list of further fields
    ROLE_MESSAGE, // words, or a parent
    ROLE_NAME,
    ROLE_CODE,    // a name that may be an HTTP status or a provider's number
    ROLE_MINIMAX, // its number
    ROLE_WAIT,
    ROLE_DETAIL, // words to search, but not to show the caller
};

static const struct field {
    const char *key;
    enum role role;
    unsigned mark; // set when the field is not empty
} fields[] = {
    {"error", ROLE_MESSAGE},
    {"message", ROLE_MESSAGE},
    {"msg", ROLE_MESSAGE},
    {"status_msg", ROLE_MESSAGE},
    {"detail", ROLE_MESSAGE},
    {"title", ROLE_DETAIL},
    {"errors", ROLE_PARENT},
    {"details", ROLE_PARENT},
    {"violations", ROLE_PARENT},
    {"metadata", ROLE_PARENT},
    {"headers", ROLE_PARENT},
    {"availability", ROLE_PARENT, MARK_AVAILABILITY},
    {"base_resp", ROLE_PARENT},
    {"type", ROLE_NAME},
    {"@type", ROLE_NAME},
    {"error_type", ROLE_NAME},
    {"error_code", ROLE_NAME},
    {"reason", ROLE_NAME},
    {"quotaId", ROLE_NAME},
    {"code", ROLE_CODE},
    {"status", ROLE_CODE},
    {"http_status", ROLE_CODE},
    {"status_code", ROLE_MINIMAX},
    {"retry_after", ROLE_WAIT},
    {"retryDelay", ROLE_WAIT},
    {"Retry-After", ROLE_WAIT},
    {"X-RateLimit-Reset", ROLE_WAIT},
    {"raw", ROLE_DETAIL, MARK_UPSTREAM},
    {"provider_code", ROLE_NONE, MARK_UPSTREAM},
    {"is_byok", ROLE_NONE, MARK_OWN_UPSTREAM},
    {"reasons", ROLE_NONE, MARK_FLAGGED},
    {"flagged_input", ROLE_NONE, MARK_FLAGGED},
    {"patterns", ROLE_NONE, MARK_FLAGGED},
    {"cloudflare_error", ROLE_NONE, MARK_EDGE},
    {"retryable", ROLE_NONE, MARK_RETRYABLE},
};

static const struct field *field_named(slice key) {
    static const struct field unknown = {0};
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        if (slice_equals_nocase(key, slice_of(fields[i].key)))
            return &fields[i];
    return &unknown;
}

static int number_between(slice text, uint64_t low, uint64_t high) {
    uint64_t number = value_count(text);
    return number >= low && number <= high ? (int)number : 0;
}

// Providers' own codes have four digits.
static int code_of(slice text) {
    return number_between(text, 1000, 9999);
}

static void keep_first(int *kept, int number) {
    *kept = *kept ? *kept : number;
}

// The four digits of `text`, if it is those between two brackets.
static int code_between(slice text, char opener, char closer) {
    bool fits = text.size == 6 && text.data[0] == opener && text.data[5] == closer;
    return fits ? code_of((slice){text.data + 1, 4}) : 0;
}

// A proxy may pass on an upstream's whole error as its message. The codes in it are about the
// proxy's account and not ours, so only its words are taken.
static void add_words(struct clues *clues, slice text) {
    slice error = value_member(text, SLICE("error"));
    slice message = value_member(error.size ? error : text, SLICE("message"));
    words_add(&clues->words, message.size ? value_unquoted(message) : text);
}

static void add_message(struct clues *clues, slice value) {
    char decoded[MAX_WORDS];
    slice text = slice_trim(value_decode(value, decoded, sizeof decoded));
    if (clues->message.size == 0 && text.size > 0)
        clues->message = value;
    keep_first(&clues->zai_code, code_between(slice_take(text, 6), '[', ']'));
    keep_first(&clues->suffix_code, code_between(slice_skip(text, text.size - 6), '(', ')'));
    add_words(clues, text);
}

static void add_name(struct clues *clues, slice value) {
    if (clues->name_count < MAX_CLUE_NAMES)
        clues->names[clues->name_count++] = value_unquoted(value);
}

static void add_scalar(struct clues *clues, enum role role, slice value, int64_t now_ms) {
    if (role == ROLE_MESSAGE && value_is_string(value))
        add_message(clues, value);
    if (role == ROLE_NAME || role == ROLE_CODE)
        add_name(clues, value);
    if (role == ROLE_CODE || role == ROLE_MINIMAX) {
        keep_first(&clues->inner_status, number_between(value, 400, 599));
        keep_first(role == ROLE_CODE ? &clues->code : &clues->minimax_code, code_of(value));
    }
    if (role == ROLE_WAIT && clues->wait_ms == UNSTATED)
        clues->wait_ms = wait_from_value(value_unquoted(value), now_ms);
}

static void add_detail(struct clues *clues, slice value) {
    char decoded[MAX_WORDS];
    add_words(clues, value_is_string(value) ? value_decode(value, decoded, sizeof decoded) : value);
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_NESTING
static void walk(struct clues *clues, struct cursor *cursor, const struct field *field,
                 int64_t now_ms) {
    char opener = cursor_peek(cursor);
    bool may_enter = field->role == ROLE_PARENT || field->role == ROLE_MESSAGE;
    if (!may_enter || cursor->depth == MAX_NESTING || (opener != '{' && opener != '[')) {
        slice value = cursor_take(cursor);
        clues->marks |= value_is_empty(value) ? 0 : field->mark;
        if (field->role == ROLE_DETAIL)
            add_detail(clues, value);
        else
            add_scalar(clues, field->role, value, now_ms);
        return;
    }
    clues->marks |= field->mark;
    cursor_enter(cursor, opener);
    slice key = {0};
    while (opener == '[' ? cursor_next_item(cursor) : cursor_next_key(cursor, &key))
        walk(clues, cursor, opener == '[' ? field : field_named(key), now_ms);
}

void clues_gather(struct clues *clues, slice error, int64_t now_ms) {
    static const struct field whole = {.role = ROLE_MESSAGE};
    *clues = (struct clues){.wait_ms = UNSTATED};
    error = slice_trim(without_bom(error));
    // Some servers frame the body of an error status as the stream that was asked for.
    if (slice_starts_with(error, SLICE("event:")))
        error = slice_skip(error, slice_find(error, SLICE("data:")));
    if (slice_starts_with(error, SLICE("data:")))
        error = slice_skip(error, strlen("data:"));
    struct cursor cursor = cursor_over(error);
    char first = cursor_peek(&cursor);
    if (first == '{' || first == '[' || first == '"')
        walk(clues, &cursor, &whole, now_ms);
    else if (first == '<')
        clues->marks = MARK_EDGE;
    else
        add_message(clues, error);
}
