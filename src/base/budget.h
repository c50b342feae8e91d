// One count of all the bytes that are held for requests, so that a burst fails single requests
// rather than the process.
#pragma once

#include "base/common.h"

struct budget {
    size_t used;
    size_t limit;
};

MUST_CHECK static inline bool budget_take(struct budget *budget, size_t bytes) {
    if (budget->used > budget->limit || bytes > budget->limit - budget->used)
        return false;
    budget->used += bytes;
    return true;
}

static inline void budget_give(struct budget *budget, size_t bytes) {
    ASSERT(bytes <= budget->used);
    budget->used -= bytes;
}

// For bytes that are held already: moves a holder's `share` to `bytes`, even past the limit.
// Returns whether the budget still holds.
static inline bool budget_recount(struct budget *budget, size_t *share, size_t bytes) {
    budget_give(budget, *share);
    budget->used += bytes;
    *share = bytes;
    return budget->used <= budget->limit;
}
