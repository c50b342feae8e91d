#include "store/state.h"

#include "base/clock.h"

static struct value id_value(uint64_t id) {
    return number_value((int64_t)id);
}

static struct value name_value(const char *name) {
    return text_value(slice_of(name));
}

// A model's record repeats this of its key, and would not hear when it changes.
static bool is_disabled(const struct kl_key_record *record) {
    return record->disabled && !record->model;
}

bool key_record_is_blank(const struct kl_key_record *record) {
    return record->rest_kind == KL_OK && !record->strikes && !record->lanes &&
           !record->requests_per_minute && !is_disabled(record);
}

bool state_save_key(struct store *store, const struct kl_key_record *record) {
    struct value key = id_value(record->identity);
    struct value model = name_value(record->model ? record->model : "");
    if (key_record_is_blank(record) && !record->cause[0])
        return store_write(store, WRITE_ROUTINE,
                           "DELETE FROM keys WHERE fingerprint = fingerprint(?) AND model = ?",
                           VALUES(key, model));
    int64_t now = clock_wall_ms();
    return store_write(
        store, WRITE_ROUTINE,
        "REPLACE INTO keys VALUES (fingerprint(?), ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        VALUES(key, model, name_value(kl_kind_name(record->rest_kind)),
               number_value(now + record->rest_ms), number_value(record->rest_stated),
               number_value(record->strikes), number_value(record->lanes),
               number_value(record->requests_per_minute), number_value(is_disabled(record)),
               name_value(record->cause), number_value(now)));
}

bool state_save_lease(struct store *store, enum urgency urgency, const struct saved_lease *lease) {
    const struct kl_lease_record *record = &lease->record;
    int64_t expires_wall_ms = clock_wall_ms() + record->left_ms;
    return store_write(
        store, urgency, "REPLACE INTO leases VALUES (?, ?, ?, ?, fingerprint(?), ?, ?, ?, ?, ?, ?)",
        VALUES(id_value(record->terms.id), name_value(record->terms.claim),
               name_value(record->terms.model), number_value(record->terms.ttl_ms),
               id_value(record->home), blob_value(lease->token_hash, LEASE_TOKEN_HASH_SIZE),
               number_value(lease->granted_wall_ms), number_value(expires_wall_ms),
               number_value(lease->in_call), name_value(kl_exit_name(record->last_exit)),
               name_value(record->cause)));
}

bool state_drop_lease(struct store *store, enum urgency urgency, uint64_t id) {
    return store_write(store, urgency, "DELETE FROM leases WHERE id = ?", VALUES(id_value(id)));
}

bool state_save_bindings(struct store *store, const struct binding *bindings, size_t count) {
    return store_write(
               store, WRITE_ROUTINE,
               "INSERT INTO bindings VALUES"
               " ((SELECT coalesce(max(total), 0) FROM bindings) + ?, fingerprint_pairs(?))",
               VALUES(number_value((int64_t)count),
                      blob_value(bindings, count * sizeof *bindings))) &&
           store_write(store, WRITE_ROUTINE,
                       "DELETE FROM bindings WHERE total <= (SELECT max(total) FROM bindings) - ?",
                       VALUES(number_value(MAX_SAVED_BINDINGS)));
}
