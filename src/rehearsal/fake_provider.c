#include "rehearsal/fake_provider.h"

#include "rehearsal/chance.h"
#include "rehearsal/memory.h"
#include "rehearsal/minute_limit.h"

#include <math.h>

enum {
    LANES_UNLESS_STATED = 2,
    NO_LIMIT = INT32_MAX,
    // The first text comes this far into a call, and an error event in its place.
    FIRST_TEXT_DIVISOR = 10,
};

struct fake_key {
    int pool_number;
    int position; // from 1
    bool has_other_models;
    uint64_t conditions; // one bit for each that touches this key
    bool counts_minutes;
    int64_t in_flight;
    struct minute_limit minute;
};

// How much of a conversation one key has seen.
struct cache_entry {
    uint64_t conversation;
    size_t key;
    int64_t bytes;
};

struct fake_provider {
    const struct scenario *scenario;
    struct tally *tally;
    uint64_t seed;
    // The nth served call takes the nth time, whoever schedules it.
    struct random call_times;
    struct random faults;
    struct fake_key *keys;
    size_t key_count;
    // For each agent, as many entries as one conversation can have keys that served it.
    struct cache_entry *cache;
};

// What is in force for one key and model at one moment.
struct outlook {
    enum fate fate;
    int64_t lanes;
    int64_t per_minute;
};

const struct refusal *fate_refusal(enum fate fate) {
    static const struct refusal REFUSALS[] = {
        [FATE_INVALID_KEY] = {401, 1000, "This key is not valid."},
        [FATE_OUT_OF_QUOTA] = {429, 1113, "This key has no balance left."},
        [FATE_MODEL_GONE] = {404, 0, "There is no such model."},
        [FATE_UNAVAILABLE] = {503, 0, "The service is unavailable."},
        [FATE_OVERLOADED] = {429, 1305, "The service is overloaded for now."},
        [FATE_NO_LANE] = {429, 1302, "This key has reached its rate limit."},
        // Word for word the same, as at Z.ai: the gateway cannot tell which limit it has met.
        [FATE_OVER_PER_MINUTE] = {429, 1302, "This key has reached its rate limit."},
        [FATE_ERROR_EVENT] = {200, 1305, "The service is overloaded for now."},
    };
    ASSERT((size_t)fate < COUNT_OF(REFUSALS));
    return &REFUSALS[fate];
}

// A key's luck under one condition. It stays the same when other keys are added.
static uint64_t lot_of(const struct fake_provider *provider, const struct fake_key *key,
                       size_t condition) {
    uint64_t index = (uint64_t)key->pool_number * KL_POOL_STRIDE + (uint64_t)key->position;
    uint64_t member = index * SCENARIO_MAX_CONDITIONS + condition;
    return chance_stream(provider->seed, CHANCE_KEYS, member).state;
}

static bool is_in_scope(const struct condition *condition, const struct fake_key *key) {
    return (condition->pool == 0 || condition->pool == key->pool_number) &&
           key->position >= condition->keys.low && key->position <= condition->keys.high;
}

struct draw {
    bool taken; // another condition has killed this key
    uint64_t lot;
    struct fake_key *key;
};

static int compare_draws(const void *left, const void *right) {
    const struct draw *a = left, *b = right;
    return a->taken != b->taken ? a->taken - b->taken : (a->lot > b->lot) - (a->lot < b->lot);
}

// Marks the keys that a condition touches. `killers` are the earlier conditions that kill keys,
// whose keys are drawn last, so that "4 spent and 1 invalid" are five.
static void assign_condition(struct fake_provider *provider, size_t index, uint64_t killers) {
    const struct condition *condition = &provider->scenario->conditions[index];
    struct draw *draws = NEW_ARRAY(struct draw, provider->key_count);
    size_t count = 0;
    for (size_t i = 0; i < provider->key_count; i++) {
        struct fake_key *key = &provider->keys[i];
        if (is_in_scope(condition, key))
            draws[count++] =
                (struct draw){(key->conditions & killers) != 0, lot_of(provider, key, index), key};
    }
    qsort(draws, count, sizeof *draws, compare_draws);
    for (int64_t i = 0; i < portion_of(condition->dead, (int64_t)count); i++) {
        draws[i].key->conditions |= (uint64_t)1 << index;
        draws[i].key->counts_minutes |= condition->fate == FATE_OVER_PER_MINUTE;
    }
    free(draws);
}

