// Replies that are the gateway's own. Each finishes the exchange.
#pragma once

#include "gateway/gateway.h"
#include "providers/envelope.h"

#define NO_RETRY_LINE "x-should-retry: false\r\n"

// Takes the memory of `body`. If that ran out while it was written, the reply is a 503.
void reply_with_json(struct http_exchange *exchange, int status, struct buffer *body);

// An error in the envelope of the API that was called. `retry_after` is in seconds; with 0 the
// caller is told not to retry. `lines` are further header lines, and may be empty.
void reply_with_error(struct http_exchange *exchange, struct own_error error, int retry_after,
                      slice lines);

// The same for a caller's mistake, with a formatted message.
PRINTF_LIKE(4)
void reply_with_mistake(struct http_exchange *exchange, int status, const char *code,
                        const char *format, ...);

// Appends the sentences of the settings' problems, each after a space, for a `lanes_busy` reply.
void append_problems(struct buffer *out, const struct config *config);
