// The grammar of env files and key files. It reads clean text (see text_file.h) and allocates
// nothing; every slice points into that text.
//
//     # a comment
//     export NAME = value   # a comment, after a space
//     NAME="a value with \" and # in it, which may span lines"
//     NAME='taken as it is'
#pragma once

#include "base/slice.h"

struct env_reader {
    slice rest;
    uint32_t lines_read;
};

struct env_entry {
    uint32_t line;
    slice name;  // may be empty; with a fault, it may be a key that was pasted on its own line
    slice value; // without its quotes; escapes are still in it
    char quote;  // the one around the value, or 0
    const char *fault; // completes a sentence about the entry; NULL when it is well formed
};

// Each returns false at the end of the text.
MUST_CHECK bool env_read_assignment(struct env_reader *reader, struct env_entry *entry);
// For a key file: a value on each line, and no names.
MUST_CHECK bool env_read_value(struct env_reader *reader, struct env_entry *entry);

// Writes the value with its escapes undone, and returns its size: at most entry->value.size.
size_t env_unescape(const struct env_entry *entry, char *out);
