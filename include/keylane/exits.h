// The named ways in which a request or a lease ends, and how they are shown.
#pragma once

#include <stddef.h>

#include "keylane/rules.h"

enum kl_exit {
    KL_EXIT_FINISHED,
    KL_EXIT_PROVIDER_OVERLOADED,
    KL_EXIT_LANES_BUSY,
    KL_EXIT_PROVIDER_QUOTA_EXHAUSTED,
    KL_EXIT_KEYS_INVALID,
    KL_EXIT_MODEL_UNAVAILABLE,
    KL_EXIT_CONTEXT_TOO_LONG,
    KL_EXIT_REQUEST_REJECTED,
    KL_EXIT_STREAM_BROKEN,
    KL_EXIT_CLIENT_GONE,
    KL_EXIT_SHUTTING_DOWN,
    KL_EXIT_LEASE_EXPIRED,
    KL_EXIT_WORKER_FAILED,
};

enum {
    KL_EXIT_COUNT = KL_EXIT_WORKER_FAILED + 1,
    // A cause is the host's own short words, such as "zai code 1305" or "http 503": never reply
    // text. Sizes include the terminator; a longer cause is cut.
    KL_CAUSE_SIZE = 48,
    KL_LABEL_SIZE = 80,
};

const char *kl_kind_name(enum kl_kind kind); // "overload"
const char *kl_exit_name(enum kl_exit exit); // "provider_overloaded"

// The exit of a request that ends on one reply of this kind, with no other key tried.
enum kl_exit kl_exit_of_kind(enum kl_kind kind);

// Whether the failure is the work's own, rather than a provider's or the gateway's.
bool kl_exit_is_charged(enum kl_exit exit);

// Writes "provider overloaded (zai code 1305)", or just the words if `cause` is NULL or empty.
// Returns `label`.
const char *kl_exit_label(enum kl_exit exit, const char *cause, char label[KL_LABEL_SIZE]);
