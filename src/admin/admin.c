#include "admin/admin.h"

#include "admin/keys.h"
#include "admin/status.h"

static const struct route ROUTES[] = {
    {"GET", "/healthz", ACCESS_ANYONE, serve_health},
    {"GET", "/readyz", ACCESS_ANYONE, serve_readiness},
    {"GET", "/status", ACCESS_ANYONE, serve_status},
    {"GET", "/admin/keys", ACCESS_ADMIN, serve_keys},
    {"GET", "/admin/keys/*", ACCESS_ADMIN, serve_key},
    {"POST", "/admin/keys/*/reset", ACCESS_ADMIN, serve_key_reset},
    {"POST", "/admin/keys/*/disable", ACCESS_ADMIN, serve_key_disable},
    {"POST", "/admin/keys/*/enable", ACCESS_ADMIN, serve_key_enable},
};

void admin_open(struct admin *admin, struct gateway *gateway) {
    admin->routes =
        (struct route_table){.routes = ROUTES, .count = COUNT_OF(ROUTES), .context = admin};
    gateway_add_routes(gateway, &admin->routes);
}
