// Writes JSON straight into a buffer, since a tree of 16,000 keys would hold the loop too long.
//
//     json_open(out, ELEMENT, '{');
//     json_whole(out, MEMBER("lanes"), 2);
//     json_close(out, '}');
//
// The writer keeps no state: whether a comma is due shows in the buffer's last byte.
#pragma once

#include "base/clock.h"

// Where a value goes: under a name in an object, or else in an array or at the top.
#define MEMBER(literal) SLICE("\"" literal "\":")
#define ELEMENT SLICE("")

static inline void json_begin_value(struct buffer *out, slice place) {
    int last = out->size ? out->data[out->size - 1] : '[';
    if (last != '[' && last != '{' && last != ':')
        buffer_append(out, SLICE(","));
    buffer_append(out, place);
}

// For a member whose name is not a literal. Its value follows, as an ELEMENT.
static inline void json_name(struct buffer *out, const char *name) {
    json_begin_value(out, ELEMENT);
    buffer_append_json_string(out, slice_of(name));
    buffer_append(out, SLICE(":"));
}

static inline void json_open(struct buffer *out, slice place, char bracket) {
    json_begin_value(out, place);
    buffer_append(out, (slice){&bracket, 1});
}

static inline void json_close(struct buffer *out, char bracket) {
    buffer_append(out, (slice){&bracket, 1});
}

// Not negative.
static inline void json_whole(struct buffer *out, slice place, uint64_t value) {
    json_begin_value(out, place);
    buffer_append_u64(out, value);
}

static inline void json_flag(struct buffer *out, slice place, bool value) {
    json_begin_value(out, place);
    buffer_append(out, value ? SLICE("true") : SLICE("false"));
}

static inline void json_nothing(struct buffer *out, slice place) {
    json_begin_value(out, place);
    buffer_append(out, SLICE("null"));
}

// Any bytes; the empty text is null.
static inline void json_slice(struct buffer *out, slice place, slice text) {
    if (text.size == 0) {
        json_nothing(out, place);
        return;
    }
    json_begin_value(out, place);
    buffer_append_json_string(out, text);
}

static inline void json_text(struct buffer *out, slice place, const char *text) {
    json_slice(out, place, slice_of(text));
}

static inline void json_time(struct buffer *out, slice place, int64_t wall_ms) {
    json_begin_value(out, place);
    buffer_append(out, SLICE("\""));
    buffer_append_timestamp(out, wall_ms);
    buffer_append(out, SLICE("\""));
}

// Rounds up, so that a wait which has not ended never shows as 0.
static inline void json_seconds_left(struct buffer *out, slice place, int64_t ms) {
    json_whole(out, place, (uint64_t)(MAX(ms, 0) + 999) / 1000);
}
