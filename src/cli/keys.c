// `keylane keys`: resets, disables or enables one key of a running gateway.
#include "cli/remote.h"
#include "cli/settings.h"

static bool is_action(const char *word) {
    return !strcmp(word, "reset") || !strcmp(word, "disable") || !strcmp(word, "enable");
}

static void print_key(const json_t *key) {
    SCOPED_BUFFER(line);
    buffer_printf(&line, "Key %lld (pool %lld, key %lld, ", remote_number(key, "index"),
                  remote_number(key, "pool"), remote_number(key, "position") + 1);
    remote_append_printable(&line, remote_text(key, "variable"));
    buffer_append(&line, SLICE("): "));
    remote_append_printable(&line, remote_text(key, "state"));
    if (remote_number(key, "rest_seconds") > 0)
        buffer_printf(&line, ", with %lld s of rest left", remote_number(key, "rest_seconds"));
    if (remote_number(key, "in_flight") > 0)
        buffer_printf(&line, "; calls in flight: %lld", remote_number(key, "in_flight"));
    printf("%.*s\n", SLICE_ARGS(buffer_slice(&line)));
}

static int run(const struct arguments *arguments) {
    const char *action = arguments->operands[0];
    uint64_t index;
    if (!is_action(action))
        return usage_error(arguments, "the action must be reset, disable or enable");
    if (!slice_to_u64(slice_of(arguments->operands[1]), &index))
        return usage_error(arguments, "INDEX must be a whole number, as `keylane status` shows it");
    SCOPED_CONFIG(config) = settings_for_client(arguments);
    if (!config)
        return EXIT_FAILURE;

    char target[64];
    snprintf(target, sizeof target, "/admin/keys/%llu/%s", (unsigned long long)index, action);
    SCOPED_BUFFER(error);
    SCOPED_JSON(key) = remote_call(config, "POST", target, &error);
    if (!key)
        return command_failure("%.*s", SLICE_ARGS(buffer_slice(&error)));
    if (argument_flag(arguments, "json"))
        remote_print_json(key);
    else
        print_key(key);
    return EXIT_SUCCESS;
}

static const struct command_option OPTIONS[] = {OPTION_ENV_FILE, OPTION_JSON, {0}};

const struct command KEYS_COMMAND = {
    .name = "keys",
    .summary = "Reset, disable or enable a key of a running gateway",
    .description = "reset forgets a key's rests, strikes and learned limits, as after a top-up.\n"
                   "disable lets its calls finish and starts no more, until enable.\n"
                   "INDEX is (pool number - 1) * 10000 + position, counted from 0.",
    .operands = "reset|disable|enable INDEX",
    .options = OPTIONS,
    .run = run,
};
