// How the file knows a key: by its fingerprint, a hash of the file's own salt and the key's
// identity, which is itself a hash of its URL and secret. An identity is never stored. The way back
// exists only for the keys that are configured.
//
// SQL gets these functions:
//   fingerprint(identity)
//   fingerprint_pairs(blob)   the same for the second number of each struct binding in it
//   is_present(fingerprint)   whether its key is configured
#pragma once

#include "base/common.h"

#include <openssl/types.h>
#include <sqlite3.h>

enum {
    SALT_SIZE = 16
};

// In the file both numbers are little-endian, and the second is a fingerprint.
struct binding {
    uint64_t name;
    uint64_t identity;
};

struct present_key {
    uint64_t fingerprint;
    uint64_t identity;
    bool arrived; // the list before did not have it
};

struct fingerprints {
    uint8_t salt[SALT_SIZE];
    EVP_MD_CTX *hasher;
    struct present_key *present; // by rising fingerprint; NULL until the keys are known
    size_t present_count;
};

// Returns SQLite's result.
MUST_CHECK int fingerprints_attach(struct fingerprints *fingerprints, sqlite3 *sqlite);
void fingerprints_free(struct fingerprints *fingerprints);

// Replaces the list of configured keys. False when memory is out.
MUST_CHECK bool fingerprints_set_present(struct fingerprints *fingerprints,
                                         const uint64_t *identities, size_t count);

// NULL if that key is not configured.
const struct present_key *fingerprints_find(const struct fingerprints *fingerprints,
                                            uint64_t fingerprint);
