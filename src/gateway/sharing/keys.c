#include "gateway/sharing/keys.h"

#include "base/random.h"

#include <endian.h>
#include <openssl/sha.h>
#include <xxhash.h>

// 0 when memory is out.
static uint64_t salted(uint64_t salt, uint64_t value) {
    uint64_t input[] = {htole64(salt), htole64(value)};
    uint64_t digest[SHA256_DIGEST_LENGTH / sizeof(uint64_t)];
    if (!SHA256((unsigned char *)input, sizeof input, (unsigned char *)digest))
        return 0;
    return le64toh(digest[0]);
}

static int compare_names(const void *left, const void *right) {
    uint64_t a = (*(struct shared_key *const *)left)->name;
    uint64_t b = (*(struct shared_key *const *)right)->name;
    return (a > b) - (a < b);
}

struct shared_key *shared_key_of(const struct shared_keys *keys, uint64_t identity) {
    const struct key_config *key =
        keys->config ? config_key_by_identity(keys->config, identity) : NULL;
    return key ? &keys->all[key - keys->config->keys] : NULL;
}

struct shared_key *shared_key_named(const struct shared_keys *keys, uint64_t name) {
    struct shared_key *wanted = &(struct shared_key){.name = name};
    struct shared_key **found =
        bsearch(&wanted, keys->by_name, keys->count, sizeof(struct shared_key *), compare_names);
    return found ? *found : NULL;
}

uint64_t shared_keys_name(const struct shared_keys *keys, uint64_t identity) {
    const struct shared_key *key = shared_key_of(keys, identity);
    if (key)
        return key->name;
    return identity ? salted(keys->salt, identity) : 0;
}

uint64_t shared_keys_identity(const struct shared_keys *keys, uint64_t name) {
    const struct shared_key *key = shared_key_named(keys, name);
    return key ? key->identity : 0;
}

uint64_t shared_keys_pool_name(const struct shared_keys *keys, const struct pool_config *pool) {
    return salted(keys->salt, XXH3_64bits(pool->base.text, strlen(pool->base.text)));
}

static bool name_all(struct shared_keys *next, const struct shared_keys *old) {
    for (size_t i = 0; i < next->count; i++) {
        struct shared_key *key = next->by_name[i] = &next->all[i];
        key->identity = next->config->keys[i].identity;
        key->name = old->salt == next->salt ? shared_keys_name(old, key->identity)
                                            : salted(next->salt, key->identity);
        if (!key->name)
            return false;
        next->list_name = mix64(next->list_name ^ key->name);
    }
    qsort(next->by_name, next->count, sizeof(struct shared_key *), compare_names);
    return true;
}

static void take_over(struct shared_key *key, struct shared_key *old) {
    if (old) {
        list_remove(&old->retry_link);
        old->name = key->name;
        *key = *old;
        old->calls = old->old_calls = (struct buffer){0};
    }
    list_init(&key->retry_link);
}

bool shared_keys_update(struct shared_keys *keys, const struct config *config, uint64_t salt) {
    if (keys->config == config && keys->salt == salt)
        return true;
    struct shared_keys next = {.config = config, .salt = salt, .count = config->key_count};
    next.all = calloc(next.count, sizeof *next.all);
    next.by_name = calloc(next.count, sizeof(struct shared_key *));
    if (!next.all || !next.by_name || !name_all(&next, keys)) {
        free(next.all);
        free(next.by_name);
        return false;
    }
    for (size_t i = 0; i < next.count; i++)
        take_over(&next.all[i], shared_key_of(keys, next.all[i].identity));
    config_retain(config);
    shared_keys_free(keys);
    *keys = next;
    return true;
}

void shared_keys_free(struct shared_keys *keys) {
    for (size_t i = 0; i < keys->count; i++) {
        list_remove(&keys->all[i].retry_link);
        buffer_free(&keys->all[i].calls);
        buffer_free(&keys->all[i].old_calls);
    }
    free(keys->all);
    free(keys->by_name);
    config_release(keys->config);
    *keys = (struct shared_keys){0};
}
