#include "config_fixture.h"

#define LEGACY "TRIOS_QUEEN_WORKER_"

TEST(keys_go_in_numeric_order_with_durable_indexes) {
    const struct config *config =
        LOAD("KEYLANE_API_KEY_10=c", "KEYLANE_API_KEY_2= b ", POOL_1,
             "KEYLANE_API_KEY_5=", "KEYLANE_POOL_3_BASE_URL=https://three.test",
             "KEYLANE_POOL_3_MODEL=m", "KEYLANE_POOL_3_API_KEY_7=d");
    assert_no_problem(config);
    assert_int_equal(config->key_count, 4);
    assert_secret(config->keys[1].secret, "b");
    assert_secret(config_key_by_index(config, 2)->secret, "c");
    assert_string_equal(config_key_by_index(config, 20000)->variable, "KEYLANE_POOL_3_API_KEY_7");
    assert_ptr_equal(config->keys[3].pool, &config->pools[1]);
    assert_null(config_key_by_index(config, 3));
    assert_null(config_key_by_index(config, 1ULL << 32));
}

TEST(one_secret_is_one_credential) {
    const struct config *config =
        LOAD(POOL_1, "KEYLANE_API_KEY_2=Bearer sk-planted-1", "KEYLANE_API_KEY_3=b",
             POOL_2_ENDPOINT, "KEYLANE_POOL_2_API_KEY=b", "KEYLANE_POOL_2_API_KEY_2=c", "HOME=/h");
    assert_no_problem(config);
    assert_int_equal(config->capacity.credentials, 3);
    assert_secret(config_key_by_index(config, 1)->secret, "b");
    assert_secret(config_key_by_index(config, 10000)->secret, "c");
    assert_int_equal(config->notes.count, 2);
    assert_only_problem(LOAD(POOL_1, POOL_2_ENDPOINT, "KEYLANE_POOL_2_API_KEY=sk-planted-1"),
                        "KEYLANE_POOL_2_API_KEY repeats an earlier pool's key", false);
}

TEST(a_broken_pool_keeps_no_key_from_a_later_one) {
    const struct config *config = LOAD(POOL_1, "KEYLANE_POOL_2_MODEL=m", "KEYLANE_POOL_2_API_KEY=b",
                                       "KEYLANE_POOL_3_BASE_URL=https://three.test",
                                       "KEYLANE_POOL_3_MODEL=m", "KEYLANE_POOL_3_API_KEY=b");
    assert_only_problem(config, "KEYLANE_POOL_2_BASE_URL is not set. Pool 2 is left out", false);
    assert_int_equal(config->problems[0].pool, 2);
    assert_secret(config_key_by_index(config, 20000)->secret, "b");
}

TEST(identity_follows_url_and_secret_not_place) {
    uint64_t identity = LOAD(POOL_1)->keys[0].identity;
    const struct config *config = LOAD("KEYLANE_BASE_URL=https://one.test/v1/",
                                       "KEYLANE_API_KEY=new", "KEYLANE_API_KEY_2=sk-planted-1");
    assert_int_equal(config_key_by_identity(config, identity)->index, 1);
    config = LOAD("KEYLANE_BASE_URL=https://one.test/v2", "KEYLANE_API_KEY=sk-planted-1");
    assert_null(config_key_by_identity(config, identity));
}

TEST(pool_1_is_authoritative) {
    assert_only_problem(LOAD("KEYLANE_BASE_URL=https://one.test", POOL_2, "ZAI_API_KEY=z"),
                        "KEYLANE_API_KEY is not set", true);
    assert_only_problem(LOAD("KEYLANE_API_KEY=a", POOL_2), "KEYLANE_BASE_URL is not set", true);
    assert_only_problem(LOAD("HOME=/h"), "no pool can serve", true);
    const struct config *config = LOAD(POOL_2, "KEYLANE_LANES_PER_KEY=3", "ZAI_API_KEY=z");
    assert_no_problem(config);
    assert_int_equal(config->pool_count, 1);
    assert_int_equal(config->keys[0].index, 10000);
}

