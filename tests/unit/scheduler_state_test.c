// State on its way out and in, lanes shared with other gateways, views and an operator's commands.
#include "scheduler_rig.h"

#include "base/random.h"

#define import(index, ...) import_key((struct kl_key_record){identity_of(index), __VA_ARGS__})

static void import_key(struct kl_key_record record) {
    kl_import_key(rig.scheduler, &record, rig.now);
    drain();
}

static void import_model(struct kl_model_record record) {
    kl_import_model(rig.scheduler, &record, rig.now);
    drain();
}

static struct kl_key_record exported(int key, int number) {
    struct kl_key_record record;
    assert_true(kl_export_key(rig.scheduler, 0, key, number, rig.now, &record));
    return record;
}

static struct kl_notice next_notice(enum kl_notice_type type) {
    struct kl_notice notice;
    assert_true(kl_next_notice(rig.scheduler, rig.now, &notice));
    assert_int_equal(notice.type, type);
    return notice;
}

static int count_notices(void) {
    struct kl_notice notice;
    int count = 0;
    while (kl_next_notice(rig.scheduler, rig.now, &notice))
        count++;
    return count;
}

static void set_elsewhere(int index, int calls) {
    kl_set_elsewhere(rig.scheduler, identity_of(index), calls, rig.now);
    drain();
}

static struct job *lose_lane(struct job *job, int calls) {
    job->key = WAITING;
    kl_report_lane_taken(rig.scheduler, job->ticket, calls, rig.now);
    drain();
    return job;
}

// ---- Notices ----

RIG_TEST(a_rest_is_announced_with_what_is_left_of_it) {
    configure(POOL(2));
    finish(ask());
    assert_int_equal(count_notices(), 0);
    refuse_on(1, KL_RATE, .wait_ms = 9000, .cause = "http 429");
    pass(1000);
    struct kl_notice notice = next_notice(KL_NOTICE_KEY);
    assert_int_equal(notice.place.index, 1);
    assert_int_equal(notice.changes, KL_CHANGE_RESTED | KL_CHANGE_LIMITS);
    assert_int_equal(notice.key.identity, identity_of(1));
    assert_string_equal(notice.key.model, "m");
    assert_int_equal(notice.key.rest_kind, KL_RATE);
    assert_int_equal(notice.key.rest_ms, 8000);
    assert_true(notice.key.rest_stated);
    assert_int_equal(notice.key.strikes, 1);
    assert_string_equal(notice.key.cause, "http 429");
    pass(8000);
    assert_int_equal(exported(1, 1).rest_kind, KL_OK);
    assert_int_equal(count_notices(), 0);
    finish(ask_on(1));
    assert_int_equal(next_notice(KL_NOTICE_KEY).changes, KL_CHANGE_LIMITS);
}

RIG_TEST(changes_to_one_key_merge_into_one_notice) {
    configure(POOL(1));
    refuse_on(0, KL_QUOTA);
    pass(MINUTE);
    output(ask());
    command(0, KL_DISABLE);
    struct kl_notice notice = next_notice(KL_NOTICE_KEY);
    assert_null(notice.key.model);
    assert_int_equal(notice.changes, KL_CHANGE_RESTED | KL_CHANGE_REOPENED | KL_CHANGE_OPERATOR);
    assert_true(notice.key.disabled);
    assert_int_equal(count_notices(), 0);
}

RIG_TEST(a_rest_that_runs_out_is_not_announced_as_reopened) {
    configure(POOL(1));
    refuse_on(0, KL_QUOTA, .wait_ms = 5);
    count_notices();
    pass(5);
    finish(ask());
    assert_int_equal(count_notices(), 0);
}

RIG_TEST(a_lifted_rest_raised_lanes_and_a_dropped_pace_are_announced) {
    configure(POOL(1));
    import(0, "m", KL_OVERLOAD, 9000);
    output(ask());
    assert_int_equal(next_notice(KL_NOTICE_KEY).changes, KL_CHANGE_REOPENED);
    ask();
    wait_of(ask());
    assert_int_equal(next_notice(KL_NOTICE_KEY).changes, KL_CHANGE_LIMITS);
    cancel_all();
    import(0, "m", .requests_per_minute = 1);
    pass(2 * MINUTE);
    while (key_view(0).requests_per_minute) {
        wait_of(ask());
        finish(rig.jobs);
    }
    assert_int_equal(next_notice(KL_NOTICE_KEY).changes, KL_CHANGE_LIMITS);
}

