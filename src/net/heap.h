// When freed memory goes back to the system. Never while it is about to be used again, since
// faulting a large body's pages in costs more than forwarding it; always once a burst is over.
#pragma once

#include "base/common.h"

// An estimate of the bytes in use.
struct heap_load {
    size_t now;
    size_t recent_peak; // in the current period
    size_t peak;        // since memory was last returned
    uint64_t period_end;
};

// Tells the allocator, for the whole process, to leave that decision to heap_settle.
void heap_keep_freed_pages(void);

static inline void heap_load_add(struct heap_load *load, size_t bytes) {
    load->now += bytes;
    load->recent_peak = MAX(load->recent_peak, load->now);
    load->peak = MAX(load->peak, load->now);
}

static inline void heap_load_remove(struct heap_load *load, size_t bytes) {
    load->now -= bytes;
}

// Returns memory if the load has stayed far below its peak. False while that may yet happen.
bool heap_settle(struct heap_load *load, uint64_t now_ms);
