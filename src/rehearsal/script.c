#include "rehearsal/script.h"

#include "rehearsal/variables.h"

#include <inttypes.h>
#include <jansson.h>
#include <xxhash.h>

enum {
    BYTES_PER_TOKEN = 4
};

static const char *const PIECES[ANSWER_PIECES] = {
    "Hello",    " from",  " a fake", " provider,",  " which",
    " answers", " every", " prompt", " with these", " words."};

#define TASK_OPENING "Task "
#define POISON "poisoned"
#define REPLY_OPENING "{\"id\":\"chatcmpl-fake\",\"created\":0,\"model\":\"fake-model\",\"object\":"
#define CHUNK_OPENING "data: " REPLY_OPENING "\"chat.completion.chunk\",\"choices\":[{\"index\":0,"

// The text is `opening`, filled up to `bytes`.
static void append_message(struct buffer *out, const char *role, const char *opening,
                           int64_t bytes) {
    static const slice FILLER = SLICE_INIT("Read the code, run the tests and say what you found. ");
    buffer_printf(out, "{\"role\":\"%s\",\"content\":\"%s", role, opening);
    for (int64_t left = bytes - (int64_t)strlen(opening); left > 0; left -= (int64_t)FILLER.size)
        buffer_append(out, slice_take(FILLER, (size_t)left));
    buffer_append(out, SLICE("\"}"));
}

void script_append_request(struct buffer *out, const struct scenario *scenario,
                           const struct prompt *prompt, const char *model) {
    int64_t first_bytes = scenario->prompt_kib * (int64_t)KIB;
    int64_t growth_bytes = scenario->growth_kib * (int64_t)KIB;
    char task[96];
    snprintf(task, sizeof task, TASK_OPENING "%zu %" PRIu64 " %s. ", prompt->agent,
             prompt->conversation, prompt->poisoned ? POISON : "begins");
    buffer_printf(out, "{\"model\":\"%s\",\"stream\":true,\"messages\":[", model);
    append_message(out, "system", "You are a coding agent. ", first_bytes / 2);
    buffer_append(out, SLICE(","));
    append_message(out, "user", task, first_bytes / 2);
    for (int64_t bytes = first_bytes; bytes < prompt->bytes; bytes += growth_bytes) {
        buffer_append(out, SLICE(","));
        append_message(out, "assistant", "", growth_bytes / 2);
        buffer_append(out, SLICE(","));
        append_message(out, "user", "", growth_bytes / 2);
    }
    buffer_append(out, SLICE("]}"));
}

bool script_is_whole_answer(slice stream) {
    for (size_t i = 0; i < ANSWER_PIECES; i++)
        stream = slice_skip(stream, slice_find(stream, slice_of(PIECES[i])));
    return slice_find(stream, SLICE("\"stop\"")) != NOT_FOUND;
}

static slice text_at(const json_t *object, const char *name) {
    const json_t *value = json_object_get(object, name);
    return (slice){json_string_value(value), json_string_length(value)};
}

// An agent says who it is in its first user message. For anyone else that message is the name.
static void read_task(slice task, const struct scenario *scenario, struct prompt *prompt) {
    slice rest = slice_skip(task, strlen(TASK_OPENING));
    uint64_t agent = 0;
    if (slice_starts_with(task, SLICE(TASK_OPENING)) &&
        slice_to_u64(slice_cut(&rest, ' '), &agent) && agent < (uint64_t)scenario->agents &&
        slice_to_u64(slice_cut(&rest, ' '), &prompt->conversation)) {
        prompt->agent = agent;
        prompt->poisoned = slice_starts_with(rest, SLICE(POISON));
    } else {
        prompt->conversation = XXH3_64bits(task.data, task.size);
    }
}

bool script_read_request(slice body, const struct scenario *scenario,
                         struct script_request *request) {
    json_auto_t *root = json_loadb(body.data, body.size, JSON_ALLOW_NUL, NULL);
    json_t *messages = json_object_get(root, "messages"), *message = NULL;
    *request = (struct script_request){
        .prompt = {.agent = (size_t)scenario->agents},
        .wants_stream = json_is_true(json_object_get(root, "stream")),
        .first_model = slice_starts_with(text_at(root, "model"), SLICE(FAKE_MODEL)),
    };
    size_t index = 0;
    json_array_foreach (messages, index, message) {
        slice content = text_at(message, "content");
        request->prompt.bytes += (int64_t)content.size;
        if (!request->prompt.conversation && slice_equals(text_at(message, "role"), SLICE("user")))
            read_task(content, scenario, &request->prompt);
    }
    return json_is_array(messages);
}

void script_append_refusal(struct buffer *out, const struct refusal *refusal) {
    buffer_append(out, SLICE("{\"error\":{"));
    if (refusal->zai_code)
        buffer_printf(out, "\"code\":\"%d\",", refusal->zai_code);
    buffer_printf(out, "\"message\":\"%s\"}}", refusal->message);
}

static int64_t tokens_of(int64_t bytes) {
    return (bytes + BYTES_PER_TOKEN - 1) / BYTES_PER_TOKEN;
}

// Closes the choice and the reply.
static void append_finish(struct buffer *out, int64_t prompt_bytes, int64_t cached_bytes) {
    buffer_printf(out,
                  "\"finish_reason\":\"stop\"}],\"usage\":{\"prompt_tokens\":%" PRId64
                  ",\"completion_tokens\":%d,\"total_tokens\":%" PRId64
                  ",\"prompt_tokens_details\":{\"cached_tokens\":%" PRId64 "}}}",
                  tokens_of(prompt_bytes), ANSWER_PIECES, tokens_of(prompt_bytes) + ANSWER_PIECES,
                  tokens_of(cached_bytes));
}

void script_append_whole_answer(struct buffer *out, int64_t prompt_bytes, int64_t cached_bytes) {
    buffer_append(out, SLICE(REPLY_OPENING "\"chat.completion\",\"choices\":[{\"index\":0,"
                                           "\"message\":{\"role\":\"assistant\",\"content\":\""));
    for (size_t i = 0; i < ANSWER_PIECES; i++)
        buffer_append(out, slice_of(PIECES[i]));
    buffer_append(out, SLICE("\"},"));
    append_finish(out, prompt_bytes, cached_bytes);
    buffer_append(out, SLICE("\n"));
}

void script_append_opening(struct buffer *out) {
    buffer_append(out, SLICE(CHUNK_OPENING "\"delta\":{\"role\":\"assistant\",\"content\":\"\"},"
                                           "\"finish_reason\":null}]}\n\n"));
}

void script_append_piece(struct buffer *out, size_t piece) {
    buffer_printf(out, CHUNK_OPENING "\"delta\":{\"content\":\"%s\"},\"finish_reason\":null}]}\n\n",
                  PIECES[piece]);
}

void script_append_ending(struct buffer *out, int64_t prompt_bytes, int64_t cached_bytes) {
    buffer_append(out, SLICE(CHUNK_OPENING "\"delta\":{},"));
    append_finish(out, prompt_bytes, cached_bytes);
    buffer_append(out, SLICE("\n\ndata: [DONE]\n\n"));
}

void script_append_error_event(struct buffer *out) {
    buffer_append(out, SLICE("data: "));
    script_append_refusal(out, fate_refusal(FATE_ERROR_EVENT));
    buffer_append(out, SLICE("\n\n"));
}
