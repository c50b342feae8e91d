// A key's lanes: as configured, and as learned from refusals.
#include "scheduler_limits.h"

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

int main(void) {
    return rig_run_tests();
}
