#include "cli/command.h"

#include "base/slice.h"
#include "cli/help.h"

#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdarg.h>

// getopt_long reports our options as this plus their place, clear of any short option's letter.
enum {
    FIRST_OPTION_CODE = 256
};

static void report(const char *format, va_list values) {
    fflush(stdout);
    fputs("keylane: ", stderr);
    vfprintf(stderr, format, values);
    fputc('\n', stderr);
}

int usage_error(const struct arguments *arguments, const char *format, ...) {
    va_list values;
    va_start(values, format);
    report(format, values);
    va_end(values);
    const struct command *command = arguments->command;
    fprintf(stderr, "Try 'keylane %s%s--help'.\n", command ? command->name : "",
            command ? " " : "");
    return EXIT_USAGE;
}

int command_failure(const char *format, ...) {
    va_list values;
    va_start(values, format);
    report(format, values);
    va_end(values);
    return EXIT_FAILURE;
}

const char *argument_text(const struct arguments *arguments, const char *name) {
    const struct command_option *options = arguments->command->options;
    for (size_t i = 0;; i++) {
        ASSERT(options && options[i].name);
        if (strcmp(options[i].name, name) == 0)
            return arguments->values[i];
    }
}

bool argument_flag(const struct arguments *arguments, const char *name) {
    return argument_text(arguments, name) != NULL;
}

bool argument_number(const struct arguments *arguments, const char *name, uint64_t low,
                     uint64_t high, uint64_t *value) {
    const char *text = argument_text(arguments, name);
    if (!text || (slice_to_u64(slice_of(text), value) && *value >= low && *value <= high))
        return true;
    usage_error(arguments, "--%s takes a whole number from %" PRIu64 " to %" PRIu64, name, low,
                high);
    return false;
}

static int run_if_operands_fit(const struct arguments *arguments) {
    const struct command *command = arguments->command;
    size_t least = 0, most = 0;
    for (slice words = slice_of(command->operands); words.size; most++)
        least += !slice_starts_with(slice_cut(&words, ' '), SLICE("["));
    if (arguments->operand_count > most)
        return usage_error(arguments, "unexpected argument '%s'", arguments->operands[most]);
    if (arguments->operand_count < least)
        return usage_error(arguments, "%s needs %s", command->name, command->operands);
    return command->run(arguments);
}

static void list_long_options(const struct command *command, struct option *list) {
    size_t count = command_option_count(command);
    ASSERT(count <= MAX_COMMAND_OPTIONS);
    for (size_t i = 0; i < count; i++) {
        const struct command_option *option = &command->options[i];
        list[i] = (struct option){option->name, option->value ? required_argument : no_argument,
                                  NULL, FIRST_OPTION_CODE + (int)i};
    }
    list[count] = (struct option){"help", no_argument, NULL, 'h'};
}

// `word` is the last one that getopt_long read. What follows its '=' is not echoed: it may be a
// key.
static int option_error(const struct arguments *arguments, int code, const char *word) {
    int name_size = (int)strcspn(word, "=");
    if (code == ':')
        return usage_error(arguments, "%s needs a value", word);
    if (optopt >= FIRST_OPTION_CODE || optopt == 'h')
        return usage_error(arguments, "%.*s takes no value", name_size, word);
    if (optopt)
        return usage_error(arguments, "unknown option '-%c'", optopt);
    return usage_error(arguments, "unknown option '%.*s'", name_size, word);
}

// argv[0] is the command's name.
static int run_command(struct arguments arguments, int argc, char **argv) {
    const struct command *command = arguments.command;
    struct option long_options[MAX_COMMAND_OPTIONS + 2] = {0};
    list_long_options(command, long_options);
    optind = 0;
    for (int code; (code = getopt_long(argc, argv, ":h", long_options, NULL)) != -1;) {
        if (code == 'h') {
            help_print_command(command, stdout);
            return EXIT_SUCCESS;
        }
        if (code < FIRST_OPTION_CODE)
            return option_error(&arguments, code, argv[optind - 1]);
        arguments.values[code - FIRST_OPTION_CODE] = optarg ? optarg : "";
    }
    arguments.operands = argv + optind;
    arguments.operand_count = (size_t)(argc - optind);
    return run_if_operands_fit(&arguments);
}

static const struct command *find_command(const struct command *const *commands, const char *name) {
    while (*commands && strcmp((*commands)->name, name) != 0)
        commands++;
    return *commands;
}

static int run_line(const struct command *const *commands, int argc, char **argv) {
    if (argc < 2) {
        help_print_overview(commands, stderr);
        return EXIT_USAGE;
    }
    const char *word = argv[1];
    if (strcmp(word, "--version") == 0 || strcmp(word, "-V") == 0) {
        puts("keylane " KEYLANE_VERSION);
        return EXIT_SUCCESS;
    }
    if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0 || strcmp(word, "help") == 0) {
        const struct command *topic = argc > 2 ? find_command(commands, argv[2]) : NULL;
        if (topic)
            help_print_command(topic, stdout);
        else
            help_print_overview(commands, stdout);
        return EXIT_SUCCESS;
    }
    const struct command *command = find_command(commands, word);
    if (command)
        return run_command((struct arguments){.command = command, .all_commands = commands},
                           argc - 1, argv + 1);
    if (word[0] == '-')
        return usage_error(&(struct arguments){0}, "the command comes before its options");
    return usage_error(&(struct arguments){0}, "unknown command '%s'", word);
}

int command_dispatch(const struct command *const *commands, int argc, char **argv) {
    int code = run_line(commands, argc, argv);
    if (fflush(stdout) != 0 && code == EXIT_SUCCESS)
        return command_failure("cannot write the output: %s", strerror(errno));
    return code;
}
