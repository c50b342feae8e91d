// Output that a socket has yet to take, in order. A zeroed backlog is empty.
//
// It is charged to the reactor's budget but never refused: the bytes exist already, and their
// producer stops while there is a backlog. Being over the budget refuses new requests instead.
#pragma once

#include "net/reactor.h"

struct backlog {
    struct backlog_block *first;
    struct backlog_block *last;
};

// Copies `bytes`; or, if they lie in `home`, takes that buffer's memory and leaves it empty.
MUST_CHECK bool backlog_add(struct backlog *backlog, struct reactor *reactor, slice bytes,
                            struct buffer *home);

// Fills `parts` with the next bytes to send, and returns their count.
size_t backlog_peek(const struct backlog *backlog, slice *parts, size_t room);

void backlog_consume(struct backlog *backlog, struct reactor *reactor, size_t size);
void backlog_clear(struct backlog *backlog, struct reactor *reactor);
