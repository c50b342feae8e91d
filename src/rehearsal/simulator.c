#include "rehearsal/simulator.h"

#include "keylane/watch.h"
#include "rehearsal/ceiling.h"
#include "rehearsal/memory.h"
#include "rehearsal/variables.h"

struct request {
    struct simulator *simulator;
    struct kl_ticket *ticket; // NULL while the agent has no request open
    struct prompt prompt;
    const struct config *config; // as it was when the request came
    int64_t submitted_ms;
    int64_t waited_ms;
    int64_t waiting_since_ms;

    bool is_calling;
    struct fake_call call; // the latest
    struct timer timer;    // that call's first output, then its end
};

struct simulator {
    const struct scenario *scenario;
    const struct config **configs; // all that it has had, the first of which laid out the keys
    size_t config_count;
    struct tally tally;
    struct timeline timeline;
    struct kl_scheduler *scheduler;
    struct timer deadline;
    int64_t deadline_ms;
    struct fake_provider *provider;
    struct swarm *swarm;
    struct request *requests; // one for each agent
    int *calls_on_key;
};

static const struct config *latest_config(const struct simulator *simulator) {
    return simulator->configs[simulator->config_count - 1];
}

static int64_t now_of(const struct request *request) {
    return request->simulator->timeline.now_ms;
}

static bool is_delivered_whole(const struct request *request) {
    enum delivery asked = request->simulator->scenario->delivery;
    return asked == DELIVERY_DEFAULT ? request->config->settings.stream == STREAM_WHOLE
                                     : asked == DELIVERY_WHOLE;
}

static struct kl_result result_of(const struct request *request) {
    switch (request->call.fate) {
    case FATE_SERVED:
        return (struct kl_result){.kind = KL_OK, .delivered = !is_delivered_whole(request)};
    case FATE_BROKEN:
        return (struct kl_result){
            .kind = KL_OVERLOAD, .maybe_billed = true, .delivered = !is_delivered_whole(request)};
    case FATE_STALLED:
        return (struct kl_result){.kind = KL_OVERLOAD, .maybe_billed = true};
    default: {
        const struct refusal *refusal = fate_refusal(request->call.fate);
        return (struct kl_result){.kind = kl_error_kind(refusal->status, refusal->zai_code)};
    }
    }
}

static void hang_up(struct request *request) {
    struct simulator *simulator = request->simulator;
    timeline_cancel(&simulator->timeline, &request->timer);
    fake_provider_end(simulator->provider, &request->call);
    simulator->calls_on_key[request->call.key]--;
    request->is_calling = false;
    request->waiting_since_ms = now_of(request);
}

static void end_attempt(struct timer *timer) {
    struct request *request = CONTAINER_OF(timer, struct request, timer);
    struct kl_result result = result_of(request);
    hang_up(request);
    kl_report_result(request->simulator->scheduler, request->ticket, &result, now_of(request));
}

static void report_output(struct timer *timer) {
    struct request *request = CONTAINER_OF(timer, struct request, timer);
    kl_report_output(request->simulator->scheduler, request->ticket, now_of(request));
    timeline_set(&request->simulator->timeline, timer, request->call.end_ms, end_attempt);
}

// The provider's number for a key, which a reload does not change.
static size_t key_number(const struct simulator *simulator, struct kl_place place) {
    const struct config *first = simulator->configs[0];
    const struct key_config *key = simulator->config_count == 1
                                       ? config_key_at(first, place)
                                       : config_key_by_identity(first, place.identity);
    ASSERT(key && key->identity == place.identity);
    return (size_t)(key - first->keys);
}

