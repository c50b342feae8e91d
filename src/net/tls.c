#include "net/tls.h"

#include "config/url.h"
#include "net/parts.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/x509v3.h>

#define RECORD_BYTES REACTOR_GATHER_BYTES
// Large enough to make the system call cheap, and small enough to stay in the processor's cache.
#define BATCH_BYTES (16 * RECORD_BYTES)

static int read_socket(BIO *bio, char *into, size_t room, size_t *size) {
    struct channel *channel = BIO_get_data(bio);
    // After a short read the next would only say "try again"; the loop says when to.
    *size = channel->is_read_dry ? 0 : channel_read(channel, into, room);
    if (*size == 0)
        BIO_set_retry_read(bio); // also at the end of input, which our callers see for themselves
    return *size > 0;
}

static int collect_ciphertext(BIO *bio, const char *bytes, size_t size, size_t *taken) {
    struct channel *channel = BIO_get_data(bio);
    buffer_append(&channel->reactor->ciphertext, (slice){bytes, size});
    *taken = size;
    return 1;
}

static long control(BIO *bio, int command, long number, void *pointer) {
    (void)bio, (void)number, (void)pointer;
    return command == BIO_CTRL_FLUSH;
}

static BIO_METHOD *channel_method;

static void make_channel_method(void) {
    channel_method = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "channel");
    if (!channel_method)
        return;
    BIO_meth_set_read_ex(channel_method, read_socket);
    BIO_meth_set_write_ex(channel_method, collect_ciphertext);
    BIO_meth_set_ctrl(channel_method, control);
}

// OpenSSL's queue of errors belongs to the thread, so none may be left for the next connection.
static void take_errors(struct channel *channel) {
    for (unsigned long error; (error = ERR_get_error()) != 0;)
        if (ERR_GET_REASON(error) == ERR_R_MALLOC_FAILURE)
            channel->lacks_memory = true;
}

static void send_ciphertext(struct channel *channel) {
    struct buffer *ciphertext = &channel->reactor->ciphertext;
    slice bytes = buffer_slice(ciphertext);
    if (ciphertext->failed)
        channel_starve(channel);
    else if (bytes.size)
        channel_send(channel, &bytes, 1, NULL);
    buffer_clear(ciphertext);
}

// Keeps a copy, since OpenSSL spoils a session once it has been resumed or its connection is cut.
// The copies share their certificates, which are most of an open connection's memory.
static int keep_session(SSL *tls, SSL_SESSION *session) {
    SSL_SESSION **kept = SSL_get_app_data(tls);
    SSL_SESSION_free(*kept);
    *kept = SSL_SESSION_dup(session);
    struct channel *channel = BIO_get_data(SSL_get_rbio(tls));
    channel->has_read_ticket = true;
    return 0;
}

static bool load_trusted(SSL_CTX *context, const char *trusted) {
    if (trusted)
        return SSL_CTX_load_verify_file(context, trusted);
    // This reports success even when a file would not open, which would fail every later call.
    errno = 0;
    return SSL_CTX_set_default_verify_paths(context) && !is_local_shortage(errno);
}

// The cheapest sound choices come first; the rest keep every provider within reach.
static bool choose_algorithms(SSL_CTX *context) {
    return SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION) &&
           SSL_CTX_set1_groups_list(context, "X25519:P-256:P-384:P-521") &&
           SSL_CTX_set_ciphersuites(context, "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:"
                                             "TLS_CHACHA20_POLY1305_SHA256");
}

SSL_CTX *tls_context_new(const char *trusted) {
    static const unsigned char protocols[] = "\x08http/1.1";
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    if (!context || !choose_algorithms(context) || !load_trusted(context, trusted) ||
        SSL_CTX_set_alpn_protos(context, protocols, sizeof protocols - 1) != 0) {
        SSL_CTX_free(context);
        return NULL;
    }
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_CLIENT | SSL_SESS_CACHE_NO_INTERNAL);
    SSL_CTX_sess_set_new_cb(context, keep_session);
    return context;
}

