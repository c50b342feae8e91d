// Plays a scenario over real sockets against gateways that someone else starts, keylane or not.
//
// It prints {"settings": {...}} on one line: the fake providers' pools, as keylane's variables.
// Then it reads one line of base URLs, deals the agents out among them, and prints the figures as
// one more line of JSON. play.mjs drives it.
#include "cli/scenario_options.h"
#include "cli/service.h"
#include "net/header_lines.h"
#include "rehearsal/stage.h"
#include "rehearsal/variables.h"

static bool print_settings(const struct stage *stage) {
    SCOPED_VARIABLES(variables);
    variables_set_scenario(&variables, stage->scenario, stage_address(stage));
    SCOPED_BUFFER(out);
    for (size_t i = 0; i < variables.count; i++) {
        slice value = slice_of(variables.items[i]);
        buffer_printf(&out, i ? "," : "{\"settings\":{");
        buffer_append_json_string(&out, slice_cut(&value, '='));
        buffer_append(&out, SLICE(":"));
        buffer_append_json_string(&out, value);
    }
    buffer_append(&out, SLICE("}}\n"));
    return print_buffer(&out);
}

static bool add_gateway(struct stage *stage, slice text, slice lines) {
    struct url url;
    const char *problem = url_parse(text, &url);
    // Anywhere else there would be real keys behind it, not the fake ones.
    if (!problem && (!url_is_http(&url) || !host_is_loopback(url.host)))
        problem = "must be an HTTP URL on loopback";
    if (problem) {
        command_failure("a gateway's URL %s", problem);
        return false;
    }
    slice path = slice_take(url.path, url.path.size - slice_ends_with(url.path, SLICE("/")));
    struct http_origin origin = {url_uses_tls(&url), slice_of(url.host), url.port};
    stage_add_gateway(stage, origin, path.size ? path : SLICE("/v1"), lines);
    return true;
}

static bool read_gateways(struct stage *stage, const char *header) {
    SCOPED_BUFFER(lines);
    slice value = slice_of(header), name = slice_cut(&value, ':');
    if (header)
        header_append(&lines, slice_trim(name), slice_trim(value));
    char line[16 * KIB];
    slice urls = slice_trim(slice_of(fgets(line, sizeof line, stdin)));
    do {
        if (!add_gateway(stage, slice_cut(&urls, ' '), buffer_slice(&lines)))
            return false;
        urls = slice_trim(urls);
    } while (urls.size);
    return true;
}

static bool play(struct stage *stage, const struct config *config) {
    stage_play(stage);
    while (!stage_is_done(stage))
        uv_run(uv_default_loop(), UV_RUN_ONCE);
    SCOPED_BUFFER(out);
    buffer_append(&out, SLICE("{"));
    scenario_append_json(&out, stage->scenario, config, stage->seed);
    figures_append_json(&out, &stage->tally);
    buffer_append(&out, SLICE("}\n"));
    return print_buffer(&out);
}

static int run(const struct arguments *arguments) {
    struct scenario scenario;
    uint64_t seed = 0, port = 0;
    if (!argument_number(arguments, "port", 0, UINT16_MAX, &port))
        return EXIT_USAGE;
    int status = scenario_from_arguments(arguments, arguments->operands[0], &scenario, &seed);
    if (status != EXIT_SUCCESS)
        return status;
    SCOPED_CONFIG(config) = scenario_checked_config(&scenario);
    if (!config)
        return EXIT_FAILURE;

    struct stage stage = {0};
    SCOPED_BUFFER(error);
    if (!stage_open(&stage, uv_default_loop(), &scenario, seed, (uint16_t)port, &error))
        status = command_failure("%.*s", SLICE_ARGS(buffer_slice(&error)));
    else if (!print_settings(&stage) ||
             !read_gateways(&stage, argument_text(arguments, "header")) || !play(&stage, config))
        status = EXIT_FAILURE;
    stage_close(&stage);
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
    stage_free(&stage);
    return status;
}

static const struct command_option OPTIONS[] = {
    OPTION_SEED,
    OPTION_AGENTS,
    OPTION_SECONDS,
    {"port", "N", "Put the providers on this port, for a gateway that is already set up"},
    {"header", "LINE", "Send this header with every call, as \"authorization: Bearer x\""},
    {0},
};

static const struct command PLAY_COMMAND = {
    .name = "play",
    .summary = "Play a scenario against the gateways whose URLs come on standard input",
    .operands = "SCENARIO",
    .options = OPTIONS,
    .run = run,
};

int main(int argc, char **argv) {
    service_prepare_process();
    return command_dispatch((const struct command *const[]){&PLAY_COMMAND, NULL}, argc, argv);
}
