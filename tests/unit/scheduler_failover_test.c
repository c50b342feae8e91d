// One request's way through keys and pools: the pick, the next key after a refusal, pauses, rounds.
#include "scheduler_rig.h"

#define assert_keys(job, kind, ...)                                                                \
    check_keys(job, kind, (int[]){__VA_ARGS__}, COUNT_OF(((int[]){__VA_ARGS__})))

// The job is on the first key, and moves to each next one as it is refused.
static void check_keys(struct job *job, enum kl_kind kind, const int *keys, size_t count) {
    assert_int_equal(job->key, keys[0]);
    for (size_t at = 1; at < count; at++)
        assert_int_equal(refuse(job, kind)->key, keys[at]);
}

static int64_t pause_after_overload(struct job *job) {
    return wait_of(refuse(job, KL_OVERLOAD));
}

// ---- The pick ----

RIG_TEST(picks_go_round_all_pools) {
    configure(POOL(2), POOL(1), POOL(2));
    const int keys[] = {0, 1, P2, P3, P3 + 1};
    for (int at = 0; at < 15; at++)
        assert_int_equal(probe(), keys[at % 5]);
}

RIG_TEST(the_key_with_the_fewest_calls_is_picked) {
    configure(POOL(2, .lanes = 3), POOL(2, .lanes = 3));
    struct job *jobs[8];
    for (int at = 0; at < 8; at++)
        jobs[at] = ask();
    finish(jobs[1]);
    finish(jobs[2]);
    finish(jobs[6]);
    assert_int_equal(ask()->key, P2);
    assert_int_equal(ask()->key, 1);
    assert_int_equal(ask()->key, P2);
}

RIG_TEST(a_start_names_the_key_the_model_and_the_lanes) {
    configure(POOL(1, .lanes = 1), POOL(2, .number = 5, .model = "other", .lanes = 7));
    ask_many(2);
    struct job *job = ask();
    assert_int_equal(job->action.place.pool, 1);
    assert_int_equal(job->action.place.key, 1);
    assert_int_equal(job->action.place.index, 40001);
    assert_int_equal(job->action.place.identity, identity_of(40001));
    assert_int_equal(job->action.lanes, 7);
    assert_int_equal(job->action.attempts, 1);
    assert_string_equal(job->model, "other");
}

RIG_TEST(every_key_of_the_largest_pool_is_used_in_turn) {
    configure(POOL(KL_MAX_POOL_KEYS, .lanes = 1));
    for (int key = 0; key < KL_MAX_POOL_KEYS; key++)
        assert_int_equal(ask()->key, key);
    assert_int_equal(ask()->key, WAITING);
}

RIG_TEST(keys_with_many_lanes_fill_evenly_and_to_the_last) {
    configure(POOL(2, .lanes = 100));
    ask_many(200);
    assert_int_equal(key_view(0).in_flight, 100);
    assert_int_equal(key_view(1).in_flight, 100);
    assert_int_equal(ask()->key, WAITING);
}

RIG_TEST(a_pinned_request_takes_its_key_and_no_other) {
    configure(POOL(2, .lanes = 1), POOL(2, .lanes = 1));
    struct job *first = ask_on(P2 + 1), *second = ask_on(P2 + 1);
    assert_int_equal(first->key, P2 + 1);
    assert_int_equal(second->key, WAITING);
    finish(first);
    assert_int_equal(second->key, P2 + 1);
    assert_exit(refuse(second, KL_OVERLOAD), "provider_overloaded");
}

// ---- After a refusal ----

RIG_TEST(code_1305_moves_to_another_key_of_the_same_pool) {
    configure(POOL(3), POOL(3));
    struct job *job = ask();
    ask_many(2); // The other pool is idle, and still not preferred.
    assert_int_equal(refuse(job, kl_error_kind(429, 1305))->key, 1);
    assert_int_equal(job->action.attempts, 2);
}

