// What one request should do next: start on some key, wait, pause or end.
//
// The keys that it has tried are taken out of their routes' counts and ranks while it chooses, and
// put back after. So a choice costs one look at each route, however many keys there are.
#include "scheduler/parts.h"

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
    SPENT_TRIAL_INTERVAL_MS = MINUTE_MS,
};

// How a request sees one route: all of its keys, or only the one that the request is pinned to.
struct view {
    bool serving;
    bool hopeful;    // Serving, or soon to return.
    uint64_t levels; // At which it has keys.
};

// A route that is in service for the request. Each member outranks those after it; lower is better.
struct offer {
    int refusals; // 0 until the request has left the route.
    int tier;
    int rung;   // A free lane of any load, then each level from LEVEL_RAISE on.
    int detour; // 1 if it is not the pool that just refused, or the model of its home.
    int level;
    int distance; // Going round from the last pick.
    int route;
};

struct survey {
    struct kl_scheduler *scheduler;
    const struct kl_ticket *ticket;
    const struct key *pin;
    struct slot *home;
    const struct key *last_key; // That refused it.

    bool live; // Whether there is a best offer.
    struct offer best;
    struct route *home_route; // If its home is in service, and the request has not left it.
    int trial;                // The closed route that is longest due for one, or -1.
    bool untried;             // Some untried key is in service, if only for a trial.
    bool hopeful;
    bool healthy; // Some untried key of an open route does not rest.
};

static bool may_try_closed(const struct kl_scheduler *scheduler, const struct kl_ticket *ticket) {
    return !ticket->attempts ||
           ticket->attempts + RESERVED_ATTEMPTS < scheduler->options.max_attempts;
}

void kl_plan_pause(const struct kl_scheduler *scheduler, struct kl_ticket *ticket, bool closed) {
    int attempts_left =
        scheduler->options.max_attempts - ticket->attempts - (closed ? RESERVED_ATTEMPTS : 0);
    int pauses = MIN(ticket->pauses, MOST_PAUSES - 1);
    int pauses_left = CLAMP(attempts_left, 1, MOST_PAUSES - pauses);
    int64_t pause_ms = (scheduler->options.wait_ms - ticket->waited_ms) / ((1 << pauses_left) - 1);
    int64_t longest_ms = (closed ? LONGEST_FIRST_CLOSED_PAUSE_MS : LONGEST_FIRST_PAUSE_MS)
                         << pauses;
    ticket->pause_until = scheduler->now + MIN(pause_ms, longest_ms);
}

static void set_hidden(struct slot *slot, bool hidden) {
    if (slot->route && slot->hidden != hidden) {
        slot->hidden = hidden;
        kl_count_slot(slot, hidden ? -1 : 1);
    }
}

// A refusal from before the model reopened was the outage's, and does not make the request leave.
static void hide_tried(struct kl_scheduler *scheduler, const struct kl_ticket *ticket, bool hide) {
    for (int at = ticket->round_start; at < ticket->refusal_count; at++) {
        struct slot *slot = kl_slot_find(scheduler, ticket->refusals[at].address);
        if (!slot)
            continue;
        set_hidden(slot, hide);
        if (ticket->refusals[at].serial > slot->route->health.reopened_serial)
            slot->route->refusals += hide ? 1 : -1;
    }
}

static void hide_key(const struct key *key, bool hide) {
    LIST_EACH (link, &key->slots)
        set_hidden(SLOT_OF(link), hide);
}

static struct view view_of(const struct survey *survey, const struct route *route) {
    if (route->pool->settings.context < survey->ticket->least_context)
        return (struct view){0};
    if (!survey->pin)
        return (struct view){route->presences[SERVING],
                             route->presences[SERVING] || route->presences[RETURNING],
                             route->ranks.occupied};
    if (route->pool != survey->pin->pool || route->slots[survey->pin->position]->hidden)
        return (struct view){0};
    struct standing standing = route->slots[survey->pin->position]->standing;
    return (struct view){standing.presence == SERVING, standing.presence != AWAY,
                         LEVEL_BIT(standing.level)};
}

static struct slot *slot_at(const struct survey *survey, const struct route *route, int level) {
    if (survey->pin)
        return route->slots[survey->pin->position];
    int size = route->pool->settings.key_count;
    return route->slots[ranks_next(&route->ranks, level, size, route->cursor)];
}

// A new lane may well be refused, so only a first attempt tries one. A later round is there to wait
// for rests to end.
static int level_for(const struct kl_ticket *ticket, uint64_t levels) {
    if (ticket->attempts)
        levels &= ~LEVEL_BIT(LEVEL_RAISE);
    if (ticket->round)
        levels &= ~LEVEL_BIT(LEVEL_RESTING);
    return lowest_level(levels);
}

