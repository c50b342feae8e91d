// Chat completions, completions and embeddings. An answer has ended when each of its choices has a
// finish reason; [DONE] follows failures too, so it proves nothing.
#include "providers/findings.h"

static bool is_output(slice key) {
    return IS(key, "content") || IS(key, "reasoning_content") || IS(key, "reasoning") ||
           IS(key, "tool_calls") || IS(key, "refusal") || IS(key, "function_call") ||
           IS(key, "reasoning_details") || IS(key, "audio") || IS(key, "images");
}

// A chunk's `delta`, or a body's `message`. A field that we do not know is work, but not output.
static void read_content(struct findings *findings, struct cursor *cursor) {
    slice key;
    if (!cursor_enter(cursor, '{'))
        return;
    while (cursor_next_key(cursor, &key))
        if (!value_is_empty(cursor_take(cursor))) {
            findings->has_output |= is_output(key);
            findings->progressed |= !IS(key, "role");
        }
}

static void read_choice(struct findings *findings, struct cursor *cursor) {
    slice key, index = {0}, reason = {0};
    if (!cursor_enter(cursor, '{'))
        return;
    while (cursor_next_key(cursor, &key))
        if (IS(key, "delta") || IS(key, "message"))
            read_content(findings, cursor);
        else if (IS(key, "index"))
            index = cursor_take(cursor);
        else if (IS(key, "finish_reason"))
            reason = cursor_take(cursor);
        else if (IS(key, "text"))
            findings->has_output |= !value_is_empty(cursor_take(cursor));
        else
            findings_read_shared(findings, key, cursor);
    uint64_t choice = (uint64_t)1 << value_count(index) % 64;
    findings->begun_choices |= choice;
    findings_note_finish(findings, reason, choice);
}

static void read_choices(struct findings *findings, struct cursor *cursor) {
    if (cursor_enter(cursor, '['))
        while (cursor_next_item(cursor))
            read_choice(findings, cursor);
    findings->is_hollow = findings->begun_choices == 0;
    findings->has_payload |= !findings->is_hollow;
}

// Groq puts a stream's usage, and its errors, in an object of its own.
static void read_extension(struct findings *findings, struct cursor *cursor) {
    slice key;
    if (cursor_enter(cursor, '{'))
        while (cursor_next_key(cursor, &key))
            findings_read_shared(findings, key, cursor);
}

void chat_read(struct findings *findings, struct cursor *cursor) {
    slice key;
    while (cursor_next_key(cursor, &key))
        if (IS(key, "choices"))
            read_choices(findings, cursor);
        else if (IS(key, "data"))
            findings->has_payload |= !value_is_empty(cursor_take(cursor));
        else if (IS(key, "x_groq"))
            read_extension(findings, cursor);
        else
            findings_read_shared(findings, key, cursor);
}
