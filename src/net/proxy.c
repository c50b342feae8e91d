#include "net/proxy.h"

#include "net/header_lines.h"

#include <arpa/inet.h>
#include <openssl/evp.h>

static void append_credentials(const struct url *url, struct buffer *line) {
    SCOPED_BUFFER(pair);
    url_decode(url->user, &pair);
    buffer_append(&pair, SLICE(":"));
    url_decode(url->password, &pair);
    SCOPED_BUFFER(encoded);
    if (pair.failed || !buffer_reserve(&encoded, (pair.size + 2) / 3 * 4 + 1)) {
        line->failed = true;
        return;
    }
    encoded.size = (size_t)EVP_EncodeBlock((unsigned char *)encoded.data,
                                           (unsigned char *)pair.data, (int)pair.size);
    header_append_prefixed(line, SLICE("proxy-authorization"), SLICE("Basic "),
                           buffer_slice(&encoded));
}

const char *proxy_parse(slice url, slice bypass, struct proxy *proxy) {
    static const char no_memory[] = "cannot be read: out of memory";
    *proxy = (struct proxy){0};
    if (url.size == 0)
        return NULL;
    SCOPED_BUFFER(text);
    if (slice_find(url, SLICE("://")) == NOT_FOUND)
        buffer_append(&text, SLICE("http://"));
    buffer_append(&text, url);
    struct url parsed;
    const char *problem = text.failed ? no_memory : url_parse(buffer_slice(&text), &parsed);
    if (problem)
        return problem;
    if (parsed.scheme != URL_HTTP)
        return "must begin with http://";
    memcpy(proxy->host, parsed.host, sizeof proxy->host);
    proxy->port = parsed.port;
    if (parsed.user.size || parsed.password.size)
        append_credentials(&parsed, &proxy->credentials);
    buffer_append(&proxy->bypass, bypass);
    for (size_t i = 0; i < proxy->bypass.size; i++) {
        char c = proxy->bypass.data[i];
        proxy->bypass.data[i] = (char)(c == ' ' || c == '\t' ? ',' : ascii_lower(c));
    }
    return proxy->credentials.failed || proxy->bypass.failed ? no_memory : NULL;
}

void proxy_free(struct proxy *proxy) {
    if (proxy->credentials.data)
        explicit_bzero(proxy->credentials.data, proxy->credentials.size);
    buffer_free(&proxy->credentials);
    buffer_free(&proxy->bypass);
}

bool proxy_equals(const struct proxy *a, const struct proxy *b) {
    return strcmp(a->host, b->host) == 0 && a->port == b->port &&
           slice_equals(buffer_slice(&a->credentials), buffer_slice(&b->credentials)) &&
           slice_equals(buffer_slice(&a->bypass), buffer_slice(&b->bypass));
}

// Returns the address's size in bits, or 0 if the text is none.
static size_t read_address(slice text, unsigned char bytes[16]) {
    char terminated[INET6_ADDRSTRLEN + 1];
    snprintf(terminated, sizeof terminated, "%.*s", SLICE_ARGS(text));
    if (inet_pton(AF_INET, terminated, bytes) == 1)
        return 32;
    return inet_pton(AF_INET6, terminated, bytes) == 1 ? 128 : 0;
}

static bool range_covers(slice range, slice host) {
    unsigned char start[16];
    unsigned char address[16];
    size_t size = read_address(slice_cut(&range, '/'), start);
    uint64_t bits = size;
    if (size == 0 || read_address(host, address) != size ||
        (range.size && !slice_to_u64(range, &bits)) || bits > size)
        return false;
    for (size_t bit = 0; bit < bits; bit++)
        if ((start[bit / 8] ^ address[bit / 8]) & (0x80 >> bit % 8))
            return false;
    return true;
}

static bool domain_covers(slice domain, slice host) {
    while (slice_starts_with(domain, SLICE("*")) || slice_starts_with(domain, SLICE(".")))
        domain = slice_skip(domain, 1);
    return domain.size && slice_ends_with(host, domain) &&
           (host.size == domain.size || host.data[host.size - domain.size - 1] == '.');
}

// Returns the entry's host, and leaves its port, if any, in `entry`.
static slice cut_host(slice *entry) {
    slice whole = *entry;
    if (slice_starts_with(whole, SLICE("["))) {
        slice host = slice_skip(slice_cut(entry, ']'), 1);
        *entry = slice_skip(*entry, 1);
        return host;
    }
    slice host = slice_cut(entry, ':');
    if (slice_find(*entry, SLICE(":")) == NOT_FOUND)
        return host;
    *entry = (slice){0}; // a bare IPv6 address
    return whole;
}

static bool entry_covers(slice entry, const char *host, uint16_t port) {
    if (slice_equals(entry, SLICE("*")))
        return true;
    slice name = cut_host(&entry);
    uint64_t only_port = port;
    if ((entry.size && !slice_to_u64(entry, &only_port)) || only_port != port)
        return false;
    return (host_is_address(host) ? range_covers : domain_covers)(name, slice_of(host));
}

bool proxy_applies(const struct proxy *proxy, const char *host, uint16_t port) {
    bool applies = !host_is_loopback(host);
    for (slice rest = buffer_slice(&proxy->bypass); rest.size;) {
        slice entry = slice_cut(&rest, ',');
        if (slice_equals(entry, SLICE("<-loopback>")))
            applies = true;
        else if (entry_covers(entry, host, port))
            return false;
    }
    return applies && proxy->host[0];
}

void proxy_append_request(const struct proxy *proxy, const char *host, uint16_t port,
                          struct buffer *out) {
    buffer_append(out, SLICE("CONNECT "));
    url_append_host_port(host, port, out);
    buffer_append(out, SLICE(" HTTP/1.1\r\nhost: "));
    url_append_host_port(host, port, out);
    buffer_append(out, SLICE("\r\n"));
    buffer_append(out, buffer_slice(&proxy->credentials));
    buffer_append(out, SLICE("\r\n"));
}