RIG_TEST(three_refusals_of_any_kind_move_to_the_other_pool) {
    const enum kl_kind kinds[] = {KL_RATE, KL_OVERLOAD, KL_QUOTA, KL_AUTH, KL_MODEL};
    for (size_t at = 0; at < COUNT_OF(kinds); at++) {
        rig_restart();
        configure(POOL(5), POOL(5));
        assert_keys(ask(), kinds[at], 0, 1, 2, P2, P2 + 1, P2 + 2);
    }
}

RIG_TEST(a_free_lane_in_another_pool_beats_waiting_for_the_same_pool) {
    configure(POOL(2, .lanes = 1), POOL(1, .lanes = 1));
    struct job *job = ask();
    ask();
    assert_int_equal(refuse(job, KL_OVERLOAD)->key, P2);
}

RIG_TEST(having_left_every_pool_it_goes_on_where_it_met_fewest_refusals) {
    configure(POOL(5), POOL(5));
    assert_keys(ask(), KL_RATE, 0, 1, 2, P2, P2 + 1, P2 + 2, P2 + 3, 3, 4, P2 + 4, ENDED);
}

RIG_TEST(all_keys_tried_ends_as_provider_overloaded) {
    configure(POOL(2), POOL(1));
    struct job *job = ask();
    assert_keys(job, KL_OVERLOAD, 0, 1, P2, ENDED);
    assert_exit(job, "provider_overloaded");
    assert_int_equal(job->action.attempts, 3);
}

RIG_TEST(attempts_are_bounded) {
    configure(POOL(40));
    struct job *job = ask();
    while (job->key != ENDED)
        refuse(job, KL_RATE);
    assert_int_equal(job->action.attempts, KL_MAX_ATTEMPTS);
    assert_exit(job, "provider_overloaded");
}

RIG_TEST(a_candidate_is_tried_on_another_key_than_the_one_that_just_refused) {
    configure(POOL(2, .candidates = NAMES("next")));
    ask_on(0);
    struct job *job = ask();
    assert_keys(job, KL_OVERLOAD, 1, 0, 1);
    assert_string_equal(job->model, "next");
    assert_keys(job, KL_OVERLOAD, 1, 0, ENDED);
}

RIG_TEST(the_same_key_follows_itself_only_when_no_other_could_serve) {
    configure(POOL(1, .candidates = NAMES("next")));
    struct job *job = ask();
    assert_keys(job, KL_OVERLOAD, 0, 0);
    assert_string_equal(job->model, "next");

    rig_restart();
    configure(POOL(1, .candidates = NAMES("next")), POOL(1, .lanes = 1));
    job = ask();
    struct job *other = ask();
    assert_int_equal(refuse(job, KL_OVERLOAD)->key, WAITING);
    finish(other);
    assert_keys(job, KL_OVERLOAD, P2, 0, ENDED);
}

RIG_TEST(another_keys_trial_beats_the_same_keys) {
    configure(POOL(1, .candidates = NAMES("next")), POOL(1, .model = "two"));
    for (int time = 0; time < 2; time++)
        refuse(ask(.model = "next"), KL_OVERLOAD);
    pass(10);
    for (int time = 0; time < 2; time++)
        refuse(ask(.model = "two"), KL_OVERLOAD);
    struct job *job = ask();
    pass(SECOND);
    assert_int_equal(refuse(job, KL_RATE)->key, P2);
}

RIG_TEST(the_same_key_beats_a_higher_tier) {
    configure(POOL(1, .candidates = NAMES("next")), POOL(1, .tier = 2));
    assert_keys(ask(), KL_OVERLOAD, 0, 0, P2, ENDED);
}

RIG_TEST(a_call_that_may_be_billed_is_replayed_three_times) {
    configure(POOL(3), POOL(3));
    struct job *job = ask();
    for (int replay = 1; replay <= 3; replay++)
        assert_true(refuse(job, KL_OVERLOAD, .maybe_billed = true)->key >= 0);
    assert_exit(refuse(job, KL_OVERLOAD, .maybe_billed = true), "provider_overloaded");
}

