// The tables of providers: their names and hosts, and where and how each is called.
#include "providers/profile.h"

#include "providers/skip.h"

enum {
    MESSAGES = 1 << DIALECT_MESSAGES,
    RESPONSES = 1 << DIALECT_RESPONSES
};

static const struct {
    const char *name;
    unsigned also_speaks;
    const char *domains; // separated by spaces; each covers its subdomains
} profiles[PROVIDER_COUNT] = {
    [PROVIDER_GENERIC] = {"openai-compatible", 0, ""},
    [PROVIDER_ZAI] = {"zai", MESSAGES | RESPONSES, "z.ai bigmodel.cn"},
    [PROVIDER_NVIDIA] = {"nvidia", 0, "api.nvidia.com"},
    [PROVIDER_OPENAI] = {"openai", RESPONSES, "api.openai.com"},
    [PROVIDER_ANTHROPIC] = {"anthropic", MESSAGES, "api.anthropic.com"},
    [PROVIDER_OPENROUTER] = {"openrouter", MESSAGES | RESPONSES, "openrouter.ai"},
    [PROVIDER_GEMINI] = {"gemini", 0, "generativelanguage.googleapis.com"},
    [PROVIDER_MOONSHOT] = {"moonshot", MESSAGES, "moonshot.ai moonshot.cn api.kimi.com"},
    [PROVIDER_DEEPSEEK] = {"deepseek", MESSAGES, "api.deepseek.com"},
    [PROVIDER_GROQ] = {"groq", RESPONSES, "api.groq.com"},
    [PROVIDER_CEREBRAS] = {"cerebras", 0, "api.cerebras.ai"},
    [PROVIDER_MISTRAL] = {"mistral", 0, "mistral.ai"},
    [PROVIDER_MINIMAX] = {"minimax", MESSAGES, "minimax.io minimaxi.com minimax.chat"},
    [PROVIDER_DASHSCOPE] = {"dashscope", MESSAGES,
                            "dashscope.aliyuncs.com dashscope-intl.aliyuncs.com "
                            "dashscope-us.aliyuncs.com"},
    [PROVIDER_AZURE] = {"azure", RESPONSES,
                        "openai.azure.com cognitiveservices.azure.com services.ai.azure.com"},
    // Not ollama.com: a pool of this provider is one lane without a key, which the cloud is not.
    [PROVIDER_OLLAMA] = {"ollama", MESSAGES | RESPONSES, ""},
    [PROVIDER_VLLM] = {"vllm", MESSAGES | RESPONSES, ""},
};

// Where a dialect is not served under the base URL itself. In the first row that fits, the path
// from `from` onwards is replaced by `to`. An empty `from` fits only a URL without a path.
static const struct detour {
    enum provider provider;
    enum dialect dialect;
    const char *from, *to;
} detours[] = {
    {PROVIDER_ZAI, DIALECT_MESSAGES, "/api/paas/v4", "/api/anthropic/v1"},
    {PROVIDER_ZAI, DIALECT_MESSAGES, "/api/coding/paas/v4", "/api/anthropic/v1"},
    {PROVIDER_ZAI, DIALECT_MESSAGES, "/api/anthropic", "/api/anthropic/v1"},
    {PROVIDER_ZAI, DIALECT_RESPONSES, "/api/paas/v4", "/api/v1"},
    {PROVIDER_ZAI, DIALECT_RESPONSES, "/api/coding/paas/v4", "/api/v1"},
    {PROVIDER_ANTHROPIC, DIALECT_CHAT, "", "/v1"},
    {PROVIDER_ANTHROPIC, DIALECT_MESSAGES, "", "/v1"},
    {PROVIDER_MOONSHOT, DIALECT_MESSAGES, "/coding", "/coding/v1"},
    {PROVIDER_MOONSHOT, DIALECT_MESSAGES, "/anthropic", "/anthropic/v1"},
    {PROVIDER_MOONSHOT, DIALECT_MESSAGES, "/v1", "/anthropic/v1"},
    {PROVIDER_DEEPSEEK, DIALECT_MESSAGES, "/anthropic", "/anthropic/v1"},
    {PROVIDER_DEEPSEEK, DIALECT_MESSAGES, "/v1", "/anthropic/v1"},
    {PROVIDER_DEEPSEEK, DIALECT_MESSAGES, "", "/anthropic/v1"},
    {PROVIDER_MINIMAX, DIALECT_MESSAGES, "/anthropic", "/anthropic/v1"},
    {PROVIDER_MINIMAX, DIALECT_MESSAGES, "/v1", "/anthropic/v1"},
    {PROVIDER_DASHSCOPE, DIALECT_MESSAGES, "/compatible-mode/v1", "/apps/anthropic/v1"},
    {PROVIDER_DASHSCOPE, DIALECT_MESSAGES, "/v1", "/apps/anthropic/v1"},
    {PROVIDER_AZURE, DIALECT_RESPONSES, "/openai/deployments", "/openai"},
    {PROVIDER_OLLAMA, DIALECT_CHAT, "", "/v1"},
    {PROVIDER_OLLAMA, DIALECT_MESSAGES, "", "/v1"},
    {PROVIDER_OLLAMA, DIALECT_RESPONSES, "", "/v1"},
};

