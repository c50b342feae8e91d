// Skips JSON in blocks of 64 bytes. Each block becomes a few bit masks, and arithmetic on those
// tells which quotes are escaped and which brackets lie in strings, so that text dense in escapes
// or in short messages costs little more than any other.
//
// The algorithm is written once, and inlined into one function for each instruction set.
#include "providers/skip.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

#define INLINED static inline __attribute__((always_inline))

enum {
    BLOCK = 64,
    CURLY_BIT = '[' ^ '{', // also all that tells ']' from '}'
};

struct instructions {
    // Bit n is set where (block[n] & care) == value.
    uint64_t (*match)(const char *block, unsigned char care, unsigned char value);
    // Bit n is the parity of bits 0 to n.
    uint64_t (*running_parity)(uint64_t bits);
};

// What one block hands to the next.
struct progress {
    uint64_t escaping;  // 1 if the block ended in a backslash that escapes the next byte
    uint64_t in_string; // all ones or all zeros
    int depth;          // open brackets of both shapes, the skipped value's included
    int own_depth;      // those of the skipped value's shape; it ends when they do
    int max_depth;
};

// In a run of backslashes every second one escapes the next byte. Subtracting a run from a mask of
// the odd positions borrows through it, which leaves a pattern that alternates from the run's own
// start, whether that is odd or even: the escaping backslashes, and the byte after an odd run.
INLINED uint64_t escaped_bytes(uint64_t backslashes, uint64_t *escaping) {
    const uint64_t odd = 0xaaaaaaaaaaaaaaaaU;
    uint64_t first = *escaping;
    uint64_t runs = backslashes & ~first;
    uint64_t pattern = ((runs << 1 | odd) - runs) ^ odd;
    // Counted apart from `pattern`, so that the next block need not wait for this one.
    if (__builtin_expect(~backslashes != 0, true))
        *escaping = (uint64_t)__builtin_clzll(~backslashes) & 1;
    return (pattern ^ runs) | first;
}

enum {
    GOES_ON = -1,
    UNBALANCED = -2,
    TOO_DEEP = -3
};

// Takes the brackets one by one. Gives the offset of the closing one, or one of the above.
INLINED int walk_brackets(struct progress *progress, uint64_t opens, uint64_t closes,
                          uint64_t own) {
    for (uint64_t left = opens | closes; left; left &= left - 1) {
        int offset = __builtin_ctzll(left);
        int change = (int)(opens >> offset & 1) * 2 - 1;
        progress->depth += change;
        progress->own_depth += change * (int)(own >> offset & 1);
        if (progress->depth > progress->max_depth)
            return TOO_DEEP;
        if (progress->own_depth == 0)
            return progress->depth == 0 ? offset : UNBALANCED;
    }
    return GOES_ON;
}

// The same result. Counting is enough unless the value could end, or go too deep, in this block.
INLINED int count_brackets(struct progress *progress, uint64_t opens, uint64_t closes,
                           uint64_t own) {
    int deepest = progress->depth + __builtin_popcountll(opens);
    int shallowest = progress->own_depth - __builtin_popcountll(closes & own);
    if (__builtin_expect(shallowest <= 0 || deepest > progress->max_depth, false))
        return walk_brackets(progress, opens, closes, own);
    progress->depth = deepest - __builtin_popcountll(closes);
    progress->own_depth = shallowest + __builtin_popcountll(opens & own);
    return GOES_ON;
}

INLINED int read_block(struct instructions cpu, struct progress *progress, const char *block,
                       char closer) {
    uint64_t quotes = cpu.match(block, 0xff, '"');
    quotes &= ~escaped_bytes(cpu.match(block, 0xff, '\\'), &progress->escaping);
    if (closer == '"')
        return quotes ? __builtin_ctzll(quotes) : GOES_ON;
    if (progress->in_string && !quotes)
        return GOES_ON;
    uint64_t in_string = cpu.running_parity(quotes) ^ progress->in_string;
    progress->in_string = -(in_string >> 63);
    uint64_t opens = cpu.match(block, 0xff ^ CURLY_BIT, '[') & ~in_string;
    uint64_t closes = cpu.match(block, 0xff ^ CURLY_BIT, ']') & ~in_string;
    uint64_t own = cpu.match(block, CURLY_BIT, closer & CURLY_BIT);
    return count_brackets(progress, opens, closes, own);
}

