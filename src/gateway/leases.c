// The life of a lease between its dispatcher's calls: its worker's requests, its expiry, restarts,
// and news from other gateways.
//
// A request only marks its lease, and a timer tells the store and the registry, so a busy worker
// costs a few writes a second however many requests it makes.
#include "base/clock.h"
#include "gateway/leases_table.h"
#include "store/recall.h"

enum {
    TICK_MS = 100,
    LEASES_IN_A_TICK = 256, // about a millisecond; the rest follow at the loop's next turns
    RETRY_MS = 1000,
};

// ---- Telling the store and the registry ----

static void on_tick(uv_timer_t *timer);

static void tend_within(struct leases *leases, struct lease *lease, int64_t delay_ms) {
    int64_t due = gateway_now(leases->gateway) + delay_ms;
    bool is_tended = !list_is_empty(&lease->link);
    lease->due = is_tended ? MIN(lease->due, due) : due;
    if (!is_tended)
        list_push_back(&leases->tended, &lease->link);
    if (!leases->closed && !uv_is_active((uv_handle_t *)&leases->timer))
        uv_timer_start(&leases->timer, on_tick, TICK_MS, 0);
}

void lease_publish(struct leases *leases, struct lease *lease) {
    list_remove(&lease->link);
    // Saves would pile up behind a store in trouble, and only the last would matter.
    bool may_save = persistence_is_sound(leases->persistence) || leases->closed;
    if (!may_save || !lease_save(leases, lease, WRITE_ROUTINE))
        tend_within(leases, lease, RETRY_MS);
    if (!leases->registry)
        return;
    if (lease->in_call)
        tend_within(leases, lease, MAX(lease->facts.record.terms.ttl_ms / 3 - 2 * TICK_MS, 1));
    leases->registry->update(leases->registry, &lease->facts);
}

// The ledger answers for endings that are older than those kept here.
static void file_ending(struct leases *leases, struct lease *lease) {
    if (!lease_save(leases, lease, WRITE_PROMISED))
        store_count_dropped(leases->store, 1);
    list_remove(&lease->link);
    list_push_back(&leases->ended, &lease->link);
    lease->is_filed = true;
    if (++leases->ended_count > KL_ENDED_LEASES) {
        leases->ended_count--;
        lease_discard(leases, CONTAINER_OF(leases->ended.next, struct lease, link));
    }
}

static void tend(struct leases *leases, struct lease *lease) {
    list_remove(&lease->link);
    if (lease->stage == LEASE_ENDED)
        file_ending(leases, lease);
    else if (lease->stage == LEASE_LIVE && lease_refresh(leases, lease))
        lease_publish(leases, lease);
}

// Returns whether more are due. Tending one lease may change the list in any way.
static bool tend_those_due(struct leases *leases, int64_t now, size_t most) {
    struct list passed;
    list_init(&passed);
    list_move_all(&leases->tended, &passed);
    while (!list_is_empty(&passed) && most > 0) {
        struct lease *lease = CONTAINER_OF(passed.next, struct lease, link);
        list_remove(&lease->link);
        if (lease->due > now) {
            list_push_back(&leases->tended, &lease->link);
        } else {
            tend(leases, lease);
            most--;
        }
    }
    list_move_all(&leases->tended, &passed);
    list_move_all(&passed, &leases->tended);
    return most == 0;
}

static void on_tick(uv_timer_t *timer) {
    struct leases *leases = CONTAINER_OF(timer, struct leases, timer);
    bool more = tend_those_due(leases, gateway_now(leases->gateway), LEASES_IN_A_TICK);
    if (!list_is_empty(&leases->tended))
        uv_timer_start(timer, on_tick, more ? 1 : TICK_MS, 0);
}

// ---- Endings ----

static void conclude(struct leases *leases, struct lease *lease) {
    lease->stage = LEASE_ENDED;
    lease->facts.ended = true;
    lease->in_ledger = false;
    explicit_bzero(lease->token, sizeof lease->token);
    list_remove(&lease->link);
    tend_within(leases, lease, 0);
    lease_wake_calls(lease);
}

void lease_begin_ending(struct leases *leases, struct lease *lease, bool expired) {
    lease->expired = expired;
    lease->facts.ended = true;
    lease->facts.ended_wall_ms = clock_wall_ms();
    lease->stage = LEASE_ENDING;
    if (!leases->registry) {
        conclude(leases, lease);
        return;
    }
    list_remove(&lease->link);
    list_push_back(&leases->ending, &lease->link);
    leases->registry->end(leases->registry, &lease->facts, expired);
}

