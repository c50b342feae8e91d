// Leases. A live one is in both tables, on the live list and in the timers, and counts on its home
// key; an ended one is only remembered by its id.
#include "scheduler/parts.h"

enum {
    // Leases end when their workers do, which no rest foretells.
    FULL_RETRY_AFTER = 5,
    ANY_API = -1,
};

struct lease {
    struct entry by_id;
    struct entry by_claim;
    struct list link;
    struct list news_link;
    struct timer timer; // May be early: a renewal only moves `expires_at`.
    bool live;
    int calls;
    int64_t ttl_ms;
    int64_t expires_at;
    struct address home;
    enum kl_exit last_exit;
    enum kl_exit exit;
    char cause[KL_CAUSE_SIZE];
    const char *model;
    char claim[]; // And after it, the model.
};

#define LEASE_OF(at) CONTAINER_OF(at, struct lease, link)

static struct lease *find(const struct kl_scheduler *scheduler, uint64_t id) {
    struct entry *entry = id ? table_find(&scheduler->leases, id) : NULL;
    return entry ? CONTAINER_OF(entry, struct lease, by_id) : NULL;
}

static struct lease *find_live(const struct kl_scheduler *scheduler, uint64_t id) {
    struct lease *lease = find(scheduler, id);
    return lease && lease->live ? lease : NULL;
}

uint64_t kl_lease_of_claim(const struct kl_scheduler *scheduler, const char *claim) {
    for (struct entry *entry = table_find(&scheduler->claims, hash_text(claim)); entry;
         entry = entry->next) {
        const struct lease *lease = CONTAINER_OF(entry, struct lease, by_claim);
        if (strcmp(lease->claim, claim) == 0)
            return lease->by_id.id;
    }
    return 0;
}

// A key lives for as long as it has leases, also outside the topology, so a new topology need not
// look at any lease.
static void count_at_home(struct kl_scheduler *scheduler, const struct lease *lease, int change) {
    struct key *key = kl_key_find(scheduler, lease->home.identity);
    if (!key)
        return;
    key->leases += change;
    kl_refresh_key(scheduler, key);
    kl_key_sweep(scheduler, key);
}

static int64_t from_now(const struct kl_scheduler *scheduler, int64_t span_ms) {
    return scheduler->now + CLAMP(span_ms, 0, INT32_MAX);
}

static void set_expiry(struct kl_scheduler *scheduler, struct lease *lease, int64_t left_ms) {
    lease->expires_at = from_now(scheduler, left_ms);
    kl_timer_set(&scheduler->lease_timers, &lease->timer, lease->expires_at);
}

static const char *model_of(const struct kl_lease_terms *terms) {
    return terms->model ? terms->model : "auto";
}

static struct lease *create(struct kl_scheduler *scheduler, const struct kl_lease_terms *terms,
                            struct address home) {
    size_t claim_size = strlen(terms->claim) + 1;
    size_t model_size = strlen(model_of(terms)) + 1;
    struct lease *lease = malloc(sizeof *lease + claim_size + model_size);
    if (!lease || (home.identity && !kl_key_obtain(scheduler, home.identity))) {
        free(lease);
        return NULL;
    }
    *lease = (struct lease){.live = true, .ttl_ms = MAX(terms->ttl_ms, 1), .home = home};
    memcpy(lease->claim, terms->claim, claim_size);
    lease->model = memcpy(lease->claim + claim_size, model_of(terms), model_size);
    table_add(&scheduler->leases, &lease->by_id, terms->id);
    table_add(&scheduler->claims, &lease->by_claim, hash_text(terms->claim));
    list_init(&lease->news_link);
    list_push_back(&scheduler->live_leases, &lease->link);
    scheduler->live_lease_count++;
    count_at_home(scheduler, lease, 1);
    set_expiry(scheduler, lease, lease->ttl_ms);
    return lease;
}