RIG_TEST(with_failover_off_there_is_one_attempt_and_no_rest) {
    const char *exits[] = {
        "finished",     "provider_overloaded", "provider_overloaded", "provider_quota_exhausted",
        "keys_invalid", "model_unavailable",   "context_too_long",    "request_rejected"};
    rig.options.failover = false;
    configure(POOL(2));
    for (int kind = 0; kind < KL_KIND_COUNT; kind++) {
        assert_exit(refuse(ask(), (enum kl_kind)kind), exits[kind]);
        assert_int_equal(key_view(kind % 2).state, KL_KEY_READY);
    }
    rig.options.failover = true;
    configure(POOL(2));
    assert_int_equal(key_view(0).rest_ms + key_view(1).rest_ms, 0);
}

// ---- An unexplained 403 ----

RIG_TEST(an_unexplained_403_from_three_keys_is_the_requests_fault) {
    configure(POOL(4));
    struct job *job = ask();
    for (int key = 0; key < 3; key++)
        refuse(job, KL_AUTH, .unexplained = true);
    assert_exit(job, "request_rejected");
    for (int key = 0; key < 3; key++)
        assert_int_equal(key_view(key).state, KL_KEY_READY);
}

RIG_TEST(an_unexplained_403_closes_its_key_once_another_serves) {
    configure(POOL(4));
    struct job *job = refuse(ask(), KL_AUTH, .unexplained = true);
    refuse(job, KL_RATE, .unexplained = true);
    refuse(job, KL_AUTH, .unexplained = true);
    assert_int_equal(key_view(0).state, KL_KEY_READY);
    output(job);
    assert_int_equal(key_view(0).state, KL_KEY_INVALID);
    assert_int_equal(key_view(1).state, KL_KEY_RESTING);
    assert_int_equal(key_view(2).state, KL_KEY_INVALID);
    assert_int_equal(probe(), 3);
}

RIG_TEST(an_unexplained_403_from_every_key_of_a_small_pool_closes_them) {
    configure(POOL(2, .candidates = NAMES("next")));
    struct job *job = ask();
    while (job->key != ENDED)
        refuse(job, KL_AUTH, .unexplained = true);
    assert_exit(job, "keys_invalid");
    assert_int_equal(key_view(1).state, KL_KEY_INVALID);
}

// ---- Pauses ----

RIG_TEST(pauses_double_so_that_the_attempts_outlast_minutes) {
    configure(POOL(24), POOL(10));
    struct job *job = ask();
    assert_keys(job, KL_OVERLOAD, 0, 1, 2, P2, P2 + 1, P2 + 2);
    const int64_t pauses[] = {3809, 7619, 15238, 30476, 60952, 121906};
    for (size_t at = 0; at < COUNT_OF(pauses); at++) {
        assert_int_equal(pause_after_overload(job), pauses[at]);
        assert_true(job->key >= 0);
    }
    assert_exit(refuse(job, KL_OVERLOAD), "provider_overloaded");
}

RIG_TEST(few_attempts_do_not_make_the_first_pauses_long) {
    rig.options.max_attempts = 5;
    configure(POOL(24));
    struct job *job = ask();
    assert_keys(job, KL_OVERLOAD, 0, 1, 2);
    assert_int_equal(pause_after_overload(job), 4 * SECOND);
    assert_int_equal(pause_after_overload(job), 8 * SECOND);
}

RIG_TEST(many_attempts_share_the_waiting_time_among_nine_pauses) {
    rig.options.max_attempts = 100;
    rig.options.wait_ms = 511 * SECOND;
    configure(POOL(200));
    struct job *job = ask();
    assert_keys(job, KL_OVERLOAD, 0, 1, 2);
    for (int pause = 0; pause < 9; pause++)
        assert_int_equal(pause_after_overload(job), SECOND << pause);
    assert_int_equal(pause_after_overload(job), 0);
}

RIG_TEST(a_pause_is_brief_while_others_are_served) {
    configure(POOL(24));
    struct job *job = ask();
    assert_keys(job, KL_OVERLOAD, 0, 1, 2);
    finish(ask());
    assert_int_equal(pause_after_overload(job), 250);
    assert_int_equal(pause_after_overload(job), 500);
}

