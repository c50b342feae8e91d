// The signs by which an error means something other than its status says.
#pragma once

#include "keylane/rules.h"
#include "providers/clues.h"
#include "providers/profile.h"

// A sign holds when all that it states does; what it leaves at zero does not matter.
struct sign {
    enum kl_kind kind;
    unsigned providers; // a bit for each
    unsigned statuses;  // a bit for each of a few
    const char *name;   // a whole code, type or reason, in any case; after a '*', part of one
    const char *phrase; // in lower case, as has_phrase takes it
    int zai_code;
    int minimax_code;
    unsigned mark;
    bool wait_misleads; // the reply's wait is not the time until the limit resets
};

extern const struct sign signs[];
extern const size_t sign_count;

// The first that holds, or NULL. `status` is 0 for an error that came with none.
const struct sign *sign_find(enum provider provider, int status, const struct clues *clues);

// For an error inside a 200: the status that it names, or that its type stands for; else 0.
int status_implied_by(const struct clues *clues);