TEST(a_further_pool_inherits_lanes_but_no_model) {
    const struct config *config = LOAD(POOL_1, POOL_2, "KEYLANE_LANES_PER_KEY=5");
    assert_int_equal(config->pools[1].lanes_per_key, 5);
    config = LOAD(POOL_1, "KEYLANE_MODEL=m", "KEYLANE_POOL_2_BASE_URL=https://two.test",
                  "KEYLANE_POOL_2_API_KEY=b");
    assert_only_problem(config, "KEYLANE_POOL_2_MODEL is not set", false);
    assert_int_equal(config->pool_count, 1);
}

TEST(capacity_takes_the_smallest_lanes_and_the_ceiling) {
    struct capacity capacity = LOAD(POOL_1, POOL_2)->capacity;
    assert_memory_equal(&capacity, (&(struct capacity){2, 2, 4}), sizeof capacity);
    capacity = LOAD(POOL_1, POOL_2, "KEYLANE_LANES_PER_KEY=9", "KEYLANE_POOL_2_LANES_PER_KEY=4",
                    "KEYLANE_MAX_WORKERS=7")
                   ->capacity;
    assert_memory_equal(&capacity, (&(struct capacity){2, 4, 7}), sizeof capacity);
}

TEST(the_topology_mirrors_the_pools) {
    const struct config *config =
        LOAD(POOL_1, POOL_2, "KEYLANE_POOL_2_TIER=3", "KEYLANE_POOL_2_CONTEXT=1000",
             "KEYLANE_POOL_2_MODEL_CANDIDATES= a, two ,b,a,", "KEYLANE_POOL_2_ALIASES=x-*",
             "KEYLANE_ROUNDS=2", "KEYLANE_POOL_2_REQUESTS_PER_MINUTE=40",
             "KEYLANE_POOL_2_MESSAGES_URL=https://two.test/messages");
    assert_no_problem(config);
    const struct kl_pool *first = &config->topology.pools[0], *second = first + 1;
    assert_null(first->model);
    assert_false(first->apis & 1 << API_MESSAGES);
    assert_true(second->apis & 1 << API_MESSAGES);
    assert_int_equal(second->tier, 3);
    assert_int_equal(second->context, 1000);
    assert_int_equal(second->requests_per_minute, 40);
    assert_int_equal(second->candidates.count, 2);
    assert_string_equal(second->candidates.names[1], "b");
    assert_string_equal(second->aliases.names[0], "x-*");
    assert_int_equal(second->keys[0], config->keys[1].identity);
    assert_int_equal(config->topology.options.rounds, 2);
    assert_false(config->topology.options.interchangeable);
}

TEST(base_urls_are_taken_as_people_copy_them) {
    static char *const SPELLINGS[] = {
        "KEYLANE_BASE_URL=https://api.z.ai/api/paas/v4//",
        "KEYLANE_BASE_URL=https://api.z.ai/api/paas/v4/chat/completions/",
        "KEYLANE_BASE_URL=\"HTTPS://api.z.ai/api/paas/v4\"",
    };
    for (size_t i = 0; i < COUNT_OF(SPELLINGS); i++) {
        const struct pool_config *pool = LOAD(SPELLINGS[i], "KEYLANE_API_KEY=a")->pools;
        assert_int_equal(pool->provider, PROVIDER_ZAI);
        assert_string_equal(pool->endpoints[API_CHAT].text,
                            "https://api.z.ai/api/paas/v4/chat/completions");
    }
    const struct config *config =
        LOAD("KEYLANE_BASE_URL=https://a.test/v1/?key=planted", "KEYLANE_API_KEY=a");
    assert_slice_equal(config->pools->endpoints[API_CHAT].url.target,
                       "/v1/chat/completions?key=planted");
}

