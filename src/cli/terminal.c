#include "cli/terminal.h"

#include <stdarg.h>
#include <string.h>
#include <unistd.h>

bool terminal_is_interactive(FILE *stream) {
    const char *kind = getenv("TERM");
    return isatty(fileno(stream)) && !(kind && strcmp(kind, "dumb") == 0);
}

const char *colour(FILE *stream, enum colour which) {
    static const char *const SEQUENCES[] = {
        [COLOUR_RESET] = "\033[0m", [COLOUR_BOLD] = "\033[1m",   [COLOUR_DIM] = "\033[2m",
        [COLOUR_RED] = "\033[31m",  [COLOUR_GREEN] = "\033[32m", [COLOUR_YELLOW] = "\033[33m",
    };
    const char *refusal = getenv("NO_COLOR");
    return (refusal && *refusal) || !terminal_is_interactive(stream) ? "" : SEQUENCES[which];
}

void progress_show(const char *format, ...) {
    if (!terminal_is_interactive(stderr))
        return;
    progress_clear();
    va_list values;
    va_start(values, format);
    vfprintf(stderr, format, values);
    va_end(values);
}

void progress_clear(void) {
    if (terminal_is_interactive(stderr))
        fputs("\r\033[K", stderr);
}
