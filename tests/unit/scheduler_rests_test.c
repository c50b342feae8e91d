// What an answer does to its key: rests, strikes, and the trial of keys that are spent.
#include "scheduler_rig.h"

#define assert_rest(index, expected_state, expected_ms, expected_strikes)                          \
    do {                                                                                           \
        assert_string_equal(kl_key_state_name(key_view(index).state), expected_state);             \
        assert_int_equal(key_view(index).rest_ms, expected_ms);                                    \
        assert_int_equal(key_view(index).strikes, expected_strikes);                               \
    } while (0)

RIG_TEST(transient_rests_double_up_to_the_cap_and_end_on_their_millisecond) {
    configure(POOL(1));
    const int seconds[] = {15, 30, 60, 120, 240, 240};
    for (int strike = 0; strike < 6; strike++) {
        refuse_on(0, KL_RATE, .cause = "http 429");
        assert_rest(0, "resting", seconds[strike] * SECOND, strike + 1);
        pass(seconds[strike] * SECOND - 1);
        assert_int_equal(probe(), WAITING);
        pass(1);
        assert_rest(0, "ready", 0, strike + 1);
    }
    assert_string_equal(key_view(0).last_refusal, "http 429");
    finish(ask());
    assert_rest(0, "ready", 0, 0);
}

RIG_TEST(all_14_quota_codes_and_402_take_the_quota_break) {
    const int codes[] = {0,    1113, 1308, 1309, 1310, 1311, 1313, 1314,
                         1315, 1316, 1317, 1318, 1319, 1320, 1321};
    configure(POOL(COUNT_OF(codes)));
    for (int key = 0; key < (int)COUNT_OF(codes); key++) {
        refuse_on(key, kl_error_kind(codes[key] ? 429 : 402, codes[key]));
        assert_rest(key, "quota", 1800 * SECOND, 0);
    }
    pass(1800 * SECOND);
    assert_rest(0, "ready", 0, 0);
}

RIG_TEST(codes_1302_1305_and_1312_never_take_the_quota_break) {
    const int codes[] = {1302, 1305, 1312};
    configure(POOL(3));
    for (int key = 0; key < 3; key++) {
        refuse_on(key, kl_error_kind(429, codes[key]));
        assert_rest(key, "resting", 15 * SECOND, 1);
    }
}

RIG_TEST(a_quota_refusal_followed_by_a_transient_one_rests_15_seconds) {
    configure(POOL(1));
    refuse_on(0, KL_OVERLOAD);
    refuse_on(0, KL_QUOTA);
    pass(1800 * SECOND);
    refuse_on(0, KL_OVERLOAD);
    assert_rest(0, "resting", 15 * SECOND, 1);
}

RIG_TEST(an_invalid_key_is_not_tried_again_and_keeps_its_strikes) {
    configure(POOL(2));
    refuse_on(0, KL_OVERLOAD);
    refuse_on(0, KL_AUTH);
    assert_rest(0, "invalid", 1800 * SECOND, 1);
    pass(1800 * SECOND - 1);
    for (int time = 0; time < 3; time++)
        assert_int_equal(probe(), 1);
    pass(1);
    assert_int_equal(probe(), 0);
}

RIG_TEST(a_stated_wait_replaces_the_rest_under_the_same_cap) {
    const struct {
        struct kl_result result;
        int64_t rest_ms;
    } cases[] = {
        {{KL_RATE, 1}, 1},
        {{KL_RATE, -5}, 15 * SECOND},
        {{KL_OVERLOAD, 100 * SECOND}, 100 * SECOND},
        {{KL_RATE, INT64_MAX}, 240 * SECOND},
        {{KL_QUOTA, 600 * SECOND}, 600 * SECOND},
        {{KL_QUOTA, INT64_MAX}, 1800 * SECOND},
        {{KL_AUTH, SECOND}, 1800 * SECOND},
        {{KL_MODEL, SECOND}, 1800 * SECOND},
    };
    configure(POOL(COUNT_OF(cases)));
    for (int key = 0; key < (int)COUNT_OF(cases); key++) {
        rig_report(ask_on(key), cases[key].result);
        assert_int_equal(key_view(key).rest_ms, cases[key].rest_ms);
    }
}

RIG_TEST(quota_and_auth_close_the_key_and_the_rest_only_one_model_of_it) {
    for (enum kl_kind kind = KL_RATE; kind <= KL_MODEL; kind++) {
        rig_restart();
        configure(POOL(1, .models = NAMES("other")));
        refuse(ask(), kind, .wait_ms = 600 * SECOND);
        assert_int_equal(probe(.model = "other"), kind == KL_QUOTA || kind == KL_AUTH ? ENDED : 0);
        assert_int_not_equal(probe(), 0);
        assert_int_equal(key_view(0).strikes, kind == KL_RATE || kind == KL_OVERLOAD);
    }
}

RIG_TEST(a_burst_is_one_strike) {
    configure(POOL(1, .lanes = 3));
    struct job *jobs[] = {ask(.conversation = 1), ask(.conversation = 1), ask(.conversation = 1)};
    for (int at = 0; at < 3; at++)
        refuse(jobs[at], KL_OVERLOAD);
    assert_rest(0, "resting", 15 * SECOND, 1);
    refuse(ask(.conversation = 1), KL_OVERLOAD);
    assert_rest(0, "resting", 30 * SECOND, 2);
}

