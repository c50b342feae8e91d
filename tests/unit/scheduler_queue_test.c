// Who gets a freed lane: order of arrival, priorities, and conversations that return to their keys.
#include "scheduler_rig.h"

// Gives the conversation a home, with a call that takes `call_ms`.
static void settle(uint64_t conversation, int key, int64_t call_ms) {
    struct job *job = ask_on(key, .conversation = conversation);
    pass(call_ms);
    finish(job);
}

// The one call in flight.
static struct job *running(void) {
    struct job *job = rig.jobs;
    while (job->key < 0)
        job = job->older;
    return job;
}

// On a single lane: the jobs start in this order as each call before them ends.
#define assert_order(...)                                                                          \
    check_order((struct job *[]){__VA_ARGS__}, COUNT_OF(((struct job *[]){__VA_ARGS__})))

static void check_order(struct job **jobs, size_t count) {
    for (size_t at = 0; at < count; at++) {
        finish(running());
        assert_ptr_equal(running(), jobs[at]);
    }
}

// ---- Order ----

RIG_TEST(one_queue_serves_all_pools_and_names_in_order_of_arrival) {
    configure(POOL(1, .lanes = 1, .models = NAMES("other")), POOL(1, .lanes = 1, .model = "two"));
    ask();
    struct job *second = ask();
    struct job *a = ask(.model = "other"), *b = ask(), *c = ask_on(0), *d = ask(), *e = ask();
    struct job *f = ask(.model = "other");
    finish(second);
    assert_int_equal(b->key, P2);
    cancel(d);
    command(P2, KL_DISABLE);
    finish(b);
    assert_order(a, c, e, f);
}

RIG_TEST(a_refused_request_keeps_its_place_before_later_ones) {
    configure(POOL(5, .lanes = 1));
    struct job *a = ask(), *b = ask(), *c = ask(), *d = ask();
    ask();
    struct job *fresh = ask();
    refuse(b, KL_QUOTA);
    refuse(d, KL_QUOTA);
    refuse(c, KL_QUOTA);
    refuse(a, KL_QUOTA);
    pass(5 * SECOND);
    assert_order(a, b, c, d, fresh);
}

RIG_TEST(a_refused_request_far_down_the_queue_joins_its_back) {
    for (int ahead = 64; ahead <= 65; ahead++) {
        rig_restart();
        configure(POOL(ahead + 3, .lanes = 1));
        struct job *jobs[68];
        for (int at = 0; at < ahead + 3; at++)
            jobs[at] = ask();
        for (int at = 0; at < ahead; at++)
            refuse(jobs[at], KL_QUOTA);
        refuse(jobs[ahead + 1], KL_QUOTA);
        refuse(jobs[ahead], KL_QUOTA);
        check_order(jobs, (size_t)ahead);
        assert_order(jobs[ahead == 64 ? ahead : ahead + 1]);
    }
}

RIG_TEST(a_long_queue_of_refused_requests_keeps_its_order_while_it_waits) {
    enum {
        COUNT = 80
    };
    configure(POOL(COUNT + 1, .lanes = 1));
    struct job *jobs[COUNT + 1];
    for (int at = 0; at <= COUNT; at++)
        jobs[at] = ask();
    for (int at = 0; at < COUNT; at++)
        refuse(jobs[at], KL_QUOTA);
    pass(5 * SECOND);
    check_order(jobs, COUNT);
}

RIG_TEST(a_waiter_behind_many_that_want_other_keys_is_found_within_a_second) {
    for (int ahead = 15; ahead <= 16; ahead++) {
        rig_restart();
        configure(POOL(1, .lanes = 1, .models = NAMES("other")));
        cancel(refuse(ask(.model = "other"), KL_RATE));
        struct job *call = ask();
        for (int at = 0; at < ahead; at++)
            ask_on(0, .model = "other");
        struct job *last = ask_on(0);
        finish(call);
        assert_int_equal(wait_of(last), ahead == 15 ? 0 : SECOND);
    }
}

