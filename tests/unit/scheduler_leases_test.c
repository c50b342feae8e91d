// Leases: who is admitted and where, how long a lease lives, and whose fault its ending was.
#include "scheduler_rig.h"

enum {
    TTL = 10 * SECOND
};

static int retry_after;

static struct kl_lease_terms terms_of(uint64_t id, const char *model) {
    static char claim[32];
    snprintf(claim, sizeof claim, "task-%d", (int)id);
    return (struct kl_lease_terms){id, claim, model, TTL};
}

static enum kl_admission try_terms(struct kl_lease_terms terms) {
    return kl_lease_grant(rig.scheduler, &terms, rig.now, &retry_after);
}

static enum kl_admission try_grant(uint64_t id) {
    return try_terms(terms_of(id, NULL));
}

static struct kl_lease_view view_of(uint64_t id) {
    struct kl_lease_view view;
    assert_true(kl_view_lease(rig.scheduler, id, rig.now, &view));
    return view;
}

static bool is_known(uint64_t id) {
    struct kl_lease_view view;
    return kl_view_lease(rig.scheduler, id, rig.now, &view);
}

// Returns its home.
static int grant(uint64_t id) {
    assert_int_equal(try_grant(id), KL_ADMITTED);
    return view_of(id).place.index;
}

static const char *label_of(uint64_t id) {
    static char label[KL_LABEL_SIZE];
    struct kl_lease_view view = view_of(id);
    assert_false(view.live);
    return kl_exit_label(view.exit, view.record.cause, label);
}

static const char *end(uint64_t id, bool completed) {
    assert_true(kl_lease_end(rig.scheduler, id, completed, rig.now));
    return label_of(id);
}

static enum kl_admission adopt(struct kl_lease_record record) {
    return kl_lease_adopt(rig.scheduler, &record, rig.now);
}

// ---- Admission ----

RIG_TEST(a_wave_takes_one_key_of_every_pool_before_any_key_takes_a_second) {
    configure(POOL(3), POOL(1), POOL(2, .lanes = 1));
    const int homes[] = {0, P2, P3, 1, P3 + 1, 2, P2, 0, 1, 2};
    for (size_t at = 0; at < COUNT_OF(homes); at++)
        assert_int_equal(grant(at + 1), homes[at]);
    assert_int_equal(try_grant(99), KL_NO_WORKER_LANE);
    assert_int_equal(retry_after, 5);
    assert_int_equal(key_view(1).leases, 2);
    assert_int_equal(totals().leases, 10);
    end(5, true);
    assert_int_equal(grant(99), P3 + 1);
}

RIG_TEST(seventeen_credentials_under_16_workers_admit_16) {
    rig.options.max_workers = 16;
    configure(POOL(17));
    for (uint64_t id = 1; id <= 16; id++)
        grant(id);
    assert_int_equal(try_grant(17), KL_TOO_MANY_WORKERS);
    assert_int_equal(retry_after, 5);
}

RIG_TEST(a_resting_key_counts_as_full_and_a_refusal_says_when_it_is_back) {
    configure(POOL(2, .lanes = 1));
    refuse_on(0, KL_OVERLOAD);
    assert_int_equal(grant(1), 1);
    refuse_on(1, KL_QUOTA);
    assert_int_equal(try_grant(2), KL_NO_WORKER_LANE);
    assert_int_equal(retry_after, 15);
    pass(15 * SECOND);
    assert_int_equal(grant(2), 0);
}

RIG_TEST(learned_lanes_and_calls_in_flight_do_not_count) {
    configure(POOL(1));
    ask_many(20);
    pass(5 * SECOND);
    grant(1);
    grant(2);
    assert_int_equal(try_grant(3), KL_NO_WORKER_LANE);
}

RIG_TEST(leases_go_to_a_higher_tier_or_a_candidate_only_while_the_first_is_out_of_service) {
    configure(POOL(1, .tier = 2), POOL(4, .lanes = 1, .candidates = NAMES("next")));
    for (uint64_t id = 1; id <= 4; id++)
        assert_in_range(grant(id), P2, P2 + 3);
    assert_int_equal(try_grant(5), KL_NO_WORKER_LANE);
    end(1, true);
    for (int key = 0; key < 3; key++)
        refuse(ask_on(P2 + key, .model = "m"), KL_OVERLOAD);
    grant(5);
    assert_string_equal(view_of(5).model, "next");
    for (int key = 0; key < 4; key++)
        refuse_on(P2 + key, KL_QUOTA);
    assert_int_equal(grant(6), 0);
    command(0, KL_DISABLE);
    assert_int_equal(try_grant(7), KL_NO_WORKER_LANE);
}

