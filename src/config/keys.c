// Gathers a pool's keys from its variables and its key file. One secret is one credential over all
// pools: the first pool that can serve keeps it. A bad key is left out, and the others serve.
#include "config/env_file.h"
#include "config/loader.h"

#include <xxhash.h>

// Chains stay short at the most keys that we take, 65,536.
enum {
    MENTION_BUCKETS = 8192
};

struct mention {
    struct mention *next;
    slice secret;
    const char *variable;
};

struct gathering {
    struct loader *loader;
    struct pool_config *pool;
    bool is_ollama;
    size_t offered;     // keys that were named, good or bad
    size_t well_formed; // of those
    bool is_full;       // a key found no room, and that was reported
};

static struct mention **find_mention(struct loader *loader, slice secret) {
    if (!loader->mentions)
        loader->mentions = ARENA_NEW(&loader->scratch, struct mention *, MENTION_BUCKETS);
    struct mention **link =
        &loader->mentions[XXH3_64bits(secret.data, secret.size) % MENTION_BUCKETS];
    while (*link && !slice_equals((*link)->secret, secret))
        link = &(*link)->next;
    return link;
}

static uint64_t identity_of(const struct pool_config *pool, slice secret) {
    uint64_t of_url = XXH3_64bits(pool->base.text, strlen(pool->base.text));
    uint64_t identity = XXH3_64bits_withSeed(secret.data, secret.size, of_url);
    return MAX(identity, 1); // the scheduler takes 0 for none
}

static void append_key(struct gathering *gathering, const char *variable, slice secret) {
    struct loader *loader = gathering->loader;
    struct pool_config *pool = gathering->pool;
    size_t *count = &loader->config->key_count;
    loader->keys = arena_extend(&loader->scratch, loader->keys, *count, sizeof *loader->keys);
    loader->keys[(*count)++] = (struct key_config){
        .secret = secret.size ? arena_secret(loader->kept, secret) : NULL,
        .index = (pool->number - 1) * KL_POOL_STRIDE + (uint32_t)pool->key_count,
        .position = (uint32_t)pool->key_count,
        .variable = arena_copy(loader->kept, slice_of(variable)),
        .identity = identity_of(pool, secret),
    };
    pool->key_count++;
}

// Each of these would send the provider something that is not its key, perhaps other secrets.
static const char *key_fault(slice *key) {
    const char *fault = credential_fault(key);
    if (fault)
        return fault;
    if (memchr(key->data, ',', key->size) || memchr(key->data, ';', key->size))
        return "holds a comma or a semicolon; give each key a variable or a line of its own";
    if (slice_find(*key, SLICE("://")) != NOT_FOUND)
        return "holds a URL, not a key";
    if (key->data[0] == '<' || slice_ends_with(*key, SLICE("...")))
        return "holds a placeholder, not a key";
    slice value = *key, name = slice_cut(&value, '=');
    size_t capitals = 0;
    while (capitals < name.size &&
           strchr("ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_", name.data[capitals]))
        capitals++;
    bool assigns = value.size > 1 && capitals == name.size && memchr(name.data, '_', name.size);
    return assigns ? "holds NAME=value, not a key alone" : NULL;
}

static bool has_room(struct gathering *gathering, const char *variable) {
    if (gathering->pool->key_count < (gathering->is_ollama ? 1 : KL_MAX_POOL_KEYS))
        return true;
    if (!gathering->is_full && gathering->is_ollama)
        note(gathering->loader, variable,
             "and any later keys are not used: an Ollama pool is one lane");
    else if (!gathering->is_full)
        warn(gathering->loader, variable,
             "and any later keys are not used: a pool holds at most %d", KL_MAX_POOL_KEYS);
    gathering->is_full = true;
    return false;
}

