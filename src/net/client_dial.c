// Opening a connection: addresses, TCP, the proxy's tunnel, TLS. One deadline covers them all.
#include "net/client_connection.h"

#include <errno.h>

static void fail(struct connection *connection, enum http_failure_kind kind,
                 const char *description) {
    call_fail(connection->call, kind, description);
}

static bool is_proxied(const struct connection *connection) {
    return connection->first_hop != connection->origin;
}

static uint64_t time_left(const struct connection *connection) {
    uint64_t now = reactor_now(connection->channel.reactor);
    return connection->dial_deadline - MIN(now, connection->dial_deadline);
}

static void begin_call(struct connection *connection) {
    call_begin(connection->call);
    // TLS may have read past the handshake, and then the socket will not announce those bytes.
    if (connection->tls && SSL_has_pending(connection->tls))
        channel_wake(&connection->channel);
}

static void continue_handshake(struct connection *connection) {
    const char *problem = NULL;
    if (tls_handshake(connection->tls, &connection->channel, &problem)) {
        heap_load_remove(&connection->channel.reactor->load, HANDSHAKE_BYTES);
        begin_call(connection);
    } else if (problem) {
        fail(connection, HTTP_FAILURE_TLS, problem);
    }
}

static void start_handshake(struct connection *connection) {
    struct origin *origin = connection->origin;
    connection->state = CONNECTION_HANDSHAKING;
    heap_load_add(&connection->channel.reactor->load, HANDSHAKE_BYTES);
    connection->tls = tls_new(connection->client->tls, &connection->channel);
    if (connection->tls && tls_expect_peer(connection->tls, origin->host, &origin->session))
        continue_handshake(connection);
    else
        fail(connection, HTTP_FAILURE_LOCAL, "out of memory");
}

static void continue_tunnel(struct connection *connection) {
    struct channel *channel = &connection->channel;
    struct message *reply = &connection->call->reply;
    char *place = channel->reactor->input;
    struct unparsed input = {place, channel_read(channel, place, REACTOR_INPUT_BYTES)};
    enum message_step step =
        message_read_head(reply, &input, DEFAULT_HEAD_BYTES, MAX_REPLY_HEADERS);
    if (step == MESSAGE_INCOMPLETE && channel->input == INPUT_OPEN)
        return;
    int status = step == MESSAGE_DONE ? reply->parser.status_code : 0;
    message_free_head(reply);
    if (status == 407 || status == 401)
        fail(connection, HTTP_FAILURE_PROXY, "proxy wants valid credentials");
    else if (status / 100 != 2 || input.size)
        fail(connection, HTTP_FAILURE_PROXY, "proxy refused the tunnel");
    else
        start_handshake(connection);
}

static void start_tunnel(struct connection *connection) {
    struct http_client *client = connection->client;
    if (connection->proxy_changes != client->proxy_changes) {
        // The new proxy's password is not for the old one.
        call_redial(connection->call);
        return;
    }
    SCOPED_BUFFER(request);
    proxy_append_request(&client->proxy, connection->origin->host, connection->origin->port,
                         &request);
    if (request.failed) {
        fail(connection, HTTP_FAILURE_LOCAL, "out of memory");
        return;
    }
    connection->state = CONNECTION_TUNNELING;
    message_begin(&connection->call->reply, HTTP_RESPONSE);
    channel_send(&connection->channel, &(slice){request.data, request.size}, 1, NULL);
}

static void note_connect_error(struct connection *connection, int error) {
    struct http_failure failure = {HTTP_FAILURE_CONNECT, uv_strerror(-error)};
    if (is_local_shortage(error))
        failure.kind = HTTP_FAILURE_LOCAL;
    else if (is_proxied(connection))
        failure = (struct http_failure){HTTP_FAILURE_PROXY, "proxy cannot be reached"};
    // That a family has no route here says less than whatever another address answered.
    bool is_telling = error != ENETUNREACH && error != EADDRNOTAVAIL && error != EAFNOSUPPORT;
    if (is_telling || !connection->dial_failure.description)
        connection->dial_failure = failure;
}

