// Runs the steps of a load, lays the result out for look-ups and for the scheduler, and counts
// references.
#include "config/loader.h"

// Pools and keys move to their final place, and only then can point at each other.
static void settle_pools(struct loader *loader) {
    struct config *config = loader->config;
    struct pool_config *pools = ARENA_NEW(loader->kept, struct pool_config, config->pool_count);
    struct key_config *keys = ARENA_NEW(loader->kept, struct key_config, config->key_count);
    for (size_t i = 0, at = 0; i < config->pool_count; i++) {
        pools[i] = loader->pools[i];
        pools[i].keys = &keys[at];
        for (size_t end = at + pools[i].key_count; at < end; at++) {
            keys[at] = loader->keys[at];
            keys[at].pool = &pools[i];
        }
    }
    config->pools = pools;
    config->keys = keys;
}

struct identity_entry {
    uint64_t identity;
    const struct key_config *key;
};

static int compare_identities(const void *a, const void *b) {
    const struct identity_entry *left = a, *right = b;
    return (left->identity > right->identity) - (left->identity < right->identity);
}

static void index_identities(struct config *config) {
    struct identity_entry *entries =
        ARENA_NEW(&config->arena, struct identity_entry, config->key_count);
    for (size_t i = 0; i < config->key_count; i++)
        entries[i] = (struct identity_entry){config->keys[i].identity, &config->keys[i]};
    qsort(entries, config->key_count, sizeof *entries, compare_identities);
    config->identities = entries;
}

static struct capacity capacity_of(const struct config *config) {
    uint32_t lanes = config->pool_count ? UINT32_MAX : 0;
    for (size_t i = 0; i < config->pool_count; i++) {
        uint32_t cap = config->pools[i].lanes_per_key;
        lanes = MIN(lanes, cap ? cap : KL_DEFAULT_LANES);
    }
    // MAX_LANES_PER_KEY keeps the product within 32 bits.
    uint32_t product = (uint32_t)config->key_count * lanes, ceiling = config->settings.max_workers;
    return (struct capacity){(uint32_t)config->key_count, lanes,
                             ceiling ? MIN(product, ceiling) : product};
}

static struct kl_pool scheduler_pool(struct arena *arena, const struct pool_config *pool) {
    uint64_t *identities = ARENA_NEW(arena, uint64_t, pool->key_count);
    for (size_t i = 0; i < pool->key_count; i++)
        identities[i] = pool->keys[i].identity;
    unsigned apis = 0;
    for (unsigned api = 0; api < API_COUNT; api++)
        apis |= pool->endpoints[api].text ? 1U << api : 0;
    return (struct kl_pool){
        .number = (int)pool->number,
        .tier = (int)pool->tier,
        .context = pool->context,
        .lanes = (int)pool->lanes_per_key,
        .requests_per_minute = (int)pool->requests_per_minute,
        .apis = apis,
        .model = pool->model,
        .candidates = pool->candidates,
        .models = pool->models,
        .aliases = pool->aliases,
        .keys = identities,
        .key_count = (int)pool->key_count,
    };
}

static struct kl_topology topology_of(struct config *config, bool interchangeable) {
    struct kl_pool *pools = ARENA_NEW(&config->arena, struct kl_pool, config->pool_count);
    for (size_t i = 0; i < config->pool_count; i++)
        pools[i] = scheduler_pool(&config->arena, &config->pools[i]);
    const struct settings *settings = &config->settings;
    struct kl_options options = KL_DEFAULT_OPTIONS;
    options.failover = settings->failover;
    options.max_attempts = (int)settings->max_attempts;
    options.rounds = (int)settings->rounds;
    options.wait_ms = settings->wait_ms;
    options.queue_limit = (int)settings->max_queue;
    options.max_workers = (int)settings->max_workers;
    options.interchangeable = interchangeable;
    return (struct kl_topology){
        .options = options, .pools = pools, .pool_count = (int)config->pool_count};
}

// False when memory ran out.
static bool run_steps(struct loader *loader, char *const *defaults, char *const *environment,
                      const char *env_file) {
    jmp_buf out_of_memory;
    if (setjmp(out_of_memory))
        return false;
    loader->kept->out_of_memory = loader->scratch.out_of_memory = &out_of_memory;

    variables_collect(loader, defaults, environment, env_file);
    drafts_read(loader);
    settle_pools(loader);
    settings_read(loader);
    leftovers_report(loader);

    struct config *config = loader->config;
    index_identities(config);
    config->capacity = capacity_of(config);
    config->topology = topology_of(config, loader->legacy);
    loader->kept->out_of_memory = loader->scratch.out_of_memory = NULL;
    return true;
}

const struct config *config_load(char *const *environment, const char *env_file) {
    return config_load_over(NULL, environment, env_file);
}

const struct config *config_load_over(char *const *defaults, char *const *environment,
                                      const char *env_file) {
    struct config *config = calloc(1, sizeof *config);
    if (!config)
        return NULL;
    atomic_init(&config->references, 1);
    struct loader loader = {.config = config, .kept = &config->arena};
    bool loaded = run_steps(&loader, defaults, environment, env_file);
    arena_free(&loader.scratch);
    if (loader.buffer.data)
        explicit_bzero(loader.buffer.data, loader.buffer.capacity);
    buffer_free(&loader.buffer);
    if (loaded)
        return config;
    config_release(config);
    return NULL;
}

const struct config *config_retain(const struct config *config) {
    atomic_fetch_add_explicit(&((struct config *)config)->references, 1, memory_order_relaxed);
    return config;
}

void config_release(const struct config *config) {
    struct config *owned = (struct config *)config;
    if (owned && atomic_fetch_sub_explicit(&owned->references, 1, memory_order_acq_rel) == 1) {
        arena_free(&owned->arena);
        free(owned);
    }
}

static int compare_index(const void *index, const void *key) {
    uint64_t wanted = *(const uint64_t *)index, found = ((const struct key_config *)key)->index;
    return (wanted > found) - (wanted < found);
}

const struct key_config *config_key_by_index(const struct config *config, uint64_t index) {
    return bsearch(&index, config->keys, config->key_count, sizeof *config->keys, compare_index);
}

const struct key_config *config_key_by_identity(const struct config *config, uint64_t identity) {
    const struct identity_entry *entry =
        bsearch(&(struct identity_entry){.identity = identity}, config->identities,
                config->key_count, sizeof *entry, compare_identities);
    return entry ? entry->key : NULL;
}
