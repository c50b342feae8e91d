// What all the channels of one server or client share: scratch memory, one coarse timer for their
// deadlines, and work that is put off until the running callback has returned.
//
// A closed channel's memory lasts until the loop's next turn, so a callback can never pull it from
// under the code that called it. The reactor outlives all its channels and `holds`.
#pragma once

#include "base/budget.h"
#include "base/buffer.h"
#include "base/list.h"
#include "net/heap.h"

#include <uv.h>

#define REACTOR_INPUT_BYTES (128 * KIB)
// Also the most that one TLS record holds.
#define REACTOR_GATHER_BYTES (16 * KIB)

struct reactor {
    uv_loop_t *loop;
    uv_idle_t next_turn;
    uv_timer_t tick;
    uint32_t tick_ms;

    struct list open;   // channels
    struct list closed; // channels that have yet to be freed
    struct list woken;
    struct list timed;

    size_t holds; // handles and background jobs that still point here
    bool is_closing;
    void (*on_closed)(struct reactor *reactor);

    struct budget *budget; // charged for backlogs
    struct heap_load load;
    struct buffer ciphertext; // what OpenSSL has written during the current call
    char *input;              // REACTOR_INPUT_BYTES, valid during one event
    char *gathered;           // REACTOR_GATHER_BYTES, valid during one write
};

// Deadlines are kept to within a quarter of `shortest_timeout_ms`, and 250 ms at worst.
MUST_CHECK bool reactor_init(struct reactor *reactor, uv_loop_t *loop, struct budget *budget,
                             uint32_t shortest_timeout_ms);

// Closes every channel. `on_closed` may free the reactor.
void reactor_close(struct reactor *reactor, void (*on_closed)(struct reactor *reactor));

static inline void reactor_hold(struct reactor *reactor) {
    reactor->holds++;
}

void reactor_release(struct reactor *reactor);

// For channel.c: there is something on `woken` or `closed`; there is something to time.
void reactor_need_turn(struct reactor *reactor);
void reactor_need_ticks(struct reactor *reactor);

static inline uint64_t reactor_now(const struct reactor *reactor) {
    return uv_now(reactor->loop);
}
