// GET /admin/ledger and /admin/ledger/totals. The store's thread finds and writes each page, so the
// loop only reads the query and sends the result.
#pragma once

#include "gateway/persistence.h"
#include "gateway/routes.h"

// `table` must last until the gateway is closed.
void ledger_routes_add(struct route_table *table, struct gateway *gateway,
                       struct persistence *persistence);
