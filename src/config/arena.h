// Memory that is wiped and freed all at once. Loading makes thousands of small allocations and can
// do nothing useful once one fails, so a failure jumps to the one place that cleans up.
#pragma once

#include "base/secret.h"

#include <setjmp.h>

// A zeroed arena is empty. Set `out_of_memory` before allocating.
struct arena {
    jmp_buf *out_of_memory;
    struct arena_block *blocks;
    struct arena_secret *secrets;
};

// Zeroed, and never NULL.
__attribute__((returns_nonnull)) void *arena_allocate(struct arena *arena, size_t size);
#define ARENA_NEW(arena, type, count) ((type *)arena_allocate(arena, sizeof(type) * (count)))

// Returns `items`, or a copy, with room for one more after `count`. For arrays that start as NULL
// and grow only through this call.
MUST_CHECK void *arena_extend(struct arena *arena, void *items, size_t count, size_t item_size);

// These end in a NUL.
char *arena_copy(struct arena *arena, slice text);
PRINTF_LIKE(2) char *arena_printf(struct arena *arena, const char *format, ...);
char *arena_vprintf(struct arena *arena, const char *format, va_list values);

const struct secret *arena_secret(struct arena *arena, slice text);

_Noreturn void arena_fail(const struct arena *arena);
void arena_free(struct arena *arena);
