#include "config/url.h"

#include <arpa/inet.h>
#include <ctype.h>

static const struct {
    const char *prefix;
    uint16_t port;
} SCHEMES[] = {
    [URL_HTTP] = {"http://", 80},
    [URL_HTTPS] = {"https://", 443},
    [URL_REDIS] = {"redis://", 6379},
    [URL_REDISS] = {"rediss://", 6379},
};

// The length of the longest start of `text` that holds none of `stops`.
static size_t span_before(slice text, const char *stops) {
    size_t size = 0;
    while (size < text.size && !strchr(stops, text.data[size]))
        size++;
    return size;
}

static bool opens_with_escape(slice text) {
    return text.size >= 3 && text.data[0] == '%' && isxdigit((unsigned char)text.data[1]) &&
           isxdigit((unsigned char)text.data[2]);
}

static const char *check_characters(slice text) {
    if (text.size > URL_MAX_SIZE)
        return "is longer than 2048 bytes";
    for (size_t i = 0; i < text.size; i++) {
        unsigned char c = text.data[i];
        if (c <= ' ' || c > '~')
            return "holds a space, a control character or one outside ASCII";
        if (strchr("\"<>\\`{}", c))
            return "holds a quote, a brace, an angle bracket or a backslash";
        if (c == '#')
            return "holds a '#'; write it as %23";
        if (c == '%' && !opens_with_escape(slice_skip(text, i)))
            return "holds a '%' without two hex digits; write it as %25";
    }
    return NULL;
}

// Resolvers read "127.1" and "0x7f000001" as addresses, so a name may not end in a number.
static bool ends_in_number(slice name) {
    slice label = {0};
    while (name.size)
        label = slice_cut(&name, '.');
    uint64_t number;
    return slice_to_u64(label, &number) || slice_starts_with(label, SLICE("0x"));
}

static bool is_host_name(const char *host) {
    return host[strspn(host, "abcdefghijklmnopqrstuvwxyz0123456789-_.")] == '\0' &&
           host[0] != '.' && !strstr(host, "..") && !ends_in_number(slice_of(host));
}

static const char *parse_host(slice text, char host[URL_HOST_CAPACITY]) {
    bool bracketed = slice_starts_with(text, SLICE("[")) && slice_ends_with(text, SLICE("]"));
    if (bracketed)
        text = slice_skip(slice_take(text, text.size - 1), 1);
    if (text.size == 0)
        return "has no host";
    if (text.size >= URL_HOST_CAPACITY || memchr(text.data, '\0', text.size))
        return "has a malformed host";
    for (size_t i = 0; i < text.size; i++)
        host[i] = ascii_lower(text.data[i]);
    host[text.size] = '\0';

    struct in6_addr address;
    if (bracketed)
        return inet_pton(AF_INET6, host, &address) == 1 ? NULL : "has a malformed IPv6 address";
    return inet_pton(AF_INET, host, &address) == 1 || is_host_name(host) ? NULL
                                                                         : "has a malformed host";
}

static const char *parse_port(slice text, uint16_t *port) {
    uint64_t number;
    if (!slice_to_u64(text, &number) || number > UINT16_MAX)
        return "has a port that is not a number up to 65535";
    *port = (uint16_t)number;
    return NULL;
}

// Leaves `port` alone where none is written.
static const char *parse_authority(slice text, char host[URL_HOST_CAPACITY], uint16_t *port) {
    size_t host_size = slice_starts_with(text, SLICE("[")) ? span_before(text, "]") : 0;
    host_size += span_before(slice_skip(text, host_size), ":");
    if (host_size == text.size)
        return parse_host(text, host);
    slice port_text = slice_skip(text, host_size + 1);
    if (slice_find(port_text, SLICE(":")) != NOT_FOUND)
        return "has too many colons; an IPv6 address goes in square brackets";
    const char *fault = parse_host(slice_take(text, host_size), host);
    return fault ? fault : parse_port(port_text, port);
}

static bool take_scheme(slice *text, struct url *url) {
    for (size_t i = 0; i < COUNT_OF(SCHEMES); i++) {
        slice prefix = slice_of(SCHEMES[i].prefix);
        if (slice_equals_nocase(slice_take(*text, prefix.size), prefix)) {
            url->scheme = (enum url_scheme)i;
            url->port = SCHEMES[i].port;
            *text = slice_skip(*text, prefix.size);
            return true;
        }
    }
    return false;
}

