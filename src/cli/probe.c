#include "cli/probe.h"

#include "base/clock.h"
#include "cli/command.h"
#include "cli/terminal.h"
#include "net/client.h"
#include "providers/reply.h"

#include <signal.h>

enum {
    // Keys of one account share its limits, so a flood would make good keys look limited.
    CALLS_PER_POOL = 8,
    PATIENCE_MS = 30000,
    MAX_REPLY_BYTES = MIB,
};

struct probe {
    const struct config *config;
    struct probe_result *results;
    size_t finished;
    size_t started[KL_MAX_POOLS];
    uv_loop_t loop;
    struct http_client *client;
};

// Tries one key of its pool after another, until none is left.
struct caller {
    struct probe *probe;
    const struct pool_config *pool;
    uv_timer_t timer;
    const struct key_config *key;
    struct http_call *call;
    struct buffer request;
    int status;
    struct reply reply;
    struct buffer body;
};

// NULL when the pool names none.
static const char *model_to_ask(const struct pool_config *pool) {
    for (int i = 0; !pool->model && i < pool->models.count; i++)
        if (!strchr(pool->models.names[i], '*'))
            return pool->models.names[i];
    return pool->model;
}

static enum api api_to_ask(const struct pool_config *pool) {
    return pool->provider == PROVIDER_ANTHROPIC ? API_MESSAGES : API_CHAT;
}

static void try_next_key(uv_timer_t *timer);

// The next call starts from the timer, so that calls which fail at once do not nest.
static void conclude(struct caller *caller, enum probe_outcome outcome, const char *cause) {
    struct probe *probe = caller->probe;
    struct probe_result *result = &probe->results[caller->key - probe->config->keys];
    result->outcome = outcome;
    snprintf(result->cause, sizeof result->cause, "%s", outcome <= PROBE_ACCEPTED ? "" : cause);
    progress_show("Trying keys: %zu of %zu", ++probe->finished, probe->config->key_count);
    reply_free(&caller->reply);
    uv_timer_start(&caller->timer, try_next_key, 0, 0);
}

static void judge(struct caller *caller, bool is_whole) {
    static const enum probe_outcome OUTCOMES[KL_KIND_COUNT] = {
        [KL_OK] = PROBE_GOOD,
        [KL_RATE] = PROBE_RATE_LIMITED,
        [KL_OVERLOAD] = PROBE_UNANSWERED,
        [KL_QUOTA] = PROBE_OUT_OF_QUOTA,
        [KL_AUTH] = PROBE_INVALID,
        [KL_MODEL] = PROBE_MODEL_UNAVAILABLE,
        [KL_CONTEXT] = PROBE_CALL_REJECTED,
        [KL_REQUEST] = PROBE_CALL_REJECTED,
    };
    if (caller->status == 200 && !model_to_ask(caller->pool)) {
        conclude(caller, PROBE_ACCEPTED, "");
        return;
    }
    reply_judge(&caller->reply, buffer_slice(&caller->body), is_whole);
    const struct verdict *verdict = &caller->reply.verdict;
    conclude(caller, verdict->is_answer ? PROBE_GOOD : OUTCOMES[verdict->kind], verdict->cause);
}

static void on_head(void *user, int status, struct headers headers) {
    struct caller *caller = user;
    caller->status = status;
    reply_start(&caller->reply, caller->pool->provider, api_to_ask(caller->pool), false, status,
                headers, clock_wall_ms());
}

static void on_data(void *user, slice data, bool is_last) {
    struct caller *caller = user;
    buffer_append(&caller->body, data);
    bool is_cut = caller->body.failed || caller->body.size > MAX_REPLY_BYTES;
    if (is_cut)
        http_call_cancel(caller->call);
    if (is_cut || is_last)
        judge(caller, !is_cut);
}

static void on_failure(void *user, struct http_failure failure) {
    conclude(user, PROBE_UNANSWERED, failure.description);
}

static void on_timeout(uv_timer_t *timer) {
    struct caller *caller = timer->data;
    http_call_cancel(caller->call);
    conclude(caller, PROBE_UNANSWERED, "no reply in time");
}

// OpenAI's reasoning models refuse the older name of the limit, and many servers know no other.
static void append_prompt(struct buffer *out, const struct pool_config *pool, const char *model) {
    bool is_openai = pool->provider == PROVIDER_OPENAI || pool->provider == PROVIDER_AZURE;
    buffer_append(out, SLICE("{\"model\":"));
    buffer_append_json_string(out, slice_of(model));
    buffer_printf(out, ",\"%s\":16,\"messages\":[{\"role\":\"user\",\"content\":\"Say OK.\"}]}",
                  is_openai ? "max_completion_tokens" : "max_tokens");
}

