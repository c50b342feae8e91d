// Where each conversation's prompt cache is. The table has a fixed size: each set keeps its
// conversations in the order of their last use, and forgets the oldest.
#include "scheduler/parts.h"

// A turn stays on the candidate that it fell back to, but a long conversation gets its model back.
enum {
    LONGEST_FALLBACK_MS = 10 * MINUTE_MS
};

static int way_of(const struct home *set, uint64_t conversation) {
    int way = 0;
    while (way < HOME_WAYS - 1 && set[way].conversation != conversation)
        way++;
    return way;
}

static struct home *set_of(struct kl_scheduler *scheduler, uint64_t conversation) {
    return scheduler->homes[mix64(conversation) % HOME_SETS];
}

static bool has_overstayed(const struct kl_scheduler *scheduler, const struct home *home) {
    if (scheduler->now - home->since < LONGEST_FALLBACK_MS)
        return false;
    const struct slot *slot = kl_slot_find(scheduler, home->address);
    if (!slot)
        return true;
    const struct route *first = ROUTE_OF(slot->route->pool->routes.next);
    return slot->route->is_candidate && !first->health.closed && first->presences[SERVING];
}

struct address kl_home_find(struct kl_scheduler *scheduler, uint64_t conversation) {
    const struct home *set = set_of(scheduler, conversation);
    const struct home *home = &set[way_of(set, conversation)];
    if (home->conversation != conversation || has_overstayed(scheduler, home))
        return (struct address){0};
    return home->address;
}

// Returns whether the home moved.
static bool store(struct kl_scheduler *scheduler, uint64_t conversation, struct address address) {
    struct home *set = set_of(scheduler, conversation);
    int way = way_of(set, conversation);
    struct home old = set[way];
    bool same_model =
        old.conversation == conversation && old.address.model_hash == address.model_hash;
    memmove(set + 1, set, (size_t)way * sizeof *set);
    set[0] = (struct home){conversation, address, same_model ? old.since : scheduler->now};
    return !same_model || old.address.identity != address.identity;
}

void kl_home_set(struct kl_scheduler *scheduler, uint64_t conversation, struct address address) {
    if (!conversation || !store(scheduler, conversation, address))
        return;
    if (scheduler->home_news_written - scheduler->home_news_read == HOME_NOTICES)
        scheduler->home_news_read++;
    scheduler->home_news[scheduler->home_news_written++ % HOME_NOTICES] =
        (struct kl_home_record){conversation, address.identity, address.model_hash};
}

void kl_import_home(struct kl_scheduler *scheduler, const struct kl_home_record *record) {
    if (record->conversation)
        store(scheduler, record->conversation,
              (struct address){record->identity, record->model_hash});
}
