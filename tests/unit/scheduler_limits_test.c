// A key's lanes and pace: as configured, as headers state them, and as learned from refusals.
#include "scheduler_rig.h"

static int lanes(void) {
    return key_view(0).lanes;
}

static int pace(void) {
    return key_view(0).requests_per_minute;
}

// One after another, each without waiting.
static void serve(int calls) {
    while (calls--)
        finish(ask());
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

static void refuse_rate(struct job *job) {
    cancel(refuse(job, KL_RATE));
}

// ---- Lanes ----

RIG_TEST(a_rate_refusal_beside_other_calls_lowers_the_lanes_until_one_of_them_ends) {
    configure(POOL(1, .lanes = 5));
    struct job *first = ask(), *second = ask();
    refuse_rate(ask());
    assert_int_equal(lanes(), 2);
    assert_int_equal(key_view(0).state, KL_KEY_RESTING);
    struct job *waiter = ask();
    cancel(second);
    assert_int_equal(waiter->key, WAITING);
    finish(first);
    assert_int_equal(waiter->key, 0);
    assert_int_equal(waiter->action.lanes, 2);
    assert_int_equal(key_view(0).state, KL_KEY_READY);
}

RIG_TEST(a_rate_refusal_alone_or_with_a_stated_wait_rests_in_full) {
    configure(POOL(1));
    refuse_on(0, KL_RATE);
    assert_int_equal(lanes(), 2);
    assert_int_equal(wait_of(ask()), 15 * SECOND);
    struct job *other = rig.jobs;
    refuse_on(0, KL_RATE, .wait_ms = 9 * SECOND);
    finish(other);
    assert_int_equal(lanes(), 1);
    assert_int_equal(key_view(0).rest_ms, 9 * SECOND);
}

RIG_TEST(a_request_is_not_lost_to_one_lane_too_many) {
    configure(POOL(1));
    struct job *first = ask(), *second = refuse(ask(), KL_RATE);
    assert_int_equal(second->key, WAITING);
    finish(first);
    assert_int_equal(second->key, 0);
    assert_exit(refuse(second, KL_RATE), "provider_overloaded");
}

RIG_TEST(a_request_does_not_return_to_a_crowded_key_that_has_since_refused_another) {
    for (enum kl_kind kind = KL_RATE; kind <= KL_OVERLOAD; kind++) {
        rig_restart();
        configure(POOL(2));
        struct job *job = ask(), *first = ask_on(0);
        assert_int_equal(refuse(job, KL_RATE)->key, 1);
        finish(first);
        refuse_on(0, kind);
        assert_int_equal(refuse(job, KL_QUOTA)->key, ENDED);
    }
}

RIG_TEST(calls_that_were_cancelled_meanwhile_do_not_count_as_carried) {
    configure(POOL(1, .lanes = 9));
    serve(3);
    struct job *gone = ask();
    ask_many(2);
    struct job *refused = ask();
    cancel(gone);
    refuse_rate(refused);
    assert_int_equal(lanes(), 2);
}

RIG_TEST(a_call_that_started_just_before_the_refusal_ends_its_rest) {
    configure(POOL(1));
    struct job *refused = ask(), *last = ask();
    refuse(refused, KL_RATE);
    finish(last);
    assert_int_equal(refused->key, 0);
}

RIG_TEST(a_call_that_ended_while_the_refusal_travelled_still_counts) {
    for (int wait_ms = 0; wait_ms <= 1; wait_ms++) {
        rig_restart();
        configure(POOL(1, .lanes = 9));
        serve(3);
        struct job *first = ask(), *second = ask(), *refused = ask();
        finish(first);
        finish(second);
        serve(2);
        refuse(refused, KL_RATE, .wait_ms = wait_ms);
        assert_int_equal(lanes(), 2);
        assert_int_equal(key_view(0).rest_ms, wait_ms);
    }
}

RIG_TEST(calls_that_started_after_the_refused_one_count_too) {
    configure(POOL(1, .lanes = 9));
    struct job *refused = ask();
    ask_many(4);
    refuse_rate(refused);
    assert_int_equal(lanes(), 4);
}

RIG_TEST(a_burst_of_refusals_leaves_the_lanes_at_what_was_carried) {
    configure(POOL(1, .lanes = 9));
    ask_many(3);
    struct job *refused[] = {ask(), ask(), ask()};
    for (int at = 2; at >= 0; at--)
        refuse_rate(refused[at]);
    assert_int_equal(lanes(), 3);
    assert_int_equal(key_view(0).strikes, 1);
}

RIG_TEST(within_a_burst_one_lane_too_many_replaces_only_a_guessed_overload_rest) {
    const struct kl_result first[] = {{KL_OVERLOAD}, {KL_OVERLOAD, 9000}, {KL_MODEL}};
    const int64_t left_ms[] = {0, 9000, 1800000};
    for (size_t at = 0; at < COUNT_OF(first); at++) {
        rig_restart();
        configure(POOL(1, .lanes = 3));
        struct job *served = ask(), *crowded = ask();
        cancel(rig_report(ask(), first[at]));
        refuse_rate(crowded);
        finish(served);
        assert_int_equal(key_view(0).rest_ms, left_ms[at]);
    }
}

RIG_TEST(a_limit_that_has_fallen_far_is_found_in_few_refusals) {
    configure(POOL(1, .lanes = 40));
    struct job *calls[40];
    for (int at = 0; at < 40; at++)
        calls[at] = ask();
    refuse_rate(calls[39]);
    int running = 39;
    const int found[] = {39, 37, 33, 25, 9, 1};
    for (size_t at = 0; at + 1 < COUNT_OF(found); at++) {
        assert_int_equal(lanes(), found[at]);
        while (running >= lanes())
            finish(calls[--running]);
        refuse_rate(ask());
    }
    assert_int_equal(lanes(), 1);
}

RIG_TEST(one_key_that_carries_200_calls_gets_there_within_seconds) {
    configure(POOL(1));
    ask_many(200);
    const int steps[] = {2, 3, 4, 6, 9, 13, 19, 28, 42, 63, 94, 141};
    for (size_t at = 0; at < COUNT_OF(steps); at++) {
        pass(249);
        assert_int_equal(totals().in_flight, steps[at]);
        pass(1);
    }
    assert_int_equal(totals().in_flight, 200);
}

RIG_TEST(lanes_are_not_raised_while_another_key_has_one_free_or_for_a_retry) {
    configure(POOL(2));
    ask_on(0);
    ask_on(0);
    pass(SECOND);
    struct job *job = ask();
    assert_int_equal(job->key, 1);
    refuse(job, KL_QUOTA);
    pass(SECOND);
    assert_int_equal(job->key, WAITING);
    assert_int_equal(ask()->key, 0);
}

RIG_TEST(lanes_are_raised_up_to_the_cap_and_no_further) {
    configure(POOL(1, .lanes = 7));
    struct job *first = ask();
    refuse_rate(ask());
    finish(first);
    ask_many(20);
    pass(MINUTE);
    assert_int_equal(totals().in_flight, 1);
    pass(3 * MINUTE - 1);
    ask_many(20);
    pass(MINUTE);
    assert_int_equal(totals().in_flight, 7);
    assert_int_equal(lanes(), 7);
}

// With one call running on a key that carries one, asks until a second starts, and refuses it.
// Returns how long that took, in which `calls` were served first.
static int64_t fail_raise(struct job **running, int calls) {
    finish(*running);
    serve(calls - 1);
    *running = ask();
    struct job *test = ask();
    int64_t waited_ms = wait_of(test);
    refuse_rate(test);
    return waited_ms;
}

RIG_TEST(a_raise_that_failed_is_tried_again_ever_more_rarely) {
    configure(POOL(1));
    serve(1);
    struct job *running = ask();
    refuse_rate(ask());
    assert_int_equal(fail_raise(&running, 1), 8 * SECOND);
    assert_int_equal(fail_raise(&running, 32), 16 * SECOND);
    assert_int_equal(fail_raise(&running, 32), 32 * SECOND);
    assert_int_equal(fail_raise(&running, 32), 64 * SECOND);
    assert_int_equal(fail_raise(&running, 40), 64 * SECOND);
    assert_int_equal(fail_raise(&running, 31), 240 * SECOND);
}

RIG_TEST(a_first_guess_that_failed_is_paid_for_by_16_calls) {
    for (int calls = 15; calls <= 16; calls++) {
        rig_restart();
        configure(POOL(1));
        struct job *running = ask();
        refuse_rate(ask());
        assert_int_equal(fail_raise(&running, calls), (calls == 16 ? 8 : 240) * SECOND);
    }
}

RIG_TEST(a_call_pays_for_a_failed_raise_once_however_often_it_gives_output) {
    configure(POOL(1));
    serve(1);
    struct job *running = ask();
    refuse_rate(ask());
    fail_raise(&running, 1);
    assert_int_equal(fail_raise(&running, 31), 240 * SECOND);
    output(output(running));
    assert_int_equal(fail_raise(&running, 31), 240 * SECOND);
}

RIG_TEST(a_raise_that_holds_starts_the_delays_and_the_steps_afresh) {
    configure(POOL(1, .lanes = 99));
    serve(1);
    struct job *first = ask();
    ask_many(19);
    refuse_rate(ask());
    finish(first);
    ask();
    struct job *test = ask();
    assert_int_equal(wait_of(test), 8 * SECOND);
    output(test);
    assert_int_equal(lanes(), 21);
    struct job *next = ask();
    assert_int_equal(wait_of(next), 250);
    assert_int_equal(lanes(), 23);
    refuse_rate(next);
    finish(test);
    serve(16);
    ask();
    assert_int_equal(wait_of(ask()), 8 * SECOND);
    assert_int_equal(lanes(), 22);
}

RIG_TEST(slow_refusals_make_raises_wait_longer) {
    const int64_t cases[][3] = {{400, 400, 800}, {400, 1200, 1000}, {5000, 5000, 2000}};
    for (size_t at = 0; at < COUNT_OF(cases); at++) {
        rig_restart();
        configure(POOL(3));
        for (int key = 0; key < 2; key++) {
            struct job *slow = ask_on(key);
            pass(cases[at][key]);
            refuse(slow, KL_RATE);
        }
        ask_many(2);
        assert_int_equal(wait_of(ask()), cases[at][2]);
    }
}

RIG_TEST(learned_lanes_belong_to_a_model_and_the_cap_to_the_key) {
    configure(POOL(1, .lanes = 4, .models = NAMES("other")));
    struct job *first = ask();
    refuse_rate(ask());
    finish(first);
    assert_int_equal(ask(.model = "other")->action.lanes, 4);
    assert_int_equal(ask()->action.lanes, 2);
    assert_int_equal(probe(), WAITING);
    assert_int_equal(ask(.model = "other")->action.lanes, 4);
    assert_int_equal(ask(.model = "other")->key, 0);
    assert_int_equal(probe(.model = "other"), WAITING);
}

RIG_TEST(a_call_of_another_model_may_be_what_crowded_it_out) {
    configure(POOL(1, .models = NAMES("other")));
    struct job *other = ask(.model = "other"), *job = refuse(ask(), KL_RATE);
    finish(other);
    assert_int_equal(job->key, 0);
    assert_int_equal(job->action.lanes, 1);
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