static void retire(struct kl_scheduler *scheduler, struct lease *lease) {
    lease->live = false;
    count_at_home(scheduler, lease, -1);
    kl_timer_set(&scheduler->lease_timers, &lease->timer, KL_NEVER);
    table_remove(&scheduler->claims, &lease->by_claim);
    scheduler->live_lease_count--;
    list_remove(&lease->link);
    list_push_back(&scheduler->ended_leases, &lease->link);
    scheduler->ended_lease_count++;
}

static void destroy(struct kl_scheduler *scheduler, struct lease *lease) {
    if (lease->live)
        retire(scheduler, lease);
    scheduler->ended_lease_count--;
    table_remove(&scheduler->leases, &lease->by_id);
    list_remove(&lease->link);
    list_remove(&lease->news_link);
    free(lease);
}

void kl_lease_forget(struct kl_scheduler *scheduler, uint64_t id) {
    struct lease *lease = find(scheduler, id);
    if (lease)
        destroy(scheduler, lease);
}

void kl_leases_free(struct kl_scheduler *scheduler) {
    LIST_EACH (link, &scheduler->live_leases)
        destroy(scheduler, LEASE_OF(link));
    LIST_EACH (link, &scheduler->ended_leases)
        destroy(scheduler, LEASE_OF(link));
}

// Each new lease makes room for its own ending. So any number may expire at once, and all are still
// there when the host hears of them.
static void forget_old_endings(struct kl_scheduler *scheduler) {
    LIST_EACH (link, &scheduler->ended_leases) {
        if (scheduler->ended_lease_count <= KL_ENDED_LEASES)
            break;
        destroy(scheduler, LEASE_OF(link));
    }
}

static bool is_in_service(const struct route *route) {
    return !route->health.closed && has_keys_in_service(route);
}

// The place in the line of the route with the emptiest key, of the lowest tier that is in service.
// Among equals the pools take turns. -1 if none is in service.
static int choose_route(const struct line *line) {
    int best = -1;
    int64_t best_score = INT64_MAX;
    const struct pool *settled = NULL;
    for (int at = 0; at < line->route_count; at++) {
        const struct route *route = line->routes[at];
        if (route->pool == settled || !is_in_service(route))
            continue;
        settled = route->pool;
        int64_t rank = (int64_t)route->pool->settings.tier * (LEVEL_NONE + 1) +
                       lowest_level(route->lease_ranks.occupied);
        int64_t score = rank * 2 + (at < line->lease_turn);
        if (score < best_score) {
            best = at;
            best_score = score;
        }
    }
    return best;
}

// Where all calls come from leases, a top-up is noticed only if some worker is let in to try.
static struct slot *home_for_trial(const struct kl_scheduler *scheduler, const struct line *line) {
    struct slot *slot = kl_spent_trial(scheduler, line);
    if (!slot || slot->key->leases || scheduler->now < slot->key->pool->memory.next_trial_lease_at)
        return NULL;
    slot->key->pool->memory.next_trial_lease_at = scheduler->now + SPENT_TRIAL_INTERVAL_MS;
    return slot;
}

static struct slot *choose_home(const struct kl_scheduler *scheduler, struct line *line) {
    int at = choose_route(line);
    if (at < 0)
        return home_for_trial(scheduler, line);
    struct route *route = line->routes[at];
    int level = lowest_level(route->lease_ranks.occupied);
    if (level == LEVEL_NONE)
        return NULL;
    line->lease_turn = at + 1;
    route->lease_cursor = ranks_next(&route->lease_ranks, level, route->pool->settings.key_count,
                                     route->lease_cursor);
    return route->slots[route->lease_cursor];
}

static enum kl_admission find_line(struct kl_scheduler *scheduler,
                                   const struct kl_lease_terms *terms, struct line **line) {
    struct kl_request request = {.model = model_of(terms), .api = (unsigned)ANY_API};
    return kl_line_find(scheduler, &request, line);
}

