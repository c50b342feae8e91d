// Reloads the settings when asked, and when the env file or a key file changes. They are read off
// the loop, so that thousands of keys or a slow disk hold up no call.
#pragma once

#include "gateway/gateway.h"

struct reloader {
    struct gateway *gateway;
    const char *env_file;
    struct list watches;
    uv_timer_t quiet_timer;
    uv_work_t work;
    const struct config *loaded;
    bool is_loading;
    bool is_stale; // asked again while loading
    bool is_closed;
};

// `env_file` may be NULL, and must outlast the reloader.
void reloader_open(struct reloader *reloader, struct gateway *gateway, const char *env_file);
void reloader_reload(struct reloader *reloader);
// The loop must run out before the reloader's memory goes.
void reloader_close(struct reloader *reloader);