// The list of models is a sibling of the API's own path.
static void append_models_target(struct buffer *out, const struct url *url, enum api api) {
    slice path = url->path, ending = api_endpoint(api);
    buffer_append(out,
                  slice_take(path, path.size - (slice_ends_with(path, ending) ? ending.size : 0)));
    buffer_append(out, SLICE("/models"));
    buffer_append(out, url->query);
}

// NULL when memory is out.
static struct http_call *start_call(struct caller *caller) {
    static const struct http_call_handler HANDLER = {on_head, on_data, on_failure};
    const struct pool_config *pool = caller->pool;
    const char *model = model_to_ask(pool);
    const struct url *url = &pool->endpoints[api_to_ask(pool)].url;
    SCOPED_BUFFER(lines);
    provider_append_headers(&lines, pool->provider, api_to_ask(pool), caller->key->secret,
                            (struct headers){0});
    buffer_clear(&caller->request);
    if (model)
        append_prompt(&caller->request, pool, model);
    else
        append_models_target(&caller->request, url, api_to_ask(pool));
    if (lines.failed || caller->request.failed)
        return NULL;
    struct http_request request = {
        .origin = {url_uses_tls(url), slice_of(url->host), url->port},
        .method = model ? SLICE("POST") : SLICE("GET"),
        .target = model ? url->target : buffer_slice(&caller->request),
        .lines = buffer_slice(&lines),
        .body = {model ? buffer_slice(&caller->request) : SLICE("")},
    };
    return http_call_start(caller->probe->client, &request, &HANDLER, caller);
}

static void retire(struct caller *caller) {
    struct probe *probe = caller->probe;
    buffer_free(&caller->request);
    buffer_free(&caller->body);
    uv_close((uv_handle_t *)&caller->timer, NULL);
    if (probe->finished == probe->config->key_count) {
        http_client_free(probe->client);
        probe->client = NULL;
    }
}

static void try_next_key(uv_timer_t *timer) {
    struct caller *caller = timer->data;
    const struct config *config = caller->probe->config;
    size_t *started = &caller->probe->started[caller->pool - config->pools];
    if (*started == caller->pool->key_count) {
        retire(caller);
        return;
    }
    caller->key = &caller->pool->keys[(*started)++];
    buffer_clear(&caller->body);
    caller->call = start_call(caller);
    if (caller->call)
        uv_timer_start(timer, on_timeout, (uint64_t)MIN(PATIENCE_MS, 2 * config->settings.stall_ms),
                       0);
    else
        conclude(caller, PROBE_UNANSWERED, "out of memory");
}

// Returns why the calls could not start, or NULL.
static const char *start_callers(struct probe *probe, struct caller *callers) {
    const struct settings *settings = &probe->config->settings;
    probe->client = http_client_new(
        &probe->loop, &(struct http_client_options){.trusted = settings->trusted_file});
    if (!probe->client || !probe->results || !callers)
        return "out of memory";
    const char *fault = http_client_set_proxy(probe->client, slice_of(settings->https_proxy_text),
                                              slice_of(settings->no_proxy));
    for (size_t i = 0; !fault && i < probe->config->pool_count * CALLS_PER_POOL; i++) {
        callers[i] = (struct caller){probe, &probe->config->pools[i / CALLS_PER_POOL]};
        uv_timer_init(&probe->loop, &callers[i].timer);
        callers[i].timer.data = &callers[i];
        uv_timer_start(&callers[i].timer, try_next_key, 0, 0);
    }
    return fault;
}

struct probe_result *probe_keys(const struct config *config) {
    struct probe probe = {.config = config};
    int trouble = uv_loop_init(&probe.loop);
    if (trouble) {
        command_failure("cannot try the keys: %s", uv_strerror(trouble));
        return NULL;
    }
    signal(SIGPIPE, SIG_IGN);
    probe.results = calloc(config->key_count, sizeof *probe.results);
    struct caller *callers = calloc(config->pool_count * CALLS_PER_POOL, sizeof *callers);
    progress_show("Trying keys: 0 of %zu", config->key_count);
    const char *fault = start_callers(&probe, callers);
    if (fault)
        http_client_free(probe.client);
    uv_run(&probe.loop, UV_RUN_DEFAULT);
    uv_loop_close(&probe.loop);
    free(callers);
    progress_clear();
    if (!fault)
        return probe.results;
    command_failure("cannot try the keys: %s", fault);
    free(probe.results);
    return NULL;
}