RIG_TEST(a_model_is_announced_as_it_closes_and_reopens) {
    configure(POOL(4));
    for (int key = 0; key < 3; key++) {
        refuse_on(key, KL_OVERLOAD);
        next_notice(KL_NOTICE_KEY);
    }
    pass(100);
    struct kl_notice notice = next_notice(KL_NOTICE_MODEL);
    assert_int_equal(notice.place.index, 2);
    assert_string_equal(notice.model.model, "m");
    assert_true(notice.model.closed);
    assert_int_equal(notice.model.trial_ms, 400);
    pass(400);
    output(ask());
    for (int key = 0; key < 3; key++) {
        notice = next_notice(KL_NOTICE_KEY);
        assert_int_equal(notice.changes, KL_CHANGE_LIMITS);
        assert_false(notice.key.rest_ms || notice.key.strikes);
    }
    notice = next_notice(KL_NOTICE_MODEL);
    assert_int_equal(notice.model.identity, identity_of(3));
    assert_false(notice.model.closed);
    assert_int_equal(notice.model.trial_ms, 0);
    assert_int_equal(model_view(0, 0).trial_ms, 0);
}

RIG_TEST(a_home_is_announced_when_it_moves_and_only_the_latest_are_kept) {
    configure(POOL(2, .models = NAMES("other")));
    finish(ask(.conversation = 7));
    finish(ask(.conversation = 7));
    assert_int_equal(next_notice(KL_NOTICE_HOME).home.identity, identity_of(0));
    finish(ask_on(1, .conversation = 7));
    assert_int_equal(next_notice(KL_NOTICE_HOME).home.identity, identity_of(1));
    finish(ask_on(1, .conversation = 7, .model = "other"));
    assert_int_equal(count_notices(), 1);
    for (uint64_t conversation = 101; conversation <= 1200; conversation++)
        finish(ask(.conversation = conversation));
    assert_int_equal(next_notice(KL_NOTICE_HOME).home.conversation, 1200 - 1023);
    assert_int_equal(count_notices(), 1023);
}

// Gateways of different versions exchange it.
RIG_TEST(the_hash_that_stands_for_a_model_is_fixed) {
    configure(POOL(1, .model = "ab"));
    finish(ask(.conversation = 7));
    assert_true(next_notice(KL_NOTICE_HOME).home.model_hash == mix64(mix64('a') + 'b'));
}

RIG_TEST(nothing_is_announced_of_a_model_that_has_left) {
    configure(POOL(1));
    ask();
    refuse_on(0, KL_OVERLOAD);
    configure(POOL(1, .model = "new"));
    assert_int_equal(count_notices(), 0);
}

RIG_TEST(nothing_is_announced_of_a_key_that_has_left) {
    configure(POOL(2));
    ask_on(1);
    refuse_on(1, KL_OVERLOAD);
    refuse_on(1, KL_AUTH);
    refuse_on(0, KL_OVERLOAD);
    configure(POOL(1));
    assert_int_equal(next_notice(KL_NOTICE_KEY).place.index, 0);
    import(1, NULL, KL_QUOTA, 5000);
    import(1, "m", KL_RATE, 5000);
    set_elsewhere(1, 1);
    kl_count_call_elsewhere(rig.scheduler, identity_of(1), rig.now);
    assert_int_equal(count_notices(), 0);
}

// ---- Imports ----

RIG_TEST(what_is_exported_comes_back_the_same_with_no_notice) {
    const struct kl_key_record records[] = {
        {1, NULL, KL_QUOTA, 9000, true, .disabled = true, .cause = "http 402"},
        {1, "m", KL_RATE, 4000, false, 3, 7, 40, true, "http 402"},
        {1, "other", KL_MODEL, 1, .disabled = true, .cause = "http 402"},
    };
    configure(POOL(1, .models = NAMES("other")));
    for (int number = 0; number < 3; number++)
        import_key(records[number]);
    for (int number = 0; number < 3; number++) {
        struct kl_key_record record = exported(0, number);
        assert_string_equal(number ? record.model : "", number ? records[number].model : "");
        assert_int_equal(record.rest_kind, records[number].rest_kind);
        assert_int_equal(record.rest_ms, records[number].rest_ms);
        assert_int_equal(record.rest_stated, records[number].rest_stated);
        assert_int_equal(record.strikes, records[number].strikes);
        assert_int_equal(record.lanes, records[number].lanes);
        assert_int_equal(record.requests_per_minute, records[number].requests_per_minute);
        assert_true(record.disabled);
        assert_string_equal(record.cause, "http 402");
    }
    struct kl_key_record record;
    assert_false(kl_export_key(rig.scheduler, 0, 0, 3, rig.now, &record));
    assert_int_equal(count_notices(), 0);
}