RIG_TEST(a_later_refusal_of_a_burst_may_only_make_the_rest_stricter_or_stated) {
    const struct {
        struct kl_result first, second;
        int64_t rest_ms;
    } cases[] = {
        {{KL_OVERLOAD}, {KL_RATE, 2000}, 2000},   {{KL_RATE}, {KL_RATE, 2000}, 2000},
        {{KL_RATE, 9000}, {KL_RATE, 2000}, 8000}, {{KL_RATE, 2000}, {KL_RATE, 9000}, 9000},
        {{KL_RATE, 9000}, {KL_OVERLOAD}, 8000},   {{KL_RATE}, {KL_OVERLOAD}, 14000},
        {{KL_OVERLOAD}, {KL_RATE}, 15000},        {{KL_MODEL}, {KL_RATE, 2000}, 1799000},
        {{KL_RATE}, {KL_MODEL}, 1800000},         {{KL_RATE, 1000}, {KL_OVERLOAD}, 15000},
    };
    for (size_t at = 0; at < COUNT_OF(cases); at++) {
        rig_restart();
        configure(POOL(1));
        struct job *first = ask(.conversation = 1), *second = ask(.conversation = 1);
        cancel(rig_report(first, cases[at].first));
        pass(SECOND);
        rig_report(second, cases[at].second);
        assert_int_equal(key_view(0).rest_ms, cases[at].rest_ms);
    }
}

RIG_TEST(a_stated_wait_in_a_burst_replaces_our_own_longer_guess) {
    configure(POOL(1));
    refuse(ask(.conversation = 1), KL_OVERLOAD);
    struct job *first = ask(.conversation = 1), *second = ask(.conversation = 1);
    refuse(first, KL_OVERLOAD);
    refuse(second, KL_OVERLOAD, .wait_ms = 100);
    assert_rest(0, "resting", 100, 2);
}

RIG_TEST(a_success_that_began_before_a_rest_does_not_end_it) {
    const enum kl_kind kinds[] = {KL_OVERLOAD, KL_QUOTA, KL_AUTH, KL_MODEL};
    configure(POOL(4));
    for (int key = 0; key < 4; key++) {
        struct job *refused = ask_on(key), *served = ask_on(key);
        refuse(refused, kinds[key]);
        finish(served);
        assert_int_equal(key_view(key).rest_ms, (key ? 1800 : 15) * SECOND);
        assert_int_equal(key_view(key).strikes, 0);
    }
}

RIG_TEST(a_caller_that_leaves_frees_the_lane_with_no_strike) {
    configure(POOL(1, .lanes = 1));
    struct job *first = ask(), *second = ask();
    cancel(first);
    assert_int_equal(second->key, 0);
    assert_rest(0, "ready", 0, 0);
}

RIG_TEST(a_refusal_may_move_the_request_and_spare_the_key) {
    configure(POOL(2));
    assert_int_equal(refuse(ask(), KL_MODEL, .no_rest = true)->key, 1);
    assert_rest(0, "ready", 0, 0);
}

RIG_TEST(a_key_that_fails_as_the_last_choice_is_kept_away_for_longer_each_time) {
    configure(POOL(1));
    const int64_t away_ms[] = {0, 500, 1000, 2000, 4000, 8000, 16000, 16000};
    struct job *job = ask(.conversation = 1);
    for (size_t at = 0; at < COUNT_OF(away_ms); at++) {
        refuse(job, KL_OVERLOAD);
        job = ask(.conversation = 1);
        assert_int_equal(wait_of(job), away_ms[at]);
    }
}

RIG_TEST(while_every_key_is_spent_one_request_a_minute_is_a_trial) {
    configure(POOL(3), POOL(1));
    command(1, KL_DISABLE);
    refuse_on(0, KL_QUOTA);
    refuse_on(2, KL_AUTH);
    refuse_on(P2, KL_AUTH);
    const int tried[] = {0, P2, 2, P2, 0};
    for (size_t at = 0; at < COUNT_OF(tried); at++) {
        pass(MINUTE - 1);
        assert_int_equal(probe(), ENDED);
        pass(1);
        struct job *trial = ask();
        assert_int_equal(trial->key, tried[at]);
        assert_int_equal(probe(), ENDED);
        assert_exit(refuse(trial, tried[at] ? KL_AUTH : KL_QUOTA), "provider_quota_exhausted");
    }
}

RIG_TEST(a_trial_of_a_spent_key_is_not_for_a_pinned_request_or_a_retry) {
    configure(POOL(3));
    struct job *retry = ask();
    for (int key = 0; key < 3; key++)
        refuse_on(key, KL_QUOTA);
    pass(MINUTE);
    assert_int_equal(refuse(retry, KL_RATE)->key, ENDED);
    assert_int_equal(ask_on(2)->key, ENDED);
    assert_int_equal(ask()->key, 0);
}

RIG_TEST(a_trial_that_is_served_reopens_its_key) {
    configure(POOL(2));
    refuse(refuse(ask(), KL_QUOTA), KL_QUOTA);
    assert_false(totals().able_to_serve);
    pass(MINUTE);
    output(ask());
    assert_rest(0, "ready", 0, 0);
    assert_rest(1, "quota", 1740 * SECOND, 0);
    assert_true(totals().able_to_serve);
}

RIG_TEST(no_spent_key_is_tried_while_another_is_sound_or_it_has_a_call) {
    configure(POOL(1), POOL(1, .lanes = 1));
    struct job *old = ask_on(0), *other = ask_on(P2);
    refuse_on(0, KL_QUOTA);
    refuse(other, KL_MODEL);
    pass(MINUTE);
    assert_int_equal(probe(), ENDED);
    cancel(old);
    command(P2, KL_RESET);
    ask();
    assert_int_equal(probe(), WAITING);
}

int main(void) {
    return rig_run_tests();
}
