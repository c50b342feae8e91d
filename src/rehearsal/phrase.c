#include "rehearsal/phrase.h"

#include <ctype.h>
#include <math.h>

// More digits than any allowed value has, and few enough to stay exact in a double.
enum {
    MAX_DIGITS = 12
};

static const struct {
    const char *word;
    double ms;
} TIME_UNITS[] = {
    {"ms", 1},        {"s", 1e3},    {"sec", 1e3},     {"second", 1e3},
    {"seconds", 1e3}, {"m", 6e4},    {"min", 6e4},     {"minute", 6e4},
    {"minutes", 6e4}, {"h", 3600e3}, {"hour", 3600e3}, {"hours", 3600e3},
};

bool phrase_word(slice *rest, const char *word) {
    slice text = slice_trim(*rest);
    size_t size = strlen(word);
    if (text.size < size || (text.size > size && isalpha((unsigned char)text.data[size])))
        return false;
    for (size_t i = 0; i < size; i++)
        if ((text.data[i] == '_' ? '-' : ascii_lower(text.data[i])) != word[i])
            return false;
    *rest = slice_skip(text, size);
    return true;
}

bool phrase_sign(slice *rest, char sign) {
    slice text = slice_trim(*rest);
    if (text.size == 0 || text.data[0] != sign)
        return false;
    *rest = slice_skip(text, 1);
    return true;
}

static size_t count_digits(slice text) {
    size_t count = 0;
    while (count < text.size && isdigit((unsigned char)text.data[count]))
        count++;
    return count;
}

bool phrase_starts_with_number(slice rest) {
    return count_digits(slice_trim(rest)) > 0;
}

// Returns how many digits it read: 0 for none, or too many.
static size_t read_digits(slice *rest, uint64_t *value) {
    size_t count = count_digits(*rest);
    if (count > MAX_DIGITS || !slice_to_u64(slice_take(*rest, count), value))
        return 0;
    *rest = slice_skip(*rest, count);
    return count;
}

static bool read_decimal(slice *rest, double *value) {
    uint64_t whole = 0, fraction = 0;
    size_t places = 0;
    *rest = slice_trim(*rest);
    if (!read_digits(rest, &whole))
        return false;
    if (slice_starts_with(*rest, SLICE("."))) {
        *rest = slice_skip(*rest, 1);
        places = read_digits(rest, &fraction);
        if (places == 0)
            return false;
    }
    *value = (double)whole + (double)fraction / pow(10, (double)places);
    return true;
}

static bool is_within(struct range allowed, int64_t value) {
    return value >= allowed.low && value <= allowed.high;
}

bool phrase_count(slice *rest, struct range allowed, int64_t *count) {
    uint64_t value = 0;
    *rest = slice_trim(*rest);
    if (!read_digits(rest, &value))
        return false;
    *count = (int64_t)value;
    return is_within(allowed, *count);
}

bool phrase_counts(slice *rest, struct range allowed, struct range *counts) {
    if (!phrase_count(rest, allowed, &counts->low))
        return false;
    counts->high = allowed.low = counts->low;
    return !phrase_sign(rest, '-') || phrase_count(rest, allowed, &counts->high);
}

// In milliseconds; 0 where none is written.
static double read_time_unit(slice *rest) {
    for (size_t i = 0; i < COUNT_OF(TIME_UNITS); i++)
        if (phrase_word(rest, TIME_UNITS[i].word))
            return TIME_UNITS[i].ms;
    return 0;
}

static bool to_ms(double number, double unit_ms, struct range allowed, int64_t *ms) {
    *ms = llround(number * (unit_ms > 0 ? unit_ms : 1e3));
    return is_within(allowed, *ms);
}

bool phrase_time(slice *rest, struct range allowed, int64_t *ms) {
    double number = 0;
    return read_decimal(rest, &number) && to_ms(number, read_time_unit(rest), allowed, ms);
}

bool phrase_times(slice *rest, struct range allowed, struct range *ms) {
    double low = 0;
    if (!read_decimal(rest, &low))
        return false;
    double low_unit = read_time_unit(rest), high = low, high_unit = low_unit;
    if (phrase_sign(rest, '-')) {
        if (!read_decimal(rest, &high))
            return false;
        high_unit = read_time_unit(rest);
    }
    // In "750-2250ms" the one unit is meant for both.
    return to_ms(low, low_unit > 0 ? low_unit : high_unit, allowed, &ms->low) &&
           to_ms(high, high_unit, allowed, &ms->high) && ms->low <= ms->high;
}

bool phrase_share(slice *rest, double *share) {
    double percent = 0;
    if (!read_decimal(rest, &percent) || !phrase_sign(rest, '%') || percent > 100)
        return false;
    *share = percent / 100;
    return true;
}

bool phrase_portion(slice *rest, struct portion *portion) {
    slice start = *rest;
    *portion = (struct portion){0};
    if (phrase_share(rest, &portion->share))
        return true;
    *rest = start;
    return phrase_count(rest, (struct range){0, SCENARIO_MAX_AGENTS}, &portion->count);
}
