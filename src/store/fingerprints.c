#include "store/fingerprints.h"

#include <endian.h>
#include <openssl/evp.h>
#include <string.h>

MUST_CHECK static bool hash(const struct fingerprints *fingerprints, uint64_t identity,
                            uint64_t *fingerprint) {
    uint64_t bytes = htole64(identity);
    uint64_t digest[EVP_MAX_MD_SIZE / sizeof(uint64_t)] = {0};
    bool hashed = EVP_DigestInit_ex2(fingerprints->hasher, NULL, NULL) &&
                  EVP_DigestUpdate(fingerprints->hasher, fingerprints->salt, SALT_SIZE) &&
                  EVP_DigestUpdate(fingerprints->hasher, &bytes, sizeof bytes) &&
                  EVP_DigestFinal_ex(fingerprints->hasher, (unsigned char *)digest, NULL);
    *fingerprint = le64toh(digest[0]);
    return hashed;
}

static int compare_keys(const void *left, const void *right) {
    const struct present_key *a = left, *b = right;
    return (a->fingerprint > b->fingerprint) - (a->fingerprint < b->fingerprint);
}

const struct present_key *fingerprints_find(const struct fingerprints *fingerprints,
                                            uint64_t fingerprint) {
    if (!fingerprints->present)
        return NULL;
    struct present_key wanted = {.fingerprint = fingerprint};
    return bsearch(&wanted, fingerprints->present, fingerprints->present_count, sizeof wanted,
                   compare_keys);
}

bool fingerprints_set_present(struct fingerprints *fingerprints, const uint64_t *identities,
                              size_t count) {
    struct present_key *keys = calloc(MAX(count, 1), sizeof *keys);
    if (!keys)
        return false;
    for (size_t i = 0; i < count; i++) {
        if (!hash(fingerprints, identities[i], &keys[i].fingerprint)) {
            free(keys);
            return false;
        }
        keys[i].identity = identities[i];
        keys[i].arrived = !fingerprints_find(fingerprints, keys[i].fingerprint);
    }
    qsort(keys, count, sizeof *keys, compare_keys);
    free(fingerprints->present);
    fingerprints->present = keys;
    fingerprints->present_count = count;
    return true;
}

static void sql_fingerprint(sqlite3_context *call, int count, sqlite3_value **arguments) {
    ASSERT(count == 1);
    uint64_t fingerprint;
    if (hash(sqlite3_user_data(call), (uint64_t)sqlite3_value_int64(arguments[0]), &fingerprint))
        sqlite3_result_int64(call, (int64_t)fingerprint);
    else
        sqlite3_result_error_nomem(call);
}

static void sql_fingerprint_pairs(sqlite3_context *call, int count, sqlite3_value **arguments) {
    ASSERT(count == 1);
    size_t size = (size_t)sqlite3_value_bytes(arguments[0]);
    struct binding *pairs = malloc(size);
    bool hashed = pairs != NULL;
    if (pairs)
        memcpy(pairs, sqlite3_value_blob(arguments[0]), size);
    for (size_t i = 0; hashed && i < size / sizeof *pairs; i++) {
        uint64_t fingerprint;
        hashed = hash(sqlite3_user_data(call), pairs[i].identity, &fingerprint);
        pairs[i] = (struct binding){htole64(pairs[i].name), htole64(fingerprint)};
    }
    if (hashed)
        sqlite3_result_blob64(call, pairs, size, SQLITE_TRANSIENT);
    else
        sqlite3_result_error_nomem(call);
    free(pairs);
}

static void sql_is_present(sqlite3_context *call, int count, sqlite3_value **arguments) {
    ASSERT(count == 1);
    uint64_t fingerprint = (uint64_t)sqlite3_value_int64(arguments[0]);
    sqlite3_result_int(call, fingerprints_find(sqlite3_user_data(call), fingerprint) != NULL);
}

int fingerprints_attach(struct fingerprints *fingerprints, sqlite3 *sqlite) {
    static const struct {
        const char *name;
        void (*run)(sqlite3_context *call, int count, sqlite3_value **arguments);
    } FUNCTIONS[] = {
        {"fingerprint", sql_fingerprint},
        {"fingerprint_pairs", sql_fingerprint_pairs},
        {"is_present", sql_is_present},
    };
    fingerprints->hasher = EVP_MD_CTX_new();
    if (!fingerprints->hasher || !EVP_DigestInit_ex2(fingerprints->hasher, EVP_sha256(), NULL))
        return SQLITE_NOMEM;
    int result = SQLITE_OK;
    for (size_t i = 0; i < COUNT_OF(FUNCTIONS) && result == SQLITE_OK; i++)
        result =
            sqlite3_create_function(sqlite, FUNCTIONS[i].name, 1, SQLITE_UTF8 | SQLITE_DIRECTONLY,
                                    fingerprints, FUNCTIONS[i].run, NULL, NULL);
    return result;
}

void fingerprints_free(struct fingerprints *fingerprints) {
    EVP_MD_CTX_free(fingerprints->hasher);
    free(fingerprints->present);
    *fingerprints = (struct fingerprints){0};
}
