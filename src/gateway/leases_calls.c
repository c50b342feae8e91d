// Each step either finishes its call or leaves it waiting in exactly one place. A waiting call
// knows its lease by id only, and looks it up again, since it may be gone by then.
#include "gateway/leases_calls.h"

#include "base/clock.h"
#include "base/json.h"
#include "gateway/leases_table.h"
#include "store/recall.h"

#include <jansson.h>

enum {
    // The registry does not know when a worker of another gateway will be done.
    CLUSTER_RETRY_AFTER = 5
};

static struct lease_call *call_of(struct store_job *job) {
    return CONTAINER_OF(job, struct lease_call, query.job);
}

static void finish_with_lease(struct lease_call *call, const struct lease *lease) {
    const struct lease_facts *facts = &lease->facts;
    json_open(&call->lease, ELEMENT, '{');
    lease_append_members(call->leases, lease, &call->lease);
    call->token = lease->token[0] ? lease->token : NULL;
    call->exit = facts->exit;
    if (facts->ended)
        kl_exit_label(facts->exit, facts->record.cause, call->label);
    call->on_done(call, facts->ended ? LEASE_HAS_ENDED : LEASE_IS_LIVE);
}

// Saves the lease, and calls back once that is on disk. False if it cannot be.
static bool save_and_wait(struct lease_call *call, struct lease *lease,
                          void (*on_done)(struct store_job *job, bool done)) {
    call->query.job = (struct store_job){.on_done = on_done};
    return persistence_is_sound(call->leases->persistence) &&
           lease_save(call->leases, lease, WRITE_PROMISED) &&
           store_submit(call->leases->store, &call->query.job);
}

// ---- A grant ----

static void give_up_grant(struct lease *lease, enum lease_result result) {
    struct lease_call *call = lease->grant;
    struct leases *leases = call->leases;
    if (lease->in_ledger)
        lease_unsave(leases, lease);
    if (lease->stage == LEASE_STORING && leases->registry)
        leases->registry->withdraw(leases->registry, &lease->facts);
    lease_discard(leases, lease);
    gateway_settle(leases->gateway);
    call->on_done(call, result);
}

static void on_grant_stored(struct store_job *job, bool done) {
    struct lease_call *call = call_of(job);
    struct leases *leases = call->leases;
    struct lease *lease = lease_find(leases, call->terms.id);
    if (!done || call->abandoned || leases->closed || !lease_refresh(leases, lease)) {
        give_up_grant(lease, leases->closed ? LEASE_SHUTTING_DOWN : LEASE_STATE_TROUBLE);
        return;
    }
    lease->stage = LEASE_LIVE;
    lease->grant = NULL;
    finish_with_lease(call, lease);
    lease_wake_calls(lease);
}

void leases_claim_answered(struct leases *leases, uint64_t id, enum claim_answer answer,
                           uint64_t holder) {
    struct lease *lease = lease_find(leases, id);
    if (!lease || lease->stage != LEASE_CLAIMING)
        return;
    struct lease_call *call = lease->grant;
    list_remove(&call->link);
    if (answer == CLAIM_AGREED) {
        lease->stage = LEASE_STORING;
        if (!save_and_wait(call, lease, on_grant_stored))
            give_up_grant(lease, LEASE_STATE_TROUBLE);
        return;
    }
    call->admission = answer == CLAIM_HELD_ELSEWHERE ? KL_CLAIM_HELD : KL_TOO_MANY_WORKERS;
    call->holder = holder;
    call->retry_after = CLUSTER_RETRY_AFTER;
    give_up_grant(lease, answer == CLAIM_UNREACHABLE ? LEASE_CLUSTER_TROUBLE : LEASE_NOT_ADMITTED);
}

// The gateway knows a lease before the scheduler does. NULL, with `admission` set, if refused.
static struct lease *admit(struct leases *leases, struct lease_call *call) {
    struct gateway *gateway = leases->gateway;
    // A grant makes the scheduler forget old endings, so those that are due are heard of first.
    kl_tick(gateway->scheduler, gateway_now(gateway));
    gateway_settle(gateway);
    call->admission = KL_NO_MEMORY;
    if (!lease_make_id(leases, &call->terms.id))
        return NULL;
    struct lease *lease =
        lease_add(leases, &(struct lease_facts){.record.terms = call->terms,
                                                .granted_wall_ms = clock_wall_ms()});
    if (!lease)
        return NULL;
    if (lease_make_token(lease))
        call->admission = kl_lease_grant(gateway->scheduler, &call->terms, gateway_now(gateway),
                                         &call->retry_after);
    if (call->admission == KL_ADMITTED) {
        lease_refresh(leases, lease);
        lease->grant = call;
        return lease;
    }
    call->holder = kl_lease_of_claim(gateway->scheduler, call->terms.claim);
    lease_discard(leases, lease);
    return NULL;
}

static void grant(struct leases *leases, struct lease_call *call) {
    if (leases->gateway->draining) {
        call->on_done(call, LEASE_SHUTTING_DOWN);
        return;
    }
    struct lease *lease = admit(leases, call);
    gateway_settle(leases->gateway);
    if (!lease) {
        call->on_done(call, LEASE_NOT_ADMITTED);
    } else if (!persistence_is_sound(leases->persistence)) {
        give_up_grant(lease, LEASE_STATE_TROUBLE);
    } else if (leases->registry) {
        list_push_back(&leases->away, &call->link);
        leases->registry->claim(leases->registry, &lease->facts);
    } else {
        leases_claim_answered(leases, call->terms.id, CLAIM_AGREED, 0);
    }
}

