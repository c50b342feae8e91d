// A binary heap, counted from 1, ordered by time and then by the order of setting.
#include "rehearsal/timeline.h"

#include "rehearsal/memory.h"

struct timeline_entry {
    int64_t due_ms;
    uint64_t sequence;
    struct timer *timer;
};

void timeline_free(struct timeline *timeline) {
    free(timeline->heap);
    *timeline = (struct timeline){0};
}

static bool is_before(const struct timeline_entry *a, const struct timeline_entry *b) {
    return a->due_ms != b->due_ms ? a->due_ms < b->due_ms : a->sequence < b->sequence;
}

static void put(struct timeline *timeline, size_t place, struct timeline_entry entry) {
    timeline->heap[place] = entry;
    entry.timer->place = place;
}

// Fills the hole at `place` with `entry`, moving it up or down to where it belongs.
static void settle(struct timeline *timeline, size_t place, struct timeline_entry entry) {
    struct timeline_entry *heap = timeline->heap;
    for (; place > 1 && is_before(&entry, &heap[place / 2]); place /= 2)
        put(timeline, place, heap[place / 2]);
    for (size_t child = place * 2; child <= timeline->count; place = child, child *= 2) {
        child += child < timeline->count && is_before(&heap[child + 1], &heap[child]);
        if (!is_before(&heap[child], &entry))
            break;
        put(timeline, place, heap[child]);
    }
    put(timeline, place, entry);
}

static size_t add_place(struct timeline *timeline) {
    if (++timeline->count >= timeline->capacity) {
        timeline->capacity = timeline->count * 2;
        timeline->heap =
            memory_or_exit(realloc(timeline->heap, timeline->capacity * sizeof *timeline->heap));
    }
    return timeline->count;
}

void timeline_set(struct timeline *timeline, struct timer *timer, int64_t due_ms,
                  void (*fire)(struct timer *timer)) {
    if (due_ms == NEVER) {
        timeline_cancel(timeline, timer);
        return;
    }
    timer->fire = fire;
    settle(timeline, timer->place ? timer->place : add_place(timeline),
           (struct timeline_entry){MAX(due_ms, timeline->now_ms), timeline->sequence++, timer});
}

void timeline_cancel(struct timeline *timeline, struct timer *timer) {
    size_t place = timer->place;
    if (place == 0)
        return;
    timer->place = 0;
    struct timeline_entry last = timeline->heap[timeline->count--];
    if (place <= timeline->count)
        settle(timeline, place, last);
}

int64_t timeline_next_ms(const struct timeline *timeline) {
    return timeline->count ? timeline->heap[1].due_ms : NEVER;
}

bool timeline_step(struct timeline *timeline, int64_t limit_ms) {
    if (timeline->count == 0 || timeline->heap[1].due_ms > limit_ms)
        return false;
    struct timeline_entry first = timeline->heap[1];
    timeline_cancel(timeline, first.timer);
    timeline->now_ms = MAX(timeline->now_ms, first.due_ms);
    first.timer->fire(first.timer);
    return true;
}
