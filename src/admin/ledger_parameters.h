// Reads the query string of a ledger route.
#pragma once

#include "store/ledger.h"

// Sets the filters and bounds of `query`, whose texts then lie in `texts`. A parameter that is
// unknown, repeated or unreadable is a mistake, since ignoring it would give the wrong rows: then
// it returns false and appends a sentence to `error`.
MUST_CHECK bool ledger_parameters_read(slice parameters, bool for_totals, int64_t wall_ms,
                                       struct ledger_query *query, struct buffer *texts,
                                       struct buffer *error);

// For the command line: NULL if that parameter takes this text, the empty string if the route has
// no such parameter, else what it takes instead.
const char *ledger_parameter_fault(const char *name, slice text, bool for_totals);

// As the `cursor` parameter takes it.
void ledger_cursor_append(struct buffer *out, struct ledger_cursor cursor);
