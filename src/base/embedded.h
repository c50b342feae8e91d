// Files that the build puts in the program; see cmake/Embed.cmake.
#pragma once

#include "base/slice.h"

// A table of these ends with one that has no name.
struct embedded_file {
    const char *name; // without its folder
    slice bytes;      // a NUL follows them
};

// Its `data` is NULL when there is no such file.
static inline slice embedded_find(const struct embedded_file *files, slice name) {
    while (files->name && !slice_equals(name, slice_of(files->name)))
        files++;
    return files->bytes;
}