TEST(a_bad_value_breaks_its_pool) {
    static char *const BAD[] = {
        "KEYLANE_POOL_2_BASE_URL=two.test/planted",
        "KEYLANE_POOL_2_BASE_URL=https://me:planted@two.test",
        "KEYLANE_POOL_2_BASE_URL=redis://two.test",
        "KEYLANE_POOL_2_MESSAGES_URL=planted",
        "KEYLANE_POOL_2_PROVIDER=planted",
        "KEYLANE_POOL_2_MODEL=a,b",
        "KEYLANE_POOL_2_MODEL=a\r\nplanted: x",
        "KEYLANE_POOL_2_MODEL_CANDIDATES=a*",
        "KEYLANE_POOL_2_MODEL_CANDIDATES=a,b,c,d,e,f,g,h,i,j,k,l,m,n,o,p",
        "KEYLANE_POOL_2_CONTEXT=128k",
        "KEYLANE_POOL_2_LANES_PER_KEY=0",
        "KEYLANE_POOL_2_TIER=-1",
        "KEYLANE_POOL_2_API_KEY_FILE=sk-planted",
    };
    for (size_t i = 0; i < COUNT_OF(BAD); i++) {
        const struct config *config = LOAD(POOL_1, POOL_2, BAD[i]);
        assert_only_problem(config, "Pool 2 is left out", false);
        assert_slice_equal(slice_take(slice_of(BAD[i]), strcspn(BAD[i], "=")),
                           config->problems[0].variable);
        assert_int_equal(config->key_count, 1);
    }
}

TEST(a_bad_key_is_left_out_and_the_others_serve) {
    static char *const CASES[][2] = {
        {"KEYLANE_API_KEY_2=planted\"", "stray quote"},
        {"KEYLANE_API_KEY_2=sk planted", "space"},
        {"KEYLANE_API_KEY_2=planted\r\nx:y", "control character"},
        {"KEYLANE_API_KEY_2=planted\xe2\x80\x8b", "outside ASCII"},
        {"KEYLANE_API_KEY_2=planted,planted", "comma"},
        {"KEYLANE_API_KEY_2=https://planted", "URL"},
        {"KEYLANE_API_KEY_2=<planted>", "placeholder"},
        {"KEYLANE_API_KEY_2=ZAI_API_KEY=planted", "NAME=value"},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        const struct config *config = LOAD(POOL_1, CASES[i][0]);
        assert_only_problem(config, CASES[i][1], false);
        assert_int_equal(config->key_count, 1);
    }
    assert_true(LOAD(POOL_1, "KEYLANE_API_KEY=sk planted")->fatal);
    assert_no_problem(LOAD(POOL_1, "KEYLANE_API_KEY=aB3.x_Y-z/+=="));
}

TEST(the_legacy_prefix_has_its_own_defaults) {
#define LEGACY_POOL LEGACY "BASE_URL=https://one.test", LEGACY "API_KEY=a"
    const struct config *config =
        LOAD(LEGACY_POOL, LEGACY "POOL_2_BASE_URL=https://two.test", LEGACY "POOL_2_MODEL=m",
             LEGACY "POOL_2_API_KEY=b", LEGACY "IMAGE=of another program");
    assert_no_problem(config);
    assert_string_equal(config->pools[1].prefix, LEGACY "POOL_2_");
    assert_true(config->topology.options.interchangeable && config->settings.failover);
    assert_int_equal(config->settings.max_workers, 16);

    config = LOAD(LEGACY_POOL, "TRIOS_QUEEN_MAX_WORKERS=40", "TRIOS_QUEEN_KEY_FAILOVER=0");
    assert_int_equal(config->settings.max_workers, 40);
    assert_false(config->settings.failover);
    assert_only_problem(LOAD(LEGACY_POOL, POOL_1), "two prefixes", true);
    assert_only_problem(LOAD(LEGACY_POOL, "KEYLANE_MODEL=m"), "KEYLANE_MODEL is not used", false);
    assert_only_problem(LOAD(LEGACY_POOL, "TRIOS_QUEEN_MAX_WORKERS=1", "KEYLANE_MAX_WORKERS=2"),
                        "TRIOS_QUEEN_MAX_WORKERS is not used", false);
}

