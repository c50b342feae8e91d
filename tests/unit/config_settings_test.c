#include "config_fixture.h"

TEST(the_defaults_are_the_documented_ones) {
    const struct settings *settings = &LOAD(POOL_1, "HOME=/home/a")->settings;
    assert_string_equal(settings->listen.host, "127.0.0.1");
    assert_int_equal(settings->listen.port, 8470);
    assert_true(settings->failover);
    assert_int_equal(settings->max_attempts, 12);
    assert_int_equal(settings->rounds, 1);
    assert_int_equal(settings->wait_ms, 240000);
    assert_int_equal(settings->stall_ms, 300000);
    assert_int_equal(settings->keepalive_ms, 270000);
    assert_int_equal(settings->drain_ms, 120000);
    assert_int_equal(settings->stream, STREAM_LIVE);
    assert_int_equal(settings->max_workers, 0);
    assert_int_equal(settings->max_connections, 16384);
    assert_int_equal(settings->max_queue, 10000);
    assert_int_equal(settings->max_held_bytes, 1024 * MIB);
    assert_int_equal(settings->ledger_age_ms, 14 * 86400000LL);
    assert_int_equal(settings->ledger_bytes, 256 * MIB);
    assert_string_equal(settings->state_path, "/home/a/.local/state/keylane/8470.db");
    assert_true(!settings->token && !settings->admin_token && !settings->redis &&
                !settings->https_proxy);
}

TEST(values_are_read) {
    const struct config *config =
        LOAD(POOL_1, "KEYLANE_WAIT_SECONDS=0", "KEYLANE_STALL_SECONDS=2.5",
             "KEYLANE_DRAIN_SECONDS=.0259", "KEYLANE_FAILOVER=OFF", "KEYLANE_STREAM=whole",
             "KEYLANE_LOG_FORMAT=json", "KEYLANE_LOG_REQUESTS=all", "KEYLANE_MAX_HELD_MB=8192",
             "KEYLANE_ADMIN_TOKEN=planted", "KEYLANE_REDIS_URL=redis://:planted@store.test/2");
    const struct settings *settings = &config->settings;
    assert_no_problem(config);
    assert_int_equal(settings->wait_ms, 0);
    assert_int_equal(settings->stall_ms, 2500);
    assert_int_equal(settings->drain_ms, 25);
    assert_false(config->topology.options.failover);
    assert_int_equal(settings->stream, STREAM_WHOLE);
    assert_int_equal(settings->log_format, LOG_FORMAT_JSON);
    assert_int_equal(settings->log_requests, LOG_REQUESTS_ALL);
    assert_int_equal(settings->max_held_bytes, 8192 * MIB);
    assert_secret(settings->admin_token, "planted");
    assert_slice_equal(settings->redis->password, "planted");
}

TEST(a_bad_value_is_fatal_and_named) {
    static char *const BAD[] = {
        "KEYLANE_LISTEN=planted",
        "KEYLANE_TOKEN=a planted",
        "KEYLANE_FAILOVER=planted",
        "KEYLANE_STREAM=planted",
        "KEYLANE_MAX_ATTEMPTS=0",
        "KEYLANE_MAX_ATTEMPTS=4294967297",
        "KEYLANE_ROUNDS=1.5",
        "KEYLANE_MAX_WORKERS=-1",
        "KEYLANE_WAIT_SECONDS=30s",
        "KEYLANE_WAIT_SECONDS=1e3",
        "KEYLANE_WAIT_SECONDS=.",
        "KEYLANE_WAIT_SECONDS=2,5",
        "KEYLANE_WAIT_SECONDS=18446744073709551615",
        "KEYLANE_STALL_SECONDS=0",
        "KEYLANE_REDIS_URL=rediss://:planted@a",
        "KEYLANE_REDIS_URL=http://a",
        "KEYLANE_REDIS_URL=redis://a/planted",
        "KEYLANE_REDIS_URL=redis://a/0?planted",
        "KEYLANE_REDIS_URL=redis://planted@a",
        "HTTPS_PROXY=socks5://planted",
    };
    for (size_t i = 0; i < COUNT_OF(BAD); i++) {
        const struct config *config = LOAD(POOL_1, BAD[i]);
        assert_only_problem(config, "", true);
        assert_slice_equal(slice_take(slice_of(BAD[i]), strcspn(BAD[i], "=")),
                           config->problems[0].variable);
        assert_int_equal(config->problems[0].stops_clients, i < 2);
    }
}

TEST(an_open_address_needs_a_token) {
    assert_only_problem(LOAD(POOL_1, "KEYLANE_LISTEN=:8470", "KEYLANE_ADMIN_TOKEN=t"),
                        "KEYLANE_TOKEN must be set", true);
    assert_no_problem(LOAD(POOL_1, "KEYLANE_LISTEN=[::]:8470", "KEYLANE_TOKEN=t"));
    assert_no_problem(LOAD(POOL_1, "KEYLANE_LISTEN=[::1]:0"));
}

TEST(a_client_needs_no_pool) {
    const struct config *config = LOAD("KEYLANE_LISTEN=9000", "KEYLANE_TOKEN=t");
    assert_false(config->problems[0].stops_clients);
    assert_int_equal(config->settings.listen.port, 9000);
    assert_secret(config->settings.token, "t");
}