enum kl_admission kl_lease_grant(struct kl_scheduler *scheduler, const struct kl_lease_terms *terms,
                                 int64_t now, int *retry_after) {
    kl_advance(scheduler, now);
    if (kl_lease_of_claim(scheduler, terms->claim) || find(scheduler, terms->id))
        return KL_CLAIM_HELD;
    struct line *line;
    enum kl_admission admission = find_line(scheduler, terms, &line);
    if (admission != KL_ADMITTED)
        return admission;
    int most = scheduler->options.max_workers ? scheduler->options.max_workers : KL_MAX_LEASES;
    bool at_ceiling = scheduler->live_lease_count >= MIN(most, KL_MAX_LEASES);
    const struct slot *home = at_ceiling ? NULL : choose_home(scheduler, line);
    if (!home) {
        *retry_after = MAX(kl_retry_after(scheduler, line), FULL_RETRY_AFTER);
        return at_ceiling ? KL_TOO_MANY_WORKERS : KL_NO_WORKER_LANE;
    }
    forget_old_endings(scheduler);
    return create(scheduler, terms, address_of(home)) ? KL_ADMITTED : KL_NO_MEMORY;
}

// The slot in which a key serves a lease's model first.
static struct address home_on(struct kl_scheduler *scheduler,
                              const struct kl_lease_record *record) {
    const struct key *key = kl_key_find(scheduler, record->home);
    struct line *line;
    if (key && find_line(scheduler, &record->terms, &line) == KL_ADMITTED)
        for (int at = 0; at < line->route_count; at++)
            if (line->routes[at]->pool == key->pool)
                return (struct address){record->home, line->routes[at]->model->hash};
    return (struct address){.identity = record->home};
}

enum kl_admission kl_lease_adopt(struct kl_scheduler *scheduler,
                                 const struct kl_lease_record *record, int64_t now) {
    kl_advance(scheduler, now);
    struct lease *lease = find(scheduler, record->terms.id);
    if (lease && !lease->live)
        return KL_UNKNOWN_LEASE;
    if (!lease) {
        if (kl_lease_of_claim(scheduler, record->terms.claim))
            return KL_CLAIM_HELD;
        if (scheduler->live_lease_count == KL_MAX_LEASES)
            return KL_TOO_MANY_WORKERS;
        forget_old_endings(scheduler);
        lease = create(scheduler, &record->terms, home_on(scheduler, record));
        if (!lease)
            return KL_NO_MEMORY;
    }
    set_expiry(scheduler, lease, record->left_ms);
    bool is_exit = (unsigned)record->last_exit < KL_EXIT_COUNT;
    lease->last_exit = is_exit ? record->last_exit : KL_EXIT_FINISHED;
    copy_cause(lease->cause, record->cause);
    return KL_ADMITTED;
}

static void renew(struct kl_scheduler *scheduler, struct lease *lease) {
    lease->expires_at = MAX(lease->expires_at, from_now(scheduler, lease->ttl_ms));
}

bool kl_lease_renew(struct kl_scheduler *scheduler, uint64_t id, int64_t now) {
    kl_advance(scheduler, now);
    struct lease *lease = find_live(scheduler, id);
    if (lease)
        renew(scheduler, lease);
    return lease;
}

bool kl_lease_enter(struct kl_scheduler *scheduler, struct kl_request *request,
                    struct address *home) {
    struct lease *lease = find_live(scheduler, request->lease);
    if (!lease)
        return false;
    renew(scheduler, lease);
    request->model = lease->model;
    if (!request->conversation)
        request->conversation = request->lease;
    *home = lease->home;
    return true;
}

void kl_lease_count_call(struct kl_scheduler *scheduler, uint64_t id, int change) {
    struct lease *lease = find_live(scheduler, id);
    if (lease) {
        lease->calls = MAX(lease->calls + change, 0); // It may have been adopted during the call.
        renew(scheduler, lease);
    }
}

void kl_lease_note(struct kl_scheduler *scheduler, const struct kl_ticket *ticket,
                   enum kl_exit exit) {
    struct lease *lease = find_live(scheduler, ticket->request.lease);
    if (!lease || ticket->request.incidental)
        return;
    lease->last_exit = exit;
    // A retry that only waits does not wipe out the refusal that the worker met before.
    if (exit == KL_EXIT_FINISHED)
        lease->cause[0] = '\0';
    else if (*ticket->cause)
        memcpy(lease->cause, ticket->cause, sizeof lease->cause);
}

