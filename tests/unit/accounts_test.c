#include "gateway/accounts.h"

#include "unit.h"

TEST(a_name_leads_to_the_key_that_was_bound_last) {
    struct accounts *accounts = accounts_new();
    accounts_bind(accounts, 7, 100);
    accounts_bind(accounts, 8, 200);
    accounts_bind(accounts, 7, 300);
    accounts_bind(accounts, 0, 400);
    assert_int_equal(accounts_find(accounts, 7), 300);
    assert_int_equal(accounts_find(accounts, 8), 200);
    assert_int_equal(accounts_find(accounts, 9), 0);
    assert_int_equal(accounts_find(accounts, 0), 0);
    free(accounts);
}

TEST(old_names_give_way_and_none_leads_to_another_key) {
    enum {
        NAMES = 1000000,
        RECENT = 10000
    };
    struct accounts *accounts = accounts_new();
    for (uint64_t name = 1; name <= NAMES; name++)
        accounts_bind(accounts, name, ~name);
    size_t remembered = 0;
    for (uint64_t name = 1; name <= NAMES; name++) {
        uint64_t identity = accounts_find(accounts, name);
        assert_true(identity == ~name || (identity == 0 && name <= NAMES - RECENT));
        remembered += identity != 0;
    }
    assert_in_range(remembered, 250000, 262144);
    free(accounts);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_name_leads_to_the_key_that_was_bound_last),
        cmocka_unit_test(old_names_give_way_and_none_leads_to_another_key),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
