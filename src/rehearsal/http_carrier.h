// Carries a swarm's requests over real sockets, as streamed chat completions.
#pragma once

#include "net/client.h"
#include "rehearsal/pacer.h"
#include "rehearsal/swarm.h"

// Where one agent sends its calls, and as whom. Agents are dealt out among these in turn.
struct destination {
    struct http_origin origin;
    char *target; // as "/v1/chat/completions"
    char *model;
    char *lines; // header lines, with the credential
};

struct http_carrier;

// Borrows all of its arguments, and the destinations' strings.
struct http_carrier *http_carrier_new(uv_loop_t *loop, const struct scenario *scenario,
                                      struct pacer *pacer, const struct destination *destinations,
                                      size_t count);

// Its answers go to `*swarm`, which may be set later.
struct carrier http_carrier_for(struct http_carrier *carrier, struct swarm *const *swarm);

// Cancels the calls under way, unanswered. Takes NULL.
void http_carrier_free(struct http_carrier *carrier);
