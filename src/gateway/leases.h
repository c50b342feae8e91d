// Leases as a dispatcher sees them: ids, tokens, and the steps of a grant, a renewal and an end.
// Which leases fit, and what an ending is called, is the scheduler's to say.
//
//     grant: the scheduler admits it -> the registry agrees -> it is on disk -> the reply
//     end:   the scheduler names it  -> the registry agrees -> it is on disk -> the reply
#pragma once

#include "gateway/persistence.h"
#include "store/state.h"

enum {
    LEASE_ID_SIZE = sizeof "lease_0123456789abcdef"
};

// An id as people see it. Reading gives 0 for any other text.
slice lease_id_write(uint64_t id, char text[LEASE_ID_SIZE]);
uint64_t lease_id_read(slice text);

struct leases;

// Takes back the leases of the last run. NULL when memory is out.
MUST_CHECK struct leases *leases_open(struct gateway *gateway, struct persistence *persistence);

// Close it after the gateway and the registry, and before the persistence; free it once the loop
// has run out. Both take NULL.
void leases_close(struct leases *leases);
void leases_free(struct leases *leases);

// Appends a lease as a JSON object without its token: {id, claim, state, provider, model, context,
// key_index, pool, position, ttl_seconds, granted_at, expires_at}. Each id that kl_next_lease()
// gives is known.
void leases_append_json(const struct leases *leases, uint64_t id, struct buffer *out);

// ---- Sharing leases with other gateways ----

enum {
    // The least time that a lease has left while another gateway may be renewing it unheard.
    LEASE_GRACE_MS = 3000
};

// All that another gateway needs to serve a lease, or to repeat its ending. It holds no token.
// Its strings last as long as the call that shows it.
struct lease_facts {
    struct kl_lease_record record; // `home` is an identity, which has no salt
    uint8_t token_hash[LEASE_TOKEN_HASH_SIZE];
    int64_t granted_wall_ms;
    bool ended;
    int64_t ended_wall_ms;
    enum kl_exit exit; // once it has ended; `record.cause` goes with it
};

// Where gateways agree on leases. Each question gets one answer, now or later but within a bounded
// time, unless the gateway closes first. Answers go by id, so no memory is lent.
struct lease_registry {
    // May this new lease have its claim? Answer with leases_claim_answered().
    void (*claim)(struct lease_registry *registry, const struct lease_facts *lease);
    // A claim that was agreed is given back: the lease could not be stored, or its caller left
    // before the reply.
    void (*withdraw)(struct lease_registry *registry, const struct lease_facts *lease);
    // The lease was renewed here, or has a new last exit. While one of its calls is in progress
    // here, this comes at least three times in each `ttl_ms`.
    void (*update)(struct lease_registry *registry, const struct lease_facts *lease);
    // The lease has ended here: by its dispatcher, or it `expired`, as it does on every gateway
    // that knows it. Answer with leases_end_answered().
    void (*end)(struct lease_registry *registry, const struct lease_facts *lease, bool expired);
};

// With a registry, `gateway->arbiter->catch_up` is awaited before each call of a dispatcher,
// so that what other gateways did before then counts.
void leases_set_registry(struct leases *leases, struct lease_registry *registry);

enum claim_answer {
    CLAIM_AGREED,
    CLAIM_HELD_ELSEWHERE,   // 409
    CLAIM_TOO_MANY_WORKERS, // 429
    CLAIM_UNREACHABLE,      // 503
};

// `holder` is the lease that has the claim, where that is known; else 0.
void leases_claim_answered(struct leases *leases, uint64_t id, enum claim_answer answer,
                           uint64_t holder);

// With NULL the ending stands: it was the first, or the registry cannot be reached and passes it on
// later. Otherwise `instead` is the ending that another gateway gave it first or, after an expiry,
// the live lease, which had been renewed elsewhere.
void leases_end_answered(struct leases *leases, uint64_t id, const struct lease_facts *instead);

// A lease, a renewal or an ending from another gateway. The registry is not told of it again. It
// is the registry's word, so a lease here that has the same claim ends as expired. News of a live
// lease never shortens its time, nor revives one that its dispatcher has ended.
void leases_take_in(struct leases *leases, const struct lease_facts *lease);

// For filling a registry that came back empty: walk the ids with kl_next_lease(). False for a lease
// that is unknown, or whose claim is still being asked for.
MUST_CHECK bool leases_facts(const struct leases *leases, uint64_t id, struct lease_facts *lease);
