// A key's pace: as configured, as headers state it, and as learned from refusals.
#include "scheduler_limits.h"

static int pace(void) {
    return key_view(0).requests_per_minute;
}

// Serves calls for as long as they start at once, and returns how many.
static int serve_all(void) {
    for (int calls = 0; calls < 1000; calls++) {
        struct job *job = ask();
        if (job->key == WAITING) {
            cancel(job);
            return calls;
        }
        finish(job);
    }
    return 1000;
}

// ---- A configured pace ----

RIG_TEST(requests_per_minute_are_obeyed_over_all_models_of_a_key) {
    configure(POOL(1, .requests_per_minute = 3, .models = NAMES("other")));
    finish(ask(.model = "other"));
    pass(9600);
    assert_int_equal(serve_all(), 2);
    struct job *job = ask();
    assert_int_equal(wait_of(job), 61440 - 9600);
    finish(job);
    assert_int_equal(wait_of(ask()), 9600);
    assert_int_equal(pace(), 3);
}

// ---- A learned pace ----

static void hit_limit(int calls) {
    serve(calls);
    refuse_rate(ask());
}

// Two refusals, a minute apart, at the same count.
static void learn_pace(int calls) {
    hit_limit(calls);
    assert_int_equal(pace(), 0);
    pass(61440);
    hit_limit(calls);
    assert_int_equal(pace(), calls);
}

RIG_TEST(a_pace_is_kept_once_two_refusals_agree_and_then_put_to_the_test) {
    configure(POOL(1));
    learn_pace(10);
    pass(61440);
    assert_int_equal(serve_all(), 10);
    struct job *test = ask();
    assert_int_equal(wait_of(test), 2 * MINUTE - 61440);
    finish(test);
    test = ask();
    assert_int_equal(wait_of(test), SECOND);
    assert_int_equal(pace(), 10);
}

RIG_TEST(a_pace_that_passes_its_test_is_kept_for_four_minutes) {
    configure(POOL(1));
    learn_pace(10);
    for (int round = 0; round < 2; round++) {
        pass(4 * MINUTE);
        serve(10);
        struct job *test = ask();
        wait_of(test);
        refuse_rate(test);
        pass(4 * MINUTE - 5 * SECOND);
        assert_int_equal(serve_all(), 10);
        assert_int_equal(wait_of(ask()), 5 * SECOND);
        finish(rig.jobs);
    }
}

RIG_TEST(refusals_agree_if_they_are_within_an_eighth) {
    const int second[][2] = {{48, 0}, {49, 49}, {63, 63}, {64, 0}};
    for (size_t at = 0; at < COUNT_OF(second); at++) {
        rig_restart();
        configure(POOL(1));
        hit_limit(56);
        pass(61440);
        hit_limit(second[at][0]);
        assert_int_equal(pace(), second[at][1]);
    }
}

RIG_TEST(a_pace_that_is_passed_by_half_is_dropped) {
    configure(POOL(1));
    learn_pace(10);
    pass(2 * MINUTE);
    for (int call = 1; call <= 17; call++) {
        assert_int_equal(pace(), 10);
        wait_of(ask());
        finish(rig.jobs);
    }
    assert_int_equal(pace(), 0);
    assert_int_equal(serve_all(), 1000);
}

// After a pause, a learned pace of 10 is under test, and so many calls have been served.
static void pass_a_pace_of_ten(int calls) {
    configure(POOL(1, .lanes = 9));
    learn_pace(10);
    pass(2 * MINUTE);
    while (calls--) {
        wait_of(ask());
        finish(rig.jobs);
    }
}

static struct job *start_in_turn(void) {
    struct job *job = ask();
    wait_of(job);
    return job;
}

RIG_TEST(calls_that_are_not_answered_yet_do_not_disprove_a_pace) {
    pass_a_pace_of_ten(15);
    struct job *served = start_in_turn();
    start_in_turn();
    finish(served);
    assert_int_equal(pace(), 10);
}

RIG_TEST(calls_that_are_not_answered_yet_do_not_raise_a_pace) {
    for (int served = 9; served <= 11; served++) {
        rig_restart();
        pass_a_pace_of_ten(served);
        struct job *first = start_in_turn();
        start_in_turn();
        start_in_turn();
        refuse_rate(first);
        assert_int_equal(pace(), MAX(served, 10));
        assert_int_equal(lanes(), 9);
    }
}

