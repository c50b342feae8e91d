// The routes that need no token. They give counts, and never a name, a URL or a problem's text.
#pragma once

#include "gateway/routes.h"

void serve_health(const struct route_call *call);
void serve_readiness(const struct route_call *call);
void serve_status(const struct route_call *call);
