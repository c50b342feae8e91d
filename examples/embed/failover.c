// One request through the scheduler while its first pool is overloaded.
//
//     cc failover.c $(pkg-config --cflags --libs keylane) -o failover && ./failover
#include <keylane/scheduler.h>

#include <stdio.h>
#include <stdlib.h>

enum {
    CHAT_API = 1, // A bit of our own choosing.
    CALL_MS = 300,
};

// The scheduler never sees a secret: it knows a key by a number.
static const uint64_t zai_keys[] = {101, 102, 103, 104};
static const uint64_t nvidia_keys[] = {201, 202};

static const struct kl_pool pools[] = {
    {.number = 1, .tier = 1, .apis = CHAT_API, .model = "glm", .keys = zai_keys, .key_count = 4},
    {.number = 2,
     .tier = 1,
     .apis = CHAT_API,
     .model = "nemotron",
     .keys = nvidia_keys,
     .key_count = 2},
};

// Stands in for the host's HTTP call.
static struct kl_result call_provider(struct kl_place place) {
    if (pools[place.pool].keys == zai_keys)
        return (struct kl_result){.kind = kl_error_kind(429, 1305), .cause = "zai code 1305"};
    return (struct kl_result){.kind = kl_error_kind(200, 0)};
}

// The host's loop, until the one request has ended. Time here is virtual; a real host reads a
// monotonic clock, and has many calls in flight.
static struct kl_action run_to_end(struct kl_scheduler *scheduler, int64_t now) {
    for (;;) {
        struct kl_action action;
        if (!kl_next_action(scheduler, &action)) {
            now = kl_next_deadline(scheduler); // A real host sets a timer.
            kl_tick(scheduler, now);
            continue;
        }
        if (action.type == KL_END)
            return action;

        struct kl_result result = call_provider(action.place);
        now += CALL_MS;
        printf("attempt %d: key %d, %s: %s\n", action.attempts, action.place.index, action.model,
               kl_kind_name(result.kind));
        if (result.kind == KL_OK)
            kl_report_output(scheduler, action.ticket, now);
        kl_report_result(scheduler, action.ticket, &result, now);
    }
}

int main(void) {
    struct kl_topology topology = {KL_DEFAULT_OPTIONS, pools, .pool_count = 2};
    struct kl_request request = {.api = CHAT_API};
    struct kl_ticket *ticket;
    struct kl_scheduler *scheduler = kl_create();
    if (!scheduler || !kl_configure(scheduler, &topology, 0) ||
        kl_submit(scheduler, &request, 0, &ticket) != KL_ADMITTED) {
        fputs("The scheduler did not take the pools or the request.\n", stderr);
        kl_destroy(scheduler);
        return EXIT_FAILURE;
    }

    struct kl_action end = run_to_end(scheduler, 0);
    char label[KL_LABEL_SIZE];
    puts(kl_exit_label(end.exit, end.cause, label));
    kl_destroy(scheduler);
    return end.exit == KL_EXIT_FINISHED ? EXIT_SUCCESS : EXIT_FAILURE;
}
