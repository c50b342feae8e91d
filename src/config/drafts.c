// Sorts variables into pools by their names, and decides which pools there are: under which
// prefix, or else from a provider's well-known variable.
#include "config/loader.h"

enum {
    MAX_POOL_NUMBER = 9999 // keeps a key's index within an int
};

const char *const POOL_SETTING_NAMES[POOL_SETTING_COUNT] = {
    [POOL_BASE_URL] = "BASE_URL",
    [POOL_MESSAGES_URL] = "MESSAGES_URL",
    [POOL_RESPONSES_URL] = "RESPONSES_URL",
    [POOL_API_KEY] = "API_KEY",
    [POOL_API_KEY_FILE] = "API_KEY_FILE",
    [POOL_PROVIDER] = "PROVIDER",
    [POOL_MODEL] = "MODEL",
    [POOL_MODEL_CANDIDATES] = "MODEL_CANDIDATES",
    [POOL_MODELS] = "MODELS",
    [POOL_ALIASES] = "ALIASES",
    [POOL_CONTEXT] = "CONTEXT",
    [POOL_LANES_PER_KEY] = "LANES_PER_KEY",
    [POOL_REQUESTS_PER_MINUTE] = "REQUESTS_PER_MINUTE",
    [POOL_TIER] = "TIER",
};

// Sorted by pool, setting and key number.
struct group {
    struct pool_variable *items;
    size_t count;
};

static bool skip_prefix(slice *text, const char *prefix) {
    bool found = slice_starts_with(*text, slice_of(prefix));
    *text = slice_skip(*text, found ? strlen(prefix) : 0);
    return found;
}

// From 2, with no leading zero, so that each pool and key has one name. 0 for anything else.
static uint32_t ordinal(slice text, uint32_t highest) {
    uint64_t number;
    bool valid = slice_to_u64(text, &number) && text.data[0] != '0';
    return valid && number >= 2 && number <= highest ? (uint32_t)number : 0;
}

// 1 for `first_name` itself, n for its sibling "_n", and 0 for any other name.
static uint32_t key_number(slice name, const char *first_name) {
    if (!skip_prefix(&name, first_name))
        return 0;
    if (name.size == 0)
        return 1;
    return skip_prefix(&name, "_") ? ordinal(name, UINT32_MAX) : 0;
}

static bool pool_name_parse(slice name, const char *prefix, struct pool_variable *parsed) {
    if (!skip_prefix(&name, prefix))
        return false;
    parsed->pool =
        skip_prefix(&name, "POOL_") ? ordinal(slice_cut(&name, '_'), MAX_POOL_NUMBER) : 1;
    parsed->key_number = key_number(name, POOL_SETTING_NAMES[POOL_API_KEY]);
    parsed->setting = parsed->key_number ? POOL_API_KEY : 0;
    while (!parsed->key_number && parsed->setting < POOL_SETTING_COUNT &&
           !slice_equals(name, slice_of(POOL_SETTING_NAMES[parsed->setting])))
        parsed->setting++;
    return parsed->pool && parsed->setting < POOL_SETTING_COUNT;
}

static uint64_t rank(const struct pool_variable *item) {
    return (uint64_t)item->pool << 40 | (uint64_t)item->setting << 32 | item->key_number;
}

static int compare_ranks(const void *a, const void *b) {
    return (rank(a) > rank(b)) - (rank(a) < rank(b));
}

static bool key_name_parse(slice name, const char *first_name, struct pool_variable *parsed) {
    *parsed = (struct pool_variable){
        .pool = 1, .setting = POOL_API_KEY, .key_number = key_number(name, first_name)};
    return parsed->key_number != 0;
}

// Takes every variable whose name `parse` accepts.
static struct group take_group(struct loader *loader, const char *prefix,
                               bool (*parse)(slice, const char *, struct pool_variable *)) {
    struct group group = {0};
    for (size_t i = 0; i < loader->variable_count; i++) {
        struct pool_variable item;
        if (!parse(slice_of(loader->variables[i].name), prefix, &item))
            continue;
        loader->variables[i].taken = true;
        item.variable = &loader->variables[i];
        group.items = arena_extend(&loader->scratch, group.items, group.count, sizeof item);
        group.items[group.count++] = item;
    }
    if (group.count)
        qsort(group.items, group.count, sizeof *group.items, compare_ranks);
    return group;
}

