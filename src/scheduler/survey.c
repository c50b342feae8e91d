// The keys that a request has tried are taken out of their routes' counts and ranks while it looks,
// and put back after. So a survey costs one look at each route, however many keys there are.
#include "scheduler/survey.h"

// After this many refusals in one pool, any other pool comes first, even of a higher tier.
enum {
    REFUSALS_OF_A_WORN_POOL = 2 * KL_OVERLOAD_KEYS
};

// How a request sees one route: all of its keys, or only the one that the request is pinned to.
struct view {
    bool serving;
    bool hopeful;
    bool healthy;
    uint64_t levels; // At which it has keys.
};

static void set_hidden(struct slot *slot, bool hidden) {
    if (slot->route && slot->hidden != hidden) {
        slot->hidden = hidden;
        kl_count_slot(slot, hidden ? -1 : 1);
    }
}

static bool is_merely_busy(const struct slot *slot) {
    return slot->standing.presence == SERVING && slot->standing.reason != KL_OVERLOAD;
}

// A refusal from before the model reopened was the outage's, and does not make the request leave.
static void hide_tried(const struct survey *survey, bool hide) {
    const struct kl_ticket *ticket = survey->ticket;
    for (int at = ticket->round_start; at < ticket->refusal_count; at++) {
        const struct refusal *refusal = &ticket->refusals[at];
        struct slot *slot = kl_slot_find(survey->scheduler, refusal->address);
        if (!slot || (survey->forgiving && refusal->crowded && is_merely_busy(slot)))
            continue;
        set_hidden(slot, hide);
        if (refusal->serial <= slot->route->reopened_serial)
            continue;
        slot->route->refusals += hide ? 1 : -1;
        if (refusal->dead_key)
            slot->route->dead_keys += hide ? 1 : -1;
    }
}

static void hide_key(const struct key *key, bool hide) {
    LIST_EACH (link, &key->slots)
        set_hidden(SLOT_OF(link), hide);
}

static inline struct view view_of(const struct survey *survey, const struct route *route) {
    if (route->pool->settings.context < survey->ticket->least_context)
        return (struct view){0};
    if (!survey->pin)
        return (struct view){route->presences[SERVING],
                             route->presences[SERVING] || route->presences[RETURNING],
                             route->reasons[KL_OK], route->ranks.occupied};
    if (route->pool != survey->pin->pool || route->slots[survey->pin->position]->hidden)
        return (struct view){0};
    struct standing standing = route->slots[survey->pin->position]->standing;
    return (struct view){standing.presence == SERVING, standing.presence != AWAY,
                         standing.reason == KL_OK, LEVEL_BIT(standing.level)};
}

static int next_position(const struct route *route, int level) {
    return ranks_next(&route->ranks, level, route->pool->settings.key_count, route->cursor);
}

struct slot *kl_survey_slot(const struct survey *survey, const struct route *route, int level) {
    return route->slots[survey->pin ? survey->pin->position : next_position(route, level)];
}

int kl_trial_level(const struct survey *survey, const struct route *route) {
    return lowest_level(view_of(survey, route).levels & ~LEVEL_BIT(LEVEL_RAISE));
}

// The route of the last pick goes on to its last key before the next route has its turn.
static int distance_of(const struct line *line, int at, int level) {
    if (at != line->turn)
        return at > line->turn ? at - line->turn : at - line->turn + line->route_count;
    const struct route *route = line->routes[at];
    bool goes_on = level != LEVEL_NONE && next_position(route, level) > route->cursor;
    return goes_on ? 0 : line->route_count;
}

// A few dead keys send a request to the tier's other pools, but neither to a lesser model nor to a
// higher tier.
static int refusals_of(const struct route *route) {
    bool has_left = route->refusals - route->dead_keys >= KL_OVERLOAD_KEYS ||
                    route->refusals >= REFUSALS_OF_A_WORN_POOL;
    return has_left ? route->refusals : 0;
}

static int detour_of(const struct survey *survey, const struct route *route) {
    if (route->refusals >= KL_OVERLOAD_KEYS && !refusals_of(route))
        return 2;
    if (survey->last_key)
        return route->pool != survey->last_key->pool;
    return survey->home && route->model_hash != survey->ticket->home.model_hash;
}

