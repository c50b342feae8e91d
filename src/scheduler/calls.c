// One attempt, from taking its lane to its result. A lane is taken in kl_start_call() and freed in
// leave_lane(), and nowhere else; judge() alone decides whether a request goes on.
#include "scheduler/parts.h"

enum {
    // A lane stays warm for this part of a call's time, which bounds what waiting for its
    // conversation can cost.
    WARM_DIVISOR = 20,
    LONGEST_WARM_MS = 250,
    // A worker that gives up after this much silence was let down by the provider.
    LONG_SILENCE_MS = MINUTE_MS,
};

static void note_pick(struct kl_scheduler *scheduler, struct kl_ticket *ticket,
                      struct choice choice) {
    struct route *route = choice.slot->route;
    struct pool_memory *memory = &route->pool->memory;
    if (choice.pick == PICK_HOME)
        return;
    if (choice.pick == PICK_SPENT_TRIAL) {
        memory->tried_at = scheduler->now;
        memory->next_spent_trial_at = scheduler->now + SPENT_TRIAL_INTERVAL_MS;
        memory->spent_cursor = choice.slot->key->position + 1;
        return;
    }
    route->cursor = choice.slot->key->position;
    if (choice.pick == PICK_TRIAL)
        kl_health_on_trial(scheduler, route, ticket->line, choice.others_serve);
    else
        ticket->line->turn = choice.route;
}

void kl_start_call(struct kl_scheduler *scheduler, struct kl_ticket *ticket, struct choice choice) {
    struct slot *slot = choice.slot;
    ticket->call = (struct call){.slot = slot,
                                 .serial = ++scheduler->serial,
                                 .started_at = scheduler->now,
                                 .pick = choice.pick};
    ticket->attempts++;
    note_pick(scheduler, ticket, choice);
    slot->warm_until = 0;
    slot->unheard++;
    slot->in_flight++;
    slot->key->in_flight++;
    scheduler->in_flight++;
    list_move_to_front(&slot->key->slots, &slot->key_link);
    kl_lanes_on_start(scheduler, &ticket->call);
    kl_spend_pace(scheduler, slot->key);
    kl_refresh_key(scheduler, slot->key);
    list_push_back(&scheduler->actions, &ticket->link);
}

static void hear_reply(struct call *call) {
    call->slot->unheard -= !call->heard;
    call->heard = true;
}

static void leave_lane(struct kl_scheduler *scheduler, struct kl_ticket *ticket) {
    struct slot *slot = ticket->call.slot;
    ASSERT(slot);
    hear_reply(&ticket->call);
    slot->in_flight--;
    slot->key->in_flight--;
    scheduler->in_flight--;
    list_remove(&ticket->link);
}

// After this the key may be gone, if it had left the topology.
static void forget_call(struct kl_scheduler *scheduler, struct kl_ticket *ticket) {
    struct slot *slot = ticket->call.slot;
    ticket->call.slot = NULL;
    kl_refresh_key(scheduler, slot->key);
    kl_key_sweep(scheduler, slot->key);
}

void kl_undo_call(struct kl_scheduler *scheduler, struct kl_ticket *ticket) {
    struct route *route = ticket->call.slot->route;
    if (route && route->health.closed && ticket->call.pick == PICK_TRIAL)
        kl_route_close(scheduler, route, 0);
    ticket->attempts--;
    kl_lanes_on_undo(&ticket->call);
    kl_pace_on_undo(&ticket->call);
    leave_lane(scheduler, ticket);
    forget_call(scheduler, ticket);
}

void kl_abandon_call(struct kl_scheduler *scheduler, struct kl_ticket *ticket) {
    uint64_t conversation = ticket->request.conversation;
    if (!ticket->call.output &&
        kl_home_find(scheduler, conversation).identity == ticket->call.slot->key->entry.id)
        kl_home_set(scheduler, conversation, (struct address){0});
    if (!ticket->call.output && scheduler->now - ticket->call.started_at >= LONG_SILENCE_MS) {
        copy_cause(ticket->cause, "stalled");
        kl_lease_note(scheduler, ticket, KL_EXIT_PROVIDER_OVERLOADED);
    }
    leave_lane(scheduler, ticket);
    forget_call(scheduler, ticket);
}

