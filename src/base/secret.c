#include "base/secret.h"

#include <openssl/crypto.h>

// Local servers take stand-ins such as "x" or "none". Scrubbing those would shred every message.
enum {
    SHORTEST_SCRUBBED = 6
};

struct secret {
    size_t size;
    char text[];
};

struct secret *secret_new(slice text) {
    struct secret *secret = calloc(1, sizeof *secret + text.size + 1);
    if (secret && text.size) {
        secret->size = text.size;
        memcpy(secret->text, text.data, text.size);
    }
    return secret;
}

void secret_free(struct secret *secret) {
    if (secret)
        explicit_bzero(secret->text, secret->size);
    free(secret);
}

slice secret_reveal(const struct secret *secret) {
    return (slice){secret->text, secret->size};
}

bool secret_matches(const struct secret *secret, slice guess) {
    return guess.size == secret->size && CRYPTO_memcmp(secret->text, guess.data, guess.size) == 0;
}

// The length of the spelling of `c` that opens `text` (itself, \c or \u00XX), or 0.
static size_t spelling_size(slice text, char c) {
    if (text.size >= 2 && text.data[0] == '\\') {
        char escape[8];
        snprintf(escape, sizeof escape, "\\u%04x", (unsigned char)c);
        if (slice_equals_nocase(slice_take(text, 6), slice_of(escape)))
            return 6;
        if (text.data[1] == c && strchr("/\\\"", c))
            return 2;
    }
    return text.size && text.data[0] == c;
}

// The length of the echo of the secret that opens `text`, or 0.
static size_t echo_size(const struct secret *secret, slice text) {
    if (slice_starts_with(text, secret_reveal(secret)))
        return secret->size;
    size_t size = 0;
    for (size_t i = 0; i < secret->size; i++) {
        size_t step = spelling_size(slice_skip(text, size), secret->text[i]);
        if (step == 0)
            return 0;
        size += step;
    }
    return size;
}

void secret_scrub(const struct secret *secret, slice text, struct buffer *out) {
    size_t copied = 0;
    for (size_t at = 0; secret && secret->size >= SHORTEST_SCRUBBED && at < text.size;) {
        bool may_open = text.data[at] == secret->text[0] || text.data[at] == '\\';
        size_t echo = may_open ? echo_size(secret, slice_skip(text, at)) : 0;
        if (echo) {
            buffer_append(out, slice_skip(slice_take(text, at), copied));
            buffer_append(out, SLICE("[key]"));
            copied = at + echo;
        }
        at += MAX(echo, 1);
    }
    buffer_append(out, slice_skip(text, copied));
}
