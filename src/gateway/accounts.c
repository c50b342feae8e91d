#include "gateway/accounts.h"

#include "base/random.h"

#include <string.h>

// 262,144 names in 4 MiB, whose pages stay untouched until Responses calls come.
enum {
    BUCKETS = 32768,
    WAYS = 8
};

struct binding {
    uint64_t name;
    uint64_t identity;
};

struct accounts {
    struct binding buckets[BUCKETS][WAYS]; // each with its newest first
};

struct accounts *accounts_new(void) {
    return calloc(1, sizeof(struct accounts));
}

// Where `name` stands in its bucket; else the place of the oldest.
static size_t way_of(const struct binding *bucket, uint64_t name) {
    size_t way = 0;
    while (way < WAYS - 1 && bucket[way].name != name)
        way++;
    return way;
}

void accounts_bind(struct accounts *accounts, uint64_t name, uint64_t identity) {
    if (name == 0)
        return;
    struct binding *bucket = accounts->buckets[mix64(name) % BUCKETS];
    memmove(bucket + 1, bucket, way_of(bucket, name) * sizeof *bucket);
    bucket[0] = (struct binding){name, identity};
}

uint64_t accounts_find(const struct accounts *accounts, uint64_t name) {
    const struct binding *bucket = accounts->buckets[mix64(name) % BUCKETS];
    const struct binding *found = &bucket[way_of(bucket, name)];
    return found->name == name ? found->identity : 0;
}
