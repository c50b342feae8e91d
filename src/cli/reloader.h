// Reloads the settings when asked, and when the env file or a key file changes. Files are looked at
// and read off the loop, so that thousands of keys or a slow disk hold up no call.
#pragma once

#include "cli/headroom.h"
#include "gateway/gateway.h"

struct reloader {
    struct gateway *gateway;
    const char *env_file;
    uv_timer_t timer;
    bool is_asked;
    bool is_working;
    bool is_closed;

    // The worker's while it runs.
    uv_work_t work;
    const struct config *latest; // read last, also if it was refused: its files are watched
    uint64_t read_stamp;         // of those files when they were read
    uint64_t seen_stamp;         // at the last look
    bool must_read;
    const struct config *loaded;
    size_t blocks_needed; // for its new keys
    struct headroom headroom;
    const struct config *replaced; // to be released there, since wiping its secrets takes a while
};

// `env_file` may be NULL, and must outlast the reloader.
void reloader_open(struct reloader *reloader, struct gateway *gateway, const char *env_file);
void reloader_reload(struct reloader *reloader);
// The loop must run out before the reloader's memory goes.
void reloader_close(struct reloader *reloader);