// ---- A lease that only the ledger knows ----

static bool read_ending(struct lease_call *call) {
    json_auto_t *row = json_loadb(call->lease.data, call->lease.size, 0, NULL);
    const char *exit, *label;
    if (json_unpack(row, "{s:s, s:s}", "exit", &exit, "label", &label) != 0 ||
        !exit_from_name(slice_of(exit), &call->exit))
        return false;
    snprintf(call->label, sizeof call->label, "%s", label);
    call->lease.size--;
    return true;
}

static void on_ledger_read(struct store_job *job, bool done) {
    struct lease_call *call = call_of(job);
    if (done && read_ending(call))
        call->on_done(call, LEASE_HAS_ENDED);
    else if (done && !call->lease.failed && persistence_has_recalled(call->leases->persistence))
        call->on_done(call, LEASE_UNKNOWN);
    else
        call->on_done(call, LEASE_STATE_TROUBLE);
}

static void ask_ledger(struct lease_call *call) {
    call->query = ledger_query_for(&call->lease);
    call->query.job = (struct store_job){.read = ledger_read_rows, .on_done = on_ledger_read};
    call->query.filters[LEDGER_BY_ID] = lease_id_write(call->terms.id, call->id);
    if (!store_submit(call->leases->store, &call->query.job))
        call->on_done(call, LEASE_STATE_TROUBLE);
}

// ---- Showing, renewing and ending ----

static void look(struct lease_call *call);

static void on_end_stored(struct store_job *job, bool done) {
    struct lease_call *call = call_of(job);
    if (!done) {
        call->on_done(call, LEASE_STATE_TROUBLE);
        return;
    }
    struct lease *lease = lease_find(call->leases, call->terms.id);
    if (lease && lease->stage == LEASE_ENDED && lease->in_ledger)
        lease->durable = true;
    look(call);
}

static void act_on_live(struct lease_call *call, struct lease *lease) {
    struct leases *leases = call->leases;
    struct gateway *gateway = leases->gateway;
    // Whether it is still live is settled first, so that an expiry is not taken for an end.
    bool was_live = call->verb == LEASE_SHOW ||
                    kl_lease_renew(gateway->scheduler, call->terms.id, gateway_now(gateway));
    if (call->verb == LEASE_END)
        kl_lease_end(gateway->scheduler, call->terms.id, call->completed, gateway_now(gateway));
    if (lease_refresh(leases, lease)) {
        if (call->verb == LEASE_RENEW)
            lease_publish(leases, lease);
        finish_with_lease(call, lease);
    } else {
        list_push_back(&lease->calls, &call->link);
        lease_begin_ending(leases, lease, call->verb != LEASE_END || !was_live);
    }
    gateway_settle(gateway);
}

static void look(struct lease_call *call) {
    struct leases *leases = call->leases;
    struct lease *lease = lease_find(leases, call->terms.id);
    if (!lease)
        ask_ledger(call);
    else if (lease->stage == LEASE_LIVE)
        act_on_live(call, lease);
    else if (lease->stage != LEASE_ENDED)
        list_push_back(&lease->calls, &call->link);
    else if (call->verb != LEASE_END || lease->durable)
        finish_with_lease(call, lease);
    else if (!save_and_wait(call, lease, on_end_stored))
        call->on_done(call, LEASE_STATE_TROUBLE);
}

void lease_wake_calls(struct lease *lease) {
    struct list waiting;
    list_init(&waiting);
    list_move_all(&lease->calls, &waiting);
    LIST_EACH (link, &waiting) {
        list_remove(link);
        look(CONTAINER_OF(link, struct lease_call, link));
    }
}

// ---- The way in ----

static void begin(struct lease_call *call) {
    if (call->verb == LEASE_GRANT)
        grant(call->leases, call);
    else
        look(call);
}

static void on_caught_up(struct catch_up *catch_up) {
    struct lease_call *call = CONTAINER_OF(catch_up, struct lease_call, catch_up);
    list_remove(&call->link);
    begin(call);
}

// NULL stays NULL.
static const char *keep(char *room, size_t size, const char *text) {
    if (text)
        snprintf(room, size, "%s", text);
    return text ? room : NULL;
}

void leases_call(struct leases *leases, struct lease_call *call) {
    call->leases = leases;
    call->trouble = store_health(leases->store)->trouble;
    call->terms.claim = keep(call->claim, sizeof call->claim, call->terms.claim);
    call->terms.model = keep(call->model, sizeof call->model, call->terms.model);
    call->catch_up.on_done = on_caught_up;
    list_init(&call->catch_up.link);
    list_init(&call->link);
    struct arbiter *arbiter = leases->gateway->arbiter;
    if (!arbiter || !leases->registry) {
        begin(call);
        return;
    }
    list_push_back(&leases->away, &call->link);
    arbiter->catch_up(arbiter, &call->catch_up);
}

void leases_give_up_calls(struct leases *leases) {
    while (!list_is_empty(&leases->away)) {
        struct lease_call *call = CONTAINER_OF(leases->away.next, struct lease_call, link);
        list_remove(&call->link);
        list_remove(&call->catch_up.link);
        struct lease *lease = lease_find(leases, call->terms.id);
        if (lease && lease->grant == call)
            give_up_grant(lease, LEASE_SHUTTING_DOWN);
        else
            call->on_done(call, LEASE_SHUTTING_DOWN);
    }
}
