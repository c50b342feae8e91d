#include "cluster/connection.h"

// Twice what a store lets one subscriber fall behind by default.
#define MAX_REPLY_BYTES (64 * MIB)

enum {
    MAX_WORDS = 12
};

struct store_connection {
    uv_tcp_t socket;
    uv_connect_t dial;
    const struct store_connection_role *role;
    void *owner;
    redisReader *reader;
    size_t bytes_since_reply;
    char input[32 * KIB];
};

struct outgoing {
    uv_write_t request;
    char *command;
};

static bool is_open(const struct store_connection *connection) {
    return !uv_is_closing((const uv_handle_t *)&connection->socket);
}

static void report(struct store_connection *connection, const char *cause) {
    if (is_open(connection))
        connection->role->on_broken(connection->owner, cause);
}

static void report_status(struct store_connection *connection, int status) {
    report(connection, status == UV_EOF ? "it closed the connection" : uv_strerror(status));
}

static void lend_input(uv_handle_t *socket, size_t suggested, uv_buf_t *room) {
    (void)suggested;
    struct store_connection *connection = socket->data;
    *room = uv_buf_init(connection->input, sizeof connection->input);
}

// False if what came is not the protocol.
static bool deliver_replies(struct store_connection *connection) {
    while (is_open(connection)) {
        void *reply = NULL;
        if (redisReaderGetReply(connection->reader, &reply) != REDIS_OK)
            return false;
        if (!reply)
            break;
        connection->bytes_since_reply = 0;
        connection->role->on_reply(connection->owner, reply);
        freeReplyObject(reply);
    }
    return true;
}

static void on_read(uv_stream_t *socket, ssize_t size, const uv_buf_t *input) {
    struct store_connection *connection = socket->data;
    if (size < 0) {
        report_status(connection, (int)size);
        return;
    }
    connection->bytes_since_reply += (size_t)size;
    if (connection->bytes_since_reply > MAX_REPLY_BYTES)
        report(connection, "it sent a reply of over 64 MiB");
    else if (redisReaderFeed(connection->reader, input->base, (size_t)size) != REDIS_OK ||
             !deliver_replies(connection))
        report(connection, "it does not answer as Valkey or Redis does");
}

static void on_dialled(uv_connect_t *dial, int status) {
    struct store_connection *connection = CONTAINER_OF(dial, struct store_connection, dial);
    if (status == 0 && is_open(connection))
        status = uv_read_start((uv_stream_t *)&connection->socket, lend_input, on_read);
    if (status != 0)
        report_status(connection, status);
}

struct store_connection *store_connection_open(uv_loop_t *loop, const struct sockaddr *address,
                                               const struct store_connection_role *role,
                                               void *owner) {
    struct store_connection *connection = calloc(1, sizeof *connection);
    if (!connection || uv_tcp_init(loop, &connection->socket) != 0) {
        free(connection);
        return NULL;
    }
    connection->socket.data = connection;
    connection->role = role;
    connection->owner = owner;
    connection->reader = redisReaderCreate();
    if (!connection->reader || uv_tcp_nodelay(&connection->socket, true) != 0 ||
        uv_tcp_connect(&connection->dial, &connection->socket, address, on_dialled) != 0) {
        store_connection_close(connection);
        return NULL;
    }
    return connection;
}

static void outgoing_free(struct outgoing *outgoing) {
    redisFreeCommand(outgoing->command);
    free(outgoing);
}

static void on_written(uv_write_t *request, int status) {
    struct store_connection *connection = request->handle->data;
    outgoing_free(CONTAINER_OF(request, struct outgoing, request));
    if (status != 0)
        report_status(connection, status);
}

// The command's size, or a negative number.
static long long format(char **command, const slice *words, size_t count) {
    ASSERT(count <= MAX_WORDS);
    const char *texts[MAX_WORDS];
    size_t sizes[MAX_WORDS];
    for (size_t i = 0; i < count; i++) {
        texts[i] = words[i].size ? words[i].data : "";
        sizes[i] = words[i].size;
    }
    return redisFormatCommandArgv(command, (int)count, texts, sizes);
}

bool store_connection_send(struct store_connection *connection, const slice *words, size_t count) {
    struct outgoing *outgoing = calloc(1, sizeof *outgoing);
    if (!outgoing)
        return false;
    long long size = format(&outgoing->command, words, count);
    uv_buf_t bytes = uv_buf_init(outgoing->command, (unsigned)size);
    uv_stream_t *stream = (uv_stream_t *)&connection->socket;
    if (size > 0 && uv_write(&outgoing->request, stream, &bytes, 1, on_written) == 0)
        return true;
    outgoing_free(outgoing);
    return false;
}

static void on_closed(uv_handle_t *socket) {
    struct store_connection *connection = socket->data;
    if (connection->reader)
        redisReaderFree(connection->reader);
    free(connection);
}

void store_connection_close(struct store_connection *connection) {
    if (connection)
        uv_close((uv_handle_t *)&connection->socket, on_closed);
}
