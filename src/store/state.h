// What a gateway must know again after a restart: keys, live leases, and which key issued which
// response. Each save returns false if the store had no room for it.
#pragma once

#include "keylane/leases.h"
#include "keylane/state.h"
#include "store/store.h"

enum {
    LEASE_TOKEN_HASH_SIZE = 32,
    MAX_SAVED_BINDINGS = 65536, // the latest are kept
};

struct saved_lease {
    struct kl_lease_record record;
    const uint8_t *token_hash;
    int64_t granted_wall_ms;
    bool in_call; // its time does not run, so it comes back with all of it
};

// Whether it says no more than a new key's record does, its last refusal apart.
bool key_record_is_blank(const struct kl_key_record *record);

bool state_save_key(struct store *store, const struct kl_key_record *record);
bool state_save_lease(struct store *store, enum urgency urgency, const struct saved_lease *lease);
bool state_drop_lease(struct store *store, enum urgency urgency, uint64_t id);
bool state_save_bindings(struct store *store, const struct binding *bindings, size_t count);
