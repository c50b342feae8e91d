#include "unit.h"
#include "wire.h"

#include "net/client.h"
#include "net/proxy.h"

#include <openssl/x509v3.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

// What the handler has been told of the latest call.
struct heard {
    int status;
    struct buffer body;
    int pieces;
    bool is_whole;
    struct http_failure failure;
};

static struct {
    uv_loop_t loop;
    struct http_client *client;
    struct http_origin origin;
    int listener;
    struct wire peer;
    SSL_CTX *tls;
    char trusted[32];
    struct http_call *call;
    struct heard heard;
    void (*at_head)(struct http_call *call);
} rig;

static void on_head(void *user, int status, struct headers headers) {
    (void)user, (void)headers;
    rig.heard.status = status;
    if (rig.at_head)
        rig.at_head(rig.call);
}

static void on_data(void *user, slice data, bool is_last) {
    (void)user;
    buffer_append(&rig.heard.body, data);
    rig.heard.pieces++;
    rig.heard.is_whole = is_last;
}

static void on_failure(void *user, struct http_failure failure) {
    (void)user;
    rig.heard.failure = failure;
    http_call_cancel(rig.call);
}

static int start(void **state) {
    (void)state;
    memset(&rig, 0, sizeof rig);
    uv_loop_init(&rig.loop);
    rig.peer.socket = -1;
    rig.origin.host = SLICE("127.0.0.1");
    rig.listener = wire_listen(&rig.origin.port);
    snprintf(rig.trusted, sizeof rig.trusted, "/tmp/keylane-trusted-XXXXXX");
    close(mkstemp(rig.trusted));
    rig.client = http_client_new(&rig.loop, &(struct http_client_options){.trusted = rig.trusted});
    return 0;
}

static int stop(void **state) {
    (void)state;
    http_client_free(rig.client);
    wire_close_loop(&rig.loop);
    wire_close(&rig.peer);
    close(rig.listener);
    SSL_CTX_free(rig.tls);
    buffer_free(&rig.heard.body);
    return unlink(rig.trusted);
}

// Has the peer show a self-signed certificate from now on.
static void certify(const char *names, long valid_seconds, bool is_trusted) {
    EVP_PKEY *key = EVP_EC_gen("P-256");
    X509 *certificate = X509_new();
    X509_set_version(certificate, X509_VERSION_3);
    X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), "O", MBSTRING_ASC,
                               (const unsigned char *)names, -1, -1, 0);
    X509_set_issuer_name(certificate, X509_get_subject_name(certificate));
    X509_gmtime_adj(X509_getm_notBefore(certificate), -7200);
    X509_gmtime_adj(X509_getm_notAfter(certificate), valid_seconds);
    X509_set_pubkey(certificate, key);
    X509_EXTENSION *extension = X509V3_EXT_conf_nid(NULL, NULL, NID_subject_alt_name, names);
    X509_add_ext(certificate, extension, -1);
    X509_sign(certificate, key, EVP_sha256());
    FILE *file = fopen(rig.trusted, "a");
    if (is_trusted)
        PEM_write_X509(file, certificate);
    fclose(file);
    SSL_CTX_free(rig.tls);
    rig.tls = SSL_CTX_new(TLS_server_method());
    assert_true(SSL_CTX_use_cert_and_key(rig.tls, certificate, key, NULL, 1));
    rig.origin.tls = true;
    X509_EXTENSION_free(extension);
    X509_free(certificate);
    EVP_PKEY_free(key);
}

static void post(slice body) {
    static const struct http_call_handler handler = {on_head, on_data, on_failure};
    buffer_free(&rig.heard.body);
    rig.heard = (struct heard){0};
    struct http_request request = {rig.origin,
                                   SLICE("POST"),
                                   SLICE("/v1?a"),
                                   SLICE("key: secret\r\n"),
                                   {slice_take(body, 1), slice_skip(body, 1)}};
    rig.call = http_call_start(rig.client, &request, &handler, NULL);
    assert_non_null(rig.call);
}

static void accept_socket(void) {
    wire_close(&rig.peer);
    rig.peer = wire_accept(&rig.loop, rig.listener);
}

static bool accept_peer(void) {
    accept_socket();
    return !rig.tls || wire_accept_tls(&rig.peer, rig.tls);
}

static void take_call(bool is_fresh) {
    post(SLICE("body"));
    if (is_fresh)
        assert_true(accept_peer());
    wire_await(&rig.peer, "\r\n\r\nbody");
}

