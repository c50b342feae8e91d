// How a request that cannot be served ends: its exit, its label and its Retry-After.
#include "scheduler_rig.h"

#define assert_ending(subject, label, seconds)                                                     \
    do {                                                                                           \
        const struct job *ended = subject;                                                         \
        char text[KL_LABEL_SIZE];                                                                  \
        assert_int_equal(ended->key, ENDED);                                                       \
        assert_string_equal(kl_exit_label(ended->action.exit, ended->action.cause, text), label);  \
        assert_int_equal(ended->action.retry_after, seconds);                                      \
    } while (0)

RIG_TEST(each_exit_has_its_name_and_only_three_are_charged) {
    const char *names[KL_EXIT_COUNT] = {
        "finished",      "provider_overloaded", "lanes_busy",       "provider_quota_exhausted",
        "keys_invalid",  "model_unavailable",   "context_too_long", "request_rejected",
        "stream_broken", "client_gone",         "shutting_down",    "lease_expired",
        "worker_failed"};
    for (enum kl_exit exit = 0; exit < (int)KL_EXIT_COUNT; exit++) {
        assert_string_equal(kl_exit_name(exit), names[exit]);
        assert_int_equal(kl_exit_is_charged(exit),
                         !!strstr("context_too_long request_rejected worker_failed", names[exit]));
    }
}

RIG_TEST(kinds_and_key_states_have_their_names) {
    const char *kinds[] = {"ok",   "rate",  "overload", "quota",
                           "auth", "model", "context",  "request"};
    for (int kind = 0; kind < KL_KIND_COUNT; kind++)
        assert_string_equal(kl_kind_name((enum kl_kind)kind), kinds[kind]);
    const char *states[] = {"ready", "resting", "quota", "invalid", "disabled"};
    for (int at = 0; at < KL_KEY_STATE_COUNT; at++)
        assert_string_equal(kl_key_state_name((enum kl_key_state)at), states[at]);
}

RIG_TEST(a_long_cause_is_cut) {
    const char *cause = "a_cause of_the host that goes on for_well over forty-seven bytes";
    char label[KL_LABEL_SIZE];
    assert_string_equal(kl_exit_label(KL_EXIT_LANES_BUSY, NULL, label), "lanes busy");
    assert_string_equal(kl_exit_label(KL_EXIT_LANES_BUSY, cause, label),
                        "lanes busy (a_cause of_the host that goes on for_well over )");
    configure(POOL(1));
    assert_string_equal(refuse(ask(), KL_REQUEST, .cause = cause)->action.cause,
                        "a_cause of_the host that goes on for_well over ");
}

RIG_TEST(each_refusal_of_the_only_key_has_its_exit_and_label) {
    const struct {
        int status, code;
        const char *cause, *label;
        int retry_after;
    } cases[] = {
        {429, 1305, "zai code 1305", "provider overloaded (zai code 1305)", 15},
        {429, 1302, "zai code 1302", "provider overloaded (zai code 1302)", 15},
        {503, 0, "http 503", "provider overloaded (http 503)", 15},
        {429, 1113, "zai code 1113", "provider quota exhausted (zai code 1113)", 0},
        {401, 0, "http 401", "keys invalid (http 401)", 0},
        {404, 0, "http 404", "model unavailable (http 404)", 0},
        {400, 0, "http 400", "request rejected (http 400)", 0},
    };
    for (size_t at = 0; at < COUNT_OF(cases); at++) {
        rig_restart();
        configure(POOL(1));
        enum kl_kind kind = kl_error_kind(cases[at].status, cases[at].code);
        assert_ending(refuse(ask(), kind, .cause = cases[at].cause), cases[at].label,
                      cases[at].retry_after);
        if (!cases[at].retry_after && kind != KL_REQUEST)
            assert_ending(ask(), cases[at].label, 0); // At once, and with no call.
    }
}

RIG_TEST(a_finished_request_keeps_no_cause) {
    configure(POOL(2));
    assert_ending(finish(refuse(ask(), KL_OVERLOAD, .cause = "http 503")), "finished", 0);
}

RIG_TEST(the_callers_fault_ends_at_once_and_leaves_the_key_untouched) {
    configure(POOL(2));
    assert_exit(refuse(ask(), KL_REQUEST, .cause = "http 400"), "request_rejected");
    assert_exit(refuse(ask(), KL_CONTEXT, .cause = "http 400"), "context_too_long");
    for (int key = 0; key < 2; key++) {
        assert_int_equal(key_view(key).state, KL_KEY_READY);
        assert_string_equal(key_view(key).last_refusal, "");
    }
}

