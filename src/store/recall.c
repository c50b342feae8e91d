// Nothing in the file is trusted to be in range: a person may have edited it.
#include "store/recall.h"

#include "base/clock.h"

#include <endian.h>

#define LONGEST_TTL_MS ((int64_t)365 * 24 * 3600 * 1000)

bool exit_from_name(slice name, enum kl_exit *exit) {
    for (int i = 0; i < KL_EXIT_COUNT; i++) {
        if (slice_equals(name, slice_of(kl_exit_name((enum kl_exit)i)))) {
            *exit = (enum kl_exit)i;
            return true;
        }
    }
    return false;
}

static enum kl_kind kind_from_name(const char *name) {
    for (int i = 0; i < KL_KIND_COUNT; i++)
        if (strcmp(name, kl_kind_name((enum kl_kind)i)) == 0)
            return (enum kl_kind)i;
    return KL_OK;
}

static void *allocate(struct database *database, size_t size) {
    void *memory = calloc(1, size);
    if (!memory)
        database_fail(database, FAILURE_PASSING, "out of memory");
    return memory;
}

static const struct present_key *key_in_column(const struct database *database, sqlite3_stmt *row,
                                               int column) {
    return fingerprints_find(&database->fingerprints, (uint64_t)sqlite3_column_int64(row, column));
}

static void read_key(struct recalled_key *key, sqlite3_stmt *row) {
    int64_t rest_ms = MAX(sqlite3_column_int64(row, 3), 0);
    key->record.model = key->model[0] ? key->model : NULL;
    key->record.rest_kind = rest_ms ? kind_from_name(column_text(row, 2)) : KL_OK;
    key->record.rest_ms = rest_ms;
    key->record.rest_stated = rest_ms && sqlite3_column_int(row, 4);
    key->record.strikes = sqlite3_column_int(row, 5);
    key->record.lanes = sqlite3_column_int(row, 6);
    key->record.requests_per_minute = sqlite3_column_int(row, 7);
    key->record.disabled = sqlite3_column_int(row, 8);
    snprintf(key->record.cause, KL_CAUSE_SIZE, "%s", column_text(row, 9));
}

static void read_keys(struct recall *recall, struct database *database, struct values now) {
    SCOPED_QUERY(row) = database_query(
        database,
        "SELECT fingerprint, model, rest_kind, rest_until - max(?, seen_at), rest_stated, strikes,"
        " lanes, requests_per_minute, disabled, cause FROM keys"
        " WHERE is_present(fingerprint) ORDER BY seen_at",
        now);
    while (database_next(database, row)) {
        const struct present_key *present = key_in_column(database, row, 0);
        if (!present || !present->arrived)
            continue;
        const char *model = column_text(row, 1);
        size_t model_size = strlen(model) + 1;
        struct recalled_key *key = allocate(database, sizeof *key + model_size);
        if (!key)
            return;
        memcpy(key->model, model, model_size);
        key->record.identity = present->identity;
        read_key(key, row);
        list_push_back(&recall->keys, &key->link);
    }
}

static void read_lease(struct recalled_lease *recalled, sqlite3_stmt *row) {
    struct saved_lease *lease = &recalled->lease;
    struct kl_lease_record *record = &lease->record;
    record->terms.id = (uint64_t)sqlite3_column_int64(row, 0);
    record->terms.ttl_ms = MIN(MAX(sqlite3_column_int64(row, 3), 1), LONGEST_TTL_MS);
    if (sqlite3_column_bytes(row, 5) == LEASE_TOKEN_HASH_SIZE)
        memcpy(recalled->token_hash, sqlite3_column_blob(row, 5), LEASE_TOKEN_HASH_SIZE);
    lease->token_hash = recalled->token_hash;
    lease->granted_wall_ms = sqlite3_column_int64(row, 6);
    lease->in_call = sqlite3_column_int(row, 8);
    int64_t left_ms = lease->in_call ? record->terms.ttl_ms : sqlite3_column_int64(row, 7);
    record->left_ms = MIN(MAX(left_ms, 0), record->terms.ttl_ms);
    if (!exit_from_name(slice_of(column_text(row, 9)), &record->last_exit))
        record->last_exit = KL_EXIT_FINISHED;
    snprintf(record->cause, KL_CAUSE_SIZE, "%s", column_text(row, 10));
}

