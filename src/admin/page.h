// Serves the dashboard's files, which hold no data and so need no token.
#pragma once

#include "gateway/routes.h"

void serve_page(const struct route_call *call);

// The wildcard is the file's name.
void serve_asset(const struct route_call *call);
