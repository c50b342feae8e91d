// What is wrong with the gateway itself, worded once for the dashboard and `keylane status`.
#pragma once

#include "gateway/gateway.h"
#include "store/health.h"

// Writes the member `warnings`: objects with a `topic` and a `message`, the gravest first.
void warnings_write(struct buffer *out, const struct gateway *gateway,
                    const struct store_health *store);
