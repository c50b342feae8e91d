#include "admin/ledger.h"

#include "admin/ledger_parameters.h"
#include "base/json.h"
#include "gateway/replies.h"

// It outlives its exchange if the caller leaves.
struct lookup {
    struct ledger_query query;
    struct buffer texts;
    struct buffer page;
    struct persistence *persistence;
    struct http_exchange *exchange; // NULL once the caller has left
};

static void lookup_free(struct lookup *lookup) {
    buffer_free(&lookup->texts);
    buffer_free(&lookup->page);
    free(lookup);
}

static void reply_with_page(struct lookup *lookup) {
    struct buffer *page = &lookup->page;
    json_close(page, ']');
    if (lookup->query.has_more) {
        json_open(page, MEMBER("next"), '"');
        ledger_cursor_append(page, lookup->query.cursor);
        json_close(page, '"');
    } else {
        json_nothing(page, MEMBER("next"));
    }
    json_text(page, MEMBER("trouble"), persistence_health(lookup->persistence)->trouble);
    json_close(page, '}');
    reply_with_json(lookup->exchange, 200, page);
}

static void reply_with_trouble(const struct lookup *lookup) {
    const char *trouble = persistence_health(lookup->persistence)->trouble;
    SCOPED_BUFFER(message);
    buffer_printf(&message, "The ledger cannot be read (%s).", *trouble ? trouble : "it is busy");
    reply_with_error(lookup->exchange,
                     (struct own_error){503, "state_unavailable", buffer_slice(&message)}, 5,
                     SLICE(""));
}

static void on_done(struct store_job *job, bool done) {
    struct lookup *lookup = CONTAINER_OF(job, struct lookup, query.job);
    if (lookup->exchange && done)
        reply_with_page(lookup);
    else if (lookup->exchange)
        reply_with_trouble(lookup);
    lookup_free(lookup);
}

static void on_gone(struct http_exchange *exchange) {
    struct lookup *lookup = exchange->user;
    lookup->exchange = NULL;
}

static void begin(struct lookup *lookup, bool for_totals) {
    json_open(&lookup->page, ELEMENT, '{');
    json_open(&lookup->page, for_totals ? MEMBER("totals") : MEMBER("rows"), '[');
    if (for_totals)
        persistence_save_totals(lookup->persistence);
    lookup->exchange->user = lookup;
    lookup->exchange->on_gone = on_gone;
    struct store_job *job = &lookup->query.job;
    *job = (struct store_job){for_totals ? ledger_read_totals : ledger_read_rows, on_done};
    if (!store_submit(persistence_store(lookup->persistence), job))
        on_done(job, false);
}

static void serve(const struct route_call *route, bool for_totals) {
    struct lookup *lookup = malloc(sizeof *lookup);
    if (!lookup) {
        reply_with_json(route->exchange, 503, &(struct buffer){.failed = true});
        return;
    }
    *lookup = (struct lookup){.query = ledger_query_for(&lookup->page),
                              .persistence = route->context,
                              .exchange = route->exchange};
    SCOPED_BUFFER(error);
    if (ledger_parameters_read(route->exchange->query, for_totals, clock_wall_ms(), &lookup->query,
                               &lookup->texts, &error)) {
        begin(lookup, for_totals);
        return;
    }
    reply_with_mistake(route->exchange, 400, kl_exit_name(KL_EXIT_REQUEST_REJECTED), "%.*s",
                       SLICE_ARGS(buffer_slice(&error)));
    lookup_free(lookup);
}

static void serve_rows(const struct route_call *route) {
    serve(route, false);
}

static void serve_totals(const struct route_call *route) {
    serve(route, true);
}

void ledger_routes_add(struct route_table *table, struct gateway *gateway,
                       struct persistence *persistence) {
    static const struct route ROUTES[] = {
        {"GET", "/admin/ledger", ACCESS_ADMIN, serve_rows},
        {"GET", "/admin/ledger/totals", ACCESS_ADMIN, serve_totals},
    };
    *table =
        (struct route_table){.routes = ROUTES, .count = COUNT_OF(ROUTES), .context = persistence};
    gateway_add_routes(gateway, table);
}
