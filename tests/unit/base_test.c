#include "unit.h"

#include "base/budget.h"
#include "base/clock.h"
#include "base/secret.h"

TEST(numbers_are_digits_only) {
    uint64_t value = 0;
    assert_true(slice_to_u64(SLICE("18446744073709551615"), &value));
    assert_true(value == UINT64_MAX);
    const char *bad[] = {"", "-1", "+1", " 1", "1.5", "18446744073709551616"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(slice_to_u64(slice_of(bad[i]), &value));
}

TEST(cut_walks_a_list) {
    slice rest = SLICE(" a ,,b");
    assert_slice_equal(slice_trim(slice_cut(&rest, ',')), "a");
    assert_slice_equal(slice_cut(&rest, ','), "");
    assert_slice_equal(slice_cut(&rest, ','), "b");
    assert_int_equal(rest.size, 0);
}

TEST(any_bytes_make_a_valid_json_string) {
    SCOPED_BUFFER(out);
    buffer_append_json_string(&out, SLICE("a\"\\\n\x1b\xc3\xa9\xff\xed\xa0\x80"));
    assert_slice_equal(buffer_slice(&out),
                       "\"a\\\"\\\\\\n\\u001b\xc3\xa9\\ufffd\\ufffd\\ufffd\\ufffd\"");
}

TEST(printf_grows_the_buffer) {
    SCOPED_BUFFER(out);
    buffer_append_u64(&out, 0);
    buffer_printf(&out, "%1000s", "end");
    assert_int_equal(out.size, 1001);
    buffer_consume(&out, 998);
    assert_slice_equal(buffer_slice(&out), "end");
}

TEST(timestamps_are_utc) {
    SCOPED_BUFFER(out);
    buffer_append_timestamp(&out, 1793613600007);
    assert_slice_equal(buffer_slice(&out), "2026-11-02T10:00:00.007Z");
}

TEST(scrubbing_finds_plain_and_escaped_echoes) {
    struct secret *secret = secret_new(SLICE("sk-a/b+c1"));
    SCOPED_BUFFER(out);
    secret_scrub(secret, SLICE("sk-a/b+c1, sk-a\\/b\\u002Bc1 and sk-a"), &out);
    assert_slice_equal(buffer_slice(&out), "[key], [key] and sk-a");
    assert_true(secret_matches(secret, SLICE("sk-a/b+c1")));
    assert_false(secret_matches(secret, SLICE("sk-a/b+c")));
    secret_free(secret);
}

TEST(a_budget_refuses_what_does_not_fit) {
    struct budget budget = {.limit = 10};
    assert_true(budget_take(&budget, 10));
    assert_false(budget_take(&budget, 1));
    budget_give(&budget, 4);
    assert_false(budget_take(&budget, SIZE_MAX));
    assert_true(budget_take(&budget, 4));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_are_digits_only),
        cmocka_unit_test(cut_walks_a_list),
        cmocka_unit_test(any_bytes_make_a_valid_json_string),
        cmocka_unit_test(printf_grows_the_buffer),
        cmocka_unit_test(timestamps_are_utc),
        cmocka_unit_test(scrubbing_finds_plain_and_escaped_echoes),
        cmocka_unit_test(a_budget_refuses_what_does_not_fit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
