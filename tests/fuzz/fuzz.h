// What every fuzz target includes. A target states what must hold with ASSERT.
#pragma once

#include "base/slice.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

// Consumes the input's first byte, to choose among `count` things.
static inline unsigned take_choice(slice *input, unsigned count) {
    unsigned choice = input->size ? (unsigned char)input->data[0] % count : 0;
    *input = slice_skip(*input, 1);
    return choice;
}