RIG_TEST(imported_figures_are_brought_into_range) {
    configure(POOL(1));
    import(0, "m", KL_RATE, INT64_MAX, .strikes = INT32_MAX, .lanes = INT32_MAX);
    assert_int_equal(exported(0, 1).rest_ms, 240 * SECOND);
    assert_int_equal(exported(0, 1).strikes, 1000);
    assert_int_equal(exported(0, 1).lanes, 1000000);
    import(0, "m", KL_RATE, -1, .strikes = -1, .lanes = -1, .requests_per_minute = -1);
    struct kl_key_record record = exported(0, 1);
    assert_false(record.rest_ms || record.strikes || record.lanes || record.requests_per_minute);
}

RIG_TEST(a_record_that_fits_nothing_is_passed_over) {
    configure(POOL(1));
    import(5, NULL, KL_QUOTA, 9000);
    import(5, "m", KL_RATE, 9000);
    import(0, "unknown", KL_RATE, 9000, .disabled = true);
    import(0, "m", KL_QUOTA, 9000);
    import(0, NULL, KL_RATE, 9000);
    import_model((struct kl_model_record){99, "m", true, 9000});
    import_model((struct kl_model_record){99, "m", false});
    set_elsewhere(5, 9);
    kl_count_call_elsewhere(rig.scheduler, 99, rig.now);
    assert_int_equal(key_view(0).state, KL_KEY_READY);
    assert_int_equal(probe(), 0);
}

RIG_TEST(imported_rests_bind_as_our_own_do) {
    configure(POOL(4));
    import(0, "m", KL_OVERLOAD, 9000);
    import(1, "m", KL_OVERLOAD, 9000, true);
    import(2, "m", KL_RATE, 9000);
    import(3, NULL, KL_AUTH, 9000);
    assert_int_equal(probe(.pinned_key = identity_of(0)), 0);
    struct job *waiters[] = {ask_on(1), ask_on(2), ask_on(3)};
    import(3, NULL, KL_OK);
    assert_int_equal(waiters[2]->key, 3);
    assert_int_equal(wait_of(waiters[1]), 9000);
    assert_int_equal(waiters[0]->action.urgency, MINUTE + 9000);
}

RIG_TEST(importing_our_own_rest_back_does_not_loosen_it) {
    configure(POOL(1));
    for (int time = 0; time < 2; time++)
        refuse(ask(.conversation = 1), KL_OVERLOAD);
    import_key(exported(0, 1));
    assert_int_equal(probe(), WAITING);
    import(0, "m", KL_OVERLOAD, 9000);
    assert_int_equal(probe(), 0);

    refuse_on(0, KL_QUOTA);
    pass(MINUTE);
    import_key(exported(0, 0));
    assert_int_equal(probe(), 0);
}

RIG_TEST(an_imported_rest_for_one_lane_too_many_ends_with_any_call_on_the_key) {
    const struct kl_key_record records[] = {
        {1, "m", KL_RATE, 9000, .lanes = 1},
        {1, "m", KL_RATE, 9000, .lanes = 2},
        {1, "m", KL_RATE, 9000},
        {1, "m", KL_RATE, 9000, true, .lanes = 1},
        {1, "m", KL_RATE, 9000, .lanes = 1, .requests_per_minute = 9},
        {1, "m", KL_MODEL, 9000, .lanes = 1},
    };
    for (size_t at = 0; at < COUNT_OF(records); at++) {
        rig_restart();
        configure(POOL(1));
        set_elsewhere(0, 1);
        import_key(records[at]);
        set_elsewhere(0, 1);
        assert_int_equal(key_view(0).rest_ms, 9000);
        set_elsewhere(0, 0);
        assert_int_equal(key_view(0).rest_ms, at ? 9000 : 0);
    }
}

