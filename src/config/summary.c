// The pools as people are shown them. Of a URL it shows no query, and of a key only its number.
#include "config/config.h"

static const char *plural(size_t count) {
    return count == 1 ? "" : "s";
}

static void append_names(const char *label, struct kl_names list, struct buffer *out) {
    for (int i = 0; i < list.count; i++)
        buffer_printf(out, "%s%s", i ? ", " : label, list.names[i]);
}

static void append_keys(const struct pool_config *pool, struct buffer *out) {
    if (pool->keys[0].secret)
        buffer_printf(out, "  keys    %zu", pool->key_count);
    else
        buffer_append(out, SLICE("  keys    none needed"));
    if (pool->lanes_per_key)
        buffer_printf(out, ", at most %u lane%s each", pool->lanes_per_key,
                      plural(pool->lanes_per_key));
    else
        buffer_printf(out, ", lanes learned from %d each", KL_DEFAULT_LANES);
    if (pool->requests_per_minute)
        buffer_printf(out, ", %u request%s a minute", pool->requests_per_minute,
                      plural(pool->requests_per_minute));
}

static void append_models(const struct pool_config *pool, struct buffer *out) {
    buffer_printf(out, "\n  model   %s", pool->model ? pool->model : "any that a caller names");
    append_names(", then ", pool->candidates, out);
    if (pool->context)
        buffer_printf(out, " (context %u)", pool->context);
    append_names("\n  also    ", pool->models, out);
    append_names("\n  aliases ", pool->aliases, out);
}

static void append_pool(const struct pool_config *pool, struct buffer *out) {
    buffer_printf(out, "pool %u: %s at ", pool->number, provider_name(pool->provider));
    url_append_public(&pool->base.url, out);
    buffer_printf(out, pool->tier > 1 ? ", tier %u\n" : "\n", pool->tier);
    append_keys(pool, out);
    append_models(pool, out);
    const char *separator = "\n  serves  ";
    for (enum api api = 0; api < API_COUNT; api++) {
        if (pool->endpoints[api].text && api != API_COUNT_TOKENS) {
            buffer_printf(out, "%s%s", separator, api_path(api) + strlen("/v1/"));
            separator = ", ";
        }
    }
    buffer_append(out, SLICE("\n"));
}

void config_append_summary(const struct config *config, struct buffer *out) {
    for (size_t i = 0; i < config->pool_count; i++)
        append_pool(&config->pools[i], out);
    struct capacity capacity = config->capacity;
    uint32_t product = capacity.credentials * capacity.lanes_per_credential;
    buffer_printf(out, "capacity: %u credential%s x %u lane%s = %u", capacity.credentials,
                  plural(capacity.credentials), capacity.lanes_per_credential,
                  plural(capacity.lanes_per_credential), product);
    buffer_printf(out, capacity.effective < product ? ", held to %u by MAX_WORKERS\n" : "\n",
                  capacity.effective);
    for (int i = 0; i < config->notes.count; i++)
        buffer_printf(out, "note: %s\n", config->notes.names[i]);
}
