// From a model's name to the routes that may serve it. Callers choose names, so the lines that no
// request uses are dropped, oldest first, and with them the state of models that only they led to.
// Aliases that reach the same pools share one line.
#include "scheduler/parts.h"

enum {
    KEPT_LINES = 64
};

// `*` matches any run of characters. Only the last one is ever taken back, so this is never slow.
static bool matches(const char *pattern, const char *name) {
    const char *after_star = NULL;
    const char *run_end = NULL;
    while (*name) {
        if (*pattern == '*') {
            after_star = ++pattern;
            run_end = name;
        } else if (*pattern == *name) {
            pattern++;
            name++;
        } else if (after_star) {
            pattern = after_star;
            name = ++run_end;
        } else {
            return false;
        }
    }
    return pattern[strspn(pattern, "*")] == '\0';
}

static bool matches_any(const struct kl_names *patterns, const char *name) {
    for (int at = 0; at < patterns->count; at++)
        if (matches(patterns->names[at], name))
            return true;
    return false;
}

static bool is_model(const struct kl_pool *pool, const char *name) {
    return pool->model && strcmp(pool->model, name) == 0;
}

static bool serves_unchanged(const struct kl_pool *pool, const char *name) {
    for (int at = 0; at < pool->candidates.count; at++)
        if (strcmp(pool->candidates.names[at], name) == 0)
            return true;
    return !pool->model || is_model(pool, name) || matches_any(&pool->models, name);
}

static bool means_auto_everywhere(const struct kl_scheduler *scheduler,
                                  const struct kl_request *request) {
    if (!scheduler->options.interchangeable || request->named_only)
        return false;
    for (int pool = 0; pool < scheduler->pool_count; pool++)
        if (is_model(&scheduler->pools[pool].settings, request->model))
            return true;
    return false;
}

static struct reach reach_of(const struct kl_scheduler *scheduler,
                             const struct kl_request *request) {
    bool is_auto = strcmp(request->model, "auto") == 0;
    bool everywhere = is_auto || means_auto_everywhere(scheduler, request);
    struct reach reach = {0};
    for (int position = 0; position < scheduler->pool_count; position++) {
        const struct kl_pool *pool = &scheduler->pools[position].settings;
        bool automatic = everywhere && pool->model;
        if (!automatic && !is_auto && serves_unchanged(pool, request->model))
            reach.as_named |= (uint64_t)1 << position;
        else if (automatic || (pool->model && matches_any(&pool->aliases, request->model)))
            reach.as_auto |= (uint64_t)1 << position;
    }
    return reach;
}

static enum kl_admission resolve(const struct kl_scheduler *scheduler,
                                 const struct kl_request *request, struct reach *reach) {
    uint64_t speaking = 0;
    for (int pool = 0; pool < scheduler->pool_count; pool++)
        if (scheduler->pools[pool].settings.apis & request->api)
            speaking |= (uint64_t)1 << pool;
    if (!speaking)
        return KL_API_UNSPOKEN;
    if (!*request->model || strlen(request->model) >= KL_MODEL_NAME_SIZE)
        return KL_UNKNOWN_MODEL;
    struct reach all = reach_of(scheduler, request);
    if (!all.as_named && !all.as_auto && strcmp(request->model, "auto") != 0)
        return KL_UNKNOWN_MODEL;
    if (!all.as_named && request->named_only)
        return KL_NEEDS_NAMED;
    if (!all.as_named && !all.as_auto)
        return KL_AUTO_UNSET;
    reach->as_named = all.as_named & speaking;
    reach->as_auto = request->named_only ? 0 : all.as_auto & speaking;
    return reach->as_named || reach->as_auto ? KL_ADMITTED : KL_API_UNSPOKEN;
}

static void sweep_pool(struct kl_scheduler *scheduler, struct pool *pool) {
    for (int position = 0; position < pool->settings.key_count; position++)
        kl_key_sweep(scheduler, pool->keys[position]);
}

