#include "rehearsal/pacer.h"

int64_t pacer_now(struct pacer *pacer) {
    if (pacer->has_started)
        pacer->timeline.now_ms = (int64_t)(uv_now(pacer->alarm.loop) - pacer->origin_ms);
    return pacer->timeline.now_ms;
}

static void fire_due_timers(uv_timer_t *alarm) {
    struct pacer *pacer = CONTAINER_OF(alarm, struct pacer, alarm);
    int64_t now_ms = pacer_now(pacer);
    while (timeline_step(&pacer->timeline, now_ms))
        continue;
}

// Done once before the loop sleeps, so that whoever sets a timer need not know of the pacer.
static void set_alarm(uv_prepare_t *before_sleep) {
    struct pacer *pacer = CONTAINER_OF(before_sleep, struct pacer, before_sleep);
    int64_t now_ms = pacer_now(pacer);
    int64_t due_ms = timeline_next_ms(&pacer->timeline);
    if (due_ms != NEVER)
        uv_timer_start(&pacer->alarm, fire_due_timers, (uint64_t)MAX(due_ms - now_ms, 0), 0);
}

void pacer_open(struct pacer *pacer, uv_loop_t *loop) {
    uv_timer_init(loop, &pacer->alarm);
    uv_prepare_init(loop, &pacer->before_sleep);
}

void pacer_start(struct pacer *pacer) {
    if (pacer->has_started)
        return;
    uv_update_time(pacer->alarm.loop);
    pacer->origin_ms = uv_now(pacer->alarm.loop);
    pacer->has_started = true;
    uv_prepare_start(&pacer->before_sleep, set_alarm);
}

void pacer_close(struct pacer *pacer) {
    uv_close((uv_handle_t *)&pacer->alarm, NULL);
    uv_close((uv_handle_t *)&pacer->before_sleep, NULL);
}