TEST(only_the_first_well_known_variable_is_spent) {
    const struct config *config = LOAD("OPENAI_API_KEY=o", "ANTHROPIC_API_KEY_3=b",
                                       "ANTHROPIC_API_KEY=a", "ZAI_API_KEY= ", "KEYLANE_MODEL=m");
    assert_no_problem(config);
    assert_int_equal(config->key_count, 2);
    assert_int_equal(config->pools->provider, PROVIDER_ANTHROPIC);
    assert_string_equal(config->pools->model, "m");
    assert_secret(config->keys[1].secret, "b");
    assert_int_equal(LOAD(POOL_1, "ZAI_API_KEY=z")->key_count, 1);
}

TEST(a_well_known_key_never_goes_to_another_service) {
    assert_only_problem(LOAD("OPENAI_API_KEY=o", "OPENAI_BASE_URL=https://other.test/v1"),
                        "another service", true);
    assert_only_problem(LOAD("OPENAI_API_KEY=o", "KEYLANE_PROVIDER=groq"), "needs a BASE_URL",
                        true);
    assert_no_problem(LOAD("OPENAI_API_KEY=o", "OPENAI_BASE_URL=http://127.0.0.1:8470/v1"));
    assert_no_problem(LOAD("OPENAI_API_KEY=o", "OPENAI_BASE_URL=http://localhost:9/v1",
                           "KEYLANE_LISTEN=:9", "KEYLANE_TOKEN=t"));
    char *others[] = {"OPENAI_API_BASE=https://other.test/v1", "OPENAI_BASE_URL=other.test/v1",
                      "OPENAI_BASE_URL=http://localhost:4000/v1"};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        assert_only_problem(LOAD("OPENAI_API_KEY=o", others[i]), "another service", true);
}

TEST(another_endpoint_for_a_well_known_key_is_not_ignored_in_silence) {
    assert_only_problem(LOAD("ZAI_API_KEY=z", "ZAI_BASE_URL=https://api.z.ai/api/coding/paas/v4"),
                        "is not used", false);
    assert_no_problem(LOAD("ZAI_API_KEY=z", "ZAI_BASE_URL=https://api.z.ai/api/paas/v4/"));
    assert_no_problem(LOAD("ANTHROPIC_API_KEY=a", "ANTHROPIC_BASE_URL=https://api.anthropic.com"));
}

TEST(slips_in_a_providers_url_are_mended_or_named) {
    assert_only_problem(LOAD("KEYLANE_API_KEY=k", "KEYLANE_BASE_URL=http://api.z.ai/api/paas/v4"),
                        "in the clear", true);
    assert_only_problem(LOAD("KEYLANE_API_KEY=k", "KEYLANE_BASE_URL=https://api.openai.com/"),
                        "has no path", false);
    char *sound[] = {"KEYLANE_BASE_URL=https://api.deepseek.com",
                     "KEYLANE_BASE_URL=http://own.test",
                     "KEYLANE_BASE_URL=https://api.anthropic.com",
                     "KEYLANE_BASE_URL=https://api.anthropic.com/v1/messages"};
    const struct config *config = NULL;
    for (size_t i = 0; i < COUNT_OF(sound); i++) {
        config = LOAD("KEYLANE_API_KEY=k", sound[i]);
        assert_no_problem(config);
    }
    assert_string_equal(config->pools->endpoints[API_MESSAGES].text,
                        "https://api.anthropic.com/v1/messages");
}

