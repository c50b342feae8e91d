// What a request asks, found in one pass over its body. Nothing is built or allocated.
//
// The grammar of the top level is checked, and below it that strings end and brackets balance, at
// most 512 deep. The spelling of the rest is left to the provider.
#pragma once

#include "base/headers.h"
#include "providers/api.h"

enum {
    REQUEST_MAX_FIELDS = 1024, // at the top level
    REQUEST_MAX_MODEL = 256,   // bytes of a model's name
};

struct request_scan {
    // To send another model, replace `model_size` bytes at `model_offset` by `model_prefix`, the
    // name as a JSON string, and `model_suffix`. The two are empty where the body has a `model`.
    size_t model_offset;
    size_t model_size;
    slice model_prefix;
    slice model_suffix;
    char model[REQUEST_MAX_MODEL + 1]; // decoded, with no control characters; "" if absent or null

    bool stream;

    // Responses only. The request refers to something that only one account holds: an earlier
    // response, a stored conversation or item, or encrypted reasoning.
    bool bound_to_account;
    // `previous_response_id`, as a reply reader's `response_name` gave it; 0 for none.
    uint64_t previous_response;

    // The same for each call of one conversation; 0 when the request is part of none.
    uint64_t conversation;
};

// NULL when all is well; else why the body is refused, as a constant sentence for a 400.
MUST_CHECK const char *request_scan(struct request_scan *scan, enum api api, struct headers headers,
                                    slice body);
