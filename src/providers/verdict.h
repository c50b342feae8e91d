// What one call to a provider came to.
#pragma once

#include "base/slice.h"
#include "keylane/rules.h"
#include "providers/rate_limits.h"

enum {
    VERDICT_CAUSE_SIZE = 48
};

struct verdict {
    enum kl_kind kind;

    // How long the provider says to wait, or until its quota resets: above 0, at most 400 days,
    // and for the scheduler to cap. Else UNSTATED.
    int64_t wait_ms;

    // As "zai code 1305", "http 503" or "stream cut". Made of our own words and of numbers, so it
    // holds no reply text and no credential.
    char cause[VERDICT_CAUSE_SIZE];

    // `auth` from the status alone; the request may be what is forbidden.
    bool unexplained_403;

    // `model` from a 404 that may be about the URL alone, so that another API still has the model.
    bool maybe_wrong_route;

    // `context` or `request`, but said by the finish reason of an answer that is whole: the window
    // filled up, or a filter stopped it. The reply is delivered as it came, with no error added,
    // since it tells the truth itself and any key would end it the same way.
    bool is_answer;

    // For the other `context` and `request` verdicts: what to show the caller, once the key is
    // scrubbed from it. After an error status these are the provider's status and body. For an
    // error inside a 200 they are a 4xx, and the provider's words in the called API's envelope.
    // The slices last as long as the reader and the body that it judged.
    int status;
    slice body;
    slice message; // the words alone, for a caller who can only be sent an event
};

// Tokens, as the provider counted them; 0 where it did not say.
struct usage {
    uint64_t input; // the cached ones included, in every dialect
    uint64_t cached;
    uint64_t output;
};
