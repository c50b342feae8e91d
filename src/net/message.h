// Reads one HTTP/1 request or response from bytes as they come. llhttp checks the grammar and
// follows the framing; on top of that, whatever two parsers could read differently is refused.
#pragma once

#include "base/buffer.h"
#include "base/headers.h"

#include <llhttp.h>

#define DEFAULT_HEAD_BYTES (64 * KIB)

enum message_step {
    MESSAGE_INCOMPLETE,
    MESSAGE_DONE,
    MESSAGE_MALFORMED, // this and those below set `problem`
    MESSAGE_TOO_LARGE,
    MESSAGE_NO_MEMORY,
};

// Bytes that have been read and not yet parsed. Parsing may overwrite them.
struct unparsed {
    char *data;
    size_t size;
};

struct message {
    llhttp_t parser;
    struct buffer head; // its text, then the array of `headers`
    slice first_line;   // also set, where it can be, for a head that is refused
    struct headers headers;
    const char *problem; // a constant
    bool keeps_alive;
    struct unparsed decoded; // during message_read_body
};

// `message` is zeroed, or its head has been freed.
void message_begin(struct message *message, llhttp_type_t type);

// Takes bytes from `input`, up to the end of the head.
enum message_step message_read_head(struct message *message, struct unparsed *input,
                                    size_t max_bytes, size_t max_headers);

// Takes bytes from `input`, which may be empty, up to the end of the message. `data` gets the
// body's part of them, de-chunked in place; also the part that came before a fault.
enum message_step message_read_body(struct message *message, struct unparsed *input, slice *data);

// The next three are for after the head.
static inline bool message_is_chunked(const struct message *message) {
    return message->parser.flags & F_CHUNKED;
}

// What is left of a content-length.
static inline uint64_t message_bytes_due(const struct message *message) {
    return message_is_chunked(message) ? 0 : message->parser.content_length;
}

// For a response that has no body whatever its head says.
static inline void message_skip_body(struct message *message) {
    message->parser.flags |= F_SKIPBODY;
}

// Whether the connection's end is the message's proper end.
static inline bool message_ends_at_close(const struct message *message) {
    return llhttp_message_needs_eof(&message->parser);
}

// The body can still be read.
void message_free_head(struct message *message);
