// Who goes first. After kl_dispatch() no waiter that was looked at can start or end, and it looks
// at only a few, however many wait:
//
// - A line's fresh waiters are all alike, so the first of each priority stands for the rest.
// - Of those that have been refused, or are pinned to a key that changed, it looks at the first
//   few. Each of them also has a timer, which finds it if those ahead want other keys.
// - Those that pause are looked at by their timers alone, which a reopening brings forward.
#include "scheduler/parts.h"

enum {
    LOOKED_AT = 16,
    LOOK_AGAIN_MS = SECOND_MS,
    FURTHEST_PLACE = 64,
    // A waiter whose home has a free lane passes those that came up to this many calls' time
    // before.
    PATIENCE_CALLS = 3,
    // A priority that has been passed over this often, and has waited this long (or a quarter of
    // what it may), goes first once.
    MOST_PASSES = 4,
    OVERDUE_MS = 10 * SECOND_MS,
    OVERDUE_DIVISOR = 4,
};

static const enum kl_priority by_urgency[PRIORITIES] = {KL_PRIORITY_HIGH, KL_PRIORITY_NORMAL,
                                                        KL_PRIORITY_LOW};
static const int urgency_of[PRIORITIES] = {
    [KL_PRIORITY_HIGH] = 0, [KL_PRIORITY_NORMAL] = 1, [KL_PRIORITY_LOW] = 2};

// The waiter to serve next, and what it would do.
struct turn {
    struct kl_ticket *ticket;
    struct choice choice;
};

// One that comes back, having lost its lane or been refused, is older than most who wait, so its
// place is near the front. Where it is not within `furthest` of that, the back will do.
static void insert(struct list *waiters, struct kl_ticket *ticket, int furthest) {
    struct list *place = waiters->previous;
    if (!list_is_empty(waiters) && ticket->serial < TICKET_OF(place)->serial) {
        struct list *next = waiters->next;
        for (int looks = furthest; looks && TICKET_OF(next)->serial < ticket->serial; looks--)
            next = next->next;
        if (ticket->serial < TICKET_OF(next)->serial)
            place = next->previous;
    }
    list_insert_after(place, &ticket->link);
}

static void wait_in_line(struct kl_scheduler *scheduler, struct kl_ticket *ticket) {
    struct line *line = ticket->line;
    enum kl_priority priority = ticket->request.priority;
    if (ticket->attempts) {
        insert(&line->retrying.by_priority[priority], ticket, FURTHEST_PLACE);
        return;
    }
    // Only the first of these is timed, so their order must be exact.
    insert(&line->fresh.by_priority[priority], ticket, INT32_MAX);
    const struct slot *home = kl_slot_find(scheduler, ticket->home);
    bool awaited = home && home->standing.reason == KL_OK;
    ticket->homed = awaited ? &home->key->homed.by_priority[priority] : NULL;
    if (!ticket->homed || !list_is_empty(ticket->homed))
        list_push_back(&line->spare.by_priority[priority], &ticket->spare_link);
    if (ticket->homed)
        list_push_back(ticket->homed, &ticket->home_link);
}

static void leave_home(struct kl_ticket *ticket) {
    list_remove(&ticket->home_link);
    list_remove(&ticket->spare_link);
    if (ticket->homed && !list_is_empty(ticket->homed))
        list_remove(&CONTAINER_OF(ticket->homed->next, struct kl_ticket, home_link)->spare_link);
    ticket->homed = NULL;
}

static void set_timer(struct kl_scheduler *scheduler, struct kl_ticket *ticket) {
    int64_t at = scheduler->now + LOOK_AGAIN_MS;
    if (ticket->paused && scheduler->now < ticket->brief_pause_until)
        at = ticket->brief_pause_until;
    if (ticket->paused)
        at = MIN(at, ticket->pause_until);
    kl_timer_set(&scheduler->ticket_timers, &ticket->timer,
                 MIN(at, wait_deadline(scheduler, ticket)));
}

static void join_queue(struct kl_scheduler *scheduler, struct kl_ticket *ticket, bool paused) {
    enum kl_priority priority = ticket->request.priority;
    ticket->waiting = true;
    ticket->paused = paused;
    scheduler->waiting[priority]++;
    if (paused) {
        list_push_back(&scheduler->paused, &ticket->link);
    } else if (ticket->request.pinned_key) {
        struct key *pin = kl_key_find(scheduler, ticket->request.pinned_key);
        insert(&pin->pinned.by_priority[priority], ticket, FURTHEST_PLACE);
        list_push_back(&scheduler->pinned, &ticket->home_link);
    } else {
        ticket->line->waiting++;
        list_join(&scheduler->waiting_lines, &ticket->line->waiting_link);
        wait_in_line(scheduler, ticket);
    }
    if (ticket->attempts || ticket->request.pinned_key)
        set_timer(scheduler, ticket);
    kl_lease_note(scheduler, ticket, KL_EXIT_PROVIDER_OVERLOADED);
}

