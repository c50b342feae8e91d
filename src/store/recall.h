// Reads state back. It tells the store which keys are configured, and gets what is known of those
// that are new to it since the file was opened: all at the start, and a few after a reload.
//
// Times come back as what is left of them, and never as more than they were.
#pragma once

#include "store/state.h"

struct recalled_key {
    struct list link;
    struct kl_key_record record;
    char model[];
};

struct recalled_lease {
    struct list link;
    struct saved_lease lease; // `home` is 0 if that key is not configured
    uint8_t token_hash[LEASE_TOKEN_HASH_SIZE];
    char texts[]; // the claim, then the model
};

struct recall {
    struct store_job job;   // set its `on_done`, and submit it
    struct list keys;       // of struct recalled_key, the latest change last
    struct list leases;     // of struct recalled_lease, oldest first; only in a file's first recall
    struct buffer bindings; // of struct binding, oldest first

    void *context; // the caller's
    size_t identity_count;
    uint64_t identities[];
};

// The caller fills in the identities. NULL when memory is out.
MUST_CHECK struct recall *recall_new(size_t identity_count);
// Takes NULL.
void recall_free(struct recall *recall);
// For keys that were moved out of a recall. Each is one allocation.
void recalled_keys_free(struct list *keys);

// False if no exit has that name.
MUST_CHECK bool exit_from_name(slice name, enum kl_exit *exit);
