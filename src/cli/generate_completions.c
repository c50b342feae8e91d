// Completions for bash, zsh and fish: commands, their options, and the values that can be listed.
#include "base/slice.h"
#include "cli/generate.h"

// What may be typed for an option's value or a command's first operand.
struct choices {
    bool files;
    slice words; // as "a|b"
};

static struct choices choices_of(const char *shown) {
    slice rest = slice_of(shown), first = slice_cut(&rest, ' ');
    if (slice_starts_with(first, SLICE("[")))
        first = (slice){first.data + 1, first.size - 2};
    bool lists_words = slice_find(first, SLICE("|")) != NOT_FOUND;
    return (struct choices){
        .files = slice_equals(first, SLICE("FILE")) || slice_equals(first, SLICE("SCENARIO")),
        .words = lists_words ? first : SLICE(""),
    };
}

static void print_words(slice words) {
    for (size_t i = 0; i < words.size; i++)
        putchar(words.data[i] == '|' ? ' ' : words.data[i]);
}

// For the inside of single quotes. Each of `special` gets a backslash.
static void print_quoted(const char *text, const char *special) {
    for (; *text; text++) {
        if (*text == '\'')
            fputs("'\\''", stdout);
        else
            printf(strchr(special, *text) ? "\\%c" : "%c", *text);
    }
}

static void print_bash_choices(struct choices choices) {
    fputs(choices.files ? "files=1" : "words='", stdout);
    print_words(choices.words);
    puts(choices.files ? " ;;" : "' ;;");
}

static void print_bash_command(const struct command *command) {
    for (size_t i = 0; i < command_option_count(command); i++) {
        if (command->options[i].value) {
            printf("    %s,--%s,*) ", command->name, command->options[i].name);
            print_bash_choices(choices_of(command->options[i].value));
        }
    }
    if (command->operands) {
        printf("    %s,%s, | %s,%s,[!-]*) ", command->name, command->name, command->name,
               command->name);
        print_bash_choices(choices_of(command->operands));
    }
    printf("    %s,*) words='", command->name);
    for (size_t i = 0; i < command_option_count(command); i++)
        printf("--%s ", command->options[i].name);
    puts("--help' ;;");
}

void generate_bash_completion(const struct command *const *commands) {
    puts("# bash completion for keylane\n"
         "_keylane() {\n"
         "    local current=$2 previous=$3 words='' files=''\n"
         "    [[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD - 2]}\n"
         "    case $( ((COMP_CWORD > 1)) && echo \"${COMP_WORDS[1]}\"),$previous,$current in");
    for (const struct command *const *command = commands; *command; command++)
        print_bash_command(*command);
    fputs("    ,*) words='", stdout);
    for (; *commands; commands++)
        printf("%s ", (*commands)->name);
    puts("--help --version' ;;\n"
         "    esac\n"
         "    mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$current\")\n"
         "    [[ -z $files ]] || compopt -o default\n"
         "}\n"
         "complete -F _keylane keylane");
}

static void print_zsh_choices(const char *shown) {
    struct choices choices = choices_of(shown);
    putchar(':');
    print_quoted(shown, ":");
    fputs(choices.files ? ":_files" : choices.words.size ? ":(" : ": ", stdout);
    print_words(choices.words);
    fputs(choices.words.size ? ")" : "", stdout);
}

static void print_zsh_command(const struct command *command) {
    printf("%s)\n    _arguments '--help[Show the help]'", command->name);
    for (size_t i = 0; i < command_option_count(command); i++) {
        const struct command_option *option = &command->options[i];
        printf(" \\\n        '--%s%s[", option->name, option->value ? "=" : "");
        print_quoted(option->help, "[]:\\");
        putchar(']');
        if (option->value)
            print_zsh_choices(option->value);
        putchar('\'');
    }
    if (command->operands) {
        fputs(" \\\n        '1", stdout);
        print_zsh_choices(command->operands);
        putchar('\'');
    }
    puts("\n    ;;");
}

void generate_zsh_completion(const struct command *const *commands) {
    puts("#compdef keylane\n"
         "if ((CURRENT == 2)); then\n"
         "    local -a names=(");
    for (const struct command *const *command = commands; *command; command++) {
        printf("        '%s:", (*command)->name);
        print_quoted((*command)->summary, "");
        puts("'");
    }
    puts("    )\n"
         "    _describe command names\n"
         "    return\n"
         "fi\n"
         "shift words\n"
         "((CURRENT--))\n"
         "case $words[1] in");
    for (; *commands; commands++)
        print_zsh_command(*commands);
    puts("esac");
}

static void print_fish_line(const struct command *command, const char *option, const char *shown,
                            const char *help) {
    printf("complete -c keylane -n '__fish_seen_subcommand_from %s'", command->name);
    if (option)
        printf(" -l %s%s", option, shown ? " -r" : "");
    struct choices choices = choices_of(shown);
    fputs(choices.files ? " -F -a '" : " -f -a '", stdout);
    print_words(choices.words);
    fputs("' -d '", stdout);
    print_quoted(help, "\\");
    puts("'");
}

void generate_fish_completion(const struct command *const *commands) {
    puts("# fish completion for keylane\n"
         "complete -c keylane -f -l help -d 'Show the help'\n"
         "complete -c keylane -f\n"
         "complete -c keylane -n __fish_use_subcommand -l version -d 'Show the version'");
    for (; *commands; commands++) {
        const struct command *command = *commands;
        printf("complete -c keylane -n __fish_use_subcommand -a %s -d '", command->name);
        print_quoted(command->summary, "\\");
        puts("'");
        if (command->operands)
            print_fish_line(command, NULL, command->operands, "");
        for (size_t i = 0; i < command_option_count(command); i++)
            print_fish_line(command, command->options[i].name, command->options[i].value,
                            command->options[i].help);
    }
}
