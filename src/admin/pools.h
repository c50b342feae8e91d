// The pools as an operator reads them: which keys are out, why, and until when.
#pragma once

#include "admin/census.h"

// Writes the member `pools`, and adds every key to `all`. Keys that are out for the same reason
// form one group. `with_grid` adds four numbers for each key, which is all that a cell shows: its
// state (as enum kl_key_state), calls over all gateways, lanes, and seconds of rest.
void pools_write(struct buffer *out, const struct gateway *gateway, bool with_grid,
                 struct census *all);
