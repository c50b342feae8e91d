#include "gateway/records.h"

// Keeps the trail within what clients accept as one header, however high MAX_ATTEMPTS is set.
enum {
    LONGEST_TRAIL = 128
};

void trail_append(struct buffer *out, const struct attempt_record *attempts, size_t count) {
    size_t first = count - MIN(count, LONGEST_TRAIL);
    for (size_t i = first; i < count; i++) {
        buffer_append(out, i > first ? SLICE(",") : SLICE(""));
        buffer_append_u64(out, attempts[i].index);
        buffer_append(out, SLICE("="));
        buffer_append(out, attempts[i].abandoned ? SLICE("abandoned")
                                                 : slice_of(kl_kind_name(attempts[i].kind)));
    }
}