RIG_TEST(imported_lanes_put_off_the_next_raise) {
    const int64_t waits[] = {8 * SECOND, 0, 250};
    for (int lanes = 1; lanes <= 3; lanes++) {
        rig_restart();
        configure(POOL(1));
        ask_many(2);
        pass(SECOND);
        cancel_all();
        import(0, "m", .lanes = lanes);
        ask_many(lanes);
        assert_int_equal(wait_of(ask()), waits[lanes - 1]);
    }
}

RIG_TEST(lanes_that_another_gateway_raised_lift_our_own_delay) {
    configure(POOL(1));
    import(0, "m", .lanes = 1);
    import(0, "m", .lanes = 2);
    ask_many(2);
    assert_int_equal(wait_of(ask()), 250);
}

RIG_TEST(a_record_without_a_rest_does_not_put_off_the_trial_of_spent_keys) {
    configure(POOL(2));
    refuse(refuse(ask(), KL_QUOTA), KL_QUOTA);
    pass(MINUTE);
    import(0, NULL, KL_QUOTA, 0, .disabled = true);
    assert_int_equal(probe(), 1);
}

RIG_TEST(waiters_move_up_a_tier_when_another_gateway_closes_their_model) {
    configure(POOL(1, .lanes = 1), POOL(1, .tier = 2));
    ask();
    struct job *waiter = ask();
    import_model((struct kl_model_record){1, "m", true, 9000});
    assert_int_equal(waiter->key, P2);
}

RIG_TEST(an_imported_pace_is_kept_as_if_learned_here) {
    const int64_t cases[][3] = {
        {2 * MINUTE - 1, 2, 1}, {2 * MINUTE, 2, 4 * MINUTE}, {2 * MINUTE, 1, 0}};
    for (size_t at = 0; at < COUNT_OF(cases); at++) {
        rig_restart();
        configure(POOL(1));
        import(0, "m", .requests_per_minute = 1);
        pass(cases[at][0]);
        int calls = (int)cases[at][1];
        import(0, "m", .requests_per_minute = calls);
        for (int call = 0; call < calls; call++)
            finish(ask());
        int64_t test_ms = 10 * SECOND / calls;
        assert_in_range(wait_of(ask()), cases[at][2] > 1 ? MINUTE : test_ms,
                        cases[at][2] > 1 ? 61440 : test_ms);
        import(0, "m", .requests_per_minute = 0);
        assert_int_equal(key_view(0).requests_per_minute, 0);
    }
}

RIG_TEST(a_model_closes_and_reopens_on_another_gateways_word) {
    configure(POOL(1));
    refuse_on(0, KL_OVERLOAD);
    import_model((struct kl_model_record){1, "m", false});
    assert_int_equal(key_view(0).state, KL_KEY_RESTING);
    count_notices();
    import_model((struct kl_model_record){1, "m", true, INT64_MAX});
    assert_int_equal(model_view(0, 0).trial_ms, MINUTE);
    struct job *job = ask();
    import_model((struct kl_model_record){1, "m", false});
    assert_int_equal(job->key, 0);
    assert_int_equal(key_view(0).state, KL_KEY_READY);
    import_model((struct kl_model_record){1, "m", true, INT64_MIN});
    assert_int_equal(probe(), 0);
    assert_int_equal(count_notices(), 0);

    rig.options.failover = false;
    configure(POOL(1));
    import_model((struct kl_model_record){1, "m", true, 9000});
    assert_false(model_view(0, 0).closed);
}

// ---- Shared lanes ----

RIG_TEST(calls_elsewhere_count_as_in_flight_and_wake_waiters_as_they_end) {
    configure(POOL(2, .lanes = 2));
    set_elsewhere(0, 1);
    set_elsewhere(1, INT32_MAX);
    assert_int_equal(key_view(0).in_flight_elsewhere, 1);
    assert_int_equal(key_view(1).in_flight_elsewhere, 1000000);
    assert_int_equal(ask()->key, 0);
    struct job *waiter = ask();
    set_elsewhere(1, -1);
    assert_int_equal(key_view(1).in_flight_elsewhere, 0);
    assert_int_equal(waiter->key, 1);
}

RIG_TEST(a_lane_that_another_gateway_took_costs_no_attempt_and_no_place) {
    configure(POOL(1, .lanes = 3));
    ask_many(2);
    struct job *job = ask(), *later = ask();
    assert_int_equal(lose_lane(job, 0)->key, WAITING);
    assert_int_equal(key_view(0).in_flight_elsewhere, 1);
    set_elsewhere(0, 0);
    assert_int_equal(job->action.attempts, 1);
    assert_int_equal(later->key, WAITING);
    lose_lane(job, 5);
    assert_int_equal(key_view(0).in_flight_elsewhere, 5);
}

