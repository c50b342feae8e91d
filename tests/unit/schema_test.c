// The way from one version of the state file to the next, with made-up later steps.
#include "unit.h"

#include "store/schema.h"

#define ADD_COLUMN "ALTER TABLE leases ADD COLUMN weight INTEGER NOT NULL DEFAULT 7"
#define USE_COLUMN "UPDATE leases SET weight = weight + 1"

static struct database database;

// Today's steps, and after them up to two more.
static struct migrations later(const char *first, const char *second) {
    static const char *steps[32];
    assert_true(SCHEMA.count + 2 <= (int)COUNT_OF(steps));
    memcpy((void *)steps, (const void *)SCHEMA.steps, (size_t)SCHEMA.count * sizeof *steps);
    steps[SCHEMA.count] = first;
    steps[SCHEMA.count + 1] = second;
    return (struct migrations){steps, SCHEMA.count + 1 + (second != NULL)};
}

static int64_t number(const char *sql) {
    assert_int_equal(database.failure, FAILURE_NONE);
    return database_number(&database, sql);
}

static int open_todays_file(void **state) {
    (void)state;
    database = (struct database){0};
    database_connect(&database, ":memory:");
    schema_migrate(&database, SCHEMA);
    database_run_script(&database, "INSERT INTO leases VALUES"
                                   " (1, 'task', NULL, 1, 0, x'', 0, 0, 0, 'finished', '')");
    return database.failure != FAILURE_NONE;
}

static int close_file(void **state) {
    (void)state;
    database_disconnect(&database);
    return 0;
}

TEST(the_missing_steps_run_in_order_and_once) {
    schema_migrate(&database, later(ADD_COLUMN, USE_COLUMN));
    schema_migrate(&database, later(ADD_COLUMN, USE_COLUMN));
    assert_int_equal(number("PRAGMA user_version"), SCHEMA.count + 2);
    assert_int_equal(number("SELECT weight FROM leases WHERE claim = 'task'"), 8);
}

TEST(a_step_that_fails_undoes_those_before_it) {
    schema_migrate(&database, later(ADD_COLUMN, "UPDATE no_such_table SET weight = 1"));
    assert_int_not_equal(database.failure, FAILURE_NONE);
    database_forget_failure(&database);
    assert_int_equal(number("PRAGMA user_version"), SCHEMA.count);

    // Adding the column would fail if it had stayed.
    schema_migrate(&database, later(ADD_COLUMN, NULL));
    assert_int_equal(number("SELECT weight FROM leases"), 7);
}

TEST(a_file_of_a_later_version_is_refused_and_left_alone) {
    schema_migrate(&database, later(ADD_COLUMN, NULL));
    schema_migrate(&database, SCHEMA);
    assert_int_equal(database.failure, FAILURE_NEWER);
    database_forget_failure(&database);
    assert_int_equal(number("PRAGMA user_version"), SCHEMA.count + 1);
}

#define ON_A_FILE(test) cmocka_unit_test_setup_teardown(test, open_todays_file, close_file)

int main(void) {
    const struct CMUnitTest tests[] = {
        ON_A_FILE(the_missing_steps_run_in_order_and_once),
        ON_A_FILE(a_step_that_fails_undoes_those_before_it),
        ON_A_FILE(a_file_of_a_later_version_is_refused_and_left_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
