// The settings that belong to no pool, with their defaults and ranges. A bad one is fatal: running
// on a default that the operator tried to change is worse than not starting.
#include "config/loader.h"

#include <unistd.h>

enum {
    DEFAULT_PORT = 8470,
    LEGACY_MAX_WORKERS = 16,
    MILLION = 1000000,
    DAY_MS = 86400000,
};

#define TAKE(name) variable_take(loader, PREFIX name)

// Of a setting's two names, the first wins.
static const struct variable *take_either(struct loader *loader, const char *name,
                                          const char *other) {
    const struct variable *first = variable_take(loader, name);
    const struct variable *second = variable_take(loader, other);
    if (first && second && strcmp(first->value, second->value) != 0)
        warn(loader, other, "is not used, since %s is set too", name);
    return first ? first : second;
}

static const struct secret *read_token(struct loader *loader, const struct variable *variable) {
    if (!is_usable(loader, variable))
        return NULL;
    slice text = slice_of(variable->value);
    const char *fault = credential_fault(&text);
    if (fault)
        reject(loader, variable->name, "%s", fault);
    return fault ? NULL : arena_secret(loader->kept, text);
}

static struct listen_address read_listen(struct loader *loader, const struct variable *variable) {
    if (is_usable(loader, variable)) {
        struct listen_address address;
        const char *fault = listen_address_parse(slice_of(variable->value), &address);
        if (!fault)
            return address;
        reject(loader, variable->name, "%s", fault);
    }
    return (struct listen_address){"127.0.0.1", DEFAULT_PORT};
}

static void read_access(struct loader *loader, struct settings *settings) {
    const struct variable *token = TAKE("TOKEN");
    loader->reading_client_setting = true;
    settings->listen = read_listen(loader, TAKE("LISTEN"));
    settings->token = read_token(loader, token);
    settings->admin_token = read_token(loader, TAKE("ADMIN_TOKEN"));
    loader->reading_client_setting = false;
    if (!token && !host_is_loopback(settings->listen.host))
        reject(loader, PREFIX "TOKEN",
               "must be set while " PREFIX "LISTEN is not a loopback address, "
               "or anyone on the network could spend the keys");
}

static void read_failover(struct loader *loader, struct settings *settings) {
    settings->failover = read_switch(
        loader, take_either(loader, PREFIX "FAILOVER", "TRIOS_QUEEN_KEY_FAILOVER"), true);
    settings->max_attempts = read_number(loader, TAKE("MAX_ATTEMPTS"), 1, 1000, KL_MAX_ATTEMPTS);
    settings->rounds = read_number(loader, TAKE("ROUNDS"), 1, 1000, 1);
    settings->wait_ms = read_duration(loader, TAKE("WAIT_SECONDS"), 0, KL_DEFAULT_WAIT_MS);
    settings->stall_ms = read_duration(loader, TAKE("STALL_SECONDS"), 1, 300000);
    settings->keepalive_ms = read_duration(loader, TAKE("KEEPALIVE_SECONDS"), 1, 270000);
    settings->drain_ms = read_duration(loader, TAKE("DRAIN_SECONDS"), 0, 120000);
    settings->stream =
        read_either(loader, TAKE("STREAM"), "live", "whole") ? STREAM_WHOLE : STREAM_LIVE;
}

static uint32_t read_max_workers(struct loader *loader) {
    const struct variable *variable =
        take_either(loader, PREFIX "MAX_WORKERS", "TRIOS_QUEEN_MAX_WORKERS");
    if (variable && strcasecmp(variable->value, "none") == 0)
        return 0;
    return read_number(loader, variable, 1, MILLION, loader->legacy ? LEGACY_MAX_WORKERS : 0);
}

static void read_limits(struct loader *loader, struct settings *settings) {
    settings->max_workers = read_max_workers(loader);
    settings->max_connections = read_number(loader, TAKE("MAX_CONNECTIONS"), 1, MILLION, 16384);
    settings->max_queue = read_number(loader, TAKE("MAX_QUEUE"), 0, MILLION, 10000);
    settings->max_held_bytes = read_number(loader, TAKE("MAX_HELD_MB"), 1, MILLION, 1024) * MIB;
}

