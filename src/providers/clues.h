// What an error says, gathered from whichever envelope it came in.
//
// Only fields in which the provider itself speaks are read. Model output and echoed input, such
// as `flagged_input` or what a message quotes, never become clues.
#pragma once

#include "providers/times.h"
#include "providers/words.h"

enum {
    MAX_CLUE_NAMES = 32
};

// Facts that are neither names nor words.
enum mark {
    MARK_EDGE = 1 << 0,         // an HTML page, or Cloudflare's own JSON
    MARK_CHALLENGE = 1 << 1,    // cf-mitigated: challenge
    MARK_BACKEND_DOWN = 1 << 2, // nvcf-status: errored
    MARK_NO_ALLOWANCE = 1 << 3, // a rate limit of 0
    MARK_UPSTREAM = 1 << 4,     // a router passes on the error of a provider behind it
    MARK_OWN_UPSTREAM = 1 << 5, // which it called with the user's own key
    MARK_FLAGGED = 1 << 6,      // what a moderation check found
    MARK_AVAILABILITY = 1 << 7, // OpenRouter says why it cannot offer the model
    MARK_RETRYABLE = 1 << 8,    // and that it soon may
};

struct clues {
    unsigned marks;
    int inner_status; // an HTTP status given in the body; 0 for none
    int code;         // a `code` of four digits
    int zai_code;     // "[1308][..." at the start of the message, as Z.ai has it
    int minimax_code; // base_resp.status_code
    int suffix_code;  // "... (1008)" at the end of the message, as MiniMax has it
    int64_t wait_ms;
    slice message; // the first one, as JSON or plain text has it

    slice names[MAX_CLUE_NAMES]; // codes, types, reasons and the like
    size_t name_count;
    struct words words; // of the messages
};

// `error` may be a whole body, an error object, a JSON string, an event, HTML, plain text or
// nothing. The clues point into it.
void clues_gather(struct clues *clues, slice error, int64_t now_ms);
