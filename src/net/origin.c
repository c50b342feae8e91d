#include "net/origin.h"

#include "net/header_lines.h"

enum {
    MAX_ORIGINS = 256, // beyond this, unused ones are forgotten
    ADDRESS_LIFETIME_MS = 30 * 1000,
    FAILED_LOOKUP_PAUSE_MS = 1000,
};

void waiters_wake(struct list *waiters) {
    LIST_EACH (link, waiters) {
        list_remove(link);
        channel_wake(CONTAINER_OF(link, struct waiter, link)->channel);
    }
}

static void origin_free(struct origin *origin) {
    list_remove(&origin->link);
    SSL_SESSION_free(origin->session);
    buffer_free(&origin->host_line);
    free(origin);
}

static void write_host_line(struct origin *origin) {
    SCOPED_BUFFER(authority);
    url_append_host_port(origin->host, origin->port, &authority);
    if (!authority.failed && origin->port == (origin->tls ? 443 : 80))
        authority.size -= strlen(origin->tls ? ":443" : ":80");
    header_append(&origin->host_line, SLICE("host"), buffer_slice(&authority));
    origin->host_line.failed |= authority.failed;
}

static struct origin *origin_add(struct list *origins, struct reactor *reactor,
                                 struct http_origin wanted) {
    struct origin *origin = calloc(1, sizeof *origin);
    if (!origin)
        return NULL;
    origin->reactor = reactor;
    origin->tls = wanted.tls;
    origin->port = wanted.port;
    snprintf(origin->host, sizeof origin->host, "%.*s", SLICE_ARGS(wanted.host));
    origin->name = slice_of(origin->host);
    list_init(&origin->idle);
    list_init(&origin->waiting);
    list_push_front(origins, &origin->link);
    write_host_line(origin);
    if (!origin->host_line.failed)
        return origin;
    origin_free(origin);
    return NULL;
}

static void forget_unused(struct list *origins) {
    LIST_EACH (link, origins) {
        struct origin *origin = CONTAINER_OF(link, struct origin, link);
        if (origin->users == 0)
            origin_free(origin);
    }
}

struct origin *origin_get(struct list *origins, struct reactor *reactor,
                          struct http_origin wanted) {
    size_t count = 0;
    LIST_EACH (link, origins) {
        struct origin *origin = CONTAINER_OF(link, struct origin, link);
        if (origin->port == wanted.port && origin->tls == wanted.tls &&
            slice_equals(origin->name, wanted.host))
            return origin;
        count++;
    }
    if (count >= MAX_ORIGINS)
        forget_unused(origins);
    return origin_add(origins, reactor, wanted);
}

// The next result of the given family, from `*cursor` on; NULL after the last.
static const struct addrinfo *next_of_family(const struct addrinfo **cursor, int family) {
    while (*cursor) {
        const struct addrinfo *result = *cursor;
        *cursor = result->ai_next;
        if (result->ai_family == family)
            return result;
    }
    return NULL;
}

// The families take turns, so that one with no route costs a single try.
static void keep_addresses(struct origin *origin, const struct addrinfo *results) {
    int families[] = {results->ai_family, results->ai_family == AF_INET ? AF_INET6 : AF_INET};
    const struct addrinfo *cursors[] = {results, results};
    union socket_address best = origin->addresses[origin->best_address];
    origin->address_count = origin->best_address = 0;
    for (size_t turn = 0; (cursors[0] || cursors[1]) && origin->address_count < MAX_ADDRESSES;
         turn ^= 1) {
        const struct addrinfo *result = next_of_family(&cursors[turn], families[turn]);
        if (!result)
            continue;
        if (memcmp(&best, result->ai_addr, result->ai_addrlen) == 0)
            origin->best_address = origin->address_count;
        memcpy(&origin->addresses[origin->address_count++], result->ai_addr, result->ai_addrlen);
    }
}

static void on_looked_up(uv_getaddrinfo_t *lookup, int status, struct addrinfo *results) {
    struct origin *origin = CONTAINER_OF(lookup, struct origin, lookup);
    if (status == 0)
        keep_addresses(origin, results);
    uv_freeaddrinfo(results);
    origin->lookup_error = status;
    origin->addresses_expire =
        reactor_now(origin->reactor) + (status ? FAILED_LOOKUP_PAUSE_MS : ADDRESS_LIFETIME_MS);
    origin->is_looking_up = false;
    origin->users--;
    waiters_wake(&origin->waiting);
    reactor_release(origin->reactor);
}

void origin_refresh(struct origin *origin) {
    bool is_fresh =
        origin->address_count && reactor_now(origin->reactor) < origin->addresses_expire;
    if (is_fresh || origin->is_looking_up)
        return;
    char port[sizeof "65535"];
    snprintf(port, sizeof port, "%u", origin->port);
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    origin->lookup_error = uv_getaddrinfo(origin->reactor->loop, &origin->lookup, on_looked_up,
                                          origin->host, port, &hints);
    if (origin->lookup_error)
        return;
    origin->is_looking_up = true;
    origin->users++;
    reactor_hold(origin->reactor);
}

void origins_cancel_lookups(struct list *origins) {
    LIST_EACH (link, origins) {
        struct origin *origin = CONTAINER_OF(link, struct origin, link);
        if (origin->is_looking_up)
            uv_cancel((uv_req_t *)&origin->lookup);
    }
}

void origins_free(struct list *origins) {
    LIST_EACH (link, origins)
        origin_free(CONTAINER_OF(link, struct origin, link));
}
