// What gateways and the store say to each other: lines, each a verb and words with one space before
// each. A word is a decimal number, a name of our own, or text: '=' and then percent-encoded bytes,
// so that no text can add a word or a line.
#pragma once

#include "base/buffer.h"

// A line opens with its newline, so it needs no end.
void wire_begin(struct buffer *out, const char *verb);
void wire_put_name(struct buffer *out, const char *name);
void wire_put_number(struct buffer *out, uint64_t number);
void wire_put_text(struct buffer *out, const char *text); // NULL is the empty text

// The rest of one line. A word that is missing or out of bounds reads as 0 or empty and sets
// `is_bad`, so that a reader checks once, before it acts.
struct words {
    slice rest;
    bool is_bad;
};

slice wire_name(struct words *words);
uint64_t wire_number(struct words *words, uint64_t most);

// `size` includes the terminator. The text has no NUL in it.
void wire_text(struct words *words, char *text, size_t size);
// The same, for text that must be printable ASCII.
void wire_plain_text(struct words *words, char *text, size_t size);

static inline uint64_t wire_id(struct words *words) {
    return wire_number(words, UINT64_MAX);
}

static inline bool wire_has_more(const struct words *words) {
    return words->rest.size > 0 && !words->is_bad;
}
