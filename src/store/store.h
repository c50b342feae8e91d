// SQLite on a thread of its own. Everything here is called on the loop, and calls back on it.
//
// Writes are queued, and committed in order and in groups, each group with one sync. When a commit
// fails the store is in trouble: it keeps the writes, and tries again every second.
//
// What is stored is in state.h and ledger.h.
#pragma once

#include "base/buffer.h"
#include "base/list.h"
#include "store/database.h"

#include <uv.h>

enum {
    STORE_WRITE_DELAY_MS = 200, // the longest that a write waits for others to join it
};

struct store;

struct ledger_bounds {
    int64_t age_ms;
    int64_t bytes;
};

struct store_options {
    const char *path; // absolute; NULL keeps everything in memory
    struct ledger_bounds bounds;
    // The file has been opened late or anew. It may know things that the gateway does not, and
    // lack things that were written before.
    void (*on_reopened)(void *context);
    void *context;
};

// Waits for the first try at the file. NULL, with a sentence in `error`, if another gateway has it
// or a newer keylane wrote it; any other failure is trouble.
MUST_CHECK struct store *store_open(uv_loop_t *loop, const struct store_options *options,
                                    struct buffer *error);

void store_set_bounds(struct store *store, struct ledger_bounds bounds);
const struct store_health *store_health(const struct store *store);

static inline bool store_is_troubled(const struct store *store) {
    return store_health(store)->trouble[0] != '\0';
}

// Blocks until all that is queued has been tried and called back. For the start, and for tests.
void store_finish_work(struct store *store);

// Does the same, then ends the thread. The loop frees the store at its next turn. Takes NULL.
void store_close(struct store *store);

// ---- Writing ----

enum urgency {
    WRITE_ROUTINE,
    WRITE_PROMISED, // a reply depends on it, so it has room in the queue that others do not
};

// Copies the values; `sql` must be a constant. False if the queue is full or memory is out.
bool store_write(struct store *store, enum urgency urgency, const char *sql, struct values values);

// Counts rows that were refused, and that nobody will offer again.
void store_count_dropped(struct store *store, uint64_t rows);

// ---- Waiting ----

// Embed it. It is the store's until `on_done`, which comes exactly once, and never from inside the
// call that handed it over.
struct store_job {
    // Runs on the store's thread, after all earlier writes have been tried. Without it, the job
    // only waits for those.
    void (*read)(struct store_job *job, struct database *database);
    // `done`: the read worked or, for a job without one, all earlier writes are on disk.
    void (*on_done)(struct store_job *job, bool done);

    // The store's own.
    struct list link;
    bool done;
};

// False, and no callback, if too many reads wait already.
MUST_CHECK bool store_submit(struct store *store, struct store_job *job);
