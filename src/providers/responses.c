// OpenAI Responses. A stream has ended at response.completed, or at response.incomplete, which is
// this dialect's way to stop at a limit.
#include "providers/conversation.h"
#include "providers/findings.h"

// A member of a response object, which is a whole body or an event's `response`.
static void read_response_member(struct findings *findings, slice key, struct cursor *cursor) {
    if (IS(key, "id")) {
        findings->response_name = name_of(value_unquoted(cursor_take(cursor)));
    } else if (IS(key, "output")) {
        findings->has_payload = true;
        findings->has_output |= !value_is_empty(cursor_take(cursor));
    } else if (IS(key, "incomplete_details")) {
        findings_note_finish(findings, value_member(cursor_take(cursor), SLICE("reason")), 1);
    } else if (IS(key, "status")) {
        slice status = cursor_take(cursor);
        if (findings->error.size == 0 && (IS(status, "\"failed\"") || IS(status, "\"cancelled\"")))
            findings->error = status;
    } else {
        findings_read_shared(findings, key, cursor);
    }
}

static void read_response(struct findings *findings, struct cursor *cursor) {
    slice key;
    if (cursor_enter(cursor, '{'))
        while (cursor_next_key(cursor, &key))
            read_response_member(findings, key, cursor);
}

// A tool call is output as soon as it is announced; a message or reasoning, when it has words.
static bool item_is_output(slice item) {
    slice type = value_member(item, SLICE("type"));
    if (IS(type, "\"message\"") || IS(type, "\"reasoning\""))
        return !value_is_empty(value_member(item, SLICE("content"))) ||
               !value_is_empty(value_member(item, SLICE("summary")));
    return type.size > 0;
}

static void read_type(struct findings *findings) {
    if (!slice_starts_with(findings->type, SLICE("response.")))
        return;
    slice step = slice_skip(findings->type, strlen("response."));
    findings->has_payload = true;
    findings->progressed |= !IS(step, "created") && !IS(step, "in_progress") &&
                            !IS(step, "queued") && !slice_ends_with(step, SLICE(".delta"));
    findings->is_last = IS(step, "completed") || IS(step, "incomplete") || IS(step, "done");
    findings->finished_choices |= findings->is_last;
    if (findings->error.size == 0 && IS(step, "failed"))
        findings->error = findings->document;
}

void responses_read(struct findings *findings, struct cursor *cursor) {
    slice key;
    while (cursor_next_key(cursor, &key))
        if (IS(key, "delta"))
            findings->has_output |= !value_is_empty(cursor_take(cursor));
        else if (IS(key, "item"))
            findings->has_output |= item_is_output(cursor_take(cursor));
        else if (IS(key, "response"))
            read_response(findings, cursor);
        else
            read_response_member(findings, key, cursor);
    read_type(findings);
}
