#include "config/text_file.h"
#include "config_fixture.h"

#include <unistd.h>

TEST(a_value_reads_the_same_however_it_is_written) {
    static const slice FILES[] = {
        SLICE_INIT("KEYLANE_TOKEN=a#b"),
        SLICE_INIT("\n  # comment\n\texport  KEYLANE_TOKEN = a#b  # comment\n\n"),
        SLICE_INIT("KEYLANE_TOKEN=\" a#b \" # it's a comment\n"),
        SLICE_INIT("KEYLANE_TOKEN='a#b'\n"),
        SLICE_INIT("KEYLANE_TOKEN=`a#b`\n"),
        SLICE_INIT("\xef\xbb\xbfKEYLANE_TOKEN=a#b\r\n\r\n"),
        SLICE_INIT("# comment\rKEYLANE_TOKEN=a#b\r"),
        SLICE_INIT("KEYLANE_TOKEN= # empty\nKEYLANE_TOKEN=a#b\nKEYLANE_TOKEN=a#b\n"),
        SLICE_INIT("KEYLANE_TOKEN=a#b\nPEM=\"one \\\"\nKEYLANE_TOKEN=no\ntwo\"\nA=1\nA=${B}\n"),
        SLICE_INIT("\xff\xfeK\0E\0Y\0L\0A\0N\0E\0_\0T\0O\0K\0E\0N\0=\0a\0#\0b\0\r\0\n\0"),
        SLICE_INIT("\xfe\xff\0K\0E\0Y\0L\0A\0N\0E\0_\0T\0O\0K\0E\0N\0=\0a\0#\0b"),
    };
    for (size_t i = 0; i < COUNT_OF(FILES); i++) {
        const struct config *config = LOAD_FILE(FILES[i], POOL_1);
        assert_no_problem(config);
        assert_secret(config->settings.token, "a#b");
    }
}

TEST(only_double_quotes_take_escapes) {
    const struct config *config =
        LOAD_FILE(SLICE("KEYLANE_TOKEN=\"a\\\\b\\x\"\nKEYLANE_ADMIN_TOKEN='a\\\\${B}'\n"
                        "KEYLANE_MODELS=\"a,\n  b\\n\""),
                  POOL_1);
    assert_no_problem(config);
    assert_secret(config->settings.token, "a\\b\\x");
    assert_secret(config->settings.admin_token, "a\\\\${B}");
    assert_string_equal(config->pools->models.names[1], "b");
}

TEST(a_bad_line_is_named_and_never_shown) {
    static const struct {
        const char *text, *words;
        bool fatal;
    } CASES[] = {
        {"A=\"1\n2\"\nsk-planted\n", "env line 3 is not in the form NAME=value", false},
        {"plantedQUJDREVGR0hJSktMTU5PUA==\n", "env line 1 is not in the form", false},
        {"\"sk-planted\"\n", "env line 1 is not in the form", false},
        {"KEYLANE_API_KEY_2sk-planted=x\n", "env line 1 is not a setting", false},
        {"KEYLANE_API_KEY_2 sk-planted\n", "KEYLANE_API_KEY_2 is not in the form", false},
        {"KEYLANE_API_KEY_2=${planted}\n", "not expanded", false},
        {"KEYLANE_API_KEY_2=$PLANTED\n", "not expanded", false},
        {"KEYLANE_API_KEY_2=planted\nKEYLANE_API_KEY_2=b\n", "on line 1 and again on line 2",
         false},
        {"KEYLANE_TOKEN=planted\nKEYLANE_TOKEN=\n", "env line 2 unsets what line 1", false},
        {"KEYLANE_TOKEN: planted\n", "KEYLANE_TOKEN is not in the form", true},
        {"KEYLANE_TOKEN='planted\n", "KEYLANE_TOKEN has a quote", true},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++)
        assert_only_problem(LOAD_FILE(slice_of(CASES[i].text), POOL_1), CASES[i].words,
                            CASES[i].fatal);
}

