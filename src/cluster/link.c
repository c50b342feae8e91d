#include "cluster/link.h"

enum {
    TICK_MS = 50,
    BEAT_MS = 500,
    // A request waits for a hung store for at most these two together.
    ANSWER_MS = 500,
    PATIENCE_MS = 500,
    RETRY_MS = 150,
    GATHER_MS = 500, // time for a few retries
    // The store counts a member as present for this long after a beat. A gateway that has been
    // paused for longer believes nothing that it then finds in its socket.
    TRUST_MS = 2000,
};

static const char SILENT[] = "it does not answer in time";
const char LINK_NO_MEMORY[] = "this gateway is short of memory";

static uint64_t now_of(const struct link *link) {
    return uv_now(link->session.loop);
}

static void enter(struct link *link, enum link_state state) {
    link->state = state;
    link->role->on_news(link);
}

static void open_session(struct link *link) {
    link->retry_at = session_open(&link->session) ? 0 : now_of(link) + RETRY_MS;
}

// Patience starts anew only after a link has proved itself, so a store that welcomes and then fails
// cannot keep requests waiting.
static void lose(struct link *link, const char *cause) {
    session_close(&link->session);
    buffer_free(&link->lines);
    link->cause = cause;
    link->is_joining = false;
    link->timed_batch = 0;
    link->retry_at = now_of(link) + RETRY_MS;
    if (link->is_proven) {
        link->is_proven = false;
        link->patience_ends = now_of(link) + PATIENCE_MS;
        open_session(link);
    }
    if (link->state == LINK_UP)
        enter(link, now_of(link) < link->patience_ends ? LINK_JOINING : LINK_DOWN);
}

void link_rejoin(struct link *link) {
    link_drop(link, SILENT); // shown only if the new session fails without a cause of its own
}

// ---- Sending ----

static void write_beat(struct link *link) {
    wire_begin(&link->lines, "beat");
    wire_put_number(&link->lines, link->roster.self.keys);
    link->beat_at = now_of(link) + BEAT_MS;
}

static void time_last_batch(struct link *link) {
    link->timed_batch = link->sent > link->confirmed ? link->sent : 0;
    link->timed_at = link->sent_at;
}

static bool send_lines(struct link *link, bool has_waiters) {
    if (link->lines.failed ||
        !session_send(&link->session, link->sent + 1, has_waiters, buffer_slice(&link->lines)))
        return false;
    buffer_clear(&link->lines);
    link->sent++;
    link->sent_at = now_of(link);
    link->told_of_waiters = has_waiters;
    link->is_poked = false;
    if (!link->timed_batch)
        time_last_batch(link);
    return true;
}

static void on_turn(uv_prepare_t *turn) {
    struct link *link = CONTAINER_OF(turn, struct link, turn);
    if (link->dropped_for && link->state == LINK_UP)
        lose(link, link->dropped_for);
    link->dropped_for = NULL;
    bool has_waiters = link->role->on_turn(link);
    // That the waiters have gone can wait for the next batch.
    bool is_due = link->lines.size > 0 || link->lines.failed || link->is_poked ||
                  (has_waiters && !link->told_of_waiters);
    if (link->state == LINK_UP && is_due && !send_lines(link, has_waiters))
        lose(link, LINK_NO_MEMORY);
}

static void on_ready(struct session *session) {
    struct link *link = CONTAINER_OF(session, struct link, session);
    SCOPED_BUFFER(join);
    wire_begin(&join, "join");
    wire_put_text(&join, link->roster.self.name);
    wire_put_number(&join, link->salt);
    wire_put_number(&join, link->last_heard);
    roster_write(&link->roster, &join);
    link->is_joining = true;
    link->trusted_until = now_of(link) + TRUST_MS;
    if (join.failed || !session_send(session, 0, false, buffer_slice(&join)))
        lose(link, LINK_NO_MEMORY);
}

// ---- Receiving ----

static void confirm(struct link *link, uint64_t batch) {
    if (batch <= link->confirmed || batch > link->sent)
        return;
    link->confirmed = batch;
    if (batch >= link->timed_batch) {
        link->trusted_until = link->timed_at + TRUST_MS;
        time_last_batch(link);
    }
    if (!link->is_proven) {
        link->is_proven = true;
        link->patience_ends = 0;
        write_beat(link);
    }
}

// The first line of a message: the batch that caused it.
struct head {
    uint64_t own_batch; // 0 for another's, and for a `join`
    uint64_t clock;     // the store's
};

static bool take_head(const struct link *link, slice *message, struct head *head) {
    struct words words = {slice_cut(message, '\n')};
    words.is_bad = !slice_equals(wire_name(&words), SLICE("from"));
    uint64_t sender = wire_id(&words);
    uint64_t batch = wire_id(&words);
    head->own_batch = sender == link->roster.self.id ? batch : 0;
    head->clock = wire_id(&words);
    return !words.is_bad;
}

