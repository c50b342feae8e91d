// Durations and dates. Numbers are read as doubles, so that a huge one is cut, not wrapped.
#include "providers/times.h"

#include <ctype.h>
#include <math.h>
#include <time.h>

enum {
    SECOND = 1000,
    MINUTE = 60 * SECOND,
    HOUR = 60 * MINUTE,
    DAY = 24 * HOUR,
    LONGEST_DATE = 48, // bytes
};

static int64_t bounded(double wait_ms) {
    return wait_ms < 0 ? UNSTATED : llround(fmin(wait_ms, (double)LONGEST_WAIT_MS));
}

static bool starts_with_digit(slice text) {
    return text.size > 0 && isdigit((unsigned char)text.data[0]);
}

static bool take_word(slice *text, slice word) {
    bool found = slice_equals_nocase(slice_take(*text, word.size), word);
    *text = slice_skip(*text, found ? word.size : 0);
    return found;
}

// Consumes a point and the digits after it, if `text` starts so.
static double take_fraction(slice *text) {
    double fraction = 0, weight = 1;
    if (starts_with_digit(slice_skip(*text, 1)) && take_word(text, SLICE(".")))
        for (; starts_with_digit(*text); *text = slice_skip(*text, 1))
            fraction += (text->data[0] - '0') * (weight /= 10);
    return fraction;
}

static bool take_number(slice *text, double *number) {
    if (!starts_with_digit(*text))
        return false;
    for (*number = 0; starts_with_digit(*text); *text = slice_skip(*text, 1))
        *number = *number * 10 + (text->data[0] - '0');
    *number += take_fraction(text);
    return true;
}

// Gives its length in milliseconds; 0 if the next word is no unit.
static int take_unit(slice *text) {
    static const struct {
        const char *names;
        int length;
    } units[] = {
        {"ms millisecond milliseconds", 1},
        {"s sec secs second seconds", SECOND},
        {"m min mins minute minutes", MINUTE},
        {"h hr hrs hour hours", HOUR},
        {"d day days", DAY},
    };
    size_t size = 0;
    while (size < text->size && isalpha((unsigned char)text->data[size]))
        size++;
    for (size_t i = 0; i < COUNT_OF(units); i++)
        for (slice names = slice_of(units[i].names); names.size > 0;)
            if (slice_equals_nocase(slice_cut(&names, ' '), slice_take(*text, size))) {
                *text = slice_skip(*text, size);
                return units[i].length;
            }
    return 0;
}

// Consumes "1h37m47.4s" or "2 minutes 5 seconds".
static int64_t take_duration(slice *text) {
    double total = -1, number;
    for (slice rest = *text; take_number(&rest, &number); rest = slice_trim(rest)) {
        rest = slice_trim(rest);
        int unit = take_unit(&rest);
        if (unit == 0)
            break;
        total = fmax(total, 0) + number * unit;
        *text = rest;
    }
    return bounded(total);
}

// Consumes a date in strptime's `format`, whose words are in capitals, and gives it in milliseconds
// since 1970.
static bool take_date(slice *text, const char *format, double *moment) {
    char copy[LONGEST_DATE + 1] = {0};
    for (size_t i = 0; i < MIN(text->size, LONGEST_DATE); i++)
        copy[i] = (char)toupper((unsigned char)text->data[i]);
    struct tm fields = {0};
    const char *rest = strptime(copy, format, &fields);
    if (!rest)
        return false;
    *text = slice_skip(*text, (size_t)(rest - copy));
    double zone_seconds = (double)fields.tm_gmtoff; // timegm clears it
    *moment = ((double)timegm(&fields) - zone_seconds) * SECOND;
    return true;
}

// HTTP asks that its two obsolete forms be read too.
static bool take_http_date(slice *text, double *moment) {
    return take_date(text, "%a, %d %b %Y %H:%M:%S GMT", moment) ||
           take_date(text, "%A, %d-%b-%y %H:%M:%S GMT", moment) ||
           take_date(text, "%a %b %d %H:%M:%S %Y", moment);
}

static bool take_rfc3339_date(slice *text, double *moment) {
    if (take_date(text, "%Y-%m-%dT%H:%M:%S%z", moment))
        return true;
    if (!take_date(text, "%Y-%m-%dT%H:%M:%S", moment))
        return false;
    *moment += take_fraction(text) * SECOND;
    return take_word(text, SLICE("Z")) || take_word(text, SLICE("+00:00"));
}

int64_t provider_now_ms(struct headers headers, int64_t wall_ms) {
    slice date = headers_find(headers, SLICE("date"));
    double moment;
    // The header drops fractions of a second, so where it agrees our own clock is the finer one.
    if (!take_http_date(&date, &moment) || fabs(moment - (double)wall_ms) < 2 * SECOND)
        return wall_ms;
    return (int64_t)moment;
}

// No provider asks for a wait of 30 years, so such a number counts from 1970.
static int64_t wait_from_number(double number, int64_t now_ms) {
    if (number >= 1e12)
        return bounded(number - (double)now_ms);
    return bounded(number * SECOND - (number >= 1e9 ? (double)now_ms : 0));
}

int64_t wait_from_value(slice value, int64_t now_ms) {
    value = slice_trim(value);
    slice rest = value;
    double number;
    if (take_number(&rest, &number) && rest.size == 0)
        return wait_from_number(number, now_ms);
    rest = value;
    int64_t duration = take_duration(&rest);
    if (rest.size == 0)
        return duration;
    if (take_http_date(&value, &number) || take_rfc3339_date(&value, &number))
        return bounded(number - (double)now_ms);
    return UNSTATED;
}

int64_t wait_from_headers(struct headers headers, int64_t now_ms) {
    slice milliseconds = slice_trim(headers_find(headers, SLICE("retry-after-ms")));
    double number;
    if (take_number(&milliseconds, &number) && milliseconds.size == 0)
        return bounded(number);
    return wait_from_value(headers_find(headers, SLICE("retry-after")), now_ms);
}

static int64_t wait_at_start(slice text, int64_t now_ms) {
    double moment;
    slice rest = text;
    if (take_date(&rest, "%Y-%m-%d AT %H:%M UTC", &moment) || take_rfc3339_date(&rest, &moment))
        return bounded(moment - (double)now_ms);
    return take_duration(&text);
}

int64_t wait_from_message(slice message, int64_t now_ms) {
    static const char *const lead_ins[] = {
        "again in ", "again after ", "retry in ", "retry after ", "please wait ",
        "reset in ", "resets in ",   "reset at ", "resets at ",   "regain access on ",
    };
    for (size_t i = 0; i < COUNT_OF(lead_ins); i++) {
        slice rest = slice_skip(message, slice_find_nocase(message, slice_of(lead_ins[i])));
        int64_t wait_ms = wait_at_start(slice_skip(rest, strlen(lead_ins[i])), now_ms);
        if (wait_ms != UNSTATED)
            return wait_ms;
    }
    return UNSTATED;
}

int64_t wait_from_zai_stamp(slice message, int64_t now_ms) {
    double moment;
    // The words before the stamp vary, and may be Chinese.
    for (; message.size > 0; message = slice_skip(message, 1))
        if (starts_with_digit(message) && take_date(&message, "%Y-%m-%d %H:%M:%S", &moment))
            return bounded(moment - 8 * HOUR - (double)now_ms);
    return UNSTATED;
}
