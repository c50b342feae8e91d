// The registry of leases, kept in the store. A lease travels as these words:
//
//     ID LEFT CLAIM GRANTED_AT MODEL TTL HOME LAST_EXIT CAUSE ENDED_AT EXIT TOKEN_HASH
//
// A claim is agreed only by the store. An ending stands without it, and is passed on when it is
// back. A store that has lost its data is refilled by gateways that may each have missed something,
// so there an ending beats a live lease, and of two leases on one claim the later grant stands.
#include "gateway/sharing/parts.h"

#include "base/clock.h"

#include <endian.h>

#define LONGEST_MS ((uint64_t)1 << 40) // keeps the arithmetic safe, here and in Lua
#define LATEST_WALL_MS ((uint64_t)1 << 46)

enum {
    PROLONG_EVERY_MS = LEASE_GRACE_MS / 3,
};

enum question_kind {
    QUESTION_CLAIM,
    QUESTION_FINISH,
    QUESTION_EXPIRE,
};

static const char *const VERBS[] = {"claim", "finish", "expire"};

// Facts with their strings. It does not move.
struct lease_copy {
    struct lease_facts facts;
    char claim[KL_CLAIM_SIZE];
    char model[KL_MODEL_NAME_SIZE];
};

// It is asked again in each session until the store has answered.
struct question {
    struct list link;
    enum question_kind kind;
    bool is_settled; // nobody waits for the answer
    struct lease_copy lease;
};

// ---- Words ----

static void write_lease(struct sharing *sharing, const struct lease_facts *lease) {
    struct buffer *out = &sharing->link.lines;
    const struct kl_lease_record *record = &lease->record;
    wire_put_number(out, record->terms.id);
    wire_put_number(out, (uint64_t)MAX(record->left_ms, 0));
    wire_put_text(out, record->terms.claim);
    wire_put_number(out, (uint64_t)lease->granted_wall_ms);
    wire_put_text(out, record->terms.model);
    wire_put_number(out, (uint64_t)record->terms.ttl_ms);
    wire_put_number(out, shared_keys_name(&sharing->keys, record->home));
    wire_put_number(out, record->last_exit);
    wire_put_text(out, record->cause);
    wire_put_number(out, lease->ended ? (uint64_t)MAX(lease->ended_wall_ms, 1) : 0);
    wire_put_number(out, lease->ended ? lease->exit : 0);
    for (size_t at = 0; at < sizeof lease->token_hash; at += sizeof(uint64_t)) {
        uint64_t part;
        memcpy(&part, lease->token_hash + at, sizeof part);
        wire_put_number(out, le64toh(part));
    }
}

static void point_at_strings(struct lease_copy *copy) {
    copy->facts.record.terms.claim = copy->claim;
    copy->facts.record.terms.model = *copy->model ? copy->model : NULL;
}

static bool read_lease(const struct sharing *sharing, struct words *words,
                       struct lease_copy *copy) {
    struct lease_facts *lease = &copy->facts;
    struct kl_lease_record *record = &lease->record;
    record->terms.id = wire_id(words);
    record->left_ms = (int64_t)wire_number(words, LONGEST_MS);
    wire_text(words, copy->claim, sizeof copy->claim);
    lease->granted_wall_ms = (int64_t)wire_number(words, LATEST_WALL_MS);
    wire_text(words, copy->model, sizeof copy->model);
    record->terms.ttl_ms = (int64_t)wire_number(words, LONGEST_MS);
    record->home = shared_keys_identity(&sharing->keys, wire_id(words));
    record->last_exit = (enum kl_exit)wire_number(words, KL_EXIT_COUNT - 1);
    wire_plain_text(words, record->cause, sizeof record->cause);
    lease->ended_wall_ms = (int64_t)wire_number(words, LATEST_WALL_MS);
    lease->ended = lease->ended_wall_ms > 0;
    lease->exit = (enum kl_exit)wire_number(words, KL_EXIT_COUNT - 1);
    for (size_t at = 0; at < sizeof lease->token_hash; at += sizeof(uint64_t)) {
        uint64_t part = htole64(wire_id(words));
        memcpy(lease->token_hash + at, &part, sizeof part);
    }
    point_at_strings(copy);
    return !words->is_bad && record->terms.id && record->terms.ttl_ms && *copy->claim;
}

// ---- Questions ----

static uint64_t id_of(const struct question *question) {
    return question->lease.facts.record.terms.id;
}

static void write_question(struct sharing *sharing, const struct question *question) {
    struct buffer *out = &sharing->link.lines;
    wire_begin(out, VERBS[question->kind]);
    if (question->kind == QUESTION_CLAIM)
        wire_put_number(out, sharing->gateway->config->settings.max_workers);
    write_lease(sharing, &question->lease.facts);
}

