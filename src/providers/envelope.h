// The bytes that we write ourselves, in the form that each dialect's clients understand.
#pragma once

#include "base/buffer.h"
#include "base/headers.h"
#include "providers/api.h"

struct own_error {
    int status;       // chooses the error's `type`; for an event, the status that it would have had
    const char *code; // an exit's name, or another constant such as "invalid_request"
    slice message;    // any bytes
};

// A JSON body. Its message opens with "CODE: ", since some clients keep nothing else.
void envelope_append_error(struct buffer *out, enum dialect dialect, struct own_error error);

// A JSON body around a provider's own error object.
void envelope_append_wrapped(struct buffer *out, enum dialect dialect, slice error_object);

// An error as the end of a stream, at any point between events, so that clients raise it.
void envelope_append_error_events(struct buffer *out, enum dialect dialect, struct own_error error);

// Resets the idle timers of this API's clients and adds nothing to the answer. It may be sent at
// any point between events, also before the first. The result is a constant.
slice envelope_keepalive(enum api api, struct headers from_caller);
