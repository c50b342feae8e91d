// From a model's name to pools: names, aliases, candidates, tiers and context windows.
#include "scheduler_rig.h"

// The keys and models that successive requests for a name get, as "0=m 10000=two".
#define assert_served(name, expected) assert_string_equal(served_as(name), expected)

static const char *served_as(const char *name) {
    static char text[1024];
    struct job *job = ask(.model = name);
    int size = 0;
    for (; job->key >= 0; refuse(job, KL_MODEL, .no_rest = true))
        size += snprintf(text + size, sizeof text - (size_t)size, " %d=%s", job->key, job->model);
    text[size] = '\0';
    return text + (size > 0);
}

static const char *numbered(int number) {
    static char name[32];
    snprintf(name, sizeof name, "model-%d", number);
    return name;
}

RIG_TEST(auto_gets_each_pools_model_and_a_name_only_that_model) {
    configure(POOL(1, .candidates = NAMES("b", "m", "c")), POOL(1, .model = "two"));
    assert_served("auto", "0=m 10000=two 0=b 0=c");
    assert_served("m", "0=m");
    assert_served("b", "0=b");
    assert_served("c", "0=c");
    assert_served("two", "10000=two");
    assert_int_equal(admission_of(.model = "three"), KL_UNKNOWN_MODEL);
}

RIG_TEST(an_alias_means_auto_in_its_pool) {
    configure(POOL(1, .model = "glm", .candidates = NAMES("air")),
              POOL(1, .model = "two", .aliases = NAMES("x", "gl*"), .candidates = NAMES("b")),
              POOL(1, .model = "three", .aliases = NAMES("y")));
    assert_served("glm", "0=glm 10000=two 10000=b");
    assert_served("glx", "10000=two 10000=b");
    assert_served("y", "20000=three");
    assert_served("x", "10000=two 10000=b");
}

RIG_TEST(patterns_match_whole_names) {
    configure(POOL(1, .models = NAMES("exact", "a*bc", "*-x*", "q**")));
    const char *known[] = {"exact",  "abc", "abbc",  "abcbc", "a*bc",
                           "azzzbc", "-x",  "m--xl", "q",     "qq"};
    const char *unknown[] = {"exac", "exactly", "ab", "abcd", "bc", "zabc", "m-", "x", ""};
    for (size_t at = 0; at < COUNT_OF(known); at++)
        assert_string_equal(cancel(ask(.model = known[at]))->model, known[at]);
    for (size_t at = 0; at < COUNT_OF(unknown); at++)
        assert_int_equal(admission_of(.model = unknown[at]), KL_UNKNOWN_MODEL);
}

RIG_TEST(a_pool_without_a_model_serves_any_name_but_auto) {
    configure(POOL(1, .model = NO_MODEL, .aliases = NAMES("*")));
    assert_served("anything", "0=anything");
    assert_int_equal(admission_of(), KL_AUTO_UNSET);
    char name[KL_MODEL_NAME_SIZE + 1] = {0};
    memset(name, 'n', KL_MODEL_NAME_SIZE - 1);
    assert_string_equal(cancel(ask(.model = name))->model, name);
    name[KL_MODEL_NAME_SIZE - 1] = 'n';
    assert_int_equal(admission_of(.model = name), KL_UNKNOWN_MODEL);
    assert_int_equal(admission_of(.model = ""), KL_UNKNOWN_MODEL);

    configure(POOL(1, .model = NO_MODEL, .aliases = NAMES("*")), POOL(1, .models = NAMES("*")));
    assert_served("auto", "10000=m");
}

RIG_TEST(interchangeable_pools_take_any_pools_model_as_auto) {
    rig.options.interchangeable = true;
    configure(POOL(1, .models = NAMES("other")), POOL(1, .model = "two"));
    assert_served("two", "0=m 10000=two");
    assert_served("m", "0=m 10000=two");
    assert_served("other", "0=other");
    for (int time = 0; time < 2; time++)
        assert_int_equal(probe(.model = "two", .named_only = true), P2);
}

RIG_TEST(embeddings_need_a_named_model) {
    configure(POOL(1), POOL(1, .model = "two", .aliases = NAMES("m", "alias")));
    assert_served("m", "0=m 10000=two");
    assert_int_equal(admission_of(.named_only = true), KL_NEEDS_NAMED);
    assert_int_equal(admission_of(.model = "alias", .named_only = true), KL_NEEDS_NAMED);
    assert_exit(refuse(ask(.model = "m", .named_only = true), KL_RATE), "provider_overloaded");
}

RIG_TEST(a_request_goes_only_to_pools_that_speak_its_api) {
    assert_int_equal(admission_of(), KL_API_UNSPOKEN);
    configure(POOL(1), POOL(1, .model = "two", .apis = 3));
    for (int time = 0; time < 2; time++)
        assert_int_equal(probe(.api = 2), P2);
    assert_int_equal(probe(.api = 1), 0);
    assert_int_equal(admission_of(.model = "m", .api = 2), KL_API_UNSPOKEN);
    assert_int_equal(admission_of(.model = "unknown", .api = 4), KL_API_UNSPOKEN);
}

RIG_TEST(a_pinned_key_must_exist_and_serve_the_name) {
    configure(POOL(1), POOL(1, .model = "two"));
    assert_int_equal(admission_of(.pinned_key = 999), KL_UNKNOWN_KEY);
    assert_int_equal(admission_of(.pinned_key = identity_of(0), .model = "two"), KL_UNKNOWN_KEY);
    assert_int_equal(admission_of(.pinned_key = identity_of(P2), .model = "m"), KL_UNKNOWN_KEY);
    assert_int_equal(ask_on(P2, .model = "two")->key, P2);
}

