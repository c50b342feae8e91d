// What a command is, and the option parsing that all of them share. --help, the man page and the
// shell completions are all written from these structs.
//
//     static const struct command_option OPTIONS[] = {
//         OPTION_ENV_FILE,
//         {"seed", "N", "Replay the run with this seed"},
//         {0},
//     };
//     const struct command SIMULATE_COMMAND = {
//         .name = "simulate", .summary = "Run a scenario", .options = OPTIONS, .run = run};
#pragma once

#include "base/common.h"

// Beside EXIT_SUCCESS and EXIT_FAILURE (the command ran and found trouble).
enum {
    EXIT_USAGE = 2
};

enum {
    MAX_COMMAND_OPTIONS = 24
};

struct command_option {
    const char *name;  // without its dashes
    const char *value; // NULL for a flag. "FILE" completes as a path, and "a|b" as those words
    const char *help;  // one line, with no full stop
};

#define OPTION_ENV_FILE                                                                            \
    { "env-file", "FILE", "Read settings from FILE too; the environment wins" }
#define OPTION_JSON                                                                                \
    { "json", NULL, "Print JSON" }

struct arguments;

struct command {
    const char *name;
    const char *summary;     // one line, with no full stop
    const char *description; // optional: sentences for --help and the man page, lines of 80
    const char *operands;    // optional, as shown: "reset|disable|enable INDEX", "[SCENARIO]"
    const struct command_option *options;          // optional; ends with {0}. --help is implied
    int (*run)(const struct arguments *arguments); // returns the exit code
};

static inline size_t command_option_count(const struct command *command) {
    size_t count = 0;
    while (command->options && command->options[count].name)
        count++;
    return count;
}

// One command line. The number of operands already fits the command's `operands`: a word in square
// brackets is optional, and any other is required.
struct arguments {
    const struct command *command;
    const char *values[MAX_COMMAND_OPTIONS]; // by the option's place; read with the calls below
    char *const *operands;
    size_t operand_count;
    const struct command *const *all_commands; // ends with NULL
};

// NULL when the option was not given. `name` must be one of the command's options.
const char *argument_text(const struct arguments *arguments, const char *name);
bool argument_flag(const struct arguments *arguments, const char *name);

// Leaves `value` alone when the option was not given. Unless it is a whole number from `low` to
// `high`, reports a usage error and returns false.
MUST_CHECK bool argument_number(const struct arguments *arguments, const char *name, uint64_t low,
                                uint64_t high, uint64_t *value);

// Print "keylane: ..." on standard error. They return EXIT_USAGE and EXIT_FAILURE.
PRINTF_LIKE(2) int usage_error(const struct arguments *arguments, const char *format, ...);
PRINTF_LIKE(1) int command_failure(const char *format, ...);

// Runs the command that the line names. `commands` ends with NULL.
int command_dispatch(const struct command *const *commands, int argc, char **argv);

// Each is defined in the file of its name.
extern const struct command SERVE_COMMAND;
extern const struct command CHECK_COMMAND;
extern const struct command DEMO_COMMAND;
extern const struct command SIMULATE_COMMAND;
extern const struct command STATUS_COMMAND;
extern const struct command KEYS_COMMAND;
extern const struct command GENERATE_COMMAND;
extern const struct command LEDGER_COMMAND;
