#include "wire.h"

#include "unit.h"

#include "base/random.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <poll.h>
#include <unistd.h>

void wire_turn(uv_loop_t *loop, uint64_t started, const char *awaited) {
    if (uv_hrtime() - started > UINT64_C(10000000000))
        fail_msg("waited in vain for: %s", awaited);
    if (uv_backend_timeout(loop) != 0)
        poll(&(struct pollfd){uv_backend_fd(loop), POLLIN}, 1, 1);
    uv_run(loop, UV_RUN_NOWAIT);
}

void wire_close_loop(uv_loop_t *loop) {
    uv_run(loop, UV_RUN_DEFAULT);
    assert_int_equal(uv_loop_close(loop), 0);
}

static struct sockaddr_in loopback(uint16_t port) {
    struct sockaddr_in address;
    uv_ip4_addr("127.0.0.1", port, &address);
    return address;
}

int wire_listen(uint16_t *port) {
    int listener = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
    struct sockaddr_in address = loopback(0);
    socklen_t size = sizeof address;
    assert_int_equal(bind(listener, (struct sockaddr *)&address, size), 0);
    assert_int_equal(listen(listener, 16), 0);
    assert_int_equal(getsockname(listener, (struct sockaddr *)&address, &size), 0);
    *port = ntohs(address.sin_port);
    return listener;
}

static struct wire wire_of(uv_loop_t *loop, int socket) {
    fcntl(socket, F_SETFL, O_NONBLOCK);
    setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    return (struct wire){loop, socket};
}

struct wire wire_accept(uv_loop_t *loop, int listener) {
    int socket = -1;
    TURN_UNTIL(loop, (socket = accept(listener, NULL, NULL)) >= 0);
    return wire_of(loop, socket);
}

struct wire wire_connect(uv_loop_t *loop, uint16_t port) {
    int descriptor = socket(AF_INET, SOCK_STREAM, 0);
    struct sockaddr_in address = loopback(port);
    assert_int_equal(connect(descriptor, (struct sockaddr *)&address, sizeof address), 0);
    return wire_of(loop, descriptor);
}

void wire_close(struct wire *wire) {
    SSL_free(wire->tls);
    close(wire->socket);
    buffer_free(&wire->received);
}

static bool tls_must_wait(struct wire *wire, int result) {
    int error = SSL_get_error(wire->tls, result);
    ERR_clear_error();
    return error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE;
}

bool wire_accept_tls(struct wire *wire, SSL_CTX *context) {
    wire->tls = SSL_new(context);
    SSL_set_fd(wire->tls, wire->socket);
    int result = 0;
    TURN_UNTIL(wire->loop, !tls_must_wait(wire, result = SSL_accept(wire->tls)));
    return result == 1;
}

static size_t send_some(struct wire *wire, slice *bytes) {
    ssize_t size = wire->tls ? SSL_write(wire->tls, bytes->data, (int)bytes->size)
                             : send(wire->socket, bytes->data, bytes->size, MSG_NOSIGNAL);
    if (size <= 0)
        assert_true(wire->tls ? tls_must_wait(wire, (int)size) : errno == EAGAIN);
    else
        *bytes = slice_skip(*bytes, (size_t)size);
    return bytes->size;
}

void wire_send(struct wire *wire, slice bytes) {
    TURN_UNTIL(wire->loop, send_some(wire, &bytes) == 0);
}

void wire_say(struct wire *wire, const char *text) {
    wire_send(wire, slice_of(text));
}

size_t wire_receive(struct wire *wire) {
    char piece[64 * 1024];
    while (!wire->has_ended) {
        ssize_t size = wire->tls ? SSL_read(wire->tls, piece, sizeof piece)
                                 : recv(wire->socket, piece, sizeof piece, 0);
        if (size > 0)
            buffer_append(&wire->received, (slice){piece, (size_t)size});
        else if (wire->tls ? tls_must_wait(wire, (int)size) : size < 0 && errno == EAGAIN)
            break;
        else
            wire->has_ended = true;
    }
    return wire->received.size;
}

static size_t find_received(struct wire *wire, const char *text) {
    wire_receive(wire);
    size_t at = slice_find(buffer_slice(&wire->received), slice_of(text));
    if (at == NOT_FOUND && wire->has_ended)
        fail_msg("no \"%s\" in \"%.*s\"", text, SLICE_ARGS(buffer_slice(&wire->received)));
    return at;
}

void wire_await(struct wire *wire, const char *text) {
    TURN_UNTIL(wire->loop, find_received(wire, text) != NOT_FOUND);
    buffer_consume(&wire->received, find_received(wire, text) + strlen(text));
}

void wire_expect(struct wire *wire, slice bytes) {
    TURN_UNTIL(wire->loop, wire_receive(wire) >= bytes.size || wire->has_ended);
    slice got = slice_take(buffer_slice(&wire->received), bytes.size);
    if (!slice_equals(got, bytes))
        fail_msg("\"%.*s\" != \"%.*s\"", SLICE_ARGS(slice_take(got, 300)),
                 SLICE_ARGS(slice_take(bytes, 300)));
    buffer_consume(&wire->received, got.size);
}

void wire_expect_end(struct wire *wire) {
    TURN_UNTIL(wire->loop, wire_receive(wire) || wire->has_ended);
    assert_slice_equal(buffer_slice(&wire->received), "");
}

struct buffer wire_noise(size_t size) {
    struct buffer noise = {0};
    struct random random = {size};
    while (noise.size < size) {
        uint64_t word = random_next(&random);
        buffer_append(&noise, slice_take((slice){(char *)&word, sizeof word}, size - noise.size));
    }
    return noise;
}