static void finish(struct kl_scheduler *scheduler, struct lease *lease, enum kl_exit blameless) {
    if (blameless == KL_EXIT_FINISHED || lease->last_exit == KL_EXIT_FINISHED) {
        lease->exit = blameless;
        lease->cause[0] = '\0';
    } else {
        bool busy = lease->last_exit == KL_EXIT_LANES_BUSY;
        lease->exit = busy ? KL_EXIT_PROVIDER_OVERLOADED : lease->last_exit;
    }
    retire(scheduler, lease);
}

bool kl_lease_end(struct kl_scheduler *scheduler, uint64_t id, bool completed, int64_t now) {
    kl_advance(scheduler, now);
    struct lease *lease = find(scheduler, id);
    if (lease && lease->live)
        finish(scheduler, lease, completed ? KL_EXIT_FINISHED : KL_EXIT_WORKER_FAILED);
    return lease;
}

static void on_timer(struct kl_scheduler *scheduler, struct timer *timer) {
    struct lease *lease = CONTAINER_OF(timer, struct lease, timer);
    if (lease->calls)
        renew(scheduler, lease);
    if (scheduler->now < lease->expires_at) {
        kl_timer_set(&scheduler->lease_timers, timer, lease->expires_at);
        return;
    }
    finish(scheduler, lease, KL_EXIT_LEASE_EXPIRED);
    list_push_back(&scheduler->lease_news, &lease->news_link);
}

void kl_leases_expire(struct kl_scheduler *scheduler) {
    if (scheduler->now < scheduler->next_expiry_at)
        return;
    for (int taken = 0; taken < KL_EXPIRIES_PER_MS; taken++) {
        struct timer *timer = kl_timers_take(&scheduler->lease_timers, scheduler->now);
        if (!timer)
            return;
        on_timer(scheduler, timer);
    }
    scheduler->next_expiry_at = scheduler->now + 1;
}

int64_t kl_leases_deadline(const struct kl_scheduler *scheduler) {
    return MAX(kl_timers_next(&scheduler->lease_timers), scheduler->next_expiry_at);
}

uint64_t kl_lease_take_news(struct kl_scheduler *scheduler) {
    if (list_is_empty(&scheduler->lease_news))
        return 0;
    struct lease *lease = CONTAINER_OF(scheduler->lease_news.next, struct lease, news_link);
    list_remove(&lease->news_link);
    return lease->by_id.id;
}

bool kl_view_lease(const struct kl_scheduler *scheduler, uint64_t id, int64_t now,
                   struct kl_lease_view *view) {
    const struct lease *lease = find(scheduler, id);
    if (!lease)
        return false;
    const struct key *key = kl_key_find(scheduler, lease->home.identity);
    const struct slot *slot = kl_slot_find(scheduler, lease->home);
    *view = (struct kl_lease_view){
        .record = {.terms = {id, lease->claim, lease->model, lease->ttl_ms},
                   .home = lease->home.identity,
                   .left_ms = lease->live ? MAX(lease->expires_at - now, 0) : 0,
                   .last_exit = lease->last_exit},
        .live = lease->live,
        .calls = lease->calls,
        .has_home = key && key->pool,
        .model = slot ? slot->model->text : lease->model,
        .exit = lease->exit,
    };
    if (lease->live && lease->calls)
        view->record.left_ms = lease->ttl_ms;
    if (view->has_home)
        view->place = kl_place_of(key);
    memcpy(view->record.cause, lease->cause, sizeof lease->cause);
    return true;
}

uint64_t kl_next_lease(const struct kl_scheduler *scheduler, uint64_t after) {
    const struct lease *lease = find_live(scheduler, after);
    if (after && !lease)
        return 0;
    struct list *next = lease ? lease->link.next : scheduler->live_leases.next;
    return next == &scheduler->live_leases ? 0 : LEASE_OF(next)->by_id.id;
}
