// Reads the reply to one attempt, and says what it came to.
//
//     reply_start(&reply, ...);
//     for each read:
//         if (reply.is_stream)  step = reply_feed(&reply, bytes), pass on its slices
//         if (!reply.is_stream) collect the bytes       // not `else`: see is_stream
//     reply.is_stream ? reply_finish(&reply, clean) : reply_judge(&reply, body, clean);
//     reply_free(&reply);
//
// A stream is released in whole events only, and never the one that fails it, so an event of our
// own may follow at any moment. Holding events back until `has_output` is the gateway's job.
#pragma once

#include "providers/findings.h"
#include "providers/profile.h"
#include "providers/refusal.h"

// The last event of a Responses stream repeats the whole answer, images included.
#define REPLY_MAX_EVENT (32 * MIB)

enum reply_state {
    REPLY_OPEN,
    // The answer is whole, and stays so whatever becomes of the connection. Usage and [DONE] may
    // still follow, so go on feeding. `verdict` is `ok`, or has `is_answer`. Only a chat with
    // several choices can open again, when a later one begins after all before it have finished.
    REPLY_COMPLETE,
    // `verdict` says why. Further bytes are ignored.
    REPLY_FAILED,
};

struct reply {
    // True for a 200 to a caller who asked for a stream, whatever its content-type. reply_feed
    // turns it off, having released nothing, if the first bytes show a JSON or HTML document: the
    // bytes of that read are then the start of a plain body.
    bool is_stream;
    bool has_output; // text, reasoning or a tool call has been released
    bool saw_last;   // [DONE], message_stop or the like has been released: no need to read on
    enum reply_state state;
    struct verdict verdict; // final once the state is not REPLY_OPEN
    struct usage usage;
    struct rate_limits limits; // known from the start
    uint64_t response_name;    // Responses only: a hash of the response's id; 0 until it is known

    // The rest is the reader's own.
    struct reply_head head;
    struct token_counts tokens;
    const struct finish *finish; // the finish reason, if it was not an ordinary one
    uint64_t begun_choices;      // a bit for each
    uint64_t finished_choices;
    bool has_begun;        // the stream has shown more than white space
    bool is_deaf;          // further bytes are dropped
    struct buffer carry;   // the start of an event that the next read continues
    size_t carry_released; // the bytes before it, which the last step lent out
    struct buffer wording; // what the verdict's slices point to
};

struct reply_step {
    // To be passed on in this order; either may be empty. They last until the next call, and no
    // longer than the bytes that were fed. A step that fails still releases the events before.
    slice carried; // an event that began in an earlier read
    slice fresh;   // part of the bytes that were fed
    // The model did some work. Comments, pings and empty chunks are none.
    bool progressed;
};

// The headers need not outlast this call. A reader that was used before must be freed first.
void reply_start(struct reply *reply, enum provider provider, enum api api, bool wants_stream,
                 int status, struct headers headers, int64_t wall_ms);

struct reply_step reply_feed(struct reply *reply, slice bytes);

// The stream is over: `clean` if HTTP's framing ended it, not a reset or a stall. The state is no
// longer REPLY_OPEN afterwards. May release a last event that lacked only its blank line.
struct reply_step reply_finish(struct reply *reply, bool clean);

// The same for a plain reply or an error status. `clean` is false when `body` is only its start.
void reply_judge(struct reply *reply, slice body, bool clean);

// Bytes of memory that the reader holds, for a budget.
size_t reply_held_bytes(const struct reply *reply);

// Takes a zeroed reader, and one that was freed before.
void reply_free(struct reply *reply);
