// What the routes in admin.c's table get as their context.
#pragma once

#include "admin/activity.h"
#include "gateway/leases.h"
#include "gateway/routes.h"

struct admin {
    struct route_table routes;
    struct activity activity;
    const struct persistence *persistence;
    const struct leases *leases;
};
