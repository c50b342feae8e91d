// A key's record is saved as its notice comes. While the file cannot take that, the keys are only
// marked stale, and all are saved once it can: the scheduler's memory is the truth meanwhile.
#include "gateway/persistence.h"

#include "gateway/persistence_ledger.h"
#include "keylane/watch.h"
#include "store/recall.h"

enum {
    // With STORE_WRITE_DELAY_MS, well within the second that a crash may cost.
    TICK_MS = 250,
    // These keep a tick to about a millisecond. With more busy keys, their totals take turns.
    KEYS_IN_A_TICK = 2048,
    TALLIES_IN_A_TICK = 256,
    BINDINGS_IN_A_ROW = 4096,
};

struct persistence {
    struct observer observer;
    struct gateway *gateway;
    struct store *store;
    uv_timer_t tick; // runs while anything below is pending

    bool recalled;   // the open file has been read
    bool recall_due; // a recall could not be made
    struct lease_keeper *keeper;
    struct recall *awaiting_keeper;
    struct list unrestored; // of struct recalled_key: read, and not yet told to the scheduler

    size_t stale_keys; // so many at the end of the settings' keys must be saved
    struct tallies tallies;
    struct buffer bindings;
};

struct store *persistence_store(const struct persistence *persistence) {
    return persistence->store;
}

const struct store_health *persistence_health(const struct persistence *persistence) {
    return store_health(persistence->store);
}

bool persistence_has_recalled(const struct persistence *persistence) {
    return persistence->recalled;
}

bool persistence_is_sound(const struct persistence *persistence) {
    return persistence->recalled && !store_is_troubled(persistence->store);
}

static void on_tick(uv_timer_t *timer);

static void start_ticking(struct persistence *persistence) {
    uv_handle_t *tick = (uv_handle_t *)&persistence->tick;
    if (!uv_is_active(tick) && !uv_is_closing(tick))
        uv_timer_start(&persistence->tick, on_tick, TICK_MS, 0);
}

// With a delay of 0 libuv would run it again without looking at the sockets.
static void tick_at_next_turn(struct persistence *persistence) {
    if (!uv_is_closing((uv_handle_t *)&persistence->tick))
        uv_timer_start(&persistence->tick, on_tick, 1, 0);
}

// ---- Keys ----

static void mark_keys_stale(struct persistence *persistence) {
    persistence->stale_keys = persistence->gateway->config->key_count;
    start_ticking(persistence);
}

static void save_key(struct persistence *persistence, const struct kl_key_record *record) {
    if (!persistence_is_sound(persistence) || !state_save_key(persistence->store, record))
        mark_keys_stale(persistence);
}

static bool save_whole_key(struct persistence *persistence, const struct key_config *key) {
    const struct gateway *gateway = persistence->gateway;
    int pool = (int)(key->pool - gateway->config->pools);
    struct kl_key_record record;
    for (int number = 0; kl_export_key(gateway->scheduler, pool, (int)key->position, number,
                                       gateway_now(gateway), &record);
         number++)
        if (!state_save_key(persistence->store, &record))
            return false;
    return true;
}

static void save_stale_keys(struct persistence *persistence, size_t most) {
    const struct config *config = persistence->gateway->config;
    for (; persistence->stale_keys > 0 && most > 0; persistence->stale_keys--, most--)
        if (!save_whole_key(persistence,
                            &config->keys[config->key_count - persistence->stale_keys]))
            return;
}

// The scheduler's record for the same key and model.
static bool find_present(const struct gateway *gateway, const struct kl_key_record *saved,
                         struct kl_key_record *present) {
    struct kl_place place;
    if (!kl_find_identity(gateway->scheduler, saved->identity, &place))
        return false;
    for (int number = 0; kl_export_key(gateway->scheduler, place.pool, place.key, number,
                                       gateway_now(gateway), present);
         number++)
        if (slice_equals(slice_of(present->model), slice_of(saved->model)))
            return true;
    return false;
}

