// All that an operator asks first, in one reply, so that its parts are of the same moment.
#pragma once

#include "gateway/routes.h"

// For `keylane status` and for scripts.
void serve_overview(const struct route_call *call);

// The same, with each key's cell, a range of history (the wildcard), trails and leases.
void serve_dashboard_data(const struct route_call *call);
