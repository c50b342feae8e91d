#include "net/channel.h"

#include "net/parts.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <unistd.h>

enum {
    PROBE_AFTER_SECONDS = 45,
    PROBE_EVERY_SECONDS = 15,
    PROBES = 5,
    FLUSH_PARTS = 64,
};
// Up to here, joining the parts costs less than having the kernel walk a vector of them.
#define WORTH_JOINING (4 * KIB)

void channel_init(struct channel *channel, struct reactor *reactor,
                  const struct channel_role *role) {
    *channel = (struct channel){.role = role, .reactor = reactor, .socket = -1};
    list_init(&channel->woken_link);
    list_init(&channel->timed_link);
    list_push_back(&reactor->open, &channel->link);
    heap_load_add(&reactor->load, role->typical_bytes);
}

static void on_poll(uv_poll_t *poll, int status, int events);

static void update_watch(struct channel *channel) {
    int events = channel->wanted | (channel_has_backlog(channel) ? UV_WRITABLE : 0);
    if (channel->poll && events != channel->watched) {
        channel->watched = events;
        uv_poll_start(channel->poll, events, on_poll);
    }
}

static void on_poll(uv_poll_t *poll, int status, int events) {
    struct channel *channel = poll->data;
    if (status < 0) {
        // libuv has stopped watching. What arrived before the error can still be read.
        events = channel->watched;
        channel->watched = 0;
        update_watch(channel);
    }
    if ((events & UV_WRITABLE) && channel_has_backlog(channel)) {
        channel_flush(channel);
        if (channel_has_backlog(channel))
            events &= ~UV_WRITABLE;
    }
    if (events)
        channel->role->on_event(channel, events);
}

void channel_want(struct channel *channel, int events) {
    channel->wanted = events;
    update_watch(channel);
}

bool channel_attach(struct channel *channel, int socket, int events) {
    uv_poll_t *poll = malloc(sizeof *poll);
    if (!poll || uv_poll_init(channel->reactor->loop, poll, socket) != 0) {
        free(poll);
        close(socket);
        return false;
    }
    poll->data = channel;
    channel->poll = poll;
    channel->socket = socket;
    channel_want(channel, events);
    return true;
}

static void free_handle(uv_handle_t *handle) {
    free(handle);
}

void channel_detach(struct channel *channel) {
    if (!channel->poll)
        return;
    uv_close((uv_handle_t *)channel->poll, free_handle);
    close(channel->socket);
    backlog_clear(&channel->backlog, channel->reactor);
    channel->poll = NULL;
    channel->socket = -1;
    channel->wanted = channel->watched = 0;
}

void channel_close(struct channel *channel) {
    if (channel->is_closed)
        return;
    struct reactor *reactor = channel->reactor;
    channel_detach(channel);
    channel->is_closed = true;
    list_remove(&channel->woken_link);
    list_remove(&channel->timed_link);
    list_remove(&channel->link);
    list_push_back(&reactor->closed, &channel->link);
    heap_load_remove(&reactor->load, channel->role->typical_bytes);
    reactor_need_turn(reactor);
    reactor_need_ticks(reactor);
}

void channel_wake(struct channel *channel) {
    if (channel->is_closed || !list_is_empty(&channel->woken_link))
        return;
    list_push_back(&channel->reactor->woken, &channel->woken_link);
    reactor_need_turn(channel->reactor);
}

void channel_set_timeout(struct channel *channel, uint64_t ms) {
    if (channel->is_closed)
        return;
    channel->deadline = reactor_now(channel->reactor) + ms;
    list_remove(&channel->timed_link);
    list_push_back(&channel->reactor->timed, &channel->timed_link);
    reactor_need_ticks(channel->reactor);
}

void channel_clear_timeout(struct channel *channel) {
    list_remove(&channel->timed_link);
}

size_t channel_read(struct channel *channel, char *into, size_t room) {
    ssize_t size = recv(channel->socket, into, room, 0);
    channel->is_read_dry = size < (ssize_t)room;
    if (size > 0)
        return (size_t)size;
    // A reset is reported once, maybe to a send, and reads as an orderly end after that.
    if (size == 0 && channel->input == INPUT_OPEN)
        channel->input = channel->has_send_failed ? INPUT_BROKEN : INPUT_ENDED;
    else if (size < 0 && errno != EAGAIN && errno != EINTR)
        channel->input = INPUT_BROKEN;
    return 0;
}

void channel_fail_send(struct channel *channel) {
    channel->has_send_failed = true;
    backlog_clear(&channel->backlog, channel->reactor);
    update_watch(channel);
    channel_wake(channel);
}

void channel_starve(struct channel *channel) {
    channel->lacks_memory = true;
    channel_fail_send(channel);
}

static ssize_t send_vector(int socket, const slice *parts, size_t count) {
    struct iovec vector[FLUSH_PARTS];
    ASSERT(count <= COUNT_OF(vector));
    for (size_t i = 0; i < count; i++)
        vector[i] = (struct iovec){(void *)parts[i].data, parts[i].size};
    return sendmsg(socket, &(struct msghdr){.msg_iov = vector, .msg_iovlen = count}, MSG_NOSIGNAL);
}

static size_t transmit(struct channel *channel, const slice *parts, size_t count) {
    size_t total = parts_size(parts, count);
    if (total == 0 || !channel->poll || channel->has_send_failed)
        return 0;
    char *joined = channel->reactor->gathered;
    ssize_t sent;
    if (count == 1)
        sent = send(channel->socket, parts->data, total, MSG_NOSIGNAL);
    else if (total <= WORTH_JOINING)
        sent = send(channel->socket, joined, parts_copy(parts, count, joined, total), MSG_NOSIGNAL);
    else
        sent = send_vector(channel->socket, parts, count);
    if (sent > 0)
        channel->sent_at = reactor_now(channel->reactor);
    else if (errno != EAGAIN && errno != EINTR)
        channel_fail_send(channel);
    return sent > 0 ? (size_t)sent : 0;
}

size_t channel_offer(struct channel *channel, const slice *parts, size_t count) {
    return channel_has_backlog(channel) ? 0 : transmit(channel, parts, count);
}

void channel_send(struct channel *channel, const slice *parts, size_t count, struct buffer *owned) {
    size_t sent = channel_offer(channel, parts, count);
    for (size_t i = 0; i < count && channel->poll && !channel->has_send_failed; i++) {
        slice rest = slice_skip(parts[i], sent);
        sent -= parts[i].size - rest.size;
        struct buffer *home = owned && parts[i].data == owned->data ? owned : NULL;
        if (rest.size && !backlog_add(&channel->backlog, channel->reactor, rest, home))
            channel_starve(channel);
    }
    if (owned)
        buffer_free(owned);
    update_watch(channel);
}

void channel_flush(struct channel *channel) {
    slice parts[FLUSH_PARTS];
    size_t count = backlog_peek(&channel->backlog, parts, COUNT_OF(parts));
    backlog_consume(&channel->backlog, channel->reactor, transmit(channel, parts, count));
    update_watch(channel);
}

static void set_option(int socket, int level, int name, int value) {
    setsockopt(socket, level, name, &value, sizeof value);
}

void socket_tune(int socket) {
    set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
    set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
    set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, PROBE_AFTER_SECONDS);
    set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, PROBE_EVERY_SECONDS);
    set_option(socket, IPPROTO_TCP, TCP_KEEPCNT, PROBES);
}

bool is_local_shortage(int error) {
    return error == EMFILE || error == ENFILE || error == ENOMEM || error == ENOBUFS;
}