RIG_TEST(keys_that_return_together_wake_all_their_pinned_waiters) {
    configure(POOL(3));
    for (int key = 0; key < 3; key++)
        refuse_on(key, KL_RATE, .wait_ms = 100);
    struct job *gone = ask_on(1), *jobs[] = {ask_on(2, .priority = KL_PRIORITY_LOW),
                                             ask_on(1, .priority = KL_PRIORITY_HIGH), ask_on(0)};
    cancel(gone);
    pass(100);
    for (int at = 0; at < 3; at++)
        assert_int_equal(jobs[at]->key, 2 - at);
    assert_int_equal(totals().waiting, 0);
}

RIG_TEST(a_cancelled_waiter_is_not_started_by_what_fell_due) {
    configure(POOL(1, .lanes = 1));
    refuse_on(0, KL_RATE);
    struct job *first = ask(), *second = ask();
    rig.now += 15 * SECOND;
    cancel(first);
    assert_int_equal(second->key, 0);
}

RIG_TEST(an_idle_scheduler_has_no_deadline_and_time_never_runs_backwards) {
    configure(POOL(1, .lanes = 1));
    assert_true(kl_next_deadline(rig.scheduler) == KL_NEVER);
    struct job *job = ask(), *gone = ask();
    rig.now -= SECOND;
    cancel(gone);
    refuse(job, KL_RATE);
    assert_int_equal(key_view(0).rest_ms, 16 * SECOND);
}

// ---- Priorities ----

RIG_TEST(high_passes_normal_and_normal_passes_low) {
    configure(POOL(1, .lanes = 1));
    ask();
    struct job *low = ask(.priority = KL_PRIORITY_LOW), *normal = ask_on(0), *later = ask();
    struct job *high = ask(.priority = KL_PRIORITY_HIGH);
    assert_order(high, normal, later, low);
}

// How many of a steady stream of `rival` calls are served before the job.
static int passes_before(const struct job *job, enum kl_priority rival) {
    for (int passes = 0; passes < 20; passes++) {
        struct job *next = ask(.priority = rival);
        finish(running());
        if (job->key != WAITING) {
            cancel(next);
            return passes;
        }
    }
    return 20;
}

RIG_TEST(a_lower_priority_that_has_waited_gets_every_fifth_lane) {
    const enum kl_priority pairs[][2] = {{KL_PRIORITY_LOW, KL_PRIORITY_NORMAL},
                                         {KL_PRIORITY_LOW, KL_PRIORITY_HIGH},
                                         {KL_PRIORITY_NORMAL, KL_PRIORITY_HIGH}};
    configure(POOL(1, .lanes = 1));
    ask();
    for (size_t at = 0; at < COUNT_OF(pairs); at++) {
        struct job *first = ask(.priority = pairs[at][0]), *second = ask(.priority = pairs[at][0]);
        pass(10 * SECOND);
        assert_int_equal(passes_before(first, pairs[at][1]), 4);
        assert_int_equal(passes_before(second, pairs[at][1]), 4);
    }
}

RIG_TEST(a_rival_that_leaves_without_a_lane_is_no_pass) {
    configure(POOL(1, .lanes = 1, .models = NAMES("other")));
    struct job *call = ask(.model = "other");
    struct job *low = ask(.priority = KL_PRIORITY_LOW);
    for (int rival = 0; rival < 4; rival++)
        ask(.model = "other");
    pass(10 * SECOND);
    kl_import_key(rig.scheduler, &(struct kl_key_record){1, "other", KL_MODEL, 30 * MINUTE},
                  rig.now);
    drain();
    assert_int_equal(call->key, 0);
    assert_int_equal(passes_before(low, KL_PRIORITY_NORMAL), 4);
}

