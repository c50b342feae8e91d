// The framing of server-sent events. Lines end in LF, CR or CRLF, and a blank one ends an event.
#pragma once

#include "base/buffer.h"

// How many of `bytes` complete the event that began with `begun`, which may be empty; 0 if they do
// not. A blank line alone is an event too, so the LF of a CRLF that was split is never held back.
size_t sse_rest_of_event(slice begun, slice bytes);

struct sse_event {
    slice name;
    slice data; // without white space at either end
};

// Data of several lines is joined in `scratch`; any other points into `bytes`.
struct sse_event sse_parse(slice bytes, struct buffer *scratch);
