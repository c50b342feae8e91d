#include "admin/census.h"

#include "base/json.h"

void census_add_key(struct census *census, const struct kl_key_view *key) {
    census->keys[key->state]++;
    census->in_flight += (uint64_t)key->in_flight;
    if (key->state == KL_KEY_READY)
        census->ready_lanes += (uint64_t)key->lanes;
}

void census_add_pool(struct census *census, const struct gateway *gateway, size_t pool) {
    int64_t now = gateway_now(gateway);
    for (size_t key = 0; key < gateway->config->pools[pool].key_count; key++) {
        struct kl_key_view view;
        kl_view_key(gateway->scheduler, (int)pool, (int)key, now, &view);
        census_add_key(census, &view);
    }
    struct kl_model_view model;
    for (int i = 0; kl_view_model(gateway->scheduler, (int)pool, i, now, &model); i++)
        census->closed_models += model.closed;
}

void census_write(struct buffer *out, const struct census *census) {
    json_open(out, MEMBER("keys"), '{');
    for (enum kl_key_state state = 0; (int)state < KL_KEY_STATE_COUNT; state++) {
        json_name(out, kl_key_state_name(state));
        json_whole(out, ELEMENT, census->keys[state]);
    }
    json_close(out, '}');
    json_whole(out, MEMBER("ready_lanes"), census->ready_lanes);
    json_whole(out, MEMBER("in_flight"), census->in_flight);
}

bool gateway_is_ready(const struct gateway *gateway) {
    struct kl_totals totals;
    kl_view_totals(gateway->scheduler, &totals);
    return totals.able_to_serve && !gateway->draining;
}