static void start_attempt(struct request *request, const struct kl_action *action) {
    struct simulator *simulator = request->simulator;
    const struct pool_config *pool = &latest_config(simulator)->pools[action->place.pool];
    size_t key = key_number(simulator, action->place);
    simulator->calls_on_key[key]++;
    ASSERT(!pool->lanes_per_key || simulator->calls_on_key[key] <= (int)pool->lanes_per_key);

    bool first_model = !pool->model || strcmp(action->model, pool->model) == 0;
    struct fake_call call = request->call = fake_provider_begin(
        simulator->provider, key, first_model, &request->prompt, now_of(request));
    request->is_calling = true;
    int64_t stalled_ms = now_of(request) + request->config->settings.stall_ms;
    if (MIN(call.output_ms, call.end_ms) > stalled_ms) {
        request->call.fate = fate_is_admitted(call.fate) ? FATE_STALLED : call.fate;
        timeline_set(&simulator->timeline, &request->timer, stalled_ms, end_attempt);
    } else if (call.output_ms != NEVER) {
        timeline_set(&simulator->timeline, &request->timer, call.output_ms, report_output);
    } else {
        timeline_set(&simulator->timeline, &request->timer, call.end_ms, end_attempt);
    }
}

static int status_of(const struct request *request, const struct kl_action *action) {
    const struct settings *settings = &request->config->settings;
    // Once its 200 is out, the caller hears of a failure as an event.
    if (action->exit == KL_EXIT_FINISHED || action->exit == KL_EXIT_STREAM_BROKEN ||
        now_of(request) - request->submitted_ms >= settings->keepalive_ms)
        return 200;
    if (!settings->failover && action->attempts > 0 && request->call.fate <= FATE_ERROR_EVENT)
        return fate_refusal(request->call.fate)->status;
    if (action->exit == KL_EXIT_PROVIDER_QUOTA_EXHAUSTED)
        return 402;
    return 503; // or 429 or 502: an agent retries them all
}

static void end_request(struct request *request, const struct kl_action *action) {
    bool finished = action->exit == KL_EXIT_FINISHED;
    ASSERT(finished == (action->attempts > 0 && request->call.fate == FATE_SERVED));
    request->ticket = NULL;
    struct answer answer = {.finished = finished,
                            .status = status_of(request, action),
                            .has_exit = true,
                            .exit = action->exit};
    if (request->config->settings.failover || action->attempts == 0)
        answer.retry_after_ms = (int64_t)action->retry_after * 1000;
    swarm_answer(request->simulator->swarm, request->prompt.agent, answer);
}

static void take_action(struct simulator *simulator, const struct kl_action *action) {
    struct request *request = action->user;
    ASSERT(request->ticket && request->ticket == action->ticket && !request->is_calling);
    request->waited_ms += simulator->timeline.now_ms - request->waiting_since_ms;
    ASSERT(request->waited_ms <= request->config->settings.wait_ms);
    ASSERT(action->attempts <= (int)request->config->settings.max_attempts);
    if (action->type == KL_START)
        start_attempt(request, action);
    else
        end_request(request, action);
}

static void tick(struct timer *timer) {
    struct simulator *simulator = CONTAINER_OF(timer, struct simulator, deadline);
    simulator->deadline_ms = NEVER;
    kl_tick(simulator->scheduler, simulator->timeline.now_ms);
}

static void settle(struct simulator *simulator) {
    struct kl_action action;
    while (kl_next_action(simulator->scheduler, &action))
        take_action(simulator, &action);
    int64_t deadline_ms = kl_next_deadline(simulator->scheduler);
    if (deadline_ms != simulator->deadline_ms)
        timeline_set(&simulator->timeline, &simulator->deadline, deadline_ms, tick);
    simulator->deadline_ms = deadline_ms;
}

