// The scheduler's life, a ticket's life, and the passing of time.
#include "scheduler/parts.h"

struct kl_scheduler *kl_create(void) {
    struct kl_scheduler *scheduler = calloc(1, sizeof *scheduler);
    if (!scheduler)
        return NULL;
    scheduler->options = KL_DEFAULT_OPTIONS;

    struct list *lists[] = {
        &scheduler->lines,        &scheduler->actions,       &scheduler->running,
        &scheduler->stirred_keys, &scheduler->waiting_lines, &scheduler->paused,
        &scheduler->pinned,       &scheduler->key_news,      &scheduler->slot_news,
        &scheduler->route_news,   &scheduler->lease_news,    &scheduler->live_leases,
        &scheduler->ended_leases,
    };
    for (size_t at = 0; at < COUNT_OF(lists); at++)
        list_init(lists[at]);
    return scheduler;
}

static void free_ticket(struct kl_scheduler *scheduler, struct kl_ticket *ticket) {
    if (ticket->call.slot)
        kl_abandon_call(scheduler, ticket);
    kl_leave_queue(scheduler, ticket);
    kl_lease_count_call(scheduler, ticket->request.lease, -1);
    if (ticket->line)
        ticket->line->tickets--;
    free(ticket->refusals);
    free(ticket);
}

void kl_destroy(struct kl_scheduler *scheduler) {
    if (!scheduler)
        return;
    kl_empty_queue(scheduler, &scheduler->actions);
    LIST_EACH (link, &scheduler->actions)
        free_ticket(scheduler, TICKET_OF(link));
    LIST_EACH (link, &scheduler->running)
        free_ticket(scheduler, TICKET_OF(link));
    kl_leases_free(scheduler);
    kl_topology_free(scheduler);
    free(scheduler);
}

static bool leads_to_pin(const struct kl_scheduler *scheduler, const struct line *line,
                         uint64_t identity) {
    const struct key *pin = kl_key_find(scheduler, identity);
    return pin && pin->pool &&
           ((line->reach.as_auto | line->reach.as_named) >> pin->pool->position & 1);
}

static enum kl_admission route_ticket(struct kl_scheduler *scheduler, struct kl_ticket *ticket) {
    struct line *line;
    enum kl_admission admission = kl_line_find(scheduler, &ticket->request, &line);
    if (admission != KL_ADMITTED)
        return admission;
    if (ticket->request.pinned_key && !leads_to_pin(scheduler, line, ticket->request.pinned_key))
        return KL_UNKNOWN_KEY;
    ticket->line = line;
    line->tickets++;
    return KL_ADMITTED;
}

bool kl_reroute(struct kl_scheduler *scheduler, struct kl_ticket *ticket) {
    enum kl_admission admission = ticket->line ? KL_ADMITTED : route_ticket(scheduler, ticket);
    if (admission != KL_ADMITTED)
        kl_end_request(scheduler, ticket,
                       admission == KL_NO_MEMORY ? KL_EXIT_LANES_BUSY : KL_EXIT_MODEL_UNAVAILABLE);
    return admission == KL_ADMITTED;
}

static struct kl_ticket *create_ticket(struct kl_scheduler *scheduler,
                                       const struct kl_request *request) {
    size_t name_size = strlen(request->model) + 1;
    struct kl_ticket *ticket = malloc(sizeof *ticket + name_size);
    if (!ticket)
        return NULL;
    *ticket = (struct kl_ticket){.request = *request,
                                 .serial = ++scheduler->serial,
                                 .arrived_at = scheduler->now,
                                 .waiting_since = scheduler->now};
    ticket->request.model = memcpy(ticket->name, request->model, name_size);
    list_init(&ticket->link);
    list_init(&ticket->home_link);
    list_init(&ticket->spare_link);
    return ticket;
}

static void admit(struct kl_scheduler *scheduler, struct kl_ticket *ticket) {
    kl_lease_count_call(scheduler, ticket->request.lease, 1);
    if (scheduler->shutting_down) {
        kl_end_request(scheduler, ticket, KL_EXIT_SHUTTING_DOWN);
        return;
    }
    kl_place(scheduler, ticket);
    kl_dispatch(scheduler);
    if (ticket->waiting && waiting_count(scheduler) > scheduler->options.queue_limit) {
        kl_leave_queue(scheduler, ticket);
        kl_end_request(scheduler, ticket, KL_EXIT_LANES_BUSY);
    }
}

