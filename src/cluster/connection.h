// One TCP connection to the store: libuv moves the bytes, and hiredis writes and reads the
// protocol. Nothing here blocks, and nothing calls the owner back from inside a function.
#pragma once

#include "base/slice.h"

#include <hiredis/hiredis.h>
#include <uv.h>

struct store_connection;

struct store_connection_role {
    void (*on_reply)(void *owner, const redisReply *reply);
    // `cause` is a constant. The owner must close the connection.
    void (*on_broken)(void *owner, const char *cause);
};

// Commands may be sent at once. NULL if there is no memory, descriptor or route for it.
MUST_CHECK struct store_connection *store_connection_open(uv_loop_t *loop,
                                                          const struct sockaddr *address,
                                                          const struct store_connection_role *role,
                                                          void *owner);

// False if the command cannot be sent; the connection is then of no more use.
MUST_CHECK bool store_connection_send(struct store_connection *connection, const slice *words,
                                      size_t count);

// No callback follows, and the memory frees itself. Takes NULL.
void store_connection_close(struct store_connection *connection);