RIG_TEST(a_failure_after_delivery_is_a_broken_stream_and_rests_the_key) {
    configure(POOL(2));
    assert_ending(refuse(output(ask()), KL_OVERLOAD, .cause = "cut", .delivered = true),
                  "stream broken (cut)", 1);
    assert_int_equal(key_view(0).rest_ms, 15 * SECOND);
}

RIG_TEST(the_exit_tells_of_the_most_hopeful_key) {
    const struct {
        enum kl_kind first, second;
        const char *label;
        int retry_after;
    } cases[] = {
        {KL_OVERLOAD, KL_QUOTA, "provider overloaded (first)", 15},
        {KL_RATE, KL_AUTH, "provider overloaded (first)", 15},
        {KL_OVERLOAD, KL_RATE, "provider overloaded (second)", 15},
        {KL_QUOTA, KL_AUTH, "provider quota exhausted (first)", 0},
        {KL_QUOTA, KL_MODEL, "provider quota exhausted (first)", 0},
        {KL_QUOTA, KL_QUOTA, "provider quota exhausted (second)", 0},
        {KL_MODEL, KL_AUTH, "model unavailable (first)", 0},
        {KL_AUTH, KL_MODEL, "model unavailable (second)", 0},
    };
    for (size_t at = 0; at < COUNT_OF(cases); at++) {
        rig_restart();
        configure(POOL(1), POOL(1));
        struct job *job = refuse(ask(), cases[at].first, .cause = "first");
        assert_ending(refuse(job, cases[at].second, .cause = "second"), cases[at].label,
                      cases[at].retry_after);
    }
}

RIG_TEST(attempts_that_run_out_beside_a_sound_key_are_provider_overloaded) {
    rig.options.max_attempts = 1;
    configure(POOL(2));
    assert_exit(refuse(ask(), KL_QUOTA), "provider_overloaded");
}

RIG_TEST(the_free_keys_of_a_closed_model_do_not_make_it_lanes_busy) {
    rig.options.wait_ms = 100;
    configure(POOL(8));
    for (int key = 0; key < 3; key++)
        refuse_on(key, KL_OVERLOAD, .cause = "http 503");
    struct job *job = ask();
    wait_of(job);
    assert_ending(job, "provider overloaded (http 503)", 1);
}

RIG_TEST(a_full_queue_says_when_the_keys_are_back) {
    rig.options.queue_limit = 0;
    configure(POOL(1));
    refuse_on(0, KL_RATE);
    assert_ending(ask(), "lanes busy", 15);
}

RIG_TEST(a_call_from_before_a_reload_may_be_retried_at_once) {
    rig.options.failover = false;
    configure(POOL(1));
    struct job *job = ask();
    configure(POOL(1));
    assert_ending(refuse(job, KL_OVERLOAD), "provider overloaded", 1);
}

RIG_TEST(an_overload_names_the_exit_before_a_rate_limit_does) {
    configure(POOL(1), POOL(1), POOL(1));
    struct job *job = refuse(ask(), KL_RATE, .cause = "rate");
    refuse(job, KL_OVERLOAD, .cause = "overload");
    assert_ending(refuse(job, KL_QUOTA, .cause = "quota"), "provider overloaded (overload)", 15);
}

RIG_TEST(a_pinned_request_hears_of_its_own_key) {
    configure(POOL(2), POOL(2));
    assert_exit(refuse(ask_on(P2 + 1), KL_QUOTA), "provider_quota_exhausted");
    assert_exit(ask_on(P2 + 1), "provider_quota_exhausted");
    assert_exit(refuse(ask_on(1), KL_AUTH), "keys_invalid");
    pass(MINUTE);
    assert_exit(ask_on(1), "keys_invalid");
}

RIG_TEST(disabled_keys_may_be_back_so_the_caller_should_retry) {
    configure(POOL(1));
    command(0, KL_DISABLE);
    assert_ending(ask(), "provider overloaded", 59);
}

RIG_TEST(healthy_keys_without_a_lane_in_time_are_lanes_busy) {
    rig.options.wait_ms = 7 * SECOND;
    configure(POOL(2, .lanes = 1));
    struct job *refused = ask();
    ask();
    refuse(refused, KL_RATE, .cause = "http 429");
    pass(1);
    struct job *fresh = ask(), *pinned = ask_on(1);
    assert_int_equal(wait_of(refused), 7 * SECOND - 1);
    assert_int_equal(wait_of(fresh), 1);
    assert_ending(refused, "lanes busy", 1);
    assert_ending(fresh, "lanes busy", 1);
    assert_ending(pinned, "lanes busy", 1);
}

