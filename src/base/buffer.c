#include "base/buffer.h"

enum {
    SMALLEST_CAPACITY = 256
};

bool buffer_reserve(struct buffer *buffer, size_t extra) {
    if (buffer->failed || buffer->capacity - buffer->size >= extra)
        return !buffer->failed;
    size_t capacity = MAX(buffer->size + extra, MAX(buffer->capacity * 2, SMALLEST_CAPACITY));
    char *data = extra < SIZE_MAX / 4 ? realloc(buffer->data, capacity) : NULL;
    if (!data) {
        buffer->failed = true;
        return false;
    }
    buffer->data = data;
    buffer->capacity = capacity;
    return true;
}

void buffer_append_u64(struct buffer *buffer, uint64_t value) {
    char digits[20];
    size_t start = sizeof digits;
    do {
        digits[--start] = (char)('0' + value % 10);
        value /= 10;
    } while (value);
    buffer_append(buffer, (slice){digits + start, sizeof digits - start});
}

// The length of the well-formed multi-byte UTF-8 sequence that opens `text`, or 0.
static size_t utf8_sequence_size(slice text) {
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    unsigned char lead = (unsigned char)text.data[0];
    size_t size = lead >= 0xf8 ? 0 : lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : lead >= 0xc0 ? 2 : 0;
    if (size == 0 || size > text.size)
        return 0;
    uint32_t point = lead & (0x7fU >> size);
    for (size_t i = 1; i < size; i++) {
        if ((text.data[i] & 0xc0) != 0x80)
            return 0;
        point = point << 6 | (text.data[i] & 0x3f);
    }
    bool surrogate = point >= 0xd800 && point <= 0xdfff;
    return point >= smallest[size] && point <= 0x10ffff && !surrogate ? size : 0;
}

// The length of the opening of `text` that a JSON string can hold as it is.
static size_t plain_run(slice text) {
    size_t run = 0;
    while (run < text.size) {
        unsigned char c = (unsigned char)text.data[run];
        size_t step = c >= 0x80 ? utf8_sequence_size(slice_skip(text, run))
                                : (size_t)(c >= ' ' && c != 0x7f && c != '"' && c != '\\');
        if (step == 0)
            break;
        run += step;
    }
    return run;
}

void buffer_append_json_string(struct buffer *buffer, slice text) {
    buffer_append(buffer, SLICE("\""));
    for (;;) {
        size_t run = plain_run(text);
        buffer_append(buffer, slice_take(text, run));
        if (run == text.size)
            break;
        unsigned char c = (unsigned char)text.data[run];
        if (c == '"' || c == '\\' || c == '\n')
            buffer_printf(buffer, "\\%c", c == '\n' ? 'n' : c);
        else
            buffer_printf(buffer, "\\u%04x", c >= 0x80 ? 0xfffdU : c);
        text = slice_skip(text, run + 1);
    }
    buffer_append(buffer, SLICE("\""));
}

void buffer_vprintf(struct buffer *buffer, const char *format, va_list arguments) {
    // One pass suffices whenever the text fits the room that is already there.
    for (size_t room = 1; buffer_reserve(buffer, room);) {
        va_list copy;
        va_copy(copy, arguments);
        size_t spare = buffer->capacity - buffer->size;
        int size = vsnprintf(buffer->data + buffer->size, spare, format, copy);
        va_end(copy);
        ASSERT(size >= 0);
        if ((size_t)size < spare) {
            buffer->size += (size_t)size;
            return;
        }
        room = (size_t)size + 1;
    }
}

void buffer_printf(struct buffer *buffer, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(buffer, format, arguments);
    va_end(arguments);
}

void buffer_consume(struct buffer *buffer, size_t count) {
    ASSERT(count <= buffer->size);
    buffer->size -= count;
    if (buffer->size && count)
        memmove(buffer->data, buffer->data + count, buffer->size);
}

void buffer_free(struct buffer *buffer) {
    free(buffer->data);
    *buffer = (struct buffer){0};
}
