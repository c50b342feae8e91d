#include "unit.h"
#include "wire.h"

#include "net/header_lines.h"
#include "net/server.h"

#include <sys/resource.h>
#include <unistd.h>

// The server under test echoes bodies, but refuses /early at its head and leaves /hold to the test.
static struct {
    uv_loop_t loop;
    struct budget budget;
    struct http_server *server;
    struct wire caller;
    struct http_exchange *held;
    int gone;
    int drained;
    int quiet;
} rig;

static void on_gone(struct http_exchange *exchange) {
    http_reply(exchange, 200, SLICE(""), SLICE("too late"));
    rig.gone++;
}

static void on_drained(struct http_exchange *exchange) {
    assert_false(http_stream_is_congested(exchange));
    rig.drained++;
}

static void on_quiet(void *context) {
    assert_ptr_equal(context, &rig);
    rig.quiet++;
}

static void on_head(void *context, struct http_exchange *exchange) {
    (void)context;
    exchange->on_gone = on_gone;
    exchange->on_drained = on_drained;
    if (slice_equals(exchange->path, SLICE("/early")))
        http_reply(exchange, 401, SLICE(""), SLICE("no"));
}

static void on_request(void *context, struct http_exchange *exchange) {
    (void)context;
    if (slice_equals(exchange->path, SLICE("/hold")))
        rig.held = exchange;
    else
        http_reply(exchange, 200, SLICE(""), exchange->body);
}

static void start(struct http_server_limits limits) {
    memset(&rig, 0, sizeof rig);
    uv_loop_init(&rig.loop);
    rig.budget.limit = 40 * MIB;
    struct sockaddr_in address;
    uv_ip4_addr("127.0.0.1", 0, &address);
    SCOPED_BUFFER(error);
    struct http_server_options options = {
        (struct sockaddr *)&address, limits, &rig.budget, &rig, on_head, on_request};
    rig.server = http_server_new(&rig.loop, &options, &error);
    assert_non_null(rig.server);
    rig.caller = wire_connect(&rig.loop, http_server_port(rig.server));
}

static int stop(void **state) {
    (void)state;
    http_server_free(rig.server);
    wire_close_loop(&rig.loop);
    wire_close(&rig.caller);
    return rig.budget.used != 0;
}

#define START(...) start((struct http_server_limits){__VA_ARGS__})
#define SAY(text) wire_say(&rig.caller, text)
#define EXPECT(text) wire_expect(&rig.caller, SLICE(text))
#define OK(length) "HTTP/1.1 200 OK\r\ncontent-length: " #length "\r\n\r\n"
#define CHUNKED "POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n"

static void reconnect(void) {
    wire_close(&rig.caller);
    rig.caller = wire_connect(&rig.loop, http_server_port(rig.server));
}

static struct http_exchange *hold(const char *request) {
    rig.held = NULL;
    SAY(request ? request : "GET /hold HTTP/1.1\r\n\r\n");
    TURN_UNTIL(&rig.loop, rig.held);
    return rig.held;
}

static void expect_refusal(const char *status, const char *reason) {
    EXPECT("HTTP/1.1 ");
    wire_expect(&rig.caller, slice_of(status));
    wire_await(&rig.caller, "connection: close");
    wire_await(&rig.caller, reason);
    reconnect();
}

TEST(a_request_shows_its_parts) {
    START(0);
    struct http_exchange *exchange = hold(
        "PUT /hold?a=b?c HTTP/1.1\r\nX-Name:  Value \r\nEmpty:\r\nContent-Length: 2\r\n\r\nhi");
    assert_slice_equal(exchange->method, "PUT");
    assert_slice_equal(exchange->query, "a=b?c");
    assert_int_equal(exchange->headers.count, 3);
    assert_slice_equal(headers_find(exchange->headers, SLICE("x-name")), "Value");
    assert_non_null(headers_find(exchange->headers, SLICE("empty")).data);
    assert_slice_equal(exchange->body, "hi");
    assert_int_equal(rig.budget.used, 2);
    http_exchange_release_request(exchange);
    assert_int_equal(rig.budget.used, 0);
}

