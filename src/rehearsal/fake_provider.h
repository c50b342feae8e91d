// The providers of a scenario, all pools together: what becomes of each call, and when. It does no
// I/O and sets no timer; the simulator, the ceiling and the HTTP front act on what it decides.
//
// Keys are numbered from 0, pool by pool. Trouble meets a call when it arrives: a stream that is
// already running outlasts the start of an outage.
#pragma once

#include "keylane/scheduler.h"
#include "rehearsal/figures.h"
#include "rehearsal/scenario.h"

struct fake_provider;

struct prompt {
    size_t agent; // scenario.agents for a caller from outside the swarm
    uint64_t conversation;
    int64_t bytes;
    bool poisoned;
};

struct fake_call {
    size_t key;
    enum fate fate;
    int64_t head_ms;   // a refusal, or the opening chunk
    int64_t output_ms; // the first text; NEVER if none comes
    int64_t end_ms;    // NEVER for a stall
    int64_t cached_bytes;
};

// How a fate looks on the wire.
struct refusal {
    int status;
    int zai_code; // 0 for none
    const char *message;
};

static inline bool fate_is_admitted(enum fate fate) {
    return fate >= FATE_ERROR_EVENT;
}

// For a fate that is not admitted, and for FATE_ERROR_EVENT.
const struct refusal *fate_refusal(enum fate fate);

// Takes the pools' numbers and sizes from `topology`, and nothing of what the gateway was told
// about their limits. Borrows `scenario` and `tally`.
struct fake_provider *fake_provider_new(const struct scenario *scenario,
                                        const struct kl_topology *topology, uint64_t seed,
                                        struct tally *tally);
void fake_provider_free(struct fake_provider *provider);

size_t fake_provider_key_count(const struct fake_provider *provider);

// Each call that begins must end, at its `end_ms` or when its caller leaves.
struct fake_call fake_provider_begin(struct fake_provider *provider, size_t key, bool first_model,
                                     const struct prompt *prompt, int64_t now_ms);
void fake_provider_end(struct fake_provider *provider, const struct fake_call *call);

// For the ceiling, which knows everything. Returns `now_ms` if some model of this key can serve a
// call now. Otherwise the time to ask again, or sooner when one of the key's calls ends.
int64_t fake_provider_open_at(const struct fake_provider *provider, size_t key, int64_t now_ms);
// Begins a call on an open key, and steers clear of every random fault.
struct fake_call fake_provider_begin_lucky(struct fake_provider *provider, size_t key,
                                           int64_t now_ms);

// Whether a condition is in force at this time of the run.
bool condition_is_active(const struct scenario *scenario, const struct condition *condition,
                         int64_t now_ms);