TEST(ollama_is_one_lane_without_a_key) {
    const struct config *config =
        LOAD("KEYLANE_PROVIDER=ollama", "KEYLANE_BASE_URL=http://localhost:11434/v1",
             "KEYLANE_LANES_PER_KEY=4", POOL_2);
    assert_only_problem(config, "the only pool", false);
    assert_null(config->keys[0].secret);
    assert_int_equal(config->capacity.effective, 1);

    config = LOAD(POOL_1, POOL_2, "KEYLANE_POOL_2_PROVIDER=Ollama", "KEYLANE_POOL_2_API_KEY_2=c");
    assert_no_problem(config);
    assert_int_equal(config->pools[1].key_count * config->pools[1].lanes_per_key, 1);
    assert_only_problem(LOAD(POOL_1, POOL_2_ENDPOINT, "KEYLANE_POOL_2_PROVIDER=ollama",
                             "KEYLANE_POOL_3_PROVIDER=ollama",
                             "KEYLANE_POOL_3_BASE_URL=https://two.test/v1",
                             "KEYLANE_POOL_3_MODEL=m"),
                        "pool 2 again", false);
}

static const struct config *load_many(int pools, int keys) {
    SCOPED_BUFFER(text);
    for (int pool = 2; pool < 2 + pools; pool++) {
        buffer_printf(&text, "KEYLANE_POOL_%d_BASE_URL=https://a.test\nKEYLANE_POOL_%d_MODEL=m\n",
                      pool, pool);
        for (int key = 2; key < 2 + keys; key++)
            buffer_printf(&text, "KEYLANE_POOL_%d_API_KEY_%d=planted-%d-%d\n", pool, key, pool,
                          key);
    }
    return LOAD_FILE(buffer_slice(&text), "HOME=/h");
}

TEST(the_limits_on_keys_and_pools_are_exact) {
    const struct config *config = load_many(16, 1024);
    assert_no_problem(config);
    assert_int_equal(config->key_count, 16 * 1024);
    for (const struct key_config *key = config->keys; key < config->keys + config->key_count;
         key++) {
        assert_ptr_equal(config_key_by_index(config, key->index), key);
        assert_ptr_equal(config_key_by_identity(config, key->identity), key);
    }
    assert_only_problem(load_many(1, 1030), "KEYLANE_POOL_2_API_KEY_1026 and any later keys",
                        false);
    assert_only_problem(load_many(65, 1), "KEYLANE_POOL_66_BASE_URL is past the limit", false);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keys_go_in_numeric_order_with_durable_indexes),
        cmocka_unit_test(one_secret_is_one_credential),
        cmocka_unit_test(a_broken_pool_keeps_no_key_from_a_later_one),
        cmocka_unit_test(identity_follows_url_and_secret_not_place),
        cmocka_unit_test(pool_1_is_authoritative),
        cmocka_unit_test(a_further_pool_inherits_lanes_but_no_model),
        cmocka_unit_test(capacity_takes_the_smallest_lanes_and_the_ceiling),
        cmocka_unit_test(the_topology_mirrors_the_pools),
        cmocka_unit_test(base_urls_are_taken_as_people_copy_them),
        cmocka_unit_test(a_bad_value_breaks_its_pool),
        cmocka_unit_test(a_bad_key_is_left_out_and_the_others_serve),
        cmocka_unit_test(the_legacy_prefix_has_its_own_defaults),
        cmocka_unit_test(only_the_first_well_known_variable_is_spent),
        cmocka_unit_test(a_well_known_key_never_goes_to_another_service),
        cmocka_unit_test(another_endpoint_for_a_well_known_key_is_not_ignored_in_silence),
        cmocka_unit_test(slips_in_a_providers_url_are_mended_or_named),
        cmocka_unit_test(ollama_is_one_lane_without_a_key),
        cmocka_unit_test(the_limits_on_keys_and_pools_are_exact),
    };
    return cmocka_run_group_tests(tests, fixture_set_up, fixture_tear_down);
}
