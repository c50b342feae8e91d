// An error is decided by Z.ai's limit code, else by the first sign that holds, else by its status.
#include "providers/refusal.h"

#include "providers/cursor.h"
#include "providers/envelope.h"
#include "providers/signs.h"

// No error is this long, and the rest of a body is not worth the loop's time.
#define MAX_ERROR_READ (256 * KIB)

static bool header_is(struct headers headers, slice name, slice value) {
    return slice_equals_nocase(slice_take(headers_find(headers, name), value.size), value);
}

void reply_head_read(struct reply_head *head, struct headers headers,
                     const struct rate_limits *limits, int64_t wall_ms) {
    bool is_refusal = !status_promises_answer(head->status);
    head->is_event_stream = header_is(headers, SLICE("content-type"), SLICE("text/event-stream"));
    head->now_ms = is_refusal ? provider_now_ms(headers, wall_ms) : wall_ms;
    head->stated_wait_ms = wait_from_headers(headers, head->now_ms);
    head->reset_wait_ms = rate_limits_wait(limits);
    if (!is_refusal)
        return;
    if (header_is(headers, SLICE("cf-mitigated"), SLICE("challenge")))
        head->marks |= MARK_CHALLENGE;
    if (header_is(headers, SLICE("nvcf-status"), SLICE("errored")))
        head->marks |= MARK_BACKEND_DOWN;
    if (limits->requests.limit == 0 || limits->tokens.limit == 0)
        head->marks |= MARK_NO_ALLOWANCE;
}

static int zai_code_of(enum provider provider, const struct clues *clues) {
    int code = clues->code ? clues->code : clues->zai_code;
    // MiniMax uses the numbers below 1100 too, and Mistral 1300.
    bool is_unmistakable = code >= 1100 && code != 1300;
    return provider == PROVIDER_ZAI || (provider == PROVIDER_GENERIC && is_unmistakable) ? code : 0;
}

// The rules know a code if it makes a refusal even of a 200.
static bool is_zai_limit(int code) {
    return kl_error_kind(200, code) != KL_OK;
}

// An error inside a 200 has only the status that it implies, which may be 0.
static int status_of(const struct reply_head *head, const struct clues *clues) {
    return status_promises_answer(head->status) ? status_implied_by(clues) : head->status;
}

static int minimax_code_of(const struct reply_head *head, const struct clues *clues) {
    if (clues->minimax_code)
        return clues->minimax_code;
    if (head->provider == PROVIDER_MINIMAX)
        return clues->suffix_code ? clues->suffix_code : clues->code;
    // Anyone's complaint about a request may end in a number in brackets.
    bool is_complaint = kl_error_kind(status_of(head, clues), 0) == KL_REQUEST;
    return head->provider == PROVIDER_GENERIC && !is_complaint ? clues->suffix_code : 0;
}

// When a router's own account at a provider is limited or refused, our key is not to blame.
static enum kl_kind spare_the_key(enum kl_kind kind, unsigned marks) {
    bool is_routers = (marks & (MARK_UPSTREAM | MARK_OWN_UPSTREAM)) == MARK_UPSTREAM;
    bool blames_key = kind == KL_RATE || kind == KL_QUOTA || kind == KL_AUTH;
    return is_routers && blames_key ? KL_OVERLOAD : kind;
}

// The most exact statement wins. A reset header says when a bucket is full, so it comes last.
static int64_t wait_of(const struct reply_head *head, const struct clues *clues,
                       enum kl_kind kind) {
    int64_t wait_ms = head->stated_wait_ms != UNSTATED ? head->stated_wait_ms : clues->wait_ms;
    if (wait_ms == UNSTATED)
        wait_ms = wait_from_message(words_all(&clues->words), head->now_ms);
    if (wait_ms == UNSTATED && clues->zai_code && kind == KL_QUOTA)
        wait_ms = wait_from_zai_stamp(words_all(&clues->words), head->now_ms);
    // A short bucket's reset says nothing about an empty balance.
    bool is_daily = kind == KL_QUOTA && head->reset_wait_ms > KL_LONGEST_REST_SECONDS * 1000;
    if (wait_ms == UNSTATED && (kind == KL_RATE || is_daily))
        wait_ms = head->reset_wait_ms;
    return wait_ms == 0 ? 1000 : wait_ms; // a 0 is less than a second, rounded down
}

