#include "cli/help.h"

#include "base/slice.h"

void help_print_overview(const struct command *const *commands, FILE *out) {
    fputs("keylane keeps LLM agents working when providers refuse.\n\n"
          "Usage: keylane COMMAND [OPTION]...\n\nCommands:\n",
          out);
    for (; *commands; commands++)
        fprintf(out, "  %-10s %s\n", (*commands)->name, (*commands)->summary);
    fputs("\nOptions:\n"
          "  --help     Show this help; after a command, show its options\n"
          "  --version  Show the version\n",
          out);
}

static void print_option(const struct command_option *option, FILE *out) {
    const int help_column = 24;
    int used = fprintf(out, "  --%s %s", option->name, option->value ? option->value : "");
    if (used >= help_column - 1) {
        fputc('\n', out);
        used = 0;
    }
    fprintf(out, "%*s%s\n", help_column - used, "", option->help);
}

void help_print_command(const struct command *command, FILE *out) {
    fprintf(out, "Usage: keylane %s [OPTION]...", command->name);
    if (command->operands)
        fprintf(out, " %s", command->operands);
    fprintf(out, "\n\n%s.\n", command->summary);
    if (command->description)
        fprintf(out, "\n%.*s\n", SLICE_ARGS(slice_trim(slice_of(command->description))));
    fputs("\nOptions:\n", out);
    for (size_t i = 0; i < command_option_count(command); i++)
        print_option(&command->options[i], out);
    print_option(&(struct command_option){"help", NULL, "Show this help"}, out);
}