RIG_TEST(brief_pauses_stop_growing) {
    rig.options.max_attempts = 100;
    rig.options.wait_ms = 60 * MINUTE;
    configure(POOL(200));
    struct job *job = ask();
    assert_keys(job, KL_OVERLOAD, 0, 1, 2);
    finish(ask());
    for (int pause = 1; pause <= 12; pause++)
        assert_int_equal(pause_after_overload(job), 250 * MIN(pause, 9));
    assert_int_equal(model_view(0, 0).trial_ms, 0);
}

RIG_TEST(later_rounds_count_among_the_keys_left) {
    rig.options.rounds = 2;
    configure(POOL(4));
    struct job *job = ask();
    assert_keys(job, KL_OVERLOAD, 0, 1, 2);
    pass(100 * SECOND);
    assert_int_equal(pause_after_overload(job), 240 * SECOND / 31);
}

RIG_TEST(a_pause_ends_within_a_second_of_another_being_served) {
    rig.options.max_attempts = 5;
    configure(POOL(24));
    struct job *before = ask_on(23), *job = ask();
    assert_keys(job, KL_OVERLOAD, 0, 1, 2, WAITING);
    finish(before); // It began before the trouble, and proves nothing.
    pass(1300);
    finish(ask());
    assert_int_equal(wait_of(job), 950);
}

RIG_TEST(with_few_keys_left_pauses_grow_with_the_outage) {
    configure(POOL(6));
    struct job *job = ask();
    assert_keys(job, KL_OVERLOAD, 0, 1, 2);
    pass(3 * SECOND);
    assert_int_equal(pause_after_overload(job), 6 * SECOND);
    assert_int_equal(pause_after_overload(job), 18 * SECOND);
    pass(100 * SECOND);
    assert_int_equal(pause_after_overload(job), (240 - 24) * SECOND);
}

RIG_TEST(small_pools_spare_their_last_keys_once_an_outage_is_more_than_a_burst) {
    for (int more_ms = 0; more_ms <= 1; more_ms++) {
        rig_restart();
        configure(POOL(3), POOL(2));
        assert_keys(ask(.conversation = 1), KL_OVERLOAD, 0, 1, 2, P2, P2 + 1, ENDED);
        pass(10 * SECOND + more_ms);
        struct job *job = ask(.conversation = 1);
        assert_int_equal(pause_after_overload(job), 0);
        assert_int_equal(pause_after_overload(job), 0);
        assert_int_equal(pause_after_overload(job), more_ms ? 20002 : 0);
    }
}

RIG_TEST(our_own_trouble_pauses_the_request_and_leaves_the_key_alone) {
    configure(POOL(24));
    struct job *job = refuse(ask(), KL_OVERLOAD, .local = true);
    finish(ask());
    assert_int_equal(key_view(0).state, KL_KEY_READY);
    assert_int_equal(wait_of(job), 469);
    assert_int_equal(wait_of(refuse(job, KL_RATE, .local = true)), 939);
    assert_int_equal(pause_after_overload(job), 750);
}

// ---- Resting keys as the last choice ----

RIG_TEST(a_key_that_rests_from_an_overload_is_the_last_choice) {
    configure(POOL(2, .lanes = 2), POOL(1, .lanes = 1));
    refuse_on(0, KL_OVERLOAD);
    for (int lane = 0; lane < 3; lane++)
        assert_int_not_equal(ask()->key, 0);
    assert_int_equal(ask()->key, 0);
    assert_int_equal(output(ask())->key, 0);
    assert_int_equal(key_view(0).state, KL_KEY_READY);
    assert_int_equal(ask()->key, WAITING);
}

RIG_TEST(a_free_lane_anywhere_beats_a_resting_key) {
    configure(POOL(1), POOL(1));
    refuse_on(P2, KL_OVERLOAD);
    assert_int_equal(ask()->key, 0);
    assert_int_equal(ask()->key, 0);
    assert_int_equal(ask()->key, P2);
}

