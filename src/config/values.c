// Reads one value of each plain type. A message says what would be right, never what was written.
#include "config/loader.h"

#include <ctype.h>

enum {
    MAX_CREDENTIAL_SIZE = 8192, // some keys are signed tokens of a few kilobytes
    MAX_DURATION_SECONDS = 86400,
};

bool is_usable(struct loader *loader, const struct variable *variable) {
    if (variable && variable->fault)
        reject(loader, variable->name, "%s", variable->fault);
    return variable && !variable->fault;
}

uint32_t read_number(struct loader *loader, const struct variable *variable, uint32_t low,
                     uint32_t high, uint32_t fallback) {
    if (!is_usable(loader, variable))
        return fallback;
    uint64_t number;
    if (slice_to_u64(slice_of(variable->value), &number) && number >= low && number <= high)
        return (uint32_t)number;
    reject(loader, variable->name, "must be a whole number from %u to %u, in digits only", low,
           high);
    return fallback;
}

// Not strtod, which also takes "nan", "1e3" and "0x10". Digits past the third are dropped.
static bool parse_milliseconds(slice text, int64_t *milliseconds) {
    slice whole = slice_cut(&text, '.');
    uint64_t seconds = 0;
    if (whole.size ? !slice_to_u64(whole, &seconds) : text.size == 0)
        return false;
    *milliseconds = (int64_t)MIN(seconds, MAX_DURATION_SECONDS + 1) * 1000;
    for (int64_t weight = 100; text.size; weight /= 10, text = slice_skip(text, 1)) {
        if (!isdigit((unsigned char)text.data[0]))
            return false;
        *milliseconds += (text.data[0] - '0') * weight;
    }
    return true;
}

int64_t read_duration(struct loader *loader, const struct variable *variable, int64_t low_ms,
                      int64_t fallback_ms) {
    if (!is_usable(loader, variable))
        return fallback_ms;
    int64_t milliseconds;
    if (parse_milliseconds(slice_of(variable->value), &milliseconds) && milliseconds >= low_ms &&
        milliseconds <= MAX_DURATION_SECONDS * 1000)
        return milliseconds;
    reject(loader, variable->name, "must be a number of seconds from %g to %d, such as 30 or 2.5",
           (double)low_ms / 1000, MAX_DURATION_SECONDS);
    return fallback_ms;
}

bool parse_switch(const char *text, bool *is_on) {
    static const char *const WORDS[] = {"off", "on", "0", "1", "false", "true", "no", "yes"};
    for (size_t i = 0; i < COUNT_OF(WORDS); i++) {
        if (strcasecmp(text, WORDS[i]) == 0) {
            *is_on = i % 2;
            return true;
        }
    }
    return false;
}

bool read_switch(struct loader *loader, const struct variable *variable, bool fallback) {
    bool is_on = fallback;
    if (is_usable(loader, variable) && !parse_switch(variable->value, &is_on))
        reject(loader, variable->name, "must be on or off");
    return is_on;
}

bool read_either(struct loader *loader, const struct variable *variable, const char *usual,
                 const char *other) {
    if (!is_usable(loader, variable) || strcasecmp(variable->value, usual) == 0)
        return false;
    if (strcasecmp(variable->value, other) == 0)
        return true;
    reject(loader, variable->name, "must be %s or %s", usual, other);
    return false;
}

const char *credential_fault(slice *text) {
    if (slice_equals_nocase(slice_take(*text, 7), SLICE("Bearer ")))
        *text = slice_trim(slice_skip(*text, 7));
    if (text->size == 0)
        return "is empty";
    if (text->size > MAX_CREDENTIAL_SIZE)
        return "is longer than 8192 bytes";
    for (size_t i = 0; i < text->size; i++) {
        unsigned char c = text->data[i];
        if (c == ' ' || c == '\t')
            return "holds a space";
        if (c == '"' || c == '\'' || c == '`')
            return "holds a stray quote";
        if (c < ' ' || c == 0x7f)
            return "holds a line break or a control character";
        if (c > 0x7f)
            return "holds a character outside ASCII, perhaps a curly quote or an invisible space";
    }
    return NULL;
}
