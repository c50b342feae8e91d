// The few macros that every folder uses.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

// States an invariant of our own, never a fact about input. It stays on in release builds: a
// gateway that has lost count of its lanes or owners could hand one caller another's bytes.
#define ASSERT(condition) ((condition) ? (void)0 : assertion_failed(#condition, __FILE__, __LINE__))

#define MUST_CHECK __attribute__((warn_unused_result))
#define PRINTF_LIKE(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))
// Runs `function(&variable)` when the variable leaves its scope.
#define SCOPED(function) __attribute__((cleanup(function)))

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member)                                                        \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

#define KIB ((size_t)1024)
#define MIB (1024 * KIB)

static inline _Noreturn void assertion_failed(const char *condition, const char *file, int line) {
    fprintf(stderr, "keylane: %s:%d: broken invariant: %s\n", file, line, condition);
    abort();
}
