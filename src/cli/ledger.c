// `keylane ledger`: prints a running gateway's ledger.
#include "admin/ledger_parameters.h"
#include "cli/remote.h"
#include "cli/settings.h"
#include "cli/terminal.h"

enum {
    DEFAULT_LIMIT = 50,
    MAX_LIMIT = 100000,
};

// Each option that is passed on, and its parameter.
static const char *const FILTERS[][2] = {
    {"request-id", "request_id"},
    {"lease", "lease"},
    {"claim", "claim"},
    {"exit", "exit"},
    {"type", "type"},
    {"key", "key_index"},
    {"since", "since"},
    {"until", "until"},
};

static const char *list_name(const struct arguments *arguments) {
    return argument_flag(arguments, "totals") ? "totals" : "rows";
}

static json_t *fetch_page(const struct config *config, const struct arguments *arguments,
                          size_t limit, const char *cursor) {
    SCOPED_BUFFER(target);
    buffer_printf(&target, "/admin/ledger%s?limit=%zu",
                  argument_flag(arguments, "totals") ? "/totals" : "",
                  MIN(limit, LEDGER_MAX_PAGE_ROWS));
    for (size_t i = 0; i < COUNT_OF(FILTERS); i++)
        if (argument_text(arguments, FILTERS[i][0]))
            remote_add_parameter(&target, FILTERS[i][1],
                                 slice_of(argument_text(arguments, FILTERS[i][0])));
    if (*cursor)
        remote_add_parameter(&target, "cursor", slice_of(cursor));
    buffer_append(&target, (slice){"", 1});
    SCOPED_BUFFER(error);
    json_t *page = target.failed ? NULL : remote_call(config, "GET", target.data, &error);
    if (!page)
        command_failure("%.*s", SLICE_ARGS(buffer_slice(&error)));
    return page;
}

// The last page, with the rows of all. NULL if one failed, which has been reported.
static json_t *fetch(const struct config *config, const struct arguments *arguments, size_t limit) {
    SCOPED_JSON(all) = json_array();
    SCOPED_JSON(page) = NULL;
    const json_t *found;
    do {
        json_t *next =
            fetch_page(config, arguments, limit - json_array_size(all), remote_text(page, "next"));
        json_decref(page);
        page = next;
        found = json_object_get(page, list_name(arguments));
        json_array_extend(all, (json_t *)found);
    } while (json_array_size(found) > 0 && json_array_size(all) < limit &&
             *remote_text(page, "next"));
    json_object_set(page, list_name(arguments), all);
    return json_incref(page);
}

// ---- Printing ----

static void print_text(const char *format, const char *text) {
    SCOPED_BUFFER(safe);
    remote_append_printable(&safe, text);
    buffer_append(&safe, (slice){"", 1});
    printf(format, safe.failed ? "?" : safe.data);
}

static void print_attempt(const json_t *attempt) {
    printf("    +%6.1f s  key %-6lld", (double)remote_number(attempt, "started_ms") / 1000,
           remote_number(attempt, "key_index"));
    print_text(" %-9s", remote_text(attempt, "kind"));
    printf(" after %.1f s", (double)remote_number(attempt, "duration_ms") / 1000);
    print_text("  %s", remote_text(attempt, "model"));
    if (*remote_text(attempt, "cause"))
        print_text("  (%s)", remote_text(attempt, "cause"));
    putchar('\n');
}

static enum colour colour_of(const char *exit) {
    if (!*exit)
        return COLOUR_DIM;
    return strcmp(exit, kl_exit_name(KL_EXIT_FINISHED)) == 0 ? COLOUR_GREEN : COLOUR_RED;
}

static void print_row(const json_t *row, bool with_attempts) {
    const char *exit = remote_text(row, "exit");
    print_text("%-19.19s", remote_text(row, "at"));
    print_text("  %-22s  ", remote_text(row, "id"));
    fputs(colour(stdout, colour_of(exit)), stdout);
    print_text("%s", *exit ? remote_text(row, "label") : "live");
    fputs(colour(stdout, COLOUR_RESET), stdout);
    if (json_is_true(json_object_get(row, "charged")))
        fputs(", charged", stdout);
    if (*remote_text(row, "claim"))
        print_text("  claim \"%s\"", remote_text(row, "claim"));
    if (*remote_text(row, "trail"))
        print_text("  %s", remote_text(row, "trail"));
    putchar('\n');
    const json_t *attempts = json_object_get(row, "attempts");
    for (size_t i = 0; with_attempts && i < json_array_size(attempts); i++)
        print_attempt(json_array_get(attempts, i));
}

