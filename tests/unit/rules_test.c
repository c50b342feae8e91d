// The pure rules and the names of exits. Numbers are spelt out, so that a changed constant fails.
#include "keylane/exits.h"
#include "keylane/rules.h"

#include "base/random.h"
#include "unit.h"

static const int quota_codes[] = {1113, 1308, 1309, 1310, 1311, 1313, 1314,
                                  1315, 1316, 1317, 1318, 1319, 1320, 1321};

static void mark(uint32_t *mask, int position) {
    mask[position / 32] |= 1U << position % 32;
}

static bool is_marked(const uint32_t *mask, int position) {
    return mask[position / 32] >> position % 32 & 1;
}

TEST(a_status_alone_has_its_kind) {
    enum kl_kind expected[1000];
    const enum kl_kind by_hundreds[] = {KL_OVERLOAD, KL_OVERLOAD, KL_OK, KL_MODEL, KL_REQUEST};
    for (int status = 0; status < 1000; status++)
        expected[status] = status < 500 ? by_hundreds[status / 100] : KL_OVERLOAD;
    expected[401] = expected[403] = KL_AUTH;
    expected[402] = KL_QUOTA;
    expected[404] = expected[410] = KL_MODEL;
    expected[408] = expected[409] = expected[425] = KL_OVERLOAD;
    expected[429] = KL_RATE;
    for (int status = 0; status < 1000; status++)
        assert_int_equal(kl_error_kind(status, 0), expected[status]);
}

TEST(a_known_code_outranks_the_status_and_no_other_does) {
    enum kl_kind known[10000] = {[1302] = KL_RATE, [1305] = KL_OVERLOAD, [1312] = KL_OVERLOAD};
    for (size_t i = 0; i < COUNT_OF(quota_codes); i++)
        known[quota_codes[i]] = KL_QUOTA;
    const int statuses[] = {0, 200, 400, 401, 402, 404, 429, 503};
    for (size_t i = 0; i < COUNT_OF(statuses); i++)
        for (int code = 0; code < 10000; code++)
            assert_int_equal(kl_error_kind(statuses[i], code),
                             known[code] != KL_OK ? known[code] : kl_error_kind(statuses[i], 0));
}

TEST(all_14_quota_codes_and_402_take_the_quota_break) {
    assert_int_equal(COUNT_OF(quota_codes), 14);
    for (size_t i = 0; i < COUNT_OF(quota_codes); i++)
        assert_int_equal(kl_cooldown_seconds(kl_error_kind(429, quota_codes[i]), 0), 1800);
    assert_int_equal(kl_cooldown_seconds(kl_error_kind(402, 0), 0), 1800);
}

TEST(codes_1302_1305_and_1312_never_take_the_quota_break) {
    const int codes[] = {1302, 1305, 1312};
    for (size_t i = 0; i < COUNT_OF(codes); i++)
        for (int status = 0; status < 600; status++)
            for (int strikes = 0; strikes < 40; strikes++)
                assert_in_range(kl_cooldown_seconds(kl_error_kind(status, codes[i]), strikes), 15,
                                240);
}

TEST(a_transient_rest_doubles_up_to_its_cap) {
    const int cases[][2] = {{INT32_MIN, 15}, {-1, 15}, {0, 15},  {1, 30},   {2, 60},
                            {3, 120},        {4, 240}, {5, 240}, {32, 240}, {INT32_MAX, 240}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(kl_cooldown_seconds(KL_RATE, cases[i][0]), cases[i][1]);
        assert_int_equal(kl_cooldown_seconds(KL_OVERLOAD, cases[i][0]), cases[i][1]);
    }
    assert_int_equal(kl_cooldown_seconds(KL_RATE, INT32_MAX), KL_LONGEST_REST_SECONDS);
}

TEST(other_rests_take_no_notice_of_strikes) {
    for (int strikes = 0; strikes < 8; strikes++) {
        assert_int_equal(kl_cooldown_seconds(KL_QUOTA, strikes), 1800);
        assert_int_equal(kl_cooldown_seconds(KL_AUTH, strikes), 1800);
        assert_int_equal(kl_cooldown_seconds(KL_MODEL, strikes), 1800);
        assert_int_equal(kl_cooldown_seconds(KL_OK, strikes), 0);
        assert_int_equal(kl_cooldown_seconds(KL_CONTEXT, strikes), 0);
        assert_int_equal(kl_cooldown_seconds(KL_REQUEST, strikes), 0);
    }
}

