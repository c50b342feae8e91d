// What the tests of the settings share: a scratch folder, one loaded snapshot, and assertions on
// it.
#pragma once

#include "config/config.h"
#include "unit.h"

#define POOL_1 "KEYLANE_BASE_URL=https://one.test/v1", "KEYLANE_API_KEY=sk-planted-1"
#define POOL_2_ENDPOINT "KEYLANE_POOL_2_BASE_URL=https://two.test/v1", "KEYLANE_POOL_2_MODEL=two"
#define POOL_2 POOL_2_ENDPOINT, "KEYLANE_POOL_2_API_KEY=sk-planted-2"

// The snapshot lasts until the next load. Each load fails the test if anything that people are
// shown holds "planted".
#define LOAD(...) fixture_load((char *[]){__VA_ARGS__, NULL}, NULL)
#define LOAD_FILE(text, ...) fixture_load((char *[]){__VA_ARGS__, NULL}, fixture_write("env", text))
const struct config *fixture_load(char *const *environment, const char *env_file);

// Writes a file in the scratch folder, and returns its path, which lasts until the next call.
const char *fixture_write(const char *name, slice content);

// The one problem that the snapshot must have: its message holds `words`.
#define assert_only_problem(config, words, is_fatal)                                               \
    check_only_problem(config, words, is_fatal, __FILE__, __LINE__)
#define assert_no_problem(config) check_only_problem(config, NULL, false, __FILE__, __LINE__)
void check_only_problem(const struct config *config, const char *words, bool is_fatal,
                        const char *file, int line);

#define assert_secret(secret, expected) assert_slice_equal(secret_reveal(secret), expected)

// For cmocka_run_group_tests.
int fixture_set_up(void **state);
int fixture_tear_down(void **state);
