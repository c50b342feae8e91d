// What the gateway tells its observers about attempts and requests. A record holds no secret and
// no text of a prompt or reply, and lasts only as long as the call that shows it.
#pragma once

#include "base/buffer.h"
#include "keylane/exits.h"
#include "providers/api.h"
#include "providers/verdict.h"

enum {
    REQUEST_ID_SIZE = sizeof "req_0123456789abcdef"
};

// One call to a provider.
struct attempt_record {
    uint32_t index; // the key's
    uint32_t pool;  // its pool's number
    uint64_t identity;
    char *model; // as sent
    enum kl_kind kind;
    bool abandoned; // the caller left or the gateway stopped; `kind` is then KL_OK
    char cause[KL_CAUSE_SIZE];
    int64_t started_ms; // after the request arrived
    int64_t duration_ms;
    int64_t first_output_ms; // after its own start; -1 if there was none
    struct usage usage;
    // Names under which later requests find this key; 0 for none. See gateway_bind_account.
    uint64_t bindings[2];
};

struct request_record {
    char id[REQUEST_ID_SIZE];
    enum api api;
    const char *model; // as the caller named it: their text
    uint64_t lease;    // 0 for none
    int64_t arrived_wall_ms;
    int64_t duration_ms;
    int64_t first_output_ms; // from arrival until the caller was sent output; -1 if never
    enum kl_exit exit;
    char label[KL_LABEL_SIZE];
    int status; // as sent; 0 if none was
    const struct attempt_record *attempts;
    size_t attempt_count;
};

// Appends "10008=overload,10009=ok".
void trail_append(struct buffer *out, const struct attempt_record *attempts, size_t count);
