// A credential. The type is opaque and no logging function takes it, so every place where one is
// spent can be found by searching for secret_reveal.
#pragma once

#include "base/buffer.h"

struct secret;

// NULL when memory is out.
MUST_CHECK struct secret *secret_new(slice text);

// Wipes the bytes first. Takes NULL.
void secret_free(struct secret *secret);

slice secret_reveal(const struct secret *secret);

// The time taken tells nothing of how much of `guess` was right.
bool secret_matches(const struct secret *secret, slice guess);

// Appends `text` with each echo of the secret, plain or JSON-escaped, replaced by "[key]".
// Without a secret the text is appended as it is.
void secret_scrub(const struct secret *secret, slice text, struct buffer *out);