void kl_leave_queue(struct kl_scheduler *scheduler, struct kl_ticket *ticket) {
    list_remove(&ticket->link);
    if (!ticket->waiting)
        return;
    ticket->waiting = false;
    leave_home(ticket);
    kl_timer_set(&scheduler->ticket_timers, &ticket->timer, KL_NEVER);
    if (--scheduler->waiting[ticket->request.priority] == 0)
        scheduler->passed_over[ticket->request.priority] = 0;
    if (!ticket->paused && !ticket->request.pinned_key && --ticket->line->waiting == 0)
        list_remove(&ticket->line->waiting_link);
}

static void carry_out(struct kl_scheduler *scheduler, struct kl_ticket *ticket,
                      struct choice choice) {
    kl_leave_queue(scheduler, ticket);
    if (choice.verdict == CHOICE_START)
        kl_start_call(scheduler, ticket, choice);
    else if (choice.verdict == CHOICE_END)
        kl_end_request(scheduler, ticket, choice.exit);
    else if (scheduler->shutting_down)
        kl_end_request(scheduler, ticket, KL_EXIT_SHUTTING_DOWN);
    else
        join_queue(scheduler, ticket, choice.verdict == CHOICE_PAUSE);
}

void kl_place(struct kl_scheduler *scheduler, struct kl_ticket *ticket) {
    struct choice choice = kl_choose(scheduler, ticket, 0);
    // Who gets a warm lane is for the queue to say.
    if (choice.verdict == CHOICE_START && choice.slot->standing.level == LEVEL_WARM &&
        choice.pick != PICK_HOME && !ticket->attempts && !ticket->request.pinned_key) {
        choice.verdict = CHOICE_WAIT;
        scheduler->stirred = true;
    }
    if (ticket->waiting && !ticket->paused && choice.verdict == CHOICE_WAIT)
        set_timer(scheduler, ticket); // It keeps its place.
    else
        carry_out(scheduler, ticket, choice);
}

void kl_wake_paused(struct kl_scheduler *scheduler) {
    LIST_EACH (link, &scheduler->paused)
        kl_timer_set(&scheduler->ticket_timers, &TICKET_OF(link)->timer, scheduler->now);
}

static void take_out(struct kl_scheduler *scheduler, struct kl_ticket *ticket, struct list *to) {
    kl_leave_queue(scheduler, ticket);
    list_push_back(to, &ticket->link);
}

static void take_all(struct kl_scheduler *scheduler, struct list *waiters, struct list *to) {
    LIST_EACH (link, waiters)
        take_out(scheduler, TICKET_OF(link), to);
}

void kl_empty_queue(struct kl_scheduler *scheduler, struct list *tickets) {
    take_all(scheduler, &scheduler->paused, tickets);
    LIST_EACH (link, &scheduler->pinned)
        take_out(scheduler, CONTAINER_OF(link, struct kl_ticket, home_link), tickets);
    for (int urgency = 0; urgency < PRIORITIES; urgency++)
        LIST_EACH (link, &scheduler->waiting_lines) {
            struct line *line = CONTAINER_OF(link, struct line, waiting_link);
            take_all(scheduler, &line->retrying.by_priority[by_urgency[urgency]], tickets);
            take_all(scheduler, &line->fresh.by_priority[by_urgency[urgency]], tickets);
        }
}

static int rank_of(const struct kl_scheduler *scheduler, const struct kl_ticket *ticket) {
    int64_t overdue_ms = MIN(OVERDUE_MS, scheduler->options.wait_ms / OVERDUE_DIVISOR);
    bool overdue = scheduler->passed_over[ticket->request.priority] >= MOST_PASSES &&
                   scheduler->now - ticket->arrived_at >= overdue_ms;
    return overdue ? -1 : urgency_of[ticket->request.priority];
}

static bool goes_before(const struct kl_scheduler *scheduler, const struct kl_ticket *one,
                        const struct kl_ticket *other) {
    int lead = rank_of(scheduler, other) - rank_of(scheduler, one);
    return lead ? lead > 0 : one->serial < other->serial;
}

// A lane is best spent on a waiter whose prompt the key has cached. Failing that, on one that has
// no cache to lose, or is unlikely to get it: that leaves a waiter at as many homes as possible.
static struct kl_ticket *best_for_cache(struct turn turn) {
    enum kl_priority priority = turn.ticket->request.priority;
    const struct list *homed = &turn.choice.slot->key->homed.by_priority[priority];
    const struct list *spare = &turn.ticket->line->spare.by_priority[priority];
    if (turn.choice.pick == PICK_HOME || turn.ticket->attempts || turn.ticket->request.pinned_key)
        return turn.ticket;
    if (!list_is_empty(homed))
        return CONTAINER_OF(homed->next, struct kl_ticket, home_link);
    if (list_is_empty(spare) || !list_is_empty(&turn.ticket->spare_link))
        return turn.ticket;
    return CONTAINER_OF(spare->next, struct kl_ticket, spare_link);
}

