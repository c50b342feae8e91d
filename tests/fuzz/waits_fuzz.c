// No text, as a message or as header lines, gives a wait that is negative or beyond the bound.
#include "fuzz.h"

#include "providers/rate_limits.h"

static void check(int64_t wait_ms) {
    ASSERT(wait_ms == UNSTATED || (wait_ms >= 0 && wait_ms <= LONGEST_WAIT_MS));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const int64_t wall_ms = 1793613600000;
    slice text = {(const char *)data, size};
    check(wait_from_value(text, wall_ms));
    check(wait_from_message(text, wall_ms));
    check(wait_from_zai_stamp(text, wall_ms));

    struct header items[32];
    struct headers headers = {items, 0};
    while (text.size > 0 && headers.count < COUNT_OF(items)) {
        slice line = slice_cut(&text, '\n');
        slice name = slice_cut(&line, ':');
        items[headers.count++] = (struct header){name, slice_trim(line)};
    }
    struct rate_limits limits = rate_limits_read(headers, wall_ms);
    check(rate_limits_wait(&limits));
    check(wait_from_headers(headers, provider_now_ms(headers, wall_ms)));
    return 0;
}
