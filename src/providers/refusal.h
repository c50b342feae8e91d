// Turns an error, in a body or an event, into a verdict.
#pragma once

#include "providers/clues.h"
#include "providers/profile.h"
#include "providers/verdict.h"

// What is kept of a reply's status line and headers.
struct reply_head {
    enum provider provider;
    enum api api;
    int status;
    bool is_event_stream;
    unsigned marks;         // as in clues.h
    int64_t now_ms;         // by the provider's clock, where it refused outright
    int64_t stated_wait_ms; // by retry-after
    int64_t reset_wait_ms;  // by the rate-limit headers
};

void reply_head_read(struct reply_head *head, struct headers headers,
                     const struct rate_limits *limits, int64_t wall_ms);

// NVIDIA's 202 means that the call is still queued.
static inline bool status_promises_answer(int status) {
    return status >= 200 && status < 300 && status != 202;
}

// The clues of the error and of the head together.
void refusal_gather(struct clues *clues, const struct reply_head *head, slice error);

// `error` is anything that clues_gather takes. The verdict's slices point into `wording`, or into
// `error` after an error status.
struct verdict refusal_judge(const struct reply_head *head, slice error, struct buffer *wording);

// The verdict on a failure that has no error to read. `cause` is our own text.
struct verdict refusal_without_words(const struct reply_head *head, enum kl_kind kind,
                                     const char *cause, struct buffer *wording);
