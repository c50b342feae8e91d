// The measuring stick itself: the fake provider, the agents and the ceiling, against sums that can
// be done by hand. No scheduler takes part.
#include "unit.h"

#include "scenarios.h"

#include "rehearsal/ceiling.h"
#include "rehearsal/script.h"
#include "rehearsal/variables.h"

struct bench {
    struct scenario scenario;
    struct tally tally;
    struct fake_provider *provider;
};

static void open_bench(struct bench *bench, struct scenario scenario, uint64_t seed) {
    *bench = (struct bench){scenario};
    SCOPED_CONFIG(config) = scenario_own_config(&scenario);
    bench->provider = fake_provider_new(&bench->scenario, &config->topology, seed, &bench->tally);
}

static void close_bench(struct bench *bench) {
    fake_provider_free(bench->provider);
}

#define BENCH(text)                                                                                \
    SCOPED(close_bench) struct bench bench;                                                        \
    open_bench(&bench, scenario_from_text(text), 1)

static struct fake_call begin(struct bench *bench, size_t key, int64_t now_ms) {
    return fake_provider_begin(bench->provider, key, true, &(struct prompt){0, 1, 100}, now_ms);
}

// A call that ends at once.
static enum fate try_key(struct bench *bench, size_t key, int64_t now_ms) {
    struct fake_call call = begin(bench, key, now_ms);
    fake_provider_end(bench->provider, &call);
    return call.fate;
}

static int count_keys(struct bench *bench, enum fate fate, int64_t now_ms) {
    int count = 0;
    for (size_t key = 0; key < fake_provider_key_count(bench->provider); key++)
        count += try_key(bench, key, now_ms) == fate;
    return count;
}

TEST(the_incident_has_five_dead_keys_and_its_three_outages) {
    for (uint64_t seed = 0; seed < 50; seed++) {
        SCOPED(close_bench) struct bench bench;
        open_bench(&bench, builtin_scenario_with("incident", ""), seed);
        assert_int_equal(count_keys(&bench, FATE_OUT_OF_QUOTA, 0), 4);
        assert_int_equal(count_keys(&bench, FATE_INVALID_KEY, 0), 1);
        int overloaded = 0, unavailable = 0, both = 0;
        for (int64_t ms = 0; ms < 36000; ms += 1000) {
            overloaded += count_keys(&bench, FATE_OVERLOADED, ms) > 0;
            unavailable += count_keys(&bench, FATE_UNAVAILABLE, ms) > 0;
            both += count_keys(&bench, FATE_SERVED, ms) == 0;
        }
        assert_true(overloaded == 9 + 3 && unavailable == 7 && both == 3);
    }
}

TEST(a_key_refuses_one_call_too_many_and_its_limit_may_move) {
    BENCH("keys 1\nlanes 2\nlanes 3 from 10s to 20s\nrepeat 30s");
    struct fake_call first = begin(&bench, 0, 0);
    assert_int_equal(begin(&bench, 0, 0).fate, FATE_SERVED);
    assert_int_equal(try_key(&bench, 0, 9999), FATE_NO_LANE);
    assert_int_equal(try_key(&bench, 0, 10000), FATE_SERVED);
    assert_int_equal(try_key(&bench, 0, 20000), FATE_NO_LANE);
    assert_int_equal(try_key(&bench, 0, 40000), FATE_SERVED);
    fake_provider_end(bench.provider, &first);
    assert_int_equal(try_key(&bench, 0, 50000), FATE_SERVED);
    assert_int_equal(bench.tally.calls_refused, 2);
}

// After three calls at 50 s, when a limit of three a minute admits the fourth.
static void assert_reopens(const char *text, int64_t at_ms) {
    BENCH(text);
    for (int i = 0; i < 3; i++)
        assert_int_equal(try_key(&bench, 0, 50000), FATE_SERVED);
    assert_int_equal(try_key(&bench, 0, at_ms - 1), FATE_OVER_PER_MINUTE);
    assert_int_equal(fake_provider_open_at(bench.provider, 0, 50000), at_ms);
    assert_int_equal(try_key(&bench, 0, at_ms), FATE_SERVED);
}

TEST(each_kind_of_window_reopens_in_its_own_way) {
    assert_reopens("per-minute 3\nwindow sliding", 110000);
    assert_reopens("per-minute 3\nwindow fixed", 60000);
    assert_reopens("per-minute 3\nwindow bucket", 70000);
}

TEST(random_faults_come_at_their_stated_rates) {
    BENCH("overloaded 25%\nerror-event 5%\nbroken 10%");
    int fates[FATE_COUNT] = {0};
    for (int i = 0; i < 20000; i++)
        fates[try_key(&bench, 0, i)]++;
    assert_in_range(fates[FATE_OVERLOADED], 4800, 5200);
    assert_in_range(fates[FATE_ERROR_EVENT], 900, 1100);
    assert_in_range(fates[FATE_BROKEN], 1850, 2150);
    assert_int_equal(bench.tally.calls_refused, 20000 - fates[FATE_SERVED]);
}

TEST(only_the_same_key_has_seen_a_conversation) {
    BENCH("lanes 9");
    const struct {
        size_t key;
        struct prompt prompt;
        int64_t cached;
    } calls[] = {{0, {0, 7, 800}, 0},     {0, {0, 7, 1000}, 800}, {1, {0, 7, 1200}, 0},
                 {0, {0, 7, 1400}, 1000}, {0, {1, 8, 800}, 0},    {0, {0, 9, 800}, 0}};
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        assert_int_equal(
            fake_provider_begin(bench.provider, calls[i].key, true, &calls[i].prompt, 0)
                .cached_bytes,
            calls[i].cached);
    assert_true(bench.tally.cached_bytes == 1800 && bench.tally.prompt_bytes == 6000);
}

