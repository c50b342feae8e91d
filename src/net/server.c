// Listening, draining, and the states that a connection goes through.
#include "net/server_connection.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum {
    ACCEPTS_PER_TURN = 64,
    ACCEPT_RETRY_MS = 100,
    LISTEN_QUEUE = 16384,
    MAX_SURPLUS_CONNECTIONS = 256,
    // For a caller that is only to be refused, or has had its last reply.
    BRIEF_MS = 2000,
    // An idle connection may have a request on its way; a drain waits this long for it.
    DRAIN_GRACE_MS = 250,
};

static bool has_exchange(const struct caller *caller) {
    return caller->state == CALLER_SENDING_BODY || caller->state == CALLER_WAITING;
}

static void count_unfinished(struct caller *caller) {
    struct http_server *server = caller->server;
    // Late arrivals count only once they have asked, or a steady flow would hold a drain for ever.
    bool is_unfinished = caller->state < CALLER_LEAVING &&
                         (caller->state > CALLER_SENDING_HEAD || !caller->came_late);
    server->unfinished = server->unfinished - caller->is_unfinished + is_unfinished;
    caller->is_unfinished = is_unfinished;
    if (server->on_quiet && server->unfinished == 0)
        channel_wake(&server->listener);
}

// Zero for none.
static uint32_t state_timeout(const struct caller *caller) {
    const struct http_server_limits *limits = &caller->server->options.limits;
    bool is_brief = caller->is_surplus;
    switch (caller->state) {
    case CALLER_IDLE:
        return is_brief || caller->came_late ? BRIEF_MS : limits->idle_ms;
    case CALLER_SENDING_HEAD:
        return is_brief ? BRIEF_MS : limits->head_ms;
    case CALLER_SENDING_BODY:
        return limits->body_ms;
    case CALLER_RECEIVING:
        return limits->send_ms;
    case CALLER_LEAVING:
        return is_brief || !caller->has_unread_input ? BRIEF_MS : limits->head_ms;
    default:
        return 0;
    }
}

void caller_enter(struct caller *caller, enum caller_state state) {
    caller->state = state;
    count_unfinished(caller);
    uint32_t timeout = state_timeout(caller);
    if (timeout)
        channel_set_timeout(&caller->channel, timeout);
    else
        channel_clear_timeout(&caller->channel);
}

static void await_next_request(struct caller *caller) {
    channel_want(&caller->channel, CHANNEL_READABLE);
    if (caller->closes_after_reply) {
        shutdown(caller->channel.socket, SHUT_WR);
        caller_enter(caller, CALLER_LEAVING);
        return;
    }
    caller_enter(caller, CALLER_IDLE);
    if (caller->server->is_draining)
        channel_set_timeout(&caller->channel, DRAIN_GRACE_MS);
    if (caller->pipelined.size)
        channel_wake(&caller->channel);
}

static void forget_exchange(struct caller *caller) {
    http_exchange_release_request(&caller->exchange);
    caller->exchange = (struct http_exchange){0};
    buffer_free(&caller->stream_head);
    caller->is_streaming = false;
}

void caller_end_exchange(struct caller *caller) {
    forget_exchange(caller);
    if (channel_has_backlog(&caller->channel))
        caller_enter(caller, CALLER_RECEIVING);
    else
        await_next_request(caller);
}

void caller_drop(struct caller *caller) {
    if (caller->state == CALLER_CLOSED)
        return;
    struct http_server *server = caller->server;
    bool must_tell = has_exchange(caller) && caller->exchange.on_gone;
    channel_close(&caller->channel);
    caller_enter(caller, CALLER_CLOSED);
    server->connections--;
    if (!server->listener.wanted)
        channel_wake(&server->listener);
    if (must_tell)
        caller->exchange.on_gone(&caller->exchange);
    forget_exchange(caller);
}

static void on_backlog_sent(struct caller *caller) {
    if (caller->state == CALLER_RECEIVING) {
        await_next_request(caller);
    } else if (caller->state == CALLER_WAITING) {
        channel_clear_timeout(&caller->channel);
        if (caller->is_streaming && caller->exchange.on_drained)
            caller->exchange.on_drained(&caller->exchange);
    }
}

