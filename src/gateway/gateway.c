#include "gateway/gateway.h"

#include "gateway/accounts.h"
#include "gateway/request.h"
#include "gateway/routes.h"

enum {
    // One sweep looks at every request's deadlines, so that a stream event costs no timer work.
    // It runs this often, or several times within a deadline that is set shorter.
    LONGEST_SWEEP_MS = 250,
    SHORTEST_SWEEP_MS = 5,
    // For the last error events to reach their callers before the connections close.
    FLUSH_MS = 1000,
};

// ---- The scheduler's turn ----

static void on_scheduler_timer(uv_timer_t *timer) {
    struct gateway *gateway = timer->data;
    gateway->scheduler_due = KL_NEVER;
    kl_tick(gateway->scheduler, gateway_now(gateway));
    gateway_settle(gateway);
}

static void on_sweep(uv_timer_t *timer) {
    struct gateway *gateway = timer->data;
    if (list_is_empty(&gateway->requests))
        uv_timer_stop(timer);
    LIST_EACH (link, &gateway->requests)
        request_sweep(CONTAINER_OF(link, struct request, link));
    gateway_settle(gateway);
}

// An early tick is harmless, so the scheduler's timer is only ever brought forward.
static void set_timers(struct gateway *gateway) {
    if (uv_is_closing((uv_handle_t *)&gateway->scheduler_timer))
        return;
    int64_t due = kl_next_deadline(gateway->scheduler);
    if (due < gateway->scheduler_due) {
        gateway->scheduler_due = due;
        // With a delay of 0 libuv would run it again without looking at the sockets.
        uint64_t delay = (uint64_t)MAX(due - gateway_now(gateway), 1);
        uv_timer_start(&gateway->scheduler_timer, on_scheduler_timer, delay, 0);
    }
    if (!list_is_empty(&gateway->requests) && !uv_is_active((uv_handle_t *)&gateway->sweep_timer)) {
        const struct settings *settings = &gateway->config->settings;
        int64_t tightest = MIN(settings->stall_ms, settings->keepalive_ms);
        uint64_t period = (uint64_t)MAX(MIN(tightest / 8, LONGEST_SWEEP_MS), SHORTEST_SWEEP_MS);
        uv_timer_start(&gateway->sweep_timer, on_sweep, period, period);
    }
}

// Notices come before each action, so that a cluster hears of a rest before the lane is asked for.
static void drain_scheduler(struct gateway *gateway) {
    for (;;) {
        struct kl_notice notice;
        while (kl_next_notice(gateway->scheduler, gateway_now(gateway), &notice))
            TELL_OBSERVERS(gateway, on_notice, &notice);
        struct kl_action action;
        if (!kl_next_action(gateway->scheduler, &action))
            return;
        request_act(action.user, &action);
    }
}

void gateway_settle(struct gateway *gateway) {
    gateway->settle_due = true;
    if (gateway->settling)
        return;
    gateway->settling = true;
    while (gateway->settle_due) {
        drain_scheduler(gateway);
        gateway->settle_due = false;
    }
    gateway->settling = false;
    set_timers(gateway);
}

void gateway_observe(struct gateway *gateway, struct observer *observer) {
    list_push_back(&gateway->observers, &observer->link);
}

void gateway_import_key(struct gateway *gateway, const struct kl_key_record *record) {
    kl_import_key(gateway->scheduler, record, gateway_now(gateway));
    TELL_OBSERVERS(gateway, on_import, record);
}

void gateway_bind_account(struct gateway *gateway, uint64_t name, uint64_t identity) {
    accounts_bind(gateway->accounts, name, identity);
}

// ---- Settings ----

static bool use_proxy(struct gateway *gateway, const struct config *config, struct buffer *error) {
    const struct settings *settings = &config->settings;
    const char *trouble = http_client_set_proxy(
        gateway->client, slice_of(settings->https_proxy_text), slice_of(settings->no_proxy));
    if (trouble)
        buffer_printf(error, "HTTPS_PROXY %s.", trouble);
    return !trouble;
}

static bool adopt(struct gateway *gateway, const struct config *config, struct buffer *error) {
    if (!use_proxy(gateway, config, error))
        return false;
    if (!kl_configure(gateway->scheduler, &config->topology, gateway_now(gateway))) {
        if (gateway->config)
            use_proxy(gateway, gateway->config, error);
        buffer_append(error, SLICE("There is not enough memory for these pools."));
        return false;
    }
    const struct config *old = gateway->config;
    gateway->config = config_retain(config);
    gateway->budget.limit = config->settings.max_held_bytes;
    uv_timer_stop(&gateway->sweep_timer);
    TELL_OBSERVERS(gateway, on_reload);
    config_release(old);
    gateway_settle(gateway);
    return true;
}

static bool has_problem(const struct config *config, const struct problem *problem) {
    for (size_t i = 0; i < config->problem_count; i++)
        if (strcmp(config->problems[i].message, problem->message) == 0)
            return true;
    return false;
}