// A port of 0 names no gateway in particular, so it has no file of its own.
static const char *default_state_path(struct loader *loader, uint16_t port) {
    if (port == 0)
        return NULL;
    const struct variable *folder = variable_take(loader, "XDG_STATE_HOME");
    if (folder && folder->value[0] == '/')
        return arena_printf(loader->kept, "%s/keylane/%u.db", folder->value, port);
    folder = variable_take(loader, "HOME");
    if (folder && folder->value[0] == '/')
        return arena_printf(loader->kept, "%s/.local/state/keylane/%u.db", folder->value, port);
    note(loader, PREFIX "STATE", "is unset and there is no HOME, so no state outlasts a restart");
    return NULL;
}

static const char *read_state_path(struct loader *loader, uint16_t port) {
    const struct variable *variable = TAKE("STATE");
    bool is_on;
    if (!is_usable(loader, variable))
        return default_state_path(loader, port);
    if (parse_switch(variable->value, &is_on))
        return is_on ? default_state_path(loader, port) : NULL;
    return variable_path(loader, variable);
}

static const char *redis_url_fault(const char *text, struct url *url) {
    const char *fault = url_parse(slice_of(text), url);
    uint64_t database;
    if (url_is_http(url))
        return "must be a URL that starts with redis://, with any special character of its "
               "password written as %XX";
    if (fault)
        return fault;
    if (url->scheme == URL_REDISS)
        return "uses rediss://, but keylane cannot speak TLS to the store and will not send it in "
               "the clear; run a TLS tunnel such as stunnel on this machine and give its redis:// "
               "address";
    if (url->target.size > 1 && !slice_to_u64(slice_skip(url->target, 1), &database))
        return "may have only a database number after its host";
    if (url->user.size && !url->password.size)
        return "has a user but no password; a password alone is written redis://:PASSWORD@HOST";
    return NULL;
}

static const struct url *read_redis_url(struct loader *loader, const struct variable *variable) {
    if (!is_usable(loader, variable))
        return NULL;
    struct url *url = ARENA_NEW(loader->kept, struct url, 1);
    const char *fault = redis_url_fault(arena_copy(loader->kept, slice_of(variable->value)), url);
    if (fault)
        reject(loader, variable->name, "%s", fault);
    return fault ? NULL : url;
}

static void read_records(struct loader *loader, struct settings *settings) {
    settings->state_path = read_state_path(loader, settings->listen.port);
    settings->ledger_age_ms =
        (int64_t)read_number(loader, TAKE("LEDGER_DAYS"), 1, 3650, 14) * DAY_MS;
    settings->ledger_bytes = read_number(loader, TAKE("LEDGER_MB"), 1, MILLION, 256) * MIB;
    settings->redis = read_redis_url(loader, TAKE("REDIS_URL"));
    if (read_either(loader, TAKE("LOG_FORMAT"), "text", "json"))
        settings->log_format = LOG_FORMAT_JSON;
    if (read_either(loader, TAKE("LOG_REQUESTS"), "failed", "all"))
        settings->log_requests = LOG_REQUESTS_ALL;
}

// Other programs share these variables, so the rule is theirs: lower case wins, in silence.
static const struct variable *take_shared(struct loader *loader, const char *lower,
                                          const char *upper) {
    const struct variable *variable = variable_take(loader, lower);
    return variable ? variable : variable_take(loader, upper);
}

static bool some_pool_uses_tls(const struct config *config) {
    for (size_t i = 0; i < config->pool_count; i++)
        for (size_t api = 0; api < API_COUNT; api++)
            if (url_uses_tls(&config->pools[i].endpoints[api].url))
                return true;
    return false;
}

