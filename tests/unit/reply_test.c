// Streams and plain answers in each dialect: what is output, what is an ending, what is released.
#include "unit.h"

#include "replies.h"

#define DATA(json) "data: " json "\n\n"
#define EVENT(type, fields) "event: " type "\n" DATA("{\"type\":\"" type "\"" fields "}")
#define CHOICE(fields) DATA("{\"choices\":[{" fields "}]}")
#define DELTA(fields) CHOICE("\"delta\":{" fields "},\"finish_reason\":null")
#define FINISH(reason) CHOICE("\"delta\":{},\"finish_reason\":\"" reason "\"")
#define ROLE DELTA("\"role\":\"assistant\",\"content\":\"\",\"tool_calls\":[ ]")
#define TEXT DELTA("\"content\":\"Hi\"")
#define DONE DATA("[DONE]")
#define FAULT DATA("{\"error\":{\"message\":\"Oh\"}}")

#define MESSAGE_START                                                                              \
    EVENT("message_start", ",\"message\":{\"content\":[],\"usage\":{\"input_tokens\":3,"           \
                           "\"cache_read_input_tokens\":20,\"cache_creation_input_tokens\":100}}")
#define BLOCK(fields) EVENT("content_block_start", ",\"content_block\":{" fields "}")
#define BLOCK_DELTA(fields) EVENT("content_block_delta", ",\"delta\":{" fields "}")
#define STOP_REASON(reason)                                                                        \
    EVENT("message_delta",                                                                         \
          ",\"delta\":{\"stop_reason\":\"" reason "\"},\"usage\":{\"output_tokens\":5}")
#define MESSAGE_STOP EVENT("message_stop", "")

#define RESPONSE(step, fields) EVENT("response." step, ",\"response\":{\"id\":\"r\"" fields "}")
#define ITEM(fields) EVENT("response.output_item.added", ",\"item\":{" fields "}")
#define TEXT_DELTA(text) EVENT("response.output_text.delta", ",\"delta\":\"" text "\"")

static void play_stream(struct played *played, enum api api, const char *body, size_t read_size) {
    play_reply(
        played,
        (struct test_reply){
            .api = api, .wants_stream = true, .status = 200, .body = body, .read_size = read_size});
}

TEST(only_text_reasoning_and_tool_calls_are_output) {
    enum effect {
        NOTHING,
        PROGRESS,
        OUTPUT
    };
    static const struct {
        enum api api;
        enum effect effect;
        const char *event;
    } cases[] = {
        {API_CHAT, NOTHING, ": keep-alive\n\n"},
        {API_CHAT, NOTHING, "event: ping\ndata: still here\n\n"},
        {API_CHAT, NOTHING, DATA("{\"choices\":[],\"error\":null}")},
        {API_CHAT, NOTHING, ROLE},
        {API_CHAT, NOTHING, CHOICE("\"finish_reason\":\"\"")},
        {API_CHAT, PROGRESS, DELTA("\"novelty\":\"x\"")},
        {API_CHAT, OUTPUT, DELTA("\"content\":\"\\\"error\\\":{\\\"code\\\":1113}\"")},
        {API_CHAT, OUTPUT, DELTA(" \"c\\u006fntent\" : \" \" ")},
        {API_CHAT, OUTPUT, DELTA("\"reasoning_content\":\"Hm\"")},
        {API_CHAT, OUTPUT, DELTA("\"reasoning\":\"Hm\"")},
        {API_CHAT, OUTPUT, DELTA("\"tool_calls\":[{\"error\":1}]")},
        {API_CHAT, OUTPUT, "data: {\"choices\":\ndata: [{\"text\":\ndata:\"Hi\"}]}\n\n"},
        {API_CHAT, OUTPUT, "\xef\xbb\xbf" TEXT},
        {API_MESSAGES, NOTHING, MESSAGE_START},
        {API_MESSAGES, NOTHING, EVENT("ping", "")},
        {API_MESSAGES, PROGRESS, BLOCK("\"type\":\"text\",\"text\":\"\"")},
        {API_MESSAGES, OUTPUT, BLOCK("\"type\":\"tool_use\",\"name\":\"f\",\"input\":{}")},
        {API_MESSAGES, OUTPUT, BLOCK("\"type\":\"redacted_thinking\",\"data\":\"x\"")},
        {API_MESSAGES, OUTPUT, BLOCK_DELTA("\"text\":\"Hi\"")},
        {API_MESSAGES, OUTPUT, BLOCK_DELTA("\"thinking\":\"Hm\"")},
        {API_RESPONSES, NOTHING, RESPONSE("created", ",\"output\":[],\"error\":null")},
        {API_RESPONSES, NOTHING, RESPONSE("in_progress", "")},
        {API_RESPONSES, NOTHING, EVENT("keepalive", "")},
        {API_RESPONSES, NOTHING, TEXT_DELTA("")},
        {API_RESPONSES, PROGRESS, ITEM("\"type\":\"reasoning\",\"summary\":[]")},
        {API_RESPONSES, PROGRESS, ITEM("\"type\":\"message\",\"content\":[]")},
        {API_RESPONSES, OUTPUT, ITEM("\"type\":\"mcp_call\",\"error\":\"x\"")},
        {API_RESPONSES, OUTPUT, TEXT_DELTA("Hi")},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCOPED(reply_free) struct reply reply;
        reply_start(&reply, PROVIDER_GENERIC, cases[i].api, true, 200, (struct headers){0}, 0);
        struct reply_step step = reply_feed(&reply, slice_of(cases[i].event));
        assert_slice_equal(step.fresh, cases[i].event);
        if (reply.state != REPLY_OPEN || step.progressed != (cases[i].effect != NOTHING) ||
            reply.has_output != (cases[i].effect == OUTPUT))
            fail_msg("%s", cases[i].event);
    }
}

