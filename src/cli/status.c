// `keylane status`: shows how a running gateway is doing, once or every second.
#include "cli/settings.h"
#include "cli/status_report.h"
#include "cli/terminal.h"

#include <sys/ioctl.h>
#include <unistd.h>

#define OVERVIEW "/admin/overview"

#define CURSOR_HOME "\033[H"
#define CLEAR_LINE "\033[K"
#define CLEAR_BELOW "\033[J"
#define WRAP_OFF "\033[?7l"
#define WRAP_ON "\033[?7h"

static int show_once(const struct config *config, bool as_json) {
    SCOPED_BUFFER(text);
    SCOPED_JSON(overview) = remote_call(config, "GET", OVERVIEW, &text);
    if (!overview)
        return command_failure("%.*s", SLICE_ARGS(buffer_slice(&text)));
    if (as_json) {
        remote_print_json(overview);
    } else {
        status_report(overview, &text);
        printf("%.*s", SLICE_ARGS(buffer_slice(&text)));
    }
    return json_is_true(json_object_get(overview, "ready")) ? EXIT_SUCCESS : EXIT_FAILURE;
}

// Draws over the last frame, which does not flicker as clearing would. What does not fit is left
// out, so that the top, which matters most, never scrolls away.
static void redraw(slice text) {
    struct winsize window = {0};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &window);
    SCOPED_BUFFER(frame);
    for (int row = 1; text.size > 0 && row != window.ws_row; row++) {
        slice line = slice_cut(&text, '\n');
        buffer_printf(&frame, CLEAR_LINE "%.*s\n", SLICE_ARGS(line));
    }
    printf(CURSOR_HOME WRAP_OFF "%.*s" WRAP_ON CLEAR_BELOW, SLICE_ARGS(buffer_slice(&frame)));
}

// A gateway that does not answer is news like any other: it may be restarting.
static void show_frame(const struct config *config, bool as_json) {
    SCOPED_BUFFER(text);
    SCOPED_JSON(overview) = remote_call(config, "GET", OVERVIEW, &text);
    if (as_json) {
        if (!overview)
            overview = json_pack("{s:s%}", "error", text.data, text.size);
        json_dumpf(overview, stdout, JSON_COMPACT | JSON_ENSURE_ASCII);
        putchar('\n');
        return;
    }
    if (overview)
        status_report(overview, &text);
    else
        buffer_append(&text, SLICE("\n"));
    if (terminal_is_interactive(stdout))
        redraw(buffer_slice(&text));
    else
        printf("%.*s\n", SLICE_ARGS(buffer_slice(&text)));
}

static int watch(const struct config *config, bool as_json) {
    for (;; sleep(1)) {
        show_frame(config, as_json);
        if (fflush(stdout) != 0 || ferror(stdout))
            return EXIT_FAILURE; // nobody reads any more
    }
}

static int run(const struct arguments *arguments) {
    SCOPED_CONFIG(config) = settings_for_client(arguments);
    if (!config)
        return EXIT_FAILURE;
    bool as_json = argument_flag(arguments, "json");
    return argument_flag(arguments, "watch") ? watch(config, as_json) : show_once(config, as_json);
}

static const struct command_option OPTIONS[] = {
    OPTION_ENV_FILE,
    OPTION_JSON,
    {"watch", NULL, "Show it again every second; with --json, as one line each time"},
    {0},
};

const struct command STATUS_COMMAND = {
    .name = "status",
    .summary = "Show which keys are out, and whether requests are being lost",
    .description =
        "Asks the gateway at KEYLANE_LISTEN, with its token. Exits with 1 if it does not\n"
        "answer, is shutting down or has no key that can serve.",
    .options = OPTIONS,
    .run = run,
};
