// Turns one pool's variables into a pool. All of them are read even when the pool is already
// broken, so that one run of `keylane check` names every problem.
#include "config/loader.h"

enum {
    MAX_LISTED_MODELS = 256,
    CLEAR_HTTP_PORT = 80,
};

// Providers' pages show the whole URL of a call, and that is what gets copied.
static slice without_api(slice path) {
    for (enum api api = 0; api < API_COUNT; api++)
        if (slice_ends_with(path, api_endpoint(api)))
            return slice_take(path, path.size - api_endpoint(api).size);
    return path;
}

static bool has_known_host(const struct url *url) {
    return provider_from_host(slice_of(url->host)) != PROVIDER_GENERIC;
}

static const char *parse_endpoint(const char *text, struct endpoint *endpoint) {
    const char *fault = url_parse(slice_of(text), &endpoint->url);
    if (!fault && !url_is_http(&endpoint->url))
        fault = "must start with https:// or http://";
    else if (!fault && endpoint->url.user.data)
        fault = "holds a user name or password; a key goes in API_KEY";
    else if (!fault && endpoint->url.port == CLEAR_HTTP_PORT && has_known_host(&endpoint->url))
        fault = "must start with https://, or the keys would cross the internet in the clear";
    endpoint->text = fault ? NULL : text;
    return fault;
}

// `text` is NULL when the variable is unset or bad. Slashes at the end of the path are dropped.
static struct endpoint read_url(struct loader *loader, const struct variable *variable,
                                bool is_base) {
    struct endpoint endpoint = {0};
    if (!is_usable(loader, variable))
        return endpoint;
    const char *fault = parse_endpoint(variable->value, &endpoint);
    if (!fault) {
        struct url *url = &endpoint.url;
        while (slice_ends_with(url->path, SLICE("/")))
            url->path.size--;
        slice path = is_base ? without_api(url->path) : url->path;
        fault = parse_endpoint(
            arena_printf(loader->kept, "%s://%.*s%.*s%s%.*s", url_uses_tls(url) ? "https" : "http",
                         SLICE_ARGS(url->authority), SLICE_ARGS(path),
                         url->query.size && !path.size ? "/" : "", SLICE_ARGS(url->query)),
            &endpoint);
    }
    if (fault)
        reject(loader, variable->name, "%s", fault);
    return endpoint;
}

static void read_base_url(struct loader *loader, const struct pool_draft *draft,
                          struct pool_config *pool) {
    const struct variable *variable = draft->settings[POOL_BASE_URL];
    const struct variable preset = {.value =
                                        draft->well_known ? draft->well_known->base_url : NULL};
    if (variable || preset.value)
        pool->base = read_url(loader, variable ? variable : &preset, true);
    else
        reject(loader, pool_variable_name(loader, pool, POOL_BASE_URL), "is not set");
}

static slice read_dialect_url(struct loader *loader, const struct variable *variable,
                              const char *ending) {
    struct endpoint endpoint = read_url(loader, variable, false);
    if (endpoint.text && !slice_ends_with(endpoint.url.path, slice_of(ending)))
        note(loader, variable->name, "does not end in %s. It is called as it is, not as a base URL",
             ending);
    return slice_of(endpoint.text);
}

static void read_endpoints(struct loader *loader, const struct pool_draft *draft,
                           struct pool_config *pool) {
    struct pool_urls urls = {.base = slice_of(pool->base.text)};
    urls.messages = read_dialect_url(loader, draft->settings[POOL_MESSAGES_URL], "/messages");
    urls.responses = read_dialect_url(loader, draft->settings[POOL_RESPONSES_URL], "/responses");
    for (enum api api = 0; api < API_COUNT && !loader->pool_broken; api++) {
        buffer_clear(&loader->buffer);
        if (!provider_append_url(&loader->buffer, pool->provider, &urls, api))
            continue;
        if (loader->buffer.failed)
            arena_fail(loader->kept);
        const char *text = arena_copy(loader->kept, buffer_slice(&loader->buffer));
        const char *fault = parse_endpoint(text, &pool->endpoints[api]);
        if (fault)
            reject(loader,
                   arena_printf(&loader->scratch, "%s%s", pool->prefix,
                                dialect_setting(api_dialect(api))),
                   "%s", fault);
    }
}

