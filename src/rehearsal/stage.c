#include "rehearsal/stage.h"

#include "rehearsal/ceiling.h"
#include "rehearsal/memory.h"
#include "rehearsal/variables.h"

#include <inttypes.h>

bool stage_open(struct stage *stage, uv_loop_t *loop, const struct scenario *scenario,
                uint64_t seed, uint16_t port, struct buffer *error) {
    SCOPED_CONFIG(config) = scenario_own_config(scenario);
    stage->loop = loop;
    stage->scenario = scenario;
    stage->seed = seed;
    stage->tally.ceiling = ceiling_calls(scenario, &config->topology, seed);
    stage->front = (struct provider_front){
        .scenario = scenario,
        .provider = fake_provider_new(scenario, &config->topology, seed, &stage->tally),
        .pacer = &stage->pacer,
    };
    pacer_open(&stage->pacer, loop);
    return provider_front_open(&stage->front, loop, port, error);
}

const char *stage_address(const struct stage *stage) {
    return http_server_address(stage->front.server);
}

PRINTF_LIKE(1) static char *new_text(const char *format, ...) {
    SCOPED_BUFFER(text);
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    return memory_or_exit(slice_dup(buffer_slice(&text)));
}

// Takes over the strings.
static void add_destination(struct stage *stage, struct destination destination) {
    size_t size = ++stage->destination_count * sizeof destination;
    stage->destinations = memory_or_exit(realloc(stage->destinations, size));
    stage->destinations[stage->destination_count - 1] = destination;
}

void stage_add_gateway(struct stage *stage, struct http_origin origin, slice base_path,
                       slice lines) {
    origin.host.data = memory_or_exit(slice_dup(origin.host));
    add_destination(stage, (struct destination){
                               .origin = origin,
                               .target = new_text("%.*s/chat/completions", SLICE_ARGS(base_path)),
                               .model = new_text("auto"),
                               .lines = new_text("%.*s", SLICE_ARGS(lines)),
                           });
}

static void add_each_key(struct stage *stage) {
    uint16_t port = http_server_port(stage->front.server);
    for (size_t pool = 1; pool <= stage->scenario->pool_count; pool++) {
        for (int64_t i = 0; i < stage->scenario->pool_keys[pool - 1]; i++) {
            struct destination key = {
                .origin = {.host = slice_of(new_text("127.0.0.1")), .port = port},
                .target = new_text(FAKE_POOL_PATH "%zu/v1/chat/completions", pool),
                .model = new_text(FAKE_MODEL "%zu", pool),
                .lines =
                    new_text("authorization: Bearer " FAKE_KEY "%zu\r\n", stage->destination_count),
            };
            add_destination(stage, key);
        }
    }
}

static void dismiss_agents(struct stage *stage) {
    http_carrier_free(stage->carrier);
    if (stage->swarm)
        swarm_free(stage->swarm);
    stage->carrier = NULL;
    stage->swarm = NULL;
}

void stage_play(struct stage *stage) {
    dismiss_agents(stage);
    if (stage->destination_count == 0)
        add_each_key(stage);
    pacer_start(&stage->pacer);
    uint64_t seed = stage->seed + (uint64_t)pacer_now(&stage->pacer); // new conversations each time
    stage->carrier = http_carrier_new(stage->loop, stage->scenario, &stage->pacer,
                                      stage->destinations, stage->destination_count);
    stage->swarm = swarm_new(stage->scenario, seed, &stage->pacer.timeline,
                             http_carrier_for(stage->carrier, &stage->swarm), &stage->tally);
}

bool stage_is_done(const struct stage *stage) {
    return swarm_is_done(stage->swarm);
}

void stage_close(struct stage *stage) {
    dismiss_agents(stage);
    provider_front_close(&stage->front);
    pacer_close(&stage->pacer);
}

void stage_free(struct stage *stage) {
    for (size_t i = 0; i < stage->destination_count; i++) {
        struct destination *destination = &stage->destinations[i];
        free((char *)destination->origin.host.data);
        free(destination->target);
        free(destination->model);
        free(destination->lines);
    }
    free(stage->destinations);
    fake_provider_free(stage->front.provider);
    timeline_free(&stage->pacer.timeline);
}
