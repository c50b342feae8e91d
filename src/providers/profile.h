// What is particular to one provider when it is called: hosts, URLs and headers.
//
// A URL that is derived here keeps the scheme, host and port of the one that it is derived from,
// so a key goes only where its pool's settings say.
#pragma once

#include "base/buffer.h"
#include "base/headers.h"
#include "base/secret.h"
#include "providers/api.h"

enum provider {
    PROVIDER_GENERIC, // "openai-compatible"
    PROVIDER_ZAI,
    PROVIDER_NVIDIA,
    PROVIDER_OPENAI,
    PROVIDER_ANTHROPIC,
    PROVIDER_OPENROUTER,
    PROVIDER_GEMINI,
    PROVIDER_MOONSHOT,
    PROVIDER_DEEPSEEK,
    PROVIDER_GROQ,
    PROVIDER_CEREBRAS,
    PROVIDER_MISTRAL,
    PROVIDER_MINIMAX,
    PROVIDER_DASHSCOPE,
    PROVIDER_AZURE,
    PROVIDER_OLLAMA,
    PROVIDER_VLLM,
    PROVIDER_COUNT,
};

// The value of the PROVIDER setting.
const char *provider_name(enum provider provider);
// In any case of letters.
MUST_CHECK bool provider_from_name(slice name, enum provider *provider);
// `host` has no port. PROVIDER_GENERIC when it is unknown.
enum provider provider_from_host(slice host);

// A variable that other tools read too, and the pool that it makes when none is configured.
struct well_known_key {
    const char *variable; // as "ZAI_API_KEY"
    enum provider provider;
    const char *base_url;
    const char *model;
};

// In order of preference.
enum {
    WELL_KNOWN_KEY_COUNT = 5
};
extern const struct well_known_key well_known_keys[WELL_KNOWN_KEY_COUNT];

// A pool's URL settings, each absolute. The last two may be empty.
struct pool_urls {
    slice base;
    slice messages;
    slice responses;
};

// Appends the full URL of an API, with the query of the setting that it comes from. False, with
// nothing appended, when the pool does not speak that API.
MUST_CHECK bool provider_append_url(struct buffer *out, enum provider provider,
                                    const struct pool_urls *urls, enum api api);

// Appends "name: value\r\n" lines for a call: the key (NULL for none) as this provider takes it,
// content-type, accept-encoding, and those of the caller's headers that are on an allow-list,
// with defaults for the ones that the API needs. Host and framing are left to the HTTP client.
void provider_append_headers(struct buffer *out, enum provider provider, enum api api,
                             const struct secret *key, struct headers from_caller);

// Whether a header of the provider's reply goes on to the caller. Content-type does. Those about
// one key's limits and waits do not, since the caller's next call may get another key.
bool provider_header_is_relayed(slice name);