// A stream is `released` followed by `dropped`. No cause means that it ended well.
static const struct ending {
    enum api api;
    enum reply_state state;
    const char *cause, *released, *dropped;
} endings[] = {
    {API_CHAT, REPLY_COMPLETE, "", ROLE TEXT FINISH("stop") DONE, ""},
    {API_CHAT, REPLY_COMPLETE, "", TEXT FINISH("length"), ""},
    {API_CHAT, REPLY_COMPLETE, "", ROLE FINISH("stop") DONE, ""},
    {API_CHAT, REPLY_COMPLETE, "", TEXT FINISH("stop"), FAULT DONE},
    {API_CHAT, REPLY_COMPLETE, "", TEXT FINISH("stop"), "data: {\"usage\":"},
    {API_CHAT, REPLY_COMPLETE, "finish reason sensitive", TEXT FINISH("sensitive") DONE, ""},
    {API_CHAT, REPLY_COMPLETE, "finish reason content_filter", FINISH("content_filter"), ""},
    {API_CHAT, REPLY_FAILED, "finish reason sensitive", ROLE, FINISH("sensitive") DONE},
    {API_CHAT, REPLY_FAILED, "finish reason error", TEXT, FINISH("error") DONE},
    {API_CHAT, REPLY_FAILED, "finish reason aborted", TEXT, FINISH("aborted")},
    {API_CHAT, REPLY_FAILED, "finish reason abort", TEXT, FINISH("abort")},
    {API_CHAT, REPLY_FAILED, "empty stream", ROLE, DONE},
    {API_CHAT, REPLY_FAILED, "stream ended early", TEXT, ""},
    {API_CHAT, REPLY_FAILED, "stream ended early", TEXT, DONE},
    {API_CHAT, REPLY_FAILED, "stream ended early", CHOICE("\"index\":1") TEXT FINISH("stop"), ""},
    {API_CHAT, REPLY_FAILED, "stream ended early", TEXT FINISH("stop") CHOICE("\"index\":1"), ""},
    {API_CHAT, REPLY_FAILED, "stream cut", TEXT, "data: {\"choices\":[{\"finish_reason\":\"stop\""},
    {API_CHAT, REPLY_FAILED, "malformed event", TEXT, DATA("{\"choices\":[") FINISH("stop")},
    {API_CHAT, REPLY_FAILED, "error inside http 200", TEXT, FAULT TEXT FINISH("stop")},
    {API_CHAT, REPLY_FAILED, "error inside http 200", TEXT, CHOICE("\"error\":{\"code\":502}")},
    {API_CHAT, REPLY_FAILED, "error inside http 200", TEXT, DATA("{\"x_groq\":{\"error\":\"x\"}}")},
    {API_CHAT, REPLY_FAILED, "error inside http 200", TEXT, DATA("{\"object\":\"error\"}")},
    {API_CHAT, REPLY_FAILED, "error inside http 200", TEXT, "event: error\ndata: oh\n\n"},
    {API_CHAT, REPLY_FAILED, "zai code 1305", TEXT, DATA("[{\"error\":{\"code\":1305}}]")},
    {API_CHAT, REPLY_FAILED, "zai code 1305", ":\n\n", "{\"error\":{\"code\":1305}}"},
    {API_CHAT, REPLY_FAILED, "zai code 1305", TEXT, "data: {\"error\":{\"code\":1305}}"},
    {API_MESSAGES, REPLY_COMPLETE, "", MESSAGE_START STOP_REASON("end_turn") MESSAGE_STOP DONE, ""},
    {API_MESSAGES, REPLY_COMPLETE, "", BLOCK_DELTA("\"text\":\"Hi\"") MESSAGE_STOP, ""},
    {API_MESSAGES, REPLY_FAILED, "empty stream", MESSAGE_START, MESSAGE_STOP},
    {API_MESSAGES, REPLY_FAILED, "stream ended early",
     BLOCK_DELTA("\"text\":\"Hi\"") STOP_REASON("end_turn"), DONE},
    {API_MESSAGES, REPLY_FAILED, "finish reason network_error", MESSAGE_START,
     STOP_REASON("network_error") MESSAGE_STOP},
    {API_RESPONSES, REPLY_COMPLETE, "", RESPONSE("created", "") RESPONSE("completed", ""), ""},
    {API_RESPONSES, REPLY_COMPLETE, "",
     RESPONSE("incomplete", ",\"incomplete_details\":{\"reason\":\"max_output_tokens\"}"), ""},
    {API_RESPONSES, REPLY_FAILED, "stream ended early", TEXT_DELTA("Hi"), DONE},
    {API_RESPONSES, REPLY_FAILED, "error inside http 200", "", RESPONSE("failed", "")},
    {API_RESPONSES, REPLY_FAILED, "error inside http 200", "",
     RESPONSE("completed", ",\"status\":\"failed\"")},
};

