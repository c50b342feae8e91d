// The scheduler when memory runs out: each allocation of a call fails in turn. The call says so,
// and everything else goes on as before.
#include "scheduler_rig.h"

#include <dlfcn.h>

// The allocation that fails, counted from 1. It is 0 once that has happened.
static volatile int countdown;

static bool must_fail(void) {
    return countdown > 0 && --countdown == 0;
}

// These stand in front of the sanitizer's or libc's, for this program's own code only.
__asm__(".hidden malloc, calloc, realloc");
#define NEXT(function) ((__typeof__(&(function)))dlsym(RTLD_NEXT, #function))

void *malloc(size_t size) {
    return must_fail() ? NULL : NEXT(malloc)(size);
}

void *calloc(size_t count, size_t size) {
    return must_fail() ? NULL : NEXT(calloc)(count, size);
}

void *realloc(void *old, size_t size) {
    return must_fail() ? NULL : NEXT(realloc)(old, size);
}

// Whether the allocation was reached. None fails from now on.
static bool ran_out(void) {
    bool failed = countdown == 0;
    countdown = 0;
    return failed;
}

RIG_TEST(no_scheduler_is_made) {
    countdown = 1;
    assert_null(kl_create());
}

RIG_TEST(a_new_topology_is_refused_and_the_old_one_serves) {
    configure(POOL(1));
    for (int failing = 1;; failing++) {
        countdown = failing;
        bool taken = try_configure(POOL(2, .model = "new", .candidates = NAMES("next"),
                                        .models = NAMES("other"), .aliases = NAMES("alias")),
                                   POOL(1));
        assert_int_equal(taken, !ran_out());
        if (taken)
            break;
        struct kl_model_view view;
        assert_false(kl_view_model(rig.scheduler, 0, 1, rig.now, &view));
        assert_string_equal(model_view(0, 0).name, "m");
    }
    assert_string_equal(ask()->model, "new");
}

RIG_TEST(a_request_is_not_admitted) {
    configure(POOL(2, .models = NAMES("other")), POOL(1, .models = NAMES("other")));
    struct kl_request request = {.model = "other", .api = 1};
    for (int failing = 1;; failing++) {
        struct kl_ticket *ticket;
        countdown = failing;
        enum kl_admission admission = kl_submit(rig.scheduler, &request, rig.now, &ticket);
        assert_int_equal(admission, ran_out() ? KL_NO_MEMORY : KL_ADMITTED);
        assert_int_equal(totals().in_flight, admission == KL_ADMITTED);
        if (admission == KL_ADMITTED)
            break;
    }
}

RIG_TEST(a_request_that_cannot_remember_its_refusal_ends) {
    configure(POOL(2));
    struct job *job = ask();
    countdown = 1;
    assert_exit(refuse(job, KL_OVERLOAD), "provider_overloaded");
}

RIG_TEST(a_request_that_cannot_be_routed_anew_may_be_retried) {
    configure(POOL(2));
    struct job *job = ask();
    configure(POOL(2, .model = NO_MODEL));
    configure(POOL(2));
    countdown = 2;
    assert_exit(refuse(job, KL_OVERLOAD), "lanes_busy");
    assert_int_equal(job->action.retry_after, 1);
}

RIG_TEST(a_lease_is_neither_granted_nor_adopted) {
    configure(POOL(1));
    probe();
    struct kl_lease_record record = {{1, "task", NULL, SECOND}, .home = 99, .left_ms = SECOND};
    int retry_after;
    countdown = 1;
    assert_int_equal(kl_lease_grant(rig.scheduler, &record.terms, rig.now, &retry_after),
                     KL_NO_MEMORY);
    for (int failing = 1;; failing++) {
        countdown = failing;
        enum kl_admission admission = kl_lease_adopt(rig.scheduler, &record, rig.now);
        assert_int_equal(admission, ran_out() ? KL_NO_MEMORY : KL_ADMITTED);
        assert_int_equal(totals().leases, admission == KL_ADMITTED);
        if (admission == KL_ADMITTED)
            break;
    }
}

int main(void) {
    return rig_run_tests();
}
