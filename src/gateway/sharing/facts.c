// What the scheduler learns, to and from the other gateways.
//
//     fact rest   KEY  MODEL LEFT  KIND STATED CAUSE
//     fact limits KEY  MODEL 0     STRIKES LANES PACE
//     fact switch KEY  MODEL 0     DISABLED
//     fact model  POOL MODEL TRIAL CLOSED KEY
//     hint home    KEY CONVERSATION MODEL_HASH
//     hint account KEY NAME
//
// Of two facts on one thing, the later in the store's order stands everywhere. What this gateway
// learned while the link was down is told when it is back, and so counts as later.
#include "gateway/sharing/parts.h"

#include <limits.h>

// The scheduler cuts each rest to its own cap; this only keeps the arithmetic safe.
#define LONGEST_MS ((uint64_t)INT32_MAX)

static const struct {
    const char *name;
    unsigned changes; // that give news of it
} ASPECTS[ASPECT_COUNT] = {
    [ASPECT_REST] = {"rest", KL_CHANGE_RESTED | KL_CHANGE_REOPENED},
    [ASPECT_LIMITS] = {"limits", KL_CHANGE_LIMITS | KL_CHANGE_RESTED},
    [ASPECT_SWITCH] = {"switch", KL_CHANGE_OPERATOR},
};

static bool has_aspect(const struct kl_key_record *record, enum aspect aspect) {
    return aspect == ASPECT_REST || aspect == (record->model ? ASPECT_LIMITS : ASPECT_SWITCH);
}

// ---- Telling ----

static void write_aspect(struct buffer *out, enum aspect aspect,
                         const struct kl_key_record *record) {
    wire_put_text(out, record->model);
    wire_put_number(out, aspect == ASPECT_REST ? (uint64_t)MAX(record->rest_ms, 0) : 0);
    if (aspect == ASPECT_REST) {
        wire_put_number(out, record->rest_kind);
        wire_put_number(out, record->rest_stated);
        wire_put_text(out, record->cause);
    } else if (aspect == ASPECT_LIMITS) {
        wire_put_number(out, (uint64_t)record->strikes);
        wire_put_number(out, (uint64_t)record->lanes);
        wire_put_number(out, (uint64_t)record->requests_per_minute);
    } else {
        wire_put_number(out, record->disabled);
    }
}

// `is_news`: it replaces the store's fact, rather than standing only where the store has none.
static void tell_key(struct sharing *sharing, struct shared_key *key, enum aspect aspect,
                     const struct kl_key_record *record, bool is_news) {
    struct buffer *out = &sharing->link.lines;
    if (is_news)
        key->written[aspect] = sharing->link.sent + 1;
    if (!sharing_is_linked(sharing))
        return;
    wire_begin(out, is_news ? "fact" : "offer");
    wire_put_name(out, ASPECTS[aspect].name);
    wire_put_number(out, key->name);
    write_aspect(out, aspect, record);
}

static void tell_model(struct sharing *sharing, const char *verb,
                       const struct kl_model_record *record) {
    const struct shared_keys *keys = &sharing->keys;
    const struct key_config *key = config_key_by_identity(keys->config, record->identity);
    struct buffer *out = &sharing->link.lines;
    if (!key || !sharing_is_linked(sharing))
        return;
    wire_begin(out, verb);
    wire_put_name(out, "model");
    wire_put_number(out, shared_keys_pool_name(keys, key->pool));
    wire_put_text(out, record->model);
    wire_put_number(out, (uint64_t)MAX(record->trial_ms, 0));
    wire_put_number(out, record->closed);
    wire_put_number(out, shared_keys_name(keys, record->identity));
}

static void begin_hint(struct sharing *sharing, const char *kind, uint64_t identity) {
    wire_begin(&sharing->link.lines, "hint");
    wire_put_name(&sharing->link.lines, kind);
    wire_put_number(&sharing->link.lines, shared_keys_name(&sharing->keys, identity));
}

static void tell_key_notice(struct sharing *sharing, const struct kl_notice *notice) {
    struct shared_key *key = shared_key_of(&sharing->keys, notice->key.identity);
    for (enum aspect aspect = 0; key && aspect < ASPECT_COUNT; aspect++) {
        bool has_changed = notice->changes & (ASPECTS[aspect].changes | KL_CHANGE_OPERATOR);
        if (has_changed && has_aspect(&notice->key, aspect))
            tell_key(sharing, key, aspect, &notice->key, true);
    }
}