// The scheduler only frees its claim and its place, since the ending has a name already.
static void end_as(struct leases *leases, struct lease *lease, enum kl_exit exit, const char *cause,
                   int64_t wall_ms) {
    kl_lease_end(leases->gateway->scheduler, lease->facts.record.terms.id, true,
                 gateway_now(leases->gateway));
    // A grant that is under way sees this, and gives up.
    if (lease->stage < LEASE_LIVE)
        return;
    lease->facts.exit = exit;
    lease->facts.ended_wall_ms = wall_ms;
    snprintf(lease->facts.record.cause, KL_CAUSE_SIZE, "%s", cause);
    conclude(leases, lease);
}

// ---- Leases from the file and from other gateways ----

static bool adopt(struct leases *leases, const struct kl_lease_record *record) {
    struct kl_scheduler *scheduler = leases->gateway->scheduler;
    struct lease *rival = lease_find(leases, kl_lease_of_claim(scheduler, record->terms.claim));
    if (rival && rival->facts.record.terms.id != record->terms.id)
        end_as(leases, rival, KL_EXIT_LEASE_EXPIRED, "claim granted again", clock_wall_ms());
    return kl_lease_adopt(scheduler, record, gateway_now(leases->gateway)) == KL_ADMITTED;
}

static struct lease *add_live(struct leases *leases, const struct lease_facts *facts) {
    struct lease *lease = lease_add(leases, facts);
    if (lease && !adopt(leases, &facts->record)) {
        lease_discard(leases, lease);
        return NULL;
    }
    if (lease)
        lease->stage = LEASE_LIVE;
    return lease;
}

static void revive(struct leases *leases, struct lease *lease, const struct lease_facts *facts) {
    kl_lease_forget(leases->gateway->scheduler, facts->record.terms.id);
    if (!adopt(leases, &facts->record)) {
        if (lease->stage == LEASE_ENDING)
            conclude(leases, lease);
        return;
    }
    list_remove(&lease->link);
    leases->ended_count -= lease->is_filed;
    lease->stage = LEASE_LIVE;
    lease->facts.ended = lease->expired = false;
    lease->in_ledger = lease->is_filed = lease->durable = false;
    lease_wake_calls(lease);
}

static void take_in_live(struct leases *leases, struct lease *lease,
                         const struct lease_facts *facts) {
    if (!lease) {
        add_live(leases, facts);
    } else if (lease->stage == LEASE_LIVE && lease_refresh(leases, lease)) {
        struct kl_lease_record record = facts->record;
        record.left_ms = MAX(record.left_ms, lease->facts.record.left_ms);
        adopt(leases, &record);
    } else if (lease->stage == LEASE_LIVE || lease->expired) {
        revive(leases, lease, facts);
    }
    lease = lease_find(leases, facts->record.terms.id);
    // Not tended, which would tell the registry what it has just said.
    if (lease && lease->stage == LEASE_LIVE && lease_refresh(leases, lease) &&
        persistence_is_sound(leases->persistence))
        lease_save(leases, lease, WRITE_ROUTINE);
}

static void take_in_ending(struct leases *leases, struct lease *lease,
                           const struct lease_facts *facts) {
    if (!lease && (lease = lease_add(leases, facts)))
        lease->stage = LEASE_ENDING;
    if (!lease || lease->stage == LEASE_ENDED)
        return;
    lease->expired = false;
    end_as(leases, lease, facts->exit, facts->record.cause, facts->ended_wall_ms);
}

void leases_take_in(struct leases *leases, const struct lease_facts *facts) {
    struct lease *lease = lease_find(leases, facts->record.terms.id);
    if (facts->ended)
        take_in_ending(leases, lease, facts);
    else
        take_in_live(leases, lease, facts);
    gateway_settle(leases->gateway);
}

void leases_end_answered(struct leases *leases, uint64_t id, const struct lease_facts *instead) {
    struct lease *lease = lease_find(leases, id);
    if (!lease || lease->stage != LEASE_ENDING)
        return;
    if (instead && (instead->ended || lease->expired))
        leases_take_in(leases, instead);
    else
        conclude(leases, lease);
}

bool leases_facts(const struct leases *leases, uint64_t id, struct lease_facts *facts) {
    struct lease *lease = lease_find(leases, id);
    if (!lease || lease->stage == LEASE_CLAIMING)
        return false;
    if (!lease->facts.ended)
        lease_refresh(leases, lease);
    *facts = lease->facts;
    return true;
}

void leases_set_registry(struct leases *leases, struct lease_registry *registry) {
    leases->registry = registry;
}

