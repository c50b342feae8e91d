// A rehearsal that lacks memory has no figures to give, so its allocations succeed or end the
// program with a message. The gateway itself never allocates this way.
#pragma once

#include "base/common.h"

static inline _Noreturn void exit_out_of_memory(void) {
    fputs("keylane: out of memory; try fewer agents or keys\n", stderr);
    exit(EXIT_FAILURE);
}

static inline void *memory_or_exit(const void *memory) {
    if (!memory)
        exit_out_of_memory();
    return (void *)memory;
}

// Zeroed.
#define NEW_ARRAY(type, count)                                                                     \
    ((type *)memory_or_exit(calloc(MAX((size_t)(count), 1), sizeof(type))))
#define NEW(type) ((type *)memory_or_exit(calloc(1, sizeof(type))))
