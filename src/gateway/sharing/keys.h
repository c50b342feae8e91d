// The configured keys as the cluster knows them. A key's name is a hash of the cluster's salt and
// the key's identity: the same on every gateway that has the key, wherever it lists it, and of no
// use to one that does not. An identity never leaves the process.
#pragma once

#include "base/list.h"
#include "config/config.h"

// The parts of what is known of a key. Each travels alone, so that news of one, such as a success
// that clears the strikes, cannot undo another gateway's news of another.
enum aspect {
    ASPECT_LIMITS, // first: what a rest means depends on them
    ASPECT_REST,
    ASPECT_SWITCH,
    ASPECT_COUNT,
};

struct shared_key {
    uint64_t identity;
    uint64_t name;

    int own_calls; // held or asked for
    int calls_elsewhere;
    // The other members' calls as the store told them: pairs of member and count, as words.
    struct buffer calls;
    struct buffer old_calls; // the same when the link was last lost
    struct list retry_link;
    // Lanes up to this one were picked before news that the key rests or is disabled.
    uint64_t last_stale_ticket;

    uint64_t written[ASPECT_COUNT]; // the batch with this gateway's last news of it
    uint64_t crossed[ASPECT_COUNT]; // the same, if another's news came while it was under way
};

// Zeroed, it has no keys.
struct shared_keys {
    const struct config *config;
    uint64_t salt;
    struct shared_key *all; // in the order of config->keys
    struct shared_key **by_name;
    size_t count;
    uint64_t list_name; // equal where the same keys are listed in the same order
};

// Keys that stay keep their state, though not their address nor their place on a list. False, with
// nothing changed, when memory is out.
MUST_CHECK bool shared_keys_update(struct shared_keys *keys, const struct config *config,
                                   uint64_t salt);
void shared_keys_free(struct shared_keys *keys);

// NULL if this gateway has no such key.
struct shared_key *shared_key_of(const struct shared_keys *keys, uint64_t identity);
struct shared_key *shared_key_named(const struct shared_keys *keys, uint64_t name);

// Also for a key that is no longer configured. 0 stands for no key, either way.
uint64_t shared_keys_name(const struct shared_keys *keys, uint64_t identity);
uint64_t shared_keys_identity(const struct shared_keys *keys, uint64_t name);

// Pools have different numbers and keys on different gateways; this goes by the URL.
uint64_t shared_keys_pool_name(const struct shared_keys *keys, const struct pool_config *pool);
