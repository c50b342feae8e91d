// What every unit test includes. cmocka needs these standard headers before its own.
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/slice.h"

#define TEST(name) static void name(void **state __attribute__((unused)))

#define assert_slice_equal(actual, expected) check_slice(actual, expected, __FILE__, __LINE__)

static inline void check_slice(slice actual, const char *expected, const char *file, int line) {
    if (!slice_equals(actual, slice_of(expected))) {
        print_error("\"%.*s\" != \"%s\"\n", SLICE_ARGS(actual), expected);
        _fail(file, line);
    }
}
