#include "admin/metrics.h"

#include "admin/census.h"
#include "admin/context.h"
#include "gateway/replies.h"
#include "gateway/sharing.h"

#include <inttypes.h>

// The text so far, and the family that further samples belong to.
struct page {
    struct buffer text;
    const char *family;
};

static void family(struct page *page, const char *type, const char *name, const char *help) {
    page->family = name;
    buffer_printf(&page->text, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

PRINTF_LIKE(3) static void sample(struct page *page, uint64_t value, const char *labels, ...) {
    buffer_printf(&page->text, "%s{", page->family);
    va_list arguments;
    va_start(arguments, labels);
    buffer_vprintf(&page->text, labels, arguments);
    va_end(arguments);
    buffer_printf(&page->text, "} %" PRIu64 "\n", value);
}

// A family of one sample. By convention a counter's name ends in _total, and no gauge's does.
static void single(struct page *page, const char *name, uint64_t value, const char *help) {
    family(page, slice_ends_with(slice_of(name), SLICE("_total")) ? "counter" : "gauge", name,
           help);
    buffer_printf(&page->text, "%s %" PRIu64 "\n", name, value);
}

static void durations(struct page *page, const char *name, const struct histogram *histogram,
                      const char *help) {
    family(page, "histogram", name, help);
    uint64_t below = 0;
    for (size_t bucket = 0; bucket < HISTOGRAM_BOUNDS; bucket++) {
        below += histogram->buckets[bucket];
        buffer_printf(&page->text, "%s_bucket{le=\"%g\"} %" PRIu64 "\n", name,
                      (double)HISTOGRAM_BOUND_MS[bucket] / 1000, below);
    }
    buffer_printf(&page->text, "%s_bucket{le=\"+Inf\"} %" PRIu64 "\n", name, histogram->count);
    buffer_printf(&page->text, "%s_sum %.3f\n", name, (double)histogram->sum_ms / 1000);
    buffer_printf(&page->text, "%s_count %" PRIu64 "\n", name, histogram->count);
}

static void write_requests(struct page *page, const struct activity *activity) {
    struct period all = history_since_start(&activity->history);
    family(page, "counter", "keylane_requests_total", "Requests that have ended, by exit.");
    for (enum kl_exit exit = 0; (int)exit < KL_EXIT_COUNT; exit++)
        if (exit != KL_EXIT_LEASE_EXPIRED && exit != KL_EXIT_WORKER_FAILED)
            sample(page, activity->requests[exit], "exit=\"%s\"", kl_exit_name(exit));
    single(page, "keylane_requests_lost_total", all.measures[MEASURE_LOST],
           "Requests that failed through no fault of the caller.");
    single(page, "keylane_requests_saved_total", all.measures[MEASURE_SAVED],
           "Requests that finished after a refusal.");
    durations(page, "keylane_lane_wait_seconds", &activity->lane_wait,
              "From a request's arrival to its first call.");
    durations(page, "keylane_first_output_seconds", &all.first_output,
              "From a request's arrival until its caller was sent output.");
    durations(page, "keylane_request_duration_seconds", &activity->duration,
              "From a request's arrival to its end.");
}

static void write_attempts(struct page *page, const struct activity *activity) {
    const struct pool_activity *end = activity->pools + activity->pool_count;
    family(page, "counter", "keylane_attempts_total", "Calls to providers, by how they ended.");
    for (const struct pool_activity *pool = activity->pools; pool < end; pool++) {
        for (enum kl_kind kind = 0; (int)kind < KL_KIND_COUNT; kind++)
            sample(page, pool->attempts[kind], "pool=\"%u\",kind=\"%s\"", pool->number,
                   kl_kind_name(kind));
        sample(page, pool->abandoned, "pool=\"%u\",kind=\"abandoned\"", pool->number);
    }
    family(page, "counter", "keylane_input_tokens_total", "Prompt tokens, cached ones included.");
    for (const struct pool_activity *pool = activity->pools; pool < end; pool++)
        sample(page, pool->usage.input, "pool=\"%u\"", pool->number);
    family(page, "counter", "keylane_cached_tokens_total", "Prompt tokens read from a cache.");
    for (const struct pool_activity *pool = activity->pools; pool < end; pool++)
        sample(page, pool->usage.cached, "pool=\"%u\"", pool->number);
    family(page, "counter", "keylane_output_tokens_total", "Tokens generated.");
    for (const struct pool_activity *pool = activity->pools; pool < end; pool++)
        sample(page, pool->usage.output, "pool=\"%u\"", pool->number);
}

static void write_pools(struct page *page, const struct gateway *gateway) {
    const struct pool_config *pools = gateway->config->pools;
    size_t count = gateway->config->pool_count;
    struct census censuses[KL_MAX_POOLS] = {0};
    family(page, "gauge", "keylane_keys", "Keys, by state.");
    for (size_t i = 0; i < count; i++) {
        census_add_pool(&censuses[i], gateway, i);
        for (enum kl_key_state state = 0; (int)state < KL_KEY_STATE_COUNT; state++)
            sample(page, censuses[i].keys[state], "pool=\"%u\",state=\"%s\"", pools[i].number,
                   kl_key_state_name(state));
    }
    family(page, "gauge", "keylane_ready_lanes",
           "Lanes of the keys that are ready, in use or not.");
    for (size_t i = 0; i < count; i++)
        sample(page, censuses[i].ready_lanes, "pool=\"%u\"", pools[i].number);
    family(page, "gauge", "keylane_calls_in_flight", "This gateway's open calls to providers.");
    for (size_t i = 0; i < count; i++)
        sample(page, censuses[i].in_flight, "pool=\"%u\"", pools[i].number);
    family(page, "gauge", "keylane_closed_models", "Models that are closed for overload.");
    for (size_t i = 0; i < count; i++)
        sample(page, censuses[i].closed_models, "pool=\"%u\"", pools[i].number);
    family(page, "gauge", "keylane_pool_info", "The provider and tier of each pool.");
    for (size_t i = 0; i < count; i++)
        sample(page, 1, "pool=\"%u\",provider=\"%s\",tier=\"%u\"", pools[i].number,
               provider_name(pools[i].provider), pools[i].tier);
}

static void write_load(struct page *page, const struct gateway *gateway,
                       const struct activity *activity) {
    struct kl_totals totals;
    kl_view_totals(gateway->scheduler, &totals);
    single(page, "keylane_ready", gateway_is_ready(gateway), "1 while /readyz answers 200.");
    single(page, "keylane_requests_waiting", (uint64_t)totals.waiting, "Requests in the queue.");
    single(page, "keylane_leases", (uint64_t)totals.leases, "Live leases.");
    single(page, "keylane_leases_expired_total", activity->expired_leases,
           "Leases that ran out without being ended.");
    single(page, "keylane_connections", http_server_connections(gateway->server),
           "Open connections from callers.");
    single(page, "keylane_held_bytes", gateway->budget.used, "Bodies and replies in memory.");
    single(page, "keylane_held_limit_bytes", gateway->budget.limit, "The most that may be held.");
}

static void write_process(struct page *page, const struct gateway *gateway,
                          const struct activity *activity) {
    family(page, "gauge", "keylane_build_info", "The version that is running.");
    sample(page, 1, "version=\"%s\"", KEYLANE_VERSION);
    single(page, "process_start_time_seconds", (uint64_t)activity->started_wall_ms / 1000,
           "When the gateway started, since 1970.");
    size_t resident;
    if (uv_resident_set_memory(&resident) == 0)
        single(page, "process_resident_memory_bytes", resident, "Resident memory.");
    family(page, "counter", "process_cpu_seconds_total", "User and system time.");
    buffer_printf(&page->text, "%s %.3f\n", page->family, (double)clock() / CLOCKS_PER_SEC);
    single(page, "keylane_settings_problems", gateway->config->problem_count,
           "Problems in the settings that are in force.");
    single(page, "keylane_reloads_total", activity->reloads, "Reloads that took effect.");
    single(page, "keylane_reload_refused", gateway->reload_refusal.size > 0,
           "1 if the last reload was refused.");
    single(page, "keylane_log_dropped_lines_total", log_dropped_lines(),
           "Lines dropped because the log's reader was too slow.");
}

static void write_store(struct page *page, const struct store_health *store) {
    single(page, "keylane_store_failing", store->trouble[0] != '\0',
           "1 while state cannot be saved.");
    single(page, "keylane_store_bytes", store->bytes, "The size of the state and the ledger.");
    single(page, "keylane_store_commits_total", store->commits, "Transactions written.");
    single(page, "keylane_store_failed_commits_total", store->failed_commits,
           "Transactions that failed.");
    single(page, "keylane_store_dropped_rows_total", store->dropped_rows,
           "Rows never stored, because the disk was too slow.");
}

static void write_cluster(struct page *page, const struct sharing_view *cluster) {
    const struct sharing_counters *counters = &cluster->counters;
    single(page, "keylane_cluster_members", (uint64_t)cluster->member_count,
           "Gateways that share these keys, this one included.");
    single(page, "keylane_cluster_degraded", cluster->degraded,
           "1 while the shared store cannot be used, or a member is away.");
    single(page, "keylane_cluster_outages_total", counters->outages,
           "Times that the shared store was lost.");
    family(page, "counter", "keylane_cluster_lanes_total", "Lanes asked for, by the answer.");
    sample(page, counters->lanes_granted, "answer=\"granted\"");
    sample(page, counters->lanes_refused, "answer=\"refused\"");
    sample(page, counters->lanes_unshared, "answer=\"unshared\"");
    family(page, "counter", "keylane_cluster_messages_total", "News between gateways.");
    sample(page, counters->messages_sent, "direction=\"sent\"");
    sample(page, counters->messages_received, "direction=\"received\"");
}

void serve_metrics(const struct route_call *call) {
    const struct admin *admin = call->context;
    struct page page = {0};
    write_requests(&page, &admin->activity);
    write_attempts(&page, &admin->activity);
    write_pools(&page, call->gateway);
    write_load(&page, call->gateway, &admin->activity);
    write_process(&page, call->gateway, &admin->activity);
    write_store(&page, persistence_health(admin->persistence));
    struct sharing_view cluster;
    if (sharing_view(call->gateway, &cluster))
        write_cluster(&page, &cluster);

    if (page.text.failed)
        reply_with_json(call->exchange, 503, &page.text); // says that memory ran out
    else
        http_reply_buffer(call->exchange, 200,
                          SLICE("content-type: text/plain; version=0.0.4; charset=utf-8\r\n"
                                "cache-control: no-store\r\n"),
                          &page.text);
}
