#include "admin/page.h"

#include "base/embedded.h"
#include "gateway/replies.h"

extern const struct embedded_file DASHBOARD_FILES[]; // see cmake/Web.cmake

// The page can disable keys and holds a token: it runs only its own files, talks only to the
// gateway, and cannot be framed.
#define PAGE_LINES                                                                                 \
    "content-security-policy: default-src 'none'; script-src 'self'; style-src 'self'; "           \
    "img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; "                    \
    "frame-ancestors 'none'\r\n"                                                                   \
    "x-frame-options: DENY\r\n"                                                                    \
    "x-content-type-options: nosniff\r\n"                                                          \
    "referrer-policy: same-origin\r\n"                                                             \
    "cache-control: no-cache\r\n"

static const char *content_type(slice name) {
    static const char *const TYPES[][2] = {
        {".html", "text/html"},
        {".css", "text/css"},
        {".js", "text/javascript"},
        {".svg", "image/svg+xml"},
    };
    for (size_t i = 0; i < COUNT_OF(TYPES); i++)
        if (slice_ends_with(name, slice_of(TYPES[i][0])))
            return TYPES[i][1];
    return "text/plain";
}

static void reply_with_asset(struct http_exchange *exchange, slice name) {
    slice bytes = embedded_find(DASHBOARD_FILES, name);
    if (!bytes.data) {
        reply_with_mistake(exchange, 404, "not_found", "The dashboard has no such file.");
        return;
    }
    char lines[sizeof PAGE_LINES + 64];
    snprintf(lines, sizeof lines, "content-type: %s; charset=utf-8\r\n" PAGE_LINES,
             content_type(name));
    http_reply(exchange, 200, slice_of(lines), bytes);
}

void serve_page(const struct route_call *call) {
    reply_with_asset(call->exchange, SLICE("index.html"));
}

void serve_asset(const struct route_call *call) {
    reply_with_asset(call->exchange, call->wildcards[0]);
}
