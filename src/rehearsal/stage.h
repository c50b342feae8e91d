// A scenario over real sockets: its fake providers on a loopback port, its agents, and between them
// any gateways or none.
//
//     stage_open, start gateways on stage_address, stage_add_gateway, stage_play,
//     run the loop until stage_is_done, stage_close, let the loop run out, stage_free
#pragma once

#include "rehearsal/http_carrier.h"
#include "rehearsal/provider_front.h"

struct stage {
    // For anyone to read.
    struct tally tally;
    struct pacer pacer;

    // The rest is the stage's own.
    uv_loop_t *loop;
    const struct scenario *scenario;
    uint64_t seed;
    struct provider_front front;
    struct destination *destinations;
    size_t destination_count;
    struct http_carrier *carrier;
    struct swarm *swarm;
};

// `stage` starts zeroed and does not move; `scenario` is borrowed. Port 0 takes a free one. On
// failure it appends a sentence to `error`; the stage must be closed and freed all the same.
MUST_CHECK bool stage_open(struct stage *stage, uv_loop_t *loop, const struct scenario *scenario,
                           uint64_t seed, uint16_t port, struct buffer *error);

// Of the providers, for variables_set_scenario.
const char *stage_address(const struct stage *stage);

// Agents are dealt out among the gateways. `base_path` is as an SDK takes it: "/v1". `lines` are
// header lines for every call. Everything is copied.
void stage_add_gateway(struct stage *stage, struct http_origin origin, slice base_path,
                       slice lines);

// With no gateway, each agent calls the provider itself and has one key for good.
// Once the agents are done it may be called again; the scenario's clock runs on.
void stage_play(struct stage *stage);

bool stage_is_done(const struct stage *stage);

void stage_close(struct stage *stage);
void stage_free(struct stage *stage);
