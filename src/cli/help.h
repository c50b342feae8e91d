// The text of --help, written from the command table.
#pragma once

#include "cli/command.h"

void help_print_overview(const struct command *const *commands, FILE *out);
void help_print_command(const struct command *command, FILE *out);
