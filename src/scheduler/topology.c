// Puts a new topology in place. Everything that can fail is built beside the old one first; only
// then do keys and slots move over, so a failure changes nothing.
#include "scheduler/parts.h"

static bool is_valid_name(const char *name) {
    return *name && strlen(name) < KL_MODEL_NAME_SIZE;
}

static bool is_valid_pool(const struct kl_pool *pool) {
    for (int at = 0; at < pool->candidates.count; at++)
        if (!is_valid_name(pool->candidates.names[at]))
            return false;
    return pool->number >= 1 && pool->number <= INT32_MAX / KL_POOL_STRIDE &&
           pool->key_count >= 1 && pool->key_count <= KL_MAX_POOL_KEYS && pool->lanes >= 0 &&
           pool->requests_per_minute >= 0 && pool->context >= 0 && pool->context < INT64_MAX &&
           pool->candidates.count <= KL_MAX_CANDIDATES &&
           (!pool->model || is_valid_name(pool->model));
}

static bool is_valid(const struct kl_topology *topology) {
    const struct kl_options *options = &topology->options;
    if (topology->pool_count < 0 || topology->pool_count > KL_MAX_POOLS)
        return false;
    for (int at = 0; at < topology->pool_count; at++)
        if (!is_valid_pool(&topology->pools[at]))
            return false;
    return options->max_attempts >= 1 && options->rounds >= 1 && options->wait_ms >= 0 &&
           options->wait_ms <= INT32_MAX;
}

// The copy is one block: the pointers, then the texts.
static bool copy_names(struct kl_names *copy, struct kl_names names) {
    if (!names.count)
        return true;
    size_t size = (size_t)names.count * sizeof(char *);
    for (int at = 0; at < names.count; at++)
        size += strlen(names.names[at]) + 1;
    const char **block = malloc(size);
    if (!block)
        return false;
    char *text = (char *)(block + names.count);
    for (int at = 0; at < names.count; at++) {
        size_t text_size = strlen(names.names[at]) + 1;
        block[at] = memcpy(text, names.names[at], text_size);
        text += text_size;
    }
    *copy = (struct kl_names){block, names.count};
    return true;
}

// Refuses an identity that is 0, or that the new topology has already.
static bool gather_keys(struct kl_scheduler *scheduler, struct pool *pool,
                        const struct kl_pool *given) {
    pool->keys = calloc((size_t)given->key_count, sizeof(struct key *));
    if (!pool->keys)
        return false;
    for (int at = 0; at < given->key_count; at++) {
        struct key *key = given->keys[at] ? kl_key_obtain(scheduler, given->keys[at]) : NULL;
        if (!key || key->gathered_serial == scheduler->serial)
            return false;
        key->gathered_serial = scheduler->serial;
        pool->keys[pool->settings.key_count++] = key;
    }
    return true;
}

static bool add_auto_route(struct kl_scheduler *scheduler, struct pool *pool, const char *model) {
    if (kl_route_find(pool, model))
        return true;
    struct route *route = kl_route_create(scheduler, pool, model);
    if (!route)
        return false;
    route->lines = 1;
    route->is_candidate = pool->auto_routes++;
    return true;
}

static bool build_pool(struct kl_scheduler *scheduler, struct pool *pool,
                       const struct kl_pool *given) {
    pool->settings = (struct kl_pool){.number = given->number,
                                      .tier = given->tier,
                                      .context = given->context,
                                      .lanes = MIN(given->lanes, MOST_LANES),
                                      .requests_per_minute = given->requests_per_minute,
                                      .apis = given->apis};
    list_init(&pool->routes);
    if (!copy_names(&pool->settings.candidates, given->candidates) ||
        !copy_names(&pool->settings.models, given->models) ||
        !copy_names(&pool->settings.aliases, given->aliases) ||
        !gather_keys(scheduler, pool, given))
        return false;
    if (!given->model)
        return true;
    if (!add_auto_route(scheduler, pool, given->model))
        return false;
    pool->settings.model = ROUTE_OF(pool->routes.next)->model->text;
    for (int at = 0; at < given->candidates.count; at++)
        if (!add_auto_route(scheduler, pool, given->candidates.names[at]))
            return false;
    return true;
}

