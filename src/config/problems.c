// Collects the problems and notes of a load. Fatal problems are few by nature and are all kept; the
// others could number one for each line of a wrong file, so they are bounded.
#include "config/loader.h"

enum {
    MAX_NOTES = 20,
};

// A file's path is the one thing in these texts that we did not write.
static const char *printable(char *text) {
    for (char *c = text; *c; c++)
        if ((unsigned char)*c < ' ' || *c == '\x7f')
            *c = '?';
    return text;
}

static void add_problem(struct loader *loader, const char *variable, const char *complaint,
                        bool fatal) {
    struct config *config = loader->config;
    struct problem *problems = arena_extend(loader->kept, (void *)config->problems,
                                            config->problem_count, sizeof *problems);
    problems[config->problem_count++] = (struct problem){
        .variable = printable(arena_copy(loader->kept, slice_of(variable))),
        .message = printable(arena_printf(loader->kept, "%s %s.", variable, complaint)),
        .pool = loader->pool_number,
        .fatal = fatal,
        .stops_clients = fatal && loader->reading_client_setting,
    };
    config->problems = problems;
    config->fatal |= fatal;
}

void warn(struct loader *loader, const char *variable, const char *format, ...) {
    if (++loader->warning_count > MAX_WARNINGS) {
        if (loader->warning_count == MAX_WARNINGS + 1)
            add_problem(loader, variable, "has a problem too; any further ones are not listed",
                        false);
        return;
    }
    va_list values;
    va_start(values, format);
    add_problem(loader, variable, arena_vprintf(&loader->scratch, format, values), false);
    va_end(values);
}

void reject(struct loader *loader, const char *variable, const char *format, ...) {
    va_list values;
    va_start(values, format);
    const char *complaint = arena_vprintf(&loader->scratch, format, values);
    va_end(values);
    loader->pool_broken = true;
    if (loader->pool_number > 1)
        warn(loader, variable, "%s. Pool %u is left out", complaint, loader->pool_number);
    else
        add_problem(loader, variable, complaint, true);
}

void note(struct loader *loader, const char *variable, const char *format, ...) {
    struct kl_names *notes = &loader->config->notes;
    if (notes->count > MAX_NOTES)
        return;
    va_list values;
    va_start(values, format);
    const char *remark = arena_vprintf(&loader->scratch, format, values);
    va_end(values);
    names_add(loader->kept, notes,
              notes->count == MAX_NOTES ? "Further notes are not listed."
                                        : arena_printf(loader->kept, "%s %s.", variable, remark));
}