// Every call would get a 404, and close the model. Only DeepSeek serves its API at the root.
static void warn_of_bare_host(struct loader *loader, const struct pool_config *pool) {
    const struct url *chat = &pool->endpoints[API_CHAT].url;
    if (slice_equals(chat->path, api_endpoint(API_CHAT)) && has_known_host(chat) &&
        pool->provider != PROVIDER_DEEPSEEK)
        warn(loader, pool_variable_name(loader, pool, POOL_BASE_URL),
             "has no path, and this provider serves its API under one, such as /v1");
}

// The provider that the settings name; PROVIDER_GENERIC where they leave it to the host.
static enum provider read_provider(struct loader *loader, const struct pool_draft *draft) {
    const struct variable *variable = draft->settings[POOL_PROVIDER];
    enum provider provider = PROVIDER_GENERIC;
    if (is_usable(loader, variable) && !provider_from_name(slice_of(variable->value), &provider)) {
        const char *names = provider_name(PROVIDER_GENERIC);
        for (enum provider each = PROVIDER_GENERIC + 1; each < PROVIDER_COUNT; each++)
            names = arena_printf(&loader->scratch, "%s, %s", names, provider_name(each));
        reject(loader, variable->name, "must be one of %s", names);
        return PROVIDER_GENERIC;
    }
    if (provider != PROVIDER_GENERIC && draft->well_known &&
        provider != draft->well_known->provider)
        reject(loader, variable->name, "needs a BASE_URL, since %s is another provider's key",
               draft->well_known->variable);
    return provider;
}

// A model's name goes into a reply header, so it must be plain.
static const char *model_name_fault(slice name, bool is_pattern) {
    if (name.size >= KL_MODEL_NAME_SIZE)
        return "holds a name that is longer than 255 bytes";
    for (size_t i = 0; i < name.size; i++) {
        unsigned char c = name.data[i];
        if (c <= ' ' || c > '~' || strchr("\"'`;", c))
            return "holds a name with a space, a quote, a semicolon or a character outside ASCII";
        if (c == '*' && !is_pattern)
            return "holds a '*', which only MODELS and ALIASES take";
        if (c == ',')
            return "takes one name; further ones go in MODEL_CANDIDATES";
    }
    return NULL;
}

static const char *read_model(struct loader *loader, const struct pool_draft *draft) {
    const struct variable *variable = draft->settings[POOL_MODEL];
    if (!is_usable(loader, variable))
        return draft->well_known ? draft->well_known->model : NULL;
    const char *fault = model_name_fault(slice_of(variable->value), false);
    if (fault)
        reject(loader, variable->name, "%s", fault);
    return arena_copy(loader->kept, slice_of(variable->value));
}

static bool names_hold(struct kl_names list, slice name) {
    for (int i = 0; i < list.count; i++)
        if (slice_equals(slice_of(list.names[i]), name))
            return true;
    return false;
}

// Leaves out repeats, and `except`.
static struct kl_names read_names(struct loader *loader, const struct variable *variable,
                                  bool are_patterns, const char *except) {
    struct kl_names list = {0};
    int most = are_patterns ? MAX_LISTED_MODELS : KL_MAX_CANDIDATES;
    for (slice rest = slice_of(is_usable(loader, variable) ? variable->value : ""); rest.size;) {
        slice name = slice_trim(slice_cut(&rest, ','));
        if (name.size == 0 || slice_equals(name, slice_of(except)) || names_hold(list, name))
            continue;
        const char *fault = model_name_fault(name, are_patterns);
        if (!fault && list.count == most)
            fault = arena_printf(&loader->scratch, "lists more than %d names", most);
        if (fault) {
            reject(loader, variable->name, "%s", fault);
            break;
        }
        names_add(loader->kept, &list, arena_copy(loader->kept, name));
    }
    return list;
}

