// The scheduler's own data, and what its files ask of each other.
//
//     pool  -- its keys, and a route for each model that it serves
//     slot  -- one key on one route: where transient rests and learned limits belong
//     line  -- the routes that one model name leads to, and the requests that wait for them
//
// Pools, routes and lines are built anew by each kl_configure(). Keys and slots live on, and
// outlast their place in the topology until their last call has ended. Whatever else refers to a
// key does so by its identity.
//
// Whoever changes a key or a slot calls kl_refresh_key() or kl_refresh_slot(), which alone keep the
// routes' counts and ranks true. Picks read only those, so no event looks at every key.
#pragma once

#include "base/list.h"
#include "keylane/leases.h"
#include "keylane/state.h"
#include "scheduler/minute.h"
#include "scheduler/ranks.h"
#include "scheduler/table.h"
#include "scheduler/timers.h"

enum {
    SECOND_MS = 1000,
    MINUTE_MS = 60 * SECOND_MS,
    PRIORITIES = KL_PRIORITY_LOW + 1,
    MOST_LANES = 1000000, // Keeps sums of lanes far from overflow.
    MOST_STRIKES = 1000,
    MEAN_WEIGHT = 8, // A running mean moves by this part of the way to each new value.
    // One with few attempts left stays away this many times as long as the outage has lasted.
    OUTAGE_FACTOR = 2,
    SPENT_TRIAL_INTERVAL_MS = MINUTE_MS,
    REASON_DISABLED = KL_KIND_COUNT, // Beside the kinds, as a reason why a key does not serve.
    HOME_SETS = 16384,
    HOME_WAYS = 4,
    HOME_NOTICES = 1024, // Beyond these, the oldest undrained notices of homes are dropped.
};

// ---- Keys ----

struct rest {
    enum kl_kind kind;
    bool stated;
    bool crowded; // A rate refusal beside other calls: it ends when one of those ends well.
    int64_t until;
    int64_t firm_until; // From here to `until` the key may be taken as the last choice.
    uint64_t serial;    // Calls with a serial up to this began before it.
};

// A place on one of the scheduler's lists of things that the host has yet to hear of.
struct news {
    struct list link;
    unsigned changes;
};

struct queue {
    struct list by_priority[PRIORITIES];
};

struct key {
    struct entry entry; // Its id is the key's identity.
    struct pool *pool;  // NULL once it has left the topology.
    int position;
    int in_flight;
    int elsewhere;
    int leases;
    bool disabled;
    bool contested;    // `elsewhere` is a guess from a lost lane, and no reason to add lanes.
    struct list slots; // The one that served last comes first.
    struct rest rest;  // Quota or auth.
    struct queue homed;
    struct queue pinned; // Waiters that only this key may serve.
    struct list stirred_link;
    uint64_t gathered_serial; // Of the last kl_configure() that named it.
    struct news news;
    char last_refusal[KL_CAUSE_SIZE];
    struct minute minute; // Counts only under a configured requests_per_minute.
};

enum presence {
    SERVING,   // In service, though perhaps busy.
    RETURNING, // Rests, but for less than a request may wait.
    AWAY,
};

// What a slot adds to its route's counts and ranks.
struct standing {
    uint8_t presence;
    uint8_t reason; // The kind of its rest, KL_OK, or REASON_DISABLED.
    uint8_t level;
    uint8_t lease_level;
};

// So many more calls until then, by the provider's own headers.
struct allowance {
    int64_t calls;
    int64_t until;
};

struct lanes {
    int learned; // 0 until something is.
    int peak;    // The highest load that has been tried.
    int step;    // Of the last raise, if no refusal has come since.
    int cut;     // What the last refusal took away beyond its own lane.
    int setbacks;
    int calls_owed; // To be accepted before the next raise, unless `overdue_at` comes first.
    int64_t raise_at;
    int64_t overdue_at;
    uint64_t cut_serial;
};

struct pace {
    int calls;          // In the minute before the last refusal that lanes did not explain.
    int setbacks;       // 0 until a second refusal has borne that figure out.
    int64_t kept_until; // Then it is put to the test again.
    int64_t last_start;
    int64_t run;      // Calls accepted since that refusal,
    int64_t last_run; // and between it and the one before.
    uint64_t serial;
    struct allowance requests;
    struct allowance tokens;
    int64_t refill;      // The requests that the provider allows after its reset.
    int64_t tokens_left; // As last stated.
    int64_t call_tokens; // By how much that figure last fell.
};

// A model's name, shared by its route and slots, since a call in flight may outlast the route.
struct name {
    int users;
    uint64_t hash;
    char text[];
};

struct slot {
    struct key *key;
    struct route *route; // NULL once it has left the topology.
    struct name *model;
    struct list key_link;
    struct standing standing;
    bool hidden; // Set aside while a request that has tried it chooses.
    int in_flight;
    int unheard;              // Calls in flight whose reply has not begun.
    uint64_t finished;        // Calls that ended well.
    uint64_t accepted_serial; // Of the latest call that gave output.
    int strikes;
    int lone_strikes; // Overloads in a row, with the model serving other keys before each.
    bool at_fault;    // So its last overload was its own, and says nothing of the model.
    int64_t warm_until;
    struct rest rest; // Rate, overload or model.
    struct timer timer;
    struct lanes lanes;
    struct pace pace;
    struct list overload_link;
    struct news news;
    struct minute minute;
};

