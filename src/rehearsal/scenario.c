// Text to a scenario: one directive a line, one row of DIRECTIVES each. Nothing is skipped: a line
// that cannot be read in full is an error that shows how it is written.
#include "rehearsal/scenario.h"

#include "rehearsal/phrase.h"

enum {
    MAX_LIMIT = 1000000,
    MAX_PROMPT_KIB = 1024,
    MAX_GROWTH_KIB = 128, // so that the longest turn's last prompt stays under 32 MiB
    HOUR_MS = 3600 * 1000,
    MAX_SHOWN_BYTES = 80,
};

#define MAX_MS ((int64_t)SCENARIO_MAX_SECONDS * 1000)

static const struct scenario DEFAULTS = {
    .duration_ms = 36000,
    .agents = 32,
    .calls_per_turn = 6,
    .pause_ms = 50,
    .restart_ms = 5000,
    .prompt_kib = 8,
    .growth_kib = 2,
    .pool_keys = {24, 10},
    .pool_count = 2,
    .call_ms = {750, 2250},
    .latency_ms = 50,
};

struct directive;
typedef bool reader(struct scenario *scenario, const struct directive *directive, slice *rest);

struct directive {
    const char *name;
    reader *read;
    const char *form; // what follows the name, for the error
    size_t offset;    // of the field that it fills
    struct range allowed;
    enum fate fate; // of the condition that it adds
};

static void *field_of(struct scenario *scenario, const struct directive *directive) {
    return (char *)scenario + directive->offset;
}

static bool read_count(struct scenario *scenario, const struct directive *directive, slice *rest) {
    return phrase_count(rest, directive->allowed, field_of(scenario, directive));
}

static bool read_time(struct scenario *scenario, const struct directive *directive, slice *rest) {
    return phrase_time(rest, directive->allowed, field_of(scenario, directive));
}

static bool read_times(struct scenario *scenario, const struct directive *directive, slice *rest) {
    return phrase_times(rest, directive->allowed, field_of(scenario, directive));
}

static bool read_share(struct scenario *scenario, const struct directive *directive, slice *rest) {
    return phrase_share(rest, field_of(scenario, directive));
}

static bool read_portion(struct scenario *scenario, const struct directive *directive,
                         slice *rest) {
    return phrase_portion(rest, field_of(scenario, directive));
}

static bool is_control(char c) {
    return (unsigned char)c < ' ' || c == 0x7f;
}

// Control characters become spaces, so that the text is safe to print.
static void copy_text(char *target, size_t capacity, slice text) {
    text = slice_take(text, capacity - 1);
    for (size_t i = 0; i < text.size; i++)
        target[i] = (char)(is_control(text.data[i]) ? ' ' : text.data[i]);
    target[text.size] = '\0';
}

static bool read_text(struct scenario *scenario, const struct directive *directive, slice *rest) {
    if (rest->size > (size_t)directive->allowed.high)
        return false;
    copy_text(field_of(scenario, directive), SCENARIO_MAX_TEXT, *rest);
    *rest = (slice){0};
    return true;
}

static slice unquoted(slice text) {
    text = slice_trim(text);
    bool quoted = text.size >= 2 && (text.data[0] == '"' || text.data[0] == '\'') &&
                  text.data[text.size - 1] == text.data[0];
    return quoted ? (slice){text.data + 1, text.size - 2} : text;
}

// Only what steers scheduling. A file from someone else must not be able to name a URL or a path.
static bool is_open_to_scenarios(slice name) {
    static const slice ENDINGS[] = {
        SLICE_INIT("_LANES_PER_KEY"), SLICE_INIT("_REQUESTS_PER_MINUTE"),
        SLICE_INIT("_TIER"),          SLICE_INIT("_MODEL_CANDIDATES"),
        SLICE_INIT("_FAILOVER"),      SLICE_INIT("_MAX_ATTEMPTS"),
        SLICE_INIT("_ROUNDS"),        SLICE_INIT("_SECONDS"),
        SLICE_INIT("_STREAM"),        SLICE_INIT("_MAX_QUEUE"),
    };
    for (size_t i = 0; i < COUNT_OF(ENDINGS); i++)
        if (slice_starts_with(name, SLICE("KEYLANE_")) && slice_ends_with(name, ENDINGS[i]))
            return true;
    return false;
}

static bool read_setting(struct scenario *scenario, const struct directive *directive,
                         slice *rest) {
    if (scenario->setting_count == SCENARIO_MAX_SETTINGS ||
        rest->size > (size_t)directive->allowed.high || slice_find(*rest, SLICE("=")) == NOT_FOUND)
        return false;
    slice name = slice_trim(slice_cut(rest, '='));
    slice value = unquoted(*rest);
    snprintf(scenario->settings[scenario->setting_count++], SCENARIO_MAX_TEXT, "%.*s=%.*s",
             SLICE_ARGS(name), SLICE_ARGS(value));
    *rest = (slice){0};
    return is_open_to_scenarios(name);
}

