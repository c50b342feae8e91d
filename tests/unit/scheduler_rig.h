// A host for the scheduler's tests, through its public headers alone. It owns the clock, drains the
// actions after every call, and keeps what became of each request in a job.
//
// Keys are named by their index: 0, 1 ... in pool 1, and P2, P2 + 1 ... in pool 2.
#pragma once

#include "unit.h"

#include "keylane/leases.h"
#include "keylane/state.h"
#include "keylane/watch.h"

enum {
    SECOND = 1000,
    MINUTE = 60 * SECOND,
    P2 = KL_POOL_STRIDE,
    P3 = 2 * KL_POOL_STRIDE,
    WAITING = -1,
    ENDED = -2,
};

struct job {
    int key; // That it is calling; or WAITING, or ENDED.
    char model[KL_MODEL_NAME_SIZE];
    struct kl_action action; // The latest.
    struct kl_ticket *ticket;
    struct job *older;
};

extern struct rig {
    struct kl_scheduler *scheduler;
    struct kl_options options; // For the next configure().
    int64_t now;
    struct job *jobs; // The newest first.
} rig;

// Defines a test that starts with a new scheduler, and adds it to those of rig_run_tests().
#define RIG_TEST(name)                                                                             \
    TEST(name);                                                                                    \
    __attribute__((constructor)) static void add_##name(void) {                                    \
        rig_add_test(#name, name);                                                                 \
    }                                                                                              \
    TEST(name)

void rig_add_test(const char *name, CMUnitTestFunction test);
int rig_run_tests(void);
// Starts again with a new scheduler.
void rig_restart(void);

// ---- Pools ----

// Left out, `number` follows the position, `tier` and `apis` are 1, and `model` is "m".
extern const char NO_MODEL[];

#define POOL(...) ((struct kl_pool){.key_count = __VA_ARGS__})
#define NAMES(...)                                                                                 \
    ((struct kl_names){(const char *const[]){__VA_ARGS__},                                         \
                       COUNT_OF(((const char *const[]){__VA_ARGS__}))})
#define KEYS(...) ((const uint64_t[]){__VA_ARGS__})
#define try_configure(...)                                                                         \
    rig_configure((struct kl_pool[]){__VA_ARGS__}, COUNT_OF(((struct kl_pool[]){__VA_ARGS__})))
#define configure(...) assert_true(try_configure(__VA_ARGS__))

bool rig_configure(const struct kl_pool *pools, int count);

// Of a key in a pool that was given no `keys`.
static inline uint64_t identity_of(int index) {
    return (uint64_t)index + 1;
}

// ---- Requests ----

#define REQUEST(...) ((struct kl_request){.user = NULL, __VA_ARGS__})
#define ask(...) rig_ask(REQUEST(__VA_ARGS__))
#define ask_on(index, ...) ask(.pinned_key = identity_of(index), __VA_ARGS__)
#define admission_of(...) rig_admission(REQUEST(__VA_ARGS__))
#define refuse(job, ...) rig_report(job, (struct kl_result){.kind = __VA_ARGS__})
// A request of its own is refused by this key, and its caller leaves.
#define refuse_on(index, ...) cancel(refuse(ask_on(index, .model = NULL), __VA_ARGS__))

struct job *rig_ask(struct kl_request request);
// An admitted request is cancelled at once.
enum kl_admission rig_admission(struct kl_request request);
// These return the job.
struct job *rig_report(struct job *job, struct kl_result result);
struct job *output(struct job *job);
struct job *finish(struct job *job);
// Nothing happens to a job that has ended.
struct job *cancel(struct job *job);
void cancel_all(void);
void ask_many(int count);
// The key that a new request starts on, or WAITING or ENDED. Its caller leaves at once.
#define probe(...) rig_probe(REQUEST(__VA_ARGS__))
int rig_probe(struct kl_request request);
// After a call that a test makes on the scheduler itself.
void drain(void);

// ---- Time. The scheduler is ticked at its own deadlines and at no other time. ----

void pass(int64_t span_ms);
// How long the job waits until it starts or ends.
int64_t wait_of(struct job *job);

// ---- Views ----

struct kl_key_view key_view(int index);
struct kl_model_view model_view(int pool, int model);
struct kl_totals totals(void);
void command(int index, enum kl_key_command command);

#define assert_exit(subject, expected)                                                             \
    do {                                                                                           \
        const struct job *ended = subject;                                                         \
        assert_int_equal(ended->key, ENDED);                                                       \
        assert_string_equal(kl_exit_name(ended->action.exit), expected);                           \
    } while (0)
