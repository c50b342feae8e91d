// A new topology: what is refused, what is kept, and what becomes of requests under way.
#include "scheduler_rig.h"

static const char *name_of_length(size_t length) {
    static char name[KL_MODEL_NAME_SIZE + 1];
    memset(name, 'n', length);
    name[length] = '\0';
    return name;
}

static bool takes(struct kl_pool pool) {
    struct kl_topology topology = {KL_DEFAULT_OPTIONS, &pool, 1};
    return kl_configure(rig.scheduler, &topology, rig.now);
}

RIG_TEST(each_bound_of_a_pool_is_checked) {
    const char *names[KL_MAX_CANDIDATES + 1] = {"a", "b", "c", "d", "e", "f", "g", "h",
                                                "i", "j", "k", "l", "n", "o", "p", "q"};
    assert_false(takes(POOL(1, .keys = KEYS(1), .number = 0)));
    assert_false(try_configure(POOL(1, .number = INT32_MAX / KL_POOL_STRIDE + 1)));
    assert_false(try_configure(POOL(0)));
    assert_false(try_configure(POOL(KL_MAX_POOL_KEYS + 1)));
    assert_false(try_configure(POOL(1, .lanes = -1)));
    assert_false(try_configure(POOL(1, .requests_per_minute = -1)));
    assert_false(try_configure(POOL(1, .context = -1)));
    assert_false(try_configure(POOL(1, .context = INT64_MAX)));
    assert_false(try_configure(POOL(1, .candidates = {names, KL_MAX_CANDIDATES + 1})));
    assert_false(try_configure(POOL(1, .candidates = NAMES(""))));
    assert_false(try_configure(POOL(1), POOL(1, .model = name_of_length(KL_MODEL_NAME_SIZE))));
    configure(POOL(1, .number = INT32_MAX / KL_POOL_STRIDE, .lanes = INT32_MAX,
                   .model = name_of_length(KL_MODEL_NAME_SIZE - 1),
                   .candidates = {names, KL_MAX_CANDIDATES}));
    assert_int_equal(ask()->action.lanes, 1000000);
}

RIG_TEST(each_bound_of_the_whole_is_checked) {
    struct kl_pool pools[KL_MAX_POOLS + 1];
    for (int at = 0; at <= KL_MAX_POOLS; at++)
        pools[at] = POOL(1);
    assert_false(rig_configure(pools, KL_MAX_POOLS + 1));
    assert_false(rig_configure(pools, -1));
    assert_true(rig_configure(pools, 0));
    const struct kl_options bad[] = {{.max_attempts = 0, .rounds = 1},
                                     {.max_attempts = 1, .rounds = 0},
                                     {.max_attempts = 1, .rounds = 1, .wait_ms = -1},
                                     {.max_attempts = 1, .rounds = 1, .wait_ms = INT32_MAX + 1LL}};
    for (size_t at = 0; at < COUNT_OF(bad); at++) {
        rig.options = bad[at];
        assert_false(try_configure(POOL(1)));
    }
    rig.options.wait_ms = INT32_MAX;
    configure(POOL(1));
    kl_destroy(NULL);
}

RIG_TEST(a_topology_that_is_refused_changes_nothing) {
    configure(POOL(2, .lanes = 1));
    refuse_on(0, KL_QUOTA);
    struct job *call = ask(), *waiter = ask();
    assert_false(try_configure(POOL(2, .keys = KEYS(50, 0))));
    assert_false(
        try_configure(POOL(2, .keys = KEYS(2, 50), .model = "new"), POOL(1, .keys = KEYS(2))));
    struct kl_place place;
    assert_false(kl_find_identity(rig.scheduler, 50, &place));
    assert_int_equal(key_view(0).state, KL_KEY_QUOTA);
    finish(call);
    assert_int_equal(waiter->key, 1);
    assert_string_equal(waiter->model, "m");
}

RIG_TEST(keys_keep_their_state_by_identity) {
    configure(POOL(3, .keys = KEYS(11, 12, 13), .models = NAMES("other")));
    refuse(ask(.pinned_key = 11), KL_QUOTA);
    refuse(ask(.pinned_key = 12, .model = "other"), KL_RATE);
    ask(.pinned_key = 13);
    configure(POOL(2, .keys = KEYS(13, 14)),
              POOL(2, .keys = KEYS(12, 11), .models = NAMES("other")));
    assert_int_equal(key_view(0).in_flight, 1);
    assert_int_equal(key_view(1).state, KL_KEY_READY);
    assert_int_equal(key_view(P2).rest_ms, 15 * SECOND);
    assert_int_equal(key_view(P2 + 1).state, KL_KEY_QUOTA);
    assert_int_equal(wait_of(ask(.model = "other")), 15 * SECOND);
}

RIG_TEST(a_key_that_left_and_returns_starts_afresh) {
    configure(POOL(2));
    refuse_on(1, KL_AUTH);
    configure(POOL(1));
    configure(POOL(2));
    assert_int_equal(key_view(1).state, KL_KEY_READY);
}

RIG_TEST(a_closed_model_stays_closed_unless_failover_goes_off) {
    configure(POOL(3));
    for (int key = 0; key < 3; key++)
        refuse_on(key, KL_OVERLOAD);
    configure(POOL(4));
    struct job *trial = ask();
    assert_int_equal(wait_of(trial), 500);
    output(trial);
    assert_int_equal(key_view(2).state, KL_KEY_READY);
    refuse_on(3, KL_QUOTA);
    for (int key = 0; key < 3; key++)
        refuse_on(key, KL_OVERLOAD);
    rig.options.failover = false;
    configure(POOL(4));
    assert_false(model_view(0, 0).closed);
    assert_int_equal(key_view(0).rest_ms, 0);
    assert_int_equal(key_view(3).state, KL_KEY_READY);
    assert_int_equal(ask_on(3)->key, 3);
}

