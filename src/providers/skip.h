// Finds where things end in JSON and event streams, many bytes at a time. Nothing here reads
// beyond `end`.
#pragma once

#include "base/common.h"

#include <string.h>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

typedef unsigned char bytes16 __attribute__((vector_size(16)));

static inline bytes16 bytes16_load(const char *at) {
    bytes16 bytes;
    memcpy(&bytes, at, sizeof bytes);
    return bytes;
}

// Bit n is set where byte n of a comparison's result is true.
static inline uint64_t bytes16_mask(bytes16 flags) {
#ifdef __SSE2__
    return (unsigned)_mm_movemask_epi8((__m128i)flags);
#else
    _Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "byte n must give bit n");
    const uint64_t top_bits = 0x8080808080808080U, gather = 0x0002040810204081U;
    uint64_t halves[2];
    memcpy(halves, &flags, sizeof halves);
    return ((halves[0] & top_bits) * gather >> 56) | ((halves[1] & top_bits) * gather >> 56 << 8);
#endif
}

// The first of either byte, or `end`.
static inline const char *skip_to_either(const char *at, const char *end, unsigned char one,
                                         unsigned char other) {
    for (; end - at >= 16; at += 16) {
        bytes16 bytes = bytes16_load(at);
        uint64_t found = bytes16_mask((bytes16)((bytes == one) | (bytes == other)));
        if (found)
            return at + __builtin_ctzll(found);
    }
    while (at < end && (unsigned char)*at != one && (unsigned char)*at != other)
        at++;
    return at;
}

struct skipped {
    const char *after; // the byte after the closing one; NULL if there is none
    bool too_deep;
};

// From inside a string (`closer` is '"'), an array (']') or an object ('}') to just past its end.
// `at` is neither within an escape nor within a nested value. Brackets must balance in number and
// open at most `max_depth` further levels; their order and all else is taken on trust.
struct skipped skip_past(const char *at, const char *end, char closer, int max_depth);

// The same without AVX2. skip_past picks it where it must; tests compare the two.
struct skipped skip_past_portably(const char *at, const char *end, char closer, int max_depth);