// The request was not at fault after all, so the keys that gave it an unexplained 403 are invalid.
static void close_suspects(struct kl_scheduler *scheduler, struct kl_ticket *ticket) {
    for (int at = 0; at < ticket->refusal_count; at++) {
        struct refusal *refusal = &ticket->refusals[at];
        struct key *key =
            refusal->suspect ? kl_key_find(scheduler, refusal->address.identity) : NULL;
        refusal->suspect = false;
        if (key && key->pool) {
            kl_rest_key(scheduler, key, &(struct kl_result){.kind = KL_AUTH});
            kl_refresh_key(scheduler, key);
        }
    }
}

void kl_end_request(struct kl_scheduler *scheduler, struct kl_ticket *ticket, enum kl_exit exit) {
    if (ticket->suspects && exit == KL_EXIT_PROVIDER_OVERLOADED) {
        close_suspects(scheduler, ticket);
        if (ticket->line)
            exit = kl_exit_of_failure(scheduler, ticket);
    }
    kl_name_ending(scheduler, ticket, exit);
    kl_lease_note(scheduler, ticket, exit);
    ticket->ended = true;
    list_push_back(&scheduler->actions, &ticket->link);
}

// The provider has taken the call, as its first output shows.
static void accept(struct kl_scheduler *scheduler, struct kl_ticket *ticket) {
    struct call *call = &ticket->call;
    call->output = true;
    close_suspects(scheduler, ticket);
    kl_lease_note(scheduler, ticket, KL_EXIT_FINISHED);
    if (!call->slot->route)
        return;
    hear_reply(call);
    call->slot->accepted_serial = MAX(call->slot->accepted_serial, call->serial);
    kl_lanes_on_accepted(call);
    kl_pace_on_accepted(scheduler, call->slot);
    kl_rests_on_accepted(scheduler, call);
    kl_health_on_accepted(scheduler, call);
    kl_home_set(scheduler, ticket->request.conversation, address_of(call->slot));
}

void kl_report_output(struct kl_scheduler *scheduler, struct kl_ticket *ticket, int64_t now) {
    kl_advance(scheduler, now);
    ASSERT(ticket->call.slot);
    if (ticket->call.output)
        return;
    accept(scheduler, ticket);
    kl_refresh_key(scheduler, ticket->call.slot->key);
    kl_dispatch(scheduler);
}

void kl_report_limits(struct kl_scheduler *scheduler, struct kl_ticket *ticket,
                      const struct kl_limits *limits, int64_t now) {
    kl_advance(scheduler, now);
    ASSERT(ticket->call.slot);
    if (!scheduler->options.failover)
        return;
    hear_reply(&ticket->call);
    kl_pace_on_headers(scheduler, ticket->call.slot, limits);
    kl_refresh_slot(scheduler, ticket->call.slot);
    kl_dispatch(scheduler);
}

void kl_keep_warm(const struct kl_scheduler *scheduler, struct slot *slot) {
    slot->warm_until = scheduler->now + MIN(scheduler->call_ms / WARM_DIVISOR, LONGEST_WARM_MS);
}

static void learn_from_success(struct kl_scheduler *scheduler, struct kl_ticket *ticket) {
    if (!ticket->call.output)
        accept(scheduler, ticket);
    ticket->call.slot->finished++;
    kl_rests_on_success(scheduler, &ticket->call);
    if (ticket->request.conversation)
        kl_keep_warm(scheduler, ticket->call.slot);
    add_to_mean(&scheduler->call_ms, scheduler->now - ticket->call.started_at);
}

static bool is_suspect(const struct kl_result *result) {
    return result->kind == KL_AUTH && result->unexplained;
}

static void learn_from_refusal(struct kl_scheduler *scheduler, struct kl_ticket *ticket,
                               const struct kl_result *result) {
    struct call *call = &ticket->call;
    struct slot *slot = call->slot;
    if (!slot->key->pool || result->local || result->no_rest ||
        !kl_cooldown_seconds(result->kind, 0))
        return;
    kl_note_refusal(slot->key, result->kind, result->cause);
    call->crowded = slot->route && result->kind == KL_RATE && kl_learn_from_rate(scheduler, call);
    if (!scheduler->options.failover || is_suspect(result))
        return;
    if (closes_key(result->kind))
        kl_rest_key(scheduler, slot->key, result);
    else if (slot->route)
        kl_rest_slot(scheduler, call, result);
    // A request without a conversation is one of its own.
    uint64_t conversation = ticket->request.conversation;
    if (slot->route && result->kind == KL_OVERLOAD)
        kl_health_on_overload(scheduler, call, conversation ? conversation : ticket->serial);
}