RIG_TEST(a_closed_model_admits_no_lease_though_some_of_its_keys_do_not_rest) {
    configure(POOL(8, .apis = 2));
    grant(1);
    for (int key = 0; key < 3; key++)
        refuse(ask_on(key, .api = 2), KL_OVERLOAD);
    assert_int_equal(try_grant(2), KL_NO_WORKER_LANE);
}

RIG_TEST(the_emptier_key_beats_the_pool_whose_turn_it_is) {
    configure(POOL(1), POOL(1), POOL(1));
    for (uint64_t id = 1; id <= 4; id++)
        grant(id);
    end(1, true);
    end(4, true);
    assert_int_equal(grant(5), 0);

    rig_restart();
    configure(POOL(1), POOL(2));
    const int homes[] = {0, P2, P2 + 1, 0};
    for (size_t at = 0; at < COUNT_OF(homes); at++)
        assert_int_equal(grant(at + 1), homes[at]);
    end(3, true);
    grant(5);
    end(1, true);
    end(5, true);
    assert_int_equal(grant(6), P2 + 1);
}

RIG_TEST(a_lease_needs_a_model_that_some_pool_serves) {
    configure(POOL(1, .model = NO_MODEL));
    assert_int_equal(try_grant(1), KL_AUTO_UNSET);
}

RIG_TEST(a_claim_is_held_once_and_an_id_is_used_once) {
    configure(POOL(4));
    grant(1);
    assert_int_equal(try_terms((struct kl_lease_terms){2, "task-1", NULL, TTL}), KL_CLAIM_HELD);
    assert_int_equal(kl_lease_of_claim(rig.scheduler, "task-1"), 1);
    end(1, true);
    assert_int_equal(kl_lease_of_claim(rig.scheduler, "task-1"), 0);
    assert_int_equal(try_grant(1), KL_CLAIM_HELD);
    assert_int_equal(try_terms((struct kl_lease_terms){2, "task-1", NULL, TTL}), KL_ADMITTED);
    assert_int_equal(try_terms(terms_of(3, "unknown")), KL_UNKNOWN_MODEL);
}

RIG_TEST(live_leases_are_bounded_and_only_the_latest_endings_are_remembered) {
    rig.options.max_workers = 2 * KL_MAX_LEASES;
    configure(POOL(1, .lanes = 2 * KL_MAX_LEASES));
    for (uint64_t id = 1; id <= KL_MAX_LEASES; id++)
        assert_int_equal(try_grant(id), KL_ADMITTED);
    assert_int_equal(try_grant(KL_MAX_LEASES + 1), KL_TOO_MANY_WORKERS);
    assert_int_equal(adopt((struct kl_lease_record){terms_of(KL_MAX_LEASES + 1, NULL)}),
                     KL_TOO_MANY_WORKERS);
    for (uint64_t id = 1; id <= KL_ENDED_LEASES + 2; id++)
        end(id, true);
    assert_true(is_known(1));
    grant(KL_MAX_LEASES + 1);
    assert_false(is_known(2));
    assert_true(is_known(3));
}

// ---- Calls ----

RIG_TEST(its_calls_start_at_its_home_with_its_model_and_fail_over) {
    configure(POOL(1), POOL(3, .model = "two", .apis = 3));
    assert_int_equal(try_terms(terms_of(1, "two")), KL_ADMITTED);
    assert_int_equal(try_terms(terms_of(2, "two")), KL_ADMITTED);
    struct job *job = ask(.lease = 2, .model = "whatever");
    assert_int_equal(job->key, P2 + 1);
    assert_string_equal(job->model, "two");
    assert_int_equal(refuse(job, KL_OVERLOAD, .no_rest = true)->key, P2);
    finish(job);
    assert_int_equal(output(ask(.lease = 2))->key, P2);
    assert_int_equal(ask(.lease = 2, .conversation = 77)->key, P2 + 1);
    end(2, true);
    assert_int_equal(admission_of(.lease = 2), KL_UNKNOWN_LEASE);
    assert_int_equal(admission_of(.lease = 9), KL_UNKNOWN_LEASE);
}

