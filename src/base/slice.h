// A borrowed run of bytes. It owns nothing and need not end in a NUL.
#pragma once

#include "base/common.h"

#include <string.h>

typedef struct {
    const char *data;
    size_t size;
} slice;

#define SLICE(literal) ((slice){"" literal, sizeof(literal) - 1})
// The same for static tables, where a compound literal is not a constant.
#define SLICE_INIT(literal)                                                                        \
    { "" literal, sizeof(literal) - 1 }
// The two arguments of a "%.*s".
#define SLICE_ARGS(text) (int)(text).size, (text).size ? (text).data : ""

#define NOT_FOUND SIZE_MAX

// NULL gives the empty slice.
static inline slice slice_of(const char *text) {
    return (slice){text, text ? strlen(text) : 0};
}

// The first `count` bytes, or all if there are fewer.
static inline slice slice_take(slice text, size_t count) {
    return (slice){text.data, MIN(count, text.size)};
}

// What follows the first `count` bytes.
static inline slice slice_skip(slice text, size_t count) {
    count = MIN(count, text.size);
    return count ? (slice){text.data + count, text.size - count} : text;
}

static inline bool slice_equals(slice a, slice b) {
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

static inline bool slice_starts_with(slice text, slice prefix) {
    return slice_equals(slice_take(text, prefix.size), prefix);
}

static inline bool slice_ends_with(slice text, slice suffix) {
    return text.size >= suffix.size &&
           slice_equals(slice_skip(text, text.size - suffix.size), suffix);
}

static inline char ascii_lower(char c) {
    return (char)(c >= 'A' && c <= 'Z' ? c + ('a' - 'A') : c);
}

static inline bool slice_equals_nocase(slice a, slice b) {
    if (a.size != b.size)
        return false;
    for (size_t i = 0; i < a.size; i++)
        if (ascii_lower(a.data[i]) != ascii_lower(b.data[i]))
            return false;
    return true;
}

// The offset of the first `needle` in `text`, or NOT_FOUND.
size_t slice_find(slice text, slice needle);
size_t slice_find_nocase(slice text, slice needle);

// Without ASCII white space at either end.
slice slice_trim(slice text);

// Returns what precedes the first `separator` (all, if there is none), and leaves what follows it
// in `rest`.
slice slice_cut(slice *rest, char separator);

// Accepts decimal digits only: no sign, no spaces, no overflow.
MUST_CHECK bool slice_to_u64(slice text, uint64_t *value);

// A NUL-terminated copy for the caller to free; NULL when memory is out.
MUST_CHECK char *slice_dup(slice text);
