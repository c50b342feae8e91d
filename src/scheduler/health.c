// When a pool's model closes for everyone, and how it reopens. It takes several keys and two
// conversations to close it, because one prompt can draw an overload from every key.
#include "scheduler/parts.h"

enum {
    // Trials are spaced by a part of the outage so far, so the time lost in noticing its end stays
    // small beside its length, and their number grows only with its logarithm.
    SHORTEST_TRIAL_INTERVAL_MS = 500,
    LONGEST_TRIAL_INTERVAL_MS = 10 * SECOND_MS,
    TRIAL_INTERVAL_DIVISOR = 8,
    // Where calls fail at random, a model closes by chance again and again, and is back at once.
    FALSE_ALARM_MS = 2 * SECOND_MS,
    FALSE_ALARMS_OF_A_FLAKY_MODEL = 3,
    FLAKY_TRIAL_INTERVAL_MS = 125,
    // While other models serve, less is lost by noticing late, and still less if nobody waits.
    UNHURRIED_FACTOR = 2,
    UNNEEDED_FACTOR = 3,
    // A request has only as many attempts as it has keys. Where all who wait have fewer than this
    // between them, trials are that much rarer, so that the attempts outlast the outage.
    AMPLE_ATTEMPTS = 16,
    LONGEST_RARE_TRIAL_INTERVAL_MS = MINUTE_MS,
};

static void set_trial(struct kl_scheduler *scheduler, struct route *route, int64_t in_ms) {
    route->health.trial_at = scheduler->now + in_ms;
    kl_timer_set(&scheduler->route_timers, &route->timer, route->health.trial_at);
}

// Trouble that nobody has met for as long as a key can rest is not taken to have lasted meanwhile.
static void note_trouble(struct health *health, int64_t now) {
    if (now >= health->trouble_until)
        health->trouble_since = now;
    health->trouble_until = now + KL_LONGEST_REST_SECONDS * SECOND_MS;
}

static int64_t trouble_ms(const struct health *health, int64_t now) {
    return now < health->trouble_until ? now - health->trouble_since : 0;
}

int64_t kl_outage_ms(const struct kl_scheduler *scheduler, const struct line *line) {
    int64_t shortest = KL_NEVER;
    for (int at = 0; at < line->route_count; at++)
        if (sound_keys(line->routes[at]))
            shortest = MIN(shortest, trouble_ms(&line->routes[at]->health, scheduler->now));
    return shortest == KL_NEVER ? 0 : shortest;
}

static int64_t shortest_interval_ms(const struct route *route) {
    return route->false_alarms >= FALSE_ALARMS_OF_A_FLAKY_MODEL ? FLAKY_TRIAL_INTERVAL_MS
                                                                : SHORTEST_TRIAL_INTERVAL_MS;
}

// The interval runs from a trial's start, so one that hangs does not hold up the next.
void kl_health_on_trial(struct kl_scheduler *scheduler, struct route *route,
                        const struct line *line, bool others_serve) {
    note_trouble(&route->health, scheduler->now);
    int64_t part_ms = trouble_ms(&route->health, scheduler->now) / TRIAL_INTERVAL_DIVISOR;
    int64_t in_ms = MAX(part_ms, shortest_interval_ms(route));
    if (others_serve)
        in_ms *= line->waiting ? UNHURRIED_FACTOR : UNNEEDED_FACTOR;
    int64_t attempts =
        (int64_t)sound_keys_of_line(line) * scheduler->options.rounds * (line->waiting + 1);
    ASSERT(attempts > 0); // The trial's own key is sound.
    int64_t rare_ms = attempts < AMPLE_ATTEMPTS ? part_ms * AMPLE_ATTEMPTS / attempts : 0;
    set_trial(
        scheduler, route,
        MAX(MIN(in_ms, LONGEST_TRIAL_INTERVAL_MS), MIN(rare_ms, LONGEST_RARE_TRIAL_INTERVAL_MS)));
}

