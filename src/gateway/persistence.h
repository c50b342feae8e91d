// Ties the store to the gateway: brings back what the last run knew, then observes, and hands the
// store what changes. Nothing here waits for the disk once the gateway serves.
#pragma once

#include "gateway/gateway.h"
#include "store/health.h"

struct persistence;
struct store;

// Opens the state file, or a store in memory if there is none. A file that cannot be read or
// written is trouble, not failure. NULL, with a sentence in `error`, if another gateway has the
// file or a newer keylane wrote it.
MUST_CHECK struct persistence *persistence_open(struct gateway *gateway, struct buffer *error);

struct store *persistence_store(const struct persistence *persistence);

// As of the store's latest write. It takes no lock and no time.
const struct store_health *persistence_health(const struct persistence *persistence);

// Writes what is left and waits for that. Free it once the loop has run out. Both take NULL.
void persistence_close(struct persistence *persistence);
void persistence_free(struct persistence *persistence);
