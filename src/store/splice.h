// Moving a whole list at once.
#pragma once

#include "base/list.h"

// Appends all of `from` to `to`, and leaves it empty.
static inline void list_move_all(struct list *from, struct list *to) {
    if (list_is_empty(from))
        return;
    from->next->previous = to->previous;
    to->previous->next = from->next;
    from->previous->next = to;
    to->previous = from->previous;
    list_init(from);
}
