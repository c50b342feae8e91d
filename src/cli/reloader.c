#include "cli/reloader.h"

#include <sys/stat.h>
#include <unistd.h>

// Looking sees what inotify misses: a swapped link, a network file system. A change is read once
// it has stayed the same for two looks, so that a file is not read while it is being written.
enum {
    LOOK_EVERY_MS = 500
};

// Differs whenever one of the files has been written, replaced or removed.
static uint64_t stamp_of(struct kl_names files) {
    uint64_t stamp = 0;
    for (int i = 0; i < files.count; i++) {
        struct stat file = {0};
        // A pipe, as from --env-file <(...), cannot be read again.
        if (stat(files.names[i], &file) != 0 || !S_ISREG(file.st_mode))
            continue;
        uint64_t facts[] = {file.st_ino, (uint64_t)file.st_size, (uint64_t)file.st_ctim.tv_sec,
                            (uint64_t)file.st_ctim.tv_nsec};
        for (size_t fact = 0; fact < COUNT_OF(facts); fact++)
            stamp = mix64(stamp + facts[fact]);
    }
    return stamp;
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

// The caller holds on to the old settings.
static void apply(struct gateway *gateway, const struct config *config) {
    const struct config *old = gateway->config;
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

static void look(uv_work_t *work) {
    struct reloader *reloader = work->data;
    config_release(reloader->replaced);
    reloader->replaced = NULL;
    uint64_t stamp = stamp_of(reloader->latest->files);
    bool has_changed = stamp != reloader->read_stamp && stamp == reloader->seen_stamp;
    reloader->seen_stamp = stamp;
    if (!has_changed && !reloader->must_read)
        return;
    reloader->loaded = config_load(environ, reloader->env_file);
    if (reloader->loaded)
        reloader->blocks_needed = headroom_needed(reloader->latest, reloader->loaded);
    // When memory is out, the next look tries again.
    reloader->read_stamp = reloader->loaded ? stamp : ~stamp;
}

static void start_look(struct reloader *reloader);

static void touch_headroom(uv_work_t *work) {
    headroom_touch(&((struct reloader *)work->data)->headroom);
}

static void on_looked(uv_work_t *work, int status) {
    (void)status;
    struct reloader *reloader = work->data;
    if (reloader->blocks_needed) {
        headroom_take(&reloader->headroom, reloader->blocks_needed);
        reloader->blocks_needed = 0;
        uv_queue_work(reloader->gateway->loop, work, touch_headroom, on_looked);
        return;
    }
    headroom_give_back(&reloader->headroom);
    reloader->is_working = false;
    if (reloader->loaded) {
        config_release(reloader->latest);
        reloader->latest = reloader->loaded;
        reloader->loaded = NULL;
        if (!reloader->is_closed) {
            reloader->replaced = config_retain(reloader->gateway->config);
            apply(reloader->gateway, reloader->latest);
        }
    }
    if (reloader->is_closed)
        config_release(reloader->latest);
    else if (reloader->is_asked || reloader->replaced)
        start_look(reloader);
}

static void start_look(struct reloader *reloader) {
    if (reloader->is_working)
        return;
    reloader->is_working = true;
    reloader->must_read = reloader->is_asked;
    reloader->is_asked = false;
    uv_queue_work(reloader->gateway->loop, &reloader->work, look, on_looked);
}

static void on_timer(uv_timer_t *timer) {
    start_look(timer->data);
}

void reloader_reload(struct reloader *reloader) {
    reloader->is_asked = true;
    start_look(reloader);
}

void reloader_open(struct reloader *reloader, struct gateway *gateway, const char *env_file) {
    *reloader = (struct reloader){
        .gateway = gateway,
        .env_file = env_file,
        .work.data = reloader,
        .latest = config_retain(gateway->config),
        .read_stamp = stamp_of(gateway->config->files),
    };
    uv_timer_init(gateway->loop, &reloader->timer);
    reloader->timer.data = reloader;
    if (gateway->config->files.count)
        uv_timer_start(&reloader->timer, on_timer, LOOK_EVERY_MS, LOOK_EVERY_MS);
}

void reloader_close(struct reloader *reloader) {
    reloader->is_closed = true;
    if (!reloader->is_working)
        config_release(reloader->latest);
    uv_close((uv_handle_t *)&reloader->timer, NULL);
}