static void lay_out_keys(struct fake_provider *provider, const struct kl_topology *topology) {
    for (int i = 0; i < topology->pool_count; i++)
        provider->key_count += (size_t)topology->pools[i].key_count;
    struct fake_key *key = provider->keys = NEW_ARRAY(struct fake_key, provider->key_count);
    for (int i = 0; i < topology->pool_count; i++) {
        const struct kl_pool *pool = &topology->pools[i];
        for (int position = 1; position <= pool->key_count; position++)
            *key++ = (struct fake_key){pool->number, position, pool->candidates.count > 0};
    }
}

struct fake_provider *fake_provider_new(const struct scenario *scenario,
                                        const struct kl_topology *topology, uint64_t seed,
                                        struct tally *tally) {
    struct fake_provider *provider = NEW(struct fake_provider);
    *provider = (struct fake_provider){
        .scenario = scenario,
        .tally = tally,
        .seed = seed,
        .call_times = chance_stream(seed, CHANCE_CALL_TIMES, 0),
        .faults = chance_stream(seed, CHANCE_FAULTS, 0),
        .cache = NEW_ARRAY(struct cache_entry, (scenario->agents + 1) * scenario->calls_per_turn),
    };
    lay_out_keys(provider, topology);
    uint64_t killers = 0;
    for (size_t i = 0; i < scenario->condition_count; i++) {
        assign_condition(provider, i, killers);
        killers |= (uint64_t)(scenario->conditions[i].fate <= FATE_OUT_OF_QUOTA) << i;
    }
    return provider;
}

void fake_provider_free(struct fake_provider *provider) {
    for (size_t i = 0; i < provider->key_count; i++)
        minute_limit_free(&provider->keys[i].minute);
    free(provider->keys);
    free(provider->cache);
    free(provider);
}

size_t fake_provider_key_count(const struct fake_provider *provider) {
    return provider->key_count;
}

static int64_t scenario_clock(const struct scenario *scenario, int64_t now_ms) {
    return scenario->repeat_ms ? now_ms % scenario->repeat_ms : now_ms;
}

bool condition_is_active(const struct scenario *scenario, const struct condition *condition,
                         int64_t now_ms) {
    int64_t clock_ms = scenario_clock(scenario, now_ms);
    return clock_ms >= condition->from_ms && clock_ms < condition->until_ms;
}

static int64_t limit_of(const struct fake_provider *provider, const struct fake_key *key,
                        size_t condition) {
    struct range limit = provider->scenario->conditions[condition].limit;
    struct random lot = {lot_of(provider, key, condition)};
    return random_between(&lot, limit.low, limit.high);
}

// Random faults share one `luck` in [0, 1), so that 25% and 5% make 30%; an infinite one escapes
// them all. Of two limits, the one that is written later holds.
static struct outlook outlook_of(const struct fake_provider *provider, const struct fake_key *key,
                                 bool first_model, double luck, int64_t now_ms) {
    struct outlook outlook = {FATE_SERVED, LANES_UNLESS_STATED, NO_LIMIT};
    for (uint64_t bits = key->conditions; bits; bits &= bits - 1) {
        size_t index = (size_t)__builtin_ctzll(bits);
        const struct condition *condition = &provider->scenario->conditions[index];
        if ((condition->first_model && !first_model) ||
            !condition_is_active(provider->scenario, condition, now_ms))
            continue;
        if (condition->fate == FATE_NO_LANE)
            outlook.lanes = limit_of(provider, key, index);
        else if (condition->fate == FATE_OVER_PER_MINUTE)
            outlook.per_minute = limit_of(provider, key, index);
        else if (condition->chance >= 1 || (luck >= 0 && (luck -= condition->chance) < 0))
            outlook.fate = MIN(outlook.fate, condition->fate);
    }
    return outlook;
}

static int64_t minute_open_at(const struct fake_provider *provider, const struct fake_key *key,
                              struct outlook outlook, int64_t now_ms) {
    if (outlook.per_minute == NO_LIMIT)
        return now_ms;
    return minute_limit_open_at(&key->minute, provider->scenario->window, outlook.per_minute,
                                now_ms);
}

// Returns the bytes of this prompt that the key had seen, and remembers the rest.
static int64_t use_cache(struct fake_provider *provider, size_t key, const struct prompt *prompt) {
    size_t count = (size_t)provider->scenario->calls_per_turn;
    struct cache_entry *entries = &provider->cache[prompt->agent * count], *spare = entries;
    for (size_t i = 0; i < count; i++) {
        if (entries[i].conversation != prompt->conversation) {
            spare = &entries[i];
        } else if (entries[i].key == key) {
            int64_t cached = MIN(entries[i].bytes, prompt->bytes);
            entries[i].bytes = prompt->bytes;
            return cached;
        }
    }
    *spare = (struct cache_entry){prompt->conversation, key, prompt->bytes};
    return 0;
}