// What the key has met while the file was being read is newer, but does not undo an operator's
// word.
static void restore_key(struct persistence *persistence, struct kl_key_record *saved) {
    struct gateway *gateway = persistence->gateway;
    if (!gateway->config->settings.failover)
        *saved = (struct kl_key_record){saved->identity, saved->model, .disabled = saved->disabled};
    struct kl_key_record present;
    if (!find_present(gateway, saved, &present) || key_record_is_blank(&present)) {
        kl_import_key(gateway->scheduler, saved, gateway_now(gateway));
    } else if (saved->disabled) {
        present.disabled = true;
        kl_import_key(gateway->scheduler, &present, gateway_now(gateway));
        save_key(persistence, &present);
    }
}

static void restore_keys(struct persistence *persistence, size_t most) {
    LIST_EACH (link, &persistence->unrestored) {
        if (most-- == 0)
            break;
        struct recalled_key *key = CONTAINER_OF(link, struct recalled_key, link);
        list_remove(link);
        restore_key(persistence, &key->record);
        free(key);
    }
    if (!list_is_empty(&persistence->unrestored))
        tick_at_next_turn(persistence);
}

// ---- Bindings ----

static void save_bindings(struct persistence *persistence) {
    struct buffer *bindings = &persistence->bindings;
    size_t count = bindings->size / sizeof(struct binding);
    if (count && !state_save_bindings(persistence->store, (const void *)bindings->data, count))
        store_count_dropped(persistence->store, 1);
    buffer_clear(bindings);
}

static void note_binding(struct persistence *persistence, struct binding binding) {
    buffer_append(&persistence->bindings, (slice){(const char *)&binding, sizeof binding});
    if (persistence->bindings.size == BINDINGS_IN_A_ROW * sizeof binding)
        save_bindings(persistence);
}

static void restore_bindings(struct gateway *gateway, const struct buffer *saved) {
    const struct binding *bindings = (const void *)saved->data;
    for (size_t i = 0; i < saved->size / sizeof *bindings; i++)
        gateway_bind_account(gateway, bindings[i].name, bindings[i].identity);
}

// ---- Reading back ----

static void hand_over_leases(struct persistence *persistence) {
    if (!persistence->keeper || !persistence->awaiting_keeper)
        return;
    persistence->keeper->on_recalled(persistence->keeper, &persistence->awaiting_keeper->leases);
    recall_free(persistence->awaiting_keeper);
    persistence->awaiting_keeper = NULL;
}

void persistence_set_lease_keeper(struct persistence *persistence, struct lease_keeper *keeper) {
    persistence->keeper = keeper;
    hand_over_leases(persistence);
}

static void on_recalled(struct store_job *job, bool done) {
    struct recall *recall = CONTAINER_OF(job, struct recall, job);
    struct persistence *persistence = recall->context;
    if (!done) {
        persistence->recall_due = true;
        start_ticking(persistence);
        recall_free(recall);
        return;
    }
    bool is_first = !persistence->recalled;
    persistence->recalled = true;
    uv_update_time(persistence->gateway->loop);
    list_move_all(&recall->keys, &persistence->unrestored);
    restore_keys(persistence, KEYS_IN_A_TICK);
    restore_bindings(persistence->gateway, &recall->bindings);
    if (is_first) {
        recall_free(persistence->awaiting_keeper);
        persistence->awaiting_keeper = recall;
        hand_over_leases(persistence);
    } else {
        recall_free(recall);
    }
    gateway_settle(persistence->gateway);
}

static void recall_state(struct persistence *persistence) {
    const struct config *config = persistence->gateway->config;
    struct recall *recall = recall_new(config->key_count);
    if (recall) {
        recall->job.on_done = on_recalled;
        recall->context = persistence;
        for (size_t i = 0; i < config->key_count; i++)
            recall->identities[i] = config->keys[i].identity;
    }
    persistence->recall_due = !recall || !store_submit(persistence->store, &recall->job);
    if (persistence->recall_due) {
        recall_free(recall);
        start_ticking(persistence);
    }
}

static void on_reopened(void *context) {
    struct persistence *persistence = context;
    persistence->recalled = false;
    mark_keys_stale(persistence);
    recall_state(persistence);
}

// ---- Observing ----

