// A run of bytes that lies in several slices.
#pragma once

#include "base/slice.h"

static inline size_t parts_size(const slice *parts, size_t count) {
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += parts[i].size;
    return size;
}

// Copies as much as fits, and returns its size.
static inline size_t parts_copy(const slice *parts, size_t count, char *into, size_t room) {
    size_t size = 0;
    for (size_t i = 0; i < count; i++) {
        slice part = slice_take(parts[i], room - size);
        if (part.size)
            memcpy(into + size, part.data, part.size);
        size += part.size;
    }
    return size;
}

// Drops the first `size` bytes.
static inline void parts_skip(slice *parts, size_t count, size_t size) {
    for (size_t i = 0; i < count; i++) {
        size_t step = MIN(size, parts[i].size);
        parts[i] = slice_skip(parts[i], step);
        size -= step;
    }
}