static void expect_body(const char *body) {
    TURN_UNTIL(&rig.loop, rig.heard.is_whole || rig.heard.failure.description);
    assert_slice_equal(slice_of(rig.heard.failure.description), "");
    assert_slice_equal(buffer_slice(&rig.heard.body), body);
}

static void expect_failure(enum http_failure_kind kind, const char *description, bool was_sent) {
    TURN_UNTIL(&rig.loop, rig.heard.is_whole || rig.heard.failure.description);
    assert_slice_equal(slice_of(rig.heard.failure.description), description);
    assert_int_equal(rig.heard.failure.kind, kind);
    assert_int_equal(rig.heard.failure.was_sent, was_sent);
}

#define SAY(text) wire_say(&rig.peer, text)
#define CHUNKED "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"

static void answer(void) {
    SAY("HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok");
    expect_body("ok");
}

static void hang_up(void) {
    shutdown(rig.peer.socket, SHUT_RDWR);
}

TEST(one_read_is_one_piece) {
    post(SLICE("body"));
    accept_peer();
    SCOPED_BUFFER(request);
    buffer_printf(&request,
                  "POST /v1?a HTTP/1.1\r\nhost: 127.0.0.1:%u\r\nkey: secret\r\n"
                  "content-length: 4\r\n\r\nbody",
                  rig.origin.port);
    wire_expect(&rig.peer, buffer_slice(&request));
    SAY("HTTP/1.1 103 Early Hints\r\n\r\n" CHUNKED "1\r\na\r\n2\r\nbc\r\n0\r\n\r\n");
    expect_body("abc");
    assert_int_equal(rig.heard.status, 200);
    assert_int_equal(rig.heard.pieces, 1);
}

TEST(a_reply_may_be_split_anywhere_and_its_connection_is_kept) {
    slice reply = SLICE("HTTP/1.1 100 Continue\r\n\r\n" CHUNKED "1\r\na\r\n2\r\nbc\r\n0\r\n\r\n");
    for (size_t cut = 1; cut < reply.size; cut++) {
        take_call(cut == 1);
        wire_send(&rig.peer, slice_take(reply, cut));
        uv_run(&rig.loop, UV_RUN_NOWAIT);
        wire_send(&rig.peer, slice_skip(reply, cut));
        expect_body("abc");
    }
    take_call(false);
    SAY("HTTP/1.1 204 No Content\r\n\r\n");
    expect_body("");
}

TEST(only_a_reply_without_framing_may_end_with_its_connection) {
    take_call(true);
    SAY("HTTP/1.1 200 OK\r\n\r\nall");
    hang_up();
    expect_body("all");
    take_call(true);
    SAY(CHUNKED "1\r\na\r\n");
    hang_up();
    expect_failure(HTTP_FAILURE_CUT, "connection closed", true);
    assert_slice_equal(buffer_slice(&rig.heard.body), "a");
}

TEST(malformed_replies_fail) {
    static const char *const replies[] = {
        "garbage",
        "HTTP/1.1 101 Switching Protocols\r\n\r\n",
        "HTTP/1.1 200 OK\r\nContent-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n",
        "HTTP/1.1 200 OK\r\nA: b\r\n c\r\n\r\n",
        (CHUNKED "zz\r\n"),
    };
    for (size_t i = 0; i < COUNT_OF(replies); i++) {
        take_call(true);
        SAY(replies[i]);
        expect_failure(HTTP_FAILURE_MALFORMED, "reply is not valid HTTP", true);
    }
}

TEST(bytes_after_a_reply_never_reach_the_next_call) {
    take_call(true);
    SAY("HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nokHTTP/1.1 200 OK\r\n\r\n");
    expect_body("ok");
    wire_expect_end(&rig.peer);
    take_call(true);
    answer();
    SAY("HTTP/1.1 408 Request Timeout\r\n\r\n");
    wire_expect_end(&rig.peer);
}

TEST(a_stale_connection_is_replaced_once) {
    take_call(true);
    answer();
    hang_up();
    take_call(true);
    answer();
    hang_up();
    take_call(true);
    hang_up();
    expect_failure(HTTP_FAILURE_CUT, "connection closed", true);
}

TEST(a_refusal_before_the_body_is_read_is_heard) {
    SCOPED(buffer_free) struct buffer body = wire_noise(32 * MIB);
    post(buffer_slice(&body));
    accept_peer();
    wire_await(&rig.peer, "\r\n\r\n");
    SAY("HTTP/1.1 413 Too Large\r\nContent-Length: 2\r\n\r\nno");
    wire_close(&rig.peer);
    rig.peer = (struct wire){.socket = -1};
    expect_body("no");
}

