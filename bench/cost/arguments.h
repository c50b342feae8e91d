// The arguments of the two measuring programs. Only run.mjs starts them, so a bad one just ends
// the program.
#pragma once

#include "base/buffer.h"

#include <err.h>

static inline uint64_t number_argument(const char *text) {
    uint64_t number = 0;
    if (!slice_to_u64(slice_of(text), &number))
        errx(2, "not a number: %s", text);
    return number;
}

// The contents last as long as the program.
static inline slice file_argument(const char *path) {
    FILE *file = fopen(path, "r");
    if (!file)
        err(2, "%s", path);
    char *text = NULL;
    ssize_t size = getdelim(&text, &(size_t){0}, '\0', file);
    fclose(file);
    return (slice){text, size > 0 ? (size_t)size : 0};
}
