#include "cluster/wire.h"

#include "config/url.h"

static bool is_printable(char c) {
    return c >= ' ' && c <= '~';
}

void wire_begin(struct buffer *out, const char *verb) {
    buffer_append(out, SLICE("\n"));
    buffer_append(out, slice_of(verb));
}

void wire_put_name(struct buffer *out, const char *name) {
    buffer_append(out, SLICE(" "));
    buffer_append(out, slice_of(name));
}

void wire_put_number(struct buffer *out, uint64_t number) {
    buffer_append(out, SLICE(" "));
    buffer_append_u64(out, number);
}

void wire_put_text(struct buffer *out, const char *text) {
    buffer_append(out, SLICE(" ="));
    for (; text && *text; text++) {
        if (is_printable(*text) && *text != ' ' && *text != '%')
            buffer_append(out, (slice){text, 1});
        else
            buffer_printf(out, "%%%02X", (unsigned char)*text);
    }
}

slice wire_name(struct words *words) {
    slice word = slice_cut(&words->rest, ' ');
    words->is_bad |= word.size == 0;
    return word;
}

uint64_t wire_number(struct words *words, uint64_t most) {
    uint64_t number;
    if (slice_to_u64(wire_name(words), &number) && number <= most)
        return number;
    words->is_bad = true;
    return 0;
}

void wire_text(struct words *words, char *text, size_t size) {
    slice word = wire_name(words);
    SCOPED_BUFFER(decoded);
    url_decode(slice_skip(word, 1), &decoded);
    words->is_bad |= !slice_starts_with(word, SLICE("=")) || decoded.failed ||
                     decoded.size >= size ||
                     (decoded.size > 0 && memchr(decoded.data, '\0', decoded.size));
    snprintf(text, size, "%.*s", SLICE_ARGS(words->is_bad ? SLICE("") : buffer_slice(&decoded)));
}

void wire_plain_text(struct words *words, char *text, size_t size) {
    wire_text(words, text, size);
    for (; *text; text++)
        words->is_bad |= !is_printable(*text);
}
