// The grammar of JSON, as far as a cursor needs it.
#include "providers/cursor.h"

static void fail(struct cursor *cursor, enum cursor_fault fault) {
    if (cursor->fault == CURSOR_SOUND)
        cursor->fault = fault;
    cursor->at = cursor->end;
}

static inline bool expect(struct cursor *cursor, char wanted) {
    if (cursor_peek(cursor) != wanted) {
        fail(cursor, CURSOR_MALFORMED);
        return false;
    }
    cursor->at++;
    return true;
}

static void move_past(struct cursor *cursor, char closer) {
    struct skipped skipped =
        skip_past(cursor->at, cursor->end, closer, CURSOR_MAX_DEPTH - cursor->depth);
    if (skipped.after)
        cursor->at = skipped.after;
    else
        fail(cursor, skipped.too_deep ? CURSOR_TOO_DEEP : CURSOR_MALFORMED);
}

// From just after its opening quote. True if the string was short and had no escape, as most are.
static inline bool skip_string(struct cursor *cursor) {
    const char *limit = cursor->end - cursor->at > 64 ? cursor->at + 64 : cursor->end;
    cursor->at = skip_to_either(cursor->at, limit, '"', '\\');
    if (cursor->at < limit && *cursor->at == '"') {
        cursor->at++;
        return true;
    }
    move_past(cursor, '"');
    return false;
}

static inline bool skip_word(struct cursor *cursor, slice word) {
    bool found = slice_starts_with((slice){cursor->at, (size_t)(cursor->end - cursor->at)}, word);
    cursor->at += found ? word.size : 0;
    return found;
}

static inline bool skip_digits(struct cursor *cursor) {
    const char *start = cursor->at, *at = start;
    while (at < cursor->end && *at >= '0' && *at <= '9')
        at++;
    cursor->at = at;
    return at > start;
}

static bool skip_number(struct cursor *cursor) {
    skip_word(cursor, SLICE("-"));
    if (!skip_word(cursor, SLICE("0")) && !skip_digits(cursor))
        return false;
    if (skip_word(cursor, SLICE(".")) && !skip_digits(cursor))
        return false;
    if (!skip_word(cursor, SLICE("e")) && !skip_word(cursor, SLICE("E")))
        return true;
    if (!skip_word(cursor, SLICE("+")))
        skip_word(cursor, SLICE("-"));
    return skip_digits(cursor);
}

static bool skip_scalar(struct cursor *cursor) {
    return skip_word(cursor, SLICE("null")) || skip_word(cursor, SLICE("true")) ||
           skip_word(cursor, SLICE("false")) || skip_number(cursor);
}

static void step_in(struct cursor *cursor) {
    cursor->at++;
    cursor->just_entered = true;
    if (++cursor->depth > CURSOR_MAX_DEPTH)
        fail(cursor, CURSOR_TOO_DEEP);
}

void cursor_leave(struct cursor *cursor, char closer) {
    move_past(cursor, closer);
    cursor->just_entered = false;
    cursor->depth--;
}

slice cursor_take(struct cursor *cursor) {
    char first = cursor_peek(cursor);
    const char *start = cursor->at;
    if (first == '"') {
        cursor->at++;
        skip_string(cursor);
    } else if (first == '{' || first == '[') {
        step_in(cursor);
        cursor_leave(cursor, first == '{' ? '}' : ']');
    } else if (!skip_scalar(cursor)) {
        fail(cursor, CURSOR_MALFORMED);
    }
    return (slice){start, cursor->fault ? 0 : (size_t)(cursor->at - start)};
}

bool cursor_enter(struct cursor *cursor, char opener) {
    if (cursor_peek(cursor) != opener) {
        cursor_take(cursor);
        return false;
    }
    step_in(cursor);
    return true;
}

static inline bool has_next(struct cursor *cursor, char closer) {
    bool is_first = cursor->just_entered;
    cursor->just_entered = false;
    if (cursor_peek(cursor) != closer)
        return is_first || expect(cursor, ',');
    cursor->at++;
    cursor->depth--;
    return false;
}

