// The settings of a CONNECT proxy, and which hosts go around it.
#pragma once

#include "config/url.h"

// A zeroed one is no proxy.
struct proxy {
    char host[URL_HOST_CAPACITY];
    uint16_t port;
    struct buffer credentials; // a header line, or empty
    struct buffer bypass;
};

// Returns NULL, or a constant that completes "HTTPS_PROXY ...". Free `proxy` either way.
MUST_CHECK const char *proxy_parse(slice url, slice bypass, struct proxy *proxy);

void proxy_free(struct proxy *proxy);
bool proxy_equals(const struct proxy *a, const struct proxy *b);

// The bypass list is split at commas and spaces. An entry is "*", a domain (which covers its
// subdomains; a leading "." or "*." changes nothing), an address or a range such as 10.0.0.0/8.
// A domain or an address may be followed by ":port".
bool proxy_applies(const struct proxy *proxy, const char *host, uint16_t port);

void proxy_append_request(const struct proxy *proxy, const char *host, uint16_t port,
                          struct buffer *out);
