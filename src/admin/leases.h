// The routes under /v1/leases, which a dispatcher calls.
#pragma once

#include "gateway/leases.h"
#include "gateway/routes.h"

// `table` must last until the gateway is closed.
void lease_routes_add(struct route_table *table, struct gateway *gateway, struct leases *leases);