TEST(pipelined_requests_may_be_split_anywhere) {
    START(0);
    slice all = SLICE("POST / HTTP/1.1\r\nContent-Length: 3\r\n\r\none\r\n" CHUNKED
                      "1\r\nt\r\n2;x=y\r\nwo\r\n0\r\nTrailer: 1\r\n\r\n"
                      "GET /early HTTP/1.1\r\n\r\nHEAD /early HTTP/1.1\r\n\r\n"
                      "GET / HTTP/1.1\r\nConnection: upgrade\r\nUpgrade: h2c\r\n\r\n");
    for (size_t cut = 1; cut < all.size; cut++) {
        wire_send(&rig.caller, slice_take(all, cut));
        uv_run(&rig.loop, UV_RUN_NOWAIT);
        wire_send(&rig.caller, slice_skip(all, cut));
        EXPECT(OK(3) "one" OK(3) "two");
        EXPECT("HTTP/1.1 401 Unauthorized\r\ncontent-length: 2\r\n\r\nno");
        EXPECT("HTTP/1.1 401 Unauthorized\r\ncontent-length: 2\r\n\r\n" OK(0));
    }
}

TEST(the_largest_body_arrives_whole_in_either_framing) {
    START(0);
    SCOPED(buffer_free) struct buffer body = wire_noise(32 * MIB);
    SAY("POST / HTTP/1.1\r\nExpect: 100-Continue\r\nContent-Length: 33554432\r\n\r\n");
    EXPECT("HTTP/1.1 100 Continue\r\n\r\n");
    wire_send(&rig.caller, buffer_slice(&body));
    EXPECT(OK(33554432));
    wire_expect(&rig.caller, buffer_slice(&body));
    SAY(CHUNKED "2000000\r\n");
    wire_send(&rig.caller, buffer_slice(&body));
    SAY("\r\n0\r\n\r\n");
    EXPECT(OK(33554432));
    wire_expect(&rig.caller, buffer_slice(&body));
}

TEST(ambiguous_framing_is_refused) {
    static const char *const requests[] = {
        "POST / HTTP/1.1\r\nContent-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
        "POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\nContent-Length: 5\r\n\r\n0\r\n\r\n",
        "POST / HTTP/1.1\r\nContent-Length: 1\r\nContent-Length: 1\r\n\r\nx",
        "POST / HTTP/1.1\r\nContent-Length: +1\r\n\r\nx",
        "POST / HTTP/1.1\r\nContent-Length : 1\r\n\r\nx",
        "POST / HTTP/1.1\r\nTransfer-Encoding: gzip, chunked\r\n\r\n0\r\n\r\n",
        "POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\nTransfer-Encoding: x\r\n\r\n0\r\n\r\n",
        "POST / HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
        "GET / HTTP/1.1\r\nA: b\r\n c\r\n\r\n",
        "GET / HTTP/1.1\r\nA:\r\n\tc\r\n\r\n",
        "GET / HTTP/1.1\r\nA: b\rC: d\r\n\r\n",
        "GET / HTTP/1.1\r\nA:\rxC: d\r\n\r\n",
        "GET / HTTP/1.1\nA: b\n\n",
        "GET / HTTP/1.1\r\nHost: a\r\nHost: b\r\n\r\n",
        "GET /\r\n\r\n",
        "\x16\x03\x01",
        (CHUNKED "g\r\n"),
        (CHUNKED "1\r\nxyz0\r\n\r\n"),
        (CHUNKED "1\nx\r\n0\r\n\r\n"),
        (CHUNKED "fffffffffffffffff\r\n"),
    };
    START(0);
    for (size_t i = 0; i < COUNT_OF(requests); i++) {
        SAY(requests[i]);
        expect_refusal("400", "Malformed HTTP: ");
    }
}

TEST(limits_refuse_before_the_rest_arrives) {
    START(.head_bytes = 64, .headers = 2, .body_bytes = 10, .connections = 100);
    SAY("GET / HTTP/1.1\r\nA: 0123456789012345678901234567890123456789012345678901234567890");
    expect_refusal("431", "64 bytes");
    SAY("GET / HTTP/1.1\r\nA: 1\r\nB: 2\r\nC: 3\r\n\r\n");
    expect_refusal("431", "too many headers");
    SAY("POST / HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 11\r\n\r\n");
    expect_refusal("413", "10 bytes");
    SAY(CHUNKED "6\r\n123456\r\n5\r\n12345");
    expect_refusal("413", "10 bytes");
    rig.budget.limit = 9;
    SAY("POST / HTTP/1.1\r\nContent-Length: 10\r\n\r\n");
    expect_refusal("503", "memory");
    assert_int_equal(rig.gone, 0);
}