SSL *tls_new(SSL_CTX *context, struct channel *channel) {
    static uv_once_t once = UV_ONCE_INIT;
    uv_once(&once, make_channel_method);
    SSL *tls = channel_method ? SSL_new(context) : NULL;
    BIO *bio = tls ? BIO_new(channel_method) : NULL;
    if (!bio) {
        SSL_free(tls);
        return NULL;
    }
    BIO_set_data(bio, channel);
    BIO_set_init(bio, 1);
    SSL_set_bio(tls, bio, bio);
    SSL_set_mode(tls, SSL_MODE_RELEASE_BUFFERS);
    SSL_set_read_ahead(tls, 1);
    return tls;
}

bool tls_expect_peer(SSL *tls, const char *host, SSL_SESSION **session) {
    SSL_set_connect_state(tls);
    if (!SSL_set_app_data(tls, session))
        return false;
    SSL_SESSION *copy = *session ? SSL_SESSION_dup(*session) : NULL;
    SSL_set_session(tls, copy);
    SSL_SESSION_free(copy);
    if (host_is_address(host))
        return X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(tls), host);
    SSL_set_hostflags(tls, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    return SSL_set1_host(tls, host) && SSL_set_tlsext_host_name(tls, host);
}

static const char *handshake_problem(SSL *tls) {
    switch (SSL_get_verify_result(tls)) {
    case X509_V_OK:
        return "TLS handshake failed";
    case X509_V_ERR_CERT_HAS_EXPIRED:
        return "certificate has expired";
    case X509_V_ERR_CERT_NOT_YET_VALID:
        return "certificate is not yet valid";
    case X509_V_ERR_HOSTNAME_MISMATCH:
    case X509_V_ERR_IP_ADDRESS_MISMATCH:
        return "certificate is for another host";
    default:
        return "certificate is not trusted";
    }
}

bool tls_handshake(SSL *tls, struct channel *channel, const char **problem) {
    channel->is_read_dry = false;
    bool is_done = SSL_do_handshake(tls) == 1;
    send_ciphertext(channel);
    if (!is_done && (!SSL_want_read(tls) || channel->input != INPUT_OPEN))
        *problem = handshake_problem(tls);
    take_errors(channel);
    return is_done;
}

// OpenSSL 3.0 sets up a write buffer of 16 KB to read a ticket, and keeps it until the next write,
// which for a stream never comes. An empty write sends nothing, and frees it.
static void free_write_buffer(SSL *tls, struct channel *channel) {
    size_t size = 0;
    channel->has_read_ticket = false;
    if (!SSL_write_ex(tls, "", 0, &size))
        take_errors(channel);
}

size_t tls_read(SSL *tls, struct channel *channel, char *into, size_t room) {
    channel->is_read_dry = false;
    size_t total = 0;
    size_t size = 0;
    while (total < room && (!channel->is_read_dry || SSL_has_pending(tls))) {
        if (SSL_read_ex(tls, into + total, room - total, &size)) {
            total += size;
            continue;
        }
        if (!SSL_want_read(tls)) {
            bool is_orderly = SSL_get_error(tls, 0) == SSL_ERROR_ZERO_RETURN;
            channel->input = is_orderly ? INPUT_ENDED : INPUT_BROKEN;
            take_errors(channel);
        }
        break;
    }
    if (channel->has_read_ticket && SSL_is_init_finished(tls))
        free_write_buffer(tls, channel);
    send_ciphertext(channel); // reading may answer a change of keys
    return total;
}

// Whole records go straight from a large part; small parts are joined, to share a record.
static slice next_plaintext(const slice *parts, size_t count, char *scratch, size_t limit) {
    while (count && parts->size == 0)
        parts++, count--;
    if (count && parts->size >= RECORD_BYTES)
        return slice_take(*parts, MIN(parts->size, limit) / RECORD_BYTES * RECORD_BYTES);
    return (slice){scratch, parts_copy(parts, count, scratch, RECORD_BYTES)};
}

void tls_write(SSL *tls, struct channel *channel, slice *parts, size_t count) {
    for (size_t room = BATCH_BYTES; room >= RECORD_BYTES && parts_size(parts, count);) {
        slice text = next_plaintext(parts, count, channel->reactor->gathered, room);
        size_t size = 0;
        if (!SSL_write_ex(tls, text.data, text.size, &size)) {
            take_errors(channel);
            channel_fail_send(channel);
            break;
        }
        parts_skip(parts, count, size);
        room -= size;
    }
    send_ciphertext(channel);
}