static int64_t ceiling_of(const char *text) {
    struct scenario scenario = scenario_from_text(text);
    SCOPED_CONFIG(config) = scenario_own_config(&scenario);
    return ceiling_calls(&scenario, &config->topology, 1);
}

// 50 agents whose calls take one second, for a little over 100 s.
#define STEADY "agents 50\ncall-time 1s\npause 1ms\nduration 100.5s\n"

TEST(the_ceiling_is_what_the_lanes_the_agents_or_the_limits_allow) {
    assert_int_equal(ceiling_of(STEADY "keys 3, 2"), 10 * 100);
    assert_int_equal(ceiling_of(STEADY "keys 100"), 50 * 100);
    assert_int_equal(ceiling_of(STEADY "keys 100\npoisoned 5"), 45 * 100);
    assert_int_equal(ceiling_of(STEADY "keys 5\nper-minute 10"), 5 * 10 * 2);
    assert_int_equal(ceiling_of(STEADY "keys 5\nout-of-quota 2"), 6 * 100);
    assert_int_equal(ceiling_of(STEADY "keys 5\nunavailable from 10s to 40s"), 10 * 70);
    assert_int_equal(ceiling_of(STEADY "keys 5\noverloaded 50%\nbroken 40%"), 10 * 100);
    assert_int_equal(ceiling_of(STEADY "keys 5\noverloaded first-model"), 0);
    assert_int_equal(
        ceiling_of(STEADY "keys 5\noverloaded first-model\nset KEYLANE_MODEL_CANDIDATES=b"), 1000);
}

struct recorder {
    struct timeline timeline;
    struct prompt last;
    int sent;
};

static void record(void *context, const struct prompt *prompt, enum kl_priority priority) {
    (void)priority;
    struct recorder *recorder = context;
    recorder->last = *prompt;
    recorder->sent++;
}

TEST(an_agent_retries_as_the_sdk_does) {
    const struct {
        struct answer answer;
        int64_t next_after_ms;
        int64_t next_kib;
        int64_t lost;
    } steps[] = {
        {{.finished = true}, 50, 10, 0},
        {{.status = 503}, 2000, 10, 0},
        {{.status = 429, .retry_after_ms = 60000}, 4000, 10, 0},
        {{.finished = true}, 50, 12, 0},
        {{.status = 429, .retry_after_ms = 59000}, 59000, 12, 0},
        {{.status = 0}, 4000, 12, 0},
        {{.status = 529}, 5000, 8, 1},
        {{.status = 402}, 5000, 8, 2},
        {{.status = 200}, 5000, 8, 3},
    };
    struct scenario scenario = scenario_from_text("agents 1\nduration 1h");
    struct recorder recorder = {0};
    struct tally tally = {0};
    struct swarm *swarm =
        swarm_new(&scenario, 1, &recorder.timeline, (struct carrier){&recorder, record}, &tally);
    assert_true(timeline_step(&recorder.timeline, NEVER));
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        int64_t answered_ms = recorder.timeline.now_ms;
        swarm_answer(swarm, 0, steps[i].answer);
        assert_true(timeline_step(&recorder.timeline, NEVER));
        assert_int_equal(recorder.sent, i + 2);
        assert_int_equal(recorder.timeline.now_ms - answered_ms, steps[i].next_after_ms);
        assert_int_equal(recorder.last.bytes, steps[i].next_kib * 1024);
        assert_int_equal(tally.turns_lost, steps[i].lost);
    }
    assert_int_equal(tally.longest_call_ms, 63000);
    swarm_free(swarm);
    timeline_free(&recorder.timeline);
}

TEST(the_provider_reads_back_what_an_agent_sends) {
    struct scenario scenario = scenario_from_text("agents 9");
    struct prompt prompt = {8, UINT64_MAX, 14 * 1024, true};
    SCOPED_BUFFER(body);
    script_append_request(&body, &scenario, &prompt, FAKE_MODEL "1");
    struct script_request read;
    assert_true(script_read_request(buffer_slice(&body), &scenario, &read));
    assert_true(read.wants_stream && read.first_model && read.prompt.poisoned);
    assert_true(read.prompt.agent == 8 && read.prompt.conversation == UINT64_MAX);
    assert_int_equal(read.prompt.bytes, prompt.bytes);
    assert_false(script_read_request(SLICE("{\"messages\":"), &scenario, &read));
}

TEST(a_cut_stream_that_was_given_an_ending_is_not_an_answer) {
    for (size_t pieces = 0; pieces <= ANSWER_PIECES; pieces++) {
        SCOPED_BUFFER(stream);
        script_append_opening(&stream);
        for (size_t i = 0; i < pieces; i++)
            script_append_piece(&stream, i);
        assert_false(script_is_whole_answer(buffer_slice(&stream)));
        script_append_ending(&stream, 1, 1);
        assert_int_equal(script_is_whole_answer(buffer_slice(&stream)), pieces == ANSWER_PIECES);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_incident_has_five_dead_keys_and_its_three_outages),
        cmocka_unit_test(a_key_refuses_one_call_too_many_and_its_limit_may_move),
        cmocka_unit_test(each_kind_of_window_reopens_in_its_own_way),
        cmocka_unit_test(random_faults_come_at_their_stated_rates),
        cmocka_unit_test(only_the_same_key_has_seen_a_conversation),
        cmocka_unit_test(the_ceiling_is_what_the_lanes_the_agents_or_the_limits_allow),
        cmocka_unit_test(an_agent_retries_as_the_sdk_does),
        cmocka_unit_test(the_provider_reads_back_what_an_agent_sends),
        cmocka_unit_test(a_cut_stream_that_was_given_an_ending_is_not_an_answer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
