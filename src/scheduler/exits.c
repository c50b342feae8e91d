// The names of kinds and exits.
#include "keylane/exits.h"

#include <stdio.h>

const char *kl_kind_name(enum kl_kind kind) {
    static const char *const names[] = {
        [KL_OK] = "ok",           [KL_RATE] = "rate",       [KL_OVERLOAD] = "overload",
        [KL_QUOTA] = "quota",     [KL_AUTH] = "auth",       [KL_MODEL] = "model",
        [KL_CONTEXT] = "context", [KL_REQUEST] = "request",
    };
    return names[kind];
}

const char *kl_exit_name(enum kl_exit exit) {
    static const char *const names[] = {
        [KL_EXIT_FINISHED] = "finished",
        [KL_EXIT_PROVIDER_OVERLOADED] = "provider_overloaded",
        [KL_EXIT_LANES_BUSY] = "lanes_busy",
        [KL_EXIT_PROVIDER_QUOTA_EXHAUSTED] = "provider_quota_exhausted",
        [KL_EXIT_KEYS_INVALID] = "keys_invalid",
        [KL_EXIT_MODEL_UNAVAILABLE] = "model_unavailable",
        [KL_EXIT_CONTEXT_TOO_LONG] = "context_too_long",
        [KL_EXIT_REQUEST_REJECTED] = "request_rejected",
        [KL_EXIT_STREAM_BROKEN] = "stream_broken",
        [KL_EXIT_CLIENT_GONE] = "client_gone",
        [KL_EXIT_SHUTTING_DOWN] = "shutting_down",
        [KL_EXIT_LEASE_EXPIRED] = "lease_expired",
        [KL_EXIT_WORKER_FAILED] = "worker_failed",
    };
    return names[exit];
}

enum kl_exit kl_exit_of_kind(enum kl_kind kind) {
    static const enum kl_exit exits[KL_KIND_COUNT] = {
        [KL_RATE] = KL_EXIT_PROVIDER_OVERLOADED,       [KL_OVERLOAD] = KL_EXIT_PROVIDER_OVERLOADED,
        [KL_QUOTA] = KL_EXIT_PROVIDER_QUOTA_EXHAUSTED, [KL_AUTH] = KL_EXIT_KEYS_INVALID,
        [KL_MODEL] = KL_EXIT_MODEL_UNAVAILABLE,        [KL_CONTEXT] = KL_EXIT_CONTEXT_TOO_LONG,
        [KL_REQUEST] = KL_EXIT_REQUEST_REJECTED,
    };
    return exits[kind];
}

bool kl_exit_is_charged(enum kl_exit exit) {
    return exit == KL_EXIT_CONTEXT_TOO_LONG || exit == KL_EXIT_REQUEST_REJECTED ||
           exit == KL_EXIT_WORKER_FAILED;
}

const char *kl_exit_label(enum kl_exit exit, const char *cause, char label[KL_LABEL_SIZE]) {
    const char *name = kl_exit_name(exit);
    if (cause && *cause)
        snprintf(label, KL_LABEL_SIZE, "%s (%.*s)", name, KL_CAUSE_SIZE - 1, cause);
    else
        snprintf(label, KL_LABEL_SIZE, "%s", name);
    for (size_t at = 0; name[at]; at++)
        if (name[at] == '_')
            label[at] = ' ';
    return label;
}
