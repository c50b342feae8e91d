#include "net/header_lines.h"

static bool is_name_byte(unsigned char c) {
    return (c >= 'a' && c <= 'z') || c == '-' || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
           (c != 0 && strchr("!#$%&'*+.^_`|~", c));
}

static char *copy_name(char *out, slice name) {
    for (size_t i = 0; i < name.size; i++)
        *out++ = (char)(is_name_byte((unsigned char)name.data[i]) ? name.data[i] : '_');
    return out;
}

static char *copy_value(char *out, slice value) {
    for (size_t i = 0; i < value.size; i++) {
        unsigned char c = (unsigned char)value.data[i];
        *out++ = (char)(c < ' ' || c == 0x7f ? ' ' : c);
    }
    return out;
}

void header_append_prefixed(struct buffer *lines, slice name, slice prefix, slice value) {
    size_t size = name.size + prefix.size + value.size + strlen(": \r\n");
    if (name.size == 0 || !buffer_reserve(lines, size))
        return;
    char *out = copy_name(lines->data + lines->size, name);
    *out++ = ':';
    *out++ = ' ';
    out = copy_value(copy_value(out, prefix), value);
    *out++ = '\r';
    *out = '\n';
    lines->size += size;
}

void header_append(struct buffer *lines, slice name, slice value) {
    header_append_prefixed(lines, name, (slice){0}, value);
}

void header_append_u64(struct buffer *lines, slice name, uint64_t value) {
    buffer_append(lines, name);
    buffer_append(lines, SLICE(": "));
    buffer_append_u64(lines, value);
    buffer_append(lines, SLICE("\r\n"));
}