const struct well_known_key well_known_keys[WELL_KNOWN_KEY_COUNT] = {
    {"ZAI_API_KEY", PROVIDER_ZAI, "https://api.z.ai/api/paas/v4", "glm-5.3"},
    {"ANTHROPIC_API_KEY", PROVIDER_ANTHROPIC, "https://api.anthropic.com/v1", "claude-sonnet-5"},
    {"OPENROUTER_API_KEY", PROVIDER_OPENROUTER, "https://openrouter.ai/api/v1", "openrouter/auto"},
    {"MOONSHOT_API_KEY", PROVIDER_MOONSHOT, "https://api.moonshot.ai/v1", "kimi-k3"},
    {"OPENAI_API_KEY", PROVIDER_OPENAI, "https://api.openai.com/v1", "gpt-5.4"},
};

const char *provider_name(enum provider provider) {
    return profiles[provider].name;
}

bool provider_from_name(slice name, enum provider *provider) {
    for (enum provider each = 0; each < PROVIDER_COUNT; each++)
        if (slice_equals_nocase(name, slice_of(profiles[each].name))) {
            *provider = each;
            return true;
        }
    return false;
}

static bool is_in_domain(slice host, slice domain) {
    size_t extra = host.size - MIN(host.size, domain.size);
    return slice_equals_nocase(slice_skip(host, extra), domain) &&
           (extra == 0 || host.data[extra - 1] == '.');
}

enum provider provider_from_host(slice host) {
    for (enum provider each = 0; each < PROVIDER_COUNT; each++)
        for (slice domains = slice_of(profiles[each].domains); domains.size > 0;)
            if (is_in_domain(host, slice_cut(&domains, ' ')))
                return each;
    return PROVIDER_GENERIC;
}

struct url_parts {
    slice origin;
    slice path;  // with no slash at its end
    slice query; // with its question mark
};

static struct url_parts split_url(slice url) {
    slice before_query = slice_take(url, slice_find(url, SLICE("?")));
    size_t scheme = slice_find(before_query, SLICE("://"));
    slice path = slice_skip(before_query, scheme == NOT_FOUND ? 0 : scheme + strlen("://"));
    path = slice_skip(path, slice_find(path, SLICE("/")));
    struct url_parts parts = {slice_take(url, before_query.size - path.size), path,
                              slice_skip(url, before_query.size)};
    while (slice_ends_with(parts.path, SLICE("/")))
        parts.path.size--;
    return parts;
}

static void append_base_path(struct buffer *out, enum provider provider, enum dialect dialect,
                             slice path) {
    for (const struct detour *detour = detours; detour < detours + COUNT_OF(detours); detour++) {
        if (detour->provider != provider || detour->dialect != dialect)
            continue;
        size_t kept = *detour->from ? slice_find(path, slice_of(detour->from)) : 0;
        if (*detour->from ? kept != NOT_FOUND : path.size == 0) {
            buffer_append(out, slice_take(path, kept));
            buffer_append(out, slice_of(detour->to));
            return;
        }
    }
    buffer_append(out, path);
}

