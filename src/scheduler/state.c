// State on its way out, as notices and exports, and on its way in, from a store or other gateways.
// What comes in is brought into range, since a file or a peer may hold anything.
#include "scheduler/parts.h"

void kl_announce_key(struct kl_scheduler *scheduler, struct key *key, unsigned changes) {
    key->news.changes |= changes;
    list_join(&scheduler->key_news, &key->news.link);
}

void kl_announce_slot(struct kl_scheduler *scheduler, struct slot *slot, unsigned changes) {
    slot->news.changes |= changes;
    list_join(&scheduler->slot_news, &slot->news.link);
}

// The key as a whole if `slot` is NULL.
static struct kl_key_record record_of(const struct key *key, const struct slot *slot, int64_t now) {
    struct kl_key_record record = {.identity = key->entry.id, .disabled = key->disabled};
    const struct rest *rest = slot ? &slot->rest : &key->rest;
    if (now < rest->until) {
        record.rest_kind = rest->kind;
        record.rest_ms = rest->until - now;
        record.rest_stated = rest->stated;
    }
    if (slot) {
        record.model = slot->model->text;
        record.strikes = slot->strikes;
        record.lanes = slot->lanes.learned;
        record.requests_per_minute = learned_pace(slot);
    }
    memcpy(record.cause, key->last_refusal, sizeof record.cause);
    return record;
}

bool kl_export_key(const struct kl_scheduler *scheduler, int pool, int key, int number, int64_t now,
                   struct kl_key_record *record) {
    const struct pool *owner = &scheduler->pools[pool];
    const struct route *route = kl_route_at(owner, number - 1);
    if (number && !route)
        return false;
    *record = record_of(owner->keys[key], route ? route->slots[key] : NULL, now);
    return true;
}

// False for a key or slot that has left the topology meanwhile.
static bool tell_of_key(struct key *key, struct slot *slot, int64_t now, struct kl_notice *notice) {
    struct news *news = slot ? &slot->news : &key->news;
    unsigned changes = news->changes;
    news->changes = 0;
    list_remove(&news->link);
    if (slot ? !slot->route : !key->pool)
        return false;
    *notice = (struct kl_notice){.type = KL_NOTICE_KEY,
                                 .place = kl_place_of(key),
                                 .changes = changes,
                                 .key = record_of(key, slot, now)};
    return true;
}

static bool next_key_notice(struct kl_scheduler *scheduler, int64_t now, struct kl_notice *notice) {
    LIST_EACH (link, &scheduler->key_news)
        if (tell_of_key(CONTAINER_OF(link, struct key, news.link), NULL, now, notice))
            return true;
    LIST_EACH (link, &scheduler->slot_news) {
        struct slot *slot = CONTAINER_OF(link, struct slot, news.link);
        if (tell_of_key(slot->key, slot, now, notice))
            return true;
    }
    return false;
}

static bool next_model_notice(struct kl_scheduler *scheduler, int64_t now,
                              struct kl_notice *notice) {
    if (list_is_empty(&scheduler->route_news))
        return false;
    struct route *route = CONTAINER_OF(scheduler->route_news.next, struct route, news_link);
    list_remove(&route->news_link);
    *notice = (struct kl_notice){
        .type = KL_NOTICE_MODEL,
        .place = kl_place_of(kl_key_find(scheduler, route->witness)),
        .model = {route->witness, route->model->text, route->health.closed,
                  MAX(route->health.trial_at - now, 0)},
    };
    return true;
}

bool kl_next_notice(struct kl_scheduler *scheduler, int64_t now, struct kl_notice *notice) {
    if (next_key_notice(scheduler, now, notice) || next_model_notice(scheduler, now, notice))
        return true;
    if (scheduler->home_news_read < scheduler->home_news_written) {
        *notice = (struct kl_notice){
            .type = KL_NOTICE_HOME,
            .home = scheduler->home_news[scheduler->home_news_read++ % HOME_NOTICES]};
        return true;
    }
    uint64_t lease = kl_lease_take_news(scheduler);
    if (lease)
        *notice = (struct kl_notice){.type = KL_NOTICE_LEASE_EXPIRED, .lease = lease};
    return lease;
}

// Looking for a name's line makes the route of a model that only callers name.
static struct slot *slot_for(struct kl_scheduler *scheduler, uint64_t identity, const char *model) {
    struct address address = {identity, hash_text(model)};
    const struct key *key = kl_key_find(scheduler, identity);
    if (key && key->pool && !kl_slot_find(scheduler, address)) {
        struct kl_request request = {
            .model = model, .api = key->pool->settings.apis, .named_only = true};
        struct line *line;
        kl_line_find(scheduler, &request, &line);
    }
    return kl_slot_find(scheduler, address);
}