static void read_models(struct loader *loader, const struct pool_draft *draft,
                        struct pool_config *pool) {
    pool->model = read_model(loader, draft);
    pool->candidates =
        read_names(loader, draft->settings[POOL_MODEL_CANDIDATES], false, pool->model);
    pool->models = read_names(loader, draft->settings[POOL_MODELS], true, NULL);
    pool->aliases = read_names(loader, draft->settings[POOL_ALIASES], true, NULL);
    if (pool->model || draft->settings[POOL_MODEL])
        return;
    const char *name = pool_variable_name(loader, pool, POOL_MODEL);
    if (pool->number > 1)
        reject(loader, name, "is not set, and is never taken from pool 1");
    else if (pool->candidates.count || pool->aliases.count)
        reject(loader, name, "is not set, and %s needs it",
               POOL_SETTING_NAMES[pool->aliases.count ? POOL_ALIASES : POOL_MODEL_CANDIDATES]);
}

static void read_limits(struct loader *loader, const struct pool_draft *draft,
                        struct pool_config *pool) {
    const struct variable *const *set = draft->settings;
    pool->context = read_number(loader, set[POOL_CONTEXT], 1, 1000000000, 0);
    pool->lanes_per_key =
        read_number(loader, set[POOL_LANES_PER_KEY], 1, MAX_LANES_PER_KEY, loader->default_lanes);
    pool->requests_per_minute = read_number(loader, set[POOL_REQUESTS_PER_MINUTE], 1, 10000000, 0);
    pool->tier = read_number(loader, set[POOL_TIER], 1, 100, 1);
}

// One local server runs one call at a time, so a deployment built on one has nothing to fail over
// to.
static void apply_ollama_rules(struct loader *loader, struct pool_config *pool) {
    if (pool->lanes_per_key > 1)
        note(loader, pool_variable_name(loader, pool, POOL_LANES_PER_KEY),
             "does not apply: an Ollama pool is one lane");
    pool->lanes_per_key = 1;
    loader->first_pool_is_alone |= pool->number == 1;
}

static void reject_if_no_room(struct loader *loader, const struct pool_config *pool) {
    const char *name = pool_variable_name(loader, pool, POOL_BASE_URL);
    if (loader->first_pool_is_alone)
        reject(loader, name, "is not used: as pool 1, an Ollama pool is the only pool");
    else if (loader->config->pool_count == KL_MAX_POOLS)
        reject(loader, name, "is past the limit of %d pools", KL_MAX_POOLS);
}

void pool_read(struct loader *loader, const struct pool_draft *draft) {
    const char *prefix = loader->legacy ? LEGACY_PREFIX : PREFIX;
    struct pool_config *pool = &(struct pool_config){0};
    pool->number = loader->pool_number = draft->number;
    pool->prefix =
        pool->number == 1 ? prefix : arena_printf(loader->kept, "%sPOOL_%u_", prefix, pool->number);
    loader->pool_broken = false;

    reject_if_no_room(loader, pool);
    read_base_url(loader, draft, pool);
    enum provider named = read_provider(loader, draft);
    pool->provider =
        named != PROVIDER_GENERIC ? named : provider_from_host(slice_of(pool->base.url.host));
    read_endpoints(loader, draft, pool);
    warn_of_bare_host(loader, pool);
    read_models(loader, draft, pool);
    read_limits(loader, draft, pool);
    if (named == PROVIDER_OLLAMA)
        apply_ollama_rules(loader, pool);
    keys_read(loader, draft, pool, named == PROVIDER_OLLAMA);

    if (!loader->pool_broken) {
        struct config *config = loader->config;
        loader->pools =
            arena_extend(&loader->scratch, loader->pools, config->pool_count, sizeof *pool);
        loader->pools[config->pool_count++] = *pool;
    }
    loader->pool_number = 0;
}
