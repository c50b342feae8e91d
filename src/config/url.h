// URLs and listen addresses, read strictly: what passes can be written into a request line or a
// Host header as it is, and means the same host to us as to anyone else.
//
// A parser returns NULL, or a constant that says what is wrong and completes a sentence such as
// "KEYLANE_BASE_URL ...". It never quotes the text, which may hold a password.
#pragma once

#include "base/buffer.h"

enum {
    URL_HOST_CAPACITY = 254, // the longest DNS name, and its NUL
    URL_MAX_SIZE = 2048,
};

enum url_scheme {
    URL_HTTP,
    URL_HTTPS,
    URL_REDIS,
    URL_REDISS,
};

// The slices borrow from the parsed text.
struct url {
    enum url_scheme scheme;
    char host[URL_HOST_CAPACITY]; // in lower case; an IPv6 address has no brackets
    uint16_t port;                // the scheme's own where none is written
    slice authority;              // host and port as written: the value of a Host header
    slice user;                   // still percent-encoded, like `password`; see url_decode
    slice password;
    slice target; // path and query as written; "/" where there is neither
    slice path;   // the part of `target` before any '?'
    slice query;  // with its '?'; empty where there is none
};

struct listen_address {
    char host[URL_HOST_CAPACITY]; // always an IPv4 or IPv6 address, without brackets
    uint16_t port;                // 0: any free port
};

MUST_CHECK const char *url_parse(slice text, struct url *url);

static inline bool url_uses_tls(const struct url *url) {
    return url->scheme == URL_HTTPS || url->scheme == URL_REDISS;
}

static inline bool url_is_http(const struct url *url) {
    return url->scheme == URL_HTTP || url->scheme == URL_HTTPS;
}

// Appends a user name or password with its %XX escapes undone.
void url_decode(slice encoded, struct buffer *out);

// Appends scheme, authority and path: the parts that hold no credential.
void url_append_public(const struct url *url, struct buffer *out);

// Appends "host:port", with brackets around an IPv6 address.
void url_append_host_port(const char *host, uint16_t port, struct buffer *out);

// Takes "127.0.0.1:8470", "[::1]:8470", "localhost:8470", "8470" (loopback) and ":8470" (every
// IPv4 interface).
MUST_CHECK const char *listen_address_parse(slice text, struct listen_address *address);

// True for an IPv4 or IPv6 address, as against a name.
bool host_is_address(const char *host);

// True for "localhost", 127.0.0.0/8 and ::1.
bool host_is_loopback(const char *host);

// The same for the value of a Host header, with or without a port. False if it is malformed.
bool authority_is_loopback(slice authority);