void facts_on_notice(struct observer *observer, const struct kl_notice *notice) {
    struct sharing *sharing = CONTAINER_OF(observer, struct sharing, observer);
    if (notice->type == KL_NOTICE_KEY) {
        tell_key_notice(sharing, notice);
    } else if (notice->type == KL_NOTICE_MODEL) {
        tell_model(sharing, "fact", &notice->model);
    } else if (notice->type == KL_NOTICE_HOME && sharing_is_linked(sharing)) {
        begin_hint(sharing, "home", notice->home.identity);
        wire_put_number(&sharing->link.lines, notice->home.conversation);
        wire_put_number(&sharing->link.lines, notice->home.model_hash);
    }
}

void facts_on_binding(struct observer *observer, uint64_t name, uint64_t identity) {
    struct sharing *sharing = CONTAINER_OF(observer, struct sharing, observer);
    if (sharing_is_linked(sharing)) {
        begin_hint(sharing, "account", identity);
        wire_put_number(&sharing->link.lines, name);
    }
}

// ---- Joining ----

static bool is_blank(const struct kl_key_record *record, enum aspect aspect) {
    if (aspect == ASPECT_LIMITS)
        return !record->strikes && !record->lanes && !record->requests_per_minute;
    return aspect == ASPECT_REST ? record->rest_kind == KL_OK : !record->disabled;
}

static bool is_unconfirmed(const struct sharing *sharing, const struct shared_key *key,
                           enum aspect aspect) {
    return key->written[aspect] > sharing->link.confirmed;
}

static void retell_key(struct sharing *sharing, int pool, int position) {
    const struct gateway *gateway = sharing->gateway;
    uint64_t identity = gateway->config->pools[pool].keys[position].identity;
    struct shared_key *key = shared_key_of(&sharing->keys, identity);
    struct kl_key_record record;
    for (int i = 0;
         kl_export_key(gateway->scheduler, pool, position, i, gateway_now(gateway), &record); i++) {
        for (enum aspect aspect = 0; aspect < ASPECT_COUNT; aspect++) {
            bool is_news = is_unconfirmed(sharing, key, aspect);
            if (has_aspect(&record, aspect) && (is_news || !is_blank(&record, aspect)))
                tell_key(sharing, key, aspect, &record, is_news);
        }
    }
}

static void retell_closed_models(struct sharing *sharing, int pool) {
    const struct gateway *gateway = sharing->gateway;
    uint64_t identity = gateway->config->pools[pool].keys[0].identity;
    struct kl_model_view model;
    for (int i = 0; kl_view_model(gateway->scheduler, pool, i, gateway_now(gateway), &model); i++)
        if (model.closed)
            tell_model(sharing, "offer",
                       &(struct kl_model_record){identity, model.name, true, model.trial_ms});
}

void facts_on_welcome(struct sharing *sharing) {
    const struct config *config = sharing->gateway->config;
    for (int pool = 0; pool < (int)config->pool_count; pool++) {
        for (int position = 0; position < (int)config->pools[pool].key_count; position++)
            retell_key(sharing, pool, position);
        retell_closed_models(sharing, pool);
    }
}

// ---- Taking in ----

// What the scheduler has now; a blank record if it has none for this model.
static struct kl_key_record present_record(const struct gateway *gateway, uint64_t identity,
                                           const char *model) {
    struct kl_place place;
    struct kl_key_record record;
    bool is_known = kl_find_identity(gateway->scheduler, identity, &place);
    for (int i = 0; is_known && kl_export_key(gateway->scheduler, place.pool, place.key, i,
                                              gateway_now(gateway), &record);
         i++) {
        if (slice_equals(slice_of(record.model), slice_of(model))) {
            record.model = model;
            return record;
        }
    }
    return (struct kl_key_record){.identity = identity, .model = model, .rest_kind = KL_OK};
}

