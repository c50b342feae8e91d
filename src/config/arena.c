#include "config/arena.h"

#include <stdalign.h>

enum {
    BLOCK_SIZE = 32 * KIB,
    FIRST_ARRAY_CAPACITY = 8,
};

struct arena_block {
    struct arena_block *next;
    size_t used;
    size_t capacity;
    alignas(max_align_t) char bytes[];
};

struct arena_secret {
    struct arena_secret *next;
    struct secret *secret;
};

void arena_fail(const struct arena *arena) {
    longjmp(*arena->out_of_memory, 1);
}

void *arena_allocate(struct arena *arena, size_t size) {
    size = (size + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
    struct arena_block *block = arena->blocks;
    if (!block || block->capacity - block->used < size) {
        size_t capacity = MAX(size, BLOCK_SIZE);
        block = calloc(1, sizeof *block + capacity);
        if (!block)
            arena_fail(arena);
        block->next = arena->blocks;
        block->capacity = capacity;
        arena->blocks = block;
    }
    block->used += size;
    return block->bytes + block->used - size;
}

void *arena_extend(struct arena *arena, void *items, size_t count, size_t item_size) {
    if (count == 0)
        return arena_allocate(arena, FIRST_ARRAY_CAPACITY * item_size);
    // Capacities are powers of two, so the count alone says when one is full.
    if (count < FIRST_ARRAY_CAPACITY || (count & (count - 1)) != 0)
        return items;
    return memcpy(arena_allocate(arena, 2 * count * item_size), items, count * item_size);
}

char *arena_copy(struct arena *arena, slice text) {
    char *copy = arena_allocate(arena, text.size + 1);
    return text.size ? memcpy(copy, text.data, text.size) : copy;
}

char *arena_vprintf(struct arena *arena, const char *format, va_list values) {
    va_list again;
    va_copy(again, values);
    size_t size = (size_t)vsnprintf(NULL, 0, format, again) + 1;
    va_end(again);
    char *text = arena_allocate(arena, size);
    vsnprintf(text, size, format, values);
    return text;
}

char *arena_printf(struct arena *arena, const char *format, ...) {
    va_list values;
    va_start(values, format);
    char *text = arena_vprintf(arena, format, values);
    va_end(values);
    return text;
}

const struct secret *arena_secret(struct arena *arena, slice text) {
    struct arena_secret *entry = ARENA_NEW(arena, struct arena_secret, 1);
    *entry = (struct arena_secret){arena->secrets, secret_new(text)};
    if (!entry->secret)
        arena_fail(arena);
    arena->secrets = entry;
    return entry->secret;
}

void arena_free(struct arena *arena) {
    for (; arena->secrets; arena->secrets = arena->secrets->next)
        secret_free(arena->secrets->secret);
    while (arena->blocks) {
        struct arena_block *block = arena->blocks;
        arena->blocks = block->next;
        explicit_bzero(block->bytes, block->used);
        free(block);
    }
}