bool cursor_next_item(struct cursor *cursor) {
    return has_next(cursor, ']');
}

bool cursor_next_key(struct cursor *cursor, slice *key) {
    if (!has_next(cursor, '}') || !expect(cursor, '"'))
        return false;
    const char *start = cursor->at - 1;
    bool is_plain = skip_string(cursor);
    slice quoted = {start, (size_t)(cursor->at - start)};
    *key = is_plain ? value_unquoted(quoted)
                    : value_decode(quoted, cursor->decoded_key, CURSOR_MAX_KEY);
    return expect(cursor, ':');
}

bool cursor_finish(struct cursor *cursor) {
    cursor_peek(cursor);
    if (cursor->at != cursor->end)
        fail(cursor, CURSOR_MALFORMED);
    return cursor->fault == CURSOR_SOUND;
}

bool value_is_empty(slice value) {
    if (value.size > 0 && (value.data[0] == '[' || value.data[0] == '{'))
        return slice_trim(slice_skip(value, 1)).size == 1;
    return value.size == 0 || IS(value, "\"\"") || IS(value, "null") || IS(value, "false");
}

// Consumes a \uXXXX; -1 if `text` does not start with one.
static long take_code_unit(slice *text) {
    char digits[5] = {0};
    if (text->size < 6 || !slice_starts_with(*text, SLICE("\\u")))
        return -1;
    memcpy(digits, text->data + 2, 4);
    if (strspn(digits, "0123456789abcdefABCDEF") != 4)
        return -1;
    *text = slice_skip(*text, 6);
    return strtol(digits, NULL, 16);
}

static size_t encode_utf8(long code, char out[4]) {
    static const unsigned char leads[] = {0, 0, 0xc0, 0xe0, 0xf0};
    size_t size = code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
    for (size_t i = size - 1; i > 0; i--, code >>= 6)
        out[i] = (char)(0x80 | (code & 0x3f));
    out[0] = (char)(leads[size] | code);
    return size;
}

// Consumes the escape at the start of `text`, and gives the size of what it stands for.
static size_t decode_escape(slice *text, char out[4]) {
    long code = take_code_unit(text);
    if (code < 0) {
        static const char letters[] = "bfnrt", controls[] = "\b\f\n\r\t";
        const char *letter = memchr(letters, text->data[1], sizeof letters - 1);
        out[0] = *(letter ? &controls[letter - letters] : &text->data[1]);
        *text = slice_skip(*text, 2);
        return 1;
    }
    slice rest = *text;
    long low = (code & 0xfc00) == 0xd800 ? take_code_unit(&rest) : -1;
    if ((low & 0xfc00) == 0xdc00 && low > 0) {
        code = 0x10000 + ((code & 0x3ff) << 10 | (low & 0x3ff));
        *text = rest;
    }
    return encode_utf8(code, out);
}

slice value_decode(slice value, char *out, size_t capacity) {
    slice text = value_unquoted(value);
    size_t size = 0;
    while (text.size > 0 && size < capacity) {
        if (text.data[0] != '\\' || text.size == 1) {
            out[size++] = text.data[0];
            text = slice_skip(text, 1);
            continue;
        }
        char decoded[4];
        size_t count = decode_escape(&text, decoded);
        count = MIN(count, capacity - size);
        memcpy(out + size, decoded, count);
        size += count;
    }
    return (slice){out, size};
}

uint64_t value_count(slice value) {
    uint64_t count = 0;
    return slice_to_u64(value_unquoted(value), &count) ? count : 0;
}

slice value_member(slice object, slice name) {
    struct cursor cursor = cursor_over(object);
    slice key;
    if (cursor_enter(&cursor, '{'))
        while (cursor_next_key(&cursor, &key)) {
            bool is_wanted = slice_equals(key, name);
            slice value = cursor_take(&cursor);
            if (is_wanted)
                return value;
        }
    return (slice){0};
}
