// A gateway with everything attached that its settings ask for: what `serve` and the demo run.
#pragma once

#include "admin/admin.h"
#include "gateway/leases.h"
#include "gateway/routes.h"
#include "gateway/sharing.h"

struct service {
    struct gateway gateway;
    struct persistence *persistence;
    struct leases *leases;
    struct sharing *sharing; // NULL for a gateway that stands alone
    struct route_table lease_routes;
    struct route_table ledger_routes;
    struct admin *admin;
};

// Once in a process that is going to hold many connections.
void service_prepare_process(void);

// Listens at once. On failure it appends a sentence to `error`; the service must be closed and
// freed all the same. `service` starts zeroed, and does not move.
MUST_CHECK bool service_open(struct service *service, uv_loop_t *loop, const struct config *config,
                             struct buffer *error);

// Ends every request and closes every part. Free it once the loop has run out.
void service_close(struct service *service);
void service_free(struct service *service);
