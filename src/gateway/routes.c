// A call is checked twice: at its head, so that a stranger's body is never held, and again when it
// is whole, since a lease may have ended or the tokens changed meanwhile.
#include "gateway/routes.h"

#include "gateway/models.h"
#include "gateway/replies.h"
#include "gateway/request.h"
#include "keylane/leases.h"
#include "net/header_lines.h"

// Stands for all the model calls; api_from_path knows their paths.
static const struct route MODEL_CALL = {"POST", NULL, ACCESS_MODELS, NULL};

static const struct route OWN_ROUTES[] = {
    {"GET", "/v1/models", ACCESS_MODELS, models_serve},
    {"GET", "/models", ACCESS_MODELS, models_serve},
};

struct destination {
    const struct route *route; // NULL if no path matches; it may be for another method
    bool method_fits;
    enum api api; // of a model call
    struct route_call call;
};

void gateway_add_routes(struct gateway *gateway, struct route_table *table) {
    list_push_back(&gateway->route_tables, &table->link);
}

static bool path_matches(slice pattern, slice path, slice *wildcards) {
    while (pattern.size && path.size) {
        slice wanted = slice_cut(&pattern, '/');
        slice segment = slice_cut(&path, '/');
        if (slice_equals(wanted, SLICE("*")) && segment.size)
            *wildcards++ = segment;
        else if (!slice_equals(wanted, segment))
            return false;
    }
    return pattern.size == 0 && path.size == 0;
}

static void consider(struct destination *found, const struct route *route, void *context) {
    slice method = found->call.exchange->method;
    found->route = route;
    found->call.context = context;
    found->method_fits = slice_equals(slice_equals(method, SLICE("HEAD")) ? SLICE("GET") : method,
                                      slice_of(route->method));
}

static void search(struct destination *found, const struct route_table *table) {
    for (size_t i = 0; i < table->count && !found->method_fits; i++)
        if (path_matches(slice_of(table->routes[i].path), found->call.exchange->path,
                         found->call.wildcards))
            consider(found, &table->routes[i], table->context);
}

static struct destination destination_of(struct gateway *gateway, struct http_exchange *exchange) {
    struct destination found = {.call = {.gateway = gateway, .exchange = exchange}};
    if (api_from_path(exchange->path, &found.api)) {
        consider(&found, &MODEL_CALL, NULL);
        return found;
    }
    search(&found, &(struct route_table){.routes = OWN_ROUTES, .count = COUNT_OF(OWN_ROUTES)});
    LIST_EACH (link, &gateway->route_tables)
        search(&found, CONTAINER_OF(link, struct route_table, link));
    return found;
}

static void reject(struct http_exchange *exchange, int status, const char *reason, slice lines) {
    struct own_error error = {status, kl_exit_name(KL_EXIT_REQUEST_REJECTED), slice_of(reason)};
    reply_with_error(exchange, error, 0, lines);
}

static void reject_stranger(struct http_exchange *exchange, struct admittance admittance) {
    reject(exchange, admittance.status, admittance.reason,
           admittance.status == 401 ? SLICE("www-authenticate: Bearer\r\n") : SLICE(""));
}

static bool body_is_too_large(const struct destination *to) {
    const struct http_exchange *exchange = to->call.exchange;
    if (to->route == &MODEL_CALL)
        return false;
    uint64_t size = 0;
    if (slice_to_u64(headers_find(exchange->headers, SLICE("content-length")), &size))
        return size > ROUTE_MAX_BODY;
    // A chunked body shows its size only when it is whole, so an open route takes none.
    bool is_chunked = headers_find(exchange->headers, SLICE("transfer-encoding")).data;
    return exchange->body.size > ROUTE_MAX_BODY ||
           (is_chunked && to->route->access == ACCESS_ANYONE);
}

