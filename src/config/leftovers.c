// Reports what the other steps passed over: unknown names, with the nearest known one, lines that
// are no assignment, and values that a later line replaced.
//
// A name is shown only if it is plainly a name, since keys get pasted on the wrong side of the '='.
#include "config/loader.h"

#include <ctype.h>

enum {
    LONGEST_NAME = 64,
    LONGEST_WORD = 12,
    MOST_SLIPS = 2, // letters that may be wrong in a name for which we suggest another
};

static bool is_safe_to_show(slice name) {
    bool has_upper = false, has_lower = false;
    size_t word = 0;
    for (size_t i = 0; i < name.size; i++) {
        unsigned char c = name.data[i];
        word = c == '_' ? 0 : word + 1;
        has_upper |= isupper(c) != 0;
        has_lower |= islower(c) != 0;
        if (word > LONGEST_WORD || !(isalnum(c) || c == '_'))
            return false;
    }
    return name.size <= LONGEST_NAME && !(has_upper && has_lower);
}

// Levenshtein's, in any case of letters.
static size_t edit_distance(slice a, slice b) {
    if (b.size > LONGEST_NAME || a.size > LONGEST_NAME)
        return LONGEST_NAME;
    size_t row[LONGEST_NAME + 1];
    for (size_t j = 0; j <= b.size; j++)
        row[j] = j;
    for (size_t i = 0; i < a.size; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 0; j < b.size; j++) {
            size_t replaced = diagonal + (ascii_lower(a.data[i]) != ascii_lower(b.data[j]));
            diagonal = row[j + 1];
            row[j + 1] = MIN(replaced, MIN(row[j], row[j + 1]) + 1);
        }
    }
    return row[b.size];
}

struct suggestion {
    slice wrong;
    char name[LONGEST_NAME + 1];
    size_t distance;
};

PRINTF_LIKE(2) static void consider(struct suggestion *best, const char *format, ...) {
    char name[sizeof best->name];
    va_list values;
    va_start(values, format);
    vsnprintf(name, sizeof name, format, values);
    va_end(values);
    size_t distance = edit_distance(best->wrong, slice_of(name));
    if (distance < best->distance) {
        memcpy(best->name, name, sizeof name);
        best->distance = distance;
    }
}

// The number that follows `word` in a name, past any one separator; 0 if there is none.
static unsigned number_after(const char *name, const char *word) {
    const char *found = strcasestr(name, word);
    if (!found)
        return 0;
    found += strlen(word);
    found += *found == '_' || *found == '-';
    return isdigit((unsigned char)*found) ? (unsigned)MIN(strtoul(found, NULL, 10), 99999) : 0;
}

// Its `name` is empty when nothing is near. Pool and key numbers carry over from the wrong name.
static struct suggestion suggest(const struct loader *loader, const char *wrong,
                                 const char *prefix) {
    struct suggestion best = {.wrong = slice_of(wrong), .distance = MOST_SLIPS + 1};
    unsigned pool = number_after(wrong, "POOL"), key = number_after(wrong, "API_KEY");
    char start[LONGEST_NAME];
    snprintf(start, sizeof start, pool > 1 ? "%sPOOL_%u_" : "%s", prefix, pool);
    if (key > 1)
        consider(&best, "%sAPI_KEY_%u", start, key);
    for (size_t i = 0; i < POOL_SETTING_COUNT; i++)
        consider(&best, "%s%s", start, POOL_SETTING_NAMES[i]);
    for (int i = 0; i < loader->known_names.count; i++)
        consider(&best, "%s", loader->known_names.names[i]);
    return best;
}

static bool starts_with_nocase(const char *name, const char *prefix) {
    return strncasecmp(name, prefix, strlen(prefix)) == 0;
}

static const char *advice_for(struct loader *loader, const char *name, const char *prefix) {
    if (number_after(name, "POOL") == 1)
        return arena_printf(&loader->scratch, "; pool 1 is set without POOL_1_, as in %sBASE_URL",
                            prefix);
    if (number_after(name, "API_KEY") == 1)
        return "; a pool's first key is API_KEY, and its second API_KEY_2";
    struct suggestion best = suggest(loader, name, prefix);
    if (best.name[0] && strcmp(best.name, name) != 0)
        return arena_printf(&loader->scratch, "; the nearest is %s", best.name);
    return starts_with_nocase(name, PREFIX "POOL") || starts_with_nocase(name, LEGACY_PREFIX "POOL")
               ? "; a further pool's settings are like KEYLANE_POOL_2_BASE_URL, numbered up to 9999"
               : NULL;
}

static const char *label_of(struct loader *loader, const struct variable *variable) {
    if (is_safe_to_show(slice_of(variable->name)))
        return variable->name;
    return variable->line ? env_file_place(loader, variable->line)
                          : "A variable of the environment";
}

// The legacy prefix is shared with another program, and a misspelt prefix may be anyone's, so there
// only a name that is near one of ours is a problem.
static void report_unknown(struct loader *loader, const struct variable *variable) {
    const char *name = variable->name;
    bool is_ours = starts_with_nocase(name, PREFIX),
         is_legacy = starts_with_nocase(name, "TRIOS_QUEEN_");
    slice first_word = slice_take(slice_of(name), strcspn(name, "_-."));
    if (!is_ours && !is_legacy && edit_distance(first_word, SLICE("KEYLANE")) > MOST_SLIPS)
        return;
    const char *advice = advice_for(loader, name, is_legacy ? LEGACY_PREFIX : PREFIX);
    if (is_ours || advice)
        warn(loader, label_of(loader, variable), "is not a setting%s", advice ? advice : "");
}

void leftovers_report(struct loader *loader) {
    for (size_t i = 0; i < loader->variable_count && loader->warning_count <= MAX_WARNINGS; i++) {
        const struct variable *variable = &loader->variables[i];
        if (variable->taken && variable->earlier_line)
            warn(loader, variable->name,
                 "is set on line %u and again on line %u, and only the last counts",
                 variable->earlier_line, variable->line);
        else if (!variable->taken && variable->malformed)
            warn(loader, env_file_place(loader, variable->line), "%s", variable->fault);
        else if (!variable->taken)
            report_unknown(loader, variable);
    }
}