static int trial_level(struct view view) {
    return lowest_level(view.levels & ~LEVEL_BIT(LEVEL_RAISE));
}

// The route of the last pick goes on to its last key before the next route has its turn.
static int distance_of(const struct survey *survey, int at, int level) {
    const struct line *line = survey->ticket->line;
    if (at != line->turn)
        return at > line->turn ? at - line->turn : at - line->turn + line->route_count;
    const struct route *route = line->routes[at];
    bool goes_on =
        level != LEVEL_NONE && slot_at(survey, route, level)->key->position > route->cursor;
    return goes_on ? 0 : line->route_count;
}

static bool is_detour(const struct survey *survey, const struct route *route) {
    if (survey->last_key)
        return route->pool != survey->last_key->pool;
    return survey->home && route->model->hash != survey->home->model->hash;
}

static int refusals_of(const struct route *route) {
    return kl_pool_overloaded(route->refusals, 0) ? route->refusals : 0;
}

static bool is_better(const struct offer *one, const struct offer *other) {
    if (one->refusals != other->refusals)
        return one->refusals < other->refusals;
    if (one->tier != other->tier)
        return one->tier < other->tier;
    if (one->rung != other->rung)
        return one->rung < other->rung;
    if (one->detour != other->detour)
        return one->detour < other->detour;
    if (one->level != other->level)
        return one->level < other->level;
    return one->distance < other->distance;
}

static void consider_offer(struct survey *survey, int at, struct view view) {
    const struct route *route = survey->ticket->line->routes[at];
    int level = level_for(survey->ticket, view.levels);
    struct offer offer = {
        .refusals = refusals_of(route),
        .tier = route->pool->settings.tier,
        .rung = MAX(level, LEVEL_LAST_FREE),
        .detour = is_detour(survey, route),
        .level = level,
        .distance = distance_of(survey, at, level),
        .route = at,
    };
    if (!survey->live || is_better(&offer, &survey->best))
        survey->best = offer;
    survey->live = true;
}

static void consider_trial(struct survey *survey, int at, struct view view) {
    struct route *const *routes = survey->ticket->line->routes;
    const struct route *route = routes[at];
    if (route->health.trial_at > survey->scheduler->now || trial_level(view) == LEVEL_NONE)
        return;
    const struct route *rival = survey->trial < 0 ? NULL : routes[survey->trial];
    if (!rival || route->pool->settings.tier < rival->pool->settings.tier ||
        (route->pool->settings.tier == rival->pool->settings.tier &&
         route->health.trial_at < rival->health.trial_at))
        survey->trial = at;
}

// Each pool offers the first of its models that is in service and that the request has not left.
static struct survey look_round(struct survey survey) {
    const struct line *line = survey.ticket->line;
    const struct pool *settled = NULL;
    for (int at = 0; at < line->route_count; at++) {
        struct route *route = line->routes[at];
        struct view view = view_of(&survey, route);
        survey.hopeful |= view.hopeful;
        survey.untried |= view.serving;
        if (!view.serving)
            continue;
        bool open = !route->health.closed || !survey.scheduler->options.failover;
        bool welcome = open && !refusals_of(route);
        survey.healthy |= open && route->reasons[KL_OK];
        if (welcome && survey.home && route == survey.home->route)
            survey.home_route = route;
        if (route->pool == settled)
            continue;
        if (open)
            consider_offer(&survey, at, view);
        else
            consider_trial(&survey, at, view);
        if (welcome)
            settled = route->pool;
    }
    return survey;
}