// ---- Pools ----

struct sighting {
    uint64_t who;
    int64_t at;
};

struct health {
    bool closed;
    int64_t trial_at;
    int64_t trouble_since; // The first overload since the last success.
    int64_t trouble_until; // The trouble is forgotten then, unless more is heard of it.
    // The latest distinct ones that met an overload since the last success, newest first.
    struct sighting keys[KL_OVERLOAD_KEYS];
    struct sighting conversations[2];
};

struct route {
    struct pool *pool;
    struct name *model;
    uint64_t model_hash;
    struct slot **slots; // By position.
    int presences[AWAY + 1];
    int refusals;  // Of the request that is choosing; otherwise 0.
    int dead_keys; // Those of them that were for quota or auth.
    int cursor;
    struct health health;
    uint64_t reopened_serial;
    int64_t false_alarms;     // Closings in a row that were over in a moment.
    uint64_t accepted_serial; // Of the latest call that gave output.
    struct ranks ranks;
    int reasons[REASON_DISABLED + 1];
    bool is_candidate;
    int lines;       // Those that lead here, and one for the pool if it names the model itself.
    int64_t back_at; // About when the next of its resting keys returns.
    struct list pool_link;
    struct list overloaded; // Slots whose last rest was for an overload.
    struct timer timer;
    struct list news_link;
    uint64_t witness; // The key whose answer last closed or reopened it.
    int lease_cursor;
    struct ranks lease_ranks;
};

// What a pool hands on to its successor in the next topology.
struct pool_memory {
    int64_t next_spent_trial_at; // Of a key that quota or auth has closed.
    int64_t tried_at;            // Of the last such trial.
    int64_t next_trial_lease_at; // For a worker to make that trial.
    int spent_cursor;
    char causes[KL_KIND_COUNT][KL_CAUSE_SIZE];
};

struct pool {
    struct kl_pool settings; // With its own copies of the names, and without `keys`.
    int position;
    struct key **keys;
    struct list routes; // The model, the candidates, then those that callers named.
    int auto_routes;    // How many of them "auto" gets.
    struct pool_memory memory;
    bool has_memory;
};

// Pools, as bits by position, in which a name means "auto" or is served unchanged.
struct reach {
    uint64_t as_auto;
    uint64_t as_named;
};

struct line {
    struct list link;
    struct list waiting_link;
    struct queue fresh;    // All alike: if the first cannot start, none can.
    struct queue retrying; // Each has its own keys to avoid.
    struct queue spare;    // Of the fresh, those that are not next in line at a home of their own.
    int waiting;
    int tickets;
    int turn; // The route of the last ordinary pick.
    int lease_turn;
    struct reach reach;
    unsigned api;
    bool named_only;
    char name[KL_MODEL_NAME_SIZE];
    int route_count;
    struct route *routes[]; // By pool, and within a pool by preference.
};

// ---- Requests ----

// A slot, by names that stay safe to hold whatever becomes of it.
struct address {
    uint64_t identity;
    uint64_t model_hash;
};

struct refusal {
    struct address address;
    uint64_t serial;
    bool crowded;  // It was one lane too many.
    bool dead_key; // Quota or auth, which says little of the pool's other keys.
    bool suspect;  // An unexplained 403 that has not been put down to the key yet.
};

// How a call came to start.
enum pick {
    PICK_ORDINARY,
    PICK_HOME,
    PICK_AFTER_LEAVING, // Among the untried keys of models that the request had left.
    PICK_TRIAL,         // Of a closed model.
    PICK_SPENT_TRIAL,   // Of a key that quota or auth has closed.
};

struct call {
    struct slot *slot; // NULL between attempts.
    uint64_t serial;
    int64_t started_at;
    enum pick pick;
    int beside;               // The slot's other calls when it started,
    uint64_t finished_before; // and how many had ended well by then.
    int raised;               // Lanes that were added to its slot for it.
    bool crowded;             // It was refused as one lane too many.
    bool heard;
    bool output;
};

struct kl_ticket {
    struct list link;      // On a queue, or among the scheduler's paused, actions or running.
    struct list home_link; // In its home's `homed`, or the scheduler's `pinned`.
    struct list *homed;    // That list of its home's.
    struct list spare_link;
    struct line *line; // NULL for a call in flight since before the last kl_configure().
    struct kl_request request;
    uint64_t serial;
    int64_t arrived_at;
    int64_t waiting_since;
    int64_t waited_ms; // Before that.
    bool waiting;
    bool paused;
    bool ended;
    struct address home;
    struct call call;
    struct timer timer;

    int attempts;
    struct refusal *refusals;
    int refusal_count;
    int round_start; // The first refusal of this round.
    int round;
    int billed;
    int suspects;
    int pauses;
    bool must_pause; // Even before a model that it has not left.
    bool sparing;    // Likewise, but only while nobody else is served.
    int64_t pause_until;
    int64_t brief_pause_until; // Enough, once others have been served since its refusal.
    int64_t least_context;