TEST(code_1305_on_any_key_picks_the_next) {
    const uint32_t none_tried[1] = {0};
    for (int key = 0; key < 24; key++)
        assert_int_equal(kl_next_lane(kl_error_kind(429, 1305), none_tried, 1, 24, key),
                         (key + 1) % 24);
}

TEST(code_1305_on_3_keys_within_10_seconds_is_the_pools_trouble) {
    for (int keys = 0; keys < 30; keys++)
        for (int seconds = 0; seconds < 30; seconds++)
            assert_int_equal(kl_pool_overloaded(keys, seconds), keys > 2 && seconds < 11);
}

TEST(each_key_is_tried_once_and_then_the_next_pool) {
    uint32_t tried[1] = {0};
    int position = 7;
    for (int attempt = 0; attempt < 9; attempt++) {
        mark(tried, position);
        position = kl_next_lane(KL_OVERLOAD, tried, 2, 10, position) - 10000;
        assert_int_equal(position, (8 + attempt) % 10);
    }
    mark(tried, position);
    assert_int_equal(kl_next_lane(KL_OVERLOAD, tried, 2, 10, position), KL_NEXT_POOL);
}

TEST(a_key_that_just_refused_is_not_tried_again_even_if_it_is_the_last) {
    const uint32_t none_tried[1] = {0};
    const enum kl_kind refusals[] = {KL_RATE, KL_OVERLOAD, KL_QUOTA, KL_AUTH, KL_MODEL};
    for (size_t i = 0; i < COUNT_OF(refusals); i++)
        assert_int_equal(kl_next_lane(refusals[i], none_tried, 1, 1, 0), KL_NEXT_POOL);
    assert_int_equal(kl_next_lane(KL_OK, none_tried, 1, 1, 0), 0);
}

TEST(no_other_key_mends_the_callers_fault) {
    const uint32_t none_tried[1] = {0};
    assert_int_equal(kl_next_lane(KL_REQUEST, none_tried, 1, 24, 0), KL_GIVE_UP);
    assert_int_equal(kl_next_lane(KL_CONTEXT, none_tried, 1, 24, 0), KL_NEXT_POOL);
}

static int next_lane_one_by_one(enum kl_kind kind, const uint32_t *mask, int pool, int size,
                                int cursor) {
    for (int step = 1; step <= size; step++) {
        int position = (cursor + step) % size;
        if (!is_marked(mask, position) && (position != cursor || kind == KL_OK))
            return (pool - 1) * 10000 + position;
    }
    return KL_NEXT_POOL;
}

// The mask is no longer than the pool needs, so that the sanitizer sees a read past its end.
TEST(the_next_lane_is_what_a_plain_search_finds) {
    const int sizes[] = {1, 2, 10, 24, 31, 32, 33, 64, 65, 100, 1023, 1024};
    uint64_t seed = 1;
    for (size_t round = 0; round < 600; round++) {
        int size = sizes[round % COUNT_OF(sizes)], words = (size + 31) / 32;
        uint32_t *mask = malloc((size_t)words * sizeof *mask);
        memset(mask, 0xff, (size_t)words * sizeof *mask);
        for (uint64_t clear = mix64(seed++) % 4; clear > 0; clear--) {
            uint64_t position = mix64(seed++) % ((uint64_t)words * 32);
            mask[position / 32] &= ~(1U << position % 32);
        }
        enum kl_kind kind = mix64(seed++) % (KL_MODEL + 1);
        int pool = 1 + (int)(mix64(seed++) % 16);
        for (int cursor = -1; cursor < size; cursor++)
            assert_int_equal(kl_next_lane(kind, mask, pool, size, cursor),
                             next_lane_one_by_one(kind, mask, pool, size, cursor));
        free(mask);
    }
}

// Hosts compile these in, or copy them into another language.
TEST(the_constants_are_the_documented_ones) {
    assert_int_equal(KL_MAX_ATTEMPTS, 12);
    assert_int_equal(KL_KIND_COUNT, 8);
    assert_int_equal(KL_MAX_POOL_KEYS, 1024);
    assert_int_equal(KL_MASK_WORDS, 32);
    assert_int_equal(KL_NEXT_POOL, -1);
    assert_int_equal(KL_GIVE_UP, -2);
}