static bool home_is_free(const struct survey *survey) {
    return survey->home_route && !survey->home->hidden &&
           survey->home_route->pool->settings.tier == survey->best.tier &&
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

static struct choice start_on(struct slot *slot, enum pick pick, int route) {
    return (struct choice){.verdict = CHOICE_START, .slot = slot, .pick = pick, .route = route};
}

static struct choice pick(const struct survey *survey) {
    const struct kl_ticket *ticket = survey->ticket;
    bool owes_pause = survey->scheduler->now < ticket->pause_until;
    bool has_left_all = !survey->live || survey->best.refusals;
    if (owes_pause && (has_left_all || ticket->must_pause))
        return (struct choice){.verdict = CHOICE_PAUSE};
    if (takes_trial(survey)) {
        const struct route *route = ticket->line->routes[survey->trial];
        int level = trial_level(view_of(survey, route));
        struct choice choice = start_on(slot_at(survey, route, level), PICK_TRIAL, survey->trial);
        choice.others_serve = survey->live;
        return choice;
    }
    if (home_is_free(survey))
        return start_on(survey->home, PICK_HOME, 0);
    if (!survey->live || survey->best.level == LEVEL_NONE)
        return (struct choice){.verdict = CHOICE_WAIT};
    const struct route *route = ticket->line->routes[survey->best.route];
    return start_on(slot_at(survey, route, survey->best.level),
                    has_left_all ? PICK_AFTER_LEAVING : PICK_ORDINARY, survey->best.route);
}

// The key that just refused gets another model or round only if no other key could serve as well.
// If it is passed over, it stays hidden.
static struct survey look_past_last_key(struct survey blank, struct survey with) {
    hide_key(blank.last_key, true);
    struct survey without = look_round(blank);
    if (with.live ? without.live && without.best.refusals == with.best.refusals &&
                        without.best.tier == with.best.tier
                  : without.untried)
        return without;
    hide_key(blank.last_key, false);
    hide_tried(blank.scheduler, blank.ticket, false);
    hide_tried(blank.scheduler, blank.ticket, true);
    return with;
}

static bool is_spent(const struct slot *slot) {
    return slot->standing.reason == KL_QUOTA || slot->standing.reason == KL_AUTH;
}

// The next key after the last that was tried, which quota or auth has closed.
static struct slot *next_spent(const struct survey *survey, const struct route *route) {
    if (survey->pin) {
        bool here = route->pool == survey->pin->pool;
        return here && is_spent(route->slots[survey->pin->position])
                   ? route->slots[survey->pin->position]
                   : NULL;
    }
    int size = route->pool->settings.key_count;
    for (int step = 0; step < size; step++) {
        struct slot *slot = route->slots[(route->pool->memory.spent_cursor + step) % size];
        if (is_spent(slot))
            return slot;
    }
    return NULL;
}

// While every key is closed, one request a minute finds out whether one has been topped up.
static struct slot *spent_trial(const struct survey *survey) {
    const struct line *line = survey->ticket->line;
    const struct route *chosen = NULL;
    for (int at = 0; at < line->route_count; at++) {
        const struct route *route = line->routes[at];
        const struct pool_memory *memory = &route->pool->memory;
        if (survey->pin
                ? route->pool != survey->pin->pool
                : !route->reasons[KL_QUOTA] && !route->reasons[KL_AUTH] && !sound_keys(route))
            continue;
        if ((!survey->pin && sound_keys(route)) ||
            survey->scheduler->now < memory->spent_at + SPENT_TRIAL_INTERVAL_MS)
            return NULL;
        if (!chosen || memory->tried_at < chosen->pool->memory.tried_at)
            chosen = route;
    }
    struct slot *slot = chosen ? next_spent(survey, chosen) : NULL;
    return slot && !key_load(slot->key) ? slot : NULL;
}

static struct survey begin_survey(struct kl_scheduler *scheduler, const struct kl_ticket *ticket) {
    struct survey survey = {.scheduler = scheduler, .ticket = ticket, .trial = -1};
    if (ticket->request.pinned_key)
        survey.pin = kl_key_find(scheduler, ticket->request.pinned_key);
    else if (ticket->home.identity)
        survey.home = kl_slot_find(scheduler, ticket->home);
    if (ticket->refusal_count)
        survey.last_key =
            kl_key_find(scheduler, ticket->refusals[ticket->refusal_count - 1].address.identity);
    return survey;
}

static struct choice choose_in_round(struct kl_scheduler *scheduler, const struct kl_ticket *ticket,
                                     struct survey *survey) {
    struct survey blank = begin_survey(scheduler, ticket);
    hide_tried(scheduler, ticket, true);
    *survey = look_round(blank);
    if (blank.last_key)
        *survey = look_past_last_key(blank, *survey);
    struct choice choice = pick(survey);
    if (blank.last_key)
        hide_key(blank.last_key, false);
    hide_tried(scheduler, ticket, false);
    return choice;
}

struct choice kl_choose(struct kl_scheduler *scheduler, struct kl_ticket *ticket) {
    struct survey survey;
    struct choice choice = choose_in_round(scheduler, ticket, &survey);
    if (!survey.untried && ticket->refusal_count > ticket->round_start &&
        ticket->round + 1 < scheduler->options.rounds) {
        ticket->round++;
        ticket->round_start = ticket->refusal_count;
        if (!ticket->must_pause)
            ticket->pause_until = 0; // The rests are its pause.
        choice = choose_in_round(scheduler, ticket, &survey);
    }
    if (choice.verdict == CHOICE_START)
        return choice;
    struct slot *spent = survey.untried || ticket->attempts ? NULL : spent_trial(&survey);
    if (spent)
        return start_on(spent, PICK_SPENT_TRIAL, 0);
    if (survey.hopeful && scheduler->now < wait_deadline(scheduler, ticket))
        return choice;
    enum kl_exit exit = survey.healthy ? KL_EXIT_LANES_BUSY : kl_exit_of_failure(scheduler, ticket);
    return (struct choice){.verdict = CHOICE_END, .exit = exit};
}