static const struct variable *first_url_or_key(struct group group) {
    for (size_t i = 0; i < group.count; i++) {
        ASSERT(group.items[i].variable);
        if (group.items[i].setting <= POOL_API_KEY_FILE)
            return group.items[i].variable;
    }
    return NULL;
}

static struct group choose_prefix(struct loader *loader) {
    struct group own = take_group(loader, PREFIX, pool_name_parse);
    struct group legacy = take_group(loader, LEGACY_PREFIX, pool_name_parse);
    const struct variable *own_pool = first_url_or_key(own),
                          *legacy_pool = first_url_or_key(legacy);
    loader->legacy = !own_pool && (legacy_pool || (legacy.count && !own.count));
    struct group unused = loader->legacy ? own : legacy;
    if (own_pool && legacy_pool) {
        reject(loader, legacy_pool->name, "and %s set pools under two prefixes; keep one of them",
               own_pool->name);
        return own;
    }
    for (size_t i = 0; i < unused.count; i++)
        warn(loader, unused.items[i].variable->name,
             "is not used, since the pools are set under %s",
             loader->legacy ? LEGACY_PREFIX : PREFIX);
    return loader->legacy ? legacy : own;
}

// Moves the variables of pool `number`, if it is the next, out of the group.
static struct pool_draft take_draft(struct group *group, uint32_t number) {
    struct pool_draft draft = {.number = number};
    for (; group->count && group->items->pool == number; group->items++, group->count--) {
        const struct pool_variable *item = group->items;
        if (!draft.settings[item->setting])
            draft.settings[item->setting] = item->variable;
        if (item->setting == POOL_API_KEY && draft.key_count++ == 0)
            draft.keys = item;
    }
    return draft;
}

static void adopt_well_known_keys(struct loader *loader, struct pool_draft *draft) {
    for (size_t i = 0; i < WELL_KNOWN_KEY_COUNT && !draft->well_known; i++) {
        struct group keys = take_group(loader, well_known_keys[i].variable, key_name_parse);
        if (keys.count) {
            draft->well_known = loader->well_known = &well_known_keys[i];
            draft->keys = keys.items;
            draft->key_count = keys.count;
            note(loader, keys.items[0].variable->name,
                 "makes pool 1, since " PREFIX "BASE_URL is unset");
        }
    }
}

// LANES_PER_KEY alone is a default for the other pools, not half of a pool.
static bool describes_pool(const struct pool_draft *draft) {
    for (size_t i = 0; i < POOL_SETTING_COUNT; i++)
        if (draft->settings[i] && i != POOL_LANES_PER_KEY)
            return true;
    return draft->well_known != NULL;
}

void drafts_read(struct loader *loader) {
    struct group group = choose_prefix(loader);
    bool is_explicit = first_url_or_key(group) != NULL;
    struct pool_draft first = take_draft(&group, 1);
    if (!is_explicit)
        adopt_well_known_keys(loader, &first);

    loader->default_lanes =
        read_number(loader, first.settings[POOL_LANES_PER_KEY], 1, MAX_LANES_PER_KEY, 0);
    first.settings[POOL_LANES_PER_KEY] = NULL;
    if (describes_pool(&first))
        pool_read(loader, &first);
    while (group.count) {
        struct pool_draft further = take_draft(&group, group.items->pool);
        pool_read(loader, &further);
    }
    if (loader->config->pool_count == 0 && !loader->config->fatal)
        reject(loader, loader->legacy ? LEGACY_PREFIX "BASE_URL" : PREFIX "BASE_URL",
               "is unset, and no pool can serve. Set it and " PREFIX "API_KEY, or a provider's own "
               "variable such as %s",
               well_known_keys[0].variable);
}
