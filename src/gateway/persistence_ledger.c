#include "gateway/persistence_ledger.h"

#include "base/clock.h"
#include "base/json.h"
#include "gateway/leases.h"

enum {
    MOST_ATTEMPTS_IN_A_ROW = 128 // the latest, as in the trail
};

// ---- Totals ----

static void save_tally(struct tallies *tallies, struct tally *tally) {
    if (!ledger_add_total(tallies->store, tallies->minute_wall_ms, tally->key_index, &tally->total))
        store_count_dropped(tallies->store, 1);
    tally->total = (struct key_total){0};
}

void tallies_save(struct tallies *tallies, size_t most) {
    for (; tallies->pending > 0 && most > 0; tallies->next = (tallies->next + 1) % tallies->count) {
        if (tallies->items[tallies->next].total.calls == 0)
            continue;
        save_tally(tallies, &tallies->items[tallies->next]);
        tallies->pending--;
        most--;
    }
}

void tallies_reset(struct tallies *tallies, const struct gateway *gateway) {
    tallies_save(tallies, SIZE_MAX);
    free(tallies->items);
    tallies->items = calloc(gateway->config->key_count, sizeof *tallies->items);
    tallies->count = tallies->items ? gateway->config->key_count : 0;
    tallies->next = 0;
}

static void begin_minute(struct tallies *tallies, int64_t now) {
    tallies_save(tallies, SIZE_MAX);
    int64_t wall_ms = clock_wall_ms();
    tallies->minute_wall_ms = wall_ms - wall_ms % MINUTE_MS;
    tallies->minute_ends = now + MINUTE_MS - wall_ms % MINUTE_MS;
}

// No call is that large, and a provider that says so must not overflow the sums.
static int64_t believable(uint64_t tokens) {
    return (int64_t)MIN(tokens, UINT32_MAX);
}

static void add_attempt(struct tally *tally, const struct attempt_record *attempt) {
    tally->key_index = attempt->index;
    tally->total.calls++;
    tally->total.failed += attempt->kind != KL_OK;
    tally->total.input_tokens += believable(attempt->usage.input);
    tally->total.cached_tokens += believable(attempt->usage.cached);
    tally->total.output_tokens += believable(attempt->usage.output);
}

void tallies_add(struct tallies *tallies, const struct gateway *gateway,
                 const struct attempt_record *attempt) {
    if (gateway_now(gateway) >= tallies->minute_ends)
        begin_minute(tallies, gateway_now(gateway));
    const struct key_config *key = config_key_by_index(gateway->config, attempt->index);
    if (key && tallies->items) {
        struct tally *tally = &tallies->items[key - gateway->config->keys];
        tallies->pending += tally->total.calls == 0;
        add_attempt(tally, attempt);
    } else {
        struct tally alone = {0};
        add_attempt(&alone, attempt);
        save_tally(tallies, &alone);
    }
}

// ---- Rows ----

static void append_attempt(struct buffer *out, const struct attempt_record *attempt) {
    json_open(out, ELEMENT, '{');
    json_whole(out, MEMBER("key_index"), attempt->index);
    json_text(out, MEMBER("model"), attempt->model);
    json_text(out, MEMBER("kind"), attempt->abandoned ? "abandoned" : kl_kind_name(attempt->kind));
    json_text(out, MEMBER("cause"), attempt->cause);
    json_whole(out, MEMBER("started_ms"), (uint64_t)attempt->started_ms);
    json_whole(out, MEMBER("duration_ms"), (uint64_t)attempt->duration_ms);
    json_whole(out, MEMBER("input_tokens"), (uint64_t)believable(attempt->usage.input));
    json_whole(out, MEMBER("cached_tokens"), (uint64_t)believable(attempt->usage.cached));
    json_whole(out, MEMBER("output_tokens"), (uint64_t)believable(attempt->usage.output));
    json_close(out, '}');
}

static void append_attempts(struct buffer *out, const struct request_record *request) {
    json_open(out, MEMBER("trail"), '"');
    trail_append(out, request->attempts, request->attempt_count);
    json_close(out, '"');
    json_open(out, MEMBER("attempts"), '[');
    size_t first = request->attempt_count - MIN(request->attempt_count, MOST_ATTEMPTS_IN_A_ROW);
    for (size_t i = first; i < request->attempt_count; i++)
        append_attempt(out, &request->attempts[i]);
    json_close(out, ']');
}

static void append_request(struct buffer *out, const struct request_record *request,
                           const struct ledger_row *row) {
    json_open(out, ELEMENT, '{');
    ledger_append_heading(out, row);
    json_slice(out, MEMBER("lease"), row->lease);
    json_slice(out, MEMBER("claim"), row->claim);
    ledger_append_exit(out, request->exit, request->label);
    json_text(out, MEMBER("path"), api_path(request->api));
    json_slice(out, MEMBER("model"), slice_take(slice_of(request->model), KL_MODEL_NAME_SIZE));
    if (request->status)
        json_whole(out, MEMBER("status"), (uint64_t)request->status);
    else
        json_nothing(out, MEMBER("status"));
    json_whole(out, MEMBER("duration_ms"), (uint64_t)request->duration_ms);
    append_attempts(out, request);
    json_close(out, '}');
}

void ledger_note_request(struct store *store, const struct gateway *gateway,
                         const struct request_record *request) {
    if (request->exit == KL_EXIT_FINISHED && request->attempt_count <= 1)
        return;
    char lease_id[LEASE_ID_SIZE];
    struct kl_lease_view lease;
    struct ledger_row row = {.wall_ms = clock_wall_ms(),
                             .type = SLICE("request"),
                             .id = slice_of(request->id),
                             .exit = slice_of(kl_exit_name(request->exit))};
    if (request->lease)
        row.lease = lease_id_write(request->lease, lease_id);
    if (request->lease &&
        kl_view_lease(gateway->scheduler, request->lease, gateway_now(gateway), &lease))
        row.claim = slice_of(lease.record.terms.claim);
    SCOPED_BUFFER(document);
    append_request(&document, request, &row);
    row.document = buffer_slice(&document);
    if (document.failed || !ledger_put(store, WRITE_ROUTINE, &row))
        store_count_dropped(store, 1);
}
