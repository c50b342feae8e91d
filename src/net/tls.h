// TLS over a channel. OpenSSL reads the socket through the channel, and its records are collected
// so that many leave in one system call.
#pragma once

#include "net/channel.h"

#include <openssl/ssl.h>

// A client context that demands a valid certificate. `trusted` is a PEM file, or NULL for the
// system's store. It reads files and takes tens of milliseconds, so call it off the loop.
// NULL on failure.
MUST_CHECK SSL_CTX *tls_context_new(const char *trusted);

// NULL when memory is out. The channel must outlast the result.
MUST_CHECK SSL *tls_new(SSL_CTX *context, struct channel *channel);

// Sets the name that the certificate must bear. `session` is the place where sessions with this
// origin are kept: one that is there is resumed, and newer ones replace it.
MUST_CHECK bool tls_expect_peer(SSL *tls, const char *host, SSL_SESSION **session);

// Goes on with the handshake, and returns true when it is complete. If it failed, sets `problem`.
bool tls_handshake(SSL *tls, struct channel *channel, const char **problem);

// As channel_read. When `room` is filled, more may wait that the socket will not announce.
size_t tls_read(SSL *tls, struct channel *channel, char *into, size_t room);

// Encrypts and sends a batch from the start of `parts`, and drops it from them. What the socket
// does not take of the batch becomes the channel's backlog.
void tls_write(SSL *tls, struct channel *channel, slice *parts, size_t count);
