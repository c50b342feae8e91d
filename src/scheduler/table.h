// An intrusive hash table from 64-bit ids to entries. It has a bucket for each key or lease that
// can exist, so it never grows; buckets that are never touched cost no memory.
#pragma once

#include "base/common.h"
#include "base/random.h"

enum {
    TABLE_BUCKETS = 65536
};

struct entry {
    uint64_t id;
    struct entry *next;
};

struct table {
    struct entry *buckets[TABLE_BUCKETS];
};

static inline size_t table_bucket(uint64_t id) {
    return mix64(id) % TABLE_BUCKETS;
}

static inline struct entry *table_find(const struct table *table, uint64_t id) {
    struct entry *entry = table->buckets[table_bucket(id)];
    while (entry && entry->id != id)
        entry = entry->next;
    return entry;
}

static inline void table_add(struct table *table, struct entry *entry, uint64_t id) {
    struct entry **bucket = &table->buckets[table_bucket(id)];
    *entry = (struct entry){id, *bucket};
    *bucket = entry;
}

static inline void table_remove(struct table *table, struct entry *entry) {
    struct entry **link = &table->buckets[table_bucket(entry->id)];
    while (*link != entry)
        link = &(*link)->next;
    *link = entry->next;
}

// The id of a name: the same on every machine, since gateways exchange it.
static inline uint64_t hash_text(const char *text) {
    uint64_t hash = 0;
    for (; *text; text++)
        hash = mix64(hash + (unsigned char)*text);
    return hash;
}
