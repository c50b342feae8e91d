// What the scheduler's files ask of each other, from the lowest to the highest. None of it is part
// of the library's interface.
#pragma once

#include "scheduler/core.h"

#pragma GCC visibility push(hidden)

// ---- keys.c: the lives of keys, slots and routes ----

struct key *kl_key_find(const struct kl_scheduler *scheduler, uint64_t identity);
// NULL unless the slot is part of the topology.
struct slot *kl_slot_find(const struct kl_scheduler *scheduler, struct address address);
struct kl_place kl_place_of(const struct key *key);
// Finds or makes the key, which belongs to no pool yet if it is new. NULL if memory ran out.
struct key *kl_key_obtain(struct kl_scheduler *scheduler, uint64_t identity);
// Frees what the key has that is neither in the topology nor in use, which may be all of it.
void kl_key_sweep(struct kl_scheduler *scheduler, struct key *key);
struct route *kl_route_find(const struct pool *pool, const char *model);
// NULL past the last one.
struct route *kl_route_at(const struct pool *pool, int number);
// Adds a route with all its slots, which is not in service until it is attached.
struct route *kl_route_create(struct kl_scheduler *scheduler, struct pool *pool, const char *model);
void kl_route_attach(struct kl_scheduler *scheduler, struct route *route);
// Leaves its slots for kl_key_sweep().
void kl_route_destroy(struct kl_scheduler *scheduler, struct route *route);

// ---- standing.c: what each slot is good for at present ----

// Adds the slot to its route's counts and ranks (1), or takes it out (-1).
void kl_count_slot(struct slot *slot, int change);
void kl_refresh_slot(struct kl_scheduler *scheduler, struct slot *slot);
void kl_refresh_key(struct kl_scheduler *scheduler, struct key *key);

// ---- lanes.c: calls at once. The caller refreshes the key. ----

int kl_slot_lanes(const struct slot *slot);
// The most calls that the whole key may have while the slot is within its lanes.
int kl_key_lanes(const struct slot *slot);
// The time from which the slot may be tried with more lanes.
int64_t kl_raise_at(const struct slot *slot);
void kl_lanes_on_start(struct kl_scheduler *scheduler, struct call *call);
void kl_lanes_on_undo(const struct call *call);
void kl_lanes_on_accepted(const struct call *call);
// These two are for a refused call that has left its lane.
bool kl_had_company(const struct call *call);
void kl_lanes_lower(struct kl_scheduler *scheduler, const struct call *call);
// Lets the slot be tried with more lanes at once.
void kl_lanes_forgive(struct slot *slot);
void kl_lanes_import(struct kl_scheduler *scheduler, struct slot *slot, int lanes);

// ---- pace.c: calls a minute. The caller refreshes the key. ----

// The time before which pace and allowances let no call start.
int64_t kl_paced_until(struct kl_scheduler *scheduler, struct slot *slot);
// Counts a call against the key, and the model that it served last.
void kl_spend_pace(struct kl_scheduler *scheduler, struct key *key);
void kl_pace_on_undo(const struct call *call);
void kl_pace_on_headers(struct kl_scheduler *scheduler, struct slot *slot,
                        const struct kl_limits *stated);
void kl_pace_on_accepted(struct kl_scheduler *scheduler, struct slot *slot);
// Puts a rate refusal down to lanes or to pace, after the call has left its lane. Returns whether
// it was one lane too many.
bool kl_learn_from_rate(struct kl_scheduler *scheduler, const struct call *call);
void kl_pace_import(struct kl_scheduler *scheduler, struct slot *slot, int calls);

// ---- rests.c: what an answer does to its key. The caller refreshes the key. ----

void kl_rest_key(struct kl_scheduler *scheduler, struct key *key, const struct kl_result *result);
void kl_rest_slot(struct kl_scheduler *scheduler, const struct call *call,
                  const struct kl_result *result);
void kl_rests_on_accepted(struct kl_scheduler *scheduler, const struct call *call);
void kl_rests_on_success(struct kl_scheduler *scheduler, const struct call *call);
// Ends the key's rests for one lane too many that began during the call with this serial.
void kl_end_crowded_rests(struct kl_scheduler *scheduler, struct key *key, uint64_t serial);
void kl_note_refusal(struct key *key, enum kl_kind kind, const char *cause);
void kl_clear_strikes(struct kl_scheduler *scheduler, struct slot *slot);
// Puts a rest in place without a notice.
void kl_set_key_rest(struct kl_scheduler *scheduler, struct key *key, struct rest rest);
void kl_set_slot_rest(struct kl_scheduler *scheduler, struct slot *slot, struct rest rest);

// ---- health.c: models that close for everyone, and reopen by trial ----

void kl_health_on_overload(struct kl_scheduler *scheduler, const struct call *call,
                           uint64_t conversation);
void kl_health_on_accepted(struct kl_scheduler *scheduler, const struct call *call);
void kl_health_on_trial(struct kl_scheduler *scheduler, struct route *route,
                        const struct line *line, bool others_serve);
// For how long every model of the line that has a key has answered nothing but overload.
int64_t kl_outage_ms(const struct kl_scheduler *scheduler, const struct line *line);
void kl_route_close(struct kl_scheduler *scheduler, struct route *route, int64_t trial_ms);
void kl_route_reopen(struct kl_scheduler *scheduler, struct route *route);