TEST(a_pool_may_not_be_the_gateway_itself) {
    assert_only_problem(LOAD(POOL_1, "KEYLANE_BASE_URL=http://localhost:8470/v1"), "own address",
                        true);
}

TEST(the_state_file_follows_the_port_and_the_home) {
    assert_string_equal(
        LOAD(POOL_1, "XDG_STATE_HOME=/s", "HOME=/h", "KEYLANE_LISTEN=9000")->settings.state_path,
        "/s/keylane/9000.db");
    assert_string_equal(LOAD(POOL_1, "HOME=/h", "KEYLANE_STATE=~/a.db")->settings.state_path,
                        "/h/a.db");
    assert_null(LOAD(POOL_1, "HOME=/h", "KEYLANE_STATE=Off")->settings.state_path);
    assert_null(LOAD(POOL_1, "HOME=/h", "KEYLANE_LISTEN=0")->settings.state_path);
    assert_null(LOAD(POOL_1, "XDG_STATE_HOME=relative")->settings.state_path);
}

TEST(proxy_variables_read_as_in_other_programs) {
    const struct settings *settings =
        &LOAD(POOL_1, "HTTPS_PROXY=http://b:1", "https_proxy=me:planted@a:3128", "NO_PROXY=.test")
             ->settings;
    assert_string_equal(settings->https_proxy_text, "http://me:planted@a:3128");
    assert_int_equal(settings->https_proxy->port, 3128);
    assert_string_equal(settings->no_proxy, ".test");
    assert_no_problem(LOAD(POOL_1, "KEYLANE_BASE_URL=http://a.test", "HTTPS_PROXY=socks5://a"));
}

TEST(a_misspelt_name_gets_the_near_one) {
    static char *const CASES[][2] = {
        {"KEYLANE_TOKN=planted", "KEYLANE_TOKN is not a setting; the nearest is KEYLANE_TOKEN."},
        {"keylane_token=planted", "the nearest is KEYLANE_TOKEN."},
        {"KEYLAN_TOKEN=planted", "the nearest is KEYLANE_TOKEN."},
        {"KEYLANE_API_KEY2=planted", "the nearest is KEYLANE_API_KEY_2."},
        {"KEYLANE_API_KEY_02=planted", "the nearest is KEYLANE_API_KEY_2."},
        {"KEYLANE_POOL3_API_KEY_12=planted", "the nearest is KEYLANE_POOL_3_API_KEY_12."},
        {"KEYLANE_POOL_2_TEIR=2", "the nearest is KEYLANE_POOL_2_TIER."},
        {"TRIOS_QUEEN_WORKER_BASEURL=planted", "the nearest is TRIOS_QUEEN_WORKER_BASE_URL."},
        {"KEYLANE_API_KEY_1=planted", "first key is API_KEY"},
        {"KEYLANE_POOL_1_MODEL=planted", "without POOL_1_"},
        {"KEYLANE_POOL_10000_MODEL=planted", "up to 9999"},
        {"KEYLANE_COLOUR=planted", "KEYLANE_COLOUR is not a setting."},
        {"KEYLANE_API_KEY_sk-planted=x", "A variable of the environment is not a setting"},
        {"KEYLANE_API_KEY_PLANTED0123456789ABCDEF=x", "A variable of the environment"},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++)
        assert_only_problem(LOAD(POOL_1, CASES[i][0]), CASES[i][1], false);
    assert_no_problem(LOAD(POOL_1, "KEYLANE_COLOUR=", "KEYCHAIN_TOKEN=x", "malformed"));
}

TEST(defaults_lie_under_the_file_and_the_environment) {
    char *defaults[] = {POOL_1, "KEYLANE_ROUNDS=2", "KEYLANE_MAX_QUEUE=2", "KEYLANE_MAX_ATTEMPTS=2",
                        NULL};
    const char *file = fixture_write("env", SLICE("KEYLANE_ROUNDS=3\nKEYLANE_MAX_QUEUE=3"));
    SCOPED_CONFIG(config) = config_load_over(
        defaults, (char *[]){"KEYLANE_ROUNDS=4", "KEYLANE_MAX_QUEUE=", NULL}, file);
    assert_no_problem(config);
    assert_int_equal(config->settings.rounds, 4);
    assert_int_equal(config->settings.max_queue, 3);
    assert_int_equal(config->settings.max_attempts, 2);
}

TEST(a_snapshot_lasts_as_long_as_any_reference) {
    SCOPED_CONFIG(held) = config_retain(LOAD(POOL_1));
    LOAD(POOL_2);
    assert_secret(held->keys[0].secret, "sk-planted-1");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_defaults_are_the_documented_ones),
        cmocka_unit_test(values_are_read),
        cmocka_unit_test(a_bad_value_is_fatal_and_named),
        cmocka_unit_test(an_open_address_needs_a_token),
        cmocka_unit_test(a_client_needs_no_pool),
        cmocka_unit_test(a_pool_may_not_be_the_gateway_itself),
        cmocka_unit_test(the_state_file_follows_the_port_and_the_home),
        cmocka_unit_test(proxy_variables_read_as_in_other_programs),
        cmocka_unit_test(a_misspelt_name_gets_the_near_one),
        cmocka_unit_test(defaults_lie_under_the_file_and_the_environment),
        cmocka_unit_test(a_snapshot_lasts_as_long_as_any_reference),
    };
    return cmocka_run_group_tests(tests, fixture_set_up, fixture_tear_down);
}
