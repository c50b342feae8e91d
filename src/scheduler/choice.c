// What one request should do next: start on some key, wait, pause or end.
#include "scheduler/survey.h"

enum {
    // Trials mostly fail, so a request keeps this many attempts for when the model is back.
    RESERVED_ATTEMPTS = 2,
    // Pauses double, and are sized so that the attempts left, or this many, use up the waiting
    // time.
    MOST_PAUSES = 9,
    // But few attempts do not make the first pause long.
    LONGEST_FIRST_PAUSE_MS = 4 * SECOND_MS,
    // That for a closed model may be, since anyone's trial can end it.
    LONGEST_FIRST_CLOSED_PAUSE_MS = 16 * SECOND_MS,
    // While others are served there is no outage to outlast.
    BRIEF_PAUSE_MS = 250,
};

static const struct refusal *last_refusal(const struct kl_ticket *ticket) {
    return &ticket->refusals[ticket->refusal_count - 1];
}

static bool may_try_closed(const struct kl_scheduler *scheduler, const struct kl_ticket *ticket) {
    return !ticket->attempts ||
           ticket->attempts + RESERVED_ATTEMPTS < scheduler->options.max_attempts;
}

// The first of so many pauses that double and together use up the request's waiting time.
static int64_t share_of_wait(const struct kl_scheduler *scheduler, const struct kl_ticket *ticket,
                             int64_t pauses) {
    int count = (int)MAX(MIN(pauses, MOST_PAUSES - ticket->pauses), 1);
    return (scheduler->options.wait_ms - ticket->waited_ms) / ((1 << count) - 1);
}

// A request that will run out of keys before it runs out of attempts has fewer pauses to outlast an
// outage with, so they grow with the outage too. In small pools it may never leave every model, so
// once the outage is more than a burst it pauses before its last keys in any case.
void kl_plan_pause(const struct kl_scheduler *scheduler, struct kl_ticket *ticket) {
    const struct slot *slot = kl_slot_find(scheduler, last_refusal(ticket)->address);
    bool closed = slot && slot->route->health.closed;
    int attempts_left =
        scheduler->options.max_attempts - ticket->attempts - (closed ? RESERVED_ATTEMPTS : 0);
    int64_t keys_left =
        (int64_t)sound_keys_of_line(ticket->line) * scheduler->options.rounds - ticket->attempts;
    int doublings = MIN(ticket->pauses, MOST_PAUSES - 1);
    int64_t longest_ms = (closed ? LONGEST_FIRST_CLOSED_PAUSE_MS : LONGEST_FIRST_PAUSE_MS)
                         << doublings;
    int64_t pause_ms = MIN(share_of_wait(scheduler, ticket, attempts_left), longest_ms);
    int64_t outage_ms = kl_outage_ms(scheduler, ticket->line);
    pause_ms =
        MAX(pause_ms, MIN(OUTAGE_FACTOR * outage_ms, share_of_wait(scheduler, ticket, keys_left)));
    ticket->sparing =
        keys_left <= RESERVED_ATTEMPTS && outage_ms > KL_OVERLOAD_WINDOW_SECONDS * SECOND_MS;
    ticket->pause_until = scheduler->now + pause_ms;
    ticket->brief_pause_until = scheduler->now + BRIEF_PAUSE_MS * (doublings + 1);
}

static bool others_were_served(const struct kl_ticket *ticket) {
    for (int at = 0; at < ticket->line->route_count; at++) {
        const struct route *route = ticket->line->routes[at];
        if (route->accepted_serial > ticket->refusals[0].serial)
            return true;
    }
    return false;
}

static bool must_pause(const struct survey *survey, bool has_left_all) {
    const struct kl_ticket *ticket = survey->ticket;
    int64_t now = survey->scheduler->now;
    if (now >= ticket->pause_until)
        return false;
    if (ticket->must_pause || !survey->live)
        return true;
    return (has_left_all || ticket->sparing) &&
           (now < ticket->brief_pause_until || !others_were_served(ticket));
}

static bool home_is_free(const struct survey *survey) {
    return survey->home_is_welcome && !survey->home->hidden &&
           survey->home->route->pool->settings.tier == survey->best.tier &&
           survey->home->standing.level <= LEVEL_WARM;
}

// A trial is for a request that has nothing better to do, or nothing to lose: no warm cache, and
// no refusal yet. A lower tier is worth a warm cache.
static bool takes_trial(const struct survey *survey) {
    const struct kl_ticket *ticket = survey->ticket;
    if (survey->trial < 0 || !may_try_closed(survey->scheduler, ticket))
        return false;
    if (!survey->live)
        return true;
    int tier = ticket->line->routes[survey->trial]->pool->settings.tier;
    if (ticket->attempts || tier > survey->best.tier)
        return false;
    return tier < survey->best.tier || !home_is_free(survey);
}