static bool is_better(const struct offer *one, const struct offer *other) {
    if (one->refusals != other->refusals)
        return one->refusals < other->refusals;
    if (one->worn != other->worn)
        return other->worn;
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

static bool are_of_a_class(const struct offer *one, const struct offer *other) {
    return one->refusals == other->refusals && one->worn == other->worn && one->tier == other->tier;
}

// `pool_refusals` are those of the pool's models before this one.
static void consider_offer(struct survey *survey, int at, int level, int pool_refusals) {
    const struct line *line = survey->ticket->line;
    const struct route *route = line->routes[at];
    struct offer offer = {.refusals = refusals_of(route),
                          .worn = pool_refusals >= REFUSALS_OF_A_WORN_POOL,
                          .tier = route->pool->settings.tier};
    // Under load most routes are full, and one of those can only win by its tier.
    if (level == LEVEL_NONE && survey->live && are_of_a_class(&offer, &survey->best))
        return;
    offer.rung = MAX(level, LEVEL_LAST_FREE);
    offer.detour = detour_of(survey, route);
    offer.level = level;
    offer.distance = distance_of(line, at, level);
    offer.route = at;
    if (!survey->live || is_better(&offer, &survey->best))
        survey->best = offer;
    survey->live = true;
}

static bool is_due_before(const struct route *one, const struct route *other) {
    if (one->pool->settings.tier != other->pool->settings.tier)
        return one->pool->settings.tier < other->pool->settings.tier;
    return one->health.trial_at < other->health.trial_at;
}

static void consider_trial(struct survey *survey, int at) {
    struct route *const *routes = survey->ticket->line->routes;
    if (routes[at]->health.trial_at <= survey->scheduler->now &&
        kl_trial_level(survey, routes[at]) != LEVEL_NONE &&
        (survey->trial < 0 || is_due_before(routes[at], routes[survey->trial])))
        survey->trial = at;
}

// Each pool offers the first of its models that is in service and that the request has not left.
static void look_round(struct survey *survey) {
    const struct line *line = survey->ticket->line;
    const struct route *home_route = survey->home ? survey->home->route : NULL;
    const struct pool *settled = NULL;
    int pool_refusals = 0;
    survey->trial = -1;
    for (int at = 0; at < line->route_count; at++) {
        const struct route *route = line->routes[at];
        bool same_pool = at && line->routes[at - 1]->pool == route->pool;
        pool_refusals = same_pool ? pool_refusals + line->routes[at - 1]->refusals : 0;
        struct view view = view_of(survey, route);
        survey->hopeful |= view.hopeful;
        if (!view.serving)
            continue;
        bool open = !route->health.closed;
        bool welcome = open && !refusals_of(route);
        survey->untried = true;
        survey->healthy |= open && view.healthy;
        survey->home_is_welcome |= welcome && route == home_route;
        if (route->pool == settled)
            continue;
        if (open)
            consider_offer(survey, at, lowest_level(view.levels & ~survey->shunned), pool_refusals);
        else
            consider_trial(survey, at);
        if (welcome)
            settled = route->pool;
    }
}

static bool serves_as_well(const struct survey *one, const struct survey *other) {
    if (!other->live)
        return one->untried;
    return one->live && are_of_a_class(&one->best, &other->best);
}

// The key that just refused is taken again, for another model or round, only if no other key could
// serve as well.
void kl_survey_begin(struct survey *survey) {
    if (!survey->last_key) {
        hide_tried(survey, true);
        look_round(survey);
        return;
    }
    struct survey without = *survey;
    hide_tried(survey, true);
    hide_key(survey->last_key, true);
    look_round(&without);
    kl_survey_end(survey);
    hide_tried(survey, true);
    look_round(survey);
    if (serves_as_well(&without, survey)) {
        hide_key(survey->last_key, true);
        *survey = without;
    }
}

void kl_survey_end(const struct survey *survey) {
    if (survey->last_key)
        hide_key(survey->last_key, false);
    hide_tried(survey, false);
}