static bool suspects_key(const struct kl_ticket *ticket, uint64_t identity) {
    for (int at = 0; at < ticket->refusal_count; at++)
        if (ticket->refusals[at].suspect && ticket->refusals[at].address.identity == identity)
            return true;
    return false;
}

// False if memory ran out.
static bool remember_refusal(struct kl_ticket *ticket, const struct kl_result *result) {
    const struct call *call = &ticket->call;
    size_t size = (size_t)(ticket->refusal_count + 1) * sizeof(struct refusal);
    struct refusal *refusals = realloc(ticket->refusals, size);
    if (!refusals)
        return false;
    ticket->refusals = refusals;
    bool suspect = is_suspect(result) && !suspects_key(ticket, call->slot->key->entry.id);
    refusals[ticket->refusal_count++] = (struct refusal){
        address_of(call->slot), call->serial, call->crowded, closes_key(result->kind), suspect};
    ticket->suspects += suspect;
    return true;
}

static void prepare_retry(struct kl_scheduler *scheduler, struct kl_ticket *ticket,
                          const struct kl_result *result) {
    const struct call *call = &ticket->call;
    const struct route *route = call->slot->route;
    ticket->waited_ms += call->started_at - ticket->waiting_since;
    ticket->waiting_since = scheduler->now;
    ticket->billed += result->maybe_billed;
    ticket->pauses +=
        ticket->must_pause || call->pick == PICK_AFTER_LEAVING || call->pick == PICK_TRIAL;
    ticket->must_pause = result->local;
    ticket->pause_until = 0;
    if (result->kind == KL_CONTEXT && route)
        ticket->least_context = route->pool->settings.context + 1;
}

static void retry(struct kl_scheduler *scheduler, struct kl_ticket *ticket,
                  const struct kl_result *result) {
    if (result->kind == KL_OVERLOAD || result->local)
        kl_plan_pause(scheduler, ticket);
    kl_place(scheduler, ticket);
}

static void judge(struct kl_scheduler *scheduler, struct kl_ticket *ticket,
                  const struct kl_result *result, bool remembered) {
    bool used_up = !remembered || ticket->attempts >= scheduler->options.max_attempts ||
                   ticket->billed > KL_MAX_BILLED_REPLAYS;
    if (result->delivered)
        kl_end_request(scheduler, ticket, KL_EXIT_STREAM_BROKEN);
    else if (!scheduler->options.failover || result->kind == KL_REQUEST ||
             (result->kind == KL_CONTEXT && used_up))
        kl_end_request(scheduler, ticket, kl_exit_of_kind(result->kind));
    else if (ticket->suspects >= KL_OVERLOAD_KEYS)
        kl_end_request(scheduler, ticket, KL_EXIT_REQUEST_REJECTED);
    else if (!kl_reroute(scheduler, ticket))
        return;
    else if (used_up)
        kl_end_request(scheduler, ticket, kl_exit_of_failure(scheduler, ticket));
    else
        retry(scheduler, ticket, result);
}

void kl_report_result(struct kl_scheduler *scheduler, struct kl_ticket *ticket,
                      const struct kl_result *result, int64_t now) {
    kl_advance(scheduler, now);
    leave_lane(scheduler, ticket);
    if (result->kind == KL_OK) {
        learn_from_success(scheduler, ticket);
        forget_call(scheduler, ticket);
        kl_end_request(scheduler, ticket, KL_EXIT_FINISHED);
    } else {
        ticket->last_kind = result->kind;
        copy_cause(ticket->cause, result->cause);
        kl_lease_note(scheduler, ticket, KL_EXIT_PROVIDER_OVERLOADED);
        learn_from_refusal(scheduler, ticket, result);
        bool remembered = remember_refusal(ticket, result);
        prepare_retry(scheduler, ticket, result);
        forget_call(scheduler, ticket);
        judge(scheduler, ticket, result, remembered);
    }
    kl_dispatch(scheduler);
}