RIG_TEST(a_refusal_as_the_test_begins_keeps_the_pace_for_longer) {
    pass_a_pace_of_ten(9);
    refuse_rate(ask());
    pass(3 * MINUTE);
    assert_int_equal(serve_all(), 9);
    assert_int_equal(wait_of(ask()), MINUTE);
}

RIG_TEST(a_pace_that_a_burst_brings_down_to_nothing_is_dropped) {
    configure(POOL(1));
    learn_pace(1);
    pass(4 * MINUTE);
    finish(ask());
    struct job *first = start_in_turn(), *second = start_in_turn();
    refuse_rate(first);
    pass(2 * MINUTE);
    refuse_rate(second);
    assert_int_equal(pace(), 0);
    pass(MINUTE);
    assert_int_equal(serve_all(), 1000);
}

RIG_TEST(a_pace_that_has_fallen_is_learned_anew) {
    configure(POOL(1));
    learn_pace(40);
    pass(61440);
    learn_pace(20);
}

RIG_TEST(a_refusal_while_a_pace_is_kept_does_not_prolong_it) {
    configure(POOL(1));
    learn_pace(16);
    pass(61440);
    hit_limit(15);
    assert_int_equal(wait_of(ask()), 2 * MINUTE - 61440);
}

RIG_TEST(refusals_with_no_call_accepted_between_teach_nothing) {
    configure(POOL(1));
    hit_limit(10);
    pass(15 * SECOND);
    hit_limit(0);
    assert_int_equal(pace(), 0);
}

RIG_TEST(a_refusal_at_the_pace_is_not_put_down_to_lanes) {
    configure(POOL(1, .lanes = 4));
    learn_pace(20);
    pass(61440);
    serve(17);
    struct job *served = ask(), *first = ask(), *second = ask();
    refuse_rate(first);
    assert_int_equal(pace(), 19);
    refuse_rate(second);
    assert_int_equal(pace(), 18);
    finish(served);
    assert_int_equal(lanes(), 4);
    assert_int_equal(key_view(0).state, KL_KEY_RESTING);
}

RIG_TEST(a_refusal_far_from_the_pace_is_put_down_to_lanes) {
    configure(POOL(1, .lanes = 4));
    learn_pace(20);
    pass(61440);
    ask_many(2);
    refuse_rate(ask());
    assert_int_equal(lanes(), 2);
    assert_int_equal(pace(), 20);
}

RIG_TEST(lanes_that_a_pace_had_lowered_are_raised_again_at_once) {
    configure(POOL(1));
    struct job *first = ask();
    refuse_rate(ask());
    finish(first);
    hit_limit(3);
    struct job *job = ask(), *raised = ask();
    assert_int_equal(wait_of(job), 15 * SECOND);
    assert_int_equal(raised->key, 0);
    refuse_rate(raised);
    assert_int_equal(fail_raise(&job, 16), 8 * SECOND);
}

RIG_TEST(a_limit_by_the_clocks_minute_is_learned_from_the_runs_between_refusals) {
    configure(POOL(1));
    hit_limit(20);
    pass(15 * SECOND);
    hit_limit(20);
    assert_int_equal(pace(), 20);
}

RIG_TEST(a_run_that_agrees_with_the_last_one_stands_for_the_count) {
    configure(POOL(1));
    hit_limit(4);
    pass(15 * SECOND);
    hit_limit(20); // With 24 in the minute.
    pass(50 * SECOND);
    hit_limit(20); // With 40.
    assert_int_equal(pace(), 0);
    pass(50 * SECOND);
    hit_limit(20);
    assert_int_equal(pace(), 20);
}

RIG_TEST(a_run_that_is_under_half_the_count_or_like_no_other_does_not) {
    const int runs[][2] = {{20, 19}, {20, 30}};
    for (size_t at = 0; at < COUNT_OF(runs); at++) {
        rig_restart();
        configure(POOL(1));
        hit_limit(runs[at][0]);
        pass(15 * SECOND);
        hit_limit(runs[at][1]);
        assert_int_equal(pace(), 0);
        pass(2 * MINUTE);
        hit_limit(runs[at][0] + runs[at][1]);
        assert_int_equal(pace(), runs[at][0] + runs[at][1]);
    }
}

