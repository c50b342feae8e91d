// An HTTP/1.1 client on a libuv loop: a keep-alive pool for each origin, TLS, DNS and a CONNECT
// proxy. It follows no redirect, decompresses nothing, and times only connecting.
//
// Rules, which the server shares:
// - No callback fires from inside a call that the user made.
// - Every function may be called from any callback, for any call, on the loop's thread.
//
// A call *ends* when `on_failure` or the last `on_data` returns, or when the user cancels it.
// Then it has no more callbacks and may not be touched. Inside its last callback, cancelling it is
// allowed and changes nothing.
#pragma once

#include "base/headers.h"

#include <uv.h>

struct http_client;
struct http_call;

// Where a call goes. The client keeps connections, addresses and a TLS session for each origin
// that it has called lately.
struct http_origin {
    bool tls;
    slice host; // a name or an address; IPv6 without brackets
    uint16_t port;
};

#define HTTP_BODY_MAX_PARTS 4

struct http_request {
    struct http_origin origin;
    slice method;
    slice target; // path and query
    slice lines;  // see header_lines.h; without host and content-length, which the client writes
    // Lent, not copied, until the call ends or http_call_release. Unused parts are empty.
    slice body[HTTP_BODY_MAX_PARTS];
};

enum http_failure_kind {
    HTTP_FAILURE_DNS,
    HTTP_FAILURE_CONNECT,
    HTTP_FAILURE_TLS, // the handshake or the certificate
    HTTP_FAILURE_PROXY,
    HTTP_FAILURE_CUT, // closed before the reply's end
    HTTP_FAILURE_MALFORMED,
    HTTP_FAILURE_LOCAL, // we lack descriptors or memory: no fault of the origin
};

struct http_failure {
    enum http_failure_kind kind;
    const char *description; // a short constant, as "connection refused"
    bool was_sent;           // the origin may have received the whole request
};

struct http_call_handler {
    // The final head; 1xx are skipped. The headers last until the call ends or http_call_release.
    void (*on_head)(void *user, int status, struct headers headers);
    // Once for each read of the socket, de-chunked, and valid until it returns. `data` is empty
    // only when `is_last`. A reply without a body gets one such callback too.
    void (*on_data)(void *user, slice data, bool is_last);
    void (*on_failure)(void *user, struct http_failure failure);
};

// A zero takes the default.
struct http_client_options {
    uint32_t connect_ms; // 10 s for DNS, TCP, the proxy and TLS together
    uint32_t idle_ms;    // 50 s in the pool
    const char *trusted; // a PEM file; by default the system's store, or SSL_CERT_FILE
};

// `options` may be NULL. Returns NULL when memory is out. The trust store loads off the loop, when
// it is first needed.
MUST_CHECK struct http_client *http_client_new(uv_loop_t *loop,
                                               const struct http_client_options *options);

// Sends new TLS connections through the proxy at `url` (http://user:password@host:port; empty for
// none), but for the hosts in `bypass`, a list as NO_PROXY has it. Loopback is bypassed too, unless
// the list holds "<-loopback>". Returns NULL, or a constant that says what is wrong, and then
// changes nothing.
MUST_CHECK const char *http_client_set_proxy(struct http_client *client, slice url, slice bypass);

// Cancels all calls, with no callback. The loop must run before it is closed. Takes NULL.
void http_client_free(struct http_client *client);

// Copies all of `request` but its body; `handler` must outlast the call. Returns NULL when memory
// is out. No byte goes to a TLS origin before its certificate is verified. When a kept connection
// turns out to be closed, the call moves to a fresh one unseen.
MUST_CHECK struct http_call *http_call_start(struct http_client *client,
                                             const struct http_request *request,
                                             const struct http_call_handler *handler, void *user);

// After `on_head`: takes back the lent body and frees the reply's headers, which a long stream no
// longer needs. If the origin answered before it had the whole body, the rest is never sent.
void http_call_release(struct http_call *call);

// After `on_head`: stops and restarts reading, for back-pressure. Repeating either is harmless.
// Bytes that were already read may still bring one `on_data`, or a failure.
void http_call_pause(struct http_call *call);
void http_call_resume(struct http_call *call);

// Ends the call and closes its connection at once, so that the origin stops working.
void http_call_cancel(struct http_call *call);
