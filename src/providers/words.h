// The words in which a provider itself speaks, and the search for phrases in them.
//
// A complaint often repeats the caller's text or the model's, and that could say anything. A phrase
// found there would rest each key that the request passes through.
#pragma once

#include "base/slice.h"

enum {
    MAX_WORDS = 4096 // bytes
};

struct words {
    size_t size;
    char text[MAX_WORDS];
};

// Adds a decoded message as a sentence of its own, in lower case. A quotation becomes one ', and
// what follows words such as "invalid value" is left out.
void words_add(struct words *words, slice message);

static inline slice words_all(const struct words *words) {
    return (slice){words->text, words->size};
}

// Those before the first colon, after which any complaint may show what it is about. The colon of a
// mere label, such as "Error:", does not count.
slice words_opening(const struct words *words);

// In `phrase`, '*' stands for any text within one sentence.
bool has_phrase(slice words, slice phrase);