    enum kl_exit exit;
    int retry_after;
    enum kl_kind last_kind;
    char cause[KL_CAUSE_SIZE];
    char name[]; // What request.model points to.
};

struct home {
    uint64_t conversation;
    struct address address;
    int64_t since; // When it came to this model.
};

struct kl_scheduler {
    struct kl_options options;
    int64_t now;
    uint64_t serial; // Counts requests and calls, to order what falls within one millisecond.
    bool shutting_down;

    struct pool *pools;
    int pool_count;
    struct list lines; // The one that was asked for last comes first.
    int line_count;

    struct list actions;
    struct list running;
    int in_flight;
    int64_t call_ms;    // A running mean.
    int64_t refusal_ms; // Likewise, of the time that a rate refusal takes.

    bool stirred; // Something changed that may let a waiter start or end.
    struct list stirred_keys;
    struct list waiting_lines;
    struct list paused;
    struct list pinned; // Through home_link, so that every waiter can be found.
    int waiting[PRIORITIES];
    int passed_over[PRIORITIES];

    struct timers slot_timers;
    struct timers route_timers;
    struct timers ticket_timers;
    struct timers lease_timers;
    int64_t next_expiry_at; // No lease expires before this.

    struct list key_news;
    struct list slot_news;
    struct list route_news;
    struct list lease_news;
    struct kl_home_record home_news[HOME_NOTICES];
    uint64_t home_news_read;
    uint64_t home_news_written;

    struct list live_leases;
    struct list ended_leases;
    int live_lease_count;
    int ended_lease_count;

    struct table keys;
    struct table leases;
    struct table claims;
    struct home homes[HOME_SETS][HOME_WAYS];
};

#define CLAMP(value, low, high) MIN(MAX(value, low), high)
#define SLOT_OF(link) CONTAINER_OF(link, struct slot, key_link)
#define ROUTE_OF(link) CONTAINER_OF(link, struct route, pool_link)
#define TICKET_OF(at) CONTAINER_OF(at, struct kl_ticket, link)

static inline void queue_init(struct queue *queue) {
    for (int priority = 0; priority < PRIORITIES; priority++)
        list_init(&queue->by_priority[priority]);
}

static inline bool queue_is_empty(const struct queue *queue) {
    for (int priority = 0; priority < PRIORITIES; priority++)
        if (!list_is_empty(&queue->by_priority[priority]))
            return false;
    return true;
}

// Puts `link` at the end of a list, unless it is on it already.
static inline void list_join(struct list *head, struct list *link) {
    if (list_is_empty(link))
        list_push_back(head, link);
}

static inline void list_move_to_front(struct list *head, struct list *link) {
    list_remove(link);
    list_push_front(head, link);
}

static inline void copy_cause(char to[KL_CAUSE_SIZE], const char *cause) {
    snprintf(to, KL_CAUSE_SIZE, "%.*s", KL_CAUSE_SIZE - 1, cause ? cause : "");
}

static inline void add_to_mean(int64_t *mean, int64_t value) {
    *mean += (value - *mean) / (*mean ? MEAN_WEIGHT : 1);
}

static inline bool is_transient(enum kl_kind kind) {
    return kind == KL_RATE || kind == KL_OVERLOAD;
}

static inline bool closes_key(enum kl_kind kind) {
    return kind == KL_QUOTA || kind == KL_AUTH;
}

static inline int key_load(const struct key *key) {
    return key->in_flight + key->elsewhere;
}

static inline int slot_load(const struct slot *slot) {
    return slot->in_flight + slot->key->elsewhere;
}

// 0 if none is known.
static inline int learned_pace(const struct slot *slot) {
    return slot->pace.setbacks ? slot->pace.calls : 0;
}

static inline struct address address_of(const struct slot *slot) {
    return (struct address){slot->key->entry.id, slot->model->hash};
}

// The route's keys that nothing worse than a transient rest keeps from serving.
static inline int sound_keys(const struct route *route) {
    return route->reasons[KL_OK] + route->reasons[KL_RATE] + route->reasons[KL_OVERLOAD];
}

// Whether any key is free or merely busy. One that rests from an overload is neither.
static inline bool has_keys_in_service(const struct route *route) {
    return route->reasons[KL_OK] || route->presences[SERVING] > route->reasons[KL_OVERLOAD];
}

static inline int sound_keys_of_line(const struct line *line) {
    int count = 0;
    for (int at = 0; at < line->route_count; at++)
        count += sound_keys(line->routes[at]);
    return count;
}

static inline int waiting_count(const struct kl_scheduler *scheduler) {
    return scheduler->waiting[KL_PRIORITY_HIGH] + scheduler->waiting[KL_PRIORITY_NORMAL] +
           scheduler->waiting[KL_PRIORITY_LOW];
}

// When a waiting request's time is used up.
static inline int64_t wait_deadline(const struct kl_scheduler *scheduler,
                                    const struct kl_ticket *ticket) {
    return ticket->waiting_since + scheduler->options.wait_ms - ticket->waited_ms;
}
