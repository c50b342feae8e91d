#include "admin/warnings.h"

#include "base/json.h"
#include "gateway/sharing.h"

#include <inttypes.h>

enum {
    PROBLEMS_SHOWN = 10
};

PRINTF_LIKE(3) static void warn(struct buffer *out, const char *topic, const char *format, ...) {
    SCOPED_BUFFER(message);
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&message, format, arguments);
    va_end(arguments);
    json_open(out, ELEMENT, '{');
    json_text(out, MEMBER("topic"), topic);
    json_slice(out, MEMBER("message"), buffer_slice(&message));
    json_close(out, '}');
    out->failed |= message.failed;
}

static void warn_of_settings(struct buffer *out, const struct gateway *gateway) {
    const struct config *config = gateway->config;
    if (gateway->reload_refusal.size > 0)
        warn(out, "reload", "The last reload was refused, and the old settings stay. %.*s",
             SLICE_ARGS(slice_trim(buffer_slice(&gateway->reload_refusal))));
    if (!config->settings.failover)
        warn(out, "settings", "Failover is off, so a refused call is a lost request.");
    for (size_t i = 0; i < MIN(config->problem_count, PROBLEMS_SHOWN); i++)
        warn(out, "settings", "%s", config->problems[i].message);
    if (config->problem_count > PROBLEMS_SHOWN)
        warn(out, "settings", "`keylane check` lists %zu more.",
             config->problem_count - PROBLEMS_SHOWN);
}

void warnings_write(struct buffer *out, const struct gateway *gateway,
                    const struct store_health *store) {
    json_open(out, MEMBER("warnings"), '[');
    struct sharing_view cluster;
    if (sharing_view(gateway, &cluster) && cluster.degraded)
        warn(out, "cluster", "Degraded for %" PRId64 " s. %s", cluster.degraded_ms / 1000,
             cluster.trouble);
    if (store->trouble[0])
        warn(out, "store", "State is not being saved (%s). Requests are still served.",
             store->trouble);
    warn_of_settings(out, gateway);
    if (store->dropped_rows > 0)
        warn(out, "store", "Rows that the disk could not take in time: %" PRIu64 ".",
             store->dropped_rows);
    if (log_dropped_lines() > 0)
        warn(out, "log", "Lines dropped because the log's reader was too slow: %" PRIu64 ".",
             log_dropped_lines());
    json_close(out, ']');
}
