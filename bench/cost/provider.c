// An HTTPS provider that costs as little as it can, so that it leaves the processor to the proxy
// being measured. It prints its port, and answers requests with canned bytes, taking the replies
// in turn. If EVENT is not empty, each reply is a stream that never ends, and the open streams
// take turns to get that event.
#include "arguments.h"

#include "net/message.h"
#include "net/tls.h"

#define USAGE "usage: bench_provider PEM EVENT EVENTS_PER_MS REPLY..."

enum {
    MAX_REPLIES = 4,
    MAX_HEADERS = 100,
};

struct peer {
    struct channel channel;
    SSL *tls;
    struct message request;
    bool has_head;
    struct list stream_link;
};

static struct reactor reactor;
static SSL_CTX *tls_context;
static slice replies[MAX_REPLIES];
static size_t reply_count;
static size_t replies_sent;
static slice event;
static uint64_t events_per_ms;
static struct list streams;

static void say(struct peer *peer, slice text) {
    while (text.size && !peer->channel.has_send_failed)
        tls_write(peer->tls, &peer->channel, &text, 1);
}

static void take_request(struct peer *peer, struct unparsed input) {
    struct message *request = &peer->request;
    if (!peer->has_head)
        peer->has_head =
            message_read_head(request, &input, DEFAULT_HEAD_BYTES, MAX_HEADERS) == MESSAGE_DONE;
    slice body;
    if (!peer->has_head || message_read_body(request, &input, &body) != MESSAGE_DONE)
        return;
    peer->has_head = false;
    message_free_head(request);
    message_begin(request, HTTP_REQUEST);
    say(peer, replies[replies_sent++ % reply_count]);
    if (event.size)
        list_push_back(&streams, &peer->stream_link);
}

static void on_peer_event(struct channel *channel, int events) {
    (void)events;
    struct peer *peer = CONTAINER_OF(channel, struct peer, channel);
    size_t size = REACTOR_INPUT_BYTES;
    while (size == REACTOR_INPUT_BYTES) {
        size = tls_read(peer->tls, channel, reactor.input, REACTOR_INPUT_BYTES);
        if (size)
            take_request(peer, (struct unparsed){reactor.input, size});
    }
    if (channel->input != INPUT_OPEN) {
        list_remove(&peer->stream_link);
        channel_close(channel);
    }
}

static void free_peer(struct channel *channel) {
    struct peer *peer = CONTAINER_OF(channel, struct peer, channel);
    message_free_head(&peer->request);
    SSL_free(peer->tls);
    free(peer);
}

static void on_connection(struct channel *listener, int events) {
    static const struct channel_role role = {.on_event = on_peer_event, .on_free = free_peer};
    (void)events;
    for (int socket; (socket = accept4(listener->socket, NULL, NULL, SOCK_NONBLOCK)) >= 0;) {
        struct peer *peer = calloc(1, sizeof *peer);
        ASSERT(peer);
        channel_init(&peer->channel, &reactor, &role);
        list_init(&peer->stream_link);
        message_begin(&peer->request, HTTP_REQUEST);
        peer->tls = tls_new(tls_context, &peer->channel);
        ASSERT(peer->tls && channel_attach(&peer->channel, socket, CHANNEL_READABLE));
        SSL_set_accept_state(peer->tls);
    }
}

static void on_tick(uv_timer_t *timer) {
    (void)timer;
    for (uint64_t i = 0; i < events_per_ms && !list_is_empty(&streams); i++) {
        struct list *link = streams.next;
        list_remove(link);
        list_push_back(&streams, link);
        say(CONTAINER_OF(link, struct peer, stream_link), event);
    }
}

// One group and one cipher, so that every proxy does the same sums whatever it would prefer.
static void load_certificate(const char *path) {
    tls_context = SSL_CTX_new(TLS_server_method());
    if (!tls_context || !SSL_CTX_use_certificate_chain_file(tls_context, path) ||
        !SSL_CTX_use_PrivateKey_file(tls_context, path, SSL_FILETYPE_PEM) ||
        !SSL_CTX_set_min_proto_version(tls_context, TLS1_3_VERSION) ||
        !SSL_CTX_set1_groups_list(tls_context, "X25519") ||
        !SSL_CTX_set_ciphersuites(tls_context, "TLS_AES_128_GCM_SHA256"))
        errx(1, "cannot use the certificate in %s", path);
}

static void listen_on_loopback(void) {
    static const struct channel_role role = {.on_event = on_connection};
    static struct channel listener;
    struct sockaddr_in address;
    socklen_t size = sizeof address;
    uv_ip4_addr("127.0.0.1", 0, &address);
    int descriptor = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
    socket_tune(descriptor);
    channel_init(&listener, &reactor, &role);
    if (bind(descriptor, (struct sockaddr *)&address, size) || listen(descriptor, SOMAXCONN) ||
        getsockname(descriptor, (struct sockaddr *)&address, &size) ||
        !channel_attach(&listener, descriptor, CHANNEL_READABLE))
        err(1, "cannot listen");
    printf("%u\n", ntohs(address.sin_port));
    fflush(stdout);
}

int main(int count, char **arguments) {
    if (count < 5 || count > 4 + MAX_REPLIES)
        errx(2, USAGE);
    load_certificate(arguments[1]);
    event = file_argument(arguments[2]);
    events_per_ms = number_argument(arguments[3]);
    for (int i = 4; i < count; i++)
        replies[reply_count++] = file_argument(arguments[i]);
    list_init(&streams);
    ASSERT(reactor_init(&reactor, uv_default_loop(), NULL, UINT32_MAX));
    listen_on_loopback();
    static uv_timer_t tick;
    uv_timer_init(reactor.loop, &tick);
    if (event.size)
        uv_timer_start(&tick, on_tick, 1, 1);
    return uv_run(reactor.loop, UV_RUN_DEFAULT);
}
