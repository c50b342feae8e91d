#include "cli/headroom.h"

enum {
    // About what the scheduler holds for a key, and again for each of its models.
    RECORD_BYTES = 576
};

size_t headroom_needed(const struct config *from, const struct config *to) {
    size_t records = 0;
    for (size_t i = 0; i < to->key_count; i++) {
        const struct key_config *key = &to->keys[i];
        if (!config_key_by_identity(from, key->identity))
            records += 2 + (size_t)to->topology.pools[key->pool - to->pools].candidates.count;
    }
    return MIN(records * RECORD_BYTES / MIB, HEADROOM_BLOCKS);
}

void headroom_take(struct headroom *room, size_t count) {
    while (room->count < count && (room->blocks[room->count] = malloc(MIB)))
        room->count++;
}

void headroom_touch(const struct headroom *room) {
    for (size_t i = 0; i < room->count; i++)
        memset(room->blocks[i], 0, MIB);
}

void headroom_give_back(struct headroom *room) {
    while (room->count > 0)
        free(room->blocks[--room->count]);
}
