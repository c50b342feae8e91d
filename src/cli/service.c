#include "cli/service.h"

#include "admin/leases.h"
#include "admin/ledger.h"

#include <signal.h>
#include <sys/resource.h>

void service_prepare_process(void) {
    // Each stream takes two descriptors, and the usual soft limit is 1,024.
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    // The log's reader, or the cluster's store, may go away.
    signal(SIGPIPE, SIG_IGN);
}

static bool lack_memory(struct buffer *error) {
    buffer_append(error, SLICE("There is not enough memory to start."));
    return false;
}

static bool open_state(struct service *service, struct buffer *error) {
    struct gateway *gateway = &service->gateway;
    service->persistence = persistence_open(gateway, error);
    if (!service->persistence)
        return false;
    service->leases = leases_open(gateway, service->persistence);
    if (!service->leases)
        return lack_memory(error);
    lease_routes_add(&service->lease_routes, gateway, service->leases);
    ledger_routes_add(&service->ledger_routes, gateway, service->persistence);
    return true;
}

static bool join_cluster(struct service *service, struct buffer *error) {
    if (!service->gateway.config->settings.redis)
        return true;
    service->sharing = sharing_open(&service->gateway, service->leases, error);
    return service->sharing != NULL;
}

bool service_open(struct service *service, uv_loop_t *loop, const struct config *config,
                  struct buffer *error) {
    if (!gateway_open(&service->gateway, loop, config, error) || !open_state(service, error) ||
        !join_cluster(service, error))
        return false;
    service->admin = admin_open(&service->gateway, service->persistence, service->leases);
    return service->admin || lack_memory(error);
}

void service_close(struct service *service) {
    // First, so that the other parts still hear how the last requests ended.
    gateway_close(&service->gateway);
    admin_close(service->admin);
    sharing_close(service->sharing);
    leases_close(service->leases);
    persistence_close(service->persistence);
}

void service_free(struct service *service) {
    sharing_free(service->sharing);
    leases_free(service->leases);
    persistence_free(service->persistence);
    gateway_free(&service->gateway);
    admin_free(service->admin);
}
