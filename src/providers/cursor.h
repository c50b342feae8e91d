// Walks a JSON text once, front to back, and builds nothing: a reader enters the values that it
// cares about and skips the rest.
//
//     slice key;
//     if (cursor_enter(&cursor, '{'))
//         while (cursor_next_key(&cursor, &key))
//             ... enter or take exactly one value ...
//
// At the first fault the cursor moves to the end of the text, so every loop over it ends. What is
// entered has its grammar checked; what is skipped, only as far as skip_past does.
#pragma once

#include "base/slice.h"
#include "providers/skip.h"

enum {
    CURSOR_MAX_DEPTH = 512,
    CURSOR_MAX_KEY = 32, // an escaped key is cut to this; every key that we look for is shorter
};

#define IS(text, literal) slice_equals(text, SLICE(literal))

enum cursor_fault {
    CURSOR_SOUND,
    CURSOR_MALFORMED,
    CURSOR_TOO_DEEP,
};

struct cursor {
    const char *at;
    const char *end;
    int depth;
    bool just_entered; // so no comma is due
    enum cursor_fault fault;
    char decoded_key[CURSOR_MAX_KEY];
};

// Some editors and servers open a text with a byte order mark.
static inline slice without_bom(slice text) {
    return slice_starts_with(text, SLICE("\xef\xbb\xbf")) ? slice_skip(text, 3) : text;
}

static inline struct cursor cursor_over(slice text) {
    const char *start = text.size ? text.data : "";
    return (struct cursor){.at = start, .end = start + text.size};
}

// The first byte of what comes next; 0 at the end.
static inline char cursor_peek(struct cursor *cursor) {
    for (; cursor->at < cursor->end; cursor->at++) {
        char next = *cursor->at;
        if (next > ' ' || (next != ' ' && next != '\n' && next != '\r' && next != '\t'))
            return next;
    }
    return 0;
}

// Enters the next value if it opens with `opener`, '{' or '['. Skips any other, and gives false.
bool cursor_enter(struct cursor *cursor, char opener);

// These leave the object or array when it has no more. The key is decoded, and lasts until the
// next one is read.
bool cursor_next_key(struct cursor *cursor, slice *key);
bool cursor_next_item(struct cursor *cursor);

// Skips the rest of the object ('}') or array (']'), from between two of its values.
void cursor_leave(struct cursor *cursor, char closer);

// Skips the next value, and gives it as it is written; empty after a fault.
slice cursor_take(struct cursor *cursor);

// Whether the text was sound, with only white space after what has been read.
bool cursor_finish(struct cursor *cursor);

// The functions below take a value as cursor_take gave it.

static inline bool value_is_string(slice value) {
    return value.size >= 2 && value.data[0] == '"';
}

// A string's inside, still escaped. Any other value stays as it is.
static inline slice value_unquoted(slice value) {
    return value_is_string(value) ? (slice){value.data + 1, value.size - 2} : value;
}

// Absent, null, false, "", [] or {}.
bool value_is_empty(slice value);

// The same as value_unquoted, but decoded into `out` and cut to `capacity`. Never longer than the
// value.
slice value_decode(slice value, char *out, size_t capacity);

// A number of digits alone, quoted or not; 0 for anything else.
uint64_t value_count(slice value);

// The value under a key of an object; empty if there is none.
slice value_member(slice object, slice name);
