#include "cluster/roster.h"

#include "base/random.h"

void roster_init(struct roster *roster, uint64_t id, const char *name) {
    *roster = (struct roster){.count = 1, .self.id = id};
    snprintf(roster->self.name, sizeof roster->self.name, "%s", name);
    roster->members[0] = roster->self;
}

const struct member *roster_find(const struct roster *roster, uint64_t id) {
    for (int i = 0; i < roster->count; i++)
        if (roster->members[i].id == id)
            return &roster->members[i];
    return NULL;
}

static bool insert(struct roster *roster, const struct member *member) {
    if (roster->count == MAX_MEMBERS || roster_find(roster, member->id))
        return false;
    int at = roster->count++;
    for (; at > 0 && roster->members[at - 1].id > member->id; at--)
        roster->members[at] = roster->members[at - 1];
    roster->members[at] = *member;
    return true;
}

bool roster_read(struct roster *roster, struct words *words) {
    struct roster read = {.self = roster->self};
    while (wire_has_more(words)) {
        struct member member = {.id = wire_id(words)};
        member.keys = wire_id(words);
        wire_plain_text(words, member.name, sizeof member.name);
        member.is_away = !slice_equals(wire_name(words), SLICE("here"));
        words->is_bad |= !insert(&read, &member);
    }
    if (words->is_bad || !(roster_find(&read, read.self.id) || insert(&read, &read.self)))
        return false;
    *roster = read;
    return true;
}

void roster_write(const struct roster *roster, struct buffer *out) {
    for (int i = 0; i < roster->count; i++) {
        wire_put_number(out, roster->members[i].id);
        wire_put_number(out, roster->members[i].keys);
        wire_put_text(out, roster->members[i].name);
    }
}

int roster_away_count(const struct roster *roster) {
    int count = 0;
    for (int i = 0; i < roster->count; i++)
        count += roster->members[i].is_away;
    return count;
}

// Where all list the same keys, the deal goes on round from key to key, so that even a small pool
// is spread evenly. Otherwise only the key itself can say where its deal starts.
static uint64_t first_served(const struct roster *roster, struct dealt_key key) {
    for (int i = 1; i < roster->count; i++)
        if (roster->members[i].keys != roster->members[0].keys)
            return mix64(key.identity);
    return key.position * (uint64_t)key.lanes;
}

int roster_share(const struct roster *roster, uint64_t id, struct dealt_key key) {
    const struct member *member = roster_find(roster, id);
    if (!member)
        return 0;
    int count = roster->count;
    int first = (int)(first_served(roster, key) % (uint64_t)count);
    int turn = ((int)(member - roster->members) - first + count) % count;
    return key.lanes / count + (turn < key.lanes % count);
}
