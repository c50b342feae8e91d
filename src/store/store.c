// The loop's side of the store: the queue, when the next batch leaves, and the health.
//
// One timer serves both states. While the thread is idle it sends the next batch, and while the
// thread works it notices a disk that does not answer.
#include "store/store.h"

#include "base/log.h"
#include "store/upkeep.h"
#include "store/worker.h"

// Several seconds of 1,000 failed requests each. The rest of the queue is for grants and ends, and
// holds one for every lease that can be live.
#define ROUTINE_QUEUE_BYTES (8 * MIB)
#define QUEUE_BYTES (96 * MIB)

enum {
    RETRY_MS = 1000,
    STALL_MS = 10000,
    MAX_WAITING_READS = 1024,
    READS_IN_A_BATCH = 4, // so that reads delay neither a grant nor, when they return, the loop
};

struct store {
    struct store_options options; // with its own copy of the path
    struct store_health health;
    struct worker worker;
    bool working; // the thread has the batch
    bool started; // the first batch is back

    struct list writes;
    size_t queued_size; // of the writes that are not stored yet, the batch's included
    struct list waits;
    struct list reads;
    size_t read_count;
    bool wants_upkeep;

    uv_timer_t timer;
    uv_async_t finished;
};

static bool has_jobs(const struct store *store) {
    return !list_is_empty(&store->waits) || !list_is_empty(&store->reads);
}

static void set_trouble(struct store *store, const char *trouble) {
    if (strcmp(trouble, store->health.trouble) == 0)
        return;
    snprintf(store->health.trouble, sizeof store->health.trouble, "%s", trouble);
    if (*trouble)
        LOG(LOG_ERROR, "state cannot be saved: requests are served, new leases are refused",
            LOG_TEXT("file", store->options.path), LOG_TEXT("why", trouble));
    else
        LOG(LOG_INFO, "state is saved again", LOG_TEXT("file", store->options.path));
}

static void on_stall(uv_timer_t *timer) {
    set_trouble(CONTAINER_OF(timer, struct store, timer), "the disk does not answer");
}

static void send_batch(struct store *store) {
    struct batch *batch = &store->worker.batch;
    list_move_all(&store->writes, &batch->writes);
    list_move_all(&store->waits, &batch->jobs);
    for (int i = 0; i < READS_IN_A_BATCH && store->read_count > 0; i++, store->read_count--) {
        struct list *link = store->reads.next;
        list_remove(link);
        list_push_back(&batch->jobs, link);
    }
    batch->bounds = store->options.bounds;
    batch->wants_upkeep = store->wants_upkeep;
    store->wants_upkeep = false;
    store->working = true;
    uv_timer_start(&store->timer, on_stall, STALL_MS, 0);
    worker_give(&store->worker);
}

static void on_due(uv_timer_t *timer) {
    struct store *store = CONTAINER_OF(timer, struct store, timer);
    store->wants_upkeep |= !has_jobs(store);
    send_batch(store);
}

// Jobs leave at the loop's next turn, so that all of this turn's share one commit.
static uint64_t delay_of_next_batch(const struct store *store) {
    if (has_jobs(store))
        return 0;
    if (store_is_troubled(store))
        return RETRY_MS;
    if (store->queued_size > ROUTINE_QUEUE_BYTES / 8)
        return 0;
    return store->queued_size || store->wants_upkeep ? STORE_WRITE_DELAY_MS : UPKEEP_INTERVAL_MS;
}

static void schedule(struct store *store) {
    uint64_t delay = delay_of_next_batch(store);
    bool is_soon_enough =
        uv_is_active((uv_handle_t *)&store->timer) && uv_timer_get_due_in(&store->timer) <= delay;
    if (!store->working && !is_soon_enough)
        uv_timer_start(&store->timer, on_due, delay, 0);
}

static bool is_refusal(enum failure failure) {
    return failure == FAILURE_IN_USE || failure == FAILURE_NEWER;
}

static void note_outcome(struct store *store, const struct batch *batch) {
    store->queued_size -= batch->stored_size;
    store->wants_upkeep |= batch->wants_upkeep;
    store->health.bytes = (uint64_t)batch->database_bytes;
    store->health.commits += batch->tried_commit && !batch->failure;
    store->health.failed_commits += batch->tried_commit && batch->failure;
    if (store->started || !is_refusal(batch->failure))
        set_trouble(store, batch->trouble);
}

