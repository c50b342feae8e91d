#include "net/reactor.h"

#include "net/channel.h"

enum {
    LONGEST_TICK_MS = 250
};

bool reactor_init(struct reactor *reactor, uv_loop_t *loop, struct budget *budget,
                  uint32_t shortest_timeout_ms) {
    char *scratch = malloc(REACTOR_INPUT_BYTES + REACTOR_GATHER_BYTES);
    if (!scratch)
        return false;
    *reactor = (struct reactor){
        .loop = loop,
        .tick_ms = MIN(shortest_timeout_ms / 4 + 1, LONGEST_TICK_MS),
        .holds = 2, // the two handles
        .budget = budget,
        .input = scratch,
        .gathered = scratch + REACTOR_INPUT_BYTES,
    };
    list_init(&reactor->open);
    list_init(&reactor->closed);
    list_init(&reactor->woken);
    list_init(&reactor->timed);
    uv_idle_init(loop, &reactor->next_turn);
    uv_timer_init(loop, &reactor->tick);
    uv_unref((uv_handle_t *)&reactor->tick);
    reactor->next_turn.data = reactor->tick.data = reactor;
    heap_keep_freed_pages();
    return true;
}

static void free_closed_channels(struct reactor *reactor) {
    while (!list_is_empty(&reactor->closed)) {
        struct channel *channel = CONTAINER_OF(reactor->closed.next, struct channel, link);
        list_remove(&channel->link);
        channel->role->on_free(channel);
    }
}

// Channels that are woken meanwhile wait for the next turn, so that none can starve the sockets.
static void run_woken_channels(struct reactor *reactor) {
    struct list batch;
    list_push_front(&reactor->woken, &batch);
    list_remove(&reactor->woken);
    while (!list_is_empty(&batch)) {
        struct channel *channel = CONTAINER_OF(batch.next, struct channel, woken_link);
        list_remove(&channel->woken_link);
        channel->role->on_event(channel, CHANNEL_READABLE);
    }
}

static void on_turn(uv_idle_t *handle) {
    struct reactor *reactor = handle->data;
    run_woken_channels(reactor);
    free_closed_channels(reactor);
    if (list_is_empty(&reactor->woken))
        uv_idle_stop(handle);
}

void reactor_need_turn(struct reactor *reactor) {
    if (!reactor->is_closing)
        uv_idle_start(&reactor->next_turn, on_turn);
}

static void expire_channels(struct reactor *reactor) {
    // A callback may change any channel's deadline, so those that are due are set apart first.
    struct list due;
    list_init(&due);
    LIST_EACH (link, &reactor->timed) {
        if (CONTAINER_OF(link, struct channel, timed_link)->deadline <= reactor_now(reactor)) {
            list_remove(link);
            list_push_back(&due, link);
        }
    }
    while (!list_is_empty(&due)) {
        struct channel *channel = CONTAINER_OF(due.next, struct channel, timed_link);
        list_remove(&channel->timed_link);
        channel->role->on_timeout(channel);
    }
}

static void on_tick(uv_timer_t *handle) {
    struct reactor *reactor = handle->data;
    expire_channels(reactor);
    bool is_settled = heap_settle(&reactor->load, reactor_now(reactor));
    if (is_settled && list_is_empty(&reactor->timed))
        uv_timer_stop(handle);
}

void reactor_need_ticks(struct reactor *reactor) {
    if (!reactor->is_closing && !uv_is_active((uv_handle_t *)&reactor->tick))
        uv_timer_start(&reactor->tick, on_tick, reactor->tick_ms, reactor->tick_ms);
}

void reactor_release(struct reactor *reactor) {
    if (--reactor->holds > 0)
        return;
    free(reactor->input);
    buffer_free(&reactor->ciphertext);
    reactor->on_closed(reactor);
}

static void on_handle_closed(uv_handle_t *handle) {
    free_closed_channels(handle->data);
    reactor_release(handle->data);
}

void reactor_close(struct reactor *reactor, void (*on_closed)(struct reactor *reactor)) {
    reactor->is_closing = true;
    reactor->on_closed = on_closed;
    while (!list_is_empty(&reactor->open))
        channel_close(CONTAINER_OF(reactor->open.next, struct channel, link));
    uv_close((uv_handle_t *)&reactor->next_turn, on_handle_closed);
    uv_close((uv_handle_t *)&reactor->tick, on_handle_closed);
}
