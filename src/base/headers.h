// The header fields of one message, borrowed from whoever parsed them.
#pragma once

#include "base/slice.h"

struct header {
    slice name; // in lower case
    slice value;
};

struct headers {
    const struct header *items;
    size_t count;
};

// The first value under a lower-case name. Its `data` is NULL when there is none.
static inline slice headers_find(struct headers headers, slice name) {
    for (size_t i = 0; i < headers.count; i++)
        if (slice_equals(headers.items[i].name, name))
            return headers.items[i].value;
    return (slice){0};
}