RIG_TEST(waiting_for_resting_keys_in_vain_is_provider_overloaded) {
    rig.options.wait_ms = 20 * SECOND;
    configure(POOL(1, .lanes = 1));
    refuse_on(0, KL_OVERLOAD, .cause = "http 503");
    pass(SECOND);
    struct job *call = ask(), *job = ask(), *pinned = ask_on(0);
    pass(14 * SECOND);
    refuse(call, KL_RATE, .wait_ms = 8500);
    assert_int_equal(wait_of(job), 6 * SECOND);
    assert_ending(job, "provider overloaded (http 503)", 3);
    assert_exit(pinned, "provider_overloaded");
}

RIG_TEST(waiting_time_is_counted_over_all_attempts_and_calls_are_not_in_it) {
    rig.options.wait_ms = 10 * SECOND;
    configure(POOL(2, .lanes = 1));
    struct job *first = ask();
    ask();
    struct job *job = ask();
    pass(4 * SECOND);
    finish(first);
    pass(MINUTE);
    assert_int_equal(wait_of(refuse(job, KL_QUOTA)), 6 * SECOND);
}

RIG_TEST(a_key_that_returns_in_time_is_waited_for_and_one_that_does_not_is_not) {
    configure(POOL(1));
    refuse_on(0, KL_QUOTA, .wait_ms = 240 * SECOND + 1);
    assert_exit(ask(), "provider_quota_exhausted");
    pass(1);
    struct job *job = ask(), *pinned = ask_on(0);
    assert_int_equal(wait_of(pinned), 240 * SECOND);
    assert_int_equal(pinned->key, 0);
    assert_int_equal(job->key, 0);
}

RIG_TEST(retry_after_is_the_soonest_return_rounded_up_and_under_a_minute) {
    const int64_t waits[][3] = {
        {1, 9000, 1}, {9000, 2000, 2}, {2001, 9000, 3}, {58001, 70000, 59}, {200000, 70000, 59}};
    for (size_t at = 0; at < COUNT_OF(waits); at++)
        for (int pools = 1; pools <= 2; pools++) {
            rig_restart();
            assert_true(pools == 1 ? try_configure(POOL(2)) : try_configure(POOL(1), POOL(1)));
            struct job *job = refuse(ask(), KL_RATE, .wait_ms = waits[at][0]);
            assert_ending(refuse(job, KL_RATE, .wait_ms = waits[at][1]), "provider overloaded",
                          waits[at][2]);
        }
}

RIG_TEST(retry_after_is_a_second_while_some_key_is_merely_busy) {
    rig.options.max_attempts = 1;
    configure(POOL(2));
    assert_ending(refuse(ask(), KL_RATE), "provider overloaded", 1);
    ask();
    assert_ending(refuse(ask(), KL_RATE), "provider overloaded", 1);
}

RIG_TEST(retry_after_grows_with_an_outage_up_to_the_waiting_time_left) {
    rig.options.wait_ms = 50 * SECOND;
    configure(POOL(1), POOL(1));
    refuse_on(P2, KL_QUOTA);
    const int expected[] = {1, 22, 44, 50};
    for (size_t at = 0; at < COUNT_OF(expected); at++, pass(11 * SECOND))
        assert_ending(refuse(ask(.conversation = 1), KL_OVERLOAD, .wait_ms = 1),
                      "provider overloaded", expected[at]);
}

RIG_TEST(a_full_queue_ends_the_newcomer_at_once) {
    rig.options.queue_limit = 3;
    configure(POOL(1, .lanes = 1));
    ask();
    struct job *low = ask(.priority = KL_PRIORITY_LOW);
    ask(.priority = KL_PRIORITY_HIGH);
    assert_int_equal(ask()->key, WAITING);
    assert_ending(ask(), "lanes busy", 1);
    assert_int_equal(totals().waiting, 3);
    cancel(low);
    assert_int_equal(ask()->key, WAITING);
}

RIG_TEST(shutting_down_ends_waiters_and_lets_calls_finish) {
    configure(POOL(3, .lanes = 1));
    struct job *paused = refuse(ask(), KL_OVERLOAD, .local = true, .cause = "no descriptors");
    struct job *calls[] = {ask(), ask(), ask()};
    struct job *waiters[] = {paused, ask(), ask_on(0), ask(.priority = KL_PRIORITY_LOW),
                             ask(.priority = KL_PRIORITY_HIGH)};
    kl_shut_down(rig.scheduler, rig.now);
    drain();
    for (size_t at = 0; at < COUNT_OF(waiters); at++)
        assert_ending(waiters[at], "shutting down", 1);
    assert_false(totals().able_to_serve);
    assert_exit(refuse(calls[0], KL_RATE), "shutting_down");
    finish(calls[1]);
    assert_exit(ask(), "shutting_down");
    assert_int_equal(rig.jobs->action.attempts, 0);
    finish(refuse(calls[2], KL_RATE));
}

int main(void) {
    return rig_run_tests();
}
