// The lives of keys, slots and routes. A slot lives while it has a route or a call, and a key while
// it has a pool, a slot or a lease; kl_key_sweep() is the one place that frees either.
#include "scheduler/parts.h"

struct key *kl_key_find(const struct kl_scheduler *scheduler, uint64_t identity) {
    struct entry *entry = table_find(&scheduler->keys, identity);
    return entry ? CONTAINER_OF(entry, struct key, entry) : NULL;
}

static struct slot *slot_of_model(const struct key *key, uint64_t model_hash) {
    LIST_EACH (link, &key->slots)
        if (SLOT_OF(link)->model->hash == model_hash)
            return SLOT_OF(link);
    return NULL;
}

struct slot *kl_slot_find(const struct kl_scheduler *scheduler, struct address address) {
    struct key *key = kl_key_find(scheduler, address.identity);
    struct slot *slot = key ? slot_of_model(key, address.model_hash) : NULL;
    return slot && slot->route ? slot : NULL;
}

struct kl_place kl_place_of(const struct key *key) {
    return (struct kl_place){
        .pool = key->pool->position,
        .key = key->position,
        .index = (key->pool->settings.number - 1) * KL_POOL_STRIDE + key->position,
        .identity = key->entry.id,
    };
}

static void start_afresh(struct key *key) {
    *key = (struct key){.entry = key->entry, .leases = key->leases};
    list_init(&key->slots);
    list_init(&key->stirred_link);
    list_init(&key->news.link);
    queue_init(&key->homed);
    queue_init(&key->pinned);
}

struct key *kl_key_obtain(struct kl_scheduler *scheduler, uint64_t identity) {
    struct key *key = kl_key_find(scheduler, identity);
    if (key)
        return key;
    key = calloc(1, sizeof *key);
    if (!key)
        return NULL;
    start_afresh(key);
    table_add(&scheduler->keys, &key->entry, identity);
    return key;
}

static void release_name(struct name *name) {
    if (--name->users == 0)
        free(name);
}

static struct slot *obtain_slot(struct key *key, struct name *model) {
    struct slot *slot = slot_of_model(key, model->hash);
    if (slot)
        return slot;
    slot = calloc(1, sizeof *slot);
    if (!slot)
        return NULL;
    slot->key = key;
    slot->model = model;
    model->users++;
    list_init(&slot->overload_link);
    list_init(&slot->news.link);
    list_push_back(&key->slots, &slot->key_link);
    return slot;
}

void kl_key_sweep(struct kl_scheduler *scheduler, struct key *key) {
    bool in_use = key->pool;
    LIST_EACH (link, &key->slots) {
        struct slot *slot = SLOT_OF(link);
        if (slot->route || slot->in_flight) {
            in_use = true;
            continue;
        }
        list_remove(link);
        list_remove(&slot->news.link);
        release_name(slot->model);
        free(slot);
    }
    if (in_use)
        return;
    list_remove(&key->news.link);
    list_remove(&key->stirred_link);
    if (key->leases) {
        start_afresh(key);
        return;
    }
    table_remove(&scheduler->keys, &key->entry);
    free(key);
}

struct route *kl_route_find(const struct pool *pool, const char *model) {
    LIST_EACH (link, &pool->routes)
        if (strcmp(ROUTE_OF(link)->model->text, model) == 0)
            return ROUTE_OF(link);
    return NULL;
}

struct route *kl_route_at(const struct pool *pool, int number) {
    LIST_EACH (link, &pool->routes)
        if (number-- == 0)
            return ROUTE_OF(link);
    return NULL;
}

static struct route *allocate_route(struct pool *pool, const char *model) {
    size_t name_size = strlen(model) + 1;
    struct route *route = calloc(1, sizeof *route);
    struct name *name = malloc(sizeof *name + name_size);
    struct slot **slots = calloc((size_t)pool->settings.key_count, sizeof(struct slot *));
    if (!route || !name || !slots) {
        free(route);
        free(name);
        free(slots);
        return NULL;
    }
    *name = (struct name){.users = 1, .hash = hash_text(model)};
    memcpy(name->text, model, name_size);
    route->pool = pool;
    route->model = name;
    route->model_hash = name->hash;
    route->slots = slots;
    return route;
}

struct route *kl_route_create(struct kl_scheduler *scheduler, struct pool *pool,
                              const char *model) {
    struct route *route = allocate_route(pool, model);
    if (!route)
        return NULL;
    route->cursor = route->lease_cursor = -1;
    ranks_init(&route->ranks);
    ranks_init(&route->lease_ranks);
    list_init(&route->overloaded);
    list_init(&route->news_link);
    list_push_back(&pool->routes, &route->pool_link);
    for (int position = 0; position < pool->settings.key_count; position++) {
        route->slots[position] = obtain_slot(pool->keys[position], route->model);
        if (!route->slots[position]) {
            kl_route_destroy(scheduler, route);
            return NULL;
        }
    }
    return route;
}

// A slot that had a route in the last topology brings that route's health along.
static void inherit(struct kl_scheduler *scheduler, struct route *route, struct route *old) {
    route->health = old->health;
    route->reopened_serial = old->reopened_serial;
    if (route->health.closed)
        kl_timer_set(&scheduler->route_timers, &route->timer, route->health.trial_at);
}

void kl_route_attach(struct kl_scheduler *scheduler, struct route *route) {
    for (int position = 0; position < route->pool->settings.key_count; position++) {
        struct slot *slot = route->slots[position];
        if (slot->route && scheduler->options.failover)
            inherit(scheduler, route, slot->route);
        slot->route = route;
        kl_set_slot_rest(scheduler, slot, slot->rest);
        kl_count_slot(slot, 1);
        kl_refresh_slot(scheduler, slot);
    }
}

void kl_route_destroy(struct kl_scheduler *scheduler, struct route *route) {
    for (int position = 0; position < route->pool->settings.key_count; position++) {
        struct slot *slot = route->slots[position];
        if (slot && slot->route == route) {
            slot->route = NULL;
            list_remove(&slot->overload_link);
            kl_timer_set(&scheduler->slot_timers, &slot->timer, KL_NEVER);
        }
    }
    kl_timer_set(&scheduler->route_timers, &route->timer, KL_NEVER);
    list_remove(&route->pool_link);
    list_remove(&route->news_link);
    release_name(route->model);
    free(route->slots);
    free(route);
}
