// Keeps calls open to a proxy on loopback, and prints as JSON what passed in one window of time
// and what that cost the proxy's process. The window opens once WARM_UP replies have begun, and
// closes after WINDOW_MS or MAX_CALLS. With PACE_MS above 0, calls start at that interval rather
// than as soon as they can. Any reply but a 200 ends the program with an error.
#include "arguments.h"

#include "net/client.h"

#include <time.h>
#include <unistd.h>

#define USAGE "usage: bench_load PID PORT PATH BODY CONCURRENCY PACE_MS WARM_UP WINDOW_MS MAX_CALLS"

enum {
    // Calls that have no head yet. Thousands of handshakes at once would time out.
    MAX_OPENING = 64,
};

static struct {
    pid_t proxy;
    struct http_request request;
    uint64_t concurrency, pace_ms, warm_up, window_ms, max_calls;
} plan;

static struct http_client *client;
static uv_timer_t window;
static uint64_t open_calls, opening_calls, heads;
static uint64_t cpu_ns_before, bytes;
static struct buffer latencies_ns; // of the calls that ended in the window
static size_t calls;

static bool is_measuring(void) {
    return heads >= plan.warm_up;
}

// Of all its threads.
static uint64_t proxy_cpu_ns(void) {
    clockid_t clock;
    struct timespec time;
    if (clock_getcpuclockid(plan.proxy, &clock) || clock_gettime(clock, &time))
        errx(1, "the proxy is gone");
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static int compare_numbers(const void *a, const void *b) {
    uint64_t left = *(const uint64_t *)a;
    uint64_t right = *(const uint64_t *)b;
    return (left > right) - (left < right);
}

static double latency_us(size_t percentile) {
    uint64_t *sorted = (void *)latencies_ns.data;
    if (calls == 0)
        return 0;
    qsort(sorted, calls, sizeof *sorted, compare_numbers);
    size_t rank = calls * percentile / 100;
    return (double)sorted[rank] / 1000;
}

static void report(uv_timer_t *timer) {
    (void)timer;
    double cpu_us = (double)(proxy_cpu_ns() - cpu_ns_before) / 1000;
    printf("{\"calls\":%zu,\"bytes\":%llu,\"cpu\":%.1f,\"median\":%.1f,\"p99\":%.1f}\n", calls,
           (unsigned long long)bytes, cpu_us, latency_us(50), latency_us(99));
    fflush(stdout);
    // Streams stay open until the runner has read the proxy's memory and closes our input.
    while (getchar() != EOF)
        continue;
    _exit(0);
}

static void start_calls(uint64_t most);

static void on_head(void *user, int status, struct headers headers) {
    (void)user, (void)headers;
    if (status != 200)
        errx(1, "the proxy answered %d", status);
    opening_calls--;
    if (++heads == plan.warm_up) {
        cpu_ns_before = proxy_cpu_ns();
        uv_timer_start(&window, report, plan.window_ms, 0);
    }
    start_calls(plan.pace_ms ? 0 : MAX_OPENING);
}

static void on_data(void *user, slice data, bool is_last) {
    uint64_t *started = user;
    if (is_measuring())
        bytes += data.size;
    if (!is_last)
        return;
    uint64_t latency = uv_hrtime() - *started;
    free(started);
    open_calls--;
    if (is_measuring()) {
        buffer_append(&latencies_ns, (slice){(char *)&latency, sizeof latency});
        ASSERT(!latencies_ns.failed);
        if (++calls == plan.max_calls)
            report(NULL);
    }
    start_calls(plan.pace_ms ? 0 : MAX_OPENING);
}

static void on_failure(void *user, struct http_failure failure) {
    (void)user;
    errx(1, "a call failed: %s", failure.description);
}

static void start_calls(uint64_t most) {
    static const struct http_call_handler handler = {on_head, on_data, on_failure};
    for (; most && open_calls < plan.concurrency && opening_calls < MAX_OPENING; most--) {
        uint64_t *started = malloc(sizeof *started);
        ASSERT(started);
        *started = uv_hrtime();
        ASSERT(http_call_start(client, &plan.request, &handler, started));
        open_calls++;
        opening_calls++;
    }
}

// Catches up on ticks that came late, so that the rate holds.
static void on_pace(uv_timer_t *timer) {
    static uint64_t paced_until;
    uint64_t now = uv_now(timer->loop);
    uint64_t due = paced_until ? (now - paced_until) / plan.pace_ms : 0;
    paced_until = paced_until ? paced_until + due * plan.pace_ms : now;
    start_calls(due);
}

static void read_plan(char **arguments) {
    plan.proxy = (pid_t)number_argument(arguments[1]);
    plan.request = (struct http_request){
        .origin = {.host = SLICE("127.0.0.1"), .port = (uint16_t)number_argument(arguments[2])},
        .method = SLICE("POST"),
        .target = slice_of(arguments[3]),
        .lines = SLICE("content-type: application/json\r\naccept: application/json\r\n"
                       "authorization: Bearer unused\r\nuser-agent: keylane-bench\r\n"),
        .body = {file_argument(arguments[4])},
    };
    plan.concurrency = number_argument(arguments[5]);
    plan.pace_ms = number_argument(arguments[6]);
    plan.warm_up = number_argument(arguments[7]);
    plan.window_ms = number_argument(arguments[8]);
    plan.max_calls = number_argument(arguments[9]);
}

int main(int count, char **arguments) {
    if (count != 10)
        errx(2, USAGE);
    read_plan(arguments);
    uv_loop_t *loop = uv_default_loop();
    client = http_client_new(loop, NULL);
    ASSERT(client);
    static uv_timer_t pace;
    uv_timer_init(loop, &window);
    uv_timer_init(loop, &pace);
    if (plan.pace_ms)
        uv_timer_start(&pace, on_pace, plan.pace_ms, plan.pace_ms);
    else
        start_calls(MAX_OPENING);
    return uv_run(loop, UV_RUN_DEFAULT);
}
