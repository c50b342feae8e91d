#include "config/url.h"
#include "unit.h"

TEST(a_url_gives_each_part) {
    struct url url;
    assert_null(url_parse(SLICE("HTTPS://me:p%40ss@word@API.Example.com:8443/v1/a?b=c"), &url));
    assert_int_equal(url.scheme, URL_HTTPS);
    assert_string_equal(url.host, "api.example.com");
    assert_int_equal(url.port, 8443);
    assert_slice_equal(url.authority, "API.Example.com:8443");
    assert_slice_equal(url.user, "me");
    assert_slice_equal(url.target, "/v1/a?b=c");
    assert_slice_equal(url.path, "/v1/a");
    assert_slice_equal(url.query, "?b=c");

    SCOPED_BUFFER(text);
    url_decode(url.password, &text);
    assert_slice_equal(buffer_slice(&text), "p@ss@word");
    buffer_clear(&text);
    url_append_public(&url, &text);
    assert_slice_equal(buffer_slice(&text), "https://API.Example.com:8443/v1/a");
}

TEST(missing_parts_take_their_defaults) {
    static const struct {
        const char *text, *host;
        uint16_t port;
        bool tls;
    } CASES[] = {
        {"http://a", "a", 80, false},
        {"https://[::1]", "::1", 443, true},
        {"redis://:secret@10.0.0.5", "10.0.0.5", 6379, false},
        {"rediss://[2001:DB8::1]:7000/", "2001:db8::1", 7000, true},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        struct url url;
        assert_null(url_parse(slice_of(CASES[i].text), &url));
        assert_string_equal(url.host, CASES[i].host);
        assert_int_equal(url.port, CASES[i].port);
        assert_int_equal(url_uses_tls(&url), CASES[i].tls);
        assert_slice_equal(url.target, "/");
    }
}

TEST(an_ambiguous_url_is_refused) {
    static const char *const BAD[] = {
        "",
        "api.z.ai/v1",
        "ftp://a",
        "https://",
        "https:///v1",
        "https://a:",
        "https://a:0",
        "https://a:65536",
        "https://a:8x",
        "https://::1",
        "https://[::1",
        "https://[::1]x",
        "https://[nonsense]",
        "https://a b",
        "https://a/\r\nx: y",
        "https://a\\@b",
        "https://a#@b",
        "https://a/%zz",
        "https://a..b",
        "https://127.1",
        "https://0x7f000001",
        "https://2130706433",
        "https://a?b",
        "https://{resource}.a",
        "https://b\xc3\xa4r",
    };
    for (size_t i = 0; i < COUNT_OF(BAD); i++) {
        struct url url;
        if (!url_parse(slice_of(BAD[i]), &url))
            fail_msg("accepted %s", BAD[i]);
    }
}

TEST(listen_addresses_have_short_forms) {
    static const char *const CASES[][2] = {
        {"127.0.0.1:0", "127.0.0.1:0"},
        {"9000", "127.0.0.1:9000"},
        {"localhost:1", "127.0.0.1:1"},
        {":9000", "0.0.0.0:9000"},
        {"[::]:9000", "[::]:9000"},
        {"0.0.0.0", NULL},
        {"[::1]", NULL},
        {"::1:80", NULL},
        {"example.com:80", NULL},
        {"http://127.0.0.1:80", NULL},
        {"70000", NULL},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        struct listen_address address;
        const char *fault = listen_address_parse(slice_of(CASES[i][0]), &address);
        assert_int_equal(fault == NULL, CASES[i][1] != NULL);
        SCOPED_BUFFER(text);
        url_append_host_port(address.host, address.port, &text);
        if (!fault)
            assert_slice_equal(buffer_slice(&text), CASES[i][1]);
    }
}

TEST(only_true_loopback_names_are_loopback) {
    static const char *const YES[] = {"LocalHost:8470", "127.9.9.9", "[::1]:1",
                                      "[::ffff:127.0.0.1]"};
    static const char *const NO[] = {"",
                                     "0.0.0.0",
                                     "[::]",
                                     "localhost.example.com",
                                     "127.0.0.1.example.com",
                                     "127.0.0.1@example.com",
                                     "localhost:x",
                                     "128.0.0.1"};
    for (size_t i = 0; i < COUNT_OF(YES); i++)
        assert_true(authority_is_loopback(slice_of(YES[i])));
    for (size_t i = 0; i < COUNT_OF(NO); i++)
        assert_false(authority_is_loopback(slice_of(NO[i])));
    assert_false(authority_is_loopback(SLICE("localhost\0.example.com")));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_url_gives_each_part),
        cmocka_unit_test(missing_parts_take_their_defaults),
        cmocka_unit_test(an_ambiguous_url_is_refused),
        cmocka_unit_test(listen_addresses_have_short_forms),
        cmocka_unit_test(only_true_loopback_names_are_loopback),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