RIG_TEST(the_last_of_the_most_pools_is_reached) {
    struct kl_pool pools[KL_MAX_POOLS];
    for (int at = 0; at < KL_MAX_POOLS; at++)
        pools[at] = POOL(1, .model = at == KL_MAX_POOLS - 1 ? "last" : "m");
    assert_true(rig_configure(pools, KL_MAX_POOLS));
    assert_served("last", "630000=last");
    for (int at = 0; at < KL_MAX_POOLS; at++)
        assert_int_equal(probe(), at * KL_POOL_STRIDE);
}

RIG_TEST(names_that_callers_make_up_are_forgotten_oldest_first) {
    configure(POOL(1, .models = NAMES("*")));
    refuse(ask(.model = "old"), KL_MODEL);
    refuse(ask(.model = "used"), KL_MODEL);
    refuse(ask(), KL_MODEL);
    for (int number = 0; number < 200; number++) {
        probe(.model = numbered(number));
        assert_int_equal(probe(.model = "used"), ENDED);
    }
    struct kl_model_view view;
    assert_true(kl_view_model(rig.scheduler, 0, 64, rig.now, &view));
    assert_false(kl_view_model(rig.scheduler, 0, 65, rig.now, &view));
    assert_int_equal(probe(.model = "old"), 0);
    assert_int_equal(probe(), ENDED);
}

RIG_TEST(names_in_use_are_kept_up_to_a_bound_and_aliases_count_once) {
    configure(POOL(1, .lanes = 1, .models = NAMES("model-*"), .aliases = NAMES("a", "b")));
    ask(.model = "a");
    for (int number = 1; number < KL_MAX_NAMED_MODELS; number++)
        ask(.model = numbered(number));
    assert_int_equal(admission_of(.model = "model-x"), KL_NO_MEMORY);
    assert_int_equal(admission_of(.model = "b"), KL_ADMITTED);
    cancel_all();
    assert_int_equal(admission_of(.model = "model-x"), KL_ADMITTED);
}

// ---- Candidates and tiers ----

RIG_TEST(a_candidate_serves_when_the_model_is_closed_or_gone_but_not_when_it_is_busy) {
    configure(POOL(1, .candidates = NAMES("next", "last")));
    ask_many(2);
    assert_int_equal(probe(), WAITING);
    cancel_all();
    for (int time = 0; time < 2; time++)
        refuse(ask(.model = "m"), KL_OVERLOAD);
    struct job *job = ask();
    assert_string_equal(job->model, "next");
    assert_string_equal(cancel(refuse(job, KL_MODEL))->model, "last");
    assert_string_equal(ask()->model, "last");
}

RIG_TEST(a_higher_tier_does_not_serve_while_a_lower_one_is_merely_busy) {
    configure(POOL(1, .tier = 3), POOL(1, .tier = 2), POOL(1, .tier = 2, .lanes = 1));
    struct job *first = ask();
    assert_int_equal(ask()->key, P3);
    struct job *crowded = refuse(ask(), KL_RATE);
    assert_int_equal(crowded->key, WAITING);
    command(P3, KL_DISABLE);
    assert_int_equal(crowded->key, 0);
    assert_int_equal(probe(), WAITING);
    cancel(first); // Now nothing will end that key's rest early.
    assert_int_equal(probe(), 0);
}

RIG_TEST(a_higher_tier_serves_while_the_lower_is_out_of_service_and_no_longer) {
    const enum kl_kind kinds[] = {KL_RATE, KL_QUOTA, KL_AUTH, KL_MODEL};
    for (size_t at = 0; at < COUNT_OF(kinds); at++) {
        rig_restart();
        configure(POOL(1), POOL(1, .tier = 2));
        assert_int_equal(cancel(refuse(ask(), kinds[at]))->action.place.index, P2);
        assert_int_equal(probe(), P2);
        pass(key_view(0).rest_ms);
        assert_int_equal(probe(), 0);
    }
}

RIG_TEST(a_request_that_has_left_the_lower_tier_goes_up) {
    configure(POOL(5), POOL(1, .tier = 2));
    assert_served("auto", "0=m 1=m 2=m 10000=m 3=m 4=m");
}

// ---- Context ----

RIG_TEST(a_prompt_that_is_too_long_moves_to_a_larger_context) {
    configure(POOL(2, .context = 1000), POOL(1), POOL(1, .context = 1000),
              POOL(1, .context = 1001));
    struct job *job = refuse(ask(), KL_CONTEXT);
    assert_int_equal(job->key, 3 * KL_POOL_STRIDE);
    assert_exit(refuse(job, KL_CONTEXT), "context_too_long");
}

RIG_TEST(when_the_larger_pool_refuses_that_names_the_exit) {
    configure(POOL(1, .context = 1000), POOL(1, .context = 1001));
    assert_exit(refuse(refuse(ask(), KL_CONTEXT), KL_QUOTA), "provider_quota_exhausted");
}

RIG_TEST(a_prompt_that_is_too_long_on_the_last_attempt_ends_as_such) {
    rig.options.max_attempts = 1;
    configure(POOL(1, .context = 1000), POOL(1, .context = 2000));
    assert_exit(refuse(ask(), KL_CONTEXT), "context_too_long");
}

int main(void) {
    return rig_run_tests();
}
