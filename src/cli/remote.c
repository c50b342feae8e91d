#include "cli/remote.h"

#include "net/client.h"

#include <ctype.h>

enum {
    PATIENCE_SECONDS = 15,
    MAX_REPLY_BYTES = 256 * MIB,
};

// One call, on a loop of its own.
struct wait {
    uv_loop_t loop;
    uv_timer_t timer;
    struct http_client *client;
    int status;
    struct buffer body;
    const char *failure;
};

static void end_wait(struct wait *wait, const char *failure) {
    wait->failure = failure;
    http_client_free(wait->client);
    uv_close((uv_handle_t *)&wait->timer, NULL);
}

static void on_head(void *user, int status, struct headers headers) {
    (void)headers;
    ((struct wait *)user)->status = status;
}

static void on_data(void *user, slice data, bool is_last) {
    struct wait *wait = user;
    buffer_append(&wait->body, data);
    if (wait->body.failed || wait->body.size > MAX_REPLY_BYTES)
        end_wait(wait, "the reply is too large");
    else if (is_last)
        end_wait(wait, NULL);
}

static void on_failure(void *user, struct http_failure failure) {
    end_wait(user, failure.description);
}

static void on_timeout(uv_timer_t *timer) {
    end_wait(CONTAINER_OF(timer, struct wait, timer), "no reply in time");
}

static void exchange(struct wait *wait, const struct http_request *request) {
    static const struct http_call_handler HANDLER = {on_head, on_data, on_failure};
    int trouble = uv_loop_init(&wait->loop);
    if (trouble) {
        wait->failure = uv_strerror(trouble);
        return;
    }
    uv_timer_init(&wait->loop, &wait->timer);
    uv_timer_start(&wait->timer, on_timeout, PATIENCE_SECONDS * 1000, 0);
    wait->client = http_client_new(&wait->loop, NULL);
    if (!wait->client || !http_call_start(wait->client, request, &HANDLER, wait))
        end_wait(wait, "out of memory");
    uv_run(&wait->loop, UV_RUN_DEFAULT);
    uv_loop_close(&wait->loop);
}

// A gateway that listens on every interface is reached on loopback.
static const char *host_to_call(const struct listen_address *listen) {
    if (strcmp(listen->host, "0.0.0.0") == 0)
        return "127.0.0.1";
    return strcmp(listen->host, "::") == 0 ? "::1" : listen->host;
}

static void append_credential(struct buffer *lines, const struct settings *settings) {
    const struct secret *token = settings->admin_token ? settings->admin_token : settings->token;
    if (token)
        buffer_printf(lines, "authorization: Bearer %.*s\r\n", SLICE_ARGS(secret_reveal(token)));
}

static void explain(const struct wait *wait, const json_t *reply, struct buffer *error) {
    const char *message = remote_text(json_object_get(reply, "error"), "message");
    if (wait->failure) {
        buffer_printf(error,
                      " does not answer (%s). Is it running, and is that its KEYLANE_LISTEN?",
                      wait->failure);
    } else if (wait->status == 401) {
        buffer_printf(error, " wants its token. Set KEYLANE_ADMIN_TOKEN or KEYLANE_TOKEN as it has "
                             "them, or name its --env-file.");
    } else if (*message) {
        buffer_printf(error, " answered %d: ", wait->status);
        remote_append_printable(error, message);
    } else {
        buffer_printf(error, " answered %d, and not as keylane does. Is that its KEYLANE_LISTEN?",
                      wait->status);
    }
}

json_t *remote_call(const struct config *config, const char *method, const char *target,
                    struct buffer *error) {
    const char *host = host_to_call(&config->settings.listen);
    uint16_t port = config->settings.listen.port;
    SCOPED_BUFFER(lines);
    append_credential(&lines, &config->settings);
    struct wait wait = {0};
    exchange(&wait, &(struct http_request){.origin = {.host = slice_of(host), .port = port},
                                           .method = slice_of(method),
                                           .target = slice_of(target),
                                           .lines = buffer_slice(&lines)});
    SCOPED_JSON(reply) = json_loadb(wait.body.data, wait.body.size, JSON_ALLOW_NUL, NULL);
    buffer_free(&wait.body);
    if (!wait.failure && wait.status == 200 && json_is_object(reply))
        return json_incref(reply);
    buffer_append(error, SLICE("the gateway at "));
    url_append_host_port(host, port, error);
    explain(&wait, reply, error);
    return NULL;
}

void remote_add_parameter(struct buffer *target, const char *name, slice value) {
    bool is_first = slice_find(buffer_slice(target), SLICE("?")) == NOT_FOUND;
    buffer_printf(target, "%c%s=", is_first ? '?' : '&', name);
    for (size_t i = 0; i < value.size; i++) {
        unsigned char byte = (unsigned char)value.data[i];
        buffer_printf(target, isalnum(byte) ? "%c" : "%%%02X", byte);
    }
}

long long remote_number(const json_t *object, const char *name) {
    return json_integer_value(json_object_get(object, name));
}

const char *remote_text(const json_t *object, const char *name) {
    const char *text = json_string_value(json_object_get(object, name));
    return text ? text : "";
}

void remote_append_printable(struct buffer *out, const char *text) {
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        bool is_c1_control = at[0] == 0xc2 && at[1] >= 0x80 && at[1] < 0xa0;
        if (is_c1_control)
            at++;
        bool is_control = is_c1_control || *at < ' ' || *at == 0x7f;
        buffer_append(out, is_control ? SLICE("?") : (slice){(const char *)at, 1});
    }
}

void remote_print_json(const json_t *reply) {
    json_dumpf(reply, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII);
    putchar('\n');
}
