// The pairing heap. No timer is earlier than its parent.
#include "scheduler/timers.h"

#include "keylane/scheduler.h"

static void link_at(struct timer **owner, struct timer *timer) {
    *owner = timer;
    if (timer)
        timer->owner = owner;
}

// Joins two heaps. The result's own `sibling` and `owner` are the caller's to set.
static struct timer *meld(struct timer *one, struct timer *other) {
    if (!one || !other)
        return one ? one : other;
    struct timer *parent = other->at < one->at ? other : one;
    struct timer *child = parent == one ? other : one;
    link_at(&child->sibling, parent->child);
    link_at(&parent->child, child);
    return parent;
}

// Pairs first, then the pairs from the last to the first: that order keeps the heap shallow.
static struct timer *meld_siblings(struct timer *first) {
    struct timer *pairs = NULL;
    while (first) {
        struct timer *second = first->sibling;
        struct timer *rest = second ? second->sibling : NULL;
        struct timer *pair = meld(first, second);
        pair->sibling = pairs;
        pairs = pair;
        first = rest;
    }
    struct timer *all = NULL;
    while (pairs) {
        struct timer *rest = pairs->sibling;
        pairs->sibling = NULL;
        all = meld(all, pairs);
        pairs = rest;
    }
    return all;
}

void kl_timer_set(struct timers *timers, struct timer *timer, int64_t at) {
    if (timer->owner) {
        link_at(timer->owner, timer->sibling);
        link_at(&timers->root, meld(timers->root, meld_siblings(timer->child)));
        *timer = (struct timer){0};
    }
    if (at != KL_NEVER) {
        timer->at = at;
        link_at(&timers->root, meld(timers->root, timer));
    }
}

int64_t kl_timers_next(const struct timers *timers) {
    return timers->root ? timers->root->at : KL_NEVER;
}

struct timer *kl_timers_take(struct timers *timers, int64_t now) {
    if (kl_timers_next(timers) > now)
        return NULL;
    struct timer *timer = timers->root;
    kl_timer_set(timers, timer, KL_NEVER);
    return timer;
}
