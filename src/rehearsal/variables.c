#include "rehearsal/variables.h"

#include "rehearsal/memory.h"

#include <inttypes.h>

void variables_free(struct variables *variables) {
    for (size_t i = 0; i < variables->count; i++)
        free(variables->items[i]);
    free(variables->items);
    *variables = (struct variables){0};
}

static void add(struct variables *variables, slice line) {
    size_t size = (variables->count + 2) * sizeof *variables->items;
    variables->items = memory_or_exit(realloc(variables->items, size));
    variables->items[variables->count++] = memory_or_exit(slice_dup(line));
    variables->items[variables->count] = NULL;
}

static void remove_name(struct variables *variables, slice line) {
    slice name = slice_take(line, slice_find(line, SLICE("=")) + 1);
    for (size_t i = 0; i < variables->count; i++) {
        if (!slice_starts_with(slice_of(variables->items[i]), name))
            continue;
        free(variables->items[i]);
        variables->items[i] = variables->items[--variables->count];
        return;
    }
}

void variables_set(struct variables *variables, const char *format, ...) {
    SCOPED_BUFFER(line);
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&line, format, arguments);
    va_end(arguments);
    remove_name(variables, buffer_slice(&line));
    add(variables, buffer_slice(&line));
}

// `key` counts on from pool to pool.
static void set_pool(struct variables *variables, size_t number, int64_t key_count,
                     const char *address, int64_t *key) {
    char prefix[48] = "KEYLANE_";
    if (number > 1)
        snprintf(prefix, sizeof prefix, "KEYLANE_POOL_%zu_", number);
    variables_set(variables, "%sBASE_URL=http://%s" FAKE_POOL_PATH "%zu/v1", prefix, address,
                  number);
    variables_set(variables, "%sMODEL=" FAKE_MODEL "%zu", prefix, number);
    for (int64_t position = 1; position <= key_count; position++) {
        // Added without a search for the name, which would take seconds at 16,000 keys.
        SCOPED_BUFFER(line);
        buffer_printf(&line, "%sAPI_KEY", prefix);
        if (position > 1)
            buffer_printf(&line, "_%" PRId64, position);
        buffer_printf(&line, "=" FAKE_KEY "%" PRId64, (*key)++);
        add(variables, buffer_slice(&line));
    }
}

void variables_set_scenario(struct variables *variables, const struct scenario *scenario,
                            const char *address) {
    int64_t key = 0;
    variables_set(variables, "KEYLANE_STATE=off");
    for (size_t i = 0; i < scenario->pool_count; i++)
        set_pool(variables, i + 1, scenario->pool_keys[i], address, &key);
    for (size_t i = 0; i < scenario->setting_count; i++)
        variables_set(variables, "%s", scenario->settings[i]);
}

const struct config *scenario_own_config(const struct scenario *scenario) {
    SCOPED_VARIABLES(variables);
    variables_set_scenario(&variables, scenario, FAKE_ADDRESS);
    return memory_or_exit(config_load(variables.items, NULL));
}
