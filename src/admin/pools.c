#include "admin/pools.h"

#include "base/json.h"

enum {
    // In one pool. Keys with yet other causes are grouped by their state alone.
    MAX_CAUSES = 12,
    MAX_GROUPS = MAX_CAUSES + KL_KEY_STATE_COUNT,
    NO_GROUP = UINT8_MAX,
};

struct group {
    enum kl_key_state state;
    char cause[KL_CAUSE_SIZE];
    int64_t shortest_ms;
    int64_t longest_ms;
};

struct outages {
    struct group groups[MAX_GROUPS];
    uint8_t count;
    uint8_t group_of[KL_MAX_POOL_KEYS];
};

// The number of the group, or `count` if there is none.
static uint8_t find_group(const struct outages *outages, enum kl_key_state state,
                          const char *cause) {
    uint8_t number = 0;
    while (number < outages->count && (outages->groups[number].state != state ||
                                       strcmp(outages->groups[number].cause, cause) != 0))
        number++;
    return number;
}

static uint8_t join_group(struct outages *outages, const struct kl_key_view *key) {
    // A disabled key's last refusal is not why it is out.
    const char *cause = key->state == KL_KEY_DISABLED ? "" : key->last_refusal;
    uint8_t number = find_group(outages, key->state, cause);
    if (number == outages->count && number >= MAX_CAUSES) {
        cause = "";
        number = find_group(outages, key->state, cause);
    }
    struct group *group = &outages->groups[number];
    if (number == outages->count) {
        outages->count++;
        *group = (struct group){.state = key->state, .shortest_ms = key->rest_ms};
        snprintf(group->cause, sizeof group->cause, "%s", cause);
    }
    group->shortest_ms = MIN(group->shortest_ms, key->rest_ms);
    group->longest_ms = MAX(group->longest_ms, key->rest_ms);
    return number;
}

static void write_group(struct buffer *out, const struct pool_config *pool,
                        const struct outages *outages, uint8_t number) {
    const struct group *group = &outages->groups[number];
    json_open(out, ELEMENT, '{');
    json_text(out, MEMBER("state"), kl_key_state_name(group->state));
    json_text(out, MEMBER("cause"), group->cause);
    json_seconds_left(out, MEMBER("shortest_rest_seconds"), group->shortest_ms);
    json_seconds_left(out, MEMBER("longest_rest_seconds"), group->longest_ms);
    json_open(out, MEMBER("indexes"), '[');
    for (size_t key = 0; key < pool->key_count; key++)
        if (outages->group_of[key] == number)
            json_whole(out, ELEMENT, pool->keys[key].index);
    json_close(out, ']');
    json_close(out, '}');
}

static void write_cell(struct buffer *out, const struct kl_key_view *key) {
    json_whole(out, ELEMENT, key->state);
    json_whole(out, ELEMENT, (uint64_t)key->in_flight + (uint64_t)key->in_flight_elsewhere);
    json_whole(out, ELEMENT, (uint64_t)key->lanes);
    json_seconds_left(out, ELEMENT, key->rest_ms);
}

static void write_keys(struct buffer *out, const struct gateway *gateway, int place, bool with_grid,
                       struct census *all) {
    const struct pool_config *pool = &gateway->config->pools[place];
    struct census census = {0};
    struct outages outages = {0};
    int64_t now = gateway_now(gateway);
    if (with_grid)
        json_open(out, MEMBER("grid"), '[');
    for (size_t key = 0; key < pool->key_count; key++) {
        struct kl_key_view view;
        kl_view_key(gateway->scheduler, place, (int)key, now, &view);
        census_add_key(&census, &view);
        census_add_key(all, &view);
        outages.group_of[key] = view.state == KL_KEY_READY ? NO_GROUP : join_group(&outages, &view);
        if (with_grid)
            write_cell(out, &view);
    }
    if (with_grid)
        json_close(out, ']');
    census_write(out, &census);
    json_open(out, MEMBER("out"), '[');
    for (uint8_t number = 0; number < outages.count; number++)
        write_group(out, pool, &outages, number);
    json_close(out, ']');
}

static void write_closed_models(struct buffer *out, const struct gateway *gateway, int place) {
    struct kl_model_view model;
    json_open(out, MEMBER("closed_models"), '[');
    for (int i = 0; kl_view_model(gateway->scheduler, place, i, gateway_now(gateway), &model);
         i++) {
        if (!model.closed)
            continue;
        json_open(out, ELEMENT, '{');
        json_text(out, MEMBER("name"), model.name);
        json_seconds_left(out, MEMBER("trial_seconds"), model.trial_ms);
        json_close(out, '}');
    }
    json_close(out, ']');
}

void pools_write(struct buffer *out, const struct gateway *gateway, bool with_grid,
                 struct census *all) {
    json_open(out, MEMBER("pools"), '[');
    for (int place = 0; (size_t)place < gateway->config->pool_count; place++) {
        const struct pool_config *pool = &gateway->config->pools[place];
        json_open(out, ELEMENT, '{');
        json_whole(out, MEMBER("number"), pool->number);
        json_text(out, MEMBER("provider"), provider_name(pool->provider));
        json_slice(out, MEMBER("host"), pool->base.url.authority);
        json_text(out, MEMBER("model"), pool->model);
        json_whole(out, MEMBER("tier"), pool->tier);
        json_whole(out, MEMBER("key_count"), pool->key_count);
        write_keys(out, gateway, place, with_grid, all);
        write_closed_models(out, gateway, place);
        json_close(out, '}');
    }
    json_close(out, ']');
}