TEST(a_caller_that_sends_its_whole_body_first_still_gets_an_early_reply) {
    START(0);
    rig.budget.limit = 0;
    SCOPED(buffer_free) struct buffer body = wire_noise(8 * MIB);
    SAY("POST /early HTTP/1.1\r\nContent-Length: 8388608\r\n\r\n");
    wire_send(&rig.caller, buffer_slice(&body));
    expect_refusal("401", "no");
}

TEST(slow_callers_time_out) {
    START(.head_ms = 20, .body_ms = 20, .idle_ms = 300);
    SAY("GET / HT");
    expect_refusal("408", "head");
    SAY("POST / HTTP/1.1\r\nContent-Length: 2\r\n\r\nx");
    expect_refusal("408", "body");
    wire_expect_end(&rig.caller);
}

TEST(a_stream_is_chunked_and_an_aborted_one_has_no_end) {
    START(0);
    struct http_exchange *exchange = hold(NULL);
    http_stream_begin(exchange, 200, SLICE("a: b\r\n"));
    http_stream_write(exchange, (slice[]){SLICE("0123456789"), SLICE("abcdefg")}, 2);
    http_stream_write(exchange, &SLICE(""), 1);
    http_stream_end(exchange, &SLICE("z"), 1);
    EXPECT("HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\na: b\r\n\r\n"
           "11\r\n0123456789abcdefg\r\n1\r\nz\r\n0\r\n\r\n");
    http_stream_begin(hold(NULL), 200, SLICE(""));
    http_stream_write(rig.held, &SLICE("x"), 1);
    http_exchange_abort(rig.held);
    wire_await(&rig.caller, "1\r\nx\r\n");
    wire_expect_end(&rig.caller);
}

TEST(http_1_0_gets_no_chunks) {
    START(0);
    SAY("GET / HTTP/1.0\r\nConnection: keep-alive\r\n\r\n");
    EXPECT("HTTP/1.1 200 OK\r\nconnection: keep-alive\r\ncontent-length: 0\r\n\r\n");
    http_stream_begin(hold("GET /hold HTTP/1.0\r\n\r\n"), 200, SLICE(""));
    http_stream_end(rig.held, &SLICE("all"), 1);
    EXPECT("HTTP/1.1 200 OK\r\nconnection: close\r\n\r\nall");
    wire_expect_end(&rig.caller);
}

static void congest(void) {
    struct buffer data = wire_noise(16 * MIB);
    http_stream_begin(hold(NULL), 200, SLICE(""));
    http_stream_write_buffer(rig.held, &data);
    assert_null(data.data);
    assert_true(http_stream_is_congested(rig.held) && rig.budget.used >= 16 * MIB);
}

TEST(a_congested_stream_drains_in_order) {
    START(0);
    congest();
    http_stream_write(rig.held, &SLICE("next"), 1);
    SCOPED(buffer_free) struct buffer data = wire_noise(16 * MIB);
    wire_await(&rig.caller, "\r\n\r\n1000000\r\n");
    wire_expect(&rig.caller, buffer_slice(&data));
    EXPECT("\r\n4\r\nnext\r\n");
    assert_int_equal(rig.drained, 1);
}

TEST(a_caller_that_stops_reading_is_dropped) {
    START(.send_ms = 20);
    congest();
    TURN_UNTIL(&rig.loop, rig.gone == 1);
    assert_int_equal(rig.budget.used, 0);
}

TEST(each_way_of_leaving_is_told_once) {
    START(.head_bytes = 64);
    hold(NULL);
    reconnect();
    SAY("POST / HTTP/1.1\r\nContent-Length: 2\r\n\r\nx");
    reconnect();
    hold("GET /hold HTTP/1.1\r\n\r\nGET /more/than/the/server/will/read/ahead/of/its/reply/to/the/"
         "first/request HTTP/1.1\r\n\r\n");
    reconnect();
    TURN_UNTIL(&rig.loop, rig.gone == 3);
    hold(NULL);
    http_server_free(rig.server);
    rig.server = NULL;
    assert_int_equal(rig.gone, 3);
    uv_run(&rig.loop, UV_RUN_DEFAULT);
    assert_int_equal(rig.gone, 4);
}

