// Writes the gateway's doings to the log: changes of state, failed requests, and on demand every
// request.
#pragma once

#include "gateway/gateway.h"

struct journal {
    struct observer observer;
    struct gateway *gateway;
};

void journal_attach(struct journal *journal, struct gateway *gateway);