RIG_TEST(a_lease_expires_on_its_millisecond_unless_it_is_renewed) {
    configure(POOL(1));
    grant(1);
    pass(TTL - 1);
    assert_int_equal(view_of(1).record.left_ms, 1);
    assert_true(kl_lease_renew(rig.scheduler, 1, rig.now));
    pass(TTL - 1);
    assert_true(view_of(1).live);
    pass(1);
    assert_string_equal(label_of(1), "lease expired");
    assert_false(kl_lease_renew(rig.scheduler, 1, rig.now));
    assert_int_equal(key_view(0).leases, 0);
    struct kl_notice notice;
    assert_true(kl_next_notice(rig.scheduler, rig.now, &notice));
    assert_int_equal(notice.type, KL_NOTICE_LEASE_EXPIRED);
    assert_int_equal(notice.lease, 1);
    assert_false(kl_next_notice(rig.scheduler, rig.now, &notice));
}

RIG_TEST(leases_that_are_due_together_expire_a_share_in_each_millisecond) {
    configure(POOL(1, .lanes = KL_EXPIRIES_PER_MS + 2));
    for (uint64_t id = 1; id <= KL_EXPIRIES_PER_MS + 2; id++)
        grant(id);
    pass(TTL);
    kl_tick(rig.scheduler, rig.now);
    assert_int_equal(key_view(0).leases, 2);
    assert_int_equal(kl_next_deadline(rig.scheduler), rig.now + 1);
    pass(1);
    assert_int_equal(key_view(0).leases, 0);
}

RIG_TEST(its_time_stands_still_during_a_call) {
    configure(POOL(1));
    grant(1);
    struct job *job = ask(.lease = 1);
    pass(5 * TTL + 1);
    assert_int_equal(view_of(1).calls, 1);
    assert_int_equal(view_of(1).record.left_ms, TTL);
    finish(job);
    pass(TTL - 1);
    assert_int_equal(view_of(1).record.left_ms, 1);
    ask(.lease = 1);
    end(1, true);
    assert_int_equal(view_of(1).record.left_ms, 0);
}

RIG_TEST(a_lease_lives_until_the_last_of_its_calls_has_ended) {
    configure(POOL(1));
    grant(1);
    ask(.lease = 1);
    finish(ask(.lease = 1));
    pass(2 * TTL);
    assert_int_equal(view_of(1).calls, 1);
}

RIG_TEST(many_leases_that_are_due_at_once_expire_in_turn) {
    configure(POOL(1, .lanes = 1000));
    for (uint64_t id = 1; id <= 2 * KL_EXPIRIES_PER_MS + 5; id++)
        grant(id);
    pass(TTL);
    kl_tick(rig.scheduler, rig.now);
    assert_int_equal(totals().leases, KL_EXPIRIES_PER_MS + 5);
    pass(1);
    assert_int_equal(totals().leases, 5);
    pass(1);
    uint64_t sum = 0;
    for (struct kl_notice notice; kl_next_notice(rig.scheduler, rig.now, &notice);)
        sum += notice.lease;
    assert_int_equal(sum, (2 * KL_EXPIRIES_PER_MS + 5) * (KL_EXPIRIES_PER_MS + 3));
}

RIG_TEST(a_ttl_out_of_range_is_brought_into_it) {
    configure(POOL(1));
    try_terms((struct kl_lease_terms){1, "short", NULL, -5});
    try_terms((struct kl_lease_terms){2, "long", NULL, INT64_MAX});
    assert_int_equal(view_of(1).record.left_ms, 1);
    assert_int_equal(view_of(2).record.left_ms, INT32_MAX);
    rig.now += 5;
    assert_int_equal(view_of(1).record.left_ms, 0);
}

// ---- Endings ----

RIG_TEST(a_failure_with_no_provider_fault_behind_it_is_the_workers) {
    configure(POOL(2));
    grant(1);
    grant(2);
    output(refuse(ask(.lease = 2), KL_OVERLOAD, .cause = "http 503"));
    assert_string_equal(view_of(2).record.cause, "");
    assert_string_equal(end(1, false), "worker failed");
    assert_string_equal(end(2, false), "worker failed");
    assert_string_equal(end(2, true), "worker failed");
    assert_false(kl_lease_end(rig.scheduler, 3, true, rig.now));
}

RIG_TEST(an_unfinished_lease_takes_the_exit_of_its_last_request) {
    configure(POOL(1, .lanes = 3));
    for (uint64_t id = 1; id <= 3; id++)
        grant(id);
    refuse(ask(.lease = 1), KL_REQUEST, .cause = "http 400");
    refuse(ask(.lease = 2), KL_OVERLOAD, .cause = "zai code 1305");
    refuse(ask(.lease = 3), KL_QUOTA, .cause = "http 402");
    assert_string_equal(end(1, false), "request rejected (http 400)");
    assert_string_equal(end(3, true), "finished");
    pass(TTL);
    assert_string_equal(label_of(2), "provider overloaded (zai code 1305)");
}

