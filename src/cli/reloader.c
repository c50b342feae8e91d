#include "cli/reloader.h"

#include <unistd.h>

enum {
    // Polling sees what inotify misses: an editor's rename, a swapped link, a network file system.
    POLL_MS = 500,
    // A file that is being written is read only once it has been still for longer than a poll.
    QUIET_MS = POLL_MS + 100,
};

struct watch {
    struct list link;
    uv_fs_poll_t poll;
    bool is_wanted;
    char path[];
};

static void on_quiet(uv_timer_t *timer) {
    reloader_reload(timer->data);
}

static void on_change(uv_fs_poll_t *poll, int status, const uv_stat_t *before,
                      const uv_stat_t *now) {
    (void)status, (void)before, (void)now;
    struct reloader *reloader = poll->data;
    uv_timer_start(&reloader->quiet_timer, on_quiet, QUIET_MS, 0);
}

static void on_watch_closed(uv_handle_t *handle) {
    free(CONTAINER_OF(handle, struct watch, poll));
}

static void watch_file(struct reloader *reloader, const char *path) {
    LIST_EACH (link, &reloader->watches) {
        struct watch *watch = CONTAINER_OF(link, struct watch, link);
        if (strcmp(watch->path, path) == 0) {
            watch->is_wanted = true;
            return;
        }
    }
    size_t size = strlen(path) + 1;
    struct watch *watch = calloc(1, sizeof *watch + size);
    if (!watch)
        return;
    memcpy(watch->path, path, size);
    watch->is_wanted = true;
    list_push_back(&reloader->watches, &watch->link);
    uv_fs_poll_init(reloader->gateway->loop, &watch->poll);
    watch->poll.data = reloader;
    uv_fs_poll_start(&watch->poll, on_change, path, POLL_MS);
}

// Watches these files and no others. One that is watched already keeps its last known state.
static void watch_files(struct reloader *reloader, struct kl_names files) {
    for (int i = 0; i < files.count; i++)
        watch_file(reloader, files.names[i]);
    LIST_EACH (link, &reloader->watches) {
        struct watch *watch = CONTAINER_OF(link, struct watch, link);
        if (!watch->is_wanted) {
            list_remove(link);
            uv_close((uv_handle_t *)&watch->poll, on_watch_closed);
        }
        watch->is_wanted = false;
    }
}

static bool same_store(const struct url *a, const struct url *b) {
    if (!a || !b)
        return a == b;
    return slice_equals(a->authority, b->authority) && slice_equals(a->target, b->target) &&
           slice_equals(a->user, b->user) && slice_equals(a->password, b->password);
}

static void warn_if_changed(bool is_same, const char *variable) {
    if (!is_same)
        LOG(LOG_WARNING, "a changed setting waits for a restart", LOG_TEXT("variable", variable));
}

static void apply(struct gateway *gateway, const struct config *config) {
    SCOPED_CONFIG(old) = config_retain(gateway->config);
    if (!gateway_reload(gateway, config)) {
        LOG(LOG_ERROR, "reload refused; the old settings stay",
            LOG_SLICE("problem", buffer_slice(&gateway->reload_refusal)));
        return;
    }
    const struct settings *from = &old->settings;
    const struct settings *to = &config->settings;
    log_configure(LOG_INFO, to->log_format);
    warn_if_changed(slice_equals(slice_of(from->state_path), slice_of(to->state_path)),
                    "KEYLANE_STATE");
    warn_if_changed(slice_equals(slice_of(from->trusted_file), slice_of(to->trusted_file)),
                    "SSL_CERT_FILE");
    warn_if_changed(same_store(from->redis, to->redis), "KEYLANE_REDIS_URL");
    warn_if_changed(from->max_connections == to->max_connections, "KEYLANE_MAX_CONNECTIONS");
    LOG(LOG_INFO, "settings reloaded", LOG_NUMBER("pools", config->pool_count),
        LOG_NUMBER("keys", config->key_count));
}

static void load(uv_work_t *work) {
    struct reloader *reloader = work->data;
    reloader->loaded = config_load(environ, reloader->env_file);
}

static void on_loaded(uv_work_t *work, int status) {
    (void)status;
    struct reloader *reloader = work->data;
    SCOPED_CONFIG(config) = reloader->loaded;
    reloader->is_loading = false;
    if (reloader->is_closed)
        return;
    if (config) {
        apply(reloader->gateway, config);
        // Also those of refused settings, since mending one of them should be noticed.
        watch_files(reloader, config->files);
    } else {
        LOG(LOG_ERROR, "reload refused; the old settings stay",
            LOG_TEXT("problem", "out of memory"));
    }
    if (reloader->is_stale)
        reloader_reload(reloader);
}

void reloader_reload(struct reloader *reloader) {
    reloader->is_stale = reloader->is_loading;
    if (reloader->is_loading)
        return;
    reloader->is_loading = true;
    uv_queue_work(reloader->gateway->loop, &reloader->work, load, on_loaded);
}

void reloader_open(struct reloader *reloader, struct gateway *gateway, const char *env_file) {
    *reloader = (struct reloader){.gateway = gateway, .env_file = env_file, .work.data = reloader};
    list_init(&reloader->watches);
    uv_timer_init(gateway->loop, &reloader->quiet_timer);
    reloader->quiet_timer.data = reloader;
    watch_files(reloader, gateway->config->files);
}

void reloader_close(struct reloader *reloader) {
    reloader->is_closed = true;
    watch_files(reloader, (struct kl_names){0});
    uv_close((uv_handle_t *)&reloader->quiet_timer, NULL);
}
