#include "providers/words.h"

#include <ctype.h>

// What follows these is the caller's or the model's, in quotes or not.
static const char *const echo_lead_ins[] = {
    "invalid value", "invalid role",  "invalid type",      "invalid schema",   "invalid tool",
    "unknown field", "unknown name",  "unknown parameter", "unknown role",     "unknown tool",
    "unsupported ",  "unrecognized ", "unexpected role",   "unexpected token", "unexpected value",
    "to parse",      "error parsing", "but got",           "but received",
};

static const char *const labels[] = {"error", "exception", "bad request", "forbidden"};

static bool is_word_byte(slice text, size_t at) {
    return at < text.size && isalnum((unsigned char)text.data[at]);
}

static bool opens_quotation(slice text, size_t at) {
    char next = text.data[at];
    // At 0 the offset wraps around, and so lies outside the text.
    return next == '"' || next == '`' || (next == '\'' && !is_word_byte(text, at - 1));
}

// The offset of the quote that closes the one at `start`, or the end. An apostrophe closes none.
static size_t closing_quote(slice text, size_t start) {
    size_t at = start + 1;
    while (at < text.size && (text.data[at] != text.data[start] || is_word_byte(text, at + 1)))
        at += text.data[at] == '\\' ? 2 : 1;
    return at;
}

static void put(struct words *words, char next) {
    if (words->size < MAX_WORDS)
        words->text[words->size++] = ascii_lower(next);
}

void words_add(struct words *words, slice message) {
    put(words, '.');
    put(words, ' ');
    size_t start = words->size;
    for (size_t at = 0; at < message.size; at++)
        if (opens_quotation(message, at)) {
            at = closing_quote(message, at);
            put(words, '\'');
        } else {
            put(words, message.data[at]);
        }
    for (size_t i = 0; i < COUNT_OF(echo_lead_ins); i++) {
        slice added = slice_skip(words_all(words), start);
        words->size = start + slice_take(added, slice_find(added, slice_of(echo_lead_ins[i]))).size;
    }
}

static bool ends_in_label(slice text) {
    for (size_t i = 0; i < COUNT_OF(labels); i++)
        if (slice_ends_with(text, slice_of(labels[i])))
            return true;
    return false;
}

slice words_opening(const struct words *words) {
    slice rest = words_all(words);
    while (ends_in_label(slice_cut(&rest, ':')))
        continue;
    return slice_take(words_all(words), words->size - rest.size);
}

static bool has_parts_in_order(slice sentence, slice phrase) {
    while (phrase.size > 0) {
        slice part = slice_cut(&phrase, '*');
        size_t found = slice_find(sentence, part);
        if (found == NOT_FOUND)
            return false;
        sentence = slice_skip(sentence, found + part.size);
    }
    return true;
}

bool has_phrase(slice words, slice phrase) {
    while (words.size > 0) {
        slice sentence = slice_take(words, slice_find(words, SLICE(". ")));
        if (has_parts_in_order(sentence, phrase))
            return true;
        words = slice_skip(words, sentence.size + 1);
    }
    return false;
}