RIG_TEST(a_pool_remembers_its_causes_and_its_next_trial_of_spent_keys) {
    configure(POOL(1), POOL(1));
    refuse_on(0, KL_QUOTA, .cause = "first");
    refuse_on(P2, KL_QUOTA, .cause = "second");
    configure(POOL(2, .keys = KEYS(identity_of(0), identity_of(P2))));
    struct job *job = ask();
    assert_exit(job, "provider_quota_exhausted");
    assert_string_equal(job->action.cause, "first");
}

RIG_TEST(a_call_finishes_on_its_old_key_whatever_it_answers) {
    for (enum kl_kind kind = KL_OK; kind <= KL_CONTEXT; kind++) {
        rig_restart();
        configure(POOL(1, .keys = KEYS(11), .lanes = 3));
        struct job *job = ask(.conversation = 1), *other = ask();
        configure(POOL(1, .keys = KEYS(12), .model = "new"));
        struct kl_place place;
        assert_false(kl_find_identity(rig.scheduler, 11, &place));
        assert_int_equal(admission_of(.pinned_key = 11), KL_UNKNOWN_KEY);
        assert_string_equal(job->action.model, "m");
        refuse(job, kind);
        assert_string_equal(job->model, kind == KL_OK ? "m" : "new");
        finish(output(other));
        assert_int_equal(totals().in_flight, kind != KL_OK);
    }
}

RIG_TEST(a_call_for_a_model_that_has_gone_still_holds_its_lane_and_may_close_its_key) {
    for (enum kl_kind kind = KL_RATE; kind <= KL_QUOTA; kind++) {
        rig_restart();
        configure(POOL(1, .lanes = 1));
        struct job *old = ask(.model = "m");
        configure(POOL(1, .lanes = 1, .model = "new"));
        assert_int_equal(probe(), WAITING);
        assert_exit(refuse(old, kind), "model_unavailable");
        assert_int_equal(key_view(0).state, kind == KL_QUOTA ? KL_KEY_QUOTA : KL_KEY_READY);
    }
}

RIG_TEST(waiters_are_routed_anew_in_their_order) {
    configure(POOL(2, .lanes = 1, .models = NAMES("gone")));
    ask_many(2);
    struct job *low = ask(.priority = KL_PRIORITY_LOW), *first = ask(), *second = ask();
    struct job *high = ask(.priority = KL_PRIORITY_HIGH), *named = ask(.model = "gone");
    struct job *pinned = ask_on(1);
    pass(SECOND);
    configure(POOL(1, .lanes = 3));
    assert_int_equal(high->key, 0);
    assert_int_equal(first->key, 0);
    assert_exit(named, "model_unavailable");
    assert_exit(pinned, "model_unavailable");
    assert_int_equal(wait_of(second), KL_DEFAULT_WAIT_MS - SECOND);
    assert_exit(low, "lanes_busy");
}

RIG_TEST(a_start_that_the_host_has_not_drained_is_taken_back) {
    configure(POOL(1, .lanes = 1, .keys = KEYS(11)));
    struct job *first = ask(), *second = ask();
    first->key = WAITING;
    kl_report_result(rig.scheduler, first->ticket, &(struct kl_result){KL_OK}, rig.now);
    configure(POOL(1, .keys = KEYS(12)));
    assert_exit(first, "finished");
    assert_int_equal(second->action.place.identity, 12);
    assert_int_equal(second->action.attempts, 1);
    assert_int_equal(totals().in_flight, 1);
}

RIG_TEST(a_request_remembers_its_refusals_when_the_last_key_has_left) {
    configure(POOL(2));
    struct job *job = refuse(ask(), KL_OVERLOAD);
    configure(POOL(1));
    assert_exit(refuse(job, KL_OVERLOAD), "provider_overloaded");
}

RIG_TEST(a_request_with_a_suspect_key_may_end_after_a_reload) {
    configure(POOL(2));
    struct job *job = refuse(ask(), KL_AUTH, .unexplained = true);
    rig.options.failover = false;
    configure(POOL(2));
    assert_exit(refuse(job, KL_OVERLOAD), "provider_overloaded");
}

RIG_TEST(a_pool_without_a_model_is_able_to_serve_as_its_named_models_say) {
    configure(POOL(1, .model = NO_MODEL));
    refuse(ask(.model = "any"), KL_QUOTA);
    assert_false(totals().able_to_serve);
    rig.options.failover = false;
    configure(POOL(1, .model = NO_MODEL));
    assert_true(totals().able_to_serve);
}

RIG_TEST(an_open_model_needs_no_timer_after_a_reload) {
    configure(POOL(1));
    configure(POOL(1));
    assert_true(kl_next_deadline(rig.scheduler) == KL_NEVER);
}

RIG_TEST(a_suspect_key_that_has_left_is_passed_over) {
    configure(POOL(3));
    ask_on(0);
    struct job *job =
        refuse(refuse(ask(), KL_AUTH, .unexplained = true), KL_AUTH, .unexplained = true);
    assert_int_equal(job->key, 0);
    struct job *stays = ask_on(1);
    configure(POOL(1));
    finish(job);
    finish(stays);
    configure(POOL(3));
    assert_int_equal(key_view(1).state, KL_KEY_READY);
}

int main(void) {
    return rig_run_tests();
}
