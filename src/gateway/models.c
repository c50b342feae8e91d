#include "gateway/models.h"

#include "gateway/replies.h"

#include <jansson.h>

static void add_name(json_t *owners, const char *name, const char *owner) {
    if (!json_object_get(owners, name))
        json_object_set_new_nocheck(owners, name, json_string(owner));
}

static void add_names(json_t *owners, struct kl_names names, const char *owner) {
    for (int i = 0; i < names.count; i++)
        add_name(owners, names.names[i], owner);
}

// Each name or pattern once, in the order of the settings, with the provider that serves it.
static json_t *owners_by_name(const struct config *config) {
    json_t *owners = json_object();
    for (size_t i = 0; i < config->pool_count; i++) {
        const struct pool_config *pool = &config->pools[i];
        const char *provider = provider_name(pool->provider);
        if (pool->model) {
            add_name(owners, "auto", "keylane");
            add_name(owners, pool->model, provider);
        }
        add_names(owners, pool->candidates, provider);
        add_names(owners, pool->models, provider);
        add_names(owners, pool->aliases, "keylane");
    }
    return owners;
}

static void append_model(struct buffer *out, const char *name, const char *owner) {
    buffer_append(out, SLICE("{\"id\":"));
    buffer_append_json_string(out, slice_of(name));
    buffer_append(out, SLICE(",\"display_name\":"));
    buffer_append_json_string(out, slice_of(name));
    buffer_printf(out,
                  ",\"object\":\"model\",\"type\":\"model\",\"owned_by\":\"%s\","
                  "\"created\":0,\"created_at\":\"1970-01-01T00:00:00Z\"}",
                  owner);
}

void models_serve(const struct route_call *call) {
    json_auto_t *owners = owners_by_name(call->gateway->config);
    SCOPED_BUFFER(body);
    buffer_append(&body, SLICE("{\"object\":\"list\",\"has_more\":false,\"data\":["));
    const char *separator = "";
    const char *name;
    json_t *owner;
    json_object_foreach (owners, name, owner) {
        if (strchr(name, '*'))
            continue;
        buffer_append(&body, slice_of(separator));
        append_model(&body, name, json_string_value(owner));
        separator = ",";
    }
    buffer_append(&body, SLICE("]}"));
    reply_with_json(call->exchange, 200, &body);
}

void models_append_names(struct buffer *out, const struct config *config) {
    json_auto_t *owners = owners_by_name(config);
    const char *separator = "";
    const char *name;
    json_t *owner;
    json_object_foreach (owners, name, owner) {
        buffer_printf(out, "%s%s", separator, name);
        separator = ", ";
    }
}