RIG_TEST(the_lower_of_a_configured_and_a_learned_pace_holds) {
    configure(POOL(1, .requests_per_minute = 30));
    hit_limit(10);
    pass(61440);
    hit_limit(10);
    assert_int_equal(pace(), 10);
    configure(POOL(1, .requests_per_minute = 4));
    assert_int_equal(pace(), 4);
    pass(61440);
    assert_int_equal(serve_all(), 4);
}

RIG_TEST(with_failover_off_no_pace_is_learned) {
    rig.options.failover = false;
    configure(POOL(1));
    for (int minute = 0; minute < 3; minute++, pass(61440))
        hit_limit(10);
    assert_int_equal(pace(), 0);
}

// ---- Headers ----

static struct job *state_limits(struct job *job, struct kl_limits limits) {
    kl_report_limits(rig.scheduler, job->ticket, &limits, rig.now);
    drain();
    return job;
}

static struct job *state_requests(struct job *job, int limit, int remaining, int reset_ms) {
    return state_limits(job, (struct kl_limits){limit, remaining, reset_ms, -1, -1});
}

static void serve_stating_tokens(int remaining, int reset_ms) {
    finish(state_limits(ask(), (struct kl_limits){-1, -1, -1, remaining, reset_ms}));
}

RIG_TEST(stated_requests_stop_calls_before_the_refusal_and_refill_at_the_reset) {
    for (int limit = 1; limit <= 5; limit += 4) {
        rig_restart();
        configure(POOL(1));
        finish(state_requests(ask(), limit, 3, 7 * SECOND));
        assert_int_equal(serve_all(), 3);
        pass(7 * SECOND - 1);
        assert_int_equal(serve_all(), 0);
        pass(1);
        assert_int_equal(serve_all(), limit);
        pass(MINUTE - 1);
        assert_int_equal(serve_all(), 0);
        pass(1);
        assert_int_equal(serve_all(), 1000);
    }
}

RIG_TEST(an_allowance_lasts_until_its_reset_and_at_most_a_minute) {
    const int resets[][2] = {{0, 0}, {1, 1}, {-1, MINUTE}, {9 * MINUTE, MINUTE}};
    for (size_t at = 0; at < COUNT_OF(resets); at++) {
        rig_restart();
        configure(POOL(1));
        finish(state_requests(ask(), 0, 0, resets[at][0]));
        assert_int_equal(wait_of(ask()), resets[at][1]);
        assert_int_equal(serve_all(), 1000);
    }
}

RIG_TEST(calls_that_are_not_answered_yet_come_off_the_stated_figure) {
    configure(POOL(1, .lanes = 9));
    cancel(ask());
    output(ask());
    state_limits(ask(), KL_NO_LIMITS);
    ask_many(2);
    state_requests(ask(), -1, 5, MINUTE);
    assert_int_equal(serve_all(), 3);
}

RIG_TEST(newer_headers_wake_a_waiter) {
    configure(POOL(1, .lanes = 3));
    struct job *first = ask(), *second = ask();
    state_requests(first, -1, 0, MINUTE);
    struct job *waiter = ask();
    assert_int_equal(waiter->key, WAITING);
    state_requests(second, -1, 1, MINUTE);
    assert_int_equal(waiter->key, 0);
}

RIG_TEST(stated_tokens_are_counted_in_calls_of_the_last_size) {
    configure(POOL(1));
    serve_stating_tokens(9000, MINUTE);
    serve_stating_tokens(7000, MINUTE);
    serve_stating_tokens(7000, MINUTE);
    serve_stating_tokens(9999, 8 * SECOND);
    assert_int_equal(serve_all(), 4);
    pass(8 * SECOND);
    serve_stating_tokens(0, 3 * SECOND);
    assert_int_equal(wait_of(ask()), 3 * SECOND);
}

RIG_TEST(before_a_calls_size_is_known_any_token_allows_a_call) {
    configure(POOL(1));
    serve_stating_tokens(3, MINUTE);
    assert_int_equal(serve_all(), 3);
}

RIG_TEST(with_failover_off_headers_hold_nothing_back) {
    rig.options.failover = false;
    configure(POOL(1));
    finish(state_requests(ask(), 5, 0, MINUTE));
    assert_int_equal(probe(), 0);
}

int main(void) {
    return rig_run_tests();
}