static void answer_without_store(struct sharing *sharing, enum question_kind kind, uint64_t id) {
    if (kind == QUESTION_CLAIM)
        leases_claim_answered(sharing->leases, id, CLAIM_UNREACHABLE, 0);
    else
        leases_end_answered(sharing->leases, id, NULL);
}

// False when memory is out.
static bool add_question(struct sharing *sharing, enum question_kind kind,
                         const struct lease_facts *lease, bool is_settled) {
    struct question *question = malloc(sizeof *question);
    if (!question)
        return false;
    *question = (struct question){.kind = kind, .is_settled = is_settled, .lease.facts = *lease};
    struct lease_copy *copy = &question->lease;
    const struct kl_lease_terms *terms = &lease->record.terms;
    snprintf(copy->claim, sizeof copy->claim, "%s", terms->claim);
    snprintf(copy->model, sizeof copy->model, "%s", terms->model ? terms->model : "");
    point_at_strings(copy);
    list_push_back(&sharing->lease_questions, &question->link);
    if (sharing_is_linked(sharing))
        write_question(sharing, question);
    return true;
}

// With the store down no lease is granted, so no more can pile up than there are leases.
static void ask(struct lease_registry *registry, enum question_kind kind,
                const struct lease_facts *lease) {
    struct sharing *sharing = CONTAINER_OF(registry, struct sharing, registry);
    bool is_down = sharing->link.state == LINK_DOWN;
    bool is_added =
        !(is_down && kind == QUESTION_CLAIM) && add_question(sharing, kind, lease, is_down);
    if (!is_added || is_down)
        answer_without_store(sharing, kind, lease->record.terms.id);
}

// A lease that no dispatcher was given ends like any other, so that a gateway which heard of its
// grant and then missed this cannot bring it back.
static void mark_withdrawn(struct lease_facts *lease) {
    lease->ended = true;
    lease->ended_wall_ms = clock_wall_ms();
    lease->exit = KL_EXIT_LEASE_EXPIRED;
    snprintf(lease->record.cause, sizeof lease->record.cause, "never handed out");
}

// The store answers in order, so this takes the first question about the lease off the list.
// Returns whether its asker still waits.
static bool close_question(struct sharing *sharing, uint64_t id) {
    if (!sharing->link.own_batch)
        return false;
    LIST_EACH (link, &sharing->lease_questions) {
        struct question *question = CONTAINER_OF(link, struct question, link);
        if (id_of(question) == id) {
            bool is_awaited = !question->is_settled;
            list_remove(link);
            free(question);
            return is_awaited;
        }
    }
    return false;
}

static void on_claim(struct lease_registry *registry, const struct lease_facts *lease) {
    ask(registry, QUESTION_CLAIM, lease);
}

static void on_withdraw(struct lease_registry *registry, const struct lease_facts *lease) {
    struct lease_facts ending = *lease;
    mark_withdrawn(&ending);
    add_question(CONTAINER_OF(registry, struct sharing, registry), QUESTION_FINISH, &ending, true);
}

static void on_end(struct lease_registry *registry, const struct lease_facts *lease, bool expired) {
    ask(registry, expired ? QUESTION_EXPIRE : QUESTION_FINISH, lease);
}

static void on_update(struct lease_registry *registry, const struct lease_facts *lease) {
    struct sharing *sharing = CONTAINER_OF(registry, struct sharing, registry);
    if (sharing_is_linked(sharing)) {
        wire_begin(&sharing->link.lines, "lease");
        write_lease(sharing, lease);
    }
}

void registry_open(struct sharing *sharing) {
    sharing->registry = (struct lease_registry){on_claim, on_withdraw, on_update, on_end};
    leases_set_registry(sharing->leases, &sharing->registry);
}

// ---- Lines from the store ----

// The store has been told of the later one, and will decide likewise.
static bool is_superseded(const struct sharing *sharing, const struct lease_facts *lease) {
    uint64_t holder = kl_lease_of_claim(sharing->gateway->scheduler, lease->record.terms.claim);
    struct lease_facts held;
    return !lease->ended && leases_facts(sharing->leases, holder, &held) &&
           held.granted_wall_ms > lease->granted_wall_ms;
}

