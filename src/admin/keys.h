// The list of keys, and what an operator may do to one.
#pragma once

#include "gateway/routes.h"

void serve_keys(const struct route_call *call);

// The first wildcard of each is the key's index.
void serve_key(const struct route_call *call);
void serve_key_reset(const struct route_call *call);
void serve_key_disable(const struct route_call *call);
void serve_key_enable(const struct route_call *call);