static void read_aspect(struct words *words, enum aspect aspect, struct kl_key_record *record) {
    int64_t left_ms = (int64_t)wire_number(words, LONGEST_MS);
    if (aspect == ASPECT_REST) {
        enum kl_kind kind = (enum kl_kind)wire_number(words, KL_MODEL);
        record->rest_kind = left_ms > 0 ? kind : KL_OK;
        record->rest_ms = left_ms;
        record->rest_stated = wire_number(words, 1);
        wire_plain_text(words, record->cause, sizeof record->cause);
    } else if (aspect == ASPECT_LIMITS) {
        record->strikes = (int)wire_number(words, INT_MAX);
        record->lanes = (int)wire_number(words, INT_MAX);
        record->requests_per_minute = (int)wire_number(words, INT_MAX);
    } else {
        record->disabled = wire_number(words, 1);
    }
}

// This gateway's own facts are in its scheduler already. But if another's came in while one was
// under way, the own one is the later, and must be put back.
static bool is_wanted(struct sharing *sharing, struct shared_key *key, enum aspect aspect) {
    if (sharing->link.own_batch)
        return sharing->link.own_batch <= key->crossed[aspect];
    if (is_unconfirmed(sharing, key, aspect))
        key->crossed[aspect] = key->written[aspect];
    return true;
}

static void read_key_fact(struct sharing *sharing, struct words *words, enum aspect aspect) {
    struct gateway *gateway = sharing->gateway;
    struct shared_key *key = shared_key_named(&sharing->keys, wire_id(words));
    char model[KL_MODEL_NAME_SIZE];
    wire_text(words, model, sizeof model);
    if (!key || words->is_bad || !is_wanted(sharing, key, aspect))
        return;
    struct kl_key_record record = present_record(gateway, key->identity, *model ? model : NULL);
    read_aspect(words, aspect, &record);
    if (words->is_bad)
        return;
    if (aspect != ASPECT_LIMITS && !is_blank(&record, aspect))
        key->last_stale_ticket = sharing->last_ticket;
    gateway_import_key(gateway, &record);
}

// The key that closed the model if this gateway has it; else any key at the same URL; else 0.
static uint64_t key_of_pool(const struct shared_keys *keys, uint64_t pool_name, uint64_t key_name) {
    uint64_t identity = shared_keys_identity(keys, key_name);
    for (size_t i = 0; !identity && i < keys->config->pool_count; i++)
        if (shared_keys_pool_name(keys, &keys->config->pools[i]) == pool_name)
            identity = keys->config->pools[i].keys[0].identity;
    return identity;
}

static void read_model_fact(struct sharing *sharing, struct words *words) {
    uint64_t pool_name = wire_id(words);
    char model[KL_MODEL_NAME_SIZE];
    wire_text(words, model, sizeof model);
    struct kl_model_record record = {.model = model};
    record.trial_ms = (int64_t)wire_number(words, LONGEST_MS);
    record.closed = wire_number(words, 1);
    record.identity = key_of_pool(&sharing->keys, pool_name, wire_id(words));
    if (!words->is_bad && record.identity)
        kl_import_model(sharing->gateway->scheduler, &record, gateway_now(sharing->gateway));
}

void facts_read_fact(struct sharing *sharing, struct words *words) {
    slice kind = wire_name(words);
    for (enum aspect aspect = 0; aspect < ASPECT_COUNT; aspect++)
        if (slice_equals(kind, slice_of(ASPECTS[aspect].name)))
            read_key_fact(sharing, words, aspect);
    if (slice_equals(kind, SLICE("model")) && !sharing->link.own_batch)
        read_model_fact(sharing, words);
}

void facts_read_hint(struct sharing *sharing, struct words *words) {
    if (sharing->link.own_batch)
        return;
    slice kind = wire_name(words);
    uint64_t identity = shared_keys_identity(&sharing->keys, wire_id(words));
    uint64_t subject = wire_id(words);
    if (slice_equals(kind, SLICE("home"))) {
        struct kl_home_record home = {subject, identity, wire_id(words)};
        if (!words->is_bad && subject)
            kl_import_home(sharing->gateway->scheduler, &home);
    } else if (slice_equals(kind, SLICE("account")) && identity && subject) {
        gateway_bind_account(sharing->gateway, subject, identity);
    }
}
