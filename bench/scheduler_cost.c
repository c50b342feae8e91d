// What the scheduler itself costs: one pick and one release, and a reload, from 34 to 16,000 keys.
// Each step ends the oldest call and submits a new request, so the load stays as it was set up.
#include "base/common.h"
#include "keylane/scheduler.h"

#include <time.h>

enum {
    LANES = 2,
    STEPS = 400000,
    RUNS = 7, // The best is shown: anything else on the machine only adds to it.
    MOST_KEYS = 16000,
    MOST_CALLS = MOST_KEYS * LANES,
    STEPS_PER_MS = 50,
};

struct setup {
    int pools;
    int keys; // In each pool.
    int requests;
    bool conversations;
};

struct load {
    struct kl_scheduler *scheduler;
    bool conversations;
    int64_t steps;
    uint64_t started;
    uint64_t ended;
    struct kl_action calls[MOST_CALLS];
};

static double clock_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static int64_t now_of(const struct load *load) {
    return load->steps / STEPS_PER_MS;
}

static void drain(struct load *load) {
    struct kl_action action;
    while (kl_next_action(load->scheduler, &action))
        if (action.type == KL_START)
            load->calls[load->started++ % MOST_CALLS] = action;
        else
            ASSERT(action.exit == KL_EXIT_FINISHED);
}

static void configure(struct load *load, struct setup setup) {
    static uint64_t identities[MOST_KEYS];
    struct kl_pool pools[KL_MAX_POOLS];
    for (int key = 0; key < MOST_KEYS; key++)
        identities[key] = (uint64_t)key + 1;
    for (int pool = 0; pool < setup.pools; pool++)
        pools[pool] = (struct kl_pool){.number = pool + 1,
                                       .lanes = LANES,
                                       .apis = 1,
                                       .model = "model",
                                       .keys = &identities[(ptrdiff_t)pool * setup.keys],
                                       .key_count = setup.keys};
    struct kl_topology topology = {KL_DEFAULT_OPTIONS, pools, setup.pools};
    ASSERT(kl_configure(load->scheduler, &topology, now_of(load)));
    drain(load);
}

// An agent is known by its place in this array.
static char agents[2 * MOST_CALLS];

static void submit(struct load *load, char *agent) {
    uint64_t conversation = load->conversations ? (uint64_t)(agent - agents) + 1 : 0;
    struct kl_request request = {.api = 1, .conversation = conversation, .user = agent};
    struct kl_ticket *ticket;
    ASSERT(kl_submit(load->scheduler, &request, now_of(load), &ticket) == KL_ADMITTED);
    drain(load);
}

static void step(struct load *load) {
    struct kl_action call = load->calls[load->ended++ % MOST_CALLS];
    load->steps++;
    kl_report_result(load->scheduler, call.ticket, &(struct kl_result){0}, now_of(load));
    drain(load);
    submit(load, call.user);
}

static void measure(struct setup setup) {
    static struct load load;
    load = (struct load){.scheduler = kl_create(), .conversations = setup.conversations};
    ASSERT(load.scheduler);
    configure(&load, setup);
    for (int agent = 0; agent < setup.requests; agent++)
        submit(&load, &agents[agent]);
    double step_ns = 1e18, reload_ns = 1e18;
    for (int run = 0; run < RUNS; run++) {
        double began = clock_ns();
        for (int count = 0; count < STEPS; count++)
            step(&load);
        double stepped = clock_ns();
        configure(&load, setup);
        double reloaded = clock_ns();
        step_ns = MIN(step_ns, (stepped - began) / STEPS);
        reload_ns = MIN(reload_ns, reloaded - stepped);
    }
    int keys = setup.pools * setup.keys;
    printf("%6d %6d %8d %9s %14.0f %10.2f\n", keys, setup.pools,
           MAX(setup.requests - keys * LANES, 0), setup.conversations ? "yes" : "no", step_ns,
           reload_ns / 1e6);
    kl_destroy(load.scheduler);
}

int main(void) {
    printf("  keys  pools  waiters  affinity  pick+release ns  reload ms\n");
    for (int conversations = 0; conversations <= 1; conversations++) {
        measure((struct setup){2, 17, 32, conversations});
        measure((struct setup){2, 17, 100, conversations});
        measure((struct setup){16, 1000, MOST_CALLS + 10000, conversations});
    }
    return 0;
}
