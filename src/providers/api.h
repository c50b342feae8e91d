// The APIs that the gateway relays, and the three dialects that they are written in.
#pragma once

#include "base/slice.h"

enum api {
    API_CHAT,
    API_COMPLETIONS,
    API_EMBEDDINGS,
    API_MESSAGES,
    API_COUNT_TOKENS,
    API_RESPONSES,
    API_COUNT,
};

// A dialect fixes the envelope of errors, the events of a stream and the setting with its URL.
enum dialect {
    DIALECT_CHAT, // also completions and embeddings
    DIALECT_MESSAGES,
    DIALECT_RESPONSES,
    DIALECT_COUNT,
};

// `path` has no query. A client's base URL may lack /v1 or repeat it, and both are accepted.
MUST_CHECK bool api_from_path(slice path, enum api *api);

// As "/v1/chat/completions".
const char *api_path(enum api api);
// As "/chat/completions": what follows a base URL.
slice api_endpoint(enum api api);

enum dialect api_dialect(enum api api);

// The pool setting that says where a dialect is spoken: "BASE_URL", "MESSAGES_URL" and so on.
const char *dialect_setting(enum dialect dialect);
