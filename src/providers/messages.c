// Anthropic Messages. A stream has ended at message_stop, without which the SDKs give no message.
#include "providers/findings.h"

// A `delta`, a `content_block`, or the `message` of message_start.
static void read_part(struct findings *findings, struct cursor *cursor) {
    slice key;
    if (!cursor_enter(cursor, '{'))
        return;
    findings->has_payload = true;
    while (cursor_next_key(cursor, &key))
        if (IS(key, "stop_reason"))
            findings_note_finish(findings, cursor_take(cursor), 1);
        else if (IS(key, "usage"))
            findings_read_shared(findings, key, cursor);
        else if (!value_is_empty(cursor_take(cursor)))
            findings->has_output |= IS(key, "text") || IS(key, "thinking") || IS(key, "data") ||
                                    IS(key, "name") || IS(key, "partial_json") ||
                                    IS(key, "content");
}

void messages_read(struct findings *findings, struct cursor *cursor) {
    slice key;
    while (cursor_next_key(cursor, &key))
        if (IS(key, "delta") || IS(key, "content_block") ||
            (IS(key, "message") && cursor_peek(cursor) == '{')) {
            read_part(findings, cursor);
        } else if (IS(key, "content")) {
            findings->has_payload = true;
            findings->has_output |= !value_is_empty(cursor_take(cursor));
        } else if (IS(key, "stop_reason")) {
            findings_note_finish(findings, cursor_take(cursor), 1);
        } else {
            findings_read_shared(findings, key, cursor);
        }
    findings->progressed |= slice_starts_with(findings->type, SLICE("content_block_"));
    findings->is_last = IS(findings->type, "message_stop");
}
