// Ties the store to the gateway: brings back what the last run knew, then observes, and hands the
// store what changes. Nothing here waits for the disk once the gateway serves.
#pragma once

#include "gateway/gateway.h"
#include "store/store.h"

struct persistence;

// Opens the state file, or a store in memory if there is none. A file that cannot be read or
// written is trouble, not failure. NULL, with a sentence in `error`, if another gateway has the
// file or a newer keylane wrote it.
MUST_CHECK struct persistence *persistence_open(struct gateway *gateway, struct buffer *error);

struct store *persistence_store(const struct persistence *persistence);

// As of the store's latest write. It takes no lock and no time.
const struct store_health *persistence_health(const struct persistence *persistence);

// Hands the store the totals that are still in memory, so that a query which follows sees them.
void persistence_save_totals(struct persistence *persistence);

// Whether the file has been read; and whether it can be written too, so a promise may rest on it.
bool persistence_has_recalled(const struct persistence *persistence);
bool persistence_is_sound(const struct persistence *persistence);

// Whoever keeps the leases saves them too, straight to the store.
struct lease_keeper {
    // `leases` are the file's, as struct recalled_lease. It comes at once if the file has been
    // read, and whenever one is opened later, which lacks the leases that are live by then.
    void (*on_recalled)(struct lease_keeper *keeper, const struct list *leases);
};

// With NULL it hears no more.
void persistence_set_lease_keeper(struct persistence *persistence, struct lease_keeper *keeper);

// Writes what is left and waits for that. Free it once the loop has run out. Both take NULL.
void persistence_close(struct persistence *persistence);
void persistence_free(struct persistence *persistence);