RIG_TEST(a_full_pool_that_it_has_not_left_is_waited_for) {
    configure(POOL(4), POOL(1, .lanes = 1));
    struct job *job = ask(), *other = ask_on(P2);
    assert_keys(job, KL_RATE, 0, 1, 2, WAITING);
    finish(other);
    assert_int_equal(job->key, P2);
}

RIG_TEST(no_other_rest_is_cut_short) {
    const struct kl_result results[] = {
        {KL_OVERLOAD, 9 * SECOND}, {KL_RATE}, {KL_QUOTA}, {KL_AUTH}, {KL_MODEL}};
    for (size_t at = 0; at < COUNT_OF(results); at++) {
        rig_restart();
        configure(POOL(2, .lanes = 1));
        assert_int_equal(rig_report(ask(), results[at])->key, 1);
        assert_int_equal(ask()->key, WAITING);
    }
}

// ---- Rounds ----

RIG_TEST(a_later_round_waits_for_rests_to_end) {
    rig.options.rounds = 3;
    configure(POOL(1));
    struct job *job = ask();
    assert_int_equal(pause_after_overload(job), 15 * SECOND);
    assert_int_equal(wait_of(refuse(job, KL_RATE)), 30 * SECOND);
    assert_exit(refuse(job, KL_OVERLOAD), "provider_overloaded");
    assert_int_equal(job->action.attempts, 3);
}

RIG_TEST(each_round_tries_each_key_once) {
    rig.options.rounds = 2;
    configure(POOL(2));
    struct job *job = refuse(ask(), KL_RATE, .wait_ms = 10);
    assert_int_equal(wait_of(refuse(job, KL_OVERLOAD, .wait_ms = 10)), 10);
    assert_keys(job, KL_RATE, 0, 1, ENDED);
}

RIG_TEST(rounds_do_not_wait_for_what_will_not_return_in_time) {
    rig.options.rounds = 5;
    configure(POOL(1));
    assert_exit(refuse(ask(), KL_QUOTA), "provider_quota_exhausted");
}

RIG_TEST(a_new_round_still_pauses_after_our_own_trouble) {
    rig.options.rounds = 2;
    configure(POOL(1));
    assert_int_equal(wait_of(refuse(ask(), KL_OVERLOAD, .local = true)), 469);
}

RIG_TEST(many_candidates_do_not_keep_a_request_from_a_healthy_pool) {
    for (int tier = 1; tier <= 2; tier++) {
        rig_restart();
        configure(POOL(3, .candidates = NAMES("a", "b", "c")), POOL(1, .tier = tier));
        struct job *job = ask();
        for (int refusals = 0; refusals < 6; refusals++) {
            assert_in_range(job->key, 0, 2);
            refuse(job, KL_OVERLOAD);
        }
        assert_int_equal(job->key, P2);
    }
}

RIG_TEST(a_few_dead_keys_lead_to_no_candidate_and_no_higher_tier) {
    configure(POOL(20, .candidates = NAMES("lesser")), POOL(1, .tier = 2));
    struct job *job = ask();
    for (int refusals = 0; refusals < 6; refusals++) {
        assert_in_range(job->key, 0, 19);
        assert_string_equal(job->model, "m");
        refuse(job, refusals % 2 ? KL_AUTH : KL_QUOTA);
    }
    assert_int_equal(job->key, P2);
}

RIG_TEST(a_quota_that_resets_in_time_is_worth_a_retry) {
    configure(POOL(1));
    struct job *job = refuse(ask(), KL_QUOTA, .wait_ms = 2 * SECOND);
    assert_exit(job, "provider_overloaded");
    assert_int_equal(job->action.retry_after, 1);
    assert_int_equal(wait_of(ask()), 2 * SECOND);
}

RIG_TEST(a_prompt_is_too_long_when_the_larger_pool_is_closed) {
    configure(POOL(1, .context = 10), POOL(1, .context = 100));
    refuse_on(P2, KL_QUOTA);
    assert_exit(refuse(ask(), KL_CONTEXT), "context_too_long");
}

int main(void) {
    return rig_run_tests();
}