// Keys and slots that have moved to other pools are left alone.
static void free_pools(struct kl_scheduler *scheduler, struct pool *pools, int count) {
    for (int position = 0; position < count; position++) {
        struct pool *pool = &pools[position];
        LIST_EACH (link, &pool->routes)
            kl_route_destroy(scheduler, ROUTE_OF(link));
        for (int at = 0; at < pool->settings.key_count; at++) {
            if (pool->keys[at]->pool == pool)
                pool->keys[at]->pool = NULL;
            kl_key_sweep(scheduler, pool->keys[at]);
        }
        free((void *)pool->settings.candidates.names);
        free((void *)pool->settings.models.names);
        free((void *)pool->settings.aliases.names);
        free(pool->keys);
    }
    free(pools);
}

static struct pool *build_pools(struct kl_scheduler *scheduler,
                                const struct kl_topology *topology) {
    struct pool *pools = calloc(KL_MAX_POOLS, sizeof *pools);
    scheduler->serial++;
    for (int position = 0; pools && position < topology->pool_count; position++) {
        pools[position].position = position;
        if (!build_pool(scheduler, &pools[position], &topology->pools[position])) {
            free_pools(scheduler, pools, position + 1);
            return NULL;
        }
    }
    return pools;
}

static void move_in(struct kl_scheduler *scheduler, struct pool *pool) {
    for (int position = 0; position < pool->settings.key_count; position++) {
        struct key *key = pool->keys[position];
        if (key->pool && !pool->has_memory) {
            pool->memory = key->pool->memory;
            pool->has_memory = true;
        }
        key->pool = pool;
        key->position = position;
    }
    LIST_EACH (link, &pool->routes)
        kl_route_attach(scheduler, ROUTE_OF(link));
}

// Asks for each old line's name again, so that what is known of models that callers named lives on.
static void renew_lines(struct kl_scheduler *scheduler) {
    struct list old;
    list_init(&old);
    LIST_EACH (link, &scheduler->lines)
        list_move_to_front(&old, link);
    scheduler->line_count = 0;
    LIST_EACH (link, &old) {
        struct line *line = CONTAINER_OF(link, struct line, link);
        struct kl_request request = {
            .model = line->name, .api = line->api, .named_only = line->named_only};
        struct line *renewed;
        kl_line_find(scheduler, &request, &renewed);
        free(line);
    }
}

// Parts every ticket from its line. Those that have no call under way are put on `waiters`.
static void recall_tickets(struct kl_scheduler *scheduler, struct list *waiters) {
    LIST_EACH (link, &scheduler->actions)
        if (!TICKET_OF(link)->ended) {
            kl_undo_call(scheduler, TICKET_OF(link));
            list_push_back(waiters, link);
        }
    kl_empty_queue(scheduler, waiters);
    struct list *lists[] = {waiters, &scheduler->actions, &scheduler->running};
    for (size_t at = 0; at < COUNT_OF(lists); at++)
        LIST_EACH (link, lists[at])
            TICKET_OF(link)->line = NULL;
}

bool kl_configure(struct kl_scheduler *scheduler, const struct kl_topology *topology, int64_t now) {
    kl_advance(scheduler, now);
    struct pool *pools = is_valid(topology) ? build_pools(scheduler, topology) : NULL;
    if (!pools)
        return false;
    struct list waiters;
    list_init(&waiters);
    recall_tickets(scheduler, &waiters);

    struct pool *old_pools = scheduler->pools;
    int old_count = scheduler->pool_count;
    scheduler->options = topology->options;
    scheduler->pools = pools;
    scheduler->pool_count = topology->pool_count;
    for (int position = 0; position < scheduler->pool_count; position++)
        move_in(scheduler, &pools[position]);
    renew_lines(scheduler);
    free_pools(scheduler, old_pools, old_count);

    LIST_EACH (link, &waiters) {
        list_remove(link);
        if (kl_reroute(scheduler, TICKET_OF(link)))
            kl_place(scheduler, TICKET_OF(link));
    }
    kl_dispatch(scheduler);
    return true;
}

void kl_topology_free(struct kl_scheduler *scheduler) {
    LIST_EACH (link, &scheduler->lines)
        free(CONTAINER_OF(link, struct line, link));
    free_pools(scheduler, scheduler->pools, scheduler->pool_count);
}
