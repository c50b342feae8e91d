#include "gateway/journal.h"

#include "keylane/leases.h"

static struct gateway *gateway_of(struct observer *observer) {
    return CONTAINER_OF(observer, struct journal, observer)->gateway;
}

static void log_key(const struct config *config, const struct kl_notice *notice) {
    const struct kl_key_record *record = &notice->key;
    const struct key_config *key = config_key_by_identity(config, record->identity);
    if (!key)
        return;
    char name[48];
    snprintf(name, sizeof name, "pool %u, key %u/%zu", key->pool->number, key->position + 1,
             key->pool->key_count);
    struct log_field index = LOG_NUMBER("index", key->index);
    struct log_field model = LOG_TEXT("model", record->model);
    enum kl_kind kind = record->rest_kind;

    if (notice->changes & KL_CHANGE_OPERATOR) {
        if (!record->model)
            LOG(LOG_INFO, "key changed by an operator", index, LOG_TEXT("key", name),
                LOG_TEXT("now", record->disabled ? "disabled" : "enabled"));
    } else if (notice->changes & KL_CHANGE_RESTED && kind != KL_OK) {
        enum log_level level = kind == KL_RATE || kind == KL_OVERLOAD ? LOG_INFO : LOG_WARNING;
        LOG(level, "key rests", index, LOG_TEXT("key", name), model,
            LOG_TEXT("kind", kl_kind_name(kind)), LOG_TEXT("cause", record->cause),
            LOG_NUMBER("seconds", (record->rest_ms + 999) / 1000));
    } else if (notice->changes & KL_CHANGE_REOPENED) {
        LOG(LOG_INFO, "key reopened", index, LOG_TEXT("key", name), model);
    }
}

static void log_expiry(const struct gateway *gateway, uint64_t lease) {
    struct kl_lease_view view;
    char label[KL_LABEL_SIZE];
    if (kl_view_lease(gateway->scheduler, lease, gateway_now(gateway), &view))
        LOG(LOG_WARNING, "lease expired", LOG_TEXT("claim", view.record.terms.claim),
            LOG_TEXT("exit", kl_exit_name(view.exit)),
            LOG_TEXT("label", kl_exit_label(view.exit, view.record.cause, label)));
}

static void on_notice(struct observer *observer, const struct kl_notice *notice) {
    const struct gateway *gateway = gateway_of(observer);
    if (notice->type == KL_NOTICE_KEY)
        log_key(gateway->config, notice);
    else if (notice->type == KL_NOTICE_MODEL)
        LOG(notice->model.closed ? LOG_WARNING : LOG_INFO,
            notice->model.closed ? "model closed" : "model reopened",
            LOG_NUMBER("pool", notice->place.index / KL_POOL_STRIDE + 1),
            LOG_TEXT("model", notice->model.model));
    else if (notice->type == KL_NOTICE_LEASE_EXPIRED)
        log_expiry(gateway, notice->lease);
}

static void on_request(struct observer *observer, const struct request_record *request) {
    bool finished = request->exit == KL_EXIT_FINISHED;
    if (finished && gateway_of(observer)->config->settings.log_requests != LOG_REQUESTS_ALL)
        return;
    SCOPED_BUFFER(trail);
    trail_append(&trail, request->attempts, request->attempt_count);
    // The model as it was sent: what a caller names may be anything, even a misplaced key.
    const char *model =
        request->attempt_count ? request->attempts[request->attempt_count - 1].model : NULL;
    LOG(finished || request->exit == KL_EXIT_CLIENT_GONE ? LOG_INFO : LOG_WARNING,
        finished ? "request finished" : "request failed", LOG_TEXT("id", request->id),
        LOG_TEXT("path", api_path(request->api)), LOG_TEXT("model", model),
        LOG_TEXT("exit", kl_exit_name(request->exit)),
        LOG_TEXT("label", finished ? NULL : request->label), LOG_NUMBER("status", request->status),
        LOG_SLICE("trail", buffer_slice(&trail)), LOG_NUMBER("ms", request->duration_ms));
}

void journal_attach(struct journal *journal, struct gateway *gateway) {
    *journal = (struct journal){{.on_notice = on_notice, .on_request = on_request}, gateway};
    gateway_observe(gateway, &journal->observer);
}
