// Colour and progress, for a person at a terminal and never for a pipe.
//
//     printf("%sgood%s\n", colour(stdout, COLOUR_GREEN), colour(stdout, COLOUR_RESET));
#pragma once

#include "base/common.h"

enum colour {
    COLOUR_RESET,
    COLOUR_BOLD,
    COLOUR_DIM,
    COLOUR_RED,
    COLOUR_GREEN,
    COLOUR_YELLOW,
};

// True for a terminal that can move its cursor.
bool terminal_is_interactive(FILE *stream);

// The escape sequence; "" when `stream` is no terminal or NO_COLOR is set.
const char *colour(FILE *stream, enum colour which);

// Rewrites one line on standard error, if that is a terminal. Clear it before printing more.
PRINTF_LIKE(1) void progress_show(const char *format, ...);
void progress_clear(void);
