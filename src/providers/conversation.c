// A conversation without a session header is named by its messages up to the user's first, since
// the agents of a swarm share a system prompt.
//
// Only the content counts, not its wrapping. Clients move `cache_control` markers from call to
// call, and turn a string into a list of one part to carry them.
#include "providers/conversation.h"

#include "base/random.h"

#ifdef __x86_64__
#include <xxh_x86dispatch.h> // XXH3 at the widest vectors that the CPU has
#else
#include <xxhash.h>
#endif

enum {
    // These bound the work. A conversation's first reply comes well within them.
    OPENING_MESSAGES = 16,
    OPENING_PARTS = 64,
    // A longer text is known by its length and this much of each end. It is generous, as agents are
    // often given the same long brief with one detail changed.
    SAMPLE_SIZE = 32 * 1024,
};

static uint64_t hash_more(uint64_t hash, slice text) {
    slice head = slice_take(text, SAMPLE_SIZE);
    slice tail = slice_skip(text, text.size - MIN(text.size - head.size, SAMPLE_SIZE));
    hash = mix64(hash + text.size + XXH3_64bits(head.data, head.size));
    return tail.size ? mix64(hash + XXH3_64bits(tail.data, tail.size)) : hash;
}

uint64_t name_of(slice text) {
    return XXH3_64bits(text.data, text.size) | 1;
}

uint64_t conversation_from_headers(struct headers headers) {
    static const struct {
        slice session, agent;
    } names[] = {
        {SLICE_INIT("x-keylane-session")},
        {SLICE_INIT("x-claude-code-session-id"), SLICE_INIT("x-claude-code-agent-id")},
        {SLICE_INIT("x-session-affinity")},
        {SLICE_INIT("x-session-id")},
        {SLICE_INIT("session_id")},
        {SLICE_INIT("session-id")},
    };
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        slice session = headers_find(headers, names[i].session);
        if (session.size > 0)
            return hash_more(name_of(session), headers_find(headers, names[i].agent)) | 1;
    }
    return 0;
}

static uint64_t hash_part(uint64_t hash, struct cursor *cursor) {
    if (cursor_peek(cursor) != '{')
        return hash_more(hash, cursor_take(cursor));
    uint64_t members = 0; // a sum, so that their order does not matter
    slice key;
    cursor_enter(cursor, '{');
    while (cursor_next_key(cursor, &key)) {
        bool is_wrapping = IS(key, "type") || IS(key, "cache_control");
        slice value = cursor_take(cursor);
        members += is_wrapping ? 0 : hash_more(0, value);
    }
    return mix64(hash + members);
}

// A string gives the same hash as a list with one part of that text.
static uint64_t hash_content(uint64_t hash, struct cursor *cursor) {
    if (cursor_peek(cursor) != '[')
        return mix64(hash + hash_more(0, cursor_take(cursor)));
    cursor_enter(cursor, '[');
    for (int parts = 1; cursor_next_item(cursor); parts++) {
        hash = hash_part(hash, cursor);
        if (parts == OPENING_PARTS) {
            cursor_leave(cursor, ']');
            break;
        }
    }
    return hash;
}

void opening_read_instructions(struct opening *opening, struct cursor *cursor) {
    opening->instructions = hash_content(0, cursor);
}

// True if the message is the user's.
static bool read_message(struct opening *opening, struct cursor *cursor, bool is_hashed) {
    bool from_user = false;
    slice key;
    if (!cursor_enter(cursor, '{'))
        return false;
    while (cursor_next_key(cursor, &key)) {
        if (is_hashed && IS(key, "content")) {
            opening->messages = hash_content(opening->messages, cursor);
            continue;
        }
        slice value = cursor_take(cursor);
        from_user |= IS(key, "role") && IS(value, "\"user\"");
        opening->holds_account_state |= (IS(key, "encrypted_content") && !value_is_empty(value)) ||
                                        (IS(key, "type") && IS(value, "\"item_reference\""));
    }
    return from_user;
}

void opening_read_messages(struct opening *opening, struct cursor *cursor,
                           bool seek_account_state) {
    if (cursor_peek(cursor) != '[') {
        opening->messages = hash_content(0, cursor);
        return;
    }
    bool user_spoke = false;
    cursor_enter(cursor, '[');
    for (int messages = 1; cursor_next_item(cursor); messages++) {
        user_spoke |= read_message(opening, cursor, !user_spoke);
        bool seeking = seek_account_state && !opening->holds_account_state;
        if (messages == OPENING_MESSAGES || (user_spoke && !seeking)) {
            cursor_leave(cursor, ']');
            return;
        }
    }
}

uint64_t opening_name(const struct opening *opening) {
    return opening->messages ? (mix64(opening->instructions) + opening->messages) | 1 : 0;
}
