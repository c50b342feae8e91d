#include "admin/trails.h"

#include "base/json.h"

void trails_add(struct trails *trails, const struct request_record *request) {
    struct trail *trail = &trails->ring[trails->count++ % TRAILS_KEPT];
    memcpy(trail->id, request->id, sizeof trail->id);
    memcpy(trail->label, request->label, sizeof trail->label);
    trail->ended_wall_ms = request->arrived_wall_ms + request->duration_ms;
    trail->duration_ms = request->duration_ms;
    trail->exit = request->exit;
    trail->attempt_count = request->attempt_count;

    size_t kept = MIN(request->attempt_count, TRAIL_STEPS_KEPT);
    for (size_t i = 0; i < kept; i++) {
        const struct attempt_record *attempt =
            &request->attempts[request->attempt_count - kept + i];
        struct trail_step *step = &trail->steps[i];
        step->index = attempt->index;
        step->kind = attempt->kind;
        step->abandoned = attempt->abandoned;
        memcpy(step->cause, attempt->cause, sizeof step->cause);
    }
}

static void write_step(struct buffer *out, const struct trail_step *step) {
    json_open(out, ELEMENT, '{');
    json_whole(out, MEMBER("index"), step->index);
    json_text(out, MEMBER("kind"), step->abandoned ? "abandoned" : kl_kind_name(step->kind));
    json_text(out, MEMBER("cause"), step->cause);
    json_close(out, '}');
}

static void write_trail(struct buffer *out, const struct trail *trail) {
    json_open(out, ELEMENT, '{');
    json_text(out, MEMBER("id"), trail->id);
    json_time(out, MEMBER("at"), trail->ended_wall_ms);
    json_whole(out, MEMBER("duration_ms"), (uint64_t)trail->duration_ms);
    json_text(out, MEMBER("exit"), kl_exit_name(trail->exit));
    json_text(out, MEMBER("label"), trail->label);
    json_whole(out, MEMBER("attempts"), trail->attempt_count);
    json_open(out, MEMBER("steps"), '[');
    for (size_t i = 0; i < MIN(trail->attempt_count, TRAIL_STEPS_KEPT); i++)
        write_step(out, &trail->steps[i]);
    json_close(out, ']');
    json_close(out, '}');
}

void trails_write(struct buffer *out, slice place, const struct trails *trails) {
    json_open(out, place, '[');
    for (uint64_t back = 1; back <= MIN(trails->count, TRAILS_KEPT); back++)
        write_trail(out, &trails->ring[(trails->count - back) % TRAILS_KEPT]);
    json_close(out, ']');
}