bool provider_append_url(struct buffer *out, enum provider provider, const struct pool_urls *urls,
                         enum api api) {
    enum dialect dialect = api_dialect(api);
    slice stated = dialect == DIALECT_MESSAGES    ? urls->messages
                   : dialect == DIALECT_RESPONSES ? urls->responses
                                                  : (slice){0};
    if (!stated.size && dialect != DIALECT_CHAT && !(profiles[provider].also_speaks & 1 << dialect))
        return false;
    struct url_parts parts = split_url(stated.size ? stated : urls->base);
    buffer_append(out, parts.origin);
    if (stated.size) {
        buffer_append(out, parts.path);
        buffer_append(out, api == API_COUNT_TOKENS ? SLICE("/count_tokens") : SLICE(""));
    } else {
        append_base_path(out, provider, dialect, parts.path);
        buffer_append(out, api_endpoint(api));
    }
    buffer_append(out, parts.query);
    return true;
}

static void append_header(struct buffer *out, slice name, slice value_prefix, slice value) {
    buffer_append(out, name);
    buffer_append(out, SLICE(": "));
    buffer_append(out, value_prefix);
    buffer_append(out, value);
    buffer_append(out, SLICE("\r\n"));
}

static void append_key(struct buffer *out, enum provider provider, bool is_messages, slice key) {
    // Other servers of the Messages API differ in which header they read, so they get both.
    if (is_messages)
        append_header(out, SLICE("x-api-key"), SLICE(""), key);
    if (provider == PROVIDER_AZURE)
        append_header(out, SLICE("api-key"), SLICE(""), key);
    else if (!is_messages || provider != PROVIDER_ANTHROPIC)
        append_header(out, SLICE("authorization"), SLICE("Bearer "), key);
}

static bool is_among(slice name, const slice *names, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (slice_equals(name, names[i]))
            return true;
    return false;
}

// Nothing that names the caller's own account, such as openai-organization, belongs here.
static bool is_forwarded(struct header header) {
    static const slice names[] = {
        SLICE_INIT("accept"),         SLICE_INIT("accept-language"),
        SLICE_INIT("user-agent"),     SLICE_INIT("anthropic-version"),
        SLICE_INIT("anthropic-beta"), SLICE_INIT("openai-beta"),
        SLICE_INIT("http-referer"),   SLICE_INIT("x-title"),
        SLICE_INIT("x-app"),          SLICE_INIT("originator"),
        SLICE_INIT("x-session-id"),   SLICE_INIT("x-session-affinity"),
        SLICE_INIT("traceparent"),    SLICE_INIT("tracestate"),
    };
    if (header.value.size == 0 || !is_among(header.name, names, COUNT_OF(names)))
        return false;
    const char *end = header.value.data + header.value.size;
    return skip_to_either(header.value.data, end, '\r', '\n') == end;
}

void provider_append_headers(struct buffer *out, enum provider provider, enum api api,
                             const struct secret *key, struct headers from_caller) {
    bool is_messages = api_dialect(api) == DIALECT_MESSAGES;
    if (key)
        append_key(out, provider, is_messages, secret_reveal(key));
    // A compressed reply could not be read as it passes.
    buffer_append(out, SLICE("content-type: application/json\r\naccept-encoding: identity\r\n"));
    for (size_t i = 0; i < from_caller.count; i++)
        if (is_forwarded(from_caller.items[i]))
            append_header(out, from_caller.items[i].name, SLICE(""), from_caller.items[i].value);
    if (headers_find(from_caller, SLICE("user-agent")).size == 0)
        buffer_append(out, SLICE("user-agent: keylane/" KEYLANE_VERSION "\r\n"));
    if (is_messages && headers_find(from_caller, SLICE("anthropic-version")).size == 0)
        buffer_append(out, SLICE("anthropic-version: 2023-06-01\r\n"));
}

bool provider_header_is_relayed(slice name) {
    static const slice names[] = {
        SLICE_INIT("content-type"),   SLICE_INIT("x-request-id"),
        SLICE_INIT("request-id"),     SLICE_INIT("openai-model"),
        SLICE_INIT("openai-version"), SLICE_INIT("openai-processing-ms"),
    };
    return is_among(name, names, COUNT_OF(names));
}