// `variable` and `key` must last as long as the load.
static void offer_key(struct gathering *gathering, const char *variable, slice key,
                      const char *fault) {
    struct loader *loader = gathering->loader;
    gathering->offered++;
    fault = fault ? fault : key_fault(&key);
    if (fault) {
        warn(loader, variable, "%s. That key is left out", fault);
        return;
    }
    gathering->well_formed++;
    if (loader->pool_broken)
        return;
    struct mention **link = find_mention(loader, key);
    if (*link) {
        note(loader, variable, "repeats %s, and counts once", (*link)->variable);
    } else if (has_room(gathering, variable)) {
        *link = ARENA_NEW(&loader->scratch, struct mention, 1);
        **link = (struct mention){.secret = key, .variable = variable};
        append_key(gathering, variable, key);
    }
}

// The path is not shown: people put the key itself in this variable.
static slice read_key_file(struct loader *loader, const struct variable *variable) {
    slice text = {0};
    if (!is_usable(loader, variable))
        return text;
    const char *fault = read_listed_file(loader, variable_path(loader, variable), &text);
    bool is_relative = variable->value[0] != '/' && variable->value[0] != '~';
    if (fault)
        reject(loader, variable->name, "names a file that cannot be read: %s%s", fault,
               is_relative && variable->line ? " (a relative path starts at the env file's folder)"
                                             : "");
    return text;
}

static void offer_key_file(struct gathering *gathering, const struct variable *variable,
                           slice text) {
    struct env_reader reader = {.rest = text};
    struct env_entry entry;
    while (env_read_value(&reader, &entry)) {
        if (entry.line > MAX_FILE_LINES) {
            warn(gathering->loader, variable->name, "is not read past line %d", MAX_FILE_LINES);
            break;
        }
        const char *place =
            arena_printf(&gathering->loader->scratch, "%s line %u", variable->name, entry.line);
        offer_key(gathering, place, slice_trim(entry.value), entry.fault);
    }
}

static void add_keyless_lane(struct gathering *gathering) {
    struct loader *loader = gathering->loader;
    const char *name = pool_variable_name(loader, gathering->pool, POOL_BASE_URL);
    for (size_t i = 0; i < loader->config->pool_count; i++)
        if (strcmp(loader->pools[i].base.text, gathering->pool->base.text) == 0) {
            reject(loader, name, "is the server of pool %u again; list its models in MODELS there",
                   loader->pools[i].number);
            return;
        }
    append_key(gathering, name, SLICE(""));
}

static void reject_keyless(const struct gathering *gathering, const struct pool_draft *draft) {
    struct loader *loader = gathering->loader;
    const struct variable *file = draft->settings[POOL_API_KEY_FILE];
    const char *name = draft->key_count ? draft->keys[0].variable->name : file ? file->name : NULL;
    if (!name)
        reject(loader, pool_variable_name(loader, gathering->pool, POOL_API_KEY),
               "is not set (for a server that needs no key, any word will do)");
    else if (loader->pool_broken)
        return;
    else if (gathering->well_formed)
        reject(loader, name, "repeats an earlier pool's key, and the pool has no other");
    else
        reject(loader, name, "gives the pool no %skey", gathering->offered ? "usable " : "");
}

void keys_read(struct loader *loader, const struct pool_draft *draft, struct pool_config *pool,
               bool is_ollama) {
    struct gathering gathering = {loader, pool, is_ollama};
    const struct variable *file = draft->settings[POOL_API_KEY_FILE];
    // First, since a pool must not turn out broken once it has claimed a key.
    slice file_text = read_key_file(loader, file);
    for (size_t i = 0; i < draft->key_count; i++) {
        const struct variable *variable = draft->keys[i].variable;
        offer_key(&gathering, variable->name, slice_of(variable->value), variable->fault);
    }
    size_t from_variables = gathering.offered;
    if (file)
        offer_key_file(&gathering, file, file_text);

    if (pool->key_count == 0 && !is_ollama)
        reject_keyless(&gathering, draft);
    else if (pool->key_count == 0 && !loader->pool_broken)
        add_keyless_lane(&gathering);
    else if (file && gathering.offered == from_variables && !loader->pool_broken)
        warn(loader, file->name, "names a file that holds no key");
}
