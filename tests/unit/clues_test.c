// Which parts of an error become clues, and that the caller's or the model's text is none.
#include "unit.h"

#include "providers/clues.h"

// The result lasts until the next call.
static const struct words *words_of(const char *message) {
    static struct words words;
    words.size = 0;
    words_add(&words, slice_of(message));
    return &words;
}

// The result lasts until the next call.
__attribute__((format(printf, 1, 2))) static const struct clues *clues_of(const char *format, ...) {
    static char error[1024];
    static struct clues clues;
    va_list values;
    va_start(values, format);
    vsnprintf(error, sizeof error, format, values);
    va_end(values);
    clues_gather(&clues, slice_of(error), 0);
    return &clues;
}

TEST(a_quotation_is_left_out) {
    static const char *const cases[][2] = {
        {"No 'a', \"b\" or `c` HERE", ". no ', ' or ' here"},
        {"'' and \"\" are empty", ". ' and ' are empty"},
        {"It's the users' 'it's' one", ". it's the users' ' one"},
        {"\"a \\\" b\" and \"\\\\\" too", ". ' and ' too"},
        {"'a \" b' and '.' too", ". ' and ' too"},
        {"Cut 'short \\", ". cut '"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_slice_equal(words_all(words_of(cases[i][0])), cases[i][1]);
}

TEST(a_complaint_is_read_up_to_what_it_repeats) {
    static const char *const complaints[] = {
        "Invalid value for stop",
        "Invalid role",
        "Invalid type for input",
        "Invalid schema for function",
        "Invalid tool call",
        "Unknown field",
        "Unknown name",
        "Unknown parameter",
        "Unknown role",
        "Unknown tool",
        "Unsupported content",
        "Unrecognized request argument",
        "Unexpected role",
        "Unexpected token",
        "Unexpected value(s)",
        "Failed to parse",
        "Error parsing tool call",
        "Expected a list but got",
        "Expected a list but received",
    };
    for (size_t i = 0; i < COUNT_OF(complaints); i++) {
        const struct clues *clues =
            clues_of("[\"Before. %s echo. More echo\",\"After\"]", complaints[i]);
        slice words = words_all(&clues->words);
        if (has_phrase(words, SLICE("echo")) || !has_phrase(words, SLICE("before")) ||
            !has_phrase(words, SLICE("after")))
            fail_msg("%s", complaints[i]);
    }
}

TEST(the_opening_ends_at_a_colon_that_follows_no_label) {
    assert_slice_equal(words_opening(words_of("No colon")), ". no colon");
    assert_slice_equal(words_opening(words_of("Twice: a: b")), ". twice:");
    assert_slice_equal(words_opening(words_of("APIError: Exception: Bad Request: Forbidden: a: b")),
                       ". apierror: exception: bad request: forbidden: a:");
}

TEST(a_phrase_lies_within_one_sentence_and_in_order) {
    assert_true(has_phrase(SLICE("x. a 4.1 b"), SLICE("a*b")));
    assert_true(has_phrase(SLICE("a"), SLICE("a")));
    assert_false(has_phrase(SLICE("a. b"), SLICE("a*b")));
    assert_false(has_phrase(SLICE("b a"), SLICE("a*b")));
    assert_false(has_phrase(words_all(&clues_of("[\"a\",\"b\"]")->words), SLICE("a*b")));
}

TEST(words_are_bounded) {
    struct words words = {0};
    for (int i = 0; i < MAX_WORDS; i++)
        words_add(&words, SLICE("x"));
    assert_int_equal(words.size, MAX_WORDS);
}

TEST(a_field_that_holds_others_has_no_words_of_its_own) {
    static const char *const keys[] = {"errors",  "details",      "violations", "metadata",
                                       "headers", "availability", "base_resp"};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        assert_int_equal(clues_of("{\"%s\":\"echo\"}", keys[i])->words.size, 0);
        assert_slice_equal(clues_of("{\"%s\":{\"msg\":\"own\"}}", keys[i])->message, "\"own\"");
    }
}

TEST(no_other_field_is_looked_into) {
    static const char *const keys[] = {
        "provider_code",    "is_byok",   "reasons", "flagged_input",     "patterns",
        "cloudflare_error", "retryable", "input",   "failed_generation", "choices"};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        const struct clues *clues =
            clues_of("{\"%s\":{\"message\":\"echo\",\"code\":1113}}", keys[i]);
        assert_int_equal(clues->words.size, 0);
        assert_int_equal(clues->code, 0);
    }
}

TEST(a_name_is_no_code) {
    static const char *const keys[] = {"type",       "@type",  "error_type",
                                       "error_code", "reason", "quotaId"};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        const struct clues *clues = clues_of("{\"%s\":1113}", keys[i]);
        assert_slice_equal(clues->names[0], "1113");
        assert_int_equal(clues->code + clues->minimax_code, 0);
    }
}

TEST(a_code_has_four_digits_and_the_first_counts) {
    assert_int_equal(clues_of("{\"code\":999,\"status\":1000,\"http_status\":1001}")->code, 1000);
    assert_int_equal(clues_of("{\"code\":10000,\"http_status\":9999}")->code, 9999);
}

TEST(the_message_is_the_first_that_says_something) {
    assert_slice_equal(
        clues_of("{\"title\":\"T\",\"error\":\" \",\"msg\":\"a\",\"detail\":\"b\"}")->message,
        "\"a\"");
    assert_slice_equal(words_all(&clues_of("\"A string\" and more")->words), ". a string");
}

TEST(of_an_upstreams_error_only_the_message_is_read) {
    const struct clues *clues = clues_of(
        "{\"raw\":{\"input\":\"\\\"echo\",\"error\":{\"code\":1113,\"message\":\"Own\"}}}");
    assert_slice_equal(words_all(&clues->words), ". own");
    assert_int_equal(clues->code, 0);
}

TEST(an_error_is_read_eight_levels_deep) {
    assert_slice_equal(clues_of("[[[[[[[[[\"nine\"],\"eight\"]]]]]]]]")->message, "\"eight\"");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_quotation_is_left_out),
        cmocka_unit_test(a_complaint_is_read_up_to_what_it_repeats),
        cmocka_unit_test(the_opening_ends_at_a_colon_that_follows_no_label),
        cmocka_unit_test(a_phrase_lies_within_one_sentence_and_in_order),
        cmocka_unit_test(words_are_bounded),
        cmocka_unit_test(a_field_that_holds_others_has_no_words_of_its_own),
        cmocka_unit_test(no_other_field_is_looked_into),
        cmocka_unit_test(a_name_is_no_code),
        cmocka_unit_test(a_code_has_four_digits_and_the_first_counts),
        cmocka_unit_test(the_message_is_the_first_that_says_something),
        cmocka_unit_test(of_an_upstreams_error_only_the_message_is_read),
        cmocka_unit_test(an_error_is_read_eight_levels_deep),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
