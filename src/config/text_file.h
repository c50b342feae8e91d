// Reads a file of settings as people save it, and gives clean text.
#pragma once

#include "config/arena.h"

// Room for 64 pools of 1024 keys, at 200 bytes a line.
#define TEXT_FILE_MAX_SIZE (16 * MIB)

// On success returns NULL, and `text` is UTF-8 or ASCII with no NUL and no byte order mark, in
// lines that end in LF. Otherwise says why not, as "No such file or directory".
// `content` is working space, which the caller owns so that it is freed if the arena fails.
MUST_CHECK const char *text_file_read(struct arena *arena, struct buffer *content, const char *path,
                                      slice *text);