// With `newline` for each LF, and a NUL after it.
static void append_lines(struct buffer *out, const char *text, slice newline) {
    for (; *text; text++)
        buffer_append(out, *text == '\n' ? newline : (slice){text, 1});
    buffer_append(out, (slice){"", 1});
    out->size--;
}

static void check_ending(const struct ending *ending, slice newline) {
    SCOPED_BUFFER(body);
    SCOPED(played_free) struct played played = {0};
    append_lines(&body, ending->released, newline);
    size_t released_size = body.size;
    append_lines(&body, ending->dropped, newline);
    for (size_t read_size = 1; read_size <= body.size; read_size++) {
        play_stream(&played, ending->api, body.data, read_size);
        const struct reply *reply = &played.reply;
        if (reply->state != ending->state || strcmp(reply->verdict.cause, ending->cause) != 0 ||
            reply->verdict.is_answer != (ending->state == REPLY_COMPLETE && *ending->cause) ||
            !slice_equals(buffer_slice(&played.released), (slice){body.data, released_size}))
            fail_msg("\"%s\" in reads of %zu: %s", reply->verdict.cause, read_size, body.data);
    }
}

TEST(endings_are_the_same_for_any_reads_and_line_endings) {
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        check_ending(&endings[i], SLICE("\n"));
        check_ending(&endings[i], SLICE("\r\n"));
        check_ending(&endings[i], SLICE("\r"));
    }
}

TEST(a_last_event_may_lack_its_blank_line) {
    SCOPED(played_free) struct played played = {0};
    play_stream(&played, API_CHAT, TEXT FINISH("stop") "data: [DONE]", 0);
    assert_slice_equal(buffer_slice(&played.released), TEXT FINISH("stop") DONE);
    assert_true(played.reply.saw_last);
    play_stream(&played, API_CHAT, "data: {\"choices\":[{\"text\":\"Hi\"}]}", 0);
    assert_int_equal(played.released.size, 0);
    assert_false(played.reply.has_output);
}

TEST(an_event_is_bounded) {
    static char megabyte[MIB];
    memset(megabyte, 'x', sizeof megabyte);
    SCOPED(reply_free) struct reply reply;
    reply_start(&reply, PROVIDER_GENERIC, API_CHAT, true, 200, (struct headers){0}, 0);
    reply_feed(&reply, (slice){megabyte, MIB});
    assert_int_equal(reply_feed(&reply, SLICE("\n\n")).carried.size, MIB + 2);
    reply_feed(&reply, SLICE(TEXT));
    assert_int_equal(reply_held_bytes(&reply), 0);
    for (size_t fed = 0; fed <= REPLY_MAX_EVENT; fed += MIB) {
        assert_int_equal(reply.state, REPLY_OPEN);
        reply_feed(&reply, (slice){megabyte, MIB});
    }
    assert_string_equal(reply.verdict.cause, "event too large");
}

