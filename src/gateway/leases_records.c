// How a lease is written down: as JSON, and in the store.
#include "base/clock.h"
#include "base/json.h"
#include "gateway/leases_table.h"
#include "store/ledger.h"

static void append_number_if(struct buffer *out, slice place, bool known, uint64_t number) {
    if (known)
        json_whole(out, place, number);
    else
        json_nothing(out, place);
}

// Its home may have left the settings.
static void append_home(const struct gateway *gateway, const struct kl_lease_record *record,
                        struct buffer *out) {
    const struct key_config *key = config_key_by_identity(gateway->config, record->home);
    struct kl_lease_view view;
    bool known = kl_view_lease(gateway->scheduler, record->terms.id, gateway_now(gateway), &view);
    const char *model = known ? view.model : record->terms.model;
    json_text(out, MEMBER("provider"), key ? provider_name(key->pool->provider) : NULL);
    json_text(out, MEMBER("model"), model ? model : "auto");
    append_number_if(out, MEMBER("context"), key && key->pool->context,
                     key ? key->pool->context : 0);
    append_number_if(out, MEMBER("key_index"), key, key ? key->index : 0);
    append_number_if(out, MEMBER("pool"), key, key ? key->pool->number : 0);
    append_number_if(out, MEMBER("position"), key, key ? key->position : 0);
}

static void append_standing(const struct leases *leases, const struct lease *lease,
                            struct buffer *out) {
    const struct lease_facts *facts = &lease->facts;
    json_text(out, MEMBER("claim"), facts->record.terms.claim);
    json_text(out, MEMBER("state"), facts->ended ? "ended" : "live");
    append_home(leases->gateway, &facts->record, out);
    json_begin_value(out, MEMBER("ttl_seconds"));
    buffer_printf(out, "%.10g", (double)facts->record.terms.ttl_ms / 1000);
    json_time(out, MEMBER("granted_at"), facts->granted_wall_ms);
    if (!facts->ended)
        return;
    char label[KL_LABEL_SIZE];
    json_time(out, MEMBER("ended_at"), facts->ended_wall_ms);
    ledger_append_exit(out, facts->exit, kl_exit_label(facts->exit, facts->record.cause, label));
}

void lease_append_members(const struct leases *leases, const struct lease *lease,
                          struct buffer *out) {
    char id[LEASE_ID_SIZE];
    json_slice(out, MEMBER("id"), lease_id_write(lease->facts.record.terms.id, id));
    append_standing(leases, lease, out);
    if (!lease->facts.ended)
        json_time(out, MEMBER("expires_at"), clock_wall_ms() + lease->facts.record.left_ms);
}

void leases_append_json(const struct leases *leases, uint64_t id, struct buffer *out) {
    struct lease *lease = lease_find(leases, id);
    ASSERT(lease);
    lease_refresh(leases, lease);
    json_open(out, ELEMENT, '{');
    lease_append_members(leases, lease, out);
    json_close(out, '}');
}

static bool failed_with_its_last_request(const struct lease_facts *facts) {
    return facts->ended && facts->exit != KL_EXIT_FINISHED &&
           facts->exit != KL_EXIT_WORKER_FAILED && facts->exit != KL_EXIT_LEASE_EXPIRED;
}

static bool put_row(const struct leases *leases, const struct lease *lease, enum urgency urgency) {
    const struct lease_facts *facts = &lease->facts;
    char id[LEASE_ID_SIZE];
    struct ledger_row row = {
        .wall_ms = facts->ended ? facts->ended_wall_ms : facts->granted_wall_ms,
        .type = SLICE("lease"),
        .id = lease_id_write(facts->record.terms.id, id),
        .claim = slice_of(facts->record.terms.claim),
        .exit = slice_of(facts->ended ? kl_exit_name(facts->exit) : NULL),
        .takes_attempts = failed_with_its_last_request(facts),
    };
    row.lease = row.id;
    SCOPED_BUFFER(document);
    json_open(&document, ELEMENT, '{');
    ledger_append_heading(&document, &row);
    append_standing(leases, lease, &document);
    json_close(&document, '}');
    row.document = buffer_slice(&document);
    return !document.failed && ledger_put(leases->store, urgency, &row);
}

bool lease_save(const struct leases *leases, struct lease *lease, enum urgency urgency) {
    const struct lease_facts *facts = &lease->facts;
    if (facts->ended) {
        lease->in_ledger =
            lease->in_ledger || (put_row(leases, lease, urgency) &&
                                 state_drop_lease(leases->store, urgency, facts->record.terms.id));
        return lease->in_ledger;
    }
    lease->in_ledger = lease->in_ledger || put_row(leases, lease, urgency);
    struct saved_lease saved = {facts->record, facts->token_hash, facts->granted_wall_ms,
                                lease->in_call};
    return lease->in_ledger && state_save_lease(leases->store, urgency, &saved);
}

// Should these find no room, the lease comes back after a restart, and expires.
void lease_unsave(const struct leases *leases, const struct lease *lease) {
    char id[LEASE_ID_SIZE];
    state_drop_lease(leases->store, WRITE_PROMISED, lease->facts.record.terms.id);
    ledger_remove(leases->store, WRITE_PROMISED, lease_id_write(lease->facts.record.terms.id, id));
}
