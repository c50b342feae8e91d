// Where each provider is called, and with which headers.
#include "unit.h"

#include "replies.h"

TEST(a_path_names_an_api) {
    enum api api;
    for (enum api each = 0; each < API_COUNT; each++)
        assert_true(api_from_path(slice_of(api_path(each)), &api) && api == each);
    assert_true(api_from_path(SLICE("/v1/v1/messages"), &api) && api == API_MESSAGES);
    assert_true(api_from_path(SLICE("/responses"), &api) && api == API_RESPONSES);
    assert_false(api_from_path(SLICE("/v1/messages/batches"), &api));
}

TEST(a_name_or_host_selects_a_provider) {
    enum provider provider;
    for (enum provider each = 0; each < PROVIDER_COUNT; each++)
        assert_true(provider_from_name(slice_of(provider_name(each)), &provider) &&
                    provider == each);
    assert_false(provider_from_name(SLICE("open"), &provider));
    assert_int_equal(provider_from_host(SLICE("API.Z.AI")), PROVIDER_ZAI);
    assert_int_equal(provider_from_host(SLICE("openrouter.ai")), PROVIDER_OPENROUTER);
    assert_int_equal(provider_from_host(SLICE("mine.openai.azure.com")), PROVIDER_AZURE);
    assert_int_equal(provider_from_host(SLICE("quiz.ai")), PROVIDER_GENERIC);
    assert_int_equal(provider_from_host(SLICE("api.z.ai.example")), PROVIDER_GENERIC);
}

TEST(urls_stay_on_the_pools_host) {
    static const struct {
        enum provider provider;
        enum api api;
        const char *base, *expected, *messages;
    } cases[] = {
        {PROVIDER_GENERIC, API_CHAT, "http://h:1/v1/", "http://h:1/v1/chat/completions"},
        {PROVIDER_GENERIC, API_EMBEDDINGS, "http://h?a=/b", "http://h/embeddings?a=/b"},
        {PROVIDER_GENERIC, API_MESSAGES, "http://h/v1", ""},
        {PROVIDER_GENERIC, API_RESPONSES, "http://h/v1", "", "http://m/x"},
        {PROVIDER_GENERIC, API_MESSAGES, "http://h/v1", "http://m/x?q", "http://m/x?q"},
        {PROVIDER_ZAI, API_COUNT_TOKENS, "http://h", "http://m/x/count_tokens?q", "http://m/x?q"},
        {PROVIDER_ZAI, API_MESSAGES, "http://h/api/coding/paas/v4",
         "http://h/api/anthropic/v1/messages"},
        {PROVIDER_ZAI, API_RESPONSES, "http://h/p/api/paas/v4", "http://h/p/api/v1/responses"},
        {PROVIDER_ZAI, API_MESSAGES, "http://h/v1", "http://h/v1/messages"},
        {PROVIDER_ANTHROPIC, API_MESSAGES, "https://h", "https://h/v1/messages"},
        {PROVIDER_ANTHROPIC, API_COUNT_TOKENS, "https://h/v1",
         "https://h/v1/messages/count_tokens"},
        {PROVIDER_MOONSHOT, API_MESSAGES, "http://v1/v1", "http://v1/anthropic/v1/messages"},
        {PROVIDER_MOONSHOT, API_MESSAGES, "http://h/coding/v1", "http://h/coding/v1/messages"},
        {PROVIDER_DEEPSEEK, API_MESSAGES, "http://h", "http://h/anthropic/v1/messages"},
        {PROVIDER_AZURE, API_CHAT, "http://h/openai/deployments/d?api-version=1",
         "http://h/openai/deployments/d/chat/completions?api-version=1"},
        {PROVIDER_AZURE, API_RESPONSES, "http://h/openai/deployments/d?api-version=1",
         "http://h/openai/responses?api-version=1"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCOPED_BUFFER(url);
        struct pool_urls urls = {slice_of(cases[i].base), slice_of(cases[i].messages)};
        assert_int_equal(provider_append_url(&url, cases[i].provider, &urls, cases[i].api),
                         *cases[i].expected != '\0');
        assert_slice_equal(buffer_slice(&url), cases[i].expected);
    }
}

static void assert_headers(enum provider provider, enum api api, const char *from_caller,
                           const char *expected) {
    SCOPED_BUFFER(out);
    struct secret *key = secret_new(SLICE("K"));
    provider_append_headers(&out, provider, api, key, headers_of(from_caller));
    secret_free(key);
    assert_slice_equal(buffer_slice(&out), expected);
}

#define FIXED "content-type: application/json\r\naccept-encoding: identity\r\n"
#define OUR_AGENT "user-agent: keylane/" KEYLANE_VERSION "\r\n"

TEST(our_key_goes_out_and_the_callers_does_not) {
    assert_headers(PROVIDER_GENERIC, API_CHAT,
                   "authorization: Bearer T\nx-api-key: T\ncookie: T\nopenai-organization: T\n"
                   "accept-encoding: gzip\nx-keylane-session: s\nx-title: a\rb\nuser-agent: sdk",
                   "authorization: Bearer K\r\n" FIXED "user-agent: sdk\r\n");
    assert_headers(PROVIDER_AZURE, API_CHAT, "", "api-key: K\r\n" FIXED OUR_AGENT);
    assert_headers(PROVIDER_ANTHROPIC, API_MESSAGES, "anthropic-beta: b",
                   "x-api-key: K\r\n" FIXED "anthropic-beta: b\r\n" OUR_AGENT
                   "anthropic-version: 2023-06-01\r\n");
    assert_headers(PROVIDER_ZAI, API_MESSAGES, "anthropic-version: v",
                   "x-api-key: K\r\nauthorization: Bearer K\r\n" FIXED
                   "anthropic-version: v\r\n" OUR_AGENT);
    assert_true(provider_header_is_relayed(SLICE("x-request-id")));
    assert_false(provider_header_is_relayed(SLICE("retry-after")));
    assert_false(provider_header_is_relayed(SLICE("set-cookie")));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_path_names_an_api),
        cmocka_unit_test(a_name_or_host_selects_a_provider),
        cmocka_unit_test(urls_stay_on_the_pools_host),
        cmocka_unit_test(our_key_goes_out_and_the_callers_does_not),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
