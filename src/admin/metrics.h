// Prometheus text. A label's value is a pool's number or one of our own words, never a key, a
// model or a caller's text, so the series are bounded by the pools and need no escaping.
#pragma once

#include "gateway/routes.h"

void serve_metrics(const struct route_call *call);