static bool read_keys(struct scenario *scenario, const struct directive *directive, slice *rest) {
    scenario->pool_count = 0;
    do {
        if (scenario->pool_count == SCENARIO_MAX_POOLS ||
            !phrase_count(rest, directive->allowed, &scenario->pool_keys[scenario->pool_count++]))
            return false;
    } while (phrase_sign(rest, ',') || phrase_starts_with_number(*rest));
    return true;
}

// Takes one of the words of the directive's form, "a|b|c", as its number from `allowed.low`.
static bool read_choice(struct scenario *scenario, const struct directive *directive, slice *rest) {
    slice choices = slice_of(directive->form);
    for (unsigned number = (unsigned)directive->allowed.low; choices.size; number++) {
        if (slice_equals_nocase(slice_cut(&choices, '|'), *rest)) {
            memcpy(field_of(scenario, directive), &number, sizeof number);
            *rest = (slice){0};
            return true;
        }
    }
    return false;
}

static bool read_scope_part(struct condition *condition, slice *rest) {
    // A second pool would silently replace the first.
    if (condition->pool == 0 && phrase_word(rest, "pool"))
        return phrase_count(rest, (struct range){1, MAX_LIMIT}, &condition->pool);
    if (phrase_word(rest, "key") || phrase_word(rest, "keys"))
        return phrase_counts(rest, (struct range){1, SCENARIO_MAX_POOL_KEYS}, &condition->keys);
    if (phrase_word(rest, "from"))
        return phrase_time(rest, (struct range){0, MAX_MS}, &condition->from_ms);
    if (phrase_word(rest, "to"))
        return phrase_time(rest, (struct range){0, MAX_MS}, &condition->until_ms);
    if (phrase_word(rest, "first-model"))
        return condition->first_model = true;
    return phrase_sign(rest, ',');
}

static bool read_amount(struct condition *condition, slice *rest) {
    bool stated = phrase_starts_with_number(*rest);
    switch (condition->fate) {
    case FATE_NO_LANE:
    case FATE_OVER_PER_MINUTE:
        return phrase_counts(rest, (struct range){1, MAX_LIMIT}, &condition->limit);
    case FATE_INVALID_KEY:
    case FATE_OUT_OF_QUOTA:
        return !stated || phrase_portion(rest, &condition->dead);
    default:
        return !stated || phrase_share(rest, &condition->chance);
    }
}

static bool read_condition(struct scenario *scenario, const struct directive *directive,
                           slice *rest) {
    struct condition condition = {.fate = directive->fate,
                                  .dead = {.share = 1},
                                  .chance = 1,
                                  .keys = {1, SCENARIO_MAX_POOL_KEYS},
                                  .until_ms = NEVER,
                                  .line = scenario->conditions[scenario->condition_count].line};
    if (!read_amount(&condition, rest))
        return false;
    while (slice_trim(*rest).size)
        if (!read_scope_part(&condition, rest))
            return false;
    scenario->conditions[scenario->condition_count++] = condition;
    return condition.from_ms < condition.until_ms;
}

#define FIELD(name) offsetof(struct scenario, name)
#define SCOPE " [pool N] [keys A-B] [first-model] [from TIME] [to LATER TIME]"

