// The store's thread. It and the loop pass one batch back and forth, and whoever has the batch owns
// all of it, so nothing else is locked.
#pragma once

#include "store/file.h"
#include "store/store.h"

// One queued statement. The bytes of its values follow them, in the same allocation.
struct queued_write {
    struct list link;
    size_t size; // of the allocation
    const char *sql;
    size_t value_count;
    struct value values[];
};

struct batch {
    // From the loop.
    struct list writes; // those that are left afterwards were not stored
    struct list jobs;
    struct ledger_bounds bounds;
    bool wants_upkeep; // afterwards: whether more is to be done
    bool is_last;      // the thread closes the file and ends

    // From the thread.
    bool opened;
    bool tried_commit;
    size_t stored_size; // of the writes that are gone
    enum failure failure;
    char trouble[STORE_TROUBLE_SIZE];
    int64_t database_bytes;
};

struct worker {
    struct batch batch;
    uv_async_t *on_finished; // sent after each batch
    uv_sem_t started;
    uv_sem_t finished;
    pthread_t thread;
    struct state_file file;
    int64_t keys_pruned_at;
};

// `worker` starts zeroed, and `path` must last as long as it.
MUST_CHECK bool worker_start(struct worker *worker, const char *path, uv_async_t *on_finished);

// Hands the batch to the thread.
void worker_give(struct worker *worker);

// Takes it back. False if it is not finished and `wait` is false.
bool worker_take(struct worker *worker, bool wait);

// The loop must have the batch.
void worker_stop(struct worker *worker);

void queued_writes_free(struct list *writes);