RIG_TEST(a_worker_that_ran_out_of_lanes_is_not_charged_even_if_it_vanishes) {
    configure(POOL(1, .lanes = 2));
    grant(1);
    grant(2);
    refuse(ask(.lease = 2), KL_OVERLOAD, .cause = "http 503");
    ask_many(2);
    cancel(ask(.lease = 2));
    assert_int_equal(view_of(2).record.last_exit, KL_EXIT_PROVIDER_OVERLOADED);
    wait_of(ask(.lease = 1));
    assert_int_equal(view_of(1).record.last_exit, KL_EXIT_LANES_BUSY);
    assert_string_equal(end(1, false), "provider overloaded");
    assert_string_equal(label_of(2), "provider overloaded (http 503)");
}

RIG_TEST(a_worker_that_leaves_during_a_failover_is_not_charged) {
    configure(POOL(2));
    grant(1);
    struct job *job = refuse(ask(.lease = 1), KL_RATE, .cause = "http 429");
    assert_int_equal(view_of(1).record.last_exit, KL_EXIT_PROVIDER_OVERLOADED);
    cancel(job);
    assert_string_equal(end(1, false), "provider overloaded (http 429)");
}

RIG_TEST(a_forgotten_lease_leaves_no_trace) {
    configure(POOL(1, .lanes = 1));
    grant(1);
    kl_lease_forget(rig.scheduler, 1);
    kl_lease_forget(rig.scheduler, 1);
    assert_false(is_known(1));
    assert_int_equal(totals().leases, 0);
    grant(1);
}

RIG_TEST(ending_a_lease_frees_no_other_claim) {
    enum {
        COUNT = 2000 // Enough that some claims share a bucket.
    };
    configure(POOL(1, .lanes = COUNT));
    for (uint64_t id = 1; id <= COUNT; id++)
        grant(id);
    for (uint64_t id = 1; id <= COUNT; id++) {
        assert_int_equal(kl_lease_of_claim(rig.scheduler, terms_of(id, NULL).claim), id);
        end(id, true);
    }
}

RIG_TEST(live_leases_are_walked_oldest_first) {
    configure(POOL(2));
    assert_int_equal(kl_next_lease(rig.scheduler, 0), 0);
    grant(5);
    grant(3);
    grant(4);
    end(3, true);
    assert_int_equal(kl_next_lease(rig.scheduler, 0), 5);
    assert_int_equal(kl_next_lease(rig.scheduler, 5), 4);
    assert_int_equal(kl_next_lease(rig.scheduler, 4), 0);
    assert_int_equal(kl_next_lease(rig.scheduler, 3), 0);
}

// ---- Restarts and reloads ----

RIG_TEST(an_adopted_lease_is_taken_in_whatever_the_capacity) {
    rig.options.max_workers = 1;
    configure(POOL(1), POOL(1, .model = "two", .lanes = 1));
    for (uint64_t id = 1; id <= 2; id++)
        assert_int_equal(adopt((struct kl_lease_record){terms_of(id, NULL), identity_of(P2), 700,
                                                        KL_EXIT_KEYS_INVALID, "http 401"}),
                         KL_ADMITTED);
    assert_int_equal(key_view(P2).leases, 2);
    assert_string_equal(view_of(1).model, "two");
    assert_string_equal(view_of(1).record.terms.claim, "task-1");
    assert_int_equal(view_of(1).record.home, identity_of(P2));
    assert_int_equal(ask(.lease = 2)->key, P2);
    pass(699);
    assert_true(view_of(1).live);
    pass(1);
    assert_string_equal(label_of(1), "keys invalid (http 401)");
}

RIG_TEST(adopting_updates_a_live_lease_and_refuses_a_held_claim_or_an_ended_id) {
    configure(POOL(1));
    grant(1);
    assert_int_equal(adopt((struct kl_lease_record){{2, "task-1"}}), KL_CLAIM_HELD);
    assert_int_equal(adopt((struct kl_lease_record){terms_of(1, NULL), 0, 3 * TTL,
                                                    (enum kl_exit)KL_EXIT_COUNT, "junk"}),
                     KL_ADMITTED);
    assert_true(kl_lease_renew(rig.scheduler, 1, rig.now));
    assert_int_equal(view_of(1).record.left_ms, 3 * TTL);
    assert_int_equal(totals().leases, 1);
    assert_string_equal(end(1, false), "worker failed");
    assert_int_equal(adopt((struct kl_lease_record){terms_of(1, NULL)}), KL_UNKNOWN_LEASE);
}

