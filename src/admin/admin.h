// What an operator sees of a gateway and may do to it, as routes that attach from outside.
#pragma once

#include "gateway/leases.h"

struct admin;

// NULL when memory is out.
MUST_CHECK struct admin *admin_open(struct gateway *gateway, const struct persistence *persistence,
                                    const struct leases *leases);

// Close it after the gateway, and free it once the loop has run out. Both take NULL.
void admin_close(struct admin *admin);
void admin_free(struct admin *admin);