static void on_caller_event(struct channel *channel, int events) {
    struct caller *caller = CONTAINER_OF(channel, struct caller, channel);
    if (channel->has_send_failed || (events & CHANNEL_HANGUP)) {
        caller_drop(caller);
        return;
    }
    if (events & CHANNEL_WRITABLE)
        on_backlog_sent(caller);
    if ((events & CHANNEL_READABLE) && !channel->is_closed)
        caller_read(caller);
}

// A slow reader may have made room, though too little for the socket to report it.
static void check_reader(struct caller *caller) {
    struct channel *channel = &caller->channel;
    uint32_t limit = caller->server->options.limits.send_ms;
    channel_flush(channel);
    uint64_t silence = reactor_now(channel->reactor) - channel->sent_at;
    if (silence >= limit || channel->has_send_failed)
        caller_drop(caller);
    else if (channel_has_backlog(channel))
        channel_set_timeout(channel, limit - silence);
    else
        on_backlog_sent(caller);
}

static void on_caller_timeout(struct channel *channel) {
    struct caller *caller = CONTAINER_OF(channel, struct caller, channel);
    if (caller->state == CALLER_SENDING_HEAD)
        caller_refuse(caller, 408, "The request's head took too long to arrive");
    else if (caller->state == CALLER_SENDING_BODY)
        caller_refuse(caller, 408, "The request's body took too long to arrive");
    else if (caller->state == CALLER_WAITING || caller->state == CALLER_RECEIVING)
        check_reader(caller);
    else
        caller_drop(caller);
}

static void free_caller(struct channel *channel) {
    struct caller *caller = CONTAINER_OF(channel, struct caller, channel);
    caller_drop(caller); // if it was the server's end that closed it
    buffer_free(&caller->pipelined);
    free(caller);
}

static const struct channel_role caller_role = {on_caller_event, on_caller_timeout, free_caller,
                                                .typical_bytes = 2 * KIB};

static void admit(struct http_server *server, int socket) {
    struct caller *caller = calloc(1, sizeof *caller);
    if (!caller) {
        close(socket);
        return;
    }
    channel_init(&caller->channel, &server->reactor, &caller_role);
    caller->server = server;
    caller->is_surplus =
        ++server->connections > server->options.limits.connections || server->spare_descriptor < 0;
    caller->came_late = server->is_draining;
    caller_enter(caller, CALLER_IDLE);
    if (!channel_attach(&caller->channel, socket, CHANNEL_READABLE))
        caller_drop(caller);
}

