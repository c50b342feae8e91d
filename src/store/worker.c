#include "store/worker.h"

#include "base/clock.h"
#include "store/upkeep.h"

#include <signal.h>

void queued_writes_free(struct list *writes) {
    LIST_EACH (link, writes)
        free(CONTAINER_OF(link, struct queued_write, link));
    list_init(writes);
}

static void commit_writes(struct worker *worker) {
    struct batch *batch = &worker->batch;
    struct database *database = &worker->file.database;
    int64_t now = clock_wall_ms();
    size_t count = 0, size = 0;
    database_begin(database);
    LIST_EACH (link, &batch->writes) {
        const struct queued_write *write = CONTAINER_OF(link, struct queued_write, link);
        database_run(database, write->sql, (struct values){write->values, write->value_count});
        count++;
        size += write->size;
    }
    if (batch->wants_upkeep && now - worker->keys_pruned_at >= UPKEEP_INTERVAL_MS / 2 &&
        upkeep_keys(database, now))
        worker->keys_pruned_at = now;
    batch->wants_upkeep = upkeep_ledger(database, batch->bounds, now, count);
    batch->tried_commit = true;
    if (database_commit(database)) {
        queued_writes_free(&batch->writes);
        batch->stored_size = size;
    }
}

static void report_failure(struct batch *batch, const struct database *database) {
    batch->failure = database->failure;
    memcpy(batch->trouble, database->trouble, sizeof batch->trouble);
}

// A full disk can still be read, and a read that fails says nothing of the writes, unless it has
// met damage.
static bool run_read(struct worker *worker, struct store_job *job) {
    struct database *database = &worker->file.database;
    if (!database->sqlite || database->failure == FAILURE_DAMAGE)
        return false;
    database_forget_failure(database);
    job->read(job, database);
    if (database->failure == FAILURE_DAMAGE)
        report_failure(&worker->batch, database);
    return !database->failure;
}

static void run_batch(struct worker *worker) {
    struct batch *batch = &worker->batch;
    struct database *database = &worker->file.database;
    batch->opened = state_file_prepare(&worker->file);
    batch->tried_commit = false;
    batch->stored_size = 0;
    if (batch->wants_upkeep || !list_is_empty(&batch->writes))
        commit_writes(worker);
    bool stored = !database->failure;
    report_failure(batch, database);
    if (stored)
        batch->database_bytes = database_bytes(database);
    LIST_EACH (link, &batch->jobs) {
        struct store_job *job = CONTAINER_OF(link, struct store_job, link);
        job->done = job->read ? run_read(worker, job) : stored;
    }
    state_file_review(&worker->file);
}

static void *work(void *argument) {
    struct worker *worker = argument;
    for (uv_sem_wait(&worker->started); !worker->batch.is_last; uv_sem_wait(&worker->started)) {
        run_batch(worker);
        uv_sem_post(&worker->finished);
        uv_async_send(worker->on_finished);
    }
    state_file_close(&worker->file);
    return NULL;
}

bool worker_start(struct worker *worker, const char *path, uv_async_t *on_finished) {
    worker->file = (struct state_file){.path = path, .lock = -1};
    worker->on_finished = on_finished;
    list_init(&worker->batch.writes);
    list_init(&worker->batch.jobs);
    if (uv_sem_init(&worker->started, 0) != 0 || uv_sem_init(&worker->finished, 0) != 0)
        return false;
    // The thread takes no signals, so a write past a limit on file sizes fails instead of killing.
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool started = pthread_create(&worker->thread, NULL, work, worker) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return started;
}

void worker_give(struct worker *worker) {
    uv_sem_post(&worker->started);
}

bool worker_take(struct worker *worker, bool wait) {
    if (wait)
        uv_sem_wait(&worker->finished);
    return wait || uv_sem_trywait(&worker->finished) == 0;
}

void worker_stop(struct worker *worker) {
    worker->batch.is_last = true;
    worker_give(worker);
    pthread_join(worker->thread, NULL);
    uv_sem_destroy(&worker->started);
    uv_sem_destroy(&worker->finished);
    queued_writes_free(&worker->batch.writes);
}