static const struct directive DIRECTIVES[] = {
    {"about", read_text, "TEXT, of up to 255 bytes", FIELD(about), {0, SCENARIO_MAX_TEXT - 1}},
    {"duration", read_time, "TIME, from 1s to 168h", FIELD(duration_ms), {1000, MAX_MS}},
    {"seconds", read_time, "N, from 1 to 604800", FIELD(duration_ms), {1000, MAX_MS}},
    {"repeat", read_time, "TIME, from 1s to 168h", FIELD(repeat_ms), {1000, MAX_MS}},
    {"agents", read_count, "N, from 1 to 100000", FIELD(agents), {1, SCENARIO_MAX_AGENTS}},
    {"calls-per-turn",
     read_count,
     "N, from 1 to 200",
     FIELD(calls_per_turn),
     {1, SCENARIO_MAX_CALLS_PER_TURN}},
    {"pause", read_time, "TIME, from 1ms to 1h", FIELD(pause_ms), {1, HOUR_MS}},
    {"restart", read_time, "TIME, from 1ms to 1h", FIELD(restart_ms), {1, HOUR_MS}},
    {"prompt-kb", read_count, "N, from 1 to 1024", FIELD(prompt_kib), {1, MAX_PROMPT_KIB}},
    {"growth-kb", read_count, "N, from 1 to 128", FIELD(growth_kib), {1, MAX_GROWTH_KIB}},
    {"delivery", read_choice, "live|whole", FIELD(delivery), {DELIVERY_LIVE}},
    {"high-priority", read_portion, "N or N%", FIELD(high_priority)},
    {"low-priority", read_portion, "N or N%", FIELD(low_priority)},
    {"poisoned", read_portion, "N or N%", FIELD(poisoned)},
    {"give-up", read_share, "N%", FIELD(give_up_chance)},
    {"keys",
     read_keys,
     "N, N ..., from 1 to 1024 for each of up to 16 pools",
     0,
     {1, SCENARIO_MAX_POOL_KEYS}},
    {"call-time", read_times, "TIME or TIME-TIME, from 20ms to 1h", FIELD(call_ms), {20, HOUR_MS}},
    {"latency", read_time, "TIME, from 1ms to 1h", FIELD(latency_ms), {1, HOUR_MS}},
    {"window", read_choice, "sliding|fixed|bucket", FIELD(window), {WINDOW_SLIDING}},
    {"set",
     read_setting,
     "KEYLANE_NAME=VALUE, for up to 32 settings that steer scheduling: no URL, key or path",
     0,
     {0, SCENARIO_MAX_TEXT - 1}},
    {"lanes", read_condition, "N or N-M" SCOPE, .fate = FATE_NO_LANE},
    {"per-minute", read_condition, "N or N-M" SCOPE, .fate = FATE_OVER_PER_MINUTE},
    {"invalid", read_condition, "[N or N%]" SCOPE, .fate = FATE_INVALID_KEY},
    {"out-of-quota", read_condition, "[N or N%]" SCOPE, .fate = FATE_OUT_OF_QUOTA},
    {"model-gone", read_condition, "[N%]" SCOPE, .fate = FATE_MODEL_GONE},
    {"unavailable", read_condition, "[N%]" SCOPE, .fate = FATE_UNAVAILABLE},
    {"overloaded", read_condition, "[N%]" SCOPE, .fate = FATE_OVERLOADED},
    {"error-event", read_condition, "[N%]" SCOPE, .fate = FATE_ERROR_EVENT},
    {"stalled", read_condition, "[N%]" SCOPE, .fate = FATE_STALLED},
    {"broken", read_condition, "[N%]" SCOPE, .fate = FATE_BROKEN},
};

static bool parse_directive(struct scenario *scenario, const struct directive *directive,
                            slice rest, struct buffer *why) {
    if (directive->read == read_condition && scenario->condition_count == SCENARIO_MAX_CONDITIONS) {
        buffer_printf(why, "more than %d lines of limits and trouble", SCENARIO_MAX_CONDITIONS);
        return false;
    }
    if (!phrase_sign(&rest, '='))
        phrase_sign(&rest, ':');
    rest = unquoted(rest);
    if (directive->read(scenario, directive, &rest) && slice_trim(rest).size == 0)
        return true;
    buffer_printf(why, "write it as: %s %s", directive->name, directive->form);
    return false;
}

static bool parse_line(struct scenario *scenario, slice line, struct buffer *why) {
    for (size_t i = 0; i < COUNT_OF(DIRECTIVES); i++)
        if (phrase_word(&line, DIRECTIVES[i].name))
            return parse_directive(scenario, &DIRECTIVES[i], line, why);
    buffer_printf(why, "a line starts with one of");
    for (size_t i = 0; i < COUNT_OF(DIRECTIVES); i++)
        buffer_printf(why, "%s %s", i ? "," : "", DIRECTIVES[i].name);
    return false;
}

bool scenario_parse(struct scenario *scenario, const char *name, slice text, struct buffer *error) {
    *scenario = DEFAULTS;
    copy_text(scenario->name, sizeof scenario->name, slice_of(name));
    if (slice_trim(text).size == 0) {
        buffer_printf(error, "%s: the file is empty", scenario->name);
        return false;
    }
    SCOPED_BUFFER(why);
    for (int number = 1; text.size; number++) {
        slice commented = slice_cut(&text, '\n'), line = slice_trim(slice_cut(&commented, '#'));
        if (scenario->condition_count < SCENARIO_MAX_CONDITIONS)
            scenario->conditions[scenario->condition_count].line = number;
        if (line.size == 0 || parse_line(scenario, line, &why))
            continue;
        // Of a line with a value only the name is shown: this may be an env file, given by mistake.
        char shown[MAX_SHOWN_BYTES];
        copy_text(shown, sizeof shown, slice_trim(slice_cut(&line, '=')));
        buffer_printf(error, "%s:%d: cannot read \"%s\"; %.*s", scenario->name, number, shown,
                      SLICE_ARGS(buffer_slice(&why)));
        return false;
    }
    return true;
}
