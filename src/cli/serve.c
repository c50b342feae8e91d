// `keylane serve`: the service on the main loop, with its log, reloads and signals.
#include "cli/reloader.h"
#include "cli/service.h"
#include "cli/settings.h"
#include "gateway/journal.h"

#include <signal.h>

static const int SIGNALS[] = {SIGHUP, SIGTERM, SIGINT};

struct server {
    struct service service;
    struct journal journal;
    struct reloader reloader;
    uv_signal_t signals[COUNT_OF(SIGNALS)];
};

static void on_drained(void *context) {
    struct server *server = context;
    // Left open, since closing one would let a further signal kill the process while it saves.
    for (size_t i = 0; i < COUNT_OF(SIGNALS); i++) {
        server->signals[i].data = NULL;
        uv_unref((uv_handle_t *)&server->signals[i]);
    }
    reloader_close(&server->reloader);
    service_close(&server->service);
}

static void on_signal(uv_signal_t *handle, int number) {
    struct server *server = handle->data;
    if (!server)
        return;
    struct gateway *gateway = &server->service.gateway;
    if (number == SIGHUP) {
        reloader_reload(&server->reloader);
        return;
    }
    if (!gateway->draining)
        LOG(LOG_INFO, "draining; a second signal ends the calls in flight",
            LOG_NUMBER("seconds", gateway->config->settings.drain_ms / 1000));
    gateway_drain(gateway, on_drained, server);
}

static void announce(const struct gateway *gateway) {
    const char *address = http_server_address(gateway->server);
    SCOPED_BUFFER(text);
    buffer_printf(&text, "keylane " KEYLANE_VERSION " listening on http://%s\n", address);
    buffer_printf(&text, "Base URL for agents: http://%s/v1   Dashboard: http://%s/\n\n", address,
                  address);
    config_append_summary(gateway->config, &text);
    printf("%.*s", SLICE_ARGS(buffer_slice(&text)));
    fflush(stdout);
}

static void start(struct server *server, const char *env_file) {
    struct gateway *gateway = &server->service.gateway;
    journal_attach(&server->journal, gateway);
    reloader_open(&server->reloader, gateway, env_file);
    for (size_t i = 0; i < COUNT_OF(SIGNALS); i++) {
        uv_signal_init(gateway->loop, &server->signals[i]);
        server->signals[i].data = server;
        uv_signal_start(&server->signals[i], on_signal, SIGNALS[i]);
    }
    announce(gateway);
}

static int run(const struct arguments *arguments) {
    const struct config *config = settings_for_gateway(arguments);
    if (!config)
        return EXIT_FAILURE;
    service_prepare_process();
    log_configure(LOG_INFO, config->settings.log_format);
    log_start_writer();

    static struct server server; // its signal handles last until the process ends
    SCOPED_BUFFER(error);
    bool is_open = service_open(&server.service, uv_default_loop(), config, &error);
    config_release(config);
    if (is_open)
        start(&server, argument_text(arguments, "env-file"));
    else
        service_close(&server.service);
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
    service_free(&server.service);
    log_stop_writer();
    return is_open ? EXIT_SUCCESS : command_failure("%.*s", SLICE_ARGS(buffer_slice(&error)));
}

static const struct command_option OPTIONS[] = {OPTION_ENV_FILE, {0}};

const struct command SERVE_COMMAND = {
    .name = "serve",
    .summary = "Run the gateway",
    .description =
        "Prints its address and a summary of the pools. SIGHUP reloads the settings, as\n"
        "does a change to the env file or a key file. SIGTERM and SIGINT let calls in\n"
        "flight finish, for at most KEYLANE_DRAIN_SECONDS, and then stop it.",
    .options = OPTIONS,
    .run = run,
};
