// `keylane check`: the pools, their capacity and every problem, for a person or as JSON.
#include "base/json.h"
#include "cli/probe.h"
#include "cli/settings.h"
#include "cli/terminal.h"

static const struct {
    const char *name;
    const char *words;
} OUTCOMES[PROBE_OUTCOME_COUNT] = {
    [PROBE_GOOD] = {"good", "good"},
    [PROBE_ACCEPTED] = {"accepted", "accepted for listing models (set MODEL for a real call)"},
    [PROBE_RATE_LIMITED] = {"rate_limited", "rate limited for now"},
    [PROBE_OUT_OF_QUOTA] = {"quota", "out of quota"},
    [PROBE_INVALID] = {"invalid", "invalid"},
    [PROBE_MODEL_UNAVAILABLE] = {"model_unavailable", "without access to the model"},
    [PROBE_CALL_REJECTED] = {"rejected", "rejected the trial call"},
    [PROBE_UNANSWERED] = {"unanswered", "not answered"},
};

static void write_names(struct buffer *out, slice place, struct kl_names list) {
    json_open(out, place, '[');
    for (int i = 0; i < list.count; i++)
        json_text(out, ELEMENT, list.names[i]);
    json_close(out, ']');
}

static void write_whole_if_set(struct buffer *out, slice place, uint32_t value) {
    if (value)
        json_whole(out, place, value);
    else
        json_nothing(out, place);
}

static void write_url(struct buffer *out, slice place, const struct endpoint *endpoint) {
    SCOPED_BUFFER(text);
    if (endpoint->text)
        url_append_public(&endpoint->url, &text);
    out->failed |= text.failed;
    json_slice(out, place, buffer_slice(&text));
}

static void write_key(struct buffer *out, const struct key_config *key,
                      const struct probe_result *result) {
    json_open(out, ELEMENT, '{');
    json_whole(out, MEMBER("index"), key->index);
    json_whole(out, MEMBER("position"), key->position);
    json_text(out, MEMBER("variable"), key->variable);
    if (result) {
        json_text(out, MEMBER("probe"), OUTCOMES[result->outcome].name);
        json_text(out, MEMBER("cause"), result->cause);
    }
    json_close(out, '}');
}

static void write_pool(struct buffer *out, const struct pool_config *pool,
                       const struct probe_result *results) {
    json_open(out, ELEMENT, '{');
    json_whole(out, MEMBER("pool"), pool->number);
    json_text(out, MEMBER("provider"), provider_name(pool->provider));
    write_url(out, MEMBER("base_url"), &pool->base);
    write_url(out, MEMBER("messages_url"), &pool->endpoints[API_MESSAGES]);
    write_url(out, MEMBER("responses_url"), &pool->endpoints[API_RESPONSES]);
    json_text(out, MEMBER("model"), pool->model);
    write_names(out, MEMBER("model_candidates"), pool->candidates);
    write_names(out, MEMBER("models"), pool->models);
    write_names(out, MEMBER("aliases"), pool->aliases);
    write_whole_if_set(out, MEMBER("context"), pool->context);
    write_whole_if_set(out, MEMBER("lanes_per_key"), pool->lanes_per_key);
    write_whole_if_set(out, MEMBER("requests_per_minute"), pool->requests_per_minute);
    json_whole(out, MEMBER("tier"), pool->tier);
    json_open(out, MEMBER("keys"), '[');
    for (size_t i = 0; i < pool->key_count; i++)
        write_key(out, &pool->keys[i], results ? &results[i] : NULL);
    json_close(out, ']');
    json_close(out, '}');
}

static void write_problem(struct buffer *out, const struct problem *problem) {
    json_open(out, ELEMENT, '{');
    json_text(out, MEMBER("variable"), problem->variable);
    json_text(out, MEMBER("message"), problem->message);
    write_whole_if_set(out, MEMBER("pool"), problem->pool);
    json_flag(out, MEMBER("fatal"), problem->fatal);
    json_close(out, '}');
}

