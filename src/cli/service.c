#include "cli/service.h"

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
