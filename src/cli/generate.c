#include "cli/generate.h"

#include <string.h>

static int run(const struct arguments *arguments) {
    static const struct {
        const char *name;
        void (*generate)(const struct command *const *commands);
    } KINDS[] = {
        {"man", generate_man_page},
        {"bash", generate_bash_completion},
        {"zsh", generate_zsh_completion},
        {"fish", generate_fish_completion},
    };
    for (size_t i = 0; i < COUNT_OF(KINDS); i++) {
        if (strcmp(KINDS[i].name, arguments->operands[0]) == 0) {
            KINDS[i].generate(arguments->all_commands);
            return EXIT_SUCCESS;
        }
    }
    return usage_error(arguments, "generate needs %s", arguments->command->operands);
}

const struct command GENERATE_COMMAND = {
    .name = "generate",
    .summary = "Print the man page, or the completions for a shell",
    .operands = "man|bash|zsh|fish",
    .run = run,
};
