// The request scanner, and the names that it gives to conversations.
#include "unit.h"

#include "base/random.h"
#include "providers/cursor.h"
#include "providers/request.h"
#include "replies.h"

static struct request_scan scan_of(enum api api, const char *headers, const char *body) {
    struct request_scan scan;
    const char *problem = request_scan(&scan, api, headers_of(headers), slice_of(body));
    if (problem)
        fail_msg("%s: %s", problem, body);
    return scan;
}

static const char *problem_of(slice body) {
    struct request_scan scan;
    const char *problem = request_scan(&scan, API_CHAT, (struct headers){0}, body);
    return problem ? problem : "none";
}

TEST(only_the_top_level_model_is_replaced) {
    static const struct {
        const char *body, *model, *sent;
    } cases[] = {
        {"{\"a\":{\"model\":1},\"model\" : \"x\" }", "x", "{\"a\":{\"model\":1},\"model\" : M }"},
        {"{\"mod\\u0065l\":\"a\\/\\u00e9\\ud83d\\ude00\"}", "a/é😀", "{\"mod\\u0065l\":M}"},
        {"{\"model\":null}", "", "{\"model\":M}"},
        {" { } ", "", " {\"model\":M } "},
        {"\xef\xbb\xbf{\"n\":-1.5E+3}", "", "\xef\xbb\xbf{\"model\":M,\"n\":-1.5E+3}"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct request_scan scan = scan_of(API_CHAT, "", cases[i].body);
        assert_string_equal(scan.model, cases[i].model);
        SCOPED_BUFFER(sent);
        buffer_printf(&sent, "%.*s%.*sM%.*s%s", (int)scan.model_offset, cases[i].body,
                      SLICE_ARGS(scan.model_prefix), SLICE_ARGS(scan.model_suffix),
                      cases[i].body + scan.model_offset + scan.model_size);
        assert_slice_equal(buffer_slice(&sent), cases[i].sent);
    }
    assert_true(scan_of(API_CHAT, "", "{\"stream\": true}").stream);
    assert_false(scan_of(API_CHAT, "", "{\"stream\":false,\"a\":{\"stream\":true}}").stream);
}

TEST(a_bad_body_is_refused_with_its_reason) {
    static const struct {
        const char *body, *reason;
    } cases[] = {
        {"", "empty"},
        {"[{}]", "not a JSON object"},
        {"{", "not valid"},
        {"{}{}", "not valid"},
        {"{\"a\":1,}", "not valid"},
        {"{\"a\" 1}", "not valid"},
        {"{\"a\":01}", "not valid"},
        {"{\"a\":1.}", "not valid"},
        {"{\"a\":tru}", "not valid"},
        {"{\"a\":\"\\\"}", "not valid"},
        {"{\"a\":[{]}", "not valid"},
        {"{\"messages\":[{\"role\":\"user\"},{}}", "not valid"},
        {"{\"model\":\"a\",\"\\u006dodel\":\"b\"}", "more than one"},
        {"{\"model\":\"a\",\"MODEL\":\"b\"}", "more than one"},
        {"{\"Model\":\"b\"}", "lower case"},
        {"{\"model\":5}", "must be a string"},
        {"{\"model\":\"a\\r\\nx: y\"}", "control character"},
        {"{\"model\":\"a\\u0000\"}", "control character"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (!strstr(problem_of(slice_of(cases[i].body)), cases[i].reason))
            fail_msg("%s: %s", cases[i].body, problem_of(slice_of(cases[i].body)));
}

// The problem of "OPENING left left ... right right ... CLOSING".
static const char *problem_of_many(const char *opening, const char *left, const char *right,
                                   const char *closing, int count) {
    SCOPED_BUFFER(body);
    buffer_append(&body, slice_of(opening));
    for (int i = 0; i < 2 * count; i++)
        buffer_append(&body, slice_of(i < count ? left : right));
    buffer_append(&body, slice_of(closing));
    return problem_of(buffer_slice(&body));
}

TEST(limits_are_exact) {
    const char *messages = "{\"messages\":";
    assert_string_equal(problem_of_many(messages, "[", "]", "}", 511), "none");
    assert_non_null(strstr(problem_of_many(messages, "[", "]", "}", 512), "512 levels"));
    assert_non_null(strstr(problem_of_many("{\"a\":[", "{\"a\":", "", "", 600), "512 levels"));
    assert_string_equal(problem_of_many("{\"model\":\"", "m", "", "\"}", 256), "none");
    assert_non_null(strstr(problem_of_many("{\"model\":\"", "m", "", "\"}", 257), "256 bytes"));
    assert_string_equal(problem_of_many("{\"a\":0", ",\"a\":0", "", "}", 1023), "none");
    assert_non_null(strstr(problem_of_many("{\"a\":0", ",\"a\":0", "", "}", 1024), "1024"));
}

// Strings full of backslashes, quotes and brackets, at every alignment to the blocks.
TEST(an_array_is_skipped_whatever_its_strings_hold) {
    static const char *const pieces[] = {"\\\\", "\\\\", "\\\"", "]", "[", "}", "{", "x", "\\n"};
    struct random random = {1};
    for (int round = 0; round < 3000; round++) {
        SCOPED_BUFFER(text);
        for (int64_t items = random_between(&random, 1, 8); items > 0; items--) {
            buffer_append(&text, SLICE("{\"a\":[\""));
            for (int64_t left = random_between(&random, 0, 90); left > 0; left--)
                buffer_append(&text, slice_of(pieces[random_between(&random, 0, round % 9)]));
            buffer_append(&text, items > 1 ? SLICE("\"]},") : SLICE("\"]}]"));
        }
        size_t size = text.size;
        buffer_append(&text, SLICE(",\"]\"]"));
        const char *end = text.data + text.size;
        assert_ptr_equal(skip_past(text.data, end, ']', 2).after, text.data + size);
        assert_ptr_equal(skip_past_portably(text.data, end, ']', 2).after, text.data + size);
        assert_null(skip_past(text.data, text.data + size - 1, ']', 2).after);
        assert_true(skip_past(text.data, end, ']', 1).too_deep);
    }
}

#define MESSAGE(role, content) "{\"role\":\"" role "\",\"content\":" content "}"
#define CHAT(messages) "{\"messages\":[" MESSAGE("system", "\"S\"") "," messages "]}"
#define USER(text) MESSAGE("user", "\"" text "\"")

static uint64_t name(const char *headers, const char *body) {
    return scan_of(API_CHAT, headers, body).conversation;
}

TEST(a_conversation_keeps_its_name_as_it_grows) {
    uint64_t first = name("", CHAT(USER("A")));
    assert_true(first != 0);
    assert_true(first == name("", CHAT(USER("A") "," MESSAGE("assistant", "null") "," USER("B"))));
    assert_true(first == name("", CHAT(MESSAGE("user", "[{\"cache_control\":{\"type\":\"e\"},"
                                                       "\"type\":\"text\",\"text\":\"A\"}]"))));
    assert_true(first != name("", CHAT(USER("B"))));
    assert_true(first != name("", "{\"messages\":[" USER("A") "]}"));
    assert_true(name("", "{\"system\":\"S\",\"messages\":[" USER("A") "]}") !=
                name("", "{\"system\":\"T\",\"messages\":[" USER("A") "]}"));
    assert_true(
        scan_of(API_RESPONSES, "", "{\"input\":\"A\"}").conversation ==
        scan_of(API_RESPONSES, "", "{\"input\":[" USER("A") "," USER("B") "]}").conversation);
    assert_true(scan_of(API_EMBEDDINGS, "", "{\"input\":\"A\"}").conversation == 0);
}

TEST(long_openings_that_differ_anywhere_get_different_names) {
    SCOPED_BUFFER(body);
    buffer_printf(&body, CHAT(USER("%60000d")) "%c", 0, 0);
    uint64_t first = name("", body.data);
    for (size_t at = 100; at < 60000; at += 9973) {
        body.data[at] = 'x';
        assert_true(name("", body.data) != first);
        body.data[at] = ' ';
    }
}

TEST(a_stated_name_outranks_the_messages) {
    const char *keyed = "{\"prompt_cache_key\":\"k\",\"messages\":[" USER("A") "]}";
    assert_true(name("", keyed) == name("", "{\"prompt_cache_key\":\"k\"}"));
    assert_true(name("", keyed) != name("", "{\"prompt_cache_key\":\"l\"}"));
    assert_true(name("x-session-id: s", keyed) == name("x-session-id: s", CHAT(USER("B"))));
    assert_true(name("x-keylane-session: a\nx-session-id: s", keyed) !=
                name("x-keylane-session: b\nx-session-id: s", keyed));
    assert_true(name("x-claude-code-session-id: s\nx-claude-code-agent-id: a", keyed) !=
                name("x-claude-code-session-id: s\nx-claude-code-agent-id: b", keyed));
}

TEST(a_request_is_tied_to_the_response_that_it_continues) {
    SCOPED(played_free) struct played played = {0};
    play_reply(&played, (struct test_reply){
                            .api = API_RESPONSES, .status = 200, .body = "{\"id\":\"resp_1\"}"});
    struct request_scan scan = scan_of(API_RESPONSES, "", "{\"previous_response_id\":\"resp_1\"}");
    assert_true(scan.bound_to_account && scan.previous_response == played.reply.response_name);

    const char *bound[] = {"{\"conversation\":{\"id\":\"c\"}}",
                           "{\"input\":[" USER("A") ",{\"encrypted_content\":\"x\"}]}",
                           "{\"input\":[{\"type\":\"item_reference\"}]}"};
    for (size_t i = 0; i < COUNT_OF(bound); i++)
        assert_true(scan_of(API_RESPONSES, "", bound[i]).bound_to_account);
    const char *loose = "{\"previous_response_id\":null,\"conversation\":null,\"input\":\"A\"}";
    assert_false(scan_of(API_RESPONSES, "", loose).bound_to_account);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_top_level_model_is_replaced),
        cmocka_unit_test(a_bad_body_is_refused_with_its_reason),
        cmocka_unit_test(limits_are_exact),
        cmocka_unit_test(an_array_is_skipped_whatever_its_strings_hold),
        cmocka_unit_test(a_conversation_keeps_its_name_as_it_grows),
        cmocka_unit_test(long_openings_that_differ_anywhere_get_different_names),
        cmocka_unit_test(a_stated_name_outranks_the_messages),
        cmocka_unit_test(a_request_is_tied_to_the_response_that_it_continues),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