void kl_route_close(struct kl_scheduler *scheduler, struct route *route, int64_t trial_ms) {
    note_trouble(&route->health, scheduler->now);
    route->health.closed = true;
    set_trial(scheduler, route, MIN(trial_ms, LONGEST_RARE_TRIAL_INTERVAL_MS));
    scheduler->stirred = true;
}

// The overloads were not the keys' fault, so their rests and strikes go too.
void kl_route_reopen(struct kl_scheduler *scheduler, struct route *route) {
    bool brief = trouble_ms(&route->health, scheduler->now) < FALSE_ALARM_MS;
    route->false_alarms = brief ? route->false_alarms + 1 : 0;
    route->health = (struct health){0};
    route->reopened_serial = scheduler->serial;
    kl_timer_set(&scheduler->route_timers, &route->timer, KL_NEVER);
    LIST_EACH (link, &route->overloaded) {
        struct slot *slot = CONTAINER_OF(link, struct slot, overload_link);
        slot->strikes = 0;
        kl_set_slot_rest(scheduler, slot, (struct rest){.serial = slot->rest.serial});
        kl_refresh_slot(scheduler, slot);
    }
    kl_wake_paused(scheduler);
    scheduler->stirred = true;
}

static void announce(struct kl_scheduler *scheduler, const struct slot *witness) {
    witness->route->witness = witness->key->entry.id;
    list_join(&scheduler->route_news, &witness->route->news_link);
}

// Moves `who` to the front, in place of its own earlier sighting or else the oldest.
static void note_sighting(struct sighting *sightings, int count, uint64_t who, int64_t now) {
    int at = 0;
    while (at < count - 1 && sightings[at].who != who)
        at++;
    memmove(sightings + 1, sightings, (size_t)at * sizeof *sightings);
    sightings[0] = (struct sighting){who, now};
}

static bool is_overloaded(const struct route *route, int64_t now) {
    // In a smaller pool, all the keys there are count as enough.
    int needed = CLAMP(sound_keys(route), 1, KL_OVERLOAD_KEYS);
    const struct sighting *key = &route->health.keys[needed - 1];
    const struct sighting *conversation = &route->health.conversations[1];
    if (!key->who || !conversation->who)
        return false;
    int64_t window_ms = MIN(now - MIN(key->at, conversation->at), MINUTE_MS);
    return kl_pool_overloaded(KL_OVERLOAD_KEYS, (int)((window_ms + SECOND_MS - 1) / SECOND_MS));
}

void kl_health_on_overload(struct kl_scheduler *scheduler, const struct call *call,
                           uint64_t conversation) {
    struct route *route = call->slot->route;
    struct health *health = &route->health;
    // A call from before the reopening tells of the outage that is over.
    if (health->closed || call->serial <= route->reopened_serial || call->slot->at_fault)
        return;
    note_trouble(health, scheduler->now);
    note_sighting(health->keys, KL_OVERLOAD_KEYS, call->slot->key->entry.id, scheduler->now);
    note_sighting(health->conversations, COUNT_OF(health->conversations), conversation,
                  scheduler->now);
    if (is_overloaded(route, scheduler->now)) {
        kl_route_close(scheduler, route, shortest_interval_ms(route));
        announce(scheduler, call->slot);
    }
}

void kl_health_on_accepted(struct kl_scheduler *scheduler, const struct call *call) {
    struct route *route = call->slot->route;
    route->accepted_serial = MAX(route->accepted_serial, call->serial);
    if (!route->health.closed) {
        route->health = (struct health){0};
    } else {
        LIST_EACH (link, &route->overloaded)
            kl_announce_slot(scheduler, CONTAINER_OF(link, struct slot, overload_link),
                             KL_CHANGE_LIMITS);
        kl_route_reopen(scheduler, route);
        announce(scheduler, call->slot);
    }
}
