#include "replies.h"

struct headers headers_of(const char *lines) {
    static struct header items[32];
    size_t count = 0;
    for (slice rest = slice_of(lines); rest.size > 0; count++) {
        ASSERT(count < COUNT_OF(items));
        slice line = slice_cut(&rest, '\n');
        items[count].name = slice_cut(&line, ':');
        items[count].value = slice_trim(line);
    }
    return (struct headers){items, count};
}

static void release(struct played *played, struct reply_step step) {
    buffer_append(&played->released, step.carried);
    buffer_append(&played->released, step.fresh);
}

void play_reply(struct played *played, struct test_reply script) {
    struct reply *reply = &played->reply;
    played_free(played);
    reply_start(reply, script.provider, script.api, script.wants_stream, script.status,
                headers_of(script.headers), REPLY_TIME_MS);
    size_t read_size = script.read_size ? script.read_size : SIZE_MAX;
    for (slice rest = slice_of(script.body); rest.size > 0; rest = slice_skip(rest, read_size)) {
        if (reply->is_stream)
            release(played, reply_feed(reply, slice_take(rest, read_size)));
        if (!reply->is_stream)
            buffer_append(&played->released, slice_take(rest, read_size));
    }
    if (reply->is_stream)
        release(played, reply_finish(reply, !script.is_cut));
    else
        reply_judge(reply, buffer_slice(&played->released), !script.is_cut);
}

void played_free(struct played *played) {
    reply_free(&played->reply);
    buffer_free(&played->released);
}
