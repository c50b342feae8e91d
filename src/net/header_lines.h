// Header lines to send, each as "name: value\r\n". Text from a caller, a provider or a setting
// enters a head through here alone, so that no value can add a header.
#pragma once

#include "base/buffer.h"

// A byte that may not stand in a name becomes '_'; a control byte in a value becomes a space.
void header_append(struct buffer *lines, slice name, slice value);

// One value made of two parts, as "Bearer " and a key.
void header_append_prefixed(struct buffer *lines, slice name, slice prefix, slice value);

// `name` is a constant of ours.
void header_append_u64(struct buffer *lines, slice name, uint64_t value);
