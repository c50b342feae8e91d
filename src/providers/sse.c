// Splits a stream into events, and an event into its fields.
#include "providers/sse.h"

#include "providers/cursor.h"

// `at` is a line's ending.
static const char *next_line(const char *at, const char *end) {
    return at + (at[0] == '\r' && at + 1 < end && at[1] == '\n' ? 2 : 1);
}

size_t sse_rest_of_event(slice begun, slice bytes) {
    if (bytes.size == 0)
        return 0;
    const char *at = bytes.data, *end = at + bytes.size;
    bool after_cr = slice_ends_with(begun, SLICE("\r"));
    bool at_line_start = begun.size == 0 || after_cr || slice_ends_with(begun, SLICE("\n"));
    at += after_cr && *at == '\n';
    for (; at < end; at_line_start = true) {
        const char *ending = skip_to_either(at, end, '\n', '\r');
        if (ending == end)
            return 0;
        bool is_blank = at_line_start && ending == at;
        at = next_line(ending, end);
        if (is_blank)
            return (size_t)(at - bytes.data);
    }
    return 0;
}

static slice join_data(slice data, slice more, struct buffer *scratch) {
    if (data.size == 0)
        return more;
    if (scratch->size == 0)
        buffer_append(scratch, data);
    buffer_append(scratch, SLICE("\n"));
    buffer_append(scratch, more);
    return buffer_slice(scratch);
}

struct sse_event sse_parse(slice bytes, struct buffer *scratch) {
    struct sse_event event = {0};
    for (bytes = without_bom(bytes); bytes.size > 0;) {
        const char *ending = skip_to_either(bytes.data, bytes.data + bytes.size, '\n', '\r');
        slice line = slice_take(bytes, (size_t)(ending - bytes.data));
        bytes = slice_skip(bytes, line.size + 1);
        if (slice_starts_with(line, SLICE("data:")))
            event.data = join_data(event.data, slice_skip(line, strlen("data:")), scratch);
        else if (slice_starts_with(line, SLICE("event:")))
            event.name = slice_trim(slice_skip(line, strlen("event:")));
    }
    event.data = slice_trim(event.data);
    return event;
}