TEST(a_plain_200_must_hold_an_answer) {
    static const struct {
        enum api api;
        enum kl_kind kind;
        const char *body;
        bool is_cut;
    } cases[] = {
        {API_CHAT, KL_OK, "\n {\"choices\":[{\"message\":{\"content\":\"\"}}],\"msg\":\"ok\"}"},
        {API_EMBEDDINGS, KL_OK, "{\"data\":[{\"embedding\":[0.1]}],\"message\":\"ok\"}"},
        {API_COUNT_TOKENS, KL_OK, "{\"input_tokens\":5}"},
        {API_MESSAGES, KL_OK, "{\"type\":\"message\",\"content\":[],\"stop_reason\":\"refusal\"}"},
        {API_RESPONSES, KL_OK, "{\"id\":\"r\",\"status\":\"queued\",\"output\":[]}"},
        {API_CHAT, KL_OVERLOAD, "{\"choices\":[{}]}", true},
        {API_CHAT, KL_OVERLOAD, "{\"choices\":[{}]"},
        {API_CHAT, KL_OVERLOAD, "{\"id\":\"c\",\"choices\":[]}"},
        {API_CHAT, KL_OVERLOAD, "{}"},
        {API_CHAT, KL_OVERLOAD, "{\"detail\":\"Oh\"}"},
        {API_CHAT, KL_OVERLOAD, "{\"choices\":[{\"finish_reason\":\"network_error\"}]}"},
        {API_RESPONSES, KL_RATE, "{\"error\":{\"code\":429},\"status\":\"failed\"}"},
    };
    SCOPED(played_free) struct played played = {0};
    for (size_t i = 0; i < 2 * COUNT_OF(cases); i++) {
        play_reply(&played, (struct test_reply){.api = cases[i / 2].api,
                                                .wants_stream = i % 2,
                                                .status = 200,
                                                .body = cases[i / 2].body,
                                                .is_cut = cases[i / 2].is_cut});
        if (played.reply.is_stream || played.reply.verdict.kind != cases[i / 2].kind)
            fail_msg("%s", cases[i / 2].body);
    }
}

static void assert_usage(enum api api, const char *stream, struct usage expected) {
    SCOPED(played_free) struct played played = {0};
    play_stream(&played, api, stream, 0);
    assert_memory_equal(&played.reply.usage, &expected, sizeof expected);
}

TEST(usage_counts_cached_tokens_as_input) {
    assert_usage(API_CHAT,
                 FINISH("stop") DATA("{\"choices\":[],\"usage\":{\"prompt_tokens\":9,"
                                     "\"completion_tokens\":2,\"prompt_tokens_details\":{"
                                     "\"cached_tokens\":4}}}"),
                 (struct usage){9, 4, 2});
    assert_usage(API_CHAT, "{\"usage\":{\"prompt_tokens\":9,\"prompt_cache_hit_tokens\":4}}",
                 (struct usage){9, 4, 0});
    assert_usage(API_CHAT, CHOICE("\"usage\":{\"cached_tokens\":4,\"prompt_tokens\":-1}"),
                 (struct usage){0, 4, 0});
    assert_usage(API_MESSAGES, MESSAGE_START STOP_REASON("end_turn"), (struct usage){123, 20, 5});
    assert_usage(API_RESPONSES,
                 RESPONSE("completed", ",\"usage\":{\"input_tokens\":9,\"output_tokens\":2,"
                                       "\"input_tokens_details\":{\"cached_tokens\":4}}"),
                 (struct usage){9, 4, 2});
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_text_reasoning_and_tool_calls_are_output),
        cmocka_unit_test(endings_are_the_same_for_any_reads_and_line_endings),
        cmocka_unit_test(a_last_event_may_lack_its_blank_line),
        cmocka_unit_test(an_event_is_bounded),
        cmocka_unit_test(a_plain_200_must_hold_an_answer),
        cmocka_unit_test(usage_counts_cached_tokens_as_input),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
