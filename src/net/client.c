// The client's connections and their pools. A pool is a stack: the warmest connection is used
// again, and those that a burst left behind expire.
#include "net/client_connection.h"

enum {
    DEFAULT_CONNECT_MS = 10 * 1000,
    // Below the 60 s after which common load balancers close an idle connection.
    DEFAULT_IDLE_MS = 50 * 1000,
    // Idle connections past this many for one origin last a tenth as long.
    LASTING_IDLE_CONNECTIONS = 64,
};

size_t connection_read(struct connection *connection, char *into, size_t room) {
    return connection->tls ? tls_read(connection->tls, &connection->channel, into, room)
                           : channel_read(&connection->channel, into, room);
}

static void leave_place(struct connection *connection) {
    if (connection->state == CONNECTION_IDLE && !list_is_empty(&connection->place.link))
        connection->origin->idle_count--;
    list_remove(&connection->place.link);
}

static void part_from_call(struct connection *connection) {
    if (connection->call)
        connection->call->connection = NULL;
    connection->call = NULL;
}

void connection_close(struct connection *connection) {
    part_from_call(connection);
    leave_place(connection);
    channel_close(&connection->channel);
}

void connection_keep(struct connection *connection) {
    struct http_client *client = connection->client;
    struct origin *origin = connection->origin;
    if (connection->proxy_changes != client->proxy_changes) {
        connection_close(connection);
        return;
    }
    part_from_call(connection);
    connection->state = CONNECTION_IDLE;
    list_push_front(&origin->idle, &connection->place.link);
    bool is_lasting = ++origin->idle_count <= LASTING_IDLE_CONNECTIONS;
    channel_set_timeout(&connection->channel, client->idle_ms / (is_lasting ? 1 : 10));
    channel_want(&connection->channel, CHANNEL_READABLE);
}

// TLS may have a ticket for us; anything else on an idle connection is its end.
static void check_idle(struct connection *connection) {
    char byte;
    if (connection_read(connection, &byte, 1) || connection->channel.input != INPUT_OPEN ||
        connection->channel.has_send_failed)
        connection_close(connection);
}

static void on_connection_event(struct channel *channel, int events) {
    struct connection *connection = CONTAINER_OF(channel, struct connection, channel);
    if (connection->state == CONNECTION_BUSY)
        call_on_event(connection->call, events);
    else if (connection->state == CONNECTION_IDLE)
        check_idle(connection);
    else
        dial_on_event(connection, events);
}

static void on_connection_timeout(struct channel *channel) {
    struct connection *connection = CONTAINER_OF(channel, struct connection, channel);
    if (connection->state == CONNECTION_IDLE)
        connection_close(connection);
    else
        dial_on_timeout(connection);
}

static void free_connection(struct channel *channel) {
    struct connection *connection = CONTAINER_OF(channel, struct connection, channel);
    if (connection->call) // it was the client's end that closed it
        call_free(connection->call);
    leave_place(connection);
    if (connection->state == CONNECTION_HANDSHAKING)
        heap_load_remove(&channel->reactor->load, HANDSHAKE_BYTES);
    SSL_free(connection->tls);
    connection->origin->users--;
    connection->first_hop->users--;
    free(connection);
}

static const struct channel_role connection_role = {on_connection_event, on_connection_timeout,
                                                    free_connection, .typical_bytes = 20 * KIB};

static struct origin *find_first_hop(struct http_client *client, struct origin *origin) {
    const struct proxy *proxy = &client->proxy;
    if (!origin->tls || !proxy_applies(proxy, origin->host, origin->port))
        return origin;
    return origin_get(&client->origins, &client->reactor,
                      (struct http_origin){.host = slice_of(proxy->host), .port = proxy->port});
}

struct connection *connection_new(struct http_client *client, struct origin *origin) {
    origin->users++; // first, or finding the proxy could forget it
    struct origin *first_hop = find_first_hop(client, origin);
    struct connection *connection = first_hop ? calloc(1, sizeof *connection) : NULL;
    if (!connection) {
        origin->users--;
        return NULL;
    }
    first_hop->users++;
    channel_init(&connection->channel, &client->reactor, &connection_role);
    connection->client = client;
    connection->origin = origin;
    connection->first_hop = first_hop;
    connection->proxy_changes = client->proxy_changes;
    connection->place.channel = &connection->channel;
    list_init(&connection->place.link);
    dial_start(connection);
    return connection;
}

struct connection *connection_take(struct http_client *client, struct http_origin wanted) {
    struct origin *origin = origin_get(&client->origins, &client->reactor, wanted);
    if (!origin)
        return NULL;
    if (list_is_empty(&origin->idle))
        return connection_new(client, origin);
    struct connection *connection = CONTAINER_OF(origin->idle.next, struct connection, place.link);
    leave_place(connection);
    connection->is_reused = true;
    return connection;
}

static void load_tls(uv_work_t *work) {
    struct http_client *client = CONTAINER_OF(work, struct http_client, tls_loading);
    client->loaded_tls = tls_context_new(client->trusted);
    OPENSSL_thread_stop(); // the pool's threads outlive OpenSSL's own clean-up
}

static void on_tls_loaded(uv_work_t *work, int status) {
    (void)status;
    struct http_client *client = CONTAINER_OF(work, struct http_client, tls_loading);
    client->tls = client->loaded_tls;
    client->is_loading_tls = false;
    waiters_wake(&client->waiting_for_tls);
    reactor_release(&client->reactor);
}

void client_load_tls(struct http_client *client) {
    if (client->tls || client->is_loading_tls)
        return;
    client->is_loading_tls = true;
    reactor_hold(&client->reactor);
    uv_queue_work(client->reactor.loop, &client->tls_loading, load_tls, on_tls_loaded);
}

const char *http_client_set_proxy(struct http_client *client, slice url, slice bypass) {
    struct proxy proxy;
    const char *problem = proxy_parse(url, bypass, &proxy);
    if (problem || proxy_equals(&proxy, &client->proxy)) {
        proxy_free(&proxy);
        return problem;
    }
    proxy_free(&client->proxy);
    client->proxy = proxy;
    client->proxy_changes++;
    LIST_EACH (link, &client->origins) {
        LIST_EACH (idle, &CONTAINER_OF(link, struct origin, link)->idle)
            connection_close(CONTAINER_OF(idle, struct connection, place.link));
    }
    return NULL;
}

static void free_client(struct reactor *reactor) {
    struct http_client *client = CONTAINER_OF(reactor, struct http_client, reactor);
    origins_free(&client->origins);
    proxy_free(&client->proxy);
    SSL_CTX_free(client->tls);
    free(client->trusted);
    free(client);
}

struct http_client *http_client_new(uv_loop_t *loop, const struct http_client_options *options) {
    struct http_client_options given = options ? *options : (struct http_client_options){0};
    struct http_client *client = calloc(1, sizeof *client);
    if (!client)
        return NULL;
    client->connect_ms = given.connect_ms ? given.connect_ms : DEFAULT_CONNECT_MS;
    client->idle_ms = given.idle_ms ? given.idle_ms : DEFAULT_IDLE_MS;
    client->trusted = given.trusted ? strdup(given.trusted) : NULL;
    list_init(&client->origins);
    list_init(&client->waiting_for_tls);
    if ((client->trusted || !given.trusted) &&
        reactor_init(&client->reactor, loop, NULL, MIN(client->connect_ms, client->idle_ms)))
        return client;
    free_client(&client->reactor);
    return NULL;
}

void http_client_free(struct http_client *client) {
    if (!client)
        return;
    origins_cancel_lookups(&client->origins);
    reactor_close(&client->reactor, free_client);
}
