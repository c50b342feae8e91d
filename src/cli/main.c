#include "cli/command.h"

// In the order that --help shows.
static const struct command *const COMMANDS[] = {
    &SERVE_COMMAND,    &CHECK_COMMAND,    &DEMO_COMMAND,
    &SIMULATE_COMMAND, &STATUS_COMMAND,   &KEYS_COMMAND,
    &LEDGER_COMMAND,   &GENERATE_COMMAND, NULL,
};

int main(int argc, char **argv) {
    return command_dispatch(COMMANDS, argc, argv);
}