RIG_TEST(a_lower_priority_is_overdue_after_ten_seconds_or_a_quarter_of_its_time) {
    const int64_t cases[][2] = {{240 * SECOND, 10 * SECOND}, {8 * SECOND, 2 * SECOND}};
    for (size_t at = 0; at < COUNT_OF(cases); at++) {
        rig_restart();
        rig.options.wait_ms = cases[at][0];
        configure(POOL(1, .lanes = 1));
        ask();
        struct job *low = ask(.priority = KL_PRIORITY_LOW);
        pass(cases[at][1] - 1);
        assert_int_equal(passes_before(low, KL_PRIORITY_HIGH), 20);
        pass(1);
        assert_int_equal(passes_before(low, KL_PRIORITY_HIGH), 0);
    }
}

RIG_TEST(passes_are_not_inherited_from_waiters_that_have_left) {
    configure(POOL(1, .lanes = 1));
    ask();
    struct job *gone = ask(.priority = KL_PRIORITY_LOW);
    assert_int_equal(passes_before(gone, KL_PRIORITY_HIGH), 20);
    cancel(gone);
    assert_order(ask());
    struct job *low = ask(.priority = KL_PRIORITY_LOW);
    pass(10 * SECOND);
    assert_int_equal(passes_before(low, KL_PRIORITY_HIGH), 4);
}

RIG_TEST(every_priority_ends_when_its_time_is_up) {
    configure(POOL(1, .lanes = 1));
    ask();
    for (enum kl_priority priority = 0; priority <= KL_PRIORITY_LOW; priority++)
        assert_int_equal(wait_of(ask(.priority = priority)), KL_DEFAULT_WAIT_MS);
}

RIG_TEST(urgency_stands_for_priority_time_waited_and_a_warm_cache) {
    configure(POOL(1, .lanes = 1));
    assert_int_equal(cancel(ask(.priority = KL_PRIORITY_LOW))->action.urgency, 0);
    assert_int_equal(cancel(ask(.priority = KL_PRIORITY_HIGH))->action.urgency, 2 * MINUTE);
    settle(1, 0, SECOND);
    struct job *warm = ask(.conversation = 1), *waiter = ask();
    assert_int_equal(warm->action.urgency, MINUTE + 3 * SECOND);
    pass(700);
    finish(warm);
    assert_int_equal(waiter->action.urgency, MINUTE + 700);
}

// ---- Homes ----

RIG_TEST(a_conversation_returns_to_its_key_though_others_are_emptier) {
    configure(POOL(3, .lanes = 3), POOL(2));
    probe();
    finish(ask(.conversation = 7));
    assert_int_equal(ask(.conversation = 7)->key, 1);
    assert_int_equal(ask()->key, 2);
    assert_int_equal(ask(.conversation = 7)->key, 1);
    assert_int_equal(ask(.conversation = 8)->key, P2);
    assert_int_equal(ask(.conversation = 7)->key, 1);
    assert_int_equal(ask(.conversation = 7)->key, P2 + 1);
}

RIG_TEST(a_home_never_blocks_failover_and_moves_with_the_call_that_is_served) {
    configure(POOL(3));
    settle(7, 1, 0);
    struct job *job = refuse(ask(.conversation = 7), KL_OVERLOAD, .no_rest = true);
    assert_int_equal(job->key, 2);
    finish(job);
    assert_int_equal(probe(.conversation = 7), 2);
    settle(7, 2, 0);
    refuse_on(2, KL_OVERLOAD);
    assert_int_equal(probe(.conversation = 7), 0);
}

RIG_TEST(a_home_is_dropped_when_the_caller_gives_up_on_its_silence) {
    configure(POOL(3));
    settle(7, 0, 0);
    cancel(output(ask(.conversation = 7)));
    cancel(ask_on(1, .conversation = 7));
    assert_int_equal(probe(.conversation = 7), 0);
    assert_int_equal(probe(.conversation = 7), 2);
}

RIG_TEST(a_home_in_a_higher_tier_or_a_closed_model_is_left) {
    configure(POOL(4), POOL(1, .tier = 2), POOL(1));
    settle(7, P2, 0);
    settle(8, 3, 0);
    assert_int_equal(probe(.conversation = 7), P3);
    for (int key = 0; key < 3; key++)
        refuse_on(key, KL_OVERLOAD);
    assert_int_equal(probe(.conversation = 8), P3);
}

