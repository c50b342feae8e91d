// The man page and the shell completions. They are written from the command table, so they cannot
// drift from it. Each prints on standard output; `commands` ends with NULL.
#pragma once

#include "cli/command.h"

void generate_man_page(const struct command *const *commands);
void generate_bash_completion(const struct command *const *commands);
void generate_zsh_completion(const struct command *const *commands);
void generate_fish_completion(const struct command *const *commands);
