#include "base/slice.h"

size_t slice_find(slice text, slice needle) {
    if (needle.size == 0)
        return 0;
    const char *found = text.size ? memmem(text.data, text.size, needle.data, needle.size) : NULL;
    return found ? (size_t)(found - text.data) : NOT_FOUND;
}

size_t slice_find_nocase(slice text, slice needle) {
    for (size_t at = 0; at + needle.size <= text.size; at++)
        if (slice_equals_nocase(slice_take(slice_skip(text, at), needle.size), needle))
            return at;
    return NOT_FOUND;
}

static bool is_space(char c) {
    return c == ' ' || (c >= '\t' && c <= '\r');
}

slice slice_trim(slice text) {
    while (text.size && is_space(text.data[0]))
        text = slice_skip(text, 1);
    while (text.size && is_space(text.data[text.size - 1]))
        text.size--;
    return text;
}

slice slice_cut(slice *rest, char separator) {
    const char *found = rest->size ? memchr(rest->data, separator, rest->size) : NULL;
    slice head = slice_take(*rest, found ? (size_t)(found - rest->data) : rest->size);
    *rest = slice_skip(*rest, head.size + 1);
    return head;
}

bool slice_to_u64(slice text, uint64_t *value) {
    uint64_t sum = 0;
    for (size_t i = 0; i < text.size; i++) {
        unsigned digit = (unsigned)(text.data[i] - '0');
        if (digit > 9 || __builtin_mul_overflow(sum, 10, &sum) ||
            __builtin_add_overflow(sum, digit, &sum))
            return false;
    }
    *value = sum;
    return text.size > 0;
}

char *slice_dup(slice text) {
    return strndup(text.size ? text.data : "", text.size);
}
