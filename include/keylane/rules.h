// The failover rules as pure functions: no state, no libc, so that they also build to wasm.
//
// Why they exist, as measured in production on 2026-10-17: in 138 minutes 17 of 93 agent turns
// ended after 0 steps. At least 22 errors were Z.ai 429 code 1305, in bursts, 16 of them in one
// minute, while NVIDIA answered 503 and 429. 34 keys were configured (24 and 10), but an agent
// retried its own key three times and died within 7 s. A Z.ai key carries two concurrent calls and
// refuses a third with 1302.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// What a provider's answer means. KL_RATE and KL_OVERLOAD are the transient ones.
enum kl_kind {
    KL_OK,
    KL_RATE,     // This key is over a short limit.
    KL_OVERLOAD, // The provider is in trouble: 5xx, a timeout, a dead connection.
    KL_QUOTA,    // This key's balance or plan is used up.
    KL_AUTH,     // This key is invalid.
    KL_MODEL,    // The model is gone, or not allowed for this key.
    KL_CONTEXT,  // The prompt is too long for this model.
    KL_REQUEST,  // The caller's fault: no other key would answer otherwise.
};

enum {
    KL_KIND_COUNT = KL_REQUEST + 1,

    // Three keys in each of two pools, and six spaced tries that outlast an outage of minutes.
    KL_MAX_ATTEMPTS = 12,

    // One or two refusals may be the keys' own; the third shows that the model is in trouble.
    KL_OVERLOAD_KEYS = 3,
    // Refusals further apart than this are not one burst.
    KL_OVERLOAD_WINDOW_SECONDS = 10,

    // Most bursts are over within this time. It doubles with each strike.
    KL_FIRST_REST_SECONDS = 15,
    // A key that was only busy is never lost for longer than a request may wait.
    KL_LONGEST_REST_SECONDS = 240,
    // Quota, an invalid key and a missing model need a person or a new billing period.
    KL_QUOTA_REST_SECONDS = 1800,

    // Bounds the mask of tried keys, which is a bitset of 32-bit words.
    KL_MAX_POOL_KEYS = 1024,
    KL_MASK_WORDS = KL_MAX_POOL_KEYS / 32,
    // A key's index is (pool number - 1) * KL_POOL_STRIDE + position, so pools never renumber.
    KL_POOL_STRIDE = 10000,

    KL_NEXT_POOL = -1, // No key of this pool is left to try.
    KL_GIVE_UP = -2,   // No key of any pool would help.
};

// The kind of an HTTP status (0: no reply at all) with Z.ai's error code (0: none). A known code
// outranks the status, since Z.ai sends overload, rate limits and empty balances all as 429.
enum kl_kind kl_error_kind(int status, int zai_code);

// The index of the next key after position `cursor`, going round, whose bit in `tried_mask` is
// clear; position p is bit p % 32 of word p / 32. `pool` is the pool's number, from 1.
// `kind` is what the key at `cursor` just answered: unless that is KL_OK, it is never the result.
// A cursor of -1 starts at the first key. KL_CONTEXT gives KL_NEXT_POOL; KL_REQUEST, KL_GIVE_UP.
int kl_next_lane(enum kl_kind kind, const uint32_t *tried_mask, int pool, int pool_size,
                 int cursor);

// Whether overloads from `distinct_keys` keys within `window_seconds` are the pool's own trouble.
bool kl_pool_overloaded(int distinct_keys, int window_seconds);

// How long a key rests after a refusal, given its strikes before this one: 15, 30, 60, 120, then
// 240 s if transient; 1800 s for quota, auth and model; 0 for the rest.
int kl_cooldown_seconds(enum kl_kind kind, int strikes);