RIG_TEST(with_its_home_full_a_conversation_stays_on_its_model) {
    configure(POOL(1, .lanes = 1), POOL(1, .model = "two"), POOL(1));
    ask_on(P3);
    settle(7, 0, 0);
    ask_on(0);
    assert_int_equal(ask(.conversation = 7)->key, P3);
    assert_int_equal(ask(.conversation = 7)->key, P2);
}

RIG_TEST(a_turn_stays_on_its_candidate_and_a_long_conversation_gets_its_model_back) {
    configure(POOL(1, .candidates = NAMES("next")));
    finish(refuse(ask(.conversation = 7), KL_RATE));
    pass(10 * MINUTE - 1);
    assert_string_equal(finish(ask(.conversation = 7))->model, "next");
    pass(1);
    assert_string_equal(finish(ask(.conversation = 7))->model, "m");
}

RIG_TEST(a_long_conversation_keeps_its_key_unless_a_better_model_serves) {
    configure(POOL(3, .candidates = NAMES("next")));
    settle(7, 1, 0);
    pass(10 * MINUTE);
    assert_int_equal(output(ask(.conversation = 7))->key, 1);
    cancel_all();
    for (int key = 0; key < 3; key++)
        refuse_on(key, KL_MODEL);
    settle(7, 1, 0);
    pass(10 * MINUTE);
    assert_int_equal(probe(.conversation = 7), 1);
}

// How many of 1,000 conversations still have their home after so many newer ones.
static int homes_kept(uint64_t newer) {
    rig_restart();
    configure(POOL(1), POOL(1, .lanes = 9));
    settle(1, P2, 0);
    ask_on(P2); // So that no ordinary pick takes this key.
    struct kl_notice notice;
    assert_true(kl_next_notice(rig.scheduler, rig.now, &notice));
    for (; notice.home.conversation <= 1000 + newer; notice.home.conversation++)
        kl_import_home(rig.scheduler, &notice.home);
    int kept = 0;
    for (uint64_t conversation = 1; conversation <= 1000; conversation++)
        kept += probe(.conversation = conversation) == P2;
    return kept;
}

RIG_TEST(the_table_of_homes_is_bounded_and_forgets_the_oldest) {
    assert_in_range(homes_kept(0), 995, 1000);
    assert_in_range(homes_kept(65536), 350, 500);
}

RIG_TEST(a_conversation_whose_key_has_long_left_takes_the_ordinary_pick) {
    configure(POOL(2));
    settle(7, 1, 0);
    configure(POOL(1));
    pass(10 * MINUTE);
    assert_int_equal(probe(.conversation = 7), 0);
}

// ---- Homes under load ----

RIG_TEST(a_freed_lane_goes_to_a_waiter_whose_home_it_is_unless_the_oldest_has_waited_long) {
    for (int late_ms = 0; late_ms <= 1; late_ms++) {
        rig_restart();
        configure(POOL(1, .lanes = 1));
        settle(7, 0, SECOND);
        struct job *call = ask(), *oldest = ask();
        pass(3 * SECOND + late_ms);
        struct job *homed = ask(.conversation = 7);
        cancel(call);
        assert_ptr_equal(running(), late_ms ? oldest : homed);
    }
}

RIG_TEST(a_home_does_not_pass_a_higher_priority_a_retry_or_a_pinned_request) {
    configure(POOL(2, .lanes = 1));
    settle(7, 0, SECOND);
    ask_on(0);
    struct job *retry = refuse(ask(), KL_QUOTA), *pinned = ask_on(0);
    struct job *homed = ask(.conversation = 7), *high = ask(.priority = KL_PRIORITY_HIGH);
    assert_order(high, retry, pinned, homed);
}

