#include "net/backlog.h"

struct backlog_block {
    struct backlog_block *next;
    slice unsent;
    size_t charge;
    struct buffer taken;
    char copy[];
};

bool backlog_add(struct backlog *backlog, struct reactor *reactor, slice bytes,
                 struct buffer *home) {
    struct backlog_block *block = malloc(sizeof *block + (home ? 0 : bytes.size));
    if (!block)
        return false;
    *block = (struct backlog_block){.unsent = bytes, .charge = home ? home->size : bytes.size};
    if (home) {
        block->taken = *home;
        *home = (struct buffer){0};
    } else {
        block->unsent.data = memcpy(block->copy, bytes.data, bytes.size);
    }
    *(backlog->first ? &backlog->last->next : &backlog->first) = block;
    backlog->last = block;
    if (reactor->budget)
        reactor->budget->used += block->charge;
    heap_load_add(&reactor->load, block->charge);
    return true;
}

size_t backlog_peek(const struct backlog *backlog, slice *parts, size_t room) {
    size_t count = 0;
    for (struct backlog_block *block = backlog->first; block && count < room; block = block->next)
        parts[count++] = block->unsent;
    return count;
}

static void drop_first(struct backlog *backlog, struct reactor *reactor) {
    struct backlog_block *block = backlog->first;
    backlog->first = block->next;
    if (reactor->budget)
        budget_give(reactor->budget, block->charge);
    heap_load_remove(&reactor->load, block->charge);
    buffer_free(&block->taken);
    free(block);
}

void backlog_consume(struct backlog *backlog, struct reactor *reactor, size_t size) {
    while (backlog->first && size >= backlog->first->unsent.size) {
        size -= backlog->first->unsent.size;
        drop_first(backlog, reactor);
    }
    if (backlog->first)
        backlog->first->unsent = slice_skip(backlog->first->unsent, size);
}

void backlog_clear(struct backlog *backlog, struct reactor *reactor) {
    backlog_consume(backlog, reactor, SIZE_MAX);
}