static void on_tick(uv_timer_t *timer) {
    struct persistence *persistence = CONTAINER_OF(timer, struct persistence, tick);
    if (persistence->recall_due && !store_is_troubled(persistence->store))
        recall_state(persistence);
    // Saving a key before it is restored would wipe out what the file knows of it.
    if (!list_is_empty(&persistence->unrestored)) {
        restore_keys(persistence, KEYS_IN_A_TICK);
        gateway_settle(persistence->gateway);
    } else if (persistence_is_sound(persistence)) {
        save_stale_keys(persistence, KEYS_IN_A_TICK);
    }
    tallies_save(&persistence->tallies, TALLIES_IN_A_TICK);
    save_bindings(persistence);
    if (persistence->recall_due || persistence->stale_keys || persistence->tallies.pending)
        start_ticking(persistence);
}

void persistence_save_totals(struct persistence *persistence) {
    tallies_save(&persistence->tallies, SIZE_MAX);
}

static struct persistence *persistence_of(struct observer *observer) {
    return CONTAINER_OF(observer, struct persistence, observer);
}

static void on_notice(struct observer *observer, const struct kl_notice *notice) {
    if (notice->type == KL_NOTICE_KEY)
        save_key(persistence_of(observer), &notice->key);
}

// Or a reload would bring back from the file what another gateway has undone since.
static void on_import(struct observer *observer, const struct kl_key_record *record) {
    save_key(persistence_of(observer), record);
}

static void on_attempt(struct observer *observer, const struct attempt_record *attempt) {
    struct persistence *persistence = persistence_of(observer);
    tallies_add(&persistence->tallies, persistence->gateway, attempt);
    for (size_t i = 0; i < COUNT_OF(attempt->bindings); i++)
        if (attempt->bindings[i])
            note_binding(persistence, (struct binding){attempt->bindings[i], attempt->identity});
    start_ticking(persistence);
}

static void on_request(struct observer *observer, const struct request_record *request) {
    struct persistence *persistence = persistence_of(observer);
    ledger_note_request(persistence->store, persistence->gateway, request);
}

static struct ledger_bounds bounds_of(const struct config *config) {
    return (struct ledger_bounds){config->settings.ledger_age_ms,
                                  (int64_t)config->settings.ledger_bytes};
}

static void on_reload(struct observer *observer) {
    struct persistence *persistence = persistence_of(observer);
    store_set_bounds(persistence->store, bounds_of(persistence->gateway->config));
    tallies_reset(&persistence->tallies, persistence->gateway);
    if (persistence->stale_keys)
        mark_keys_stale(persistence);
    recall_state(persistence);
}

// ---- Opening and closing ----

struct persistence *persistence_open(struct gateway *gateway, struct buffer *error) {
    struct persistence *persistence = calloc(1, sizeof *persistence);
    if (!persistence) {
        buffer_append(error, SLICE("There is not enough memory to start."));
        return NULL;
    }
    struct store_options options = {.path = gateway->config->settings.state_path,
                                    .bounds = bounds_of(gateway->config),
                                    .on_reopened = on_reopened,
                                    .context = persistence};
    persistence->store = persistence->tallies.store = store_open(gateway->loop, &options, error);
    if (!persistence->store) {
        free(persistence);
        return NULL;
    }
    persistence->gateway = gateway;
    persistence->observer = (struct observer){.on_notice = on_notice,
                                              .on_import = on_import,
                                              .on_attempt = on_attempt,
                                              .on_request = on_request,
                                              .on_reload = on_reload};
    list_init(&persistence->unrestored);
    uv_timer_init(gateway->loop, &persistence->tick);
    tallies_reset(&persistence->tallies, gateway);
    gateway_observe(gateway, &persistence->observer);
    recall_state(persistence);
    store_finish_work(persistence->store);
    restore_keys(persistence, SIZE_MAX);
    gateway_settle(gateway);
    return persistence;
}

void persistence_close(struct persistence *persistence) {
    if (!persistence)
        return;
    list_remove(&persistence->observer.link);
    uv_close((uv_handle_t *)&persistence->tick, NULL);
    restore_keys(persistence, SIZE_MAX);
    if (persistence->recalled)
        save_stale_keys(persistence, SIZE_MAX);
    persistence_save_totals(persistence);
    save_bindings(persistence);
    store_close(persistence->store);
}

void persistence_free(struct persistence *persistence) {
    if (!persistence)
        return;
    recall_free(persistence->awaiting_keeper);
    recalled_keys_free(&persistence->unrestored);
    free(persistence->tallies.items);
    buffer_free(&persistence->bindings);
    free(persistence);
}