TEST(an_open_quote_does_not_swallow_the_next_line) {
    const struct config *config =
        LOAD_FILE(SLICE("KEYLANE_API_KEY_2=\"planted\nKEYLANE_TOKEN=\"t\"\n"), POOL_1);
    assert_only_problem(config, "KEYLANE_API_KEY_2 has a quote", false);
    assert_secret(config->settings.token, "t");
}

TEST(a_key_file_is_found_beside_the_env_file_and_watched) {
    fixture_write("keys", SLICE("\xef\xbb\xbf# team\r\n\r\n a \r\n\"b\" # "
                                "Ann's\r\n'planted\r\nBearer c\r\nd'\r\nsk-planted-1\r\na"));
    const struct config *config = LOAD_FILE(SLICE("KEYLANE_API_KEY_FILE=keys"), POOL_1);
    assert_int_equal(config->problem_count, 2);
    assert_string_equal(config->problems[0].variable, "KEYLANE_API_KEY_FILE line 5");
    assert_int_equal(config->key_count, 4);
    assert_secret(config->keys[2].secret, "b");
    assert_secret(config->keys[3].secret, "c");
    assert_string_equal(config->keys[3].variable, "KEYLANE_API_KEY_FILE line 6");
    assert_int_equal(config->files.count, 2);
    assert_string_equal(config->files.names[1], fixture_write("keys", SLICE("# none yet\n")));
    assert_only_problem(LOAD_FILE(SLICE("KEYLANE_API_KEY_FILE=keys"), POOL_1), "holds no key",
                        false);
}

TEST(a_file_that_cannot_be_read_says_why) {
    char *environment[] = {POOL_1, NULL};
    const struct config *config = fixture_load(environment, "/no/such\nfile");
    assert_only_problem(config, "/no/such?file cannot be read: No such file", true);
    assert_true(config->problems[0].stops_clients);
    assert_int_equal(config->files.count, 1);
    assert_only_problem(fixture_load(environment, "/"), "Is a directory", true);
    assert_only_problem(LOAD_FILE(SLICE("K\0E\0Y\0"), POOL_1), "save it as UTF-8", true);
    const char *huge = fixture_write("huge", SLICE(""));
    assert_int_equal(truncate(huge, TEXT_FILE_MAX_SIZE + 1), 0);
    assert_only_problem(fixture_load(environment, huge), "larger than 16 MiB", true);
}

TEST(the_wrong_file_gives_a_bounded_list) {
    SCOPED_BUFFER(text);
    for (int i = 0; i < 5000; i++)
        buffer_printf(&text, "sk-planted-%d\n", i);
    const struct config *config = LOAD_FILE(buffer_slice(&text), POOL_1, "KEYLANE_STREAM=planted");
    assert_int_equal(config->problem_count, 102);
    assert_true(config->fatal);
}

TEST(the_example_file_needs_only_a_key) {
    assert_only_problem(fixture_load((char *[]){NULL}, ".env.example"),
                        "KEYLANE_API_KEY is not set", true);
    assert_no_problem(fixture_load((char *[]){"KEYLANE_API_KEY=a", NULL}, ".env.example"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_value_reads_the_same_however_it_is_written),
        cmocka_unit_test(only_double_quotes_take_escapes),
        cmocka_unit_test(a_bad_line_is_named_and_never_shown),
        cmocka_unit_test(an_open_quote_does_not_swallow_the_next_line),
        cmocka_unit_test(a_key_file_is_found_beside_the_env_file_and_watched),
        cmocka_unit_test(a_file_that_cannot_be_read_says_why),
        cmocka_unit_test(the_wrong_file_gives_a_bounded_list),
        cmocka_unit_test(the_example_file_needs_only_a_key),
    };
    return cmocka_run_group_tests(tests, fixture_set_up, fixture_tear_down);
}