static void plan_stream(struct fake_provider *provider, struct fake_call *call, int64_t now_ms) {
    struct range times = provider->scenario->call_ms;
    struct random *source = call->fate == FATE_SERVED ? &provider->call_times : &provider->faults;
    int64_t length_ms = random_between(source, times.low, times.high);
    int64_t text_ms = now_ms + length_ms / FIRST_TEXT_DIVISOR;
    call->head_ms = MIN(call->head_ms, text_ms);
    if (call->fate == FATE_ERROR_EVENT) {
        call->end_ms = text_ms;
    } else if (call->fate == FATE_STALLED) {
        call->end_ms = NEVER;
    } else {
        call->output_ms = text_ms;
        call->end_ms = now_ms + (call->fate == FATE_BROKEN ? length_ms / 2 : length_ms);
    }
}

static struct fake_call start_call(struct fake_provider *provider, size_t key_number,
                                   struct outlook outlook, int64_t now_ms) {
    int64_t head_ms = now_ms + provider->scenario->latency_ms;
    struct fake_call call = {key_number, outlook.fate, head_ms, NEVER, head_ms};
    if (!fate_is_admitted(call.fate))
        return call;
    struct fake_key *key = &provider->keys[key_number];
    key->in_flight++;
    if (key->counts_minutes)
        minute_limit_count(&key->minute, outlook.per_minute, now_ms);
    plan_stream(provider, &call, now_ms);
    return call;
}

struct fake_call fake_provider_begin(struct fake_provider *provider, size_t key_number,
                                     bool first_model, const struct prompt *prompt,
                                     int64_t now_ms) {
    const struct fake_key *key = &provider->keys[key_number];
    double luck = random_fraction(&provider->faults);
    struct outlook outlook = outlook_of(provider, key, first_model, luck, now_ms);
    if (prompt->poisoned)
        outlook.fate = MIN(outlook.fate, FATE_OVERLOADED);
    if (key->in_flight >= outlook.lanes)
        outlook.fate = MIN(outlook.fate, FATE_NO_LANE);
    if (minute_open_at(provider, key, outlook, now_ms) > now_ms)
        outlook.fate = MIN(outlook.fate, FATE_OVER_PER_MINUTE);

    struct fake_call call = start_call(provider, key_number, outlook, now_ms);
    if (call.fate != FATE_SERVED) {
        provider->tally->calls_refused++;
        return call;
    }
    call.cached_bytes = use_cache(provider, key_number, prompt);
    provider->tally->prompt_bytes += prompt->bytes;
    provider->tally->cached_bytes += call.cached_bytes;
    return call;
}

void fake_provider_end(struct fake_provider *provider, const struct fake_call *call) {
    provider->keys[call->key].in_flight -= fate_is_admitted(call->fate);
    ASSERT(provider->keys[call->key].in_flight >= 0);
}

// Conditions only ever add trouble to a pool's first model, so another is never worse off.
static struct outlook best_outlook(const struct fake_provider *provider, const struct fake_key *key,
                                   int64_t now_ms) {
    return outlook_of(provider, key, !key->has_other_models, INFINITY, now_ms);
}

static int64_t next_change(const struct scenario *scenario, int64_t now_ms) {
    int64_t clock_ms = scenario_clock(scenario, now_ms);
    int64_t next_ms = scenario->repeat_ms ? scenario->repeat_ms : NEVER;
    for (size_t i = 0; i < scenario->condition_count; i++) {
        const struct condition *condition = &scenario->conditions[i];
        if (condition->from_ms > clock_ms)
            next_ms = MIN(next_ms, condition->from_ms);
        else if (condition->until_ms > clock_ms)
            next_ms = MIN(next_ms, condition->until_ms);
    }
    return next_ms == NEVER ? NEVER : now_ms + next_ms - clock_ms;
}

int64_t fake_provider_open_at(const struct fake_provider *provider, size_t key_number,
                              int64_t now_ms) {
    const struct fake_key *key = &provider->keys[key_number];
    struct outlook outlook = best_outlook(provider, key, now_ms);
    int64_t change_ms = next_change(provider->scenario, now_ms);
    if (outlook.fate != FATE_SERVED || key->in_flight >= outlook.lanes)
        return change_ms;
    return MIN(change_ms, minute_open_at(provider, key, outlook, now_ms));
}

struct fake_call fake_provider_begin_lucky(struct fake_provider *provider, size_t key,
                                           int64_t now_ms) {
    return start_call(provider, key, best_outlook(provider, &provider->keys[key], now_ms), now_ms);
}