static void print_total(const json_t *total) {
    print_text("%-16.16s", remote_text(total, "minute"));
    printf(" %7lld %8lld %8lld %12lld %12lld %12lld\n", remote_number(total, "key_index"),
           remote_number(total, "calls"), remote_number(total, "failed"),
           remote_number(total, "input_tokens"), remote_number(total, "cached_tokens"),
           remote_number(total, "output_tokens"));
}

// Oldest first, so that the latest stands above the prompt.
static void print_list(const struct arguments *arguments, const json_t *list) {
    bool totals = argument_flag(arguments, "totals");
    bool with_attempts =
        argument_flag(arguments, "attempts") || argument_text(arguments, "request-id");
    fputs(colour(stdout, COLOUR_BOLD), stdout);
    if (totals)
        printf("%-16s %7s %8s %8s %12s %12s %12s", "MINUTE (UTC)", "KEY", "CALLS", "FAILED",
               "INPUT", "CACHED", "OUTPUT");
    else
        printf("%-19s  %-22s  %s", "TIME (UTC)", "ID", "EXIT");
    printf("%s\n", colour(stdout, COLOUR_RESET));
    for (size_t i = json_array_size(list); i-- > 0;) {
        if (totals)
            print_total(json_array_get(list, i));
        else
            print_row(json_array_get(list, i), with_attempts);
    }
}

static void print_result(const struct arguments *arguments, const json_t *result) {
    const json_t *list = json_object_get(result, list_name(arguments));
    if (json_array_size(list) > 0)
        print_list(arguments, list);
    else if (argument_text(arguments, "request-id"))
        puts("Nothing matches. A request that finished at its first attempt has no row.");
    else
        puts("Nothing matches.");
    if (*remote_text(result, "next"))
        printf("These are the latest %zu; raise --limit for older ones.\n", json_array_size(list));
    if (*remote_text(result, "trouble"))
        print_text("The latest may be missing, since state cannot be saved: %s.\n",
                   remote_text(result, "trouble"));
}

static int check_filters(const struct arguments *arguments) {
    bool totals = argument_flag(arguments, "totals");
    for (size_t i = 0; i < COUNT_OF(FILTERS); i++) {
        const char *option = FILTERS[i][0], *text = argument_text(arguments, option);
        const char *fault =
            text ? ledger_parameter_fault(FILTERS[i][1], slice_of(text), totals) : NULL;
        if (fault && *fault)
            return usage_error(arguments, "--%s takes %s", option, fault);
        if (fault)
            return usage_error(arguments, "--%s %s with --totals", option,
                               totals ? "does not go" : "goes");
    }
    return EXIT_SUCCESS;
}

static int run(const struct arguments *arguments) {
    uint64_t limit = DEFAULT_LIMIT;
    if (!argument_number(arguments, "limit", 1, MAX_LIMIT, &limit) ||
        check_filters(arguments) != EXIT_SUCCESS)
        return EXIT_USAGE;
    SCOPED_CONFIG(config) = settings_for_client(arguments);
    SCOPED_JSON(result) = config ? fetch(config, arguments, limit) : NULL;
    if (!result)
        return EXIT_FAILURE;
    if (argument_flag(arguments, "json"))
        remote_print_json(result);
    else
        print_result(arguments, result);
    return EXIT_SUCCESS;
}

static const struct command_option OPTIONS[] = {
    OPTION_ENV_FILE,
    {"request-id", "ID", "Only the request with this x-keylane-request-id"},
    {"lease", "ID", "Only this lease and its requests"},
    {"claim", "CLAIM", "Only the leases of this claim and their requests"},
    {"exit", "NAME", "Only what ended so, such as stream_broken"},
    {"type", "request|lease", "Only rows of this type"},
    {"since", "TIME", "Nothing before TIME"},
    {"until", "TIME", "Nothing from TIME on"},
    {"limit", "N", "Print the latest N; 50 by default"},
    {"attempts", NULL, "Print each attempt on a line of its own"},
    {"totals", NULL, "Print calls and tokens for each minute and key"},
    {"key", "INDEX", "Only the totals of this key"},
    OPTION_JSON,
    {0},
};

const struct command LEDGER_COMMAND = {
    .name = "ledger",
    .summary = "Look up the leases of a running gateway, and requests that met trouble",
    .description = "TIME is an age such as 30s, 15m, 2h or 7d, or a time such as\n"
                   "2027-01-02T15:04:05Z, which is UTC unless it names a zone.",
    .options = OPTIONS,
    .run = run,
};
