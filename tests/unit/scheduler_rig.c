#include "scheduler_rig.h"

enum {
    MOST_TESTS = 128,
    // A whole number of the steps in which calls a minute are counted.
    START_MS = 960 * SECOND,
};

struct rig rig;
const char NO_MODEL[] = "";

static struct CMUnitTest tests[MOST_TESTS];
static size_t test_count;

static int set_up(void **state __attribute__((unused))) {
    rig = (struct rig){kl_create(), KL_DEFAULT_OPTIONS, START_MS};
    return !rig.scheduler;
}

static int tear_down(void **state __attribute__((unused))) {
    kl_destroy(rig.scheduler);
    while (rig.jobs) {
        struct job *job = rig.jobs;
        rig.jobs = job->older;
        free(job);
    }
    return 0;
}

void rig_restart(void) {
    tear_down(NULL);
    assert_int_equal(set_up(NULL), 0);
}

void rig_add_test(const char *name, CMUnitTestFunction test) {
    ASSERT(test_count < MOST_TESTS);
    tests[test_count++] = (struct CMUnitTest){name, test, set_up, tear_down};
}

int rig_run_tests(void) {
    return _cmocka_run_group_tests("scheduler", tests, test_count, NULL, NULL) != 0;
}

void drain(void) {
    struct kl_action action;
    while (kl_next_action(rig.scheduler, &action)) {
        struct job *job = action.user;
        assert_int_equal(job->key, WAITING);
        assert_ptr_equal(action.ticket, job->ticket);
        job->action = action;
        job->key = action.type == KL_START ? action.place.index : ENDED;
        if (action.type == KL_START)
            snprintf(job->model, sizeof job->model, "%s", action.model);
    }
}

bool rig_configure(const struct kl_pool *pools, int count) {
    static uint64_t identities[KL_MAX_POOLS + 1][KL_MAX_POOL_KEYS + 1];
    struct kl_pool filled[KL_MAX_POOLS + 1];
    for (int at = 0; at < count; at++) {
        struct kl_pool pool = pools[at];
        pool.number = pool.number ? pool.number : at + 1;
        pool.tier = pool.tier ? pool.tier : 1;
        pool.apis = pool.apis ? pool.apis : 1;
        pool.model = pool.model ? pool.model : "m";
        pool.model = pool.model == NO_MODEL ? NULL : pool.model;
        for (int key = 0; key < pool.key_count; key++)
            identities[at][key] = identity_of(key) + (uint64_t)(pool.number - 1) * KL_POOL_STRIDE;
        pool.keys = pool.keys ? pool.keys : identities[at];
        filled[at] = pool;
    }
    struct kl_topology topology = {rig.options, filled, count};
    bool configured = kl_configure(rig.scheduler, &topology, rig.now);
    drain();
    return configured;
}

static enum kl_admission submit(struct kl_request request) {
    struct job *job = malloc(sizeof *job);
    ASSERT(job);
    *job = (struct job){.key = WAITING, .older = rig.jobs};
    rig.jobs = job;
    request.api = request.api ? request.api : 1;
    request.user = job;
    enum kl_admission admission = kl_submit(rig.scheduler, &request, rig.now, &job->ticket);
    if (admission != KL_ADMITTED)
        job->key = ENDED;
    drain();
    return admission;
}

struct job *rig_ask(struct kl_request request) {
    assert_int_equal(submit(request), KL_ADMITTED);
    return rig.jobs;
}

enum kl_admission rig_admission(struct kl_request request) {
    enum kl_admission admission = submit(request);
    cancel(rig.jobs);
    return admission;
}

int rig_probe(struct kl_request request) {
    int key = rig_ask(request)->key;
    cancel(rig.jobs);
    return key;
}

void ask_many(int count) {
    while (count--)
        ask();
}

struct job *rig_report(struct job *job, struct kl_result result) {
    assert_true(job->key >= 0);
    job->key = WAITING;
    kl_report_result(rig.scheduler, job->ticket, &result, rig.now);
    drain();
    return job;
}

struct job *output(struct job *job) {
    assert_true(job->key >= 0);
    kl_report_output(rig.scheduler, job->ticket, rig.now);
    drain();
    return job;
}

struct job *finish(struct job *job) {
    assert_exit(refuse(job, KL_OK), "finished");
    return job;
}

struct job *cancel(struct job *job) {
    if (job->key == ENDED)
        return job;
    job->key = ENDED;
    kl_cancel(rig.scheduler, job->ticket, rig.now);
    drain();
    return job;
}

void cancel_all(void) {
    for (struct job *job = rig.jobs; job; job = job->older)
        cancel(job);
}

static void tick(void) {
    rig.now = MAX(rig.now, kl_next_deadline(rig.scheduler));
    kl_tick(rig.scheduler, rig.now);
    drain();
    assert_true(kl_next_deadline(rig.scheduler) > rig.now);
}

void pass(int64_t span_ms) {
    int64_t until = rig.now + span_ms;
    while (kl_next_deadline(rig.scheduler) <= until)
        tick();
    rig.now = until;
}

int64_t wait_of(struct job *job) {
    int64_t since = rig.now;
    while (job->key == WAITING) {
        assert_true(kl_next_deadline(rig.scheduler) != KL_NEVER);
        tick();
    }
    return rig.now - since;
}

static struct kl_place place_of(int index) {
    struct kl_place place;
    assert_true(kl_find_index(rig.scheduler, index, &place));
    return place;
}

struct kl_key_view key_view(int index) {
    struct kl_place place = place_of(index);
    struct kl_key_view view;
    kl_view_key(rig.scheduler, place.pool, place.key, rig.now, &view);
    return view;
}

struct kl_model_view model_view(int pool, int model) {
    struct kl_model_view view;
    assert_true(kl_view_model(rig.scheduler, pool, model, rig.now, &view));
    return view;
}

struct kl_totals totals(void) {
    struct kl_totals view;
    kl_view_totals(rig.scheduler, &view);
    return view;
}

void command(int index, enum kl_key_command command) {
    struct kl_place place = place_of(index);
    kl_command_key(rig.scheduler, place.pool, place.key, command, rig.now);
    drain();
}