// Also if it answers an update of our own, since it may then be a rival, or an ending.
void registry_read_lease(struct sharing *sharing, struct words *words) {
    struct lease_copy told = {0};
    if (!read_lease(sharing, words, &told))
        return;
    if (!is_superseded(sharing, &told.facts))
        leases_take_in(sharing->leases, &told.facts);
    struct lease_facts known;
    if (!told.facts.ended && leases_facts(sharing->leases, told.facts.record.terms.id, &known) &&
        known.ended)
        add_question(sharing, QUESTION_FINISH, &known, true);
}

void registry_read_claimed(struct sharing *sharing, struct words *words) {
    struct lease_copy lease = {0};
    if (!sharing->link.own_batch && read_lease(sharing, words, &lease))
        leases_take_in(sharing->leases, &lease.facts);
}

void registry_read_verdict(struct sharing *sharing, struct words *words) {
    static const slice VERDICTS[] = {[CLAIM_AGREED] = SLICE_INIT("agreed"),
                                     [CLAIM_HELD_ELSEWHERE] = SLICE_INIT("held"),
                                     [CLAIM_TOO_MANY_WORKERS] = SLICE_INIT("full")};
    uint64_t id = wire_id(words);
    slice verdict = wire_name(words);
    uint64_t holder = wire_id(words);
    enum claim_answer answer = CLAIM_UNREACHABLE;
    for (size_t i = 0; i < COUNT_OF(VERDICTS); i++)
        if (slice_equals(verdict, VERDICTS[i]))
            answer = (enum claim_answer)i;
    if (close_question(sharing, id))
        leases_claim_answered(sharing->leases, id, answer, holder);
}

static void read_ending(struct sharing *sharing, struct words *words, bool stands) {
    struct lease_copy lease = {0};
    if (!read_lease(sharing, words, &lease))
        return;
    uint64_t id = lease.facts.record.terms.id;
    if (close_question(sharing, id))
        leases_end_answered(sharing->leases, id, stands ? NULL : &lease.facts);
    else
        leases_take_in(sharing->leases, &lease.facts);
}

void registry_read_ended(struct sharing *sharing, struct words *words) {
    read_ending(sharing, words, true);
}

void registry_read_overruled(struct sharing *sharing, struct words *words) {
    read_ending(sharing, words, false);
}

// ---- Changes of the link ----

void registry_on_welcome(struct sharing *sharing) {
    const struct kl_scheduler *scheduler = sharing->gateway->scheduler;
    struct lease_facts lease;
    for (uint64_t id = kl_next_lease(scheduler, 0); id; id = kl_next_lease(scheduler, id))
        if (leases_facts(sharing->leases, id, &lease))
            on_update(&sharing->registry, &lease);
    LIST_EACH (link, &sharing->lease_questions)
        write_question(sharing, CONTAINER_OF(link, struct question, link));
}

// Answers may add questions, at the end and settled already; they remove none.
void registry_on_link_down(struct sharing *sharing) {
    LIST_EACH (link, &sharing->lease_questions) {
        struct question *question = CONTAINER_OF(link, struct question, link);
        enum question_kind kind = question->kind;
        if (question->is_settled)
            continue;
        question->is_settled = true;
        // The store may have agreed to a claim whose answer was lost.
        if (kind == QUESTION_CLAIM) {
            question->kind = QUESTION_FINISH;
            mark_withdrawn(&question->lease.facts);
        }
        answer_without_store(sharing, kind, id_of(question));
    }
}

// A gateway that is out of reach may be renewing any lease, so meanwhile none runs out. A new store
// may not know of that gateway, so for a while the same holds for leases that are older than it.
void registry_on_turn(struct sharing *sharing) {
    int64_t now = gateway_now(sharing->gateway);
    int64_t store_age = now - sharing->link.store_began_at;
    bool is_degraded = sharing_is_degraded(sharing);
    if ((!is_degraded && store_age >= MEMBER_GONE_MS) || now < sharing->prolong_at)
        return;
    sharing->prolong_at = now + PROLONG_EVERY_MS;
    int64_t granted_before = is_degraded ? INT64_MAX : clock_wall_ms() - store_age;
    struct kl_scheduler *scheduler = sharing->gateway->scheduler;
    struct lease_facts lease;
    for (uint64_t id = kl_next_lease(scheduler, 0); id; id = kl_next_lease(scheduler, id)) {
        if (leases_facts(sharing->leases, id, &lease) && lease.granted_wall_ms < granted_before &&
            lease.record.left_ms < LEASE_GRACE_MS) {
            lease.record.left_ms = LEASE_GRACE_MS;
            kl_lease_adopt(scheduler, &lease.record, now);
        }
    }
    gateway_settle(sharing->gateway);
}

void registry_free(struct sharing *sharing) {
    LIST_EACH (link, &sharing->lease_questions)
        free(CONTAINER_OF(link, struct question, link));
}
