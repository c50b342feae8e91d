// A ring of counters, one for each step of time. `total` is their sum.
#include "scheduler/minute.h"

int kl_minute_count(struct minute *minute, int64_t now) {
    int64_t step = now / MINUTE_STEP_MS;
    while (minute->total && minute->step < step) {
        uint16_t *oldest = &minute->calls[++minute->step % MINUTE_STEPS];
        minute->total -= *oldest;
        *oldest = 0;
    }
    minute->step = step;
    return minute->total;
}

void kl_minute_add(struct minute *minute, int64_t now) {
    kl_minute_count(minute, now);
    uint16_t *calls = &minute->calls[minute->step % MINUTE_STEPS];
    if (*calls < UINT16_MAX) {
        ++*calls;
        minute->total++;
    }
}

void kl_minute_take_back(struct minute *minute, int64_t at) {
    int64_t step = at / MINUTE_STEP_MS;
    uint16_t *calls = &minute->calls[step % MINUTE_STEPS];
    if (minute->step - step < MINUTE_STEPS && *calls) {
        --*calls;
        minute->total--;
    }
}

int64_t kl_minute_room_at(struct minute *minute, int limit, int64_t now) {
    int left = kl_minute_count(minute, now);
    int64_t step = minute->step;
    while (left >= limit)
        left -= minute->calls[++step % MINUTE_STEPS];
    return step * MINUTE_STEP_MS;
}
