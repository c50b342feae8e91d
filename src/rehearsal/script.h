// The words that agents and the fake provider exchange, as chat completions. Both sides are here so
// that they cannot drift apart. They use nothing of the gateway's own readers, which they judge.
#pragma once

#include "rehearsal/fake_provider.h"

enum {
    ANSWER_PIECES = 10
};

// ---- The agent's side ----

// A streamed call whose messages hold `prompt->bytes` of text. All agents share a system prompt.
void script_append_request(struct buffer *out, const struct scenario *scenario,
                           const struct prompt *prompt, const char *model);

// Whether a stream holds every piece of the answer, in order, and a proper finish.
bool script_is_whole_answer(slice stream);

// ---- The provider's side ----

struct script_request {
    struct prompt prompt;
    bool wants_stream;
    bool first_model; // the one that its pool's MODEL names
};

// Takes any caller's request, not only an agent's. False unless it is JSON with `messages`.
MUST_CHECK bool script_read_request(slice body, const struct scenario *scenario,
                                    struct script_request *request);

void script_append_refusal(struct buffer *out, const struct refusal *refusal);
void script_append_whole_answer(struct buffer *out, int64_t prompt_bytes, int64_t cached_bytes);

// The events of a stream.
void script_append_opening(struct buffer *out);
void script_append_piece(struct buffer *out, size_t piece);
void script_append_ending(struct buffer *out, int64_t prompt_bytes, int64_t cached_bytes);
void script_append_error_event(struct buffer *out);