// A proxy that we cannot use is fatal only where going round it would matter.
static void read_proxy(struct loader *loader, const struct variable *variable,
                       struct settings *settings) {
    struct url *url = ARENA_NEW(loader->kept, struct url, 1);
    const char *scheme = strstr(variable->value, "://") ? "" : "http://";
    const char *text = arena_printf(loader->kept, "%s%s", scheme, variable->value);
    const char *fault = variable->fault ? variable->fault : url_parse(slice_of(text), url);
    if (strncasecmp(text, "http://", 7) != 0)
        fault = "must be an http:// proxy, which is asked to CONNECT; no other kind is supported";
    if (!fault) {
        settings->https_proxy = url;
        settings->https_proxy_text = text;
    } else if (some_pool_uses_tls(loader->config)) {
        reject(loader, variable->name, "%s", fault);
    }
}

static void read_network(struct loader *loader, struct settings *settings) {
    const struct variable *proxy = take_shared(loader, "https_proxy", "HTTPS_PROXY");
    const struct variable *exempt = take_shared(loader, "no_proxy", "NO_PROXY");
    const struct variable *trusted = variable_take(loader, "SSL_CERT_FILE");
    settings->https_proxy_text = "";
    if (proxy)
        read_proxy(loader, proxy, settings);
    settings->no_proxy =
        is_usable(loader, exempt) ? arena_copy(loader->kept, slice_of(exempt->value)) : "";
    settings->trusted_file = is_usable(loader, trusted) ? variable_path(loader, trusted) : NULL;
    if (settings->trusted_file && some_pool_uses_tls(loader->config) &&
        access(settings->trusted_file, R_OK) != 0)
        warn(loader, trusted->name, "names a file that cannot be read");
}

static bool is_own_address(const struct url *url, const struct listen_address *listen) {
    const char *host = strcmp(url->host, "localhost") == 0 ? "127.0.0.1" : url->host;
    bool is_every_address = strcmp(listen->host, "0.0.0.0") == 0 || strcmp(listen->host, "::") == 0;
    return url->port == listen->port &&
           (strcmp(host, listen->host) == 0 || (is_every_address && host_is_loopback(host)));
}

// A pool that pointed at the gateway itself would call itself until the lanes ran out.
static void reject_loops(struct loader *loader, const struct listen_address *listen) {
    for (size_t i = 0; i < loader->config->pool_count; i++) {
        const struct pool_config *pool = &loader->config->pools[i];
        if (is_own_address(&pool->base.url, listen))
            reject(loader, pool_variable_name(loader, pool, POOL_BASE_URL),
                   "is the gateway's own address; it must be the provider's");
    }
}

// With OPENAI_BASE_URL set to some other service, OPENAI_API_KEY is that service's key, and must
// not go to OpenAI. Our own address is how clients in the same shell are pointed at us.
static void check_vendor_url(struct loader *loader, const char *ending,
                             const struct listen_address *listen) {
    const struct well_known_key *known = loader->well_known;
    int vendor_size = (int)(strlen(known->variable) - strlen("API_KEY"));
    const char *name =
        arena_printf(&loader->scratch, "%.*s%s", vendor_size, known->variable, ending);
    const struct variable *variable = variable_take(loader, name);
    if (!variable)
        return;
    struct url url;
    slice text = slice_of(variable->value);
    bool is_url = !url_parse(text, &url);
    if (is_url && is_own_address(&url, listen))
        return;
    if (!is_url || provider_from_host(slice_of(url.host)) != known->provider)
        reject(loader, name,
               "says that %s is for another service than %s; set " PREFIX "BASE_URL and " PREFIX
               "API_KEY to say where it goes",
               known->variable, provider_name(known->provider));
    // Another endpoint of the provider may be another region, or another way of billing.
    else if (!slice_starts_with(slice_of(known->base_url), slice_take(text, text.size - 1)))
        warn(loader, name,
             "is not used: %s goes to %s. For another endpoint, set " PREFIX "BASE_URL and " PREFIX
             "API_KEY",
             known->variable, known->base_url);
}

void settings_read(struct loader *loader) {
    struct settings *settings = &loader->config->settings;
    read_access(loader, settings);
    read_failover(loader, settings);
    read_limits(loader, settings);
    read_records(loader, settings);
    read_network(loader, settings);
    reject_loops(loader, &settings->listen);
    if (loader->well_known) {
        check_vendor_url(loader, "BASE_URL", &settings->listen);
        check_vendor_url(loader, "API_BASE", &settings->listen);
    }
}
