// Memory that the loop is about to need. The first touch of a page costs more than all that the
// scheduler does with it, so before a reload that brings thousands of keys the loop takes that
// much from its heap, another thread touches it, and the loop gives it back.
#pragma once

#include "config/config.h"

enum {
    HEADROOM_BLOCKS = 48 // of a MiB; the heap keeps this much when it is freed (net/heap.c)
};

struct headroom {
    char *blocks[HEADROOM_BLOCKS];
    size_t count;
};

// The blocks that the new keys and their models will take; 0 for a few hundred keys.
size_t headroom_needed(const struct config *from, const struct config *to);

// Taking and giving back must be on the loop, since each thread has a heap of its own.
void headroom_take(struct headroom *room, size_t count);
void headroom_touch(const struct headroom *room);
void headroom_give_back(struct headroom *room);
