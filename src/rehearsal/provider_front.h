// The fake provider behind a real HTTP server on loopback. It speaks chat completions, plain and
// streamed, at the URLs and for the keys that variables_set_scenario names.
#pragma once

#include "net/server.h"
#include "rehearsal/fake_provider.h"
#include "rehearsal/pacer.h"

struct provider_front {
    // For its owner to set. They must last until the loop has run out.
    const struct scenario *scenario;
    struct fake_provider *provider;
    struct pacer *pacer;

    struct http_server *server;
};

// Port 0 takes a free one. On failure it appends a sentence to `error`.
MUST_CHECK bool provider_front_open(struct provider_front *front, uv_loop_t *loop, uint16_t port,
                                    struct buffer *error);
void provider_front_close(struct provider_front *front);
