// keylane(1), in roff.
#include "base/slice.h"
#include "cli/generate.h"

static const char OPENING[] =
    ".TH KEYLANE 1 \"\" \"keylane " KEYLANE_VERSION "\" \"User Commands\"\n"
    ".SH NAME\n"
    "keylane \\- gateway that keeps LLM agents working when providers refuse\n"
    ".SH SYNOPSIS\n"
    ".B keylane\n"
    "\\fICOMMAND\\fR [\\fIOPTION\\fR]...\n"
    ".SH DESCRIPTION\n"
    "keylane stands between agents and LLM providers, and holds the API keys.\n"
    "When a key is refused, the request moves to another key, model or provider.\n"
    "Agents change only their base URL, to http://127.0.0.1:8470/v1.\n"
    ".PP\n"
    "Every command takes \\fB\\-\\-help\\fR.\n"
    "\\fBkeylane \\-\\-version\\fR prints the version.\n"
    ".SH COMMANDS\n";

static const char CLOSING[] =
    ".SH ENVIRONMENT\n"
    "These are the main settings; \\fIsettings.md\\fR has them all.\n"
    ".TP\n.BR KEYLANE_BASE_URL \", \" KEYLANE_MODEL\n"
    "The first pool's endpoint, and the model that \"auto\" gets there.\n"
    ".TP\n.BR KEYLANE_API_KEY \", \" KEYLANE_API_KEY_2 \" ..., \" KEYLANE_API_KEY_FILE\n"
    "Its keys.\n"
    ".TP\n.BR KEYLANE_POOL_2_BASE_URL \" ...\"\n"
    "The same for further pools.\n"
    ".TP\n.BR KEYLANE_LISTEN \", \" KEYLANE_TOKEN\n"
    "The gateway's address, and the API key that callers must send.\n"
    "Any address but loopback requires a token.\n"
    ".TP\n.B NO_COLOR\n"
    "Turns colour off.\n"
    ".SH FILES\n"
    ".TP\n.I ~/.local/state/keylane/PORT.db\n"
    "Rests, learned limits, leases and the ledger.\n"
    ".TP\n.I /etc/keylane/keylane.env\n"
    "The settings of the packaged service.\n"
    ".SH \"EXIT STATUS\"\n"
    "0 when all is well, 1 when the command found trouble, 2 for a wrong command line.\n"
    ".SH \"SEE ALSO\"\n"
    "The manual, in \\fI/usr/share/doc/keylane\\fR or \\fI/usr/local/share/doc/keylane\\fR.\n";

// Escapes what roff would take for a request, an escape or a typographic mark.
static void print_text(slice text) {
    for (size_t i = 0; i < text.size; i++) {
        char c = text.data[i];
        if (c == '.' && (i == 0 || text.data[i - 1] == '\n'))
            fputs("\\&", stdout);
        const char *escape = c == '-'    ? "\\-"
                             : c == '\\' ? "\\e"
                             : c == '\'' ? "\\(aq"
                             : c == '`'  ? "\\(ga"
                                         : NULL;
        fputs(escape ? escape : (char[]){c, '\0'}, stdout);
    }
}

// Prints nothing where `text` is NULL.
static void print_between(const char *before, const char *text, const char *after) {
    if (!text)
        return;
    fputs(before, stdout);
    print_text(slice_trim(slice_of(text)));
    fputs(after, stdout);
}

static void print_command(const struct command *command) {
    print_between(".SS keylane ", command->name, "");
    print_between(" ", command->operands, "");
    print_between("\n", command->summary, ".\n");
    print_between(".PP\n", command->description, "\n");
    for (size_t i = 0; i < command_option_count(command); i++) {
        print_between(".TP\n\\fB\\-\\-", command->options[i].name, "\\fR");
        print_between(" \\fI", command->options[i].value, "\\fR");
        print_between("\n", command->options[i].help, ".\n");
    }
}

void generate_man_page(const struct command *const *commands) {
    fputs(OPENING, stdout);
    for (; *commands; commands++)
        print_command(*commands);
    fputs(CLOSING, stdout);
}