static void submit(void *context, const struct prompt *prompt, enum kl_priority priority) {
    struct simulator *simulator = context;
    struct request *request = &simulator->requests[prompt->agent];
    int64_t now_ms = simulator->timeline.now_ms;
    ASSERT(!request->ticket);
    *request = (struct request){.simulator = simulator,
                                .prompt = *prompt,
                                .config = latest_config(simulator),
                                .submitted_ms = now_ms,
                                .waiting_since_ms = now_ms};
    // A pool 1 without a MODEL serves any name but `auto`.
    struct kl_request wish = {.model = request->config->pools[0].model ? NULL : FAKE_MODEL "1",
                              .api = 1U << API_CHAT,
                              .priority = priority,
                              .conversation = prompt->conversation,
                              .user = request};
    if (kl_submit(simulator->scheduler, &wish, now_ms, &request->ticket) != KL_ADMITTED) {
        request->ticket = NULL;
        swarm_answer(simulator->swarm, prompt->agent, (struct answer){.status = 404});
    }
}

static void cancel(void *context, size_t agent) {
    struct simulator *simulator = context;
    struct request *request = &simulator->requests[agent];
    if (request->is_calling)
        hang_up(request);
    kl_cancel(simulator->scheduler, request->ticket, simulator->timeline.now_ms);
    request->ticket = NULL;
}

void simulator_reload(struct simulator *simulator, const struct config *config) {
    size_t size = ++simulator->config_count * sizeof(const struct config *);
    simulator->configs = memory_or_exit(realloc(simulator->configs, size));
    simulator->configs[simulator->config_count - 1] = config_retain(config);
    // A loaded topology is within the scheduler's bounds, so only memory can be lacking.
    if (!kl_configure(simulator->scheduler, &config->topology, simulator->timeline.now_ms))
        exit_out_of_memory();
    settle(simulator);
}

struct simulator *simulator_new(const struct scenario *scenario, const struct config *config,
                                uint64_t seed) {
    struct simulator *simulator = NEW(struct simulator);
    *simulator = (struct simulator){
        .scenario = scenario,
        .scheduler = memory_or_exit(kl_create()),
        .deadline_ms = NEVER,
        .provider = fake_provider_new(scenario, &config->topology, seed, &simulator->tally),
        .requests = NEW_ARRAY(struct request, scenario->agents),
        .calls_on_key = NEW_ARRAY(int, config->key_count),
    };
    struct carrier carrier = {simulator, submit, cancel};
    simulator->swarm = swarm_new(scenario, seed, &simulator->timeline, carrier, &simulator->tally);
    simulator_reload(simulator, config);
    return simulator;
}

void simulator_free(struct simulator *simulator) {
    swarm_free(simulator->swarm);
    timeline_free(&simulator->timeline);
    fake_provider_free(simulator->provider);
    kl_destroy(simulator->scheduler);
    for (size_t i = 0; i < simulator->config_count; i++)
        config_release(simulator->configs[i]);
    free(simulator->configs);
    free(simulator->requests);
    free(simulator->calls_on_key);
    free(simulator);
}

void simulator_run(struct simulator *simulator, int64_t until_ms) {
    while (!swarm_is_done(simulator->swarm) && timeline_step(&simulator->timeline, until_ms))
        settle(simulator);
    if (until_ms != NEVER) {
        simulator->timeline.now_ms = MAX(simulator->timeline.now_ms, until_ms);
        return;
    }
    // Otherwise a request is waiting with no deadline, and would hang for ever.
    ASSERT(swarm_is_done(simulator->swarm));
    struct kl_totals totals;
    kl_view_totals(simulator->scheduler, &totals);
    ASSERT(totals.waiting == 0 && totals.in_flight == 0);
}

const struct tally *simulator_tally(const struct simulator *simulator) {
    return &simulator->tally;
}

const struct swarm *simulator_swarm(const struct simulator *simulator) {
    return simulator->swarm;
}

struct tally simulate(const struct scenario *scenario, const struct config *config, uint64_t seed) {
    struct simulator *simulator = simulator_new(scenario, config, seed);
    simulator_run(simulator, NEVER);
    struct tally tally = simulator->tally;
    simulator_free(simulator);
    tally.ceiling = ceiling_calls(scenario, &config->topology, seed);
    return tally;
}