// A problem that a start would only warn of refuses a reload if it is new: a slip of the editor
// must not take a pool from a running swarm.
static const char *reload_obstacle(const struct config *old, const struct config *config) {
    for (size_t i = 0; i < config->problem_count; i++)
        if (config->problems[i].fatal || !has_problem(old, &config->problems[i]))
            return config->problems[i].message;
    // The tokens were checked against the new address, while the old one would go on listening.
    const struct listen_address *from = &old->settings.listen;
    const struct listen_address *to = &config->settings.listen;
    if (strcmp(from->host, to->host) != 0 || from->port != to->port)
        return "KEYLANE_LISTEN changes only with a restart.";
    return NULL;
}

bool gateway_reload(struct gateway *gateway, const struct config *config) {
    buffer_clear(&gateway->reload_refusal);
    const char *obstacle = reload_obstacle(gateway->config, config);
    buffer_append(&gateway->reload_refusal, slice_of(obstacle));
    return !obstacle && adopt(gateway, config, &gateway->reload_refusal);
}

// ---- Opening and closing ----

static bool start_listening(struct gateway *gateway, struct buffer *error) {
    const struct settings *settings = &gateway->config->settings;
    const struct listen_address *listen = &settings->listen;
    struct sockaddr_storage address;
    int failure = strchr(listen->host, ':')
                      ? uv_ip6_addr(listen->host, listen->port, (struct sockaddr_in6 *)&address)
                      : uv_ip4_addr(listen->host, listen->port, (struct sockaddr_in *)&address);
    ASSERT(!failure);
    struct http_server_options options = {
        .address = (const struct sockaddr *)&address,
        .limits.connections = settings->max_connections,
        .budget = &gateway->budget,
        .context = gateway,
        .on_head = routes_on_head,
        .on_request = routes_on_request,
        .on_refusal = routes_on_refusal,
    };
    gateway->server = http_server_new(gateway->loop, &options, error);
    return gateway->server;
}

static void init_timer(struct gateway *gateway, uv_timer_t *timer) {
    uv_timer_init(gateway->loop, timer);
    timer->data = gateway;
}

bool gateway_open(struct gateway *gateway, uv_loop_t *loop, const struct config *config,
                  struct buffer *error) {
    *gateway = (struct gateway){.loop = loop, .scheduler_due = KL_NEVER};
    list_init(&gateway->observers);
    list_init(&gateway->route_tables);
    list_init(&gateway->requests);
    init_timer(gateway, &gateway->scheduler_timer);
    init_timer(gateway, &gateway->sweep_timer);
    init_timer(gateway, &gateway->drain_timer);
    gateway->scheduler = kl_create();
    gateway->accounts = accounts_new();
    gateway->client = http_client_new(
        loop, &(struct http_client_options){.trusted = config->settings.trusted_file});
    if (!gateway->scheduler || !gateway->accounts || !gateway->client ||
        uv_random(NULL, NULL, &gateway->ids, sizeof gateway->ids, 0, NULL) != 0) {
        buffer_append(error, SLICE("There is not enough memory to start."));
        return false;
    }
    return adopt(gateway, config, error) && start_listening(gateway, error);
}

static void end_all_requests(struct gateway *gateway) {
    while (!list_is_empty(&gateway->requests))
        request_end(CONTAINER_OF(gateway->requests.next, struct request, link),
                    (struct ending){KL_EXIT_SHUTTING_DOWN, .retry_after = 1});
    if (gateway->settle_due)
        gateway_settle(gateway);
}

static void on_quiet(void *context) {
    struct gateway *gateway = context;
    void (*on_drained)(void *context) = gateway->on_drained;
    gateway->on_drained = NULL;
    uv_timer_stop(&gateway->drain_timer);
    if (on_drained)
        on_drained(gateway->drain_context);
}

static void on_flush_over(uv_timer_t *timer) {
    on_quiet(timer->data);
}

static void on_drain_over(uv_timer_t *timer) {
    end_all_requests(timer->data);
    uv_timer_start(timer, on_flush_over, FLUSH_MS, 0);
}

void gateway_drain(struct gateway *gateway, void (*on_drained)(void *context), void *context) {
    if (gateway->draining) {
        on_drain_over(&gateway->drain_timer);
        return;
    }
    gateway->draining = true;
    gateway->on_drained = on_drained;
    gateway->drain_context = context;
    uv_timer_start(&gateway->drain_timer, on_drain_over,
                   (uint64_t)gateway->config->settings.drain_ms, 0);
    http_server_drain(gateway->server, on_quiet);
    kl_shut_down(gateway->scheduler, gateway_now(gateway));
    gateway_settle(gateway);
}

void gateway_close(struct gateway *gateway) {
    gateway->on_drained = NULL;
    end_all_requests(gateway);
    http_server_free(gateway->server);
    http_client_free(gateway->client);
    gateway->server = NULL;
    gateway->client = NULL;
    uv_close((uv_handle_t *)&gateway->scheduler_timer, NULL);
    uv_close((uv_handle_t *)&gateway->sweep_timer, NULL);
    uv_close((uv_handle_t *)&gateway->drain_timer, NULL);
}

void gateway_free(struct gateway *gateway) {
    ASSERT(gateway->budget.used == 0);
    kl_destroy(gateway->scheduler);
    free(gateway->accounts);
    buffer_free(&gateway->lines);
    buffer_free(&gateway->reload_refusal);
    config_release(gateway->config);
}
