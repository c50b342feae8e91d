#include "base/random.h"
#include "cluster/roster.h"
#include "unit.h"

// The roster as `self` sees it, of members 1 to `count`. They are listed in falling order.
static struct roster roster_of(uint64_t self, int count, bool have_same_keys) {
    SCOPED_BUFFER(line);
    for (int id = count; id > 0; id--)
        buffer_printf(&line, "%d %d =host here ", id, have_same_keys ? 7 : id);
    struct roster roster;
    roster_init(&roster, self, "self");
    assert_true(roster_read(&roster, &(struct words){buffer_slice(&line)}));
    return roster;
}

TEST(shares_add_up_to_the_lanes_and_differ_by_one_at_most) {
    struct random random = {1};
    for (int round = 0; round < 300; round++) {
        int count = (int)random_between(&random, 1, MAX_MEMBERS);
        bool have_same_keys = round % 2;
        struct dealt_key key = {random_next(&random), (size_t)random_between(&random, 0, 1023),
                                (int)random_between(&random, 1, 200)};
        int total = 0;
        for (uint64_t id = 1; id <= (uint64_t)count; id++) {
            struct roster roster = roster_of(id, count, have_same_keys);
            key.position += !have_same_keys; // each lists the key in another place
            int share = roster_share(&roster, id, key);
            assert_in_range(share, key.lanes / count, key.lanes / count + 1);
            total += share;
        }
        assert_int_equal(total, key.lanes);
    }
}

TEST(a_small_pool_is_spread_evenly) {
    for (uint64_t id = 1; id <= 3; id++) {
        struct roster roster = roster_of(id, 3, true);
        int total = 0;
        for (size_t position = 0; position < 3; position++)
            total += roster_share(&roster, id, (struct dealt_key){99, position, 2});
        assert_int_equal(total, 2);
    }
}

TEST(a_gateway_that_the_store_omits_still_counts_itself) {
    struct roster roster = roster_of(9, 2, true);
    assert_int_equal(roster.count, 3);
    assert_string_equal(roster_find(&roster, 9)->name, "self");
}

TEST(an_unreadable_roster_changes_nothing) {
    static const char *const LINES[] = {"1", "1 1 a here", "1 1 =%0A here", "x 1 =a here",
                                        "1 1 =a here 1 1 =a here"};
    struct roster roster = roster_of(1, 2, true);
    for (size_t i = 0; i < COUNT_OF(LINES); i++) {
        assert_false(roster_read(&roster, &(struct words){slice_of(LINES[i])}));
        assert_int_equal(roster.count, 2);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(shares_add_up_to_the_lanes_and_differ_by_one_at_most),
        cmocka_unit_test(a_small_pool_is_spread_evenly),
        cmocka_unit_test(a_gateway_that_the_store_omits_still_counts_itself),
        cmocka_unit_test(an_unreadable_roster_changes_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