// One whose time has run out gets a moment, so that it expires in the usual way, with a name.
static void restore(struct leases *leases, const struct saved_lease *saved) {
    struct lease_facts facts = {.record = saved->record, .granted_wall_ms = saved->granted_wall_ms};
    memcpy(facts.token_hash, saved->token_hash, LEASE_TOKEN_HASH_SIZE);
    bool is_shared = leases->gateway->config->settings.redis;
    facts.record.left_ms = MAX(facts.record.left_ms, is_shared ? LEASE_GRACE_MS : 1);
    // If the worker gives up over the call that it lost, that is not the fault of its work.
    if (saved->in_call) {
        facts.record.last_exit = KL_EXIT_SHUTTING_DOWN;
        snprintf(facts.record.cause, KL_CAUSE_SIZE, "gateway restarted");
    }
    struct lease *lease = add_live(leases, &facts);
    if (!lease)
        return;
    lease->in_ledger = true;
    if (saved->in_call)
        tend_within(leases, lease, 0);
}

static void save_anew(struct leases *leases, struct lease *lease) {
    if (lease->stage != LEASE_LIVE)
        return;
    lease->in_ledger = false;
    tend_within(leases, lease, 0);
}

static void on_recalled(struct lease_keeper *keeper, const struct list *recalled) {
    struct leases *leases = CONTAINER_OF(keeper, struct leases, keeper);
    lease_table_walk(leases, save_anew);
    LIST_EACH (link, recalled) {
        const struct saved_lease *saved = &CONTAINER_OF(link, struct recalled_lease, link)->lease;
        if (!lease_find(leases, saved->record.terms.id))
            restore(leases, saved);
    }
    gateway_settle(leases->gateway);
}

// ---- Observing ----

static uint64_t look_up(struct lease_tokens *tokens, slice token) {
    struct leases *leases = CONTAINER_OF(tokens, struct leases, tokens);
    struct lease *lease = lease_of_token(leases, token);
    if (!lease || lease->stage != LEASE_LIVE)
        return 0;
    tend_within(leases, lease, 0);
    return lease->facts.record.terms.id;
}

// Other gateways hear of a new last exit at once, since the dispatcher may be about to ask one.
static void on_request(struct observer *observer, const struct request_record *request) {
    struct leases *leases = CONTAINER_OF(observer, struct leases, observer);
    struct lease *lease = request->lease ? lease_find(leases, request->lease) : NULL;
    if (!lease || lease->stage != LEASE_LIVE)
        return;
    if (request->exit != KL_EXIT_FINISHED || lease->facts.record.last_exit != KL_EXIT_FINISHED)
        tend(leases, lease);
    else
        tend_within(leases, lease, 0);
}

static void on_notice(struct observer *observer, const struct kl_notice *notice) {
    struct leases *leases = CONTAINER_OF(observer, struct leases, observer);
    if (notice->type != KL_NOTICE_LEASE_EXPIRED)
        return;
    struct lease *lease = lease_find(leases, notice->lease);
    if (lease && lease->stage == LEASE_LIVE && !lease_refresh(leases, lease))
        lease_begin_ending(leases, lease, true);
}

// ---- Opening and closing ----

struct leases *leases_open(struct gateway *gateway, struct persistence *persistence) {
    struct leases *leases = malloc(sizeof *leases);
    if (!leases)
        return NULL;
    *leases = (struct leases){.observer = {.on_notice = on_notice, .on_request = on_request},
                              .tokens.look_up = look_up,
                              .keeper.on_recalled = on_recalled,
                              .gateway = gateway,
                              .persistence = persistence,
                              .store = persistence_store(persistence)};
    list_init(&leases->tended);
    list_init(&leases->ending);
    list_init(&leases->ended);
    list_init(&leases->away);
    uv_timer_init(gateway->loop, &leases->timer);
    gateway->lease_tokens = &leases->tokens;
    gateway_observe(gateway, &leases->observer);
    persistence_set_lease_keeper(persistence, &leases->keeper);
    return leases;
}

void leases_close(struct leases *leases) {
    if (!leases)
        return;
    leases->closed = true;
    leases->registry = NULL;
    list_remove(&leases->observer.link);
    persistence_set_lease_keeper(leases->persistence, NULL);
    uv_close((uv_handle_t *)&leases->timer, NULL);
    leases_give_up_calls(leases);
    while (!list_is_empty(&leases->ending))
        conclude(leases, CONTAINER_OF(leases->ending.next, struct lease, link));
    tend_those_due(leases, KL_NEVER, SIZE_MAX);
}

void leases_free(struct leases *leases) {
    if (leases)
        lease_table_free(leases);
    free(leases);
}
