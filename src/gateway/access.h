// Who may call what.
#pragma once

#include "gateway/gateway.h"

enum access {
    ACCESS_ANYONE,
    ACCESS_MODELS, // TOKEN, or a live lease's token
    ACCESS_CALLER, // TOKEN
    ACCESS_ADMIN,  // ADMIN_TOKEN where it is set, else TOKEN
};

#define LEASE_IS_OVER "This api_key belongs to a lease that has ended, or to none."

struct admittance {
    int status;         // 0 if admitted, else 401 or 403
    const char *reason; // if not
    uint64_t lease;     // whose token was shown, or 0
    bool lease_unknown; // refused only because no lease here has that token
};

struct admittance access_check(const struct gateway *gateway, enum access access,
                               struct headers headers);
