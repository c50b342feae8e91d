// Any plain body, from any provider and under any status, gets a sound verdict.
#include "fuzz.h"

#include "providers/reply.h"

static void check_verdict(const struct verdict *verdict) {
    ASSERT(verdict->kind != KL_OK);
    ASSERT(verdict->wait_ms == UNSTATED ||
           (verdict->wait_ms > 0 && verdict->wait_ms <= LONGEST_WAIT_MS));
    size_t plain = strspn(verdict->cause, "abcdefghijklmnopqrstuvwxyz0123456789_ ");
    ASSERT(plain > 0 && verdict->cause[plain] == '\0');
    if (verdict->kind == KL_CONTEXT || verdict->kind == KL_REQUEST)
        ASSERT(verdict->status >= 200 && verdict->status < 600);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const int statuses[] = {200, 202, 302, 400, 401, 402, 403, 404, 413, 429, 498, 500, 529};
    slice body = {(const char *)data, size};
    enum provider provider = take_choice(&body, PROVIDER_COUNT);
    enum api api = take_choice(&body, API_COUNT);
    int status = statuses[take_choice(&body, COUNT_OF(statuses))];
    SCOPED(reply_free) struct reply reply;
    reply_start(&reply, provider, api, false, status, (struct headers){0}, 1793613600000);
    reply_judge(&reply, body, true);
    ASSERT(reply.state == REPLY_FAILED || (reply.state == REPLY_COMPLETE && status == 200));
    if (reply.state == REPLY_FAILED)
        check_verdict(&reply.verdict);
    return 0;
}