TEST(a_drain_waits_for_open_exchanges) {
    START(0);
    struct wire idle = wire_connect(&rig.loop, http_server_port(rig.server));
    hold(NULL);
    http_server_drain(rig.server, on_quiet);
    wire_expect_end(&idle);
    wire_close(&idle);
    assert_int_equal(rig.quiet, 0);
    http_reply(rig.held, 200, SLICE(""), SLICE(""));
    wire_await(&rig.caller, "connection: close");
    TURN_UNTIL(&rig.loop, rig.quiet == 1);
}

TEST(a_connection_too_many_is_told_so) {
    START(.connections = 1);
    hold(NULL);
    struct wire second = wire_connect(&rig.loop, http_server_port(rig.server));
    wire_say(&second, "GET / HTTP/1.1\r\n\r\n");
    wire_await(&second, "too many connections");
    wire_close(&second);
}

TEST(without_descriptors_callers_are_refused_and_later_served) {
    START(0);
    hold(NULL);
    struct wire others[3];
    for (size_t i = 0; i < COUNT_OF(others); i++)
        others[i] = wire_connect(&rig.loop, http_server_port(rig.server));
    struct rlimit usual;
    getrlimit(RLIMIT_NOFILE, &usual);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){(rlim_t)others[2].socket + 1, usual.rlim_max});
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        wire_say(&others[i], "GET / HTTP/1.1\r\n\r\n");
        wire_await(&others[i], "too many connections");
        shutdown(others[i].socket, SHUT_WR);
    }
    setrlimit(RLIMIT_NOFILE, &usual);
    for (size_t i = 0; i < COUNT_OF(others); i++)
        wire_close(&others[i]);
    reconnect();
    SAY("GET / HTTP/1.1\r\n\r\n");
    EXPECT(OK(0));
}

TEST(a_taken_port_is_named) {
    START(0);
    struct sockaddr_in address;
    uv_ip4_addr("127.0.0.1", http_server_port(rig.server), &address);
    SCOPED_BUFFER(error);
    struct http_server_options options = {(struct sockaddr *)&address};
    assert_null(http_server_new(&rig.loop, &options, &error));
    char expected[100];
    snprintf(expected, sizeof expected, "cannot listen on %s: address already in use",
             http_server_address(rig.server));
    assert_slice_equal(buffer_slice(&error), expected);
}

TEST(no_value_can_add_a_header) {
    SCOPED_BUFFER(lines);
    header_append(&lines, SLICE("a:\r\nb"), SLICE("c\r\nd: e\0\x7f"));
    header_append_u64(&lines, SLICE("n"), 42);
    assert_slice_equal(buffer_slice(&lines), "a___b: c  d: e  \r\nn: 42\r\n");
}

#define SERVED(test) cmocka_unit_test_teardown(test, stop)

int main(void) {
    const struct CMUnitTest tests[] = {
        SERVED(a_request_shows_its_parts),
        SERVED(pipelined_requests_may_be_split_anywhere),
        SERVED(the_largest_body_arrives_whole_in_either_framing),
        SERVED(ambiguous_framing_is_refused),
        SERVED(limits_refuse_before_the_rest_arrives),
        SERVED(a_caller_that_sends_its_whole_body_first_still_gets_an_early_reply),
        SERVED(slow_callers_time_out),
        SERVED(a_stream_is_chunked_and_an_aborted_one_has_no_end),
        SERVED(http_1_0_gets_no_chunks),
        SERVED(a_congested_stream_drains_in_order),
        SERVED(a_caller_that_stops_reading_is_dropped),
        SERVED(each_way_of_leaving_is_told_once),
        SERVED(a_drain_waits_for_open_exchanges),
        SERVED(a_connection_too_many_is_told_so),
        SERVED(without_descriptors_callers_are_refused_and_later_served),
        SERVED(a_taken_port_is_named),
        cmocka_unit_test(no_value_can_add_a_header),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
