// Finding a lease by its id or its token.
//
// A token is random, and only its hash is stored or shared, so neither the file nor the registry
// can make one. It opens with its lease's id, which spares a second table.
#include "gateway/leases_table.h"

#include <inttypes.h>
#include <openssl/crypto.h>
#include <openssl/sha.h>
#include <search.h>

#define ID_PREFIX "lease_"

// ---- Ids ----

slice lease_id_write(uint64_t id, char text[LEASE_ID_SIZE]) {
    snprintf(text, LEASE_ID_SIZE, ID_PREFIX "%016" PRIx64, id);
    return (slice){text, LEASE_ID_SIZE - 1};
}

// The id that follows a prefix, or 0.
static uint64_t id_after(slice prefix, slice text) {
    if (!slice_starts_with(text, prefix) || text.size < prefix.size + LEASE_ID_DIGITS)
        return 0;
    uint64_t id = 0;
    for (size_t i = 0; i < LEASE_ID_DIGITS; i++) {
        char digit = text.data[prefix.size + i];
        bool is_letter = digit >= 'a' && digit <= 'f';
        if (!is_letter && (digit < '0' || digit > '9'))
            return 0;
        id = id << 4 | (uint64_t)(is_letter ? digit - 'a' + 10 : digit - '0');
    }
    return id;
}

uint64_t lease_id_read(slice text) {
    return text.size == LEASE_ID_SIZE - 1 ? id_after(SLICE(ID_PREFIX), text) : 0;
}

bool lease_make_id(const struct leases *leases, uint64_t *id) {
    do {
        if (uv_random(NULL, NULL, id, sizeof *id, 0, NULL) != 0)
            return false;
    } while (*id == 0 || lease_find(leases, *id));
    return true;
}

// ---- The table ----

// The tree's keys are the ids inside the leases.
static int compare_ids(const void *left, const void *right) {
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static struct lease *lease_of_key(void *key) {
    return CONTAINER_OF(key, struct lease, facts.record.terms.id);
}

struct lease *lease_find(const struct leases *leases, uint64_t id) {
    void **node = tfind(&id, &leases->by_id, compare_ids);
    return node ? lease_of_key(*node) : NULL;
}

struct lease *lease_add(struct leases *leases, const struct lease_facts *facts) {
    slice claim = slice_of(facts->record.terms.claim), model = slice_of(facts->record.terms.model);
    struct lease *lease = calloc(1, sizeof *lease + claim.size + model.size + 2);
    if (!lease)
        return NULL;
    lease->facts = *facts;
    struct kl_lease_terms *terms = &lease->facts.record.terms;
    terms->claim = lease->texts;
    if (claim.size)
        memcpy(lease->texts, claim.data, claim.size);
    terms->model =
        model.size ? memcpy(lease->texts + claim.size + 1, model.data, model.size) : NULL;
    list_init(&lease->link);
    list_init(&lease->calls);
    if (tsearch(&terms->id, &leases->by_id, compare_ids))
        return lease;
    free(lease);
    return NULL;
}

static void free_lease(void *key) {
    struct lease *lease = lease_of_key(key);
    explicit_bzero(lease->token, sizeof lease->token);
    free(lease);
}

void lease_discard(struct leases *leases, struct lease *lease) {
    uint64_t *id = &lease->facts.record.terms.id;
    kl_lease_forget(leases->gateway->scheduler, *id);
    tdelete(id, &leases->by_id, compare_ids);
    list_remove(&lease->link);
    lease_wake_calls(lease);
    free_lease(id);
}

struct walk {
    struct leases *leases;
    void (*visit)(struct leases *leases, struct lease *lease);
};

static void visit_node(const void *node, VISIT order, void *context) {
    const struct walk *walk = context;
    if (order == postorder || order == leaf)
        walk->visit(walk->leases, lease_of_key(*(void *const *)node));
}

void lease_table_walk(struct leases *leases,
                      void (*visit)(struct leases *leases, struct lease *lease)) {
    twalk_r(leases->by_id, visit_node, &(struct walk){leases, visit});
}

void lease_table_free(struct leases *leases) {
    tdestroy(leases->by_id, free_lease);
}

bool lease_refresh(const struct leases *leases, struct lease *lease) {
    struct kl_lease_record *record = &lease->facts.record;
    const struct kl_scheduler *scheduler = leases->gateway->scheduler;
    int64_t now = gateway_now(leases->gateway);
    struct kl_lease_view view;
    lease->facts.exit = KL_EXIT_LEASE_EXPIRED;
    if (!kl_view_lease(scheduler, record->terms.id, now, &view))
        return false;
    view.record.terms = record->terms;
    *record = view.record;
    lease->facts.exit = view.exit;
    lease->in_call = view.live && view.calls > 0;
    return view.live;
}

// ---- Tokens ----

bool lease_make_token(struct lease *lease) {
    uint64_t secret[LEASE_SECRET_BYTES / sizeof(uint64_t)];
    if (uv_random(NULL, NULL, secret, sizeof secret, 0, NULL) != 0)
        return false;
    snprintf(lease->token, sizeof lease->token,
             LEASE_TOKEN_PREFIX "%016" PRIx64 "%016" PRIx64 "%016" PRIx64 "%016" PRIx64,
             lease->facts.record.terms.id, secret[0], secret[1], secret[2]);
    return SHA256((const uint8_t *)lease->token, LEASE_TOKEN_SIZE - 1, lease->facts.token_hash);
}

struct lease *lease_of_token(const struct leases *leases, slice token) {
    struct lease *lease = lease_find(leases, id_after(SLICE(LEASE_TOKEN_PREFIX), token));
    if (!lease || token.size != LEASE_TOKEN_SIZE - 1)
        return NULL;
    if (lease->token[0])
        return CRYPTO_memcmp(lease->token, token.data, token.size) == 0 ? lease : NULL;
    uint8_t hash[LEASE_TOKEN_HASH_SIZE];
    if (!SHA256((const uint8_t *)token.data, token.size, hash) ||
        CRYPTO_memcmp(hash, lease->facts.token_hash, sizeof hash) != 0)
        return NULL;
    memcpy(lease->token, token.data, token.size);
    return lease;
}
