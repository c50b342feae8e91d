#include "cluster/session.h"

#include "cluster/script.h"

#include <inttypes.h>

enum {
    // Looking up a name has no deadline: a second lookup would only take up another thread.
    DIAL_MS = 2000,
    CHANNEL_SIZE = 96,
};

static const char NO_CONNECTION[] = "no connection to it can be opened";

static const struct {
    slice code;
    const char *cause;
} ERRORS[] = {
    {SLICE_INIT("NOAUTH"), "it wants a password, and KEYLANE_REDIS_URL has none"},
    {SLICE_INIT("WRONGPASS"), "it refuses the user or password in KEYLANE_REDIS_URL"},
    {SLICE_INIT("ERR AUTH"), "it has no password, but KEYLANE_REDIS_URL has one"},
    {SLICE_INIT("ERR DB index"), "it has no database of the number in KEYLANE_REDIS_URL"},
    {SLICE_INIT("NOPERM"), "the user in KEYLANE_REDIS_URL lacks a permission"},
    {SLICE_INIT("ERR The user"), "the user in KEYLANE_REDIS_URL lacks a permission"},
    {SLICE_INIT("ERR ACL"), "the user in KEYLANE_REDIS_URL lacks a permission"},
    {SLICE_INIT("ERR max number"), "it has too many clients"},
    {SLICE_INIT("DENIED"), "it is in protected mode"},
    {SLICE_INIT("READONLY"), "it is a read-only replica"},
    {SLICE_INIT("OOM"), "it is out of memory"},
    {SLICE_INIT("MISCONF"), "it cannot write to its disk"},
    {SLICE_INIT("LOADING"), "it is still loading its data"},
    {SLICE_INIT("BUSY"), "it is busy with another script"},
    {SLICE_INIT("NOSCRIPT"), "its scripts were flushed"},
    {SLICE_INIT("STRANGER"), "it no longer counts this gateway as a member"},
    {SLICE_INIT("CROWDED"), "the cluster has 64 members already"},
};

// Empty unless it is a string or an error.
static slice text_of(const redisReply *reply) {
    bool has_text = reply->type == REDIS_REPLY_STRING || reply->type == REDIS_REPLY_ERROR;
    return has_text ? (slice){reply->str, reply->len} : (slice){0};
}

static const char *cause_of(const redisReply *error) {
    for (size_t i = 0; i < COUNT_OF(ERRORS); i++)
        if (slice_starts_with(text_of(error), ERRORS[i].code))
            return ERRORS[i].cause;
    return "it answered with an error; it must be Valkey, or Redis 6 or later, not in cluster mode";
}

static bool is_ready(const struct session *session) {
    return session->has_script && session->is_subscribed;
}

static void hang_up(struct session *session) {
    store_connection_close(session->commands);
    store_connection_close(session->news);
    session->commands = session->news = NULL;
    session->has_script = session->is_subscribed = false;
}

void session_close(struct session *session) {
    hang_up(session);
    uv_freeaddrinfo(session->addresses);
    session->addresses = session->address = NULL;
}

void session_abandon(struct session *session) {
    session->is_abandoned = true;
    if (session->is_looking_up)
        uv_cancel((uv_req_t *)&session->lookup);
    session_close(session);
}

static void fail(struct session *session, const char *cause) {
    session_close(session);
    session->role->on_failed(session, cause);
}

// ---- Replies ----

static void note_step(struct session *session, bool *is_done) {
    bool was_ready = is_ready(session);
    *is_done = true;
    if (!was_ready && is_ready(session))
        session->role->on_ready(session);
}

static void on_command_reply(void *owner, const redisReply *reply) {
    struct session *session = owner;
    if (reply->type == REDIS_REPLY_ERROR) {
        fail(session, cause_of(reply));
    } else if (text_of(reply).size == SCRIPT_HASH_SIZE) {
        memcpy(session->script_hash, reply->str, SCRIPT_HASH_SIZE);
        note_step(session, &session->has_script);
    }
}

static void on_news_reply(void *owner, const redisReply *reply) {
    struct session *session = owner;
    if (reply->type == REDIS_REPLY_ERROR)
        fail(session, cause_of(reply));
    if (reply->type != REDIS_REPLY_ARRAY || reply->elements != 3)
        return;
    // One command subscribes to both channels, so its first reply speaks for both.
    if (slice_equals(text_of(reply->element[0]), SLICE("subscribe")))
        note_step(session, &session->is_subscribed);
    else if (is_ready(session))
        session->role->on_message(session, text_of(reply->element[2]));
}

// ---- Opening ----

static slice database_of(const struct url *url) {
    return url->path.size > 1 ? slice_skip(url->path, 1) : SLICE("0");
}