static void drop_line(struct kl_scheduler *scheduler, struct line *line) {
    for (int at = 0; at < line->route_count; at++) {
        struct pool *pool = line->routes[at]->pool;
        if (--line->routes[at]->lines == 0) {
            kl_route_destroy(scheduler, line->routes[at]);
            sweep_pool(scheduler, pool);
        }
    }
    list_remove(&line->link);
    scheduler->line_count--;
    free(line);
}

static void make_room(struct kl_scheduler *scheduler) {
    struct list *link = scheduler->lines.previous;
    while (scheduler->line_count >= KEPT_LINES && link != &scheduler->lines) {
        struct line *line = CONTAINER_OF(link, struct line, link);
        link = link->previous;
        if (!line->tickets)
            drop_line(scheduler, line);
    }
}

static void add_route(struct line *line, struct route *route) {
    line->routes[line->route_count++] = route;
    route->lines++;
}

static bool add_routes(struct kl_scheduler *scheduler, struct line *line, struct pool *pool) {
    if (line->reach.as_auto >> pool->position & 1) {
        struct list *link = pool->routes.next;
        for (int at = 0; at < pool->auto_routes; at++, link = link->next)
            add_route(line, ROUTE_OF(link));
    } else if (line->reach.as_named >> pool->position & 1) {
        struct route *route = kl_route_find(pool, line->name);
        if (!route) {
            route = kl_route_create(scheduler, pool, line->name);
            if (!route) {
                sweep_pool(scheduler, pool);
                return false;
            }
            kl_route_attach(scheduler, route);
        }
        add_route(line, route);
    }
    return true;
}

static struct line *create_line(struct kl_scheduler *scheduler, const struct kl_request *request,
                                struct reach reach) {
    make_room(scheduler);
    if (scheduler->line_count == KL_MAX_NAMED_MODELS)
        return NULL;
    size_t most_routes = (size_t)scheduler->pool_count * (1 + KL_MAX_CANDIDATES);
    struct line *line = calloc(1, sizeof *line + most_routes * sizeof(struct route *));
    if (!line)
        return NULL;
    line->reach = reach;
    line->api = request->api;
    line->named_only = request->named_only;
    snprintf(line->name, sizeof line->name, "%s", request->model);
    list_init(&line->waiting_link);
    queue_init(&line->fresh);
    queue_init(&line->retrying);
    queue_init(&line->spare);
    list_push_front(&scheduler->lines, &line->link);
    scheduler->line_count++;
    for (int pool = 0; pool < scheduler->pool_count; pool++)
        if (!add_routes(scheduler, line, &scheduler->pools[pool])) {
            drop_line(scheduler, line);
            return NULL;
        }
    return line;
}

static struct line *line_of_request(const struct kl_scheduler *scheduler,
                                    const struct kl_request *request) {
    LIST_EACH (link, &scheduler->lines) {
        struct line *line = CONTAINER_OF(link, struct line, link);
        if (line->api == request->api && line->named_only == request->named_only &&
            strcmp(line->name, request->model) == 0)
            return line;
    }
    return NULL;
}

static struct line *line_of_reach(const struct kl_scheduler *scheduler, const char *name,
                                  struct reach reach) {
    LIST_EACH (link, &scheduler->lines) {
        struct line *line = CONTAINER_OF(link, struct line, link);
        if (line->reach.as_auto == reach.as_auto && line->reach.as_named == reach.as_named &&
            (!reach.as_named || strcmp(line->name, name) == 0))
            return line;
    }
    return NULL;
}

enum kl_admission kl_line_find(struct kl_scheduler *scheduler, const struct kl_request *request,
                               struct line **line) {
    *line = line_of_request(scheduler, request);
    if (!*line) {
        struct reach reach;
        enum kl_admission admission = resolve(scheduler, request, &reach);
        if (admission != KL_ADMITTED)
            return admission;
        *line = line_of_reach(scheduler, request->model, reach);
        if (!*line)
            *line = create_line(scheduler, request, reach);
        if (!*line)
            return KL_NO_MEMORY;
    }
    list_move_to_front(&scheduler->lines, &(*line)->link);
    return KL_ADMITTED;
}
