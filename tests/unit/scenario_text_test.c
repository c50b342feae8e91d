#include "unit.h"

#include "scenarios.h"

#include "rehearsal/variables.h"

TEST(every_builtin_reads_and_configures_a_gateway) {
    size_t count = 0;
    for (const char *name; (name = scenario_builtin_name(count)); count++) {
        struct scenario scenario = builtin_scenario_with(name, "");
        SCOPED_CONFIG(config) = scenario_own_config(&scenario);
        assert_int_equal(config->problem_count, 0);
        assert_int_equal(config->pools[0].key_count, 24);
        assert_int_equal(config->pools[1].key_count, 10);
        assert_int_equal(config->pools[1].lanes_per_key, strcmp(name, "unknown-limits") ? 2 : 0);
        assert_int_equal(config->pools[1].requests_per_minute, 0);
    }
    assert_int_equal(count, 7);
}

TEST(a_condition_has_an_amount_a_place_and_a_time) {
    struct scenario scenario =
        scenario_from_text("\noverloaded 12.5% pool 2 keys 3-5 first-model from 1.5m to 2h");
    const struct condition *condition = &scenario.conditions[0];
    assert_int_equal(condition->fate, FATE_OVERLOADED);
    assert_true(condition->chance == 0.125 && condition->first_model);
    assert_int_equal(condition->pool, 2);
    assert_true(condition->keys.low == 3 && condition->keys.high == 5);
    assert_int_equal(condition->from_ms, 90000);
    assert_int_equal(condition->until_ms, 7200000);
    assert_int_equal(condition->line, 2);
}

TEST(spelling_and_spacing_do_not_matter) {
    const char *texts[] = {
        "agents 7\ncall-time 0.5s-2s\nkeys 3, 4\nbroken 5%\nset KEYLANE_ROUNDS=3",
        ("  Agents = 7 # seven\n\nCALL_TIME:\t500 - 2000 ms\nkeys 3 4\nbroken 5 %\n"
         "set KEYLANE_ROUNDS = \"3\"\n\n"),
        "agents: \"7\"\ncall-time=500ms-2\nkeys='3,4'\nbroken=5.0%\nSET KEYLANE_ROUNDS='3'",
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        struct scenario scenario = scenario_from_text(texts[i]);
        assert_int_equal(scenario.agents, 7);
        assert_true(scenario.call_ms.low == 500 && scenario.call_ms.high == 2000);
        assert_true(scenario.pool_count == 2 && scenario.pool_keys[1] == 4);
        assert_true(scenario.conditions[0].chance == 0.05);
        assert_string_equal(scenario.settings[0], "KEYLANE_ROUNDS=3");
    }
}

static void assert_refused(slice text, const char *words) {
    struct scenario scenario;
    SCOPED_BUFFER(error);
    if (scenario_parse(&scenario, "mine", text, &error) ||
        slice_find(buffer_slice(&error), slice_of(words)) == NOT_FOUND)
        fail_msg("\"%.*s\" gave \"%.*s\"", SLICE_ARGS(text), SLICE_ARGS(buffer_slice(&error)));
}

TEST(a_bad_line_is_named_with_its_form) {
    const char *cases[][2] = {
        {" \n", "mine: the file is empty"},
        {"agents 3\n\nagnets 4", "mine:3: cannot read \"agnets 4\"; a line starts with one of"},
        {"agents 0", "agents N, from 1 to 100000"},
        {"agents 1,000", "agents N"},
        {"agents 1.5", "agents N"},
        {"agents 99999999999999999999", "agents N"},
        {"duration 999999999999h", "duration TIME"},
        {"duration 5 days", "duration TIME"},
        {"duration 1.0000000000000001", "duration TIME"},
        {"call-time 2s-1s", "call-time TIME"},
        {"broken 5", "broken [N%]"},
        {"broken 0,5%", "broken [N%]"},
        {"broken 101%", "broken [N%]"},
        {"lanes", "lanes N or N-M"},
        {"lanes 4-1", "lanes N or N-M"},
        {"overloaded from 9 to 3", "to LATER TIME"},
        {"overloaded pool 1 pool 2", "[pool N]"},
        {"keys 1025", "from 1 to 1024"},
        {"keys 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1", "up to 16 pools"},
        {"delivery sometimes", "live|whole"},
        {"\033[2Jagents", "\" [2Jagents\""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_refused(slice_of(cases[i][0]), cases[i][1]);
}

TEST(too_many_conditions_are_refused) {
    SCOPED_BUFFER(text);
    for (int i = 0; i <= SCENARIO_MAX_CONDITIONS; i++)
        buffer_append(&text, SLICE("broken 1%\n"));
    assert_refused(buffer_slice(&text), "mine:65: cannot read \"broken 1%\"; more than 64");
}

TEST(a_scenario_cannot_name_a_url_a_path_or_a_key) {
    assert_refused(SLICE("set KEYLANE_BASE_URL=http://127.0.0.1:9"), "no URL, key or path");
    assert_refused(SLICE("set KEYLANE_API_KEY_FILE=keys"), "no URL, key or path");
    assert_refused(SLICE("set KEYLANE_STATE=state.db"), "no URL, key or path");
}

TEST(an_env_file_given_by_mistake_shows_no_value) {
    assert_refused(SLICE("KEYLANE_API_KEY=sk-planted"), "cannot read \"KEYLANE_API_KEY\";");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_builtin_reads_and_configures_a_gateway),
        cmocka_unit_test(a_condition_has_an_amount_a_place_and_a_time),
        cmocka_unit_test(spelling_and_spacing_do_not_matter),
        cmocka_unit_test(a_bad_line_is_named_with_its_form),
        cmocka_unit_test(too_many_conditions_are_refused),
        cmocka_unit_test(a_scenario_cannot_name_a_url_a_path_or_a_key),
        cmocka_unit_test(an_env_file_given_by_mistake_shows_no_value),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
