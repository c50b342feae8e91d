// `keylane demo`: one scenario over real sockets, three ways at once. Each side has providers and
// agents of its own, with the same seed. Nothing of the user's environment or state is read.
#include "cli/demo_view.h"
#include "cli/scenario_options.h"
#include "cli/service.h"
#include "cli/terminal.h"
#include "rehearsal/memory.h"
#include "rehearsal/stage.h"
#include "rehearsal/variables.h"

#include <signal.h>

enum {
    REFRESH_MS = 100,
    MAX_AGENTS = 1000,    // each takes up to ten descriptors, and all share one thread
    EXIT_BY_SIGNAL = 128, // and its number, as shells have it
};

static const int SIGNALS[] = {SIGINT, SIGTERM};

struct demo {
    struct scenario scenario;
    struct demo_view view;
    bool stays;
    struct stage stages[SIDE_COUNT];
    struct service services[SIDE_COUNT]; // none for SIDE_PINNED
    size_t opened_stages;
    bool has_service[SIDE_COUNT];
    uv_timer_t refresh;
    uv_signal_t signals[COUNT_OF(SIGNALS)];
    int status;
};

static void close_demo(struct demo *demo) {
    for (size_t side = 0; side < demo->opened_stages; side++) {
        stage_close(&demo->stages[side]);
        if (demo->has_service[side])
            service_close(&demo->services[side]);
    }
    uv_close((uv_handle_t *)&demo->refresh, NULL);
    for (size_t i = 0; i < COUNT_OF(SIGNALS); i++)
        uv_close((uv_handle_t *)&demo->signals[i], NULL);
}

static void on_signal(uv_signal_t *handle, int number) {
    struct demo *demo = handle->data;
    progress_clear();
    if (!demo->stays)
        demo->status = EXIT_BY_SIGNAL + number;
    close_demo(demo);
}

static const char *gateway_address(const struct demo *demo) {
    return http_server_address(demo->services[SIDE_FAILOVER_ON].gateway.server);
}

static void play_for_ever(struct demo *demo) {
    uv_timer_stop(&demo->refresh);
    if (!demo->scenario.repeat_ms)
        demo->scenario.repeat_ms = demo->scenario.duration_ms;
    demo->scenario.duration_ms = NEVER;
    stage_play(&demo->stages[SIDE_FAILOVER_ON]);
}

static void on_refresh(uv_timer_t *timer) {
    struct demo *demo = timer->data;
    bool is_done = true;
    for (size_t side = 0; side < SIDE_COUNT; side++)
        is_done = is_done && stage_is_done(&demo->stages[side]);
    bool is_shown = is_done ? demo_view_results(&demo->view)
                            : demo_view_progress(&demo->view, pacer_now(&demo->stages[0].pacer));
    if (!is_shown)
        demo->status = EXIT_FAILURE;
    if (!is_shown || (is_done && !demo->stays))
        close_demo(demo);
    else if (is_done)
        play_for_ever(demo);
}

static bool open_gateway(struct demo *demo, enum side side, struct buffer *error) {
    struct stage *stage = &demo->stages[side];
    struct service *service = &demo->services[side];
    SCOPED_VARIABLES(variables);
    variables_set_scenario(&variables, &demo->scenario, stage_address(stage));
    variables_set(&variables, "KEYLANE_LISTEN=127.0.0.1:0");
    variables_set(&variables, "KEYLANE_FAILOVER=%s", side == SIDE_FAILOVER_ON ? "on" : "off");
    SCOPED_CONFIG(config) = memory_or_exit(config_load(variables.items, NULL));
    demo->has_service[side] = true;
    if (!service_open(service, uv_default_loop(), config, error))
        return false;
    struct http_origin origin = {.host = SLICE("127.0.0.1"),
                                 .port = http_server_port(service->gateway.server)};
    stage_add_gateway(stage, origin, SLICE("/v1"), (slice){0});
    return true;
}

static bool open_demo(struct demo *demo, struct buffer *error) {
    uv_loop_t *loop = uv_default_loop();
    uv_timer_init(loop, &demo->refresh);
    demo->refresh.data = demo;
    for (size_t i = 0; i < COUNT_OF(SIGNALS); i++) {
        uv_signal_init(loop, &demo->signals[i]);
        demo->signals[i].data = demo;
        uv_signal_start(&demo->signals[i], on_signal, SIGNALS[i]);
    }
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        demo->opened_stages++;
        demo->view.tallies[side] = &demo->stages[side].tally;
        if (!stage_open(&demo->stages[side], loop, &demo->scenario, demo->view.seed, 0, error) ||
            (side != SIDE_PINNED && !open_gateway(demo, side, error)))
            return false;
    }
    return true;
}

static bool start_demo(struct demo *demo) {
    SCOPED_BUFFER(error);
    if (!open_demo(demo, &error)) {
        command_failure("%.*s", SLICE_ARGS(buffer_slice(&error)));
        return false;
    }
    demo->view.lasting_address = demo->stays ? gateway_address(demo) : NULL;
    for (size_t side = 0; side < SIDE_COUNT; side++)
        stage_play(&demo->stages[side]);
    uv_timer_start(&demo->refresh, on_refresh, REFRESH_MS, REFRESH_MS);
    return demo_view_opening(&demo->view);
}

static int play(struct demo *demo) {
    service_prepare_process();
    log_configure(LOG_ERROR, LOG_FORMAT_TEXT);
    if (!start_demo(demo)) {
        demo->status = EXIT_FAILURE;
        close_demo(demo);
    }
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
    for (size_t side = 0; side < demo->opened_stages; side++) {
        if (demo->has_service[side])
            service_free(&demo->services[side]);
        stage_free(&demo->stages[side]);
    }
    return demo->status;
}

static int run(const struct arguments *arguments) {
    struct demo demo = {.stays = argument_flag(arguments, "stay"),
                        .view = {.is_json = argument_flag(arguments, "json")}};
    const char *name = argument_text(arguments, "scenario");
    int status = scenario_from_arguments(arguments, name ? name : "incident", &demo.scenario,
                                         &demo.view.seed);
    if (status != EXIT_SUCCESS)
        return status;
    if (demo.scenario.agents > MAX_AGENTS)
        return usage_error(arguments,
                           "the demo plays at most %d agents; `keylane simulate` takes more",
                           MAX_AGENTS);
    SCOPED_CONFIG(config) = scenario_checked_config(&demo.scenario);
    demo.view.scenario = &demo.scenario;
    demo.view.config = config;
    return config ? play(&demo) : EXIT_FAILURE;
}

static const struct command_option OPTIONS[] = {
    {"stay", NULL, "Keep the gateway and its dashboard up, with the trouble repeating"},
    {"scenario", "SCENARIO", "Play this built-in scenario or file, as `simulate` takes them"},
    OPTION_SEED,
    OPTION_AGENTS,
    OPTION_SECONDS,
    OPTION_JSON,
    {0},
};

const struct command DEMO_COMMAND = {
    .name = "demo",
    .summary = "Play an incident through the real gateway, against fake providers",
    .description = "The same agents meet the same trouble three ways: each pinned to one key,\n"
                   "through keylane with failover off, and with failover on. It takes 40 seconds,\n"
                   "listens on free loopback ports, and uses none of your keys, settings or state.",
    .options = OPTIONS,
    .run = run,
};
