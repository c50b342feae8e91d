#include "admin/activity.h"

#include "base/clock.h"
#include "keylane/watch.h"

static struct activity *activity_of(struct observer *observer) {
    return CONTAINER_OF(observer, struct activity, observer);
}

// NULL for a pool that a reload has dropped.
static struct pool_activity *find_pool(struct activity *activity, uint32_t number) {
    for (size_t i = 0; i < activity->pool_count; i++)
        if (activity->pools[i].number == number)
            return &activity->pools[i];
    return NULL;
}

static void follow_pools(struct activity *activity) {
    const struct config *config = activity->gateway->config;
    struct pool_activity pools[KL_MAX_POOLS];
    for (size_t i = 0; i < config->pool_count; i++) {
        uint32_t number = config->pools[i].number;
        const struct pool_activity *known = find_pool(activity, number);
        pools[i] = known ? *known : (struct pool_activity){.number = number};
    }
    activity->pool_count = config->pool_count;
    memcpy(activity->pools, pools, config->pool_count * sizeof pools[0]);
}

static void count_in_pool(struct pool_activity *pool, const struct attempt_record *attempt) {
    if (attempt->abandoned)
        pool->abandoned++;
    else
        pool->attempts[attempt->kind]++;
    pool->usage.input += attempt->usage.input;
    pool->usage.cached += attempt->usage.cached;
    pool->usage.output += attempt->usage.output;
}

static void on_attempt(struct observer *observer, const struct attempt_record *attempt) {
    struct activity *activity = activity_of(observer);
    uint64_t *measures = activity->history.latest.measures;
    enum kl_kind kind = attempt->kind;
    measures[MEASURE_CALLS]++;
    measures[MEASURE_RATE_REFUSALS] += kind == KL_RATE;
    measures[MEASURE_OVERLOAD_REFUSALS] += kind == KL_OVERLOAD;
    measures[MEASURE_OTHER_REFUSALS] += kind == KL_QUOTA || kind == KL_AUTH || kind == KL_MODEL;
    measures[MEASURE_INPUT_TOKENS] += attempt->usage.input;
    measures[MEASURE_CACHED_TOKENS] += attempt->usage.cached;
    measures[MEASURE_OUTPUT_TOKENS] += attempt->usage.output;

    struct pool_activity *pool = find_pool(activity, attempt->pool);
    if (pool)
        count_in_pool(pool, attempt);
}

static enum measure measure_of(enum kl_exit exit) {
    if (exit == KL_EXIT_FINISHED)
        return MEASURE_FINISHED;
    if (exit == KL_EXIT_CLIENT_GONE)
        return MEASURE_LEFT;
    return kl_exit_is_charged(exit) ? MEASURE_REJECTED : MEASURE_LOST;
}

static void on_request(struct observer *observer, const struct request_record *request) {
    struct activity *activity = activity_of(observer);
    struct period *latest = &activity->history.latest;
    enum measure measure = measure_of(request->exit);
    activity->requests[request->exit]++;
    latest->measures[measure]++;
    histogram_record(&latest->first_output, request->first_output_ms);
    histogram_record(&activity->duration, request->duration_ms);
    if (request->attempt_count > 0)
        histogram_record(&activity->lane_wait, request->attempts[0].started_ms);

    if (measure == MEASURE_LOST) {
        trails_add(&activity->lost, request);
    } else if (measure == MEASURE_FINISHED && request->attempt_count > 1) {
        latest->measures[MEASURE_SAVED]++;
        trails_add(&activity->saved, request);
    }
}

static void on_notice(struct observer *observer, const struct kl_notice *notice) {
    activity_of(observer)->expired_leases += notice->type == KL_NOTICE_LEASE_EXPIRED;
}

static void on_reload(struct observer *observer) {
    struct activity *activity = activity_of(observer);
    activity->reloads++;
    follow_pools(activity);
}

static void on_tick(uv_timer_t *timer) {
    struct activity *activity = CONTAINER_OF(timer, struct activity, timer);
    struct kl_totals totals;
    kl_view_totals(activity->gateway->scheduler, &totals);
    history_tick(&activity->history, totals.in_flight, totals.waiting,
                 gateway_now(activity->gateway));
}

void activity_open(struct activity *activity, struct gateway *gateway) {
    activity->gateway = gateway;
    activity->started_wall_ms = clock_wall_ms();
    activity->history.latest.began = gateway_now(gateway);
    follow_pools(activity);
    activity->observer = (struct observer){.on_notice = on_notice,
                                           .on_attempt = on_attempt,
                                           .on_request = on_request,
                                           .on_reload = on_reload};
    gateway_observe(gateway, &activity->observer);
    uv_timer_init(gateway->loop, &activity->timer);
    uv_timer_start(&activity->timer, on_tick, HISTORY_TICK_MS, HISTORY_TICK_MS);
}

void activity_close(struct activity *activity) {
    uv_close((uv_handle_t *)&activity->timer, NULL);
}