static struct turn prefer_cache(struct kl_scheduler *scheduler, struct turn turn) {
    struct kl_ticket *better = best_for_cache(turn);
    if (better == turn.ticket ||
        better->arrived_at - turn.ticket->arrived_at > PATIENCE_CALLS * scheduler->call_ms)
        return turn;
    struct choice choice = kl_choose(scheduler, better, 0);
    return choice.verdict == CHOICE_START ? (struct turn){better, choice} : turn;
}

// With barely more conversations than lanes, each that takes another's warm lane turns that one out
// in its turn, and no cache survives. So one that is next at its own home holds back for a moment.
static bool holds_back(const struct kl_scheduler *scheduler, struct turn turn) {
    const struct kl_ticket *ticket = turn.ticket;
    return turn.choice.verdict == CHOICE_START && turn.choice.pick != PICK_HOME &&
           turn.choice.slot->standing.level == LEVEL_WARM && ticket->homed &&
           list_is_empty(&ticket->spare_link) && ticket->request.priority != KL_PRIORITY_HIGH &&
           scheduler->now < wait_deadline(scheduler, ticket) &&
           scheduler->now - ticket->arrived_at < PATIENCE_CALLS * scheduler->call_ms;
}

// Gives the turn to the first of `most` waiters that goes before its holder and need not wait.
static void look_at(struct kl_scheduler *scheduler, struct queue *queue, int most,
                    struct turn *turn) {
    for (int urgency = 0; urgency < PRIORITIES; urgency++) {
        int looks = most;
        LIST_EACH (link, &queue->by_priority[by_urgency[urgency]]) {
            struct kl_ticket *ticket = TICKET_OF(link);
            if (!looks-- || (turn->ticket && !goes_before(scheduler, ticket, turn->ticket)))
                break;
            struct turn next = {ticket, kl_choose(scheduler, ticket, 0)};
            if (next.choice.verdict == CHOICE_START)
                next = prefer_cache(scheduler, next);
            if (holds_back(scheduler, next))
                next.choice = kl_choose(scheduler, next.ticket, LEVEL_BIT(LEVEL_WARM));
            if (next.choice.verdict != CHOICE_WAIT) {
                *turn = next;
                break;
            }
        }
    }
}

static struct turn next_turn(struct kl_scheduler *scheduler) {
    struct turn turn = {0};
    LIST_EACH (link, &scheduler->stirred_keys) {
        look_at(scheduler, &CONTAINER_OF(link, struct key, stirred_link)->pinned, LOOKED_AT, &turn);
        if (turn.ticket)
            break;
        list_remove(link);
    }
    LIST_EACH (link, &scheduler->waiting_lines) {
        struct line *line = CONTAINER_OF(link, struct line, waiting_link);
        look_at(scheduler, &line->retrying, LOOKED_AT, &turn);
        look_at(scheduler, &line->fresh, 1, &turn);
    }
    return turn;
}

// Gateways cannot count each other's passes, so between them a priority is a head start in time.
int64_t kl_urgency(const struct kl_scheduler *scheduler, const struct kl_ticket *ticket) {
    int64_t steps = PRIORITIES - 1 - urgency_of[ticket->request.priority];
    int64_t warm_ms = ticket->call.pick == PICK_HOME ? PATIENCE_CALLS * scheduler->call_ms : 0;
    return scheduler->now - ticket->arrived_at + warm_ms +
           steps * (scheduler->options.wait_ms / OVERDUE_DIVISOR);
}

static void count_passes(struct kl_scheduler *scheduler, enum kl_priority served) {
    scheduler->passed_over[served] = 0;
    for (int urgency = urgency_of[served] + 1; urgency < PRIORITIES; urgency++) {
        enum kl_priority lower = by_urgency[urgency];
        if (scheduler->waiting[lower] && scheduler->passed_over[lower] < MOST_PASSES)
            scheduler->passed_over[lower]++;
    }
}

void kl_dispatch(struct kl_scheduler *scheduler) {
    while (scheduler->stirred) {
        struct turn turn = next_turn(scheduler);
        if (!turn.ticket)
            break;
        if (turn.choice.verdict == CHOICE_START)
            count_passes(scheduler, turn.ticket->request.priority);
        carry_out(scheduler, turn.ticket, turn.choice);
    }
    scheduler->stirred = false;
}

int64_t kl_queue_deadline(const struct kl_scheduler *scheduler) {
    int64_t deadline = KL_NEVER;
    LIST_EACH (link, &scheduler->waiting_lines)
        for (int priority = 0; priority < PRIORITIES; priority++) {
            const struct list *waiters =
                &CONTAINER_OF(link, struct line, waiting_link)->fresh.by_priority[priority];
            if (!list_is_empty(waiters))
                deadline = MIN(deadline, wait_deadline(scheduler, TICKET_OF(waiters->next)));
        }
    return deadline;
}
