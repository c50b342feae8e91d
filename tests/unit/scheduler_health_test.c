// A model closes for everyone when the trouble is its own, and reopens by trial.
#include "scheduler_rig.h"

static bool is_closed(void) {
    return model_view(0, 0).closed;
}

static void overload(int key, uint64_t conversation) {
    cancel(refuse(ask_on(key, .conversation = conversation), KL_OVERLOAD));
}

static void close_first_pool(void) {
    for (int key = 0; key < 3; key++)
        overload(key, 0);
    assert_true(is_closed());
}

// Waits until the next trial is due, lets it fail, and returns the time until the one after.
static int64_t fail_trial(void) {
    pass(model_view(0, 0).trial_ms);
    struct job *trial = ask();
    assert_in_range(trial->key, 0, P2 - 1);
    cancel(refuse(trial, KL_OVERLOAD));
    return model_view(0, 0).trial_ms;
}

// ---- Closing ----

RIG_TEST(three_distinct_keys_close_the_model_and_requests_go_to_the_other_pool) {
    configure(POOL(8), POOL(1, .lanes = 9));
    overload(0, 1);
    overload(1, 2);
    overload(0, 3);
    assert_false(is_closed());
    overload(2, 1);
    assert_true(is_closed());
    assert_false(model_view(1, 0).closed);
    for (int call = 0; call < 9; call++)
        assert_int_equal(ask()->key, P2);
    assert_int_equal(ask()->key, WAITING);
}

RIG_TEST(one_prompt_that_fails_everywhere_closes_nothing) {
    configure(POOL(8));
    for (int key = 0; key < 8; key++)
        overload(key, 7);
    assert_false(is_closed());
    overload(0, 8);
    assert_true(is_closed());
}

RIG_TEST(the_keys_and_the_conversations_must_fall_within_ten_seconds) {
    for (int late_ms = 0; late_ms <= 1; late_ms++) {
        rig_restart();
        configure(POOL(8));
        overload(0, 1);
        pass(10 * SECOND + late_ms);
        overload(1, 2);
        overload(2, 3);
        assert_int_equal(is_closed(), !late_ms);

        rig_restart();
        configure(POOL(8));
        overload(0, 1);
        pass(10 * SECOND + late_ms);
        for (int key = 1; key <= 3 && !is_closed(); key++)
            overload(key, 2);
        assert_int_equal(is_closed(), !late_ms);
    }
}

RIG_TEST(a_success_between_overloads_keeps_the_model_open) {
    configure(POOL(8));
    overload(0, 1);
    overload(1, 2);
    output(ask());
    overload(5, 3);
    overload(6, 4);
    assert_false(is_closed());
}

RIG_TEST(other_refusals_do_not_close_a_model) {
    configure(POOL(8));
    for (int key = 0; key < 6; key++)
        refuse_on(key, key % 2 ? KL_RATE : KL_MODEL);
    assert_false(is_closed());
}

RIG_TEST(in_a_smaller_pool_all_its_sound_keys_are_enough) {
    configure(POOL(3));
    refuse_on(2, KL_QUOTA);
    overload(0, 1);
    overload(0, 2);
    assert_false(is_closed());
    overload(1, 2);
    assert_true(is_closed());

    rig_restart();
    configure(POOL(1));
    overload(0, 1);
    overload(0, 2);
    assert_true(is_closed());
}

RIG_TEST(a_key_that_fails_while_others_serve_is_broken_itself) {
    configure(POOL(8));
    for (int strike = 1; strike <= 3; strike++) {
        finish(ask_on(7));
        overload(0, 1);
        overload(1, 2);
        pass(SECOND);
        if (strike < 3)
            continue;
        overload(2, 3);
        overload(3, 4);
        assert_false(is_closed());
    }
    overload(4, 5);
    assert_true(is_closed());
    pass(500);
    finish(ask());
    assert_int_equal(key_view(2).state, KL_KEY_READY);
    assert_int_equal(key_view(0).strikes, 3);
    assert_int_equal(key_view(0).state, KL_KEY_RESTING);

    finish(ask_on(0));
    finish(ask_on(1));
    close_first_pool();
}

RIG_TEST(one_overload_closes_nothing_though_the_clock_has_just_started) {
    rig.now = 0;
    configure(POOL(8));
    overload(0, 1);
    overload(0, 2);
    assert_false(is_closed());
    output(ask());
    for (int key = 1; key <= 3; key++)
        overload(key, 1);
    assert_false(is_closed());
}

RIG_TEST(rate_limits_do_not_make_a_key_broken) {
    configure(POOL(8));
    for (int strike = 0; strike < 3; strike++, pass(1)) {
        finish(ask_on(7));
        refuse_on(0, KL_RATE, .wait_ms = 1);
    }
    finish(ask_on(7));
    close_first_pool();
}