static void name_cause(struct verdict *verdict, int status, int zai_code, const struct sign *sign) {
    if (zai_code)
        snprintf(verdict->cause, sizeof verdict->cause, "zai code %d", zai_code);
    else if (sign && sign->minimax_code)
        snprintf(verdict->cause, sizeof verdict->cause, "minimax code %d", sign->minimax_code);
    else if (status_promises_answer(status))
        snprintf(verdict->cause, sizeof verdict->cause, "error inside http %d", status);
    else
        snprintf(verdict->cause, sizeof verdict->cause, "http %d", status);
}

// A mistyped MESSAGES_URL or RESPONSES_URL draws a 404 that speaks of no model. OpenAI also sends
// one for a model that it serves through another API.
static bool may_be_wrong_route(const struct reply_head *head, slice words) {
    if (!has_phrase(words, SLICE("model")))
        return api_dialect(head->api) != DIALECT_CHAT;
    return has_phrase(words, SLICE("supported in*v1/"));
}

static bool blames_caller(enum kl_kind kind) {
    return kind == KL_CONTEXT || kind == KL_REQUEST;
}

static void append_body(struct buffer *out, const struct reply_head *head,
                        const struct verdict *verdict, slice error, slice message) {
    enum dialect dialect = api_dialect(head->api);
    // Clients fail to read an error object that has no message.
    if (value_is_string(value_member(error, SLICE("message")))) {
        envelope_append_wrapped(out, dialect, error);
        return;
    }
    const char *code = verdict->kind == KL_CONTEXT ? "context_too_long" : "request_rejected";
    envelope_append_error(out, dialect, (struct own_error){verdict->status, code, message});
}

// The message is never cut, since half of an echoed key would escape the scrubbing.
static void add_wording(struct verdict *verdict, const struct reply_head *head, slice error,
                        slice message, struct buffer *wording) {
    SCOPED_BUFFER(words);
    message = message.size ? message : slice_of(verdict->cause);
    if (buffer_reserve(&words, message.size))
        words.size = value_decode(message, words.data, message.size).size;
    buffer_clear(wording);
    buffer_append(wording, buffer_slice(&words));
    bool is_inside = status_promises_answer(head->status);
    if (is_inside)
        append_body(wording, head, verdict, error, buffer_slice(&words));
    slice both = wording->failed ? (slice){0} : buffer_slice(wording);
    verdict->message = slice_take(both, words.size);
    verdict->body = is_inside ? slice_skip(both, words.size) : error;
}

void refusal_gather(struct clues *clues, const struct reply_head *head, slice error) {
    clues_gather(clues, slice_take(error, MAX_ERROR_READ), head->now_ms);
    clues->marks |= head->marks;
    clues->zai_code = zai_code_of(head->provider, clues);
    clues->minimax_code = minimax_code_of(head, clues);
}

struct verdict refusal_judge(const struct reply_head *head, slice error, struct buffer *wording) {
    struct clues clues;
    refusal_gather(&clues, head, error);
    bool is_inside = status_promises_answer(head->status);
    int status = status_of(head, &clues);
    int zai_code = is_zai_limit(clues.zai_code) ? clues.zai_code : 0;
    const struct sign *sign = zai_code ? NULL : sign_find(head->provider, status, &clues);
    // A call that is still queued has had no reply, just like an error that implies no status.
    enum kl_kind kind = sign ? sign->kind : kl_error_kind(status == 202 ? 0 : status, zai_code);

    struct verdict verdict = {.kind = spare_the_key(kind, clues.marks), .wait_ms = UNSTATED};
    verdict.unexplained_403 = verdict.kind == KL_AUTH && status == 403 && !sign && !zai_code;
    verdict.maybe_wrong_route =
        status == 404 && !sign && may_be_wrong_route(head, words_all(&clues.words));
    verdict.status = !is_inside || status / 100 == 4 ? status : 400;
    name_cause(&verdict, head->status, sign ? sign->zai_code : zai_code, sign);
    if (blames_caller(kind))
        add_wording(&verdict, head, error, clues.message, wording);
    else if (kind != KL_AUTH && kind != KL_MODEL && !(sign && sign->wait_misleads))
        verdict.wait_ms = wait_of(head, &clues, verdict.kind);
    return verdict;
}

struct verdict refusal_without_words(const struct reply_head *head, enum kl_kind kind,
                                     const char *cause, struct buffer *wording) {
    struct verdict verdict = {.kind = kind, .wait_ms = UNSTATED, .status = 400};
    snprintf(verdict.cause, sizeof verdict.cause, "%s", cause);
    if (blames_caller(kind))
        add_wording(&verdict, head, (slice){0}, (slice){0}, wording);
    return verdict;
}