// Takes the next line of `message` if it is the welcome.
static bool take_welcome(struct link *link, slice *message) {
    struct words words = {slice_cut(message, '\n')};
    bool is_welcome = slice_equals(wire_name(&words), SLICE("welcome"));
    uint64_t salt = wire_id(&words);
    uint64_t age_ms = wire_number(&words, INT64_MAX / 2);
    if (!is_welcome || words.is_bad || !link->is_joining)
        return false;
    link->salt = salt;
    link->store_began_at = (int64_t)now_of(link) - (int64_t)age_ms;
    if (!link->last_heard)
        link->gathered_at = now_of(link) + GATHER_MS - MIN(age_ms, GATHER_MS);
    link->is_joining = false;
    link->state = LINK_UP;
    link_poke(link);
    link->role->on_welcome(link);
    return true;
}

static void take_lines(struct link *link, slice lines) {
    while (lines.size > 0) {
        struct words words = {slice_cut(&lines, '\n')};
        slice verb = wire_name(&words);
        if (slice_equals(verb, SLICE("members")))
            link->roster_changes += roster_read(&link->roster, &words);
        else
            link->role->on_line(link, verb, &words);
    }
}

static void on_message(struct session *session, slice message) {
    struct link *link = CONTAINER_OF(session, struct link, session);
    if (now_of(link) > link->trusted_until) {
        lose(link, SILENT);
        return;
    }
    struct head head;
    // What comes before the welcome is part of the state that it brings.
    if (!take_head(link, &message, &head) ||
        (link->state != LINK_UP && !take_welcome(link, &message)))
        return;
    link->last_heard = head.clock;
    link->messages_received++;
    link->own_batch = head.own_batch;
    confirm(link, head.own_batch);
    take_lines(link, message);
    link->role->on_news(link);
}

static void on_failed(struct session *session, const char *cause) {
    lose(CONTAINER_OF(session, struct link, session), cause);
}

// ---- Time ----

static void on_tick(uv_timer_t *tick) {
    struct link *link = CONTAINER_OF(tick, struct link, tick);
    uint64_t now = now_of(link);
    if ((link->timed_batch && now - link->timed_at >= ANSWER_MS) ||
        ((link->is_joining || link->state == LINK_UP) && now > link->trusted_until))
        lose(link, SILENT);
    if (link->state == LINK_JOINING && now >= link->patience_ends)
        enter(link, LINK_DOWN);
    if (link->is_proven && now >= link->beat_at)
        write_beat(link);
    if (link->retry_at && now >= link->retry_at)
        open_session(link);
    session_tick(&link->session);
}

bool link_open(struct link *link, uv_loop_t *loop, const struct url *url, const char *name,
               const struct link_role *role) {
    static const struct session_role SESSION = {on_ready, on_message, on_failed};
    uint64_t random[2];
    if (uv_random(NULL, NULL, random, sizeof random, 0, NULL) != 0)
        return false;
    roster_init(&link->roster, random[0], name);
    link->salt = random[1]; // it becomes the cluster's if the store has none
    link->role = role;
    link->cause = SILENT;
    link->session = (struct session){&SESSION, loop, url, link->roster.self.id};
    uv_update_time(loop);
    link->patience_ends = now_of(link) + PATIENCE_MS;
    uv_timer_init(loop, &link->tick);
    uv_timer_start(&link->tick, on_tick, TICK_MS, TICK_MS);
    uv_prepare_init(loop, &link->turn);
    uv_prepare_start(&link->turn, on_turn);
    open_session(link);
    return true;
}

// ---- Leaving ----

static void shut(struct link *link) {
    session_abandon(&link->session);
    uv_close((uv_handle_t *)&link->tick, NULL);
}

static void on_last_message(struct session *session, slice message) {
    struct link *link = CONTAINER_OF(session, struct link, session);
    struct head head;
    if (take_head(link, &message, &head) && head.own_batch == link->sent)
        shut(link);
}

static void on_failed_to_leave(struct session *session, const char *cause) {
    (void)cause;
    shut(CONTAINER_OF(session, struct link, session));
}

static void on_left_unanswered(uv_timer_t *tick) {
    shut(CONTAINER_OF(tick, struct link, tick));
}

// Closing a socket with news unread resets it, which can lose the last batch. So it stays open for
// the answer. Should the batch not arrive even so, the missing beats tell the same.
void link_close(struct link *link) {
    static const struct session_role LEAVING = {NULL, on_last_message, on_failed_to_leave};
    wire_begin(&link->lines, "leave");
    if (link->state == LINK_UP && send_lines(link, false)) {
        link->session.role = &LEAVING;
        uv_timer_start(&link->tick, on_left_unanswered, ANSWER_MS, 0);
    } else {
        shut(link);
    }
    link->state = LINK_DOWN;
    buffer_free(&link->lines);
    uv_close((uv_handle_t *)&link->turn, NULL);
}