RIG_TEST(a_broken_key_is_kept_away_for_its_own_strikes_through_an_outage) {
    configure(POOL(8));
    for (int strike = 0; strike < 2; strike++) {
        finish(ask_on(7));
        overload(0, 1);
    }
    pass(500);
    overload(1, 2);
    overload(2, 3);
    pass(500);
    finish(ask_on(7)); // This reopens the model, and clears what the outage may explain.
    overload(0, 1);
    struct job *job = ask_on(0);
    assert_int_equal(wait_of(job), SECOND);
}

RIG_TEST(the_keys_of_a_closed_model_are_not_kept_from_its_trials) {
    configure(POOL(1));
    overload(0, 1);
    overload(0, 2);
    for (int trial = 0; trial < 3; trial++) {
        int64_t due_ms = model_view(0, 0).trial_ms;
        struct job *job = ask();
        assert_int_equal(wait_of(job), due_ms);
        refuse(job, KL_OVERLOAD);
    }
}

// ---- Trials ----

RIG_TEST(trials_are_single_and_one_that_hangs_does_not_hold_up_the_next) {
    configure(POOL(24));
    close_first_pool();
    struct job *first = ask(), *second = ask(), *third = ask();
    assert_int_equal(wait_of(first), 500);
    assert_int_equal(first->key, 3);
    assert_int_equal(wait_of(second), 500);
    assert_int_equal(second->key, 4);
    assert_int_equal(third->key, WAITING);
    output(first);
    assert_false(is_closed());
    assert_true(third->key >= 0);
}

RIG_TEST(trials_grow_apart_with_the_outage_up_to_a_cap) {
    configure(POOL(24));
    close_first_pool();
    assert_int_equal(fail_trial(), 500);
    pass(39500);
    assert_int_equal(fail_trial(), 5 * SECOND);
    assert_int_equal(fail_trial(), 5625);
    pass(200 * SECOND);
    assert_int_equal(fail_trial(), 10 * SECOND);
}

RIG_TEST(an_outage_that_nobody_met_for_four_minutes_counts_from_its_next_trial) {
    for (int early_ms = 0; early_ms <= 1; early_ms++) {
        rig_restart();
        configure(POOL(24));
        close_first_pool();
        pass(240 * SECOND - early_ms);
        assert_int_equal(fail_trial(), early_ms ? 10 * SECOND : 500);
    }
}

RIG_TEST(trials_are_rarer_while_other_models_serve) {
    configure(POOL(24), POOL(1, .lanes = 1));
    close_first_pool();
    assert_int_equal(fail_trial(), 1500);
    ask();
    struct job *first = ask(), *second = ask();
    assert_int_equal(wait_of(first), 1500);
    assert_int_equal(wait_of(second), 1000);
}

RIG_TEST(trials_are_rarer_where_there_are_few_attempts_to_spend) {
    rig.options.rounds = 2;
    configure(POOL(4));
    close_first_pool();
    pass(16 * SECOND);
    assert_int_equal(fail_trial(), 4 * SECOND);
    pass(200 * SECOND);
    assert_int_equal(fail_trial(), 54 * SECOND);
    assert_int_equal(fail_trial(), MINUTE);
    struct job *first = ask(), *second = ask();
    assert_int_equal(wait_of(first), MINUTE);
    assert_int_equal(wait_of(second), 10 * SECOND);
}

RIG_TEST(a_model_that_keeps_closing_by_chance_is_tried_sooner) {
    configure(POOL(24));
    const int64_t closed_ms[] = {1999, 1999, 1999, 2000, 500, 500, 500, 500};
    const int64_t trial_ms[] = {500, 500, 500, 125, 500, 500, 500, 125};
    for (size_t at = 0; at < COUNT_OF(closed_ms); at++) {
        for (int key = 0; key < 3; key++)
            overload(3 * (int)at + key, 0);
        assert_int_equal(model_view(0, 0).trial_ms, trial_ms[at]);
        pass(closed_ms[at]);
        finish(ask());
    }
}

RIG_TEST(a_request_keeps_its_last_attempts_for_when_the_model_is_back) {
    rig.options.max_attempts = 5;
    configure(POOL(24));
    close_first_pool();
    struct job *job = ask();
    wait_of(job);
    assert_int_equal(wait_of(refuse(job, KL_OVERLOAD)), 32 * SECOND);
    assert_int_equal(wait_of(refuse(job, KL_OVERLOAD)), 64 * SECOND);
    refuse(job, KL_OVERLOAD);
    pass(140 * SECOND);
    assert_int_equal(job->key, WAITING);
    output(ask());
    assert_int_equal(wait_of(job), 0);
    assert_int_equal(job->action.attempts, 4);
}

RIG_TEST(a_first_attempt_may_always_be_a_trial) {
    rig.options.max_attempts = 1;
    configure(POOL(24));
    close_first_pool();
    assert_int_equal(wait_of(ask()), 500);
}

