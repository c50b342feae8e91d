// What an operator sees of a gateway and may do to it, as routes that attach from outside.
#pragma once

#include "gateway/routes.h"

struct admin {
    struct route_table routes;
};

// `admin` starts zeroed, does not move, and lasts until the gateway is freed.
void admin_open(struct admin *admin, struct gateway *gateway);
