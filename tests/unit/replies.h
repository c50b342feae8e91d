// Plays a provider's reply to the reader, as the gateway does.
#pragma once

#include "providers/reply.h"

// Mon, 02 Nov 2026 10:00:00 GMT
#define REPLY_TIME_MS ((int64_t)1793613600000)

struct test_reply {
    enum provider provider;
    enum api api;
    bool wants_stream;
    int status;
    const char *headers; // lines of "name: value"
    const char *body;
    size_t read_size; // 0: all at once
    bool is_cut;
};

// What the reader made of it, and what it released or left to be collected.
struct played {
    struct reply reply;
    struct buffer released;
};

void play_reply(struct played *played, struct test_reply script);
void played_free(struct played *played);

// The result lasts until the next call.
struct headers headers_of(const char *lines);