// `working` stays set during the callbacks, so that what they queue waits for the next batch.
static void finish_batch(struct store *store) {
    struct batch *batch = &store->worker.batch;
    uv_timer_stop(&store->timer);
    note_outcome(store, batch);
    if (batch->opened && store->started)
        store->options.on_reopened(store->options.context);
    LIST_EACH (link, &batch->jobs) {
        struct store_job *job = CONTAINER_OF(link, struct store_job, link);
        list_remove(link);
        job->on_done(job, job->done);
    }
    store->started = true;
    store->working = false;
    schedule(store);
}

static void on_finished(uv_async_t *handle) {
    struct store *store = CONTAINER_OF(handle, struct store, finished);
    if (store->working && worker_take(&store->worker, false))
        finish_batch(store);
}

void store_finish_work(struct store *store) {
    do {
        if (!store->working)
            send_batch(store);
        worker_take(&store->worker, true);
        finish_batch(store);
    } while (has_jobs(store) || !list_is_empty(&store->writes));
}

bool store_write(struct store *store, enum urgency urgency, const char *sql, struct values values) {
    size_t head_size = sizeof(struct queued_write) + values.count * sizeof(struct value);
    size_t size = head_size;
    for (size_t i = 0; i < values.count; i++)
        size += values.items[i].bytes.size;
    size_t room = urgency == WRITE_PROMISED ? QUEUE_BYTES : ROUTINE_QUEUE_BYTES;
    struct queued_write *write = store->queued_size + size > room ? NULL : malloc(size);
    if (!write)
        return false;
    *write = (struct queued_write){.size = size, .sql = sql, .value_count = values.count};
    char *bytes = (char *)write + head_size;
    for (size_t i = 0; i < values.count; i++) {
        slice original = values.items[i].bytes;
        write->values[i] = values.items[i];
        write->values[i].bytes.data = bytes;
        if (original.size)
            bytes = mempcpy(bytes, original.data, original.size);
    }
    list_push_back(&store->writes, &write->link);
    store->queued_size += size;
    schedule(store);
    return true;
}

void store_count_dropped(struct store *store, uint64_t rows) {
    store->health.dropped_rows += rows;
}

bool store_submit(struct store *store, struct store_job *job) {
    if (job->read && store->read_count == MAX_WAITING_READS)
        return false;
    list_push_back(job->read ? &store->reads : &store->waits, &job->link);
    store->read_count += job->read != NULL;
    schedule(store);
    return true;
}

void store_set_bounds(struct store *store, struct ledger_bounds bounds) {
    if (!store->options.path)
        bounds.bytes = MIN(bounds.bytes, MEMORY_LEDGER_BYTES);
    store->options.bounds = bounds;
    store->wants_upkeep = true;
    schedule(store);
}

const struct store_health *store_health(const struct store *store) {
    return &store->health;
}

static void store_free(struct store *store) {
    free((char *)store->options.path);
    free(store);
}

static void free_after_close(uv_handle_t *handle) {
    store_free(handle->data);
}

static struct store *store_new(uv_loop_t *loop, const struct store_options *options) {
    struct store *store = calloc(1, sizeof *store);
    if (!store)
        return NULL;
    store->options = *options;
    store->options.path = options->path ? strdup(options->path) : NULL;
    store->health.has_file = options->path != NULL;
    if ((options->path && !store->options.path) ||
        uv_async_init(loop, &store->finished, on_finished) != 0) {
        store_free(store);
        return NULL;
    }
    store->finished.data = store;
    list_init(&store->writes);
    list_init(&store->waits);
    list_init(&store->reads);
    if (!worker_start(&store->worker, store->options.path, &store->finished)) {
        uv_close((uv_handle_t *)&store->finished, free_after_close);
        return NULL;
    }
    uv_timer_init(loop, &store->timer);
    store->timer.data = store;
    return store;
}

static void close_timer(uv_handle_t *finished) {
    struct store *store = finished->data;
    uv_close((uv_handle_t *)&store->timer, free_after_close);
}

static void stop(struct store *store) {
    worker_stop(&store->worker);
    uv_timer_stop(&store->timer);
    uv_close((uv_handle_t *)&store->finished, close_timer);
}

struct store *store_open(uv_loop_t *loop, const struct store_options *options,
                         struct buffer *error) {
    struct store *store = store_new(loop, options);
    if (!store) {
        buffer_printf(error, "There are not enough threads or memory to start.");
        return NULL;
    }
    store_finish_work(store);
    const struct batch *first = &store->worker.batch;
    if (is_refusal(first->failure)) {
        buffer_printf(error, "Cannot use the state file %s: %s. Set KEYLANE_STATE to another file.",
                      options->path, first->trouble);
        stop(store);
        return NULL;
    }
    store_set_bounds(store, options->bounds);
    return store;
}

void store_close(struct store *store) {
    if (!store)
        return;
    store_finish_work(store);
    stop(store);
}