RIG_TEST(the_request_that_closes_a_model_pauses_until_anyone_reopens_it) {
    rig.options.max_attempts = 5;
    configure(POOL(24));
    overload(0, 1);
    overload(1, 2);
    struct job *job = refuse(ask(), KL_OVERLOAD);
    assert_int_equal(wait_of(job), 16 * SECOND);
    refuse(job, KL_OVERLOAD);
    pass(5100);
    output(ask());
    assert_int_equal(wait_of(job), 0);
}

RIG_TEST(a_trial_is_not_for_one_with_a_warm_cache_or_a_refusal_behind_it) {
    configure(POOL(8), POOL(2));
    finish(ask_on(P2 + 1, .conversation = 9));
    close_first_pool();
    struct job *refused = ask();
    pass(500);
    assert_int_equal(refuse(refused, KL_RATE)->key, P2 + 1);
    assert_int_equal(ask(.conversation = 9)->key, P2 + 1);
    assert_int_equal(ask()->key, 3);
}

RIG_TEST(a_lower_tier_is_worth_a_warm_cache_and_a_higher_one_is_not_tried) {
    configure(POOL(8), POOL(1, .tier = 2));
    close_first_pool();
    finish(ask(.conversation = 9));
    pass(500);
    assert_int_equal(ask(.conversation = 9)->key, 3);

    rig_restart();
    configure(POOL(8, .tier = 2), POOL(1));
    close_first_pool();
    pass(500);
    assert_int_equal(ask()->key, P2);
}

RIG_TEST(of_two_closed_models_the_lower_tier_or_the_longer_due_is_tried_first) {
    for (int tier = 1; tier <= 2; tier++)
        for (int early = 0; early <= P2; early += P2) {
            rig_restart();
            configure(POOL(1), POOL(1, .tier = tier));
            for (int turn = 0; turn < 4; turn++, pass(10))
                overload(turn < 2 ? early : P2 - early, 0);
            pass(SECOND);
            assert_int_equal(ask()->key, tier == 1 ? early : 0);
        }
    rig_restart();
    configure(POOL(1, .tier = 2), POOL(1));
    for (int turn = 0; turn < 4; turn++)
        overload(turn < 2 ? 0 : P2, 0);
    pass(SECOND);
    assert_int_equal(ask()->key, P2);
}

RIG_TEST(a_trial_needs_a_free_lane) {
    configure(POOL(1));
    overload(0, 1);
    overload(0, 2);
    wait_of(ask());
    wait_of(ask());
    struct job *third = ask();
    pass(MINUTE);
    assert_int_equal(third->key, WAITING);
}

// ---- Reopening ----

RIG_TEST(reopening_lifts_overload_rests_and_strikes_but_no_others) {
    configure(POOL(8));
    refuse_on(6, KL_RATE);
    refuse_on(7, KL_OVERLOAD, .wait_ms = 9 * SECOND);
    overload(0, 0);
    overload(1, 0);
    pass(500);
    output(ask());
    for (int key = 0; key < 8; key++) {
        assert_int_equal(key_view(key).state, key < 6 ? KL_KEY_READY : KL_KEY_RESTING);
        assert_int_equal(key_view(key).strikes, key >= 6);
    }
}

RIG_TEST(overloads_of_calls_from_before_the_reopening_do_not_close_it_again) {
    configure(POOL(8));
    struct job *old[] = {ask_on(5), ask_on(6)};
    close_first_pool();
    struct job *trial = ask(), *last = ask();
    wait_of(last);
    output(trial);
    refuse(old[0], KL_OVERLOAD);
    refuse(old[1], KL_OVERLOAD);
    cancel(refuse(last, KL_OVERLOAD));
    overload(0, 1);
    overload(1, 2);
    assert_false(is_closed());
}

RIG_TEST(refusals_during_an_outage_do_not_make_a_request_leave_the_model_after_it) {
    configure(POOL(8), POOL(1, .tier = 2, .lanes = 1));
    struct job *blocker = ask_on(P2), *job = ask();
    overload(7, 1);
    for (int key = 0; key < 3; key++)
        if (job->key >= 0)
            refuse(job, key < 2 ? KL_RATE : KL_OVERLOAD);
    overload(6, 2);
    assert_true(is_closed());
    pass(500);
    output(ask());
    pass(SECOND);
    assert_in_range(job->key, 0, 7);
    finish(blocker);
}

RIG_TEST(a_caller_that_met_a_closed_model_is_told_to_stay_away_for_a_rest) {
    configure(POOL(1));
    overload(0, 1);
    assert_int_equal(refuse(ask(), KL_OVERLOAD)->action.retry_after, 15);
    rig.options.wait_ms = 0;
    configure(POOL(1));
    assert_exit(ask(), "provider_overloaded");
    assert_int_equal(rig.jobs->action.retry_after, 1);
}

int main(void) {
    return rig_run_tests();
}
