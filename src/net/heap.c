#include "net/heap.h"

#include <malloc.h>

enum {
    PERIOD_MS = 1000
};
#define WORTH_RETURNING MIB
// Larger blocks are rare; they get a mapping of their own, which ends with them.
#define LARGEST_KEPT_BLOCK (8 * MIB)
#define MOST_KEPT_AT_THE_TOP (64 * MIB)

void heap_keep_freed_pages(void) {
    mallopt(M_MMAP_THRESHOLD, (int)LARGEST_KEPT_BLOCK);
    mallopt(M_TRIM_THRESHOLD, (int)MOST_KEPT_AT_THE_TOP);
}

static bool is_far_below(size_t bytes, size_t peak) {
    return bytes < peak / 2 && peak - bytes >= WORTH_RETURNING;
}

bool heap_settle(struct heap_load *load, uint64_t now_ms) {
    if (now_ms >= load->period_end) {
        if (is_far_below(load->recent_peak, load->peak)) {
            malloc_trim(0);
            load->peak = load->recent_peak;
        }
        load->recent_peak = load->now;
        load->period_end = now_ms + PERIOD_MS;
    }
    return !is_far_below(load->now, load->peak);
}
