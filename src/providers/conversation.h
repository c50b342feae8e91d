// Names a conversation, so that its calls can return to the key whose prompt cache is warm.
#pragma once

#include "base/headers.h"
#include "providers/cursor.h"

// A hash of any text; never 0, which stands for no name.
uint64_t name_of(slice text);

// The name that the caller's session headers give; 0 if there are none.
uint64_t conversation_from_headers(struct headers headers);

// The start of a conversation. A zeroed one is empty.
struct opening {
    uint64_t instructions;
    uint64_t messages;
    bool holds_account_state; // a stored item or encrypted reasoning
};

// These read the value at the cursor: `system` or `instructions`; `messages` or `input`.
void opening_read_instructions(struct opening *opening, struct cursor *cursor);
void opening_read_messages(struct opening *opening, struct cursor *cursor, bool seek_account_state);

// 0 if there was no message.
uint64_t opening_name(const struct opening *opening);
