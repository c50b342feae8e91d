// The far end of a loopback connection, played by a test on the same thread as the code under
// test. Whatever would block turns the loop instead.
#pragma once

#include "base/buffer.h"

#include <openssl/ssl.h>
#include <uv.h>

// Turns the loop until the condition holds. Fails the test after ten seconds.
#define TURN_UNTIL(loop, condition)                                                                \
    for (uint64_t started = uv_hrtime(); !(condition);)                                            \
    wire_turn(loop, started, #condition)

void wire_turn(uv_loop_t *loop, uint64_t started, const char *awaited);

// Runs the loop out and closes it, which fails if a handle was left open.
void wire_close_loop(uv_loop_t *loop);

struct wire {
    uv_loop_t *loop;
    int socket;
    SSL *tls;
    struct buffer received;
    bool has_ended;
};

// Returns a listening socket on 127.0.0.1.
int wire_listen(uint16_t *port);
struct wire wire_accept(uv_loop_t *loop, int listener);
struct wire wire_connect(uv_loop_t *loop, uint16_t port);
void wire_close(struct wire *wire);

// Takes the server's part in a handshake. False if the peer broke it off.
bool wire_accept_tls(struct wire *wire, SSL_CTX *context);

void wire_send(struct wire *wire, slice bytes);
void wire_say(struct wire *wire, const char *text);

// Reads what has arrived, and returns the size of `received`.
size_t wire_receive(struct wire *wire);

// Waits for `text`, and drops what was received up to its end.
void wire_await(struct wire *wire, const char *text);

// Waits for `bytes`, which must come next, and drops them.
void wire_expect(struct wire *wire, slice bytes);

// Waits for the peer to close, with nothing more received.
void wire_expect_end(struct wire *wire);

// Seeded bytes in which a misplaced piece shows.
struct buffer wire_noise(size_t size);