static struct rest rest_from(const struct kl_scheduler *scheduler,
                             const struct kl_key_record *record) {
    enum kl_kind kind = record->rest_kind;
    bool of_whole_key = closes_key(kind);
    int64_t rest_ms = MIN(record->rest_ms, kl_cooldown_seconds(kind, MOST_STRIKES) * SECOND_MS);
    if (rest_ms <= 0 || of_whole_key != !record->model)
        return (struct rest){0};
    int64_t until = scheduler->now + rest_ms;
    return (struct rest){.kind = kind,
                         .stated = record->rest_stated,
                         .until = until,
                         .firm_until = kind == KL_OVERLOAD && !record->rest_stated ? 0 : until,
                         .serial = scheduler->serial};
}

// A record that was exported, changed elsewhere and imported again says less than the rest itself.
static bool is_same_rest(const struct rest *one, const struct rest *other) {
    return one->kind == other->kind && one->until == other->until;
}

static void import_slot(struct kl_scheduler *scheduler, struct slot *slot,
                        const struct kl_key_record *record, struct rest rest) {
    // Another gateway's refusal for one lane too many ends with any call on the key, ours too.
    rest.crowded = rest.kind == KL_RATE && !rest.stated && record->lanes > 0 &&
                   !record->requests_per_minute && key_load(slot->key) >= record->lanes;
    if (!is_same_rest(&rest, &slot->rest))
        kl_set_slot_rest(scheduler, slot, rest);
    slot->strikes = CLAMP(record->strikes, 0, MOST_STRIKES);
    kl_lanes_import(scheduler, slot, record->lanes);
    kl_pace_import(scheduler, slot, record->requests_per_minute);
}

void kl_import_key(struct kl_scheduler *scheduler, const struct kl_key_record *record,
                   int64_t now) {
    kl_advance(scheduler, now);
    struct key *key = kl_key_find(scheduler, record->identity);
    struct slot *slot = record->model ? slot_for(scheduler, record->identity, record->model) : NULL;
    if (!key || !key->pool || (record->model && !slot))
        return;
    struct rest rest = rest_from(scheduler, record);
    if (slot) {
        import_slot(scheduler, slot, record, rest);
    } else {
        if (!is_same_rest(&rest, &key->rest))
            kl_set_key_rest(scheduler, key, rest);
        key->disabled = record->disabled;
    }
    kl_note_refusal(key, rest.kind, record->cause);
    kl_refresh_key(scheduler, key);
    kl_dispatch(scheduler);
}

void kl_import_model(struct kl_scheduler *scheduler, const struct kl_model_record *record,
                     int64_t now) {
    kl_advance(scheduler, now);
    struct slot *slot = slot_for(scheduler, record->identity, record->model);
    if (slot && record->closed && scheduler->options.failover)
        kl_route_close(scheduler, slot->route, MAX(record->trial_ms, 0));
    else if (slot && slot->route->health.closed)
        kl_route_reopen(scheduler, slot->route);
    kl_dispatch(scheduler);
}

void kl_set_elsewhere(struct kl_scheduler *scheduler, uint64_t identity, int calls, int64_t now) {
    kl_advance(scheduler, now);
    struct key *key = kl_key_find(scheduler, identity);
    if (!key || !key->pool)
        return;
    calls = CLAMP(calls, 0, MOST_LANES);

    if (calls < key->elsewhere) {
        kl_end_crowded_rests(scheduler, key, 0);
        LIST_EACH (link, &key->slots)
            kl_keep_warm(scheduler, SLOT_OF(link));
    }
    key->elsewhere = calls;
    key->contested = false;
    kl_refresh_key(scheduler, key);
    kl_dispatch(scheduler);
}

void kl_report_lane_taken(struct kl_scheduler *scheduler, struct kl_ticket *ticket, int calls,
                          int64_t now) {
    kl_advance(scheduler, now);
    struct slot *slot = ticket->call.slot;
    ASSERT(slot);
    bool placed = slot->route;
    kl_undo_call(scheduler, ticket);
    if (placed) {
        struct key *key = slot->key;
        key->elsewhere = MIN(MAX(calls, kl_key_lanes(slot) - key->in_flight), MOST_LANES);
        key->contested = true;
        kl_refresh_key(scheduler, key);
    }
    if (kl_reroute(scheduler, ticket))
        kl_place(scheduler, ticket);
    kl_dispatch(scheduler);
}

void kl_count_call_elsewhere(struct kl_scheduler *scheduler, uint64_t identity, int64_t now) {
    kl_advance(scheduler, now);
    struct key *key = kl_key_find(scheduler, identity);
    if (!key || !key->pool)
        return;
    kl_spend_pace(scheduler, key);
    kl_refresh_key(scheduler, key);
}