// Answers a call that no route takes, and returns whether it did.
static bool turn_away(const struct destination *to) {
    struct http_exchange *exchange = to->call.exchange;
    if (!to->route) {
        reject(exchange, 404,
               "No such route. Model calls go to /v1/chat/completions, /v1/completions, "
               "/v1/embeddings, /v1/messages and /v1/responses.",
               SLICE(""));
    } else if (!to->method_fits) {
        SCOPED_BUFFER(allow);
        header_append(&allow, SLICE("allow"), slice_of(to->route->method));
        reject(exchange, 405, "This route takes another method; see the Allow header.",
               buffer_slice(&allow));
    } else if (body_is_too_large(to)) {
        reject(exchange, 413, "This route takes a body of at most 64 KiB.", SLICE(""));
    } else {
        return false;
    }
    return true;
}

// Another gateway may have granted the lease a moment ago.
static bool may_be_news(const struct gateway *gateway, struct admittance admittance) {
    return admittance.lease_unknown && gateway->arbiter;
}

void routes_on_head(void *context, struct http_exchange *exchange) {
    struct destination to = destination_of(context, exchange);
    enum access access = to.method_fits ? to.route->access : ACCESS_ANYONE;
    struct admittance admittance = access_check(context, access, exchange->headers);
    if (admittance.status && !may_be_news(context, admittance))
        reject_stranger(exchange, admittance);
    else
        turn_away(&to);
}

// A model call renews its lease as it enters the scheduler. Any other call does so here.
static void serve_route(const struct destination *to, uint64_t lease) {
    struct gateway *gateway = to->call.gateway;
    if (lease) {
        kl_lease_renew(gateway->scheduler, lease, gateway_now(gateway));
        gateway_settle(gateway);
    }
    to->route->serve(&to->call);
}

static void hand_over(const struct destination *to, struct admittance admittance) {
    if (admittance.status)
        reject_stranger(to->call.exchange, admittance);
    else if (to->route == &MODEL_CALL)
        request_begin(to->call.gateway, to->call.exchange, to->api, admittance.lease);
    else
        serve_route(to, admittance.lease);
}

// A call that waits until the cluster's news of leases has been heard.
struct parked {
    struct catch_up catch_up;
    struct destination to;
};

static void on_parked_gone(struct http_exchange *exchange) {
    struct parked *parked = exchange->user;
    list_remove(&parked->catch_up.link);
    free(parked);
}

static void on_caught_up(struct catch_up *catch_up) {
    struct parked *parked = CONTAINER_OF(catch_up, struct parked, catch_up);
    struct destination to = parked->to;
    free(parked);
    to.call.exchange->on_gone = NULL;
    hand_over(&to, access_check(to.call.gateway, to.route->access, to.call.exchange->headers));
}

static bool park(const struct destination *to) {
    struct parked *parked = malloc(sizeof *parked);
    if (!parked)
        return false;
    *parked = (struct parked){.catch_up.on_done = on_caught_up, .to = *to};
    list_init(&parked->catch_up.link);
    to->call.exchange->user = parked;
    to->call.exchange->on_gone = on_parked_gone;
    struct arbiter *arbiter = to->call.gateway->arbiter;
    arbiter->catch_up(arbiter, &parked->catch_up);
    return true;
}

void routes_on_request(void *context, struct http_exchange *exchange) {
    struct destination to = destination_of(context, exchange);
    if (turn_away(&to))
        return;
    struct admittance admittance = access_check(context, to.route->access, exchange->headers);
    if (!(may_be_news(context, admittance) && park(&to)))
        hand_over(&to, admittance);
}

void routes_on_refusal(void *context, struct http_exchange *exchange, int status,
                       const char *reason) {
    struct destination to = destination_of(context, exchange);
    struct admittance admittance = access_check(context, ACCESS_MODELS, exchange->headers);
    // Only a known caller's trouble is counted, so that a stranger cannot fill the log or ledger.
    if (to.route == &MODEL_CALL && admittance.status == 0)
        request_refuse(context, exchange, to.api, admittance.lease, status, reason);
    else if (status == 503)
        reply_with_error(
            exchange, (struct own_error){503, kl_exit_name(KL_EXIT_LANES_BUSY), slice_of(reason)},
            1, SLICE(""));
    else
        reject(exchange, status, reason, SLICE(""));
}
