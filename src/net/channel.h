// One non-blocking socket on the loop, with its deadline and the output that it has yet to take.
//
// libuv only says when the socket is ready. Reads and writes are our own, so that each goes
// straight to or from its final place in one system call, and none raises SIGPIPE.
//
// A channel is embedded in its owner. Nothing here calls the owner back from inside a function.
#pragma once

#include "net/backlog.h"
#include "net/reactor.h"

enum channel_event {
    CHANNEL_READABLE = UV_READABLE, // or ended, or woken: a read tells which
    CHANNEL_WRITABLE = UV_WRITABLE, // and the backlog is empty
    CHANNEL_HANGUP = UV_DISCONNECT,
};

enum channel_input {
    INPUT_OPEN,
    INPUT_ENDED, // the peer closed in good order
    INPUT_BROKEN,
};

struct channel;

struct channel_role {
    void (*on_event)(struct channel *channel, int events);
    void (*on_timeout)(struct channel *channel);
    // In a later turn than channel_close; the last that the owner hears.
    void (*on_free)(struct channel *channel);
    size_t typical_bytes; // for the reactor's estimate of the load
};

struct channel {
    const struct channel_role *role;
    struct reactor *reactor;
    uv_poll_t *poll; // NULL while there is no socket
    int socket;
    int wanted;  // events that the owner asked for
    int watched; // events that the loop watches
    enum channel_input input;
    bool is_read_dry;     // the last read emptied the socket
    bool has_read_ticket; // of a TLS session, in the read that is under way
    bool has_send_failed;
    bool lacks_memory; // what went wrong is no fault of the peer
    bool is_closed;
    struct backlog backlog;
    uint64_t sent_at; // when the socket last took a byte
    uint64_t deadline;
    struct list link;
    struct list woken_link;
    struct list timed_link;
};

// Starts with no socket.
void channel_init(struct channel *channel, struct reactor *reactor,
                  const struct channel_role *role);

// Takes a non-blocking socket, and closes it on failure.
MUST_CHECK bool channel_attach(struct channel *channel, int socket, int events);

// Closes the socket, if any, so that another can be attached.
void channel_detach(struct channel *channel);

// Closes the socket at once; no event follows. Repeating it is harmless.
void channel_close(struct channel *channel);

// CHANNEL_WRITABLE also comes unasked, when a backlog has been sent.
void channel_want(struct channel *channel, int events);

// Brings CHANNEL_READABLE in the loop's next turn.
void channel_wake(struct channel *channel);

void channel_set_timeout(struct channel *channel, uint64_t ms);
void channel_clear_timeout(struct channel *channel);

// The bytes read. After 0, `input` tells whether more may come.
size_t channel_read(struct channel *channel, char *into, size_t room);

// Sends what the socket takes now, copying nothing to the backlog, and returns its size.
// Any send that fails sets `has_send_failed` and wakes the channel.
size_t channel_offer(struct channel *channel, const slice *parts, size_t count);

// Sends all the parts, now or later. If `owned` is given, one part is its contents: its memory is
// taken rather than copied, and it is left empty.
void channel_send(struct channel *channel, const slice *parts, size_t count, struct buffer *owned);

// Sends what the socket takes of the backlog.
void channel_flush(struct channel *channel);

void channel_fail_send(struct channel *channel);
// The same, for want of memory.
void channel_starve(struct channel *channel);

static inline bool channel_has_backlog(const struct channel *channel) {
    return channel->backlog.first != NULL;
}

// No delay for small writes, and probes that find a vanished peer and keep a NAT's entry alive
// through a long silence. Accepted sockets inherit both from their listener.
void socket_tune(int socket);

// Whether an errno means that this process has run out of something.
bool is_local_shortage(int error);

union socket_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

static inline socklen_t socket_address_size(const struct sockaddr *address) {
    return address->sa_family == AF_INET6 ? sizeof(struct sockaddr_in6)
                                          : sizeof(struct sockaddr_in);
}
