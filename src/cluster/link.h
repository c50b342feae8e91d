// A gateway's membership of the cluster, over one session after another.
//
// The owner writes lines, which go to the store's script in numbered batches, one for each turn of
// the loop. The script publishes all that it does, so every member hears the same lines in the same
// order, its own among them. Joining brings the store's whole state, and whatever was written
// before is void: the owner says again what still matters.
//
//     JOINING --welcome--> UP --error, or no answer in time--> JOINING --patience ends--> DOWN
//                          ^-------------------------welcome-------------------------------'
//
// Nothing calls the owner back from inside a function.
#pragma once

#include "cluster/roster.h"
#include "cluster/session.h"

enum link_state {
    LINK_JOINING, // worth waiting for
    LINK_UP,
    LINK_DOWN, // it goes on trying
};

struct link;

struct link_role {
    // The link is up; lines with the store's state follow at once. Write what this gateway holds,
    // and set `roster.self.keys`.
    void (*on_welcome)(struct link *link);
    // `words` are as the store sent them, unchecked.
    void (*on_line)(struct link *link, slice verb, struct words *words);
    // A whole message has been taken in, or `state` has changed. `roster_changes` tells of the
    // rest.
    void (*on_news)(struct link *link);
    // The loop is about to wait, which it does at least 20 times a second: the last chance to write
    // to this batch. Returns whether requests wait for lanes here.
    bool (*on_turn)(struct link *link);
};

struct link {
    // For the owner to read.
    enum link_state state;
    const char *cause; // of the last failure: a constant, such as "it does not answer"
    struct roster roster;
    uint64_t roster_changes;
    uint64_t salt;      // the same for all members
    uint64_t sent;      // the number of the last batch; the one being written is the next
    uint64_t confirmed; // the last batch known to have run
    bool is_proven;     // a batch has been confirmed in time since the welcome
    // A newcomer cannot tell a new store from one that has just lost its data. Until this time on
    // the loop's clock, members from before may be yet to bring theirs back.
    uint64_t gathered_at;
    int64_t store_began_at; // when its data did, on the same clock
    uint64_t messages_received;
    // The batch that caused the lines being taken in; 0 if they are another's, or the welcome's.
    uint64_t own_batch;

    // For the owner to write lines to, while the link is up.
    struct buffer lines;

    // The rest is the link's own.
    const struct link_role *role;
    struct session session;
    uv_timer_t tick;
    uv_prepare_t turn;
    bool is_poked;
    bool told_of_waiters; // the last batch said that requests wait here
    bool is_joining;      // the `join` has been sent
    uint64_t last_heard;  // the store's clock, in its last message
    // The next are on the loop's clock.
    uint64_t sent_at;
    uint64_t timed_batch; // the one whose answer is being timed; 0 for none
    uint64_t timed_at;
    uint64_t trusted_until;
    uint64_t beat_at;
    uint64_t patience_ends; // 0 while the link is proven
    uint64_t retry_at;      // 0 while a session is open
    const char *dropped_for;
};

// Starts joining. `url` lasts as long as the link, which is zeroed and does not move.
// False, with nothing to close, if the system has no random numbers.
MUST_CHECK bool link_open(struct link *link, uv_loop_t *loop, const struct url *url,
                          const char *name, const struct link_role *role);

// Sends a batch in this turn even if it has no lines.
static inline void link_poke(struct link *link) {
    link->is_poked = true;
}

// Joins again at the end of this turn, if the link is up. `cause` is a constant.
static inline void link_drop(struct link *link, const char *cause) {
    link->dropped_for = cause;
}

extern const char LINK_NO_MEMORY[];

// The same with nothing amiss, to be told the store's whole state again.
void link_rejoin(struct link *link);

// Sends the last lines and leaves the cluster, which keeps the loop running for half a second at
// most. No callback follows, and the link lasts until the loop has run out.
void link_close(struct link *link);
