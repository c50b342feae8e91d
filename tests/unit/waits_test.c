// Stated waits and rate-limit headers.
#include "unit.h"

#include "replies.h"

#define SAYS(words) "{\"error\":{\"message\":\"" words "\"}}"

TEST(a_value_is_read_in_any_form) {
    static const struct {
        const char *value;
        int64_t wait_ms;
    } cases[] = {
        {"17", 17000},
        {" 1.5 ", 1500},
        {"0", 0},
        {"120ms", 120},
        {"6m0s", 360000},
        {"1d2h", 93600000},
        {"2 Minutes 5 seconds", 125000},
        {"1 days 2 hours 3 milliseconds", 93600003},
        {"1793613660", 60000},
        {"1793613660000", 60000},
        {"Mon, 02 Nov 2026 10:00:30 GMT", 30000},
        {"Monday, 02-Nov-26 10:00:30 GMT", 30000},
        {"Mon Nov  2 10:00:30 2026", 30000},
        {"2026-11-02T10:00:01Z", 1000},
        {"2026-11-02T10:00:01.25Z", 1250},
        {"2026-11-02T10:00:01.25+00:00", 1250},
        {"2026-11-02T18:00:02+08:00", 2000},
        {"999999999", LONGEST_WAIT_MS},
        {"99999999999999999999999999999999", LONGEST_WAIT_MS},
        {"99999999999999999999h", LONGEST_WAIT_MS},
        {"", UNSTATED},
        {"-5", UNSTATED},
        {"NaN", UNSTATED},
        {"1e9", UNSTATED},
        {"5 parsecs", UNSTATED},
        {"5s or so", UNSTATED},
        {"5 sabbaths", UNSTATED},
        {"999999999999", LONGEST_WAIT_MS},
        {"1793613599999", UNSTATED},
        {"1000000000", UNSTATED},
        {"1000000000000", UNSTATED},
        {"Mon, 02 Nov 2026 09:59:59 GMT", UNSTATED},
        {"2026-11-02T10:00:01", UNSTATED},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (wait_from_value(slice_of(cases[i].value), REPLY_TIME_MS) != cases[i].wait_ms)
            fail_msg("\"%s\"", cases[i].value);
}

TEST(the_most_exact_statement_wins) {
    static const struct {
        int64_t wait_ms;
        int status;
        const char *headers, *body;
    } cases[] = {
        {250, 429, "retry-after: 9\nretry-after-ms: 250"},
        {9000, 429, "retry-after: 9\nretry-after-ms: 5x"},
        {9000, 503, "retry-after: 9", SAYS("Try again in 2s")},
        {9000, 200, "retry-after: 9", SAYS("Busy")},
        {1000, 429, "retry-after: 0"},
        {2000, 429, "retry-after: -1", SAYS("Try again in 2s")},
        {3000, 429, "", "{\"retry_after\":3,\"retryDelay\":\"4s\",\"detail\":\"retry in 2s\"}"},
        {4000, 429, "", "{\"error\":{\"metadata\":{\"headers\":{\"retry-after\":\"4\"}}}}"},
        {9000, 429, "", "{\"metadata\":{\"headers\":{\"X-RateLimit-Reset\":\"1793613609000\"}}}"},
        {2000, 429, "x-ratelimit-reset: 50", SAYS("Please retry after 2 seconds.")},
        {2500, 429, "", SAYS("Please retry in 2.5s.")},
        {60000, 429, "", SAYS("Please wait 1 minute.")},
        {60000, 429, "", SAYS("It will reset in 1 min")},
        {60000, 429, "", SAYS("Resets in 60 secs")},
        {60000, 429, "", SAYS("It will reset at 2026-11-02T10:01:00Z")},
        {60000, 429, "", SAYS("Resets at 2026-11-02T10:01:00Z")},
        {UNSTATED, 429, "", SAYS("Try again in a while; 30s have passed")},
        {UNSTATED, 429, "", SAYS("Since 2026-11-02 20:30:00")},
        {UNSTATED, 429, "", "{\"code\":\"1302\",\"message\":\"2026-11-02 20:30:00\"}"},
        {60000, 429, "", "{\"code\":\"1308\",\"message\":\"5 小时 2026-11-02 18:01:00 重置\"}"},
        {UNSTATED, 429, "", "{\"code\":\"1308\",\"message\":\"2026-11-02 17:59:00\"}"},
        {UNSTATED, 401, "retry-after: 9"},
        {UNSTATED, 404, "retry-after: 9"},
        // Only an allowance that is used up says how long to wait.
        {50000, 429, "x-ratelimit-reset: 50"},
        {7000, 429,
         "x-ratelimit-remaining-requests: 1\nx-ratelimit-reset-requests: 1h\n"
         "x-ratelimit-remaining-tokens: 0\nx-ratelimit-reset-tokens: 7s"},
        {UNSTATED, 503, "x-ratelimit-reset: 50"},
        // A short bucket's reset says nothing about a quota.
        {UNSTATED, 402, "x-ratelimit-reset: 240"},
        {240001, 402, "x-ratelimit-reset: 240.001"},
        {UNSTATED, 503, "x-ratelimit-reset: 1h"},
        // Moments count from the provider's clock.
        {7000, 429,
         "date: Mon, 02 Nov 2026 09:59:58 GMT\nretry-after: Mon, 02 Nov 2026 10:00:05 GMT"},
        {5000, 429, "date: Sun, 01 Nov 2026 10:00:00 GMT\nx-ratelimit-reset: 2026-11-01T10:00:05Z"},
        {5000, 429,
         "date: Sun, 01 Nov 2026 10:00:00 GMT\nretry-after: Sun, 01 Nov 2026 10:00:05 GMT"},
        {5000, 429,
         "date: Mon, 02 Nov 2026 09:59:59 GMT\nretry-after: Mon, 02 Nov 2026 10:00:05 GMT"},
    };
    SCOPED(played_free) struct played played = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        play_reply(&played, (struct test_reply){.status = cases[i].status,
                                                .headers = cases[i].headers,
                                                .body = cases[i].body});
        if (played.reply.verdict.wait_ms != cases[i].wait_ms)
            fail_msg("case %zu: %lld", i, (long long)played.reply.verdict.wait_ms);
    }
}

