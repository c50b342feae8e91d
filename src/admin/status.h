// The routes that need no token. They give counts, and never a name, a URL or a problem's text.
#pragma once

#include "admin/census.h"
#include "gateway/routes.h"

void serve_health(const struct route_call *call);
void serve_readiness(const struct route_call *call);
void serve_status(const struct route_call *call);

// The members that /status shares with the fuller replies. `all` is the census of every pool.
void status_write_counts(struct buffer *out, const struct gateway *gateway,
                         const struct census *all);