RIG_TEST(a_waiter_whose_home_it_is_but_who_wants_another_model_does_not_block_the_lane) {
    configure(POOL(1, .lanes = 1, .models = NAMES("other")));
    settle(7, 0, SECOND);
    cancel(refuse(ask(.model = "other"), KL_RATE));
    ask();
    struct job *oldest = ask();
    ask(.model = "other", .conversation = 7);
    assert_order(oldest);
}

RIG_TEST(a_lane_that_is_nobodys_home_goes_to_one_with_no_cache_to_lose) {
    configure(POOL(2, .lanes = 1));
    for (uint64_t conversation = 1; conversation <= 3; conversation++)
        settle(conversation, 0, SECOND);
    struct job *home = ask_on(0), *away = ask_on(1);
    struct job *first = ask(.conversation = 1), *second = ask(.conversation = 2);
    struct job *third = ask(.conversation = 3), *cold = ask();
    cancel(home);
    assert_int_equal(first->key, 0);
    cancel(away);
    assert_int_equal(third->key, 1);
    cancel(third);
    assert_int_equal(cold->key, 1);
    cancel(cold);
    assert_int_equal(second->key, 1);
}

RIG_TEST(a_waiter_whose_home_rests_has_no_cache_to_wait_for) {
    configure(POOL(2, .lanes = 1));
    settle(7, 0, SECOND);
    refuse_on(0, KL_RATE);
    ask();
    struct job *homed = ask(.conversation = 7), *cold = ask();
    assert_order(homed, cold);
}

RIG_TEST(a_lane_that_a_conversation_just_left_is_picked_last_for_a_moment) {
    const int64_t cases[][2] = {{2 * SECOND, 100}, {MINUTE, 250}};
    for (size_t at = 0; at < COUNT_OF(cases); at++) {
        rig_restart();
        configure(POOL(1, .lanes = 1), POOL(1, .lanes = 9));
        settle(7, 0, cases[at][0]);
        settle(7, 0, cases[at][0]);
        pass(cases[at][1] - 1);
        ask_many(3);
        assert_int_equal(key_view(0).in_flight, 0);
        pass(1);
        assert_int_equal(ask()->key, 0);
    }
}

// Conversation 1 has just left key 0. Key 1 is the home of conversation 2, and busy.
static void leave_a_warm_lane(void) {
    rig_restart();
    configure(POOL(2, .lanes = 1));
    settle(2, 1, 2 * SECOND);
    ask_on(1);
    settle(1, 0, 2 * SECOND);
}

RIG_TEST(one_that_is_next_at_its_own_home_leaves_a_warm_lane_for_a_moment) {
    leave_a_warm_lane();
    assert_int_equal(wait_of(ask(.conversation = 2)), 100);

    leave_a_warm_lane();
    struct job *other = ask(.conversation = 2);
    assert_int_equal(ask(.conversation = 1)->key, 0);
    assert_int_equal(other->key, WAITING);
}

RIG_TEST(anyone_else_takes_a_warm_lane_rather_than_wait) {
    leave_a_warm_lane();
    assert_int_equal(ask()->key, 0);
    leave_a_warm_lane();
    assert_int_equal(ask(.conversation = 2, .priority = KL_PRIORITY_HIGH)->key, 0);
    leave_a_warm_lane();
    ask(.conversation = 2);
    assert_int_equal(ask(.conversation = 2)->key, 0);
    leave_a_warm_lane();
    rig.options.wait_ms = 0;
    configure(POOL(2, .lanes = 1));
    assert_int_equal(ask(.conversation = 2)->key, 0);
}

RIG_TEST(one_that_has_waited_a_few_calls_time_holds_back_no_longer) {
    for (int early_ms = 0; early_ms <= 1; early_ms++) {
        leave_a_warm_lane();
        pass(SECOND);
        struct job *first = ask(), *job = ask(.conversation = 2);
        pass(4 * SECOND - early_ms);
        struct job *again = ask(.conversation = 1);
        cancel(first);
        pass(2 * SECOND);
        finish(again);
        assert_int_equal(job->key, early_ms ? WAITING : 0);
    }
}

int main(void) {
    return rig_run_tests();
}
