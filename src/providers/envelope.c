// Each shape here is the one that the official SDKs, the Vercel AI SDK and Codex all accept.
#include "providers/envelope.h"

// Anthropic's names. OpenAI's clients take any, and go by the status.
static const char *error_type(int status) {
    static const struct {
        int status;
        const char *type;
    } types[] = {
        {401, "authentication_error"}, {402, "billing_error"},     {403, "permission_error"},
        {404, "not_found_error"},      {413, "request_too_large"}, {429, "rate_limit_error"},
        {503, "overloaded_error"},     {504, "timeout_error"},     {529, "overloaded_error"},
    };
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (types[i].status == status)
            return types[i].type;
    return status >= 400 && status < 500 ? "invalid_request_error" : "api_error";
}

static void append_error_object(struct buffer *out, struct own_error error) {
    SCOPED_BUFFER(message);
    buffer_printf(&message, "%s: ", error.code);
    buffer_append(&message, error.message);
    out->failed |= message.failed;
    buffer_append(out, SLICE("{\"message\":"));
    buffer_append_json_string(out, buffer_slice(&message));
    buffer_printf(out, ",\"type\":\"%s\",\"param\":null,\"code\":\"%s\"}", error_type(error.status),
                  error.code);
}

static slice body_opening(enum dialect dialect) {
    return dialect == DIALECT_MESSAGES ? SLICE("{\"type\":\"error\",\"error\":")
                                       : SLICE("{\"error\":");
}

void envelope_append_error(struct buffer *out, enum dialect dialect, struct own_error error) {
    buffer_append(out, body_opening(dialect));
    append_error_object(out, error);
    buffer_append(out, SLICE("}"));
}

void envelope_append_wrapped(struct buffer *out, enum dialect dialect, slice error_object) {
    buffer_append(out, body_opening(dialect));
    buffer_append(out, error_object);
    buffer_append(out, SLICE("}"));
}

// The SDKs raise the first event, and Codex reads only the second. The AI SDK's schema demands
// sequence numbers; they lie beyond any real one, for clients that drop what seems to be old.
static void append_responses_failure(struct buffer *out, struct own_error error) {
    buffer_append(out, SLICE("event: error\ndata: {\"type\":\"error\","
                             "\"sequence_number\":1000000000,\"error\":"));
    append_error_object(out, error);
    buffer_append(out, SLICE("}\n\nevent: response.failed\ndata: {\"type\":\"response.failed\","
                             "\"sequence_number\":1000000001,\"response\":{\"id\":\"resp_failed\","
                             "\"object\":\"response\",\"status\":\"failed\",\"output\":[],"
                             "\"error\":"));
    append_error_object(out, error);
    buffer_append(out, SLICE("}}\n\n"));
}

void envelope_append_error_events(struct buffer *out, enum dialect dialect,
                                  struct own_error error) {
    if (dialect == DIALECT_RESPONSES) {
        append_responses_failure(out, error);
        return;
    }
    // Anthropic's clients go by the event's name and OpenAI's by the `error` in its data.
    buffer_append(out, SLICE("event: error\ndata: "));
    envelope_append_error(out, DIALECT_MESSAGES, error);
    buffer_append(out, SLICE("\n\n"));
}

slice envelope_keepalive(enum api api, struct headers from_caller) {
    if (api == API_MESSAGES)
        return SLICE("event: ping\ndata: {\"type\":\"ping\"}\n\n");
    // Codex counts only events. The stream helpers of OpenAI's own SDKs, which send this header,
    // throw on any event before response.created; but their timers count bytes.
    if (api == API_RESPONSES && !headers_find(from_caller, SLICE("x-stainless-lang")).data)
        return SLICE("event: keepalive\ndata: {\"type\":\"keepalive\"}\n\n");
    return SLICE(": keep-alive\n\n");
}