static void assert_allowance(struct allowance actual, struct allowance expected) {
    assert_memory_equal(&actual, &expected, sizeof actual);
}

TEST(rate_limits_give_the_tightest_window) {
    struct rate_limits limits =
        rate_limits_read(headers_of("x-ratelimit-limit-requests-day: 500\n"
                                    "x-ratelimit-remaining-requests-day: 499\n"
                                    "x-ratelimit-reset-requests-day: 33.5\n"
                                    "anthropic-ratelimit-input-tokens-remaining: 7\n"
                                    "anthropic-ratelimit-input-tokens-reset: 2026-11-02T10:01:00Z\n"
                                    "anthropic-ratelimit-output-tokens-remaining: 8\n"
                                    "anthropic-ratelimit-tokens-remaining: 7\n"
                                    "anthropic-ratelimit-unified-status: allowed\n"
                                    "x-ratelimit-limit-project-tokens: 9"),
                         REPLY_TIME_MS);
    assert_allowance(limits.requests, (struct allowance){500, 499, 33500});
    assert_allowance(limits.tokens, (struct allowance){UNSTATED, 7, 60000});

    limits = rate_limits_read(headers_of("ratelimit-limit: 5\nratelimit-remaining: -1"), 0);
    assert_allowance(limits.requests, (struct allowance){5, UNSTATED, UNSTATED});
    assert_allowance(limits.tokens, (struct allowance){UNSTATED, UNSTATED, UNSTATED});
}

TEST(of_two_windows_the_emptier_counts_in_either_order) {
    static const char *const orders[] = {
        "ratelimit-remaining-m: 1\nratelimit-remaining-d: 2\nratelimit-reset-d: 9",
        "ratelimit-remaining-d: 2\nratelimit-reset-d: 9\nratelimit-remaining-m: 1",
    };
    for (size_t i = 0; i < COUNT_OF(orders); i++)
        assert_allowance(rate_limits_read(headers_of(orders[i]), 0).requests,
                         (struct allowance){UNSTATED, 1, UNSTATED});
}

TEST(eight_windows_are_read_and_other_headers_take_no_place) {
    SCOPED_BUFFER(lines);
    buffer_printf(&lines, "ratelimit-policy: 1\nserver: a\n");
    for (int window = 1; window <= 10; window++)
        buffer_printf(&lines, "ratelimit-remaining-w%d: %d\n", window, 100 - window);
    buffer_append(&lines, (slice){"", 1});
    assert_allowance(rate_limits_read(headers_of(lines.data), 0).requests,
                     (struct allowance){UNSTATED, 92, UNSTATED});
}

TEST(a_count_must_fit) {
    struct headers headers = headers_of("ratelimit-limit: 9223372036854775807\n"
                                        "ratelimit-remaining: 9223372036854775808");
    assert_allowance(rate_limits_read(headers, 0).requests,
                     (struct allowance){INT64_MAX, UNSTATED, UNSTATED});
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_value_is_read_in_any_form),
        cmocka_unit_test(the_most_exact_statement_wins),
        cmocka_unit_test(rate_limits_give_the_tightest_window),
        cmocka_unit_test(of_two_windows_the_emptier_counts_in_either_order),
        cmocka_unit_test(eight_windows_are_read_and_other_headers_take_no_place),
        cmocka_unit_test(a_count_must_fit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