static void write_report(struct buffer *out, const struct config *config,
                         const struct probe_result *results) {
    json_open(out, ELEMENT, '{');
    json_open(out, MEMBER("capacity"), '{');
    json_whole(out, MEMBER("credentials"), config->capacity.credentials);
    json_whole(out, MEMBER("lanes_per_credential"), config->capacity.lanes_per_credential);
    json_whole(out, MEMBER("effective"), config->capacity.effective);
    json_close(out, '}');
    json_open(out, MEMBER("pools"), '[');
    for (const struct pool_config *pool = config->pools; pool < config->pools + config->pool_count;
         pool++)
        write_pool(out, pool, results ? results + (pool->keys - config->keys) : NULL);
    json_close(out, ']');
    json_open(out, MEMBER("problems"), '[');
    for (size_t i = 0; i < config->problem_count; i++)
        write_problem(out, &config->problems[i]);
    json_close(out, ']');
    write_names(out, MEMBER("notes"), config->notes);
    json_close(out, '}');
    buffer_append(out, SLICE("\n"));
}

static bool print_buffer(const struct buffer *text) {
    if (text->failed)
        command_failure("out of memory");
    else
        printf("%.*s", SLICE_ARGS(buffer_slice(text)));
    return !text->failed;
}

static bool print_settings(const struct config *config) {
    SCOPED_BUFFER(summary);
    if (config->pool_count) {
        config_append_summary(config, &summary);
        buffer_append(&summary, SLICE("\n"));
    }
    if (!print_buffer(&summary))
        return false;
    for (size_t i = 0; i < config->problem_count; i++)
        settings_print_problem(&config->problems[i], stdout);
    if (config->problem_count)
        printf("%zu problem%s. `keylane serve` would %s.\n", config->problem_count,
               config->problem_count == 1 ? "" : "s",
               config->fatal ? "not start" : "start all the same");
    else
        printf("%sNo problems in the settings.%s\n", colour(stdout, COLOUR_GREEN),
               colour(stdout, COLOUR_RESET));
    return true;
}

static void print_probe(const struct config *config, const struct probe_result *results) {
    size_t counts[PROBE_OUTCOME_COUNT] = {0};
    putchar('\n');
    for (size_t i = 0; i < config->key_count; i++) {
        const struct key_config *key = &config->keys[i];
        enum probe_outcome outcome = results[i].outcome;
        enum colour tint = probe_is_trouble(outcome) ? COLOUR_RED
                           : outcome == PROBE_GOOD   ? COLOUR_GREEN
                                                     : COLOUR_YELLOW;
        printf("pool %u, key %u/%zu, %s: %s%s%s", key->pool->number, key->position + 1,
               key->pool->key_count, key->variable, colour(stdout, tint), OUTCOMES[outcome].words,
               colour(stdout, COLOUR_RESET));
        printf(results[i].cause[0] ? " (%s)\n" : "%s\n", results[i].cause);
        counts[outcome]++;
    }
    printf("\n%zu good", counts[PROBE_GOOD]);
    for (size_t outcome = PROBE_GOOD + 1; outcome < PROBE_OUTCOME_COUNT; outcome++)
        if (counts[outcome])
            printf(", %zu %s", counts[outcome], OUTCOMES[outcome].words);
    puts(".");
}

static bool all_keys_work(const struct config *config, const struct probe_result *results) {
    for (size_t i = 0; results && i < config->key_count; i++)
        if (probe_is_trouble(results[i].outcome))
            return false;
    return results != NULL;
}

static int run(const struct arguments *arguments) {
    SCOPED_CONFIG(config) = settings_load(arguments);
    bool as_json = argument_flag(arguments, "json"), probes = argument_flag(arguments, "probe");
    if (!config || (!as_json && !print_settings(config)))
        return EXIT_FAILURE;
    fflush(stdout);
    // A fatal problem may be that a key would go to the wrong host, or round the proxy.
    if (probes && config->fatal)
        command_failure("no key is tried until the errors are fixed");
    struct probe_result *results = probes && !config->fatal ? probe_keys(config) : NULL;
    bool is_well = config->problem_count == 0 && (!probes || all_keys_work(config, results));

    SCOPED_BUFFER(report);
    if (as_json)
        write_report(&report, config, results);
    else if (results)
        print_probe(config, results);
    free(results);
    return print_buffer(&report) && is_well ? EXIT_SUCCESS : EXIT_FAILURE;
}

static const struct command_option OPTIONS[] = {
    OPTION_ENV_FILE,
    OPTION_JSON,
    {"probe", NULL, "Try each key once, with a call of a few tokens"},
    {0},
};

const struct command CHECK_COMMAND = {
    .name = "check",
    .summary = "Show the pools, their capacity and every problem in the settings",
    .description =
        "Dials nothing unless --probe is given. Exits with 1 on any problem, and on any\n"
        "key that --probe could not use.",
    .options = OPTIONS,
    .run = run,
};
