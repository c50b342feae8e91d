// Every reply of tests/data/refusals.jsonl gets its kind and its wait.
#include "unit.h"

#include "replies.h"

#include <jansson.h>
#include <math.h>

static const char *const kind_names[KL_KIND_COUNT] = {"ok",   "rate",  "overload", "quota",
                                                      "auth", "model", "context",  "request"};

// The catalogue gives no wait for a moment, and gives one that we distrust.
static const struct {
    const char *id;
    int64_t wait_s;
} other_waits[] = {
    {"zai-1308-window", 9000},
    {"zai-1310-weekly", 345600},
    {"zai-1316-5h-window", 9000},
    {"zai-1317-7d-window", 345600},
    {"zai-1318-5h-window", 9000},
    {"zai-1320-5h-window", 9000},
    {"zai-1321-7d-window", 345600},
    {"anthropic-400-own-spend-limit", 2469600},
    {"anthropic-429-tier-spend-cap", 2469600},
    {"openrouter-429-free-per-day", 50400},
    {"openrouter-429-free-per-min", 60},
    {"gemini-429-per-day", UNSTATED},
};

static const char *text_at(json_t *entry, const char *key) {
    return json_string_value(json_object_get(entry, key));
}

static int64_t expected_wait(json_t *entry) {
    for (size_t i = 0; i < COUNT_OF(other_waits); i++)
        if (strcmp(other_waits[i].id, text_at(entry, "id")) == 0)
            return other_waits[i].wait_s == UNSTATED ? UNSTATED : other_waits[i].wait_s * 1000;
    json_t *wait = json_object_get(entry, "wait_s");
    return json_is_null(wait) ? UNSTATED : llround(json_number_value(wait) * 1000);
}

static struct test_reply script_of(json_t *entry, struct buffer *headers) {
    const char *name, *api = text_at(entry, "api");
    json_t *value;
    json_object_foreach (json_object_get(entry, "headers"), name, value)
        buffer_printf(headers, "%s: %s\n", name, json_string_value(value));
    buffer_append(headers, (slice){"", 1});
    struct test_reply script = {
        .api = *api == 'c'   ? API_CHAT
               : *api == 'm' ? API_MESSAGES
                             : API_RESPONSES,
        .wants_stream = strstr(headers->data, "text/event-stream") != NULL,
        .status = (int)json_integer_value(json_object_get(entry, "status")),
        .headers = headers->data,
        .body = text_at(entry, "body"),
    };
    assert_true(provider_from_name(slice_of(text_at(entry, "provider")), &script.provider));
    return script;
}

static void check(json_t *entry, struct test_reply script) {
    SCOPED(played_free) struct played played = {0};
    play_reply(&played, script);
    const struct verdict *verdict = &played.reply.verdict;
    bool after_output = verdict->kind != KL_OK && played.reply.has_output;
    if (strcmp(kind_names[verdict->kind], text_at(entry, "kind")) != 0 ||
        verdict->wait_ms != expected_wait(entry) ||
        after_output != json_is_true(json_object_get(entry, "after_output")))
        fail_msg("%s as %s: %s, wait %lld", text_at(entry, "id"), provider_name(script.provider),
                 kind_names[verdict->kind], (long long)verdict->wait_ms);
}

static void check_every_way(json_t *entry) {
    SCOPED_BUFFER(headers);
    struct test_reply script = script_of(entry, &headers);
    for (script.read_size = 0; script.read_size < 8; script.read_size++)
        check(entry, script);
    script.wants_stream = !script.wants_stream;
    check(entry, script);
    script.provider = PROVIDER_GENERIC;
    // Byte for byte, this one is OpenAI's reply for an empty balance.
    if (strcmp(text_at(entry, "id"), "dashscope-429-insufficient-quota") != 0)
        check(entry, script);
}

TEST(every_reply_gets_its_kind_and_wait) {
    FILE *file = fopen("tests/data/refusals.jsonl", "r");
    assert_non_null(file);
    int count = 0;
    for (json_t *entry; (entry = json_loadf(file, JSON_DISABLE_EOF_CHECK, NULL)); count++) {
        check_every_way(entry);
        json_decref(entry);
    }
    fclose(file);
    assert_int_equal(count, 120);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_reply_gets_its_kind_and_wait)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
