// Which key issued a response, so that a request that refers to it goes to the same account.
// The table is bounded: the oldest names give way.
#pragma once

#include "base/common.h"

struct accounts;

// NULL when memory is out. Free it with free().
MUST_CHECK struct accounts *accounts_new(void);

// A name of 0 is never bound.
void accounts_bind(struct accounts *accounts, uint64_t name, uint64_t identity);

// The key's identity, or 0.
uint64_t accounts_find(const struct accounts *accounts, uint64_t name);