static struct choice pick(const struct survey *survey) {
    const struct kl_ticket *ticket = survey->ticket;
    bool has_left_all = !survey->live || survey->best.refusals;
    if (must_pause(survey, has_left_all))
        return (struct choice){.verdict = CHOICE_PAUSE};
    if (takes_trial(survey)) {
        const struct route *route = ticket->line->routes[survey->trial];
        int level = kl_trial_level(survey, route);
        return (struct choice){CHOICE_START, kl_survey_slot(survey, route, level), PICK_TRIAL,
                               .others_serve = survey->live};
    }
    if (home_is_free(survey))
        return (struct choice){CHOICE_START, survey->home, PICK_HOME};
    if (!survey->live || survey->best.level == LEVEL_NONE)
        return (struct choice){.verdict = CHOICE_WAIT};
    const struct route *route = ticket->line->routes[survey->best.route];
    return (struct choice){CHOICE_START, kl_survey_slot(survey, route, survey->best.level),
                           has_left_all ? PICK_AFTER_LEAVING : PICK_ORDINARY, survey->best.route};
}

// The route's next key, going round, that quota or auth has closed. It must have one.
static struct slot *next_spent(const struct route *route) {
    int size = route->pool->settings.key_count;
    int position = route->pool->memory.spent_cursor % size;
    while (!closes_key(route->slots[position]->standing.reason))
        position = (position + 1) % size;
    return route->slots[position];
}

// While every key is closed, one request a minute finds out whether one has been topped up.
struct slot *kl_spent_trial(const struct kl_scheduler *scheduler, const struct line *line) {
    const struct route *chosen = NULL;
    for (int at = 0; at < line->route_count; at++) {
        const struct route *route = line->routes[at];
        const struct pool_memory *memory = &route->pool->memory;
        if (sound_keys(route) || scheduler->now < memory->next_spent_trial_at)
            return NULL;
        if ((route->reasons[KL_QUOTA] || route->reasons[KL_AUTH]) &&
            (!chosen || memory->tried_at < chosen->pool->memory.tried_at))
            chosen = route;
    }
    struct slot *slot = chosen ? next_spent(chosen) : NULL;
    return slot && !key_load(slot->key) ? slot : NULL;
}

// A new lane may well be refused, so only a first attempt tries one. A later round is there to wait
// for rests to end.
static uint64_t levels_barred_to(const struct kl_ticket *ticket) {
    return (ticket->attempts ? LEVEL_BIT(LEVEL_RAISE) : 0) |
           (ticket->round ? LEVEL_BIT(LEVEL_RESTING) : 0);
}

static struct choice survey_and_pick(struct survey *survey) {
    const struct kl_ticket *ticket = survey->ticket;
    *survey = (struct survey){.scheduler = survey->scheduler,
                              .ticket = ticket,
                              .shunned = survey->shunned | levels_barred_to(ticket),
                              .forgiving = survey->forgiving};
    if (ticket->request.pinned_key)
        survey->pin = kl_key_find(survey->scheduler, ticket->request.pinned_key);
    else if (ticket->home.identity)
        survey->home = kl_slot_find(survey->scheduler, ticket->home);
    if (ticket->refusal_count)
        survey->last_key = kl_key_find(survey->scheduler, last_refusal(ticket)->address.identity);
    kl_survey_begin(survey);
    struct choice choice = pick(survey);
    kl_survey_end(survey);
    return choice;
}

static void begin_round(struct kl_ticket *ticket) {
    ticket->round++;
    ticket->round_start = ticket->refusal_count;
    if (!ticket->must_pause)
        ticket->pause_until = 0; // The rests are its pause.
}

// A request that has tried every key is not lost to our own guess at a key's lanes: it goes back to
// a key that only had one too many. Failing that, it takes its next round.
static struct choice choose_key(struct survey *survey, struct kl_ticket *ticket) {
    struct choice choice = survey_and_pick(survey);
    if (survey->untried || ticket->refusal_count == ticket->round_start)
        return choice;
    survey->forgiving = true;
    choice = survey_and_pick(survey);
    if (survey->untried || ticket->round + 1 >= survey->scheduler->options.rounds)
        return choice;
    begin_round(ticket);
    return survey_and_pick(survey);
}

struct choice kl_choose(struct kl_scheduler *scheduler, struct kl_ticket *ticket,
                        uint64_t shunned) {
    struct survey survey = {.scheduler = scheduler, .ticket = ticket, .shunned = shunned};
    struct choice choice = choose_key(&survey, ticket);
    if (choice.verdict == CHOICE_START)
        return choice;
    struct slot *spent =
        ticket->attempts || survey.pin ? NULL : kl_spent_trial(scheduler, ticket->line);
    if (spent)
        return (struct choice){CHOICE_START, spent, PICK_SPENT_TRIAL};
    if (survey.hopeful && scheduler->now < wait_deadline(scheduler, ticket))
        return choice;
    enum kl_exit exit = survey.healthy ? KL_EXIT_LANES_BUSY : kl_exit_of_failure(scheduler, ticket);
    return (struct choice){.verdict = CHOICE_END, .exit = exit};
}