// Returns a socket, or a negated errno.
static int accept_socket(struct http_server *server) {
    if (server->connections >= server->options.limits.connections + MAX_SURPLUS_CONNECTIONS)
        return -EMFILE;
    if (server->spare_descriptor < 0)
        server->spare_descriptor = eventfd(0, EFD_CLOEXEC);
    for (;;) {
        int socket = accept4(server->listener.socket, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (socket >= 0 || errno != EMFILE || server->spare_descriptor < 0)
            return socket >= 0 ? socket : -errno;
        close(server->spare_descriptor);
        server->spare_descriptor = -1;
    }
}

static void accept_callers(struct channel *listener) {
    struct http_server *server = CONTAINER_OF(listener, struct http_server, listener);
    int socket = 0;
    for (int i = 0; i < ACCEPTS_PER_TURN && (socket = accept_socket(server)) >= 0; i++)
        admit(server, socket);
    // A listener that cannot accept stays readable, and watching it would spin.
    bool must_pause = is_local_shortage(-socket);
    channel_want(listener, must_pause ? 0 : CHANNEL_READABLE);
    if (must_pause)
        channel_set_timeout(listener, ACCEPT_RETRY_MS);
}

static void on_listener_event(struct channel *listener, int events) {
    (void)events;
    struct http_server *server = CONTAINER_OF(listener, struct http_server, listener);
    accept_callers(listener);
    void (*on_quiet)(void *context) = server->on_quiet;
    if (on_quiet && server->unfinished == 0) {
        server->on_quiet = NULL;
        on_quiet(server->options.context);
    }
}

static void free_listener(struct channel *listener) {
    struct http_server *server = CONTAINER_OF(listener, struct http_server, listener);
    if (server->spare_descriptor >= 0)
        close(server->spare_descriptor);
}

static const struct channel_role listener_role = {on_listener_event, accept_callers, free_listener};

static void name_address(struct http_server *server, const struct sockaddr *address) {
    char host[INET6_ADDRSTRLEN] = "";
    uv_ip_name(address, host, sizeof host);
    union socket_address copy = {0};
    memcpy(&copy, address, socket_address_size(address));
    bool is_v6 = address->sa_family == AF_INET6;
    server->port = ntohs(is_v6 ? copy.v6.sin6_port : copy.v4.sin_port);
    snprintf(server->address, sizeof server->address, is_v6 ? "[%s]:%u" : "%s:%u", host,
             server->port);
}

// Returns an errno.
static int start_listening(struct http_server *server, const struct sockaddr *address) {
    name_address(server, address);
    int listener = socket(address->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (listener < 0)
        return errno;
    if (!channel_attach(&server->listener, listener, CHANNEL_READABLE))
        return ENOMEM;
    socket_tune(listener);
    setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    union socket_address bound = {0};
    socklen_t size = socket_address_size(address);
    if (bind(listener, address, size) != 0 || listen(listener, LISTEN_QUEUE) != 0 ||
        getsockname(listener, &bound.any, &size) != 0)
        return errno;
    name_address(server, &bound.any);
    server->spare_descriptor = eventfd(0, EFD_CLOEXEC);
    return 0;
}

static struct http_server_limits with_defaults(struct http_server_limits given) {
    return (struct http_server_limits){
        .head_bytes = given.head_bytes ? given.head_bytes : DEFAULT_HEAD_BYTES,
        .headers = given.headers ? given.headers : 128,
        .body_bytes = given.body_bytes ? given.body_bytes : 32 * MIB,
        .connections = given.connections ? given.connections : 16384,
        .head_ms = given.head_ms ? given.head_ms : 30 * 1000,
        .body_ms = given.body_ms ? given.body_ms : 60 * 1000,
        .idle_ms = given.idle_ms ? given.idle_ms : 15 * 60 * 1000,
        .send_ms = given.send_ms ? given.send_ms : 120 * 1000,
    };
}

struct http_server *http_server_new(uv_loop_t *loop, const struct http_server_options *options,
                                    struct buffer *error) {
    struct http_server_limits limits = with_defaults(options->limits);
    uint32_t shortest =
        MIN(MIN(limits.head_ms, limits.body_ms), MIN(limits.idle_ms, limits.send_ms));
    struct http_server *server = calloc(1, sizeof *server);
    if (!server || !reactor_init(&server->reactor, loop, options->budget, shortest)) {
        free(server);
        buffer_append(error, SLICE("cannot listen: out of memory"));
        return NULL;
    }
    server->options = *options;
    server->options.limits = limits;
    server->spare_descriptor = -1;
    channel_init(&server->listener, &server->reactor, &listener_role);
    int failure = start_listening(server, options->address);
    if (failure == 0)
        return server;
    buffer_printf(error, "cannot listen on %s: %s", server->address, uv_strerror(-failure));
    http_server_free(server);
    return NULL;
}

const char *http_server_address(const struct http_server *server) {
    return server->address;
}

uint16_t http_server_port(const struct http_server *server) {
    return server->port;
}

size_t http_server_connections(const struct http_server *server) {
    return server->connections;
}

void http_server_drain(struct http_server *server, void (*on_quiet)(void *context)) {
    server->is_draining = true;
    server->on_quiet = on_quiet;
    channel_wake(&server->listener);
    LIST_EACH (link, &server->reactor.open) {
        struct channel *channel = CONTAINER_OF(link, struct channel, link);
        if (channel == &server->listener)
            continue;
        struct caller *caller = CONTAINER_OF(channel, struct caller, channel);
        if (caller->state == CALLER_IDLE)
            channel_set_timeout(channel, DRAIN_GRACE_MS);
    }
}

static void free_server(struct reactor *reactor) {
    free(CONTAINER_OF(reactor, struct http_server, reactor));
}

void http_server_free(struct http_server *server) {
    if (server)
        reactor_close(&server->reactor, free_server);
}