// Channels belong to no database, so the name has its number.
static slice name_channel(const struct session *session, char channel[CHANNEL_SIZE]) {
    uint64_t database;
    if (!slice_to_u64(database_of(session->url), &database))
        database = 0;
    snprintf(channel, CHANNEL_SIZE, "keylane:1:%" PRIu64, database);
    return slice_of(channel);
}

static bool log_in(struct store_connection *connection, const struct url *url) {
    if (url->password.size == 0)
        return true;
    SCOPED_BUFFER(user);
    SCOPED_BUFFER(password);
    url_decode(url->user, &user);
    url_decode(url->password, &password);
    slice words[] = {SLICE("AUTH"), buffer_slice(user.size ? &user : &password),
                     buffer_slice(&password)};
    return !user.failed && !password.failed &&
           store_connection_send(connection, words, user.size ? 3 : 2);
}

static bool load_script(struct session *session) {
    SCOPED_BUFFER(script);
    script_append(&script);
    slice select[] = {SLICE("SELECT"), database_of(session->url)};
    slice load[] = {SLICE("SCRIPT"), SLICE("LOAD"), buffer_slice(&script)};
    return !script.failed && log_in(session->commands, session->url) &&
           store_connection_send(session->commands, select, COUNT_OF(select)) &&
           store_connection_send(session->commands, load, COUNT_OF(load));
}

static bool subscribe(struct session *session) {
    char channel[CHANNEL_SIZE];
    slice shared = name_channel(session, channel);
    SCOPED_BUFFER(own);
    buffer_printf(&own, "%s:%" PRIu64 ":%" PRIu64, channel, session->member, session->number);
    slice words[] = {SLICE("SUBSCRIBE"), shared, buffer_slice(&own)};
    return !own.failed && log_in(session->news, session->url) &&
           store_connection_send(session->news, words, COUNT_OF(words));
}

static void on_broken(void *owner, const char *cause);

static bool dial(struct session *session) {
    static const struct store_connection_role COMMANDS = {on_command_reply, on_broken};
    static const struct store_connection_role NEWS = {on_news_reply, on_broken};
    const struct sockaddr *address = session->address->ai_addr;
    session->dialled_at = uv_now(session->loop);
    session->commands = store_connection_open(session->loop, address, &COMMANDS, session);
    session->news = store_connection_open(session->loop, address, &NEWS, session);
    return session->commands && session->news && load_script(session) && subscribe(session);
}

// `cause` is what to report if no address is left.
static void dial_from(struct session *session, struct addrinfo *first, const char *cause) {
    for (session->address = first; session->address; session->address = session->address->ai_next) {
        hang_up(session);
        if (dial(session))
            return;
    }
    fail(session, cause);
}

static void on_broken(void *owner, const char *cause) {
    struct session *session = owner;
    dial_from(session, is_ready(session) ? NULL : session->address->ai_next, cause);
}

static void on_looked_up(uv_getaddrinfo_t *lookup, int status, struct addrinfo *addresses) {
    struct session *session = CONTAINER_OF(lookup, struct session, lookup);
    session->is_looking_up = false;
    session->addresses = addresses;
    if (session->is_abandoned)
        session_close(session);
    else
        dial_from(session, addresses, status ? "its name does not resolve" : NO_CONNECTION);
}

bool session_open(struct session *session) {
    ASSERT(session->url->scheme == URL_REDIS); // what asks for TLS never goes in the clear
    char port[sizeof "65535"];
    snprintf(port, sizeof port, "%u", session->url->port);
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    session->number++;
    session->is_looking_up = uv_getaddrinfo(session->loop, &session->lookup, on_looked_up,
                                            session->url->host, port, &hints) == 0;
    return session->is_looking_up;
}

void session_tick(struct session *session) {
    bool is_dialling = session->address && !is_ready(session);
    if (is_dialling && uv_now(session->loop) - session->dialled_at > DIAL_MS)
        on_broken(session, "it does not answer");
}

// ---- Batches ----

bool session_send(struct session *session, uint64_t batch, bool has_waiters, slice lines) {
    char channel[CHANNEL_SIZE];
    char sender[3 * sizeof "18446744073709551615" + 2];
    snprintf(sender, sizeof sender, "%" PRIu64 " %" PRIu64 " %" PRIu64 " %d", session->member,
             session->number, batch, has_waiters);
    slice words[] = {SLICE("EVALSHA"), {session->script_hash, SCRIPT_HASH_SIZE},
                     SLICE("0"),       name_channel(session, channel),
                     slice_of(sender), lines};
    return store_connection_send(session->commands, words, COUNT_OF(words));
}
