// Agents wait in one line and keys in another, and the two heads are paired. A key that cannot
// serve leaves its line until one of its calls ends, or the time comes that the provider named.
#include "rehearsal/ceiling.h"

#include "base/list.h"
#include "rehearsal/memory.h"
#include "rehearsal/swarm.h"

struct oracle {
    struct timeline timeline;
    struct fake_provider *provider;
    struct swarm *swarm;
    struct oracle_key *keys;
    struct oracle_request *requests;
    struct list offered_keys;
    struct list waiting_requests;
};

struct oracle_key {
    struct oracle *oracle;
    struct list link;
    struct timer reopening;
};

struct oracle_request {
    struct oracle *oracle;
    struct list link;
    struct timer ending; // set while the call runs
    struct fake_call call;
};

static void offer_key(struct oracle_key *key) {
    list_remove(&key->link);
    list_push_back(&key->oracle->offered_keys, &key->link);
}

static void reopen_key(struct timer *timer) {
    offer_key(CONTAINER_OF(timer, struct oracle_key, reopening));
}

static void free_lane(struct oracle_request *request) {
    fake_provider_end(request->oracle->provider, &request->call);
    offer_key(&request->oracle->keys[request->call.key]);
}

static void finish_request(struct timer *timer) {
    struct oracle_request *request = CONTAINER_OF(timer, struct oracle_request, ending);
    struct oracle *oracle = request->oracle;
    free_lane(request);
    swarm_answer(oracle->swarm, (size_t)(request - oracle->requests),
                 (struct answer){.finished = true});
}

static void pair_up(struct oracle *oracle) {
    struct timeline *timeline = &oracle->timeline;
    while (!list_is_empty(&oracle->waiting_requests) && !list_is_empty(&oracle->offered_keys)) {
        struct oracle_key *key = CONTAINER_OF(oracle->offered_keys.next, struct oracle_key, link);
        size_t number = (size_t)(key - oracle->keys);
        int64_t open_ms = fake_provider_open_at(oracle->provider, number, timeline->now_ms);
        if (open_ms > timeline->now_ms) {
            list_remove(&key->link);
            timeline_set(timeline, &key->reopening, open_ms, reopen_key);
            continue;
        }
        struct oracle_request *request =
            CONTAINER_OF(oracle->waiting_requests.next, struct oracle_request, link);
        list_remove(&request->link);
        request->call = fake_provider_begin_lucky(oracle->provider, number, timeline->now_ms);
        timeline_set(timeline, &request->ending, request->call.end_ms, finish_request);
        offer_key(key);
    }
}

// A poisoned prompt can never be served, so it is never sent.
static void take_request(void *context, const struct prompt *prompt, enum kl_priority priority) {
    (void)priority;
    struct oracle *oracle = context;
    if (!prompt->poisoned)
        list_push_back(&oracle->waiting_requests, &oracle->requests[prompt->agent].link);
}

static void cancel_request(void *context, size_t agent) {
    struct oracle *oracle = context;
    struct oracle_request *request = &oracle->requests[agent];
    list_remove(&request->link);
    if (request->ending.place)
        free_lane(request);
    timeline_cancel(&oracle->timeline, &request->ending);
}

static void form_lines(struct oracle *oracle, size_t key_count, size_t agents) {
    list_init(&oracle->offered_keys);
    list_init(&oracle->waiting_requests);
    oracle->keys = NEW_ARRAY(struct oracle_key, key_count);
    for (size_t i = 0; i < key_count; i++) {
        oracle->keys[i].oracle = oracle;
        list_push_back(&oracle->offered_keys, &oracle->keys[i].link);
    }
    oracle->requests = NEW_ARRAY(struct oracle_request, agents);
    for (size_t i = 0; i < agents; i++) {
        oracle->requests[i].oracle = oracle;
        list_init(&oracle->requests[i].link);
    }
}

int64_t ceiling_calls(const struct scenario *scenario, const struct kl_topology *topology,
                      uint64_t seed) {
    struct tally tally = {0};
    struct oracle oracle = {.provider = fake_provider_new(scenario, topology, seed, &tally)};
    form_lines(&oracle, fake_provider_key_count(oracle.provider), (size_t)scenario->agents);
    struct carrier carrier = {&oracle, take_request, cancel_request};
    oracle.swarm = swarm_new(scenario, seed, &oracle.timeline, carrier, &tally);
    while (timeline_step(&oracle.timeline, scenario->duration_ms))
        pair_up(&oracle);
    swarm_free(oracle.swarm);
    timeline_free(&oracle.timeline);
    fake_provider_free(oracle.provider);
    free(oracle.keys);
    free(oracle.requests);
    return tally.calls_in_time;
}