RIG_TEST(a_lane_that_is_freed_elsewhere_stays_warm_for_a_moment) {
    configure(POOL(2, .lanes = 1));
    struct job *first = ask_on(1, .conversation = 2);
    pass(2 * SECOND);
    finish(first);
    set_elsewhere(0, 1);
    set_elsewhere(1, 1);
    struct job *other = ask(.conversation = 2);
    set_elsewhere(0, 0);
    assert_int_equal(wait_of(other), 100);
    assert_int_equal(other->key, 0);
}

RIG_TEST(one_that_loses_a_lane_from_the_middle_of_the_queue_keeps_its_deadline) {
    configure(POOL(1, .lanes = 1));
    struct job *holder = ask(.conversation = 1);
    output(holder);
    pass(SECOND);
    struct job *oldest = ask(), *homed = ask(.conversation = 1);
    pass(SECOND);
    ask();
    finish(holder);
    assert_int_equal(homed->key, 0);
    lose_lane(homed, 1);
    cancel(oldest);
    assert_int_equal(wait_of(homed), rig.options.wait_ms - SECOND);
}

RIG_TEST(a_lost_lane_takes_back_its_raise_and_is_no_reason_for_another) {
    configure(POOL(1));
    ask_many(2);
    struct job *job = ask();
    wait_of(job);
    lose_lane(job, 0);
    pass(MINUTE);
    assert_int_equal(key_view(0).lanes, 2);
    set_elsewhere(0, 0);
    assert_int_equal(job->key, 0);
}

RIG_TEST(calls_elsewhere_fill_learned_lanes_too) {
    configure(POOL(1));
    set_elsewhere(0, 3);
    assert_int_equal(probe(), WAITING);
}

RIG_TEST(a_lost_lane_takes_back_the_whole_of_a_large_raise_but_leaves_a_lane) {
    for (int lowered = 0; lowered <= 2; lowered++) {
        rig_restart();
        configure(POOL(1));
        ask_many(4);
        struct job *job = ask();
        wait_of(job);
        assert_int_equal(key_view(0).lanes, 6);
        if (lowered)
            import(0, "m", .lanes = lowered);
        lose_lane(job, 0);
        assert_int_equal(exported(0, 1).lanes, lowered ? lowered : 4);
    }
}

RIG_TEST(a_lost_lane_at_home_keeps_its_place_before_others_of_that_home) {
    configure(POOL(1, .lanes = 1));
    finish(ask(.conversation = 1));
    struct job *job = ask(.conversation = 1);
    ask(.conversation = 1);
    lose_lane(job, 1);
    set_elsewhere(0, 0);
    assert_int_equal(job->key, 0);
}

RIG_TEST(a_lost_lane_takes_back_what_it_spent_of_the_pace) {
    const struct kl_limits limits[] = {
        KL_NO_LIMITS, KL_NO_LIMITS, {-1, 1, -1, -1, -1}, {-1, -1, -1, 1, -1}};
    for (size_t at = 0; at < COUNT_OF(limits); at++) {
        rig_restart();
        configure(POOL(1, .lanes = 9, .requests_per_minute = at == 0 ? 2 : 0));
        import(0, "m", .requests_per_minute = at == 1 ? 2 : 0);
        kl_report_limits(rig.scheduler, ask()->ticket, &limits[at], rig.now);
        struct job *job = lose_lane(ask(), 0);
        set_elsewhere(0, 0);
        assert_int_equal(job->key, 0);
        assert_int_equal(probe(), WAITING);
    }
}

RIG_TEST(a_trial_that_lost_its_lane_is_due_again) {
    configure(POOL(3));
    struct job *old = ask();
    import_model((struct kl_model_record){1, "m", true, 100});
    lose_lane(old, 0);
    assert_int_equal(wait_of(old), 100);
    assert_int_equal(lose_lane(old, 0)->key, 2);
    import_model((struct kl_model_record){1, "m", false});
    lose_lane(old, 0);
    assert_false(model_view(0, 0).closed);
}

