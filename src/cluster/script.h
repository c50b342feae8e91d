// The one script that runs in the store, put together from this folder's Lua files.
#pragma once

#include "base/buffer.h"

void script_append(struct buffer *out);
