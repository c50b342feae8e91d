// Words a gateway's overview for a terminal: whether requests are being lost, then the pools, the
// keys that are out, and what else is wrong.
#pragma once

#include "cli/remote.h"

// `overview` is the reply of /admin/overview. Colours are those that standard output takes.
void status_report(const json_t *overview, struct buffer *out);
