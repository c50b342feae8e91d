// The stream reader: how a stream is split into reads changes nothing, and what is released is a
// run of whole events from its start.
#include "fuzz.h"

#include "providers/reply.h"
#include "providers/sse.h"

static void take(struct buffer *released, struct reply_step step) {
    buffer_append(released, step.carried);
    buffer_append(released, step.fresh);
}

// Each read is a block of its own, so that a slice that outlives it is caught.
static void play(struct reply *reply, struct buffer *released, enum api api, slice stream,
                 size_t read_size) {
    reply_start(reply, PROVIDER_GENERIC, api, true, 200, (struct headers){0}, 0);
    for (; stream.size > 0 && reply->is_stream; stream = slice_skip(stream, read_size)) {
        size_t size = MIN(read_size, stream.size);
        char *bytes = memcpy(malloc(size), stream.data, size);
        take(released, reply_feed(reply, (slice){bytes, size}));
        free(bytes);
    }
}

static void check_whole_events(slice released, slice stream) {
    ASSERT(slice_starts_with(slice_trim(stream), slice_trim(released)));
    while (released.size > 0) {
        size_t size = sse_rest_of_event((slice){0}, released);
        ASSERT(size > 0);
        released = slice_skip(released, size);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const enum api apis[] = {API_CHAT, API_MESSAGES, API_RESPONSES};
    slice stream = {(const char *)data, size};
    enum api api = apis[take_choice(&stream, COUNT_OF(apis))];
    size_t read_size = 1 + take_choice(&stream, 64);
    SCOPED(reply_free) struct reply whole, split;
    SCOPED_BUFFER(at_once);
    SCOPED_BUFFER(in_parts);
    play(&whole, &at_once, api, stream, stream.size);
    play(&split, &in_parts, api, stream, read_size);
    ASSERT(whole.is_stream == split.is_stream);
    if (!whole.is_stream)
        return 0;
    check_whole_events(buffer_slice(&in_parts), stream);
    take(&at_once, reply_finish(&whole, true));
    take(&in_parts, reply_finish(&split, true));
    ASSERT(slice_equals(buffer_slice(&at_once), buffer_slice(&in_parts)));
    ASSERT(whole.state == split.state && whole.state != REPLY_OPEN);
    ASSERT(whole.verdict.kind == split.verdict.kind && whole.has_output == split.has_output);
    ASSERT((whole.state == REPLY_COMPLETE) ==
           (whole.verdict.kind == KL_OK || whole.verdict.is_answer));
    return 0;
}