// ---- homes.c: where each conversation's prompt cache is ----

// Zeroed if it has none.
struct address kl_home_find(struct kl_scheduler *scheduler, uint64_t conversation);
// A zeroed address drops the home.
void kl_home_set(struct kl_scheduler *scheduler, uint64_t conversation, struct address address);

// ---- lines.c: from a model's name to its routes ----

// Reads `model`, `api` and `named_only` of the request.
enum kl_admission kl_line_find(struct kl_scheduler *scheduler, const struct kl_request *request,
                               struct line **line);

// ---- choice.c: what one request should do next ----

struct choice {
    enum {
        CHOICE_START,
        CHOICE_WAIT,
        CHOICE_PAUSE,
        CHOICE_END
    } verdict;
    struct slot *slot;
    enum pick pick;
    int route;         // With an ordinary pick: its place in the line.
    bool others_serve; // With a trial: some open model is in service too.
    enum kl_exit exit;
};

// Changes nothing, except that it may begin the request's next round. `shunned` has a bit for each
// level that it will not take.
struct choice kl_choose(struct kl_scheduler *scheduler, struct kl_ticket *ticket, uint64_t shunned);
// The key that is due for a trial while quota or auth has closed them all, or NULL.
struct slot *kl_spent_trial(const struct kl_scheduler *scheduler, const struct line *line);
// Sets the pause that follows an overload.
void kl_plan_pause(const struct kl_scheduler *scheduler, struct kl_ticket *ticket);

// ---- endings.c: why a request cannot be served ----

// The exit of a request that has no attempt or no key left.
enum kl_exit kl_exit_of_failure(const struct kl_scheduler *scheduler,
                                const struct kl_ticket *ticket);
// Sets the ticket's exit, with its cause and Retry-After.
void kl_name_ending(const struct kl_scheduler *scheduler, struct kl_ticket *ticket,
                    enum kl_exit exit);
int kl_retry_after(const struct kl_scheduler *scheduler, const struct line *line);

// ---- queue.c: who goes first ----

// Starts, ends or queues a request that is between attempts.
void kl_place(struct kl_scheduler *scheduler, struct kl_ticket *ticket);
void kl_leave_queue(struct kl_scheduler *scheduler, struct kl_ticket *ticket);
// Takes every waiter out of the queue, onto `tickets`.
void kl_empty_queue(struct kl_scheduler *scheduler, struct list *tickets);
void kl_wake_paused(struct kl_scheduler *scheduler);
// The order of the queue as one number, for a request that is starting.
int64_t kl_urgency(const struct kl_scheduler *scheduler, const struct kl_ticket *ticket);
// Serves waiters until none can start or end.
void kl_dispatch(struct kl_scheduler *scheduler);
// When the first of the requests that have no timer of their own has waited long enough.
int64_t kl_queue_deadline(const struct kl_scheduler *scheduler);

// ---- calls.c: one attempt, from its lane to its result ----

void kl_start_call(struct kl_scheduler *scheduler, struct kl_ticket *ticket, struct choice choice);
// Takes back a call that never reached the provider. The ticket is then on no list.
void kl_undo_call(struct kl_scheduler *scheduler, struct kl_ticket *ticket);
// Frees the lane of a call whose caller left.
void kl_abandon_call(struct kl_scheduler *scheduler, struct kl_ticket *ticket);
// A conversation has just left a lane of this slot, and may be right back.
void kl_keep_warm(const struct kl_scheduler *scheduler, struct slot *slot);
void kl_end_request(struct kl_scheduler *scheduler, struct kl_ticket *ticket, enum kl_exit exit);

// ---- leases.c ----

// For a request of the lease: renews it, and fills in the model and the home. False if not live.
bool kl_lease_enter(struct kl_scheduler *scheduler, struct kl_request *request,
                    struct address *home);
// The lease's calls in progress change by so many.
void kl_lease_count_call(struct kl_scheduler *scheduler, uint64_t id, int change);
// Notes how the lease would end if its worker went away now.
void kl_lease_note(struct kl_scheduler *scheduler, const struct kl_ticket *ticket,
                   enum kl_exit exit);
void kl_leases_expire(struct kl_scheduler *scheduler);
int64_t kl_leases_deadline(const struct kl_scheduler *scheduler);
// The next expired lease that the host has not heard of, or 0.
uint64_t kl_lease_take_news(struct kl_scheduler *scheduler);
void kl_leases_free(struct kl_scheduler *scheduler);

// ---- state.c ----

void kl_announce_key(struct kl_scheduler *scheduler, struct key *key, unsigned changes);
void kl_announce_slot(struct kl_scheduler *scheduler, struct slot *slot, unsigned changes);

// ---- topology.c ----

void kl_topology_free(struct kl_scheduler *scheduler);

// ---- scheduler.c ----

// Opens every call that takes the time: does what has fallen due.
void kl_advance(struct kl_scheduler *scheduler, int64_t now);
// Gives the ticket a line in the present topology if it has none, or ends it and returns false.
bool kl_reroute(struct kl_scheduler *scheduler, struct kl_ticket *ticket);

#pragma GCC visibility pop
