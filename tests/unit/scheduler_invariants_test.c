// Seeded random calls on the scheduler, in any order that its interface allows, against what must
// always hold. A failure names its seed.
#include "scheduler_rig.h"

#include "base/random.h"

enum {
    SEEDS = 150,
    STEPS = 500,
    AGENTS = 12,
    POOLS = 3,
    MOST_KEYS = 4,
    LEASES = 4,
};

struct agent {
    struct job *job;
    int seen_attempts;
    bool only_transient; // Every refusal so far was a rate limit or an overload.
    bool met_bare_403;
    uint64_t overloaded_key; // Of its last attempt.
    char overloaded_model[KL_MODEL_NAME_SIZE];
};

static struct {
    int seed;
    struct random random;
    struct kl_pool pools[POOLS];
    int pool_count;
    struct agent agents[AGENTS];
    uint64_t leases;
} run;

#define check(condition)                                                                           \
    do {                                                                                           \
        if (!(condition))                                                                          \
            fail_msg("seed %d: %s", run.seed, #condition);                                         \
    } while (0)

static int roll(int low, int high) {
    return (int)random_between(&run.random, low, high);
}

static bool one_in(int count) {
    return roll(1, count) == 1;
}

static int some_key(void) {
    int pool = roll(0, run.pool_count - 1);
    return pool * KL_POOL_STRIDE + roll(0, run.pools[pool].key_count - 1);
}

static bool is_under_way(const struct agent *agent) {
    return agent->job && agent->job->key != ENDED;
}

static void reconfigure(void) {
    static const char *const candidates[] = {"next", "last"}, *const models[] = {"other"};
    run.pool_count = roll(1, POOLS);
    for (int at = 0; at < run.pool_count; at++) {
        struct kl_pool *pool = &run.pools[at];
        *pool = POOL(roll(1, MOST_KEYS));
        pool->lanes = roll(0, 3);
        pool->tier = roll(1, 2);
        pool->context = roll(0, 2);
        pool->requests_per_minute = one_in(5) ? roll(5, 30) : 0;
        pool->candidates = (struct kl_names){candidates, roll(0, 2)};
        pool->models = (struct kl_names){models, at ? roll(0, 1) : 1};
    }
    check(rig_configure(run.pools, run.pool_count));
}

static void start(struct agent *agent) {
    struct kl_request request = {.model = one_in(4) ? "other" : NULL};
    request.priority = (enum kl_priority)roll(0, KL_PRIORITY_LOW);
    request.conversation = (uint64_t)roll(0, AGENTS);
    request.pinned_key = !request.model && one_in(8) ? identity_of(some_key()) : 0;
    request.lease = one_in(4) ? kl_next_lease(rig.scheduler, 0) : 0;
    *agent = (struct agent){.job = rig_ask(request), .only_transient = true};
}

static void answer(struct agent *agent) {
    static const enum kl_kind kinds[] = {KL_OK, KL_OK, KL_OK, KL_RATE, KL_OVERLOAD, KL_OVERLOAD};
    struct kl_result result = {.kind = kinds[roll(0, COUNT_OF(kinds) - 1)]};
    if (one_in(15))
        result.kind = (enum kl_kind)roll(KL_QUOTA, KL_REQUEST);
    result.wait_ms = one_in(4) ? roll(1, 400 * SECOND) : 0;
    result.unexplained = one_in(2);
    result.maybe_billed = one_in(8);
    result.local = one_in(20);
    bool transient = result.kind == KL_RATE || result.kind == KL_OVERLOAD;
    agent->only_transient &= transient;
    agent->met_bare_403 |= result.kind == KL_AUTH && result.unexplained;
    agent->overloaded_key = result.kind == KL_OVERLOAD ? agent->job->action.place.identity : 0;
    memcpy(agent->overloaded_model, agent->job->model, sizeof agent->overloaded_model);

    struct kl_place place;
    bool placed = kl_find_identity(rig.scheduler, agent->job->action.place.identity, &place);
    struct kl_key_view before = placed ? key_view(place.index) : (struct kl_key_view){0};
    rig_report(agent->job, result);
    if (transient && placed) {
        struct kl_key_view after = key_view(place.index);
        check(after.state != KL_KEY_QUOTA || before.state == KL_KEY_QUOTA);
        // A request that ends puts its earlier 403s down to their keys, and this may be one.
        bool blamed =
            agent->met_bare_403 && agent->job->key == ENDED && after.state == KL_KEY_INVALID;
        check(blamed || after.rest_ms <= MAX(before.rest_ms, KL_LONGEST_REST_SECONDS * SECOND));
    }
}

static void act(struct agent *agent) {
    struct job *job = agent->job;
    if (!is_under_way(agent)) {
        start(agent);
    } else if (one_in(25)) {
        cancel(job);
        agent->job = NULL;
    } else if (job->key == WAITING) {
        return;
    } else if (one_in(10)) {
        struct kl_limits limits = {9, roll(0, 9), 5 * SECOND, -1, -1};
        kl_report_limits(rig.scheduler, job->ticket, &limits, rig.now);
    } else if (one_in(5)) {
        output(job);
    } else {
        answer(agent);
    }
}

static void grant_or_end_lease(void) {
    if (totals().leases == LEASES) {
        kl_lease_end(rig.scheduler, kl_next_lease(rig.scheduler, 0), one_in(2), rig.now);
        return;
    }
    char claim[16];
    snprintf(claim, sizeof claim, "%d", roll(1, 2 * LEASES));
    int retry_after;
    struct kl_lease_terms terms = {++run.leases, claim, NULL, 30 * SECOND};
    kl_lease_grant(rig.scheduler, &terms, rig.now, &retry_after);
}

static void step(void) {
    if (one_in(100))
        reconfigure();
    else if (one_in(40))
        command(some_key(), one_in(2) ? KL_RESET : KL_ENABLE);
    else if (one_in(150))
        command(some_key(), KL_DISABLE);
    else if (one_in(30))
        grant_or_end_lease();
    else if (one_in(5))
        pass(roll(0, one_in(10) ? MINUTE : SECOND));
    else
        act(&run.agents[roll(0, AGENTS - 1)]);
    drain();
}

static void check_start(const struct agent *agent) {
    const struct job *job = agent->job;
    int cap = run.pools[job->action.place.pool].lanes;
    struct kl_key_view view = key_view(job->key);
    check(!cap || view.in_flight <= cap);
    check(view.state != KL_KEY_DISABLED);
    if (rig.options.rounds == 1)
        check(job->action.place.identity != agent->overloaded_key ||
              strcmp(job->model, agent->overloaded_model) != 0);
}

static void check_agents(void) {
    int waiting = 0, calling = 0;
    for (struct agent *agent = run.agents; agent < run.agents + AGENTS; agent++) {
        const struct job *job = agent->job;
        if (!job)
            continue;
        check(job->action.attempts <= rig.options.max_attempts);
        if (job->key >= 0 && job->action.attempts > agent->seen_attempts)
            check_start(agent);
        if (job->key == ENDED) {
            check(!agent->only_transient || !kl_exit_is_charged(job->action.exit));
            check(job->action.retry_after >= 0 && job->action.retry_after < 60);
        }
        agent->seen_attempts = job->action.attempts;
        waiting += job->key == WAITING;
        calling += job->key >= 0;
    }
    check(totals().waiting == waiting && totals().in_flight == calling);
}

// With every call served at once, no request outlives its waiting time, and no lane is left taken.
static void wind_down(void) {
    for (int64_t until = rig.now + rig.options.wait_ms; rig.now <= until + SECOND; pass(SECOND))
        while (totals().in_flight)
            for (struct agent *agent = run.agents; agent < run.agents + AGENTS; agent++)
                if (agent->job && agent->job->key >= 0)
                    finish(agent->job);
    check(totals().waiting == 0);
    for (int pool = 0; pool < run.pool_count; pool++)
        for (int key = 0; key < run.pools[pool].key_count; key++)
            check(key_view(pool * KL_POOL_STRIDE + key).in_flight == 0);
}

RIG_TEST(random_calls_keep_the_invariants) {
    for (int seed = 1; seed <= SEEDS; seed++) {
        rig_restart();
        memset(&run, 0, sizeof run);
        run.seed = seed;
        run.random = (struct random){mix64((uint64_t)seed)};
        rig.options.max_attempts = one_in(3) ? roll(1, 20) : KL_MAX_ATTEMPTS;
        rig.options.rounds = one_in(3) ? roll(2, 3) : 1;
        rig.options.wait_ms = roll(0, 240) * SECOND;
        rig.options.queue_limit = roll(AGENTS / 2, 2 * AGENTS);
        rig.options.failover = !one_in(15);
        reconfigure();
        for (int count = 0; count < STEPS; count++) {
            step();
            check_agents();
        }
        wind_down();
    }
}

RIG_TEST(no_key_follows_itself_and_no_lane_idles_under_transient_refusals) {
    for (run.seed = 1; run.seed <= SEEDS; run.seed++) {
        rig_restart();
        run.random = (struct random){mix64((uint64_t)run.seed)};
        int keys = roll(1, 6), more_keys = roll(1, 6);
        configure(POOL(keys, .lanes = 1), POOL(more_keys, .lanes = 1));
        struct job *job = ask();
        for (int last = WAITING; job->key != ENDED; wait_of(job)) {
            check(job->key != last);
            last = job->key;
            refuse(job, one_in(2) ? KL_RATE : KL_OVERLOAD);
        }
        check(job->action.exit == KL_EXIT_PROVIDER_OVERLOADED);
        check(job->action.attempts == keys + more_keys);
        pass(KL_LONGEST_REST_SECONDS * SECOND);
        ask_many(20);
        check(totals().in_flight == keys + more_keys);
    }
}

int main(void) {
    return rig_run_tests();
}
