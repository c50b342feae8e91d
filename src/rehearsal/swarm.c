#include "rehearsal/swarm.h"

#include "rehearsal/chance.h"
#include "rehearsal/memory.h"

// The Vercel AI SDK's policy.
enum {
    SDK_RETRIES = 2,
    SDK_FIRST_BACKOFF_MS = 2000, // doubles
    SDK_IGNORED_WAIT_MS = 60000, // a stated wait this long or longer
};

struct agent {
    struct swarm *swarm;
    struct timer timer; // its next call, its next retry, or its giving up
    struct random random;
    struct prompt prompt;
    enum kl_priority priority;
    bool is_asking;
    int64_t calls_done; // in this turn
    int retries;
    int64_t asked_ms;
    int64_t finished_ms;
};

struct swarm {
    const struct scenario *scenario;
    struct timeline *timeline;
    struct carrier carrier;
    struct tally *tally;
    struct agent *agents;
    int64_t working; // agents that have not stopped
};

static void begin_turn(struct agent *agent) {
    agent->calls_done = 0;
    agent->prompt.conversation = random_next(&agent->random) | 1; // 0 would mean none
}

static void begin_call(struct timer *timer);

static void end_call(struct agent *agent, int64_t pause_ms) {
    struct swarm *swarm = agent->swarm;
    int64_t now_ms = swarm->timeline->now_ms;
    swarm->tally->longest_call_ms = MAX(swarm->tally->longest_call_ms, now_ms - agent->asked_ms);
    int64_t next_ms = MIN(now_ms + pause_ms, swarm->scenario->duration_ms);
    timeline_set(swarm->timeline, &agent->timer, next_ms, begin_call);
}

// The turn is dropped, but not lost: that was the agent's own choice.
static void give_up(struct timer *timer) {
    struct agent *agent = CONTAINER_OF(timer, struct agent, timer);
    struct swarm *swarm = agent->swarm;
    agent->is_asking = false;
    swarm->tally->exits[KL_EXIT_CLIENT_GONE]++;
    begin_turn(agent);
    end_call(agent, swarm->scenario->pause_ms);
    swarm->carrier.cancel(swarm->carrier.context, agent->prompt.agent);
}

static void send_request(struct timer *timer) {
    struct agent *agent = CONTAINER_OF(timer, struct agent, timer);
    struct swarm *swarm = agent->swarm;
    const struct scenario *scenario = swarm->scenario;
    if (scenario->give_up_chance > 0 &&
        random_fraction(&agent->random) < scenario->give_up_chance) {
        int64_t patience_ms = random_between(&agent->random, 0, scenario->call_ms.low - 1);
        timeline_set(swarm->timeline, timer, swarm->timeline->now_ms + patience_ms, give_up);
    }
    agent->is_asking = true;
    swarm->carrier.send(swarm->carrier.context, &agent->prompt, agent->priority);
}

static void begin_call(struct timer *timer) {
    struct agent *agent = CONTAINER_OF(timer, struct agent, timer);
    const struct scenario *scenario = agent->swarm->scenario;
    agent->asked_ms = agent->swarm->timeline->now_ms;
    if (agent->asked_ms >= scenario->duration_ms) {
        agent->swarm->working--;
        return;
    }
    agent->retries = 0;
    agent->prompt.bytes =
        (scenario->prompt_kib + agent->calls_done * scenario->growth_kib) * (int64_t)KIB;
    send_request(timer);
}

static void finish_call(struct agent *agent) {
    struct swarm *swarm = agent->swarm;
    struct tally *tally = swarm->tally;
    agent->finished_ms = swarm->timeline->now_ms;
    tally->calls_finished++;
    tally->calls_in_time += agent->finished_ms <= swarm->scenario->duration_ms;
    tally->total_call_ms += agent->finished_ms - agent->asked_ms;
    if (++agent->calls_done == swarm->scenario->calls_per_turn) {
        tally->turns_finished++;
        begin_turn(agent);
    }
    end_call(agent, swarm->scenario->pause_ms);
}

static bool is_retryable(int status) {
    return status == 0 || status == 408 || status == 409 || status == 429 || status >= 500;
}

static void retry_call(struct agent *agent, int64_t stated_ms) {
    struct timeline *timeline = agent->swarm->timeline;
    int64_t backoff_ms = (int64_t)SDK_FIRST_BACKOFF_MS << agent->retries++;
    int64_t wait_ms = stated_ms > 0 && stated_ms < SDK_IGNORED_WAIT_MS ? stated_ms : backoff_ms;
    timeline_set(timeline, &agent->timer, timeline->now_ms + wait_ms, send_request);
}

void swarm_answer(struct swarm *swarm, size_t number, struct answer answer) {
    struct agent *agent = &swarm->agents[number];
    ASSERT(agent->is_asking);
    agent->is_asking = false;
    swarm->tally->exits[answer.exit] += answer.has_exit;
    if (answer.finished) {
        finish_call(agent);
    } else if (is_retryable(answer.status) && agent->retries < SDK_RETRIES) {
        retry_call(agent, answer.retry_after_ms);
    } else {
        swarm->tally->turns_lost++;
        begin_turn(agent);
        end_call(agent, swarm->scenario->restart_ms);
    }
}

// The high ones come first and the low ones after them; the poisoned ones are the last of all.
static void cast_agent(const struct scenario *scenario, int64_t number, struct agent *agent) {
    int64_t high = portion_of(scenario->high_priority, scenario->agents);
    int64_t low = portion_of(scenario->low_priority, scenario->agents);
    if (number < high + low)
        agent->priority = number < high ? KL_PRIORITY_HIGH : KL_PRIORITY_LOW;
    agent->prompt.agent = (size_t)number;
    agent->prompt.poisoned =
        number >= scenario->agents - portion_of(scenario->poisoned, scenario->agents);
}

struct swarm *swarm_new(const struct scenario *scenario, uint64_t seed, struct timeline *timeline,
                        struct carrier carrier, struct tally *tally) {
    struct swarm *swarm = NEW(struct swarm);
    *swarm = (struct swarm){
        scenario,        timeline, carrier, tally, NEW_ARRAY(struct agent, scenario->agents),
        scenario->agents};
    for (int64_t i = 0; i < scenario->agents; i++) {
        struct agent *agent = &swarm->agents[i];
        agent->swarm = swarm;
        agent->random = chance_stream(seed, CHANCE_AGENTS, (uint64_t)i);
        cast_agent(scenario, i, agent);
        begin_turn(agent);
        int64_t start_ms = timeline->now_ms + random_between(&agent->random, 0, scenario->pause_ms);
        timeline_set(timeline, &agent->timer, MIN(start_ms, scenario->duration_ms), begin_call);
    }
    return swarm;
}

void swarm_free(struct swarm *swarm) {
    for (int64_t i = 0; i < swarm->scenario->agents; i++)
        timeline_cancel(swarm->timeline, &swarm->agents[i].timer);
    free(swarm->agents);
    free(swarm);
}

bool swarm_is_done(const struct swarm *swarm) {
    return swarm->working == 0;
}

int64_t swarm_hungriest_ms(const struct swarm *swarm) {
    int64_t earliest_ms = NEVER;
    for (int64_t i = 0; i < swarm->scenario->agents; i++)
        if (!swarm->agents[i].prompt.poisoned)
            earliest_ms = MIN(earliest_ms, swarm->agents[i].finished_ms);
    return earliest_ms;
}