TEST(a_released_body_is_not_touched_again) {
    struct buffer body = wire_noise(32 * MIB);
    rig.at_head = http_call_release;
    post(buffer_slice(&body));
    accept_peer();
    SAY(CHUNKED);
    TURN_UNTIL(&rig.loop, rig.heard.status);
    buffer_free(&body);
    wire_receive(&rig.peer);
    SAY("0\r\n\r\n");
    expect_body("");
    TURN_UNTIL(&rig.loop, wire_receive(&rig.peer) && rig.peer.has_ended);
}

TEST(cancelling_closes_the_connection_at_any_stage) {
    post(SLICE("body"));
    http_call_cancel(rig.call);
    take_call(true);
    http_call_cancel(rig.call);
    wire_expect_end(&rig.peer);
    rig.at_head = http_call_cancel;
    take_call(true);
    SAY(CHUNKED "1\r\na\r\n");
    wire_expect_end(&rig.peer);
    assert_int_equal(rig.heard.pieces, 0);
    post(SLICE("left for the client's end"));
}

TEST(a_paused_call_reads_nothing) {
    certify("IP:127.0.0.1", 3600, true);
    rig.at_head = http_call_pause;
    take_call(true);
    SAY(CHUNKED);
    TURN_UNTIL(&rig.loop, rig.heard.status);
    SAY("1\r\na\r\n0\r\n\r\n");
    uv_run(&rig.loop, UV_RUN_NOWAIT);
    assert_int_equal(rig.heard.pieces, 0);
    http_call_resume(rig.call);
    expect_body("a");
}

TEST(failures_to_connect_are_told_apart) {
    rig.origin.host = SLICE("localhost");
    take_call(true);
    hang_up();
    expect_failure(HTTP_FAILURE_CUT, "connection closed", true);

    struct rlimit usual;
    getrlimit(RLIMIT_NOFILE, &usual);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, usual.rlim_max});
    post(SLICE("body"));
    expect_failure(HTTP_FAILURE_LOCAL, "too many open files", false);
    setrlimit(RLIMIT_NOFILE, &usual);

    shutdown(rig.listener, SHUT_RDWR);
    post(SLICE("body"));
    expect_failure(HTTP_FAILURE_CONNECT, "connection refused", false);

    rig.origin.host = SLICE(""); // fails without asking any resolver
    post(SLICE("body"));
    TURN_UNTIL(&rig.loop, rig.heard.failure.description);
    assert_int_equal(rig.heard.failure.kind, HTTP_FAILURE_DNS);
}

TEST(a_silent_handshake_times_out) {
    certify("IP:127.0.0.1", 3600, true);
    http_client_free(rig.client);
    rig.client = http_client_new(
        &rig.loop, &(struct http_client_options){.connect_ms = 500, .trusted = rig.trusted});
    post(SLICE("body"));
    expect_failure(HTTP_FAILURE_CONNECT, "TLS handshake timed out", false);
}

TEST(tls_carries_large_bodies_and_resumes_sessions) {
    certify("DNS:localhost", 3600, true);
    rig.origin.host = SLICE("localhost");
    SCOPED(buffer_free) struct buffer body = wire_noise(10000001);
    for (int round = 0; round < 3; round++) {
        post(buffer_slice(&body));
        assert_true(accept_peer());
        assert_string_equal(SSL_get_servername(rig.peer.tls, TLSEXT_NAMETYPE_host_name),
                            "localhost");
        assert_int_equal(SSL_session_reused(rig.peer.tls), round > 0);
        wire_await(&rig.peer, "\r\n\r\n");
        wire_expect(&rig.peer, buffer_slice(&body));
        SAY("HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 10000001\r\n\r\n");
        wire_send(&rig.peer, buffer_slice(&body));
        TURN_UNTIL(&rig.loop, rig.heard.is_whole);
        assert_true(slice_equals(buffer_slice(&rig.heard.body), buffer_slice(&body)));
    }
}

static void expect_rejection(const char *description) {
    post(SLICE("body"));
    assert_false(accept_peer());
    expect_failure(HTTP_FAILURE_TLS, description, false);
}

TEST(an_expired_certificate_is_rejected) {
    certify("IP:127.0.0.1", -3600, true);
    expect_rejection("certificate has expired");
}

