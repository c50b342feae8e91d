#include "cli/service.h"

bool service_open(struct service *service, uv_loop_t *loop, const struct config *config,
                  struct buffer *error) {
    if (!gateway_open(&service->gateway, loop, config, error))
        return false;
    admin_open(&service->admin, &service->gateway);
    return true;
}

void service_close(struct service *service) {
    // First, so that the other parts still hear how the last requests ended.
    gateway_close(&service->gateway);
}

void service_free(struct service *service) {
    gateway_free(&service->gateway);
}
