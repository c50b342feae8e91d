// Providers order the words of these headers differently, so a name is read word by word: one word
// says which figure it is, and the others which window it belongs to.
//
//     x-ratelimit-remaining-tokens-minute    anthropic-ratelimit-input-tokens-remaining
#include "providers/rate_limits.h"

#include "providers/conversation.h"

enum {
    MAX_WINDOWS = 8
};

enum figure {
    LIMIT,
    REMAINING,
    RESET,
    FIGURE_COUNT
};

struct window {
    uint64_t name;
    bool counts_tokens;
    slice figures[FIGURE_COUNT];
};

struct windows {
    struct window items[MAX_WINDOWS];
    size_t count;
};

// The words after the prefix; empty for any other header.
static slice words_of(slice name) {
    static const slice prefixes[] = {SLICE_INIT("x-ratelimit-"), SLICE_INIT("anthropic-ratelimit-"),
                                     SLICE_INIT("ratelimit-")};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (slice_starts_with(name, prefixes[i]))
            return slice_skip(name, prefixes[i].size);
    return (slice){0};
}

static enum figure read_words(slice words, struct window *window) {
    enum figure figure = FIGURE_COUNT;
    while (words.size > 0) {
        slice word = slice_cut(&words, '-');
        window->counts_tokens |= slice_equals(word, SLICE("tokens"));
        if (slice_equals(word, SLICE("limit")))
            figure = LIMIT;
        else if (slice_equals(word, SLICE("remaining")))
            figure = REMAINING;
        else if (slice_equals(word, SLICE("reset")))
            figure = RESET;
        else
            window->name += name_of(word);
    }
    return figure;
}

static void add_figure(struct windows *windows, slice words, slice value) {
    struct window window = {0};
    enum figure figure = read_words(words, &window);
    size_t place = 0;
    while (place < windows->count && windows->items[place].name != window.name)
        place++;
    if (figure == FIGURE_COUNT || place == MAX_WINDOWS)
        return;
    if (place == windows->count)
        windows->items[windows->count++] = window;
    windows->items[place].figures[figure] = value;
}

static int64_t count_of(slice value) {
    uint64_t count;
    return slice_to_u64(value, &count) && count <= INT64_MAX ? (int64_t)count : UNSTATED;
}

// As unsigned, UNSTATED is more than any count.
static bool is_tighter(struct allowance one, struct allowance other) {
    if (one.remaining == other.remaining)
        return one.reset_ms >= other.reset_ms;
    return (uint64_t)one.remaining < (uint64_t)other.remaining;
}

struct rate_limits rate_limits_read(struct headers headers, int64_t wall_ms) {
    const struct allowance unstated = {UNSTATED, UNSTATED, UNSTATED};
    struct rate_limits limits = {unstated, unstated};
    struct windows windows;
    windows.count = 0;
    for (size_t i = 0; i < headers.count; i++)
        add_figure(&windows, words_of(headers.items[i].name), headers.items[i].value);
    // Reading a date is slow, and most replies need none.
    int64_t now_ms = windows.count ? provider_now_ms(headers, wall_ms) : wall_ms;
    for (const struct window *each = windows.items; each < windows.items + windows.count; each++) {
        struct allowance allowance = {count_of(each->figures[LIMIT]),
                                      count_of(each->figures[REMAINING]),
                                      wait_from_value(each->figures[RESET], now_ms)};
        struct allowance *tightest = each->counts_tokens ? &limits.tokens : &limits.requests;
        if (is_tighter(allowance, *tightest))
            *tightest = allowance;
    }
    return limits;
}

// A reset that comes with no count is taken to be about the limit that was hit.
static int64_t wait_for(struct allowance allowance) {
    return allowance.remaining > 0 ? UNSTATED : allowance.reset_ms;
}

int64_t rate_limits_wait(const struct rate_limits *limits) {
    return MAX(wait_for(limits->requests), wait_for(limits->tokens));
}
