// Bytes that grow. A zeroed buffer is empty and ready.
//
// When memory runs out the buffer sets `failed` and ignores further appends, so that a writer
// checks once, at the end.
#pragma once

#include "base/slice.h"

#include <stdarg.h>

struct buffer {
    char *data;
    size_t size;
    size_t capacity;
    bool failed;
};

// Makes room for `extra` more bytes after `size`.
MUST_CHECK bool buffer_reserve(struct buffer *buffer, size_t extra);

static inline void buffer_append(struct buffer *buffer, slice bytes) {
    bool fits = !buffer->failed && buffer->capacity - buffer->size >= bytes.size;
    if (bytes.size == 0 || !(fits || buffer_reserve(buffer, bytes.size)))
        return;
    memcpy(buffer->data + buffer->size, bytes.data, bytes.size);
    buffer->size += bytes.size;
}

// Decimal; several times cheaper than buffer_printf, for the hot path.
void buffer_append_u64(struct buffer *buffer, uint64_t value);

// A JSON string with its quotes. Any bytes are safe: what is not UTF-8 becomes U+FFFD.
void buffer_append_json_string(struct buffer *buffer, slice text);

PRINTF_LIKE(2) void buffer_printf(struct buffer *buffer, const char *format, ...);
void buffer_vprintf(struct buffer *buffer, const char *format, va_list arguments);

// Drops the first `count` bytes.
void buffer_consume(struct buffer *buffer, size_t count);

// Empties the buffer and keeps its memory.
static inline void buffer_clear(struct buffer *buffer) {
    buffer->size = 0;
    buffer->failed = false;
}

// Leaves the buffer empty and ready.
void buffer_free(struct buffer *buffer);

static inline slice buffer_slice(const struct buffer *buffer) {
    return (slice){buffer->data, buffer->size};
}

// Declares a buffer that is freed when it leaves its scope.
#define SCOPED_BUFFER(name) SCOPED(buffer_free) struct buffer name = {0}