enum kl_admission kl_submit(struct kl_scheduler *scheduler, const struct kl_request *request,
                            int64_t now, struct kl_ticket **ticket) {
    kl_advance(scheduler, now);
    struct kl_request asked = *request;
    struct address lease_home = {0};
    if (!asked.model)
        asked.model = "auto";
    if (asked.lease && !kl_lease_enter(scheduler, &asked, &lease_home))
        return KL_UNKNOWN_LEASE;
    struct kl_ticket *created = create_ticket(scheduler, &asked);
    enum kl_admission admission = created ? route_ticket(scheduler, created) : KL_NO_MEMORY;
    if (admission != KL_ADMITTED) {
        free(created);
        return admission;
    }
    struct address home = kl_home_find(scheduler, asked.conversation);
    created->home = home.identity ? home : lease_home;
    admit(scheduler, created);
    *ticket = created;
    return KL_ADMITTED;
}

bool kl_next_action(struct kl_scheduler *scheduler, struct kl_action *action) {
    if (list_is_empty(&scheduler->actions))
        return false;
    struct kl_ticket *ticket = TICKET_OF(scheduler->actions.next);
    *action = (struct kl_action){.type = ticket->ended ? KL_END : KL_START,
                                 .ticket = ticket,
                                 .user = ticket->request.user,
                                 .attempts = ticket->attempts};
    if (ticket->ended) {
        action->exit = ticket->exit;
        action->retry_after = ticket->retry_after;
        memcpy(action->cause, ticket->cause, sizeof action->cause);
        free_ticket(scheduler, ticket);
    } else {
        action->place = kl_place_of(ticket->call.slot->key);
        action->model = ticket->call.slot->model->text;
        action->lanes = kl_key_lanes(ticket->call.slot);
        action->urgency = kl_urgency(scheduler, ticket);
        list_move_to_front(&scheduler->running, &ticket->link);
    }
    return true;
}

// The ticket goes before the timers run, so that none of them starts it.
void kl_cancel(struct kl_scheduler *scheduler, struct kl_ticket *ticket, int64_t now) {
    scheduler->now = MAX(scheduler->now, now);
    free_ticket(scheduler, ticket);
    kl_advance(scheduler, now);
}

void kl_shut_down(struct kl_scheduler *scheduler, int64_t now) {
    kl_advance(scheduler, now);
    scheduler->shutting_down = true;
    struct list waiters;
    list_init(&waiters);
    kl_empty_queue(scheduler, &waiters);
    LIST_EACH (link, &waiters) {
        list_remove(link);
        kl_end_request(scheduler, TICKET_OF(link), KL_EXIT_SHUTTING_DOWN);
    }
}

int64_t kl_next_deadline(const struct kl_scheduler *scheduler) {
    const struct timers *all[] = {&scheduler->slot_timers, &scheduler->route_timers,
                                  &scheduler->ticket_timers};
    int64_t deadline = MIN(kl_queue_deadline(scheduler), kl_leases_deadline(scheduler));
    for (size_t at = 0; at < COUNT_OF(all); at++)
        deadline = MIN(deadline, kl_timers_next(all[at]));
    return deadline;
}

// Keys come back before waiters give up, so a rest that ends on a deadline still serves.
void kl_advance(struct kl_scheduler *scheduler, int64_t now) {
    scheduler->now = MAX(scheduler->now, now);
    struct timer *timer;
    while ((timer = kl_timers_take(&scheduler->slot_timers, scheduler->now)))
        kl_refresh_slot(scheduler, CONTAINER_OF(timer, struct slot, timer));
    while (kl_timers_take(&scheduler->route_timers, scheduler->now))
        scheduler->stirred = true;
    kl_leases_expire(scheduler);
    kl_dispatch(scheduler);
    while ((timer = kl_timers_take(&scheduler->ticket_timers, scheduler->now)))
        kl_place(scheduler, CONTAINER_OF(timer, struct kl_ticket, timer));
    kl_dispatch(scheduler);
}

void kl_tick(struct kl_scheduler *scheduler, int64_t now) {
    scheduler->stirred = true;
    kl_advance(scheduler, now);
}
