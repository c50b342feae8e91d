#include "admin/census.h"

void census_add_pool(struct census *census, const struct gateway *gateway, size_t pool) {
    int64_t now = gateway_now(gateway);
    for (size_t key = 0; key < gateway->config->pools[pool].key_count; key++) {
        struct kl_key_view view;
        kl_view_key(gateway->scheduler, (int)pool, (int)key, now, &view);
        census->keys[view.state]++;
        census->in_flight += (uint64_t)view.in_flight;
        if (view.state == KL_KEY_READY)
            census->ready_lanes += (uint64_t)view.lanes;
    }
}

bool gateway_is_ready(const struct gateway *gateway) {
    struct kl_totals totals;
    kl_view_totals(gateway->scheduler, &totals);
    return totals.able_to_serve && !gateway->draining;
}
