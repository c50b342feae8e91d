#include "admin/admin.h"

#include "admin/context.h"
#include "admin/keys.h"
#include "admin/metrics.h"
#include "admin/overview.h"
#include "admin/page.h"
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
    {"GET", "/admin/overview", ACCESS_ADMIN, serve_overview},
    {"GET", "/admin/dashboard/*", ACCESS_ADMIN, serve_dashboard_data},
    {"GET", "/metrics", ACCESS_ADMIN, serve_metrics},
    {"GET", "/", ACCESS_ANYONE, serve_page},
    {"GET", "/assets/*", ACCESS_ANYONE, serve_asset},
};

struct admin *admin_open(struct gateway *gateway, const struct persistence *persistence,
                         const struct leases *leases) {
    struct admin *admin = calloc(1, sizeof *admin);
    if (!admin)
        return NULL;
    admin->persistence = persistence;
    admin->leases = leases;
    activity_open(&admin->activity, gateway);
    admin->routes =
        (struct route_table){.routes = ROUTES, .count = COUNT_OF(ROUTES), .context = admin};
    gateway_add_routes(gateway, &admin->routes);
    return admin;
}

void admin_close(struct admin *admin) {
    if (admin)
        activity_close(&admin->activity);
}

void admin_free(struct admin *admin) {
    free(admin);
}