RIG_TEST(a_lease_may_be_adopted_on_any_key_or_none_and_with_no_time_left) {
    configure(POOL(2));
    adopt((struct kl_lease_record){terms_of(1, NULL), identity_of(1), TTL});
    assert_int_equal(ask(.lease = 1)->key, 1);
    adopt((struct kl_lease_record){terms_of(2, NULL), 0, -5});
    assert_false(view_of(2).has_home);
    assert_int_equal(kl_next_deadline(rig.scheduler), rig.now);
    pass(0);
    assert_string_equal(label_of(2), "lease expired");
}

RIG_TEST(a_lease_that_is_adopted_during_its_call_still_expires) {
    configure(POOL(1));
    grant(1);
    struct job *job = ask(.lease = 1);
    kl_lease_forget(rig.scheduler, 1);
    adopt((struct kl_lease_record){terms_of(1, NULL), identity_of(0), TTL});
    finish(job);
    pass(TTL);
    assert_string_equal(label_of(1), "lease expired");
}

RIG_TEST(a_lease_outlives_its_key_and_counts_again_when_the_key_returns) {
    configure(POOL(2, .lanes = 1));
    grant(1);
    grant(2);
    struct job *call = ask(.lease = 2);
    configure(POOL(1));
    adopt((struct kl_lease_record){terms_of(3, NULL), identity_of(1), TTL});
    adopt((struct kl_lease_record){terms_of(4, NULL), 999, TTL});
    end(3, true);
    assert_false(view_of(2).has_home);
    assert_string_equal(view_of(2).model, "auto");
    assert_int_equal(ask(.lease = 2)->key, 0);
    configure(POOL(2, .lanes = 1));
    finish(call);
    assert_true(view_of(2).has_home);
    assert_int_equal(key_view(0).leases, 1);
    assert_int_equal(key_view(1).leases, 1);
    assert_int_equal(try_grant(5), KL_NO_WORKER_LANE);
}

RIG_TEST(a_key_that_only_a_lease_kept_returns_with_no_state) {
    configure(POOL(2, .lanes = 1));
    grant(1);
    grant(2);
    command(1, KL_DISABLE);
    configure(POOL(1));
    configure(POOL(2, .lanes = 1));
    assert_int_equal(key_view(1).state, KL_KEY_READY);
    assert_int_equal(key_view(1).leases, 1);
}

RIG_TEST(while_every_key_is_spent_one_worker_a_minute_is_let_in_to_try) {
    configure(POOL(1));
    refuse_on(0, KL_QUOTA);
    pass(MINUTE - 1);
    assert_int_equal(try_grant(1), KL_NO_WORKER_LANE);
    pass(1);
    assert_int_equal(grant(1), 0);
    assert_int_equal(try_grant(2), KL_NO_WORKER_LANE);
    kl_lease_end(rig.scheduler, 1, false, rig.now);
    pass(MINUTE - 1);
    assert_int_equal(try_grant(2), KL_NO_WORKER_LANE);
    pass(1);
    grant(2);
    assert_exit(finish(ask(.lease = 2)), "finished");
    assert_int_equal(grant(3), 0);
}

RIG_TEST(a_higher_tier_takes_leases_while_all_the_lower_rests_from_overload) {
    configure(POOL(1), POOL(1, .tier = 2));
    refuse_on(0, KL_OVERLOAD);
    assert_int_equal(grant(1), P2);
}

RIG_TEST(a_worker_that_gives_up_on_a_long_silence_is_not_charged) {
    configure(POOL(2));
    for (uint64_t id = 1; id <= 2; id++) {
        grant(id);
        struct job *job = ask(.lease = id);
        pass(id == 1 ? MINUTE - 1 : MINUTE);
        cancel(job);
        kl_lease_end(rig.scheduler, id, false, rig.now);
    }
    assert_int_equal(view_of(1).exit, KL_EXIT_WORKER_FAILED);
    assert_int_equal(view_of(2).exit, KL_EXIT_PROVIDER_OVERLOADED);
    assert_string_equal(view_of(2).record.cause, "stalled");
}

RIG_TEST(an_incidental_request_does_not_decide_how_its_lease_ends) {
    configure(POOL(2));
    grant(1);
    refuse(output(ask(.lease = 1)), KL_OVERLOAD, .delivered = true);
    finish(ask(.lease = 1, .incidental = true));
    kl_lease_end(rig.scheduler, 1, false, rig.now);
    assert_int_equal(view_of(1).exit, KL_EXIT_STREAM_BROKEN);
}

int main(void) {
    return rig_run_tests();
}
