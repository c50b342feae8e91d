// The table of APIs.
#include "providers/api.h"

static const struct {
    slice path;
    enum dialect dialect;
} apis[API_COUNT] = {
    [API_CHAT] = {SLICE_INIT("/v1/chat/completions"), DIALECT_CHAT},
    [API_COMPLETIONS] = {SLICE_INIT("/v1/completions"), DIALECT_CHAT},
    [API_EMBEDDINGS] = {SLICE_INIT("/v1/embeddings"), DIALECT_CHAT},
    [API_MESSAGES] = {SLICE_INIT("/v1/messages"), DIALECT_MESSAGES},
    [API_COUNT_TOKENS] = {SLICE_INIT("/v1/messages/count_tokens"), DIALECT_MESSAGES},
    [API_RESPONSES] = {SLICE_INIT("/v1/responses"), DIALECT_RESPONSES},
};

static slice without_version(slice path) {
    while (slice_starts_with(path, SLICE("/v1/")))
        path = slice_skip(path, strlen("/v1"));
    return path;
}

bool api_from_path(slice path, enum api *api) {
    path = without_version(path);
    for (enum api each = 0; each < API_COUNT; each++)
        if (slice_equals(path, api_endpoint(each))) {
            *api = each;
            return true;
        }
    return false;
}

const char *api_path(enum api api) {
    return apis[api].path.data;
}

slice api_endpoint(enum api api) {
    return without_version(apis[api].path);
}

enum dialect api_dialect(enum api api) {
    return apis[api].dialect;
}

const char *dialect_setting(enum dialect dialect) {
    static const char *const settings[DIALECT_COUNT] = {
        [DIALECT_CHAT] = "BASE_URL",
        [DIALECT_MESSAGES] = "MESSAGES_URL",
        [DIALECT_RESPONSES] = "RESPONSES_URL",
    };
    return settings[dialect];
}
