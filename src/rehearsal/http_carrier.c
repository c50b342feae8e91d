#include "rehearsal/http_carrier.h"

#include "rehearsal/memory.h"
#include "rehearsal/script.h"

enum {
    SILENCE_MS = 300000, // after which Node's fetch gives a call up
    MAX_STREAM_BYTES = 1024 * 1024,
};

struct caller {
    struct http_carrier *carrier;
    struct http_call *call;
    struct timer silence;
    struct buffer request;
    struct buffer stream;
    struct answer answer;
};

struct http_carrier {
    const struct scenario *scenario;
    struct pacer *pacer;
    const struct destination *destinations;
    size_t destination_count;
    struct http_client *client;
    struct swarm *const *swarm;
    struct caller *callers; // one for each agent
};

static void hang_up(struct caller *caller) {
    timeline_cancel(&caller->carrier->pacer->timeline, &caller->silence);
    if (caller->call)
        http_call_cancel(caller->call);
    caller->call = NULL;
    buffer_free(&caller->request);
    buffer_free(&caller->stream);
}

static void deliver_answer(struct caller *caller) {
    struct answer *answer = &caller->answer;
    if (answer->status == 200) {
        answer->has_exit = true;
        answer->exit = answer->finished ? KL_EXIT_FINISHED : KL_EXIT_STREAM_BROKEN;
    }
    pacer_now(caller->carrier->pacer);
    hang_up(caller);
    swarm_answer(*caller->carrier->swarm, (size_t)(caller - caller->carrier->callers), *answer);
}

static void on_silence(struct timer *timer) {
    deliver_answer(CONTAINER_OF(timer, struct caller, silence));
}

static void expect_more(struct caller *caller) {
    struct pacer *pacer = caller->carrier->pacer;
    timeline_set(&pacer->timeline, &caller->silence, pacer_now(pacer) + SILENCE_MS, on_silence);
}

static int64_t stated_wait_ms(struct headers headers) {
    uint64_t wait = 0;
    if (slice_to_u64(headers_find(headers, SLICE("retry-after-ms")), &wait))
        return (int64_t)MIN(wait, INT32_MAX);
    if (slice_to_u64(headers_find(headers, SLICE("retry-after")), &wait))
        return (int64_t)MIN(wait, INT32_MAX) * 1000;
    return 0;
}

static void on_head(void *user, int status, struct headers headers) {
    struct caller *caller = user;
    caller->answer = (struct answer){.status = status, .retry_after_ms = stated_wait_ms(headers)};
    slice name = headers_find(headers, SLICE("x-keylane-exit"));
    for (enum kl_exit exit = 0; (int)exit < KL_EXIT_COUNT; exit++) {
        if (slice_equals(name, slice_of(kl_exit_name(exit)))) {
            caller->answer.has_exit = true;
            caller->answer.exit = exit;
        }
    }
    expect_more(caller);
}

static void on_data(void *user, slice data, bool is_last) {
    struct caller *caller = user;
    buffer_append(&caller->stream, slice_take(data, MAX_STREAM_BYTES - caller->stream.size));
    if (!is_last) {
        expect_more(caller);
        return;
    }
    caller->answer.finished =
        caller->answer.status == 200 && script_is_whole_answer(buffer_slice(&caller->stream));
    deliver_answer(caller);
}

static void on_failure(void *user, struct http_failure failure) {
    (void)failure;
    deliver_answer(user);
}

static const struct http_call_handler HANDLER = {on_head, on_data, on_failure};

static void append_lines(struct buffer *lines, const struct destination *destination,
                         enum delivery delivery, enum kl_priority priority) {
    buffer_printf(lines, "content-type: application/json\r\n%s", destination->lines);
    if (delivery != DELIVERY_DEFAULT)
        buffer_printf(lines, "x-keylane-stream: %s\r\n",
                      delivery == DELIVERY_WHOLE ? "whole" : "live");
    if (priority != KL_PRIORITY_NORMAL)
        buffer_printf(lines, "x-keylane-priority: %s\r\n",
                      priority == KL_PRIORITY_HIGH ? "high" : "low");
}

static void send_request(void *context, const struct prompt *prompt, enum kl_priority priority) {
    struct http_carrier *carrier = context;
    struct caller *caller = &carrier->callers[prompt->agent];
    const struct destination *destination =
        &carrier->destinations[prompt->agent % carrier->destination_count];
    *caller = (struct caller){.carrier = carrier};
    script_append_request(&caller->request, carrier->scenario, prompt, destination->model);
    SCOPED_BUFFER(lines);
    append_lines(&lines, destination, carrier->scenario->delivery, priority);
    struct http_request request = {.origin = destination->origin,
                                   .method = SLICE("POST"),
                                   .target = slice_of(destination->target),
                                   .lines = buffer_slice(&lines),
                                   .body = {buffer_slice(&caller->request)}};
    caller->call = memory_or_exit(http_call_start(carrier->client, &request, &HANDLER, caller));
    expect_more(caller);
}

static void cancel_request(void *context, size_t agent) {
    struct http_carrier *carrier = context;
    hang_up(&carrier->callers[agent]);
}

struct http_carrier *http_carrier_new(uv_loop_t *loop, const struct scenario *scenario,
                                      struct pacer *pacer, const struct destination *destinations,
                                      size_t count) {
    struct http_carrier *carrier = NEW(struct http_carrier);
    *carrier = (struct http_carrier){
        .scenario = scenario,
        .pacer = pacer,
        .destinations = destinations,
        .destination_count = count,
        .client = memory_or_exit(http_client_new(loop, NULL)),
        .callers = NEW_ARRAY(struct caller, scenario->agents),
    };
    return carrier;
}

struct carrier http_carrier_for(struct http_carrier *carrier, struct swarm *const *swarm) {
    carrier->swarm = swarm;
    return (struct carrier){carrier, send_request, cancel_request};
}

void http_carrier_free(struct http_carrier *carrier) {
    if (!carrier)
        return;
    for (int64_t i = 0; i < carrier->scenario->agents; i++)
        if (carrier->callers[i].call)
            hang_up(&carrier->callers[i]);
    http_client_free(carrier->client);
    free(carrier->callers);
    free(carrier);
}