static void read_leases(struct recall *recall, struct database *database, struct values now) {
    SCOPED_QUERY(row) = database_query(
        database,
        "SELECT id, claim, model, ttl_ms, home, token_hash, granted_at, expires_at - ?, in_call,"
        " last_exit, cause FROM leases WHERE id != 0 ORDER BY granted_at",
        now);
    while (database_next(database, row)) {
        slice claim = slice_take(slice_of(column_text(row, 1)), KL_CLAIM_SIZE - 1);
        slice model = slice_take(slice_of(column_text(row, 2)), KL_MODEL_NAME_SIZE - 1);
        struct recalled_lease *recalled =
            allocate(database, sizeof *recalled + claim.size + model.size + 2);
        if (!recalled)
            return;
        struct kl_lease_record *record = &recalled->lease.record;
        record->terms.claim = recalled->texts;
        if (claim.size)
            memcpy(recalled->texts, claim.data, claim.size);
        if (model.size)
            record->terms.model = memcpy(recalled->texts + claim.size + 1, model.data, model.size);
        const struct present_key *home = key_in_column(database, row, 4);
        record->home = home ? home->identity : 0;
        read_lease(recalled, row);
        list_push_back(&recall->leases, &recalled->link);
    }
}

static void read_bindings(struct recall *recall, struct database *database) {
    SCOPED_QUERY(row) =
        database_query(database, "SELECT pairs FROM bindings ORDER BY total", NO_VALUES);
    while (database_next(database, row)) {
        const char *pairs = sqlite3_column_blob(row, 0);
        size_t count = (size_t)sqlite3_column_bytes(row, 0) / sizeof(struct binding);
        for (size_t i = 0; i < count; i++) {
            struct binding binding;
            memcpy(&binding, pairs + i * sizeof binding, sizeof binding);
            const struct present_key *key =
                fingerprints_find(&database->fingerprints, le64toh(binding.identity));
            if (!key || !key->arrived)
                continue;
            binding = (struct binding){le64toh(binding.name), key->identity};
            buffer_append(&recall->bindings, (slice){(const char *)&binding, sizeof binding});
        }
    }
}

static void read_all(struct store_job *job, struct database *database) {
    struct recall *recall = CONTAINER_OF(job, struct recall, job);
    struct fingerprints *fingerprints = &database->fingerprints;
    bool is_first = !fingerprints->present;
    if (!fingerprints_set_present(fingerprints, recall->identities, recall->identity_count))
        database_fail(database, FAILURE_PASSING, "out of memory");
    struct value now = number_value(clock_wall_ms());
    read_keys(recall, database, (struct values){&now, 1});
    read_bindings(recall, database);
    if (is_first)
        read_leases(recall, database, (struct values){&now, 1});
    // So that the next try is a first one again, and nothing is passed over.
    if (database->failure) {
        free(fingerprints->present);
        fingerprints->present = NULL;
    }
}

struct recall *recall_new(size_t identity_count) {
    struct recall *recall = calloc(1, sizeof *recall + identity_count * sizeof(uint64_t));
    if (!recall)
        return NULL;
    recall->job.read = read_all;
    recall->identity_count = identity_count;
    list_init(&recall->keys);
    list_init(&recall->leases);
    return recall;
}

void recalled_keys_free(struct list *keys) {
    LIST_EACH (link, keys)
        free(CONTAINER_OF(link, struct recalled_key, link));
    list_init(keys);
}

void recall_free(struct recall *recall) {
    if (!recall)
        return;
    recalled_keys_free(&recall->keys);
    LIST_EACH (link, &recall->leases)
        free(CONTAINER_OF(link, struct recalled_lease, link));
    buffer_free(&recall->bindings);
    free(recall);
}