// The last '@' ends it, since people leave one in a password unescaped.
static void take_userinfo(slice *authority, struct url *url) {
    const char *at = memrchr(authority->data, '@', authority->size);
    if (!at)
        return;
    size_t size = (size_t)(at - authority->data);
    url->password = slice_take(*authority, size);
    url->user = slice_cut(&url->password, ':');
    *authority = slice_skip(*authority, size + 1);
}

const char *url_parse(slice text, struct url *url) {
    *url = (struct url){0};
    const char *fault = check_characters(text);
    if (fault)
        return fault;
    if (!take_scheme(&text, url))
        return "does not start with a known scheme, such as https://";

    url->authority = slice_take(text, span_before(text, "/?"));
    url->target =
        url->authority.size < text.size ? slice_skip(text, url->authority.size) : SLICE("/");
    url->path = slice_take(url->target, span_before(url->target, "?"));
    url->query = slice_skip(url->target, url->path.size);
    if (url->path.size == 0)
        return "needs a '/' before its '?'";

    take_userinfo(&url->authority, url);
    fault = parse_authority(url->authority, url->host, &url->port);
    return !fault && url->port == 0 ? "has port 0" : fault;
}

void url_decode(slice encoded, struct buffer *out) {
    while (encoded.size) {
        bool escaped = opens_with_escape(encoded);
        char byte = encoded.data[0];
        if (escaped)
            byte = (char)strtol((char[]){encoded.data[1], encoded.data[2], '\0'}, NULL, 16);
        buffer_append(out, (slice){&byte, 1});
        encoded = slice_skip(encoded, escaped ? 3 : 1);
    }
}

void url_append_public(const struct url *url, struct buffer *out) {
    buffer_append(out, slice_of(SCHEMES[url->scheme].prefix));
    buffer_append(out, url->authority);
    buffer_append(out, url->path);
}

void url_append_host_port(const char *host, uint16_t port, struct buffer *out) {
    buffer_printf(out, strchr(host, ':') ? "[%s]:%u" : "%s:%u", host, port);
}

const char *listen_address_parse(slice text, struct listen_address *address) {
    *address = (struct listen_address){.host = "127.0.0.1"};
    uint64_t number;
    if (slice_to_u64(text, &number))
        return parse_port(text, &address->port);
    if (slice_find(text, SLICE("://")) != NOT_FOUND)
        return "takes an address and a port, such as 127.0.0.1:8470, not a URL";
    if (slice_find(text, SLICE(":")) == NOT_FOUND || slice_ends_with(text, SLICE("]")))
        return "needs a port, as in 127.0.0.1:8470";
    if (text.data[0] == ':' && slice_to_u64(slice_skip(text, 1), &number)) {
        *address = (struct listen_address){.host = "0.0.0.0"};
        return parse_port(slice_skip(text, 1), &address->port);
    }

    const char *fault = parse_authority(text, address->host, &address->port);
    if (fault)
        return fault;
    if (strcmp(address->host, "localhost") == 0)
        snprintf(address->host, sizeof address->host, "127.0.0.1");
    return host_is_address(address->host) ? NULL : "needs an IP address, not a host name";
}

bool host_is_address(const char *host) {
    struct in6_addr address;
    return inet_pton(AF_INET, host, &address) == 1 || inet_pton(AF_INET6, host, &address) == 1;
}

bool host_is_loopback(const char *host) {
    unsigned char v4[4];
    struct in6_addr v6;
    if (inet_pton(AF_INET, host, v4) == 1)
        return v4[0] == 127;
    if (inet_pton(AF_INET6, host, &v6) == 1)
        return IN6_IS_ADDR_LOOPBACK(&v6) || (IN6_IS_ADDR_V4MAPPED(&v6) && v6.s6_addr[12] == 127);
    return strcmp(host, "localhost") == 0;
}

bool authority_is_loopback(slice authority) {
    char host[URL_HOST_CAPACITY];
    uint16_t port;
    return !parse_authority(authority, host, &port) && host_is_loopback(host);
}
