// Names the ending of a request that cannot be served: its exit, its cause, and when to come back.
#include "scheduler/parts.h"

// A bit for each reason, KL_OK among them, that a key which the request could use has at present.
static unsigned reasons_in(const struct route *route, const struct key *pin) {
    if (pin)
        return route->pool == pin->pool ? 1U << route->slots[pin->position]->standing.reason : 0;
    unsigned reasons = 0;
    for (unsigned reason = 0; reason < COUNT_OF(route->reasons); reason++)
        if (route->reasons[reason])
            reasons |= 1U << reason;
    return reasons;
}

enum kl_exit kl_exit_of_failure(const struct kl_scheduler *scheduler,
                                const struct kl_ticket *ticket) {
    const struct key *pin = kl_key_find(scheduler, ticket->request.pinned_key);
    unsigned reasons = 0;
    bool reopens_soon = false;
    for (int at = 0; at < ticket->line->route_count; at++) {
        const struct route *route = ticket->line->routes[at];
        if (route->pool->settings.context < ticket->least_context)
            continue;
        reasons |= reasons_in(route, pin);
        reopens_soon |= !pin && route->presences[RETURNING];
    }
    if (reasons & (1U << KL_OK | 1U << KL_RATE | 1U << KL_OVERLOAD))
        return KL_EXIT_PROVIDER_OVERLOADED;
    // With no larger pool to be had, the caller can still shorten its prompt.
    if (!reasons || ticket->last_kind == KL_CONTEXT)
        return KL_EXIT_CONTEXT_TOO_LONG;
    if (reasons & 1U << KL_QUOTA)
        return reopens_soon && scheduler->now < wait_deadline(scheduler, ticket)
                   ? KL_EXIT_PROVIDER_OVERLOADED
                   : KL_EXIT_PROVIDER_QUOTA_EXHAUSTED;
    if (reasons & 1U << KL_MODEL)
        return KL_EXIT_MODEL_UNAVAILABLE;
    // Keys that an operator has disabled may be back at any moment.
    return reasons & 1U << KL_AUTH ? KL_EXIT_KEYS_INVALID : KL_EXIT_PROVIDER_OVERLOADED;
}

// One that was `refused` would only spend its next try on a trial, so it stays away for a rest.
static int64_t back_at(const struct route *route, bool refused) {
    if (route->health.closed)
        return MAX(route->health.trial_at, refused ? route->back_at : 0);
    if (has_keys_in_service(route))
        return 0;
    if (sound_keys(route))
        return route->back_at;
    return route->presences[RETURNING] ? 0 : KL_NEVER; // A new request would wait for that key.
}

static int64_t ms_until_back(const struct kl_scheduler *scheduler, const struct line *line,
                             bool refused) {
    int64_t soonest = KL_NEVER;
    for (int at = 0; at < line->route_count; at++)
        soonest = MIN(soonest, back_at(line->routes[at], refused));
    return soonest - scheduler->now;
}

static int as_retry_after(int64_t span_ms) {
    int64_t kept_ms = CLAMP(span_ms, 1, KL_LONGEST_RETRY_AFTER * SECOND_MS);
    return (int)((kept_ms + SECOND_MS - 1) / SECOND_MS);
}

int kl_retry_after(const struct kl_scheduler *scheduler, const struct line *line) {
    return as_retry_after(ms_until_back(scheduler, line, false));
}

// An SDK retries twice. A request that ran out of keys with time to spare has its caller do the
// waiting, so that those two retries reach as far as they can.
static int retry_after_overload(const struct kl_scheduler *scheduler,
                                const struct kl_ticket *ticket) {
    int64_t wanted_ms = MAX(ms_until_back(scheduler, ticket->line, true),
                            OUTAGE_FACTOR * kl_outage_ms(scheduler, ticket->line));
    int64_t spare_ms = wait_deadline(scheduler, ticket) - scheduler->now;
    return MAX(kl_retry_after(scheduler, ticket->line), as_retry_after(MIN(wanted_ms, spare_ms)));
}

// Takes the cause from the request's own last refusal if that is of this kind, else from the last
// such refusal in its pools. False if there is none.
static bool find_cause(struct kl_ticket *ticket, enum kl_kind kind) {
    if (ticket->last_kind == kind)
        return true;
    for (int at = 0; ticket->line && at < ticket->line->route_count; at++) {
        const char *cause = ticket->line->routes[at]->pool->memory.causes[kind];
        if (*cause) {
            copy_cause(ticket->cause, cause);
            return true;
        }
    }
    return false;
}

static void name_cause(struct kl_ticket *ticket) {
    switch (ticket->exit) {
    case KL_EXIT_PROVIDER_OVERLOADED:
        if (!is_transient(ticket->last_kind) && !find_cause(ticket, KL_OVERLOAD))
            find_cause(ticket, KL_RATE);
        break;
    case KL_EXIT_PROVIDER_QUOTA_EXHAUSTED:
        find_cause(ticket, KL_QUOTA);
        break;
    case KL_EXIT_KEYS_INVALID:
        find_cause(ticket, KL_AUTH);
        break;
    case KL_EXIT_MODEL_UNAVAILABLE:
        find_cause(ticket, KL_MODEL);
        break;
    case KL_EXIT_FINISHED:
    case KL_EXIT_LANES_BUSY:
    case KL_EXIT_SHUTTING_DOWN:
        ticket->cause[0] = '\0';
        break;
    default:
        break;
    }
}

void kl_name_ending(const struct kl_scheduler *scheduler, struct kl_ticket *ticket,
                    enum kl_exit exit) {
    ticket->exit = exit;
    name_cause(ticket);
    if (exit == KL_EXIT_PROVIDER_OVERLOADED)
        ticket->retry_after = ticket->line ? retry_after_overload(scheduler, ticket) : 1;
    else if (exit == KL_EXIT_LANES_BUSY)
        ticket->retry_after = ticket->line ? kl_retry_after(scheduler, ticket->line) : 1;
    else if (exit == KL_EXIT_SHUTTING_DOWN || exit == KL_EXIT_STREAM_BROKEN)
        ticket->retry_after = 1;
}
