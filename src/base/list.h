// An intrusive circular list. A head and a link are the same type; one that is on no list points
// to itself, so removing twice is harmless.
#pragma once

#include "base/common.h"

struct list {
    struct list *next;
    struct list *previous;
};

static inline void list_init(struct list *list) {
    list->next = list->previous = list;
}

static inline bool list_is_empty(const struct list *list) {
    return list->next == list;
}

static inline void list_insert_after(struct list *place, struct list *link) {
    link->previous = place;
    link->next = place->next;
    place->next->previous = link;
    place->next = link;
}

static inline void list_push_front(struct list *head, struct list *link) {
    list_insert_after(head, link);
}

static inline void list_push_back(struct list *head, struct list *link) {
    list_insert_after(head->previous, link);
}

static inline void list_remove(struct list *link) {
    link->previous->next = link->next;
    link->next->previous = link->previous;
    list_init(link);
}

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

// The body may remove `link`, and no other.
// NOLINTBEGIN(bugprone-macro-parentheses): `link` is the name being declared.
#define LIST_EACH(link, head)                                                                      \
    for (struct list *link = (head)->next, *link##_next = (link)->next; (link) != (head);          \
         (link) = link##_next, link##_next = (link)->next)
// NOLINTEND(bugprone-macro-parentheses)