TEST(a_misnamed_or_unknown_certificate_is_rejected) {
    certify("IP:127.0.0.2,DNS:other.test", 3600, true);
    expect_rejection("certificate is for another host");
    rig.origin.host = SLICE("localhost");
    expect_rejection("certificate is for another host");
    certify("DNS:localhost", 3600, false);
    expect_rejection("certificate is not trusted");
}

TEST(a_proxy_gets_its_password_and_no_key) {
    certify("DNS:provider.test", 3600, true);
    SCOPED_BUFFER(url);
    buffer_printf(&url, "me:p%%40ss@127.0.0.1:%u", rig.origin.port);
    assert_null(http_client_set_proxy(rig.client, buffer_slice(&url), SLICE("")));
    assert_non_null(http_client_set_proxy(rig.client, SLICE("socks5://localhost"), SLICE("")));
    rig.origin = (struct http_origin){true, SLICE("provider.test"), 443};
    slice request = SLICE("CONNECT provider.test:443 HTTP/1.1\r\nhost: provider.test:443\r\n"
                          "proxy-authorization: Basic bWU6cEBzcw==\r\n\r\n");
    post(SLICE("body"));
    accept_socket();
    wire_expect(&rig.peer, request);
    SAY("HTTP/1.1 407 Who\r\n\r\n");
    expect_failure(HTTP_FAILURE_PROXY, "proxy wants valid credentials", false);

    post(SLICE("body"));
    accept_socket();
    wire_expect(&rig.peer, request);
    SAY("HTTP/1.0 200 Connection established\r\n\r\n");
    assert_true(wire_accept_tls(&rig.peer, rig.tls));
    wire_await(&rig.peer, "host: provider.test\r\nkey: secret\r\ncontent-length: 4\r\n\r\nbody");
    answer();
    assert_null(http_client_set_proxy(rig.client, SLICE(""), SLICE("")));
    wire_expect_end(&rig.peer);
}

TEST(the_bypass_list_reads_as_no_proxy_does) {
    static const struct {
        const char *list;
        const char *host;
        bool is_proxied;
    } cases[] = {
        {"", "a.test", true},
        {"*", "a.test", false},
        {"b.test, A.Test", "a.test", false},
        {".a.test", "x.a.test", false},
        {"*.a.test", "x.a.test", false},
        {"a.test", "xa.test", true},
        {",. ,", "a.test", true},
        {"a.test:443", "a.test", false},
        {"a.test:8443", "a.test", true},
        {"10.0.0.0/9", "10.127.0.1", false},
        {"10.0.0.0/9", "10.128.0.1", true},
        {"0.1", "10.0.0.1", true},
        {"fd00::/8", "fd12::1", false},
        {"[fd12::1]:443", "fd12::1", false},
        {"", "localhost", false},
        {"<-loopback>", "127.0.0.1", true},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct proxy proxy;
        assert_null(proxy_parse(SLICE("proxy.test:3128"), slice_of(cases[i].list), &proxy));
        if (proxy_applies(&proxy, cases[i].host, 443) != cases[i].is_proxied)
            fail_msg("%s under \"%s\"", cases[i].host, cases[i].list);
        proxy_free(&proxy);
    }
}

#define RIGGED(test) cmocka_unit_test_setup_teardown(test, start, stop)

int main(void) {
    signal(SIGPIPE, SIG_IGN); // for the peer's own TLS writes
    const struct CMUnitTest tests[] = {
        RIGGED(one_read_is_one_piece),
        RIGGED(a_reply_may_be_split_anywhere_and_its_connection_is_kept),
        RIGGED(only_a_reply_without_framing_may_end_with_its_connection),
        RIGGED(malformed_replies_fail),
        RIGGED(bytes_after_a_reply_never_reach_the_next_call),
        RIGGED(a_stale_connection_is_replaced_once),
        RIGGED(a_refusal_before_the_body_is_read_is_heard),
        RIGGED(a_released_body_is_not_touched_again),
        RIGGED(cancelling_closes_the_connection_at_any_stage),
        RIGGED(a_paused_call_reads_nothing),
        RIGGED(failures_to_connect_are_told_apart),
        RIGGED(a_silent_handshake_times_out),
        RIGGED(tls_carries_large_bodies_and_resumes_sessions),
        RIGGED(an_expired_certificate_is_rejected),
        RIGGED(a_misnamed_or_unknown_certificate_is_rejected),
        RIGGED(a_proxy_gets_its_password_and_no_key),
        cmocka_unit_test(the_bypass_list_reads_as_no_proxy_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
