// The wall clock, for what people and other processes read. Deadlines use the loop's own clock.
#pragma once

#include "base/buffer.h"

// Milliseconds since 1970.
int64_t clock_wall_ms(void);

// As 2027-01-02T17:55:20.123Z.
void buffer_append_timestamp(struct buffer *buffer, int64_t wall_ms);