INLINED struct skipped read_blocks(struct instructions cpu, const char *at, const char *end,
                                   char closer, int max_depth) {
    struct progress progress = {.depth = 1, .own_depth = 1, .max_depth = max_depth + 1};
    int found = GOES_ON;
    while (end - at >= BLOCK && (found = read_block(cpu, &progress, at, closer)) == GOES_ON)
        at += BLOCK;
    if (found == GOES_ON) {
        char last[BLOCK] = {0};
        memcpy(last, at, (size_t)(end - at));
        found = read_block(cpu, &progress, last, closer);
    }
    return (struct skipped){found >= 0 ? at + found + 1 : NULL, found == TOO_DEEP};
}

INLINED uint64_t match_quarter(const char *at, unsigned char care, unsigned char value) {
    return bytes16_mask((bytes16)((bytes16_load(at) & care) == value));
}

static inline uint64_t match_portably(const char *block, unsigned char care, unsigned char value) {
    return match_quarter(block, care, value) | match_quarter(block + 16, care, value) << 16 |
           match_quarter(block + 32, care, value) << 32 |
           match_quarter(block + 48, care, value) << 48;
}

static inline uint64_t running_parity_portably(uint64_t bits) {
    for (int distance = 1; distance < BLOCK; distance *= 2)
        bits ^= bits << distance;
    return bits;
}

struct skipped skip_past_portably(const char *at, const char *end, char closer, int max_depth) {
    const struct instructions cpu = {match_portably, running_parity_portably};
    return read_blocks(cpu, at, end, closer, max_depth);
}

#ifdef __x86_64__
#define AVX2 __attribute__((target("avx2,bmi,lzcnt,pclmul,popcnt")))

typedef unsigned char bytes32 __attribute__((vector_size(32)));

AVX2 INLINED uint64_t match_half(const char *at, unsigned char care, unsigned char value) {
    bytes32 bytes = (bytes32)_mm256_loadu_si256((const void *)at);
    return (uint32_t)_mm256_movemask_epi8((__m256i)((bytes & care) == value));
}

AVX2 static inline uint64_t match_avx2(const char *block, unsigned char care, unsigned char value) {
    return match_half(block, care, value) | match_half(block + 32, care, value) << 32;
}

// A carry-less product with all ones is the running parity.
AVX2 static inline uint64_t running_parity_avx2(uint64_t bits) {
    __m128i product = _mm_clmulepi64_si128(_mm_cvtsi64_si128((int64_t)bits), _mm_set1_epi8(-1), 0);
    return (uint64_t)_mm_cvtsi128_si64(product);
}

AVX2 static struct skipped skip_past_avx2(const char *at, const char *end, char closer,
                                          int max_depth) {
    const struct instructions cpu = {match_avx2, running_parity_avx2};
    // A loop of its own for each closer keeps its state in registers.
    if (closer == '"')
        return read_blocks(cpu, at, end, '"', max_depth);
    if (closer == ']')
        return read_blocks(cpu, at, end, ']', max_depth);
    return read_blocks(cpu, at, end, '}', max_depth);
}
#endif

struct skipped skip_past(const char *at, const char *end, char closer, int max_depth) {
#ifdef __x86_64__
    // Every CPU that has these has the other two.
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") &&
        __builtin_cpu_supports("pclmul"))
        return skip_past_avx2(at, end, closer, max_depth);
#endif
    return skip_past_portably(at, end, closer, max_depth);
}