// Returns an errno.
static int start_connecting(struct connection *connection, const struct sockaddr *address) {
    int descriptor = socket(address->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (descriptor < 0)
        return errno;
    if (!channel_attach(&connection->channel, descriptor, CHANNEL_WRITABLE))
        return ENOMEM;
    socket_tune(descriptor);
    bool is_started =
        connect(descriptor, address, socket_address_size(address)) == 0 || errno == EINPROGRESS;
    return is_started ? 0 : errno;
}

static size_t current_address(const struct connection *connection) {
    return (connection->first_address + connection->addresses_tried - 1) %
           connection->first_hop->address_count;
}

// Each address gets a share of the time, so that a silent one leaves some for the others.
static void try_next_address(struct connection *connection) {
    enum {
        MOST_SHARES = 4 // of the time left, so that none is too short for a distant host
    };
    struct origin *hop = connection->first_hop;
    connection->state = CONNECTION_CONNECTING;
    while (connection->addresses_tried < hop->address_count && time_left(connection)) {
        size_t left = hop->address_count - connection->addresses_tried++;
        channel_detach(&connection->channel);
        int error = start_connecting(connection, &hop->addresses[current_address(connection)].any);
        if (error == 0) {
            channel_set_timeout(&connection->channel,
                                time_left(connection) / MIN(left, MOST_SHARES));
            return;
        }
        note_connect_error(connection, error);
    }
    if (!connection->dial_failure.description)
        note_connect_error(connection, ETIMEDOUT);
    hop->addresses_expire = 0; // the host may have moved
    fail(connection, connection->dial_failure.kind, connection->dial_failure.description);
}

static void finish_connecting(struct connection *connection) {
    int error = 0;
    getsockopt(connection->channel.socket, SOL_SOCKET, SO_ERROR, &error,
               &(socklen_t){sizeof error});
    if (error) {
        note_connect_error(connection, error);
        try_next_address(connection);
        return;
    }
    connection->first_hop->best_address = current_address(connection);
    channel_set_timeout(&connection->channel, time_left(connection));
    channel_want(&connection->channel, CHANNEL_READABLE);
    if (is_proxied(connection))
        start_tunnel(connection);
    else if (connection->origin->tls)
        start_handshake(connection);
    else
        begin_call(connection);
}

static void fail_lookup(struct connection *connection, int error) {
    if (is_local_shortage(-error) || error == UV_EAI_MEMORY)
        fail(connection, HTTP_FAILURE_LOCAL, uv_strerror(error));
    else if (is_proxied(connection))
        fail(connection, HTTP_FAILURE_PROXY, "proxy's name not found");
    else
        fail(connection, HTTP_FAILURE_DNS,
             error == UV_EAI_NONAME ? "host not found" : "name lookup failed");
}

static void continue_preparing(struct connection *connection) {
    struct http_client *client = connection->client;
    struct origin *hop = connection->first_hop;
    bool lacks_tls = connection->origin->tls && !client->tls;
    if (lacks_tls && client->is_loading_tls) {
        list_push_back(&client->waiting_for_tls, &connection->place.link);
    } else if (lacks_tls) {
        fail(connection, HTTP_FAILURE_LOCAL, "cannot load the trusted certificates");
    } else if (hop->address_count) {
        connection->first_address = hop->best_address;
        try_next_address(connection);
    } else if (hop->is_looking_up) {
        list_push_back(&hop->waiting, &connection->place.link);
    } else {
        fail_lookup(connection, hop->lookup_error);
    }
}

void dial_start(struct connection *connection) {
    struct http_client *client = connection->client;
    connection->dial_deadline = reactor_now(&client->reactor) + client->connect_ms;
    channel_set_timeout(&connection->channel, client->connect_ms);
    if (connection->origin->tls)
        client_load_tls(client);
    origin_refresh(connection->first_hop);
    channel_wake(&connection->channel); // it may fail, and the user's call has yet to return
}

void dial_on_event(struct connection *connection, int events) {
    if (connection->state == CONNECTION_PREPARING)
        continue_preparing(connection);
    else if (connection->state == CONNECTION_TUNNELING)
        continue_tunnel(connection);
    else if (connection->state == CONNECTION_HANDSHAKING)
        continue_handshake(connection);
    else if (events & CHANNEL_WRITABLE)
        finish_connecting(connection);
}

void dial_on_timeout(struct connection *connection) {
    if (connection->state == CONNECTION_PREPARING) {
        fail_lookup(connection, UV_ETIMEDOUT);
    } else if (connection->state == CONNECTION_TUNNELING) {
        fail(connection, HTTP_FAILURE_PROXY, "proxy timed out");
    } else if (connection->state == CONNECTION_HANDSHAKING) {
        fail(connection, HTTP_FAILURE_CONNECT, "TLS handshake timed out");
    } else {
        note_connect_error(connection, ETIMEDOUT);
        try_next_address(connection);
    }
}
