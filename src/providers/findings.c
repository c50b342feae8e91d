// The fields that mean the same in every dialect: errors, finish reasons and token counts.
#include "providers/findings.h"

#define FINISH(reason, kind) reason, "finish reason " reason, kind

// Any other reason is an ordinary ending.
static const struct finish finishes[] = {
    {FINISH("error", KL_OVERLOAD)},
    {FINISH("network_error", KL_OVERLOAD)},
    {FINISH("insufficient_system_resource", KL_OVERLOAD)},
    {FINISH("aborted", KL_OVERLOAD)},
    {FINISH("abort", KL_OVERLOAD)},
    {FINISH("model_context_window_exceeded", KL_CONTEXT)},
    {FINISH("sensitive", KL_REQUEST)},
    {FINISH("content_filter", KL_REQUEST), .is_standard = true},
};

void findings_note_finish(struct findings *findings, slice reason, uint64_t choices) {
    if (value_is_empty(reason))
        return;
    findings->finished_choices |= choices;
    findings->progressed = true;
    char decoded[CURSOR_MAX_KEY];
    reason = value_decode(reason, decoded, sizeof decoded);
    for (size_t i = 0; i < COUNT_OF(finishes); i++)
        if (slice_equals(reason, slice_of(finishes[i].reason)))
            findings->finish = &finishes[i];
}

// NULL for a key that is no count of ours.
static uint64_t *count_named(struct token_counts *tokens, slice key) {
    if (IS(key, "prompt_tokens") || IS(key, "input_tokens"))
        return &tokens->input;
    if (IS(key, "completion_tokens") || IS(key, "output_tokens"))
        return &tokens->output;
    if (IS(key, "cached_tokens") || IS(key, "prompt_cache_hit_tokens") ||
        IS(key, "cache_read_input_tokens"))
        return &tokens->cache_read;
    return IS(key, "cache_creation_input_tokens") ? &tokens->cache_written : NULL;
}

static void read_usage(struct token_counts *tokens, struct cursor *cursor) {
    slice key;
    if (!cursor_enter(cursor, '{'))
        return;
    while (cursor_next_key(cursor, &key)) {
        uint64_t *count = count_named(tokens, key);
        slice value = cursor_take(cursor);
        if (IS(key, "prompt_tokens_details") || IS(key, "input_tokens_details")) {
            count = &tokens->cache_read;
            value = value_member(value, SLICE("cached_tokens"));
        }
        uint64_t stated = count ? value_count(value) : 0;
        if (stated > 0 && stated <= UINT32_MAX) // so that sums cannot overflow
            *count = stated;
    }
}

static bool says_failed(slice key, slice value) {
    if (IS(key, "type") || IS(key, "object"))
        return IS(value, "\"error\"");
    if (IS(key, "base_resp"))
        return value_count(value_member(value, SLICE("status_code"))) != 0;
    return IS(key, "success") && IS(value, "false");
}

void findings_read_shared(struct findings *findings, slice key, struct cursor *cursor) {
    if (IS(key, "usage")) {
        read_usage(findings->tokens, cursor);
        return;
    }
    slice value = cursor_take(cursor);
    if (IS(key, "type"))
        findings->type = value_unquoted(value);
    if (IS(key, "error") && !value_is_empty(value))
        findings->error = value;
    else if (findings->error.size == 0 && says_failed(key, value))
        findings->error = findings->document;
    else if (IS(key, "message") || IS(key, "detail") || IS(key, "msg") || IS(key, "title"))
        findings->looks_like_error |= !value_is_empty(value);
}

bool findings_read(struct findings *findings, enum dialect dialect, slice event_name,
                   slice document, struct token_counts *tokens) {
    static void (*const readers[DIALECT_COUNT])(struct findings *, struct cursor *) = {
        [DIALECT_CHAT] = chat_read,
        [DIALECT_MESSAGES] = messages_read,
        [DIALECT_RESPONSES] = responses_read,
    };
    *findings = (struct findings){.document = document, .type = event_name, .tokens = tokens};
    struct cursor cursor = cursor_over(document);
    if (!cursor_enter(&cursor, '{'))
        return false;
    findings->is_hollow = cursor_peek(&cursor) == '}';
    readers[dialect](findings, &cursor);
    if (findings->error.size == 0 && findings->looks_like_error && !findings->has_payload)
        findings->error = document;
    findings->progressed |= findings->has_output;
    return cursor_finish(&cursor);
}
