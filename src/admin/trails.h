// The latest requests of some sort, each with the calls that it made. A zeroed ring is empty.
#pragma once

#include "gateway/records.h"

enum {
    TRAILS_KEPT = 20,
    TRAIL_STEPS_KEPT = KL_MAX_ATTEMPTS, // the last ones, where MAX_ATTEMPTS allows more
};

struct trail_step {
    uint32_t index;
    enum kl_kind kind;
    bool abandoned;
    char cause[KL_CAUSE_SIZE];
};

struct trail {
    char id[REQUEST_ID_SIZE];
    int64_t ended_wall_ms;
    int64_t duration_ms;
    enum kl_exit exit;
    char label[KL_LABEL_SIZE];
    size_t attempt_count;
    struct trail_step steps[TRAIL_STEPS_KEPT];
};

struct trails {
    uint64_t count; // ever added
    struct trail ring[TRAILS_KEPT];
};

void trails_add(struct trails *trails, const struct request_record *request);

// An array, newest first.
void trails_write(struct buffer *out, slice place, const struct trails *trails);