TEST(each_kind_has_its_name) {
    const char *names[] = {"ok",   "rate",  "overload", "quota",
                           "auth", "model", "context",  "request"};
    for (enum kl_kind kind = 0; kind < COUNT_OF(names); kind++)
        assert_string_equal(kl_kind_name(kind), names[kind]);
}

TEST(each_exit_carries_its_name_label_and_charge) {
    const struct {
        const char *name, *label;
        bool is_charged;
    } exits[KL_EXIT_COUNT] = {
        [KL_EXIT_FINISHED] = {"finished", "finished"},
        [KL_EXIT_PROVIDER_OVERLOADED] = {"provider_overloaded", "provider overloaded"},
        [KL_EXIT_LANES_BUSY] = {"lanes_busy", "lanes busy"},
        [KL_EXIT_PROVIDER_QUOTA_EXHAUSTED] = {"provider_quota_exhausted",
                                              "provider quota exhausted"},
        [KL_EXIT_KEYS_INVALID] = {"keys_invalid", "keys invalid"},
        [KL_EXIT_MODEL_UNAVAILABLE] = {"model_unavailable", "model unavailable"},
        [KL_EXIT_CONTEXT_TOO_LONG] = {"context_too_long", "context too long", true},
        [KL_EXIT_REQUEST_REJECTED] = {"request_rejected", "request rejected", true},
        [KL_EXIT_STREAM_BROKEN] = {"stream_broken", "stream broken"},
        [KL_EXIT_CLIENT_GONE] = {"client_gone", "client gone"},
        [KL_EXIT_SHUTTING_DOWN] = {"shutting_down", "shutting down"},
        [KL_EXIT_LEASE_EXPIRED] = {"lease_expired", "lease expired"},
        [KL_EXIT_WORKER_FAILED] = {"worker_failed", "worker failed", true},
    };
    for (enum kl_exit exit = 0; exit < COUNT_OF(exits); exit++) {
        char label[KL_LABEL_SIZE], with_cause[KL_LABEL_SIZE];
        assert_string_equal(kl_exit_name(exit), exits[exit].name);
        assert_int_equal(kl_exit_is_charged(exit), exits[exit].is_charged);
        assert_string_equal(kl_exit_label(exit, NULL, label), exits[exit].label);
        assert_string_equal(kl_exit_label(exit, "", label), exits[exit].label);
        snprintf(with_cause, sizeof with_cause, "%s (zai code 1305)", exits[exit].label);
        assert_string_equal(kl_exit_label(exit, "zai code 1305", label), with_cause);
    }
}

TEST(a_long_cause_is_cut_inside_its_brackets) {
    char label[KL_LABEL_SIZE];
    assert_string_equal(
        kl_exit_label(KL_EXIT_PROVIDER_QUOTA_EXHAUSTED,
                      "123456789 123456789 123456789 123456789 123456789 123456789", label),
        "provider quota exhausted (123456789 123456789 123456789 123456789 1234567)");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_status_alone_has_its_kind),
        cmocka_unit_test(a_known_code_outranks_the_status_and_no_other_does),
        cmocka_unit_test(all_14_quota_codes_and_402_take_the_quota_break),
        cmocka_unit_test(codes_1302_1305_and_1312_never_take_the_quota_break),
        cmocka_unit_test(a_transient_rest_doubles_up_to_its_cap),
        cmocka_unit_test(other_rests_take_no_notice_of_strikes),
        cmocka_unit_test(code_1305_on_any_key_picks_the_next),
        cmocka_unit_test(code_1305_on_3_keys_within_10_seconds_is_the_pools_trouble),
        cmocka_unit_test(each_key_is_tried_once_and_then_the_next_pool),
        cmocka_unit_test(a_key_that_just_refused_is_not_tried_again_even_if_it_is_the_last),
        cmocka_unit_test(no_other_key_mends_the_callers_fault),
        cmocka_unit_test(the_next_lane_is_what_a_plain_search_finds),
        cmocka_unit_test(the_constants_are_the_documented_ones),
        cmocka_unit_test(each_kind_has_its_name),
        cmocka_unit_test(each_exit_carries_its_name_label_and_charge),
        cmocka_unit_test(a_long_cause_is_cut_inside_its_brackets),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