RIG_TEST(a_lane_may_be_lost_on_a_key_that_has_left) {
    configure(POOL(2));
    struct job *pinned = ask_on(1), *first = ask(), *second = ask_on(0);
    cancel(second);
    configure(POOL(1, .keys = KEYS(99)));
    assert_exit(lose_lane(pinned, 1), "model_unavailable");
    assert_int_equal(lose_lane(first, 1)->action.place.identity, 99);
}

RIG_TEST(calls_elsewhere_spend_the_pace) {
    configure(POOL(1, .requests_per_minute = 2, .model = NO_MODEL));
    kl_count_call_elsewhere(rig.scheduler, 1, rig.now);
    assert_int_equal(probe(.model = "any"), 0);
    assert_int_equal(probe(.model = "any"), WAITING);
}

// ---- Views and commands ----

RIG_TEST(keys_are_found_by_index_and_by_identity) {
    configure(POOL(2), POOL(3, .number = 4));
    struct kl_place place;
    assert_true(kl_find_identity(rig.scheduler, identity_of(30002), &place));
    assert_int_equal(place.index, 30002);
    assert_int_equal(key_view(30002).place.key, 2);
    const int missing[] = {-1, 2, P2, 30003, 40000};
    for (size_t at = 0; at < COUNT_OF(missing); at++)
        assert_false(kl_find_index(rig.scheduler, missing[at], &place));
}

RIG_TEST(a_view_has_the_longest_rest_the_most_strikes_and_the_last_models_limits) {
    configure(POOL(1, .models = NAMES("other")));
    import(0, "m", KL_OVERLOAD, 9000, .strikes = 1, .lanes = 5);
    import(0, "other", KL_OVERLOAD, 4000, .strikes = 3, .lanes = 7);
    assert_int_equal(key_view(0).rest_ms, 9000);
    assert_int_equal(key_view(0).strikes, 3);
    assert_int_equal(key_view(0).lanes, 5);
    ask(.model = "other");
    assert_int_equal(key_view(0).lanes, 7);
    configure(POOL(1));
    assert_int_equal(key_view(0).lanes, 5);
}

RIG_TEST(a_pool_that_has_had_no_request_shows_its_settings) {
    assert_false(totals().able_to_serve);
    configure(POOL(2, .model = NO_MODEL), POOL(1, .model = NO_MODEL, .lanes = 6));
    assert_int_equal(key_view(0).lanes, 2);
    assert_int_equal(key_view(P2).lanes, 6);
    command(P2, KL_DISABLE);
    command(1, KL_DISABLE);
    assert_true(totals().able_to_serve);
    import(0, NULL, KL_AUTH, 9000);
    assert_false(totals().able_to_serve);
    pass(9000);
    kl_tick(rig.scheduler, rig.now);
    assert_true(totals().able_to_serve);
}

RIG_TEST(a_key_that_only_lacks_one_model_is_able_to_serve) {
    configure(POOL(1));
    refuse_on(0, KL_MODEL);
    assert_true(totals().able_to_serve);
}

RIG_TEST(a_disabled_key_finishes_its_calls_and_starts_none) {
    configure(POOL(2, .lanes = 1));
    struct job *call = ask();
    ask();
    struct job *waiter = ask();
    command(0, KL_DISABLE);
    finish(call);
    command(0, KL_RESET);
    assert_int_equal(key_view(0).state, KL_KEY_DISABLED);
    assert_int_equal(waiter->key, WAITING);
    command(0, KL_ENABLE);
    assert_int_equal(waiter->key, 0);
}

RIG_TEST(a_reset_forgets_rests_strikes_and_limits_and_brings_a_trial_forward) {
    configure(POOL(1));
    struct job *old = ask(.model = "m");
    configure(POOL(1, .model = "new"));
    import(0, "new", KL_RATE, 9000, .strikes = 3, .lanes = 7, .requests_per_minute = 9);
    import(0, NULL, KL_AUTH, 9000);
    command(0, KL_RESET);
    struct kl_key_view view = key_view(0);
    assert_false(view.state || view.strikes || view.requests_per_minute || model_view(0, 0).closed);
    assert_int_equal(view.lanes, 2);
    for (int record = 0; record < 2; record++)
        assert_true(next_notice(KL_NOTICE_KEY).changes & KL_CHANGE_OPERATOR);
    import_model((struct kl_model_record){1, "new", true, 9000});
    struct job *job = ask();
    command(0, KL_RESET);
    assert_int_equal(job->key, 0);
    finish(old);
}

int main(void) {
    return rig_run_tests();
}
