// Merges the environment and the env file into one sorted table. An empty value is no value, the
// environment wins over the file, and within the file the last line wins.
#include "config/env_file.h"
#include "config/loader.h"
#include "config/text_file.h"

#include <limits.h>
#include <unistd.h>

static void add_variable(struct loader *loader, struct variable variable) {
    loader->variables =
        arena_extend(&loader->scratch, loader->variables, loader->variable_count, sizeof variable);
    variable.rank = (uint32_t)loader->variable_count;
    loader->variables[loader->variable_count++] = variable;
}

// `docker run --env-file` passes a file's quotes on as part of the value.
static slice without_quotes(slice value) {
    bool quoted = value.size >= 2 && (value.data[0] == '"' || value.data[0] == '\'') &&
                  value.data[value.size - 1] == value.data[0];
    return quoted ? slice_trim((slice){value.data + 1, value.size - 2}) : value;
}

static void add_environment(struct loader *loader, char *const *environment) {
    for (; *environment; environment++) {
        slice value = slice_of(*environment);
        slice name = slice_cut(&value, '=');
        value = without_quotes(slice_trim(value));
        if (value.size)
            add_variable(loader, (struct variable){arena_copy(&loader->scratch, name),
                                                   arena_copy(&loader->scratch, value)});
    }
}

// Sending "${ZAI_API_KEY}" to a provider as a key would fail in a far more puzzling way.
static bool refers_to_variable(const char *value) {
    static const char NAME_CHARACTERS[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
    size_t name_size = value[0] == '$' ? strspn(value + 1, NAME_CHARACTERS) : 0;
    bool is_bare = name_size && (value[1 + name_size] == '\0' || value[1 + name_size] == '/');
    return is_bare || strstr(value, "${") || strstr(value, "$(");
}

static void add_entry(struct loader *loader, const struct env_entry *entry) {
    char *unescaped = arena_allocate(&loader->scratch, entry->value.size + 1);
    slice value = slice_trim((slice){unescaped, env_unescape(entry, unescaped)});
    unescaped[value.data - unescaped + (ptrdiff_t)value.size] = '\0';
    struct variable variable = {arena_copy(&loader->scratch, entry->name), value.data, entry->fault,
                                entry->line, .malformed = entry->fault != NULL};
    if (entry->quote != '\'' && refers_to_variable(variable.value))
        variable.fault = "refers to a variable or a command, and env files are not expanded; write "
                         "the value itself, in single quotes if it has a '$'";
    add_variable(loader, variable);
}

static const char *absolute_path(struct loader *loader, const char *path) {
    char folder[PATH_MAX];
    if (path[0] == '/' || !getcwd(folder, sizeof folder))
        return arena_copy(loader->kept, slice_of(path));
    return arena_printf(loader->kept, "%s/%s", strcmp(folder, "/") == 0 ? "" : folder, path);
}

static void add_env_file(struct loader *loader, const char *path) {
    loader->env_file = path;
    struct env_reader reader = {0};
    const char *fault = read_listed_file(loader, absolute_path(loader, path), &reader.rest);
    if (fault)
        reject(loader, path, "cannot be read: %s", fault);
    for (struct env_entry entry; env_read_assignment(&reader, &entry);) {
        if (entry.line > MAX_FILE_LINES) {
            reject(loader, path, "has more than %d lines", MAX_FILE_LINES);
            break;
        }
        if (entry.name.size)
            add_entry(loader, &entry);
        else
            warn(loader, env_file_place(loader, entry.line), "%s", entry.fault);
    }
}

static int compare_names(const void *a, const void *b) {
    return strcmp(((const struct variable *)a)->name, ((const struct variable *)b)->name);
}

static int compare_names_then_rank(const void *a, const void *b) {
    uint32_t rank_a = ((const struct variable *)a)->rank,
             rank_b = ((const struct variable *)b)->rank;
    int order = compare_names(a, b);
    return order ? order : (rank_a > rank_b) - (rank_a < rank_b);
}

static uint32_t line_overridden(const struct variable *loser, const struct variable *winner) {
    if (winner->line == 0)
        return 0;
    bool differs = loser->fault || (loser->value[0] && strcmp(loser->value, winner->value) != 0);
    return differs ? loser->line : loser->earlier_line;
}

static void keep_winners(struct loader *loader) {
    struct variable *all = loader->variables;
    size_t count = loader->variable_count;
    if (count)
        qsort(all, count, sizeof *all, compare_names_then_rank);
    loader->variable_count = 0;
    for (size_t i = 0; i < count; i++) {
        if (i + 1 < count && compare_names(&all[i], &all[i + 1]) == 0)
            all[i + 1].earlier_line = line_overridden(&all[i], &all[i + 1]);
        else if (all[i].value[0] || all[i].fault)
            all[loader->variable_count++] = all[i];
        else if (all[i].earlier_line && slice_starts_with(slice_of(all[i].name), SLICE(PREFIX)))
            warn(loader, env_file_place(loader, all[i].line), "unsets what line %u had set",
                 all[i].earlier_line);
    }
}

void variables_collect(struct loader *loader, char *const *defaults, char *const *environment,
                       const char *env_file) {
    if (defaults)
        add_environment(loader, defaults);
    loader->reading_client_setting = true;
    if (env_file)
        add_env_file(loader, env_file);
    loader->reading_client_setting = false;
    add_environment(loader, environment);
    keep_winners(loader);
}

const struct variable *variable_take(struct loader *loader, const char *name) {
    names_add(&loader->scratch, &loader->known_names, name);
    if (loader->variable_count == 0)
        return NULL;
    struct variable *found = bsearch(&(struct variable){.name = name}, loader->variables,
                                     loader->variable_count, sizeof *found, compare_names);
    if (found)
        found->taken = true;
    return found;
}

const char *env_file_place(struct loader *loader, uint32_t line) {
    return arena_printf(&loader->scratch, "%s line %u", loader->env_file, line);
}

const char *variable_path(struct loader *loader, const struct variable *variable) {
    const char *path = variable->value;
    const struct variable *home =
        strncmp(path, "~/", 2) == 0 ? variable_take(loader, "HOME") : NULL;
    const char *folder_end = variable->line ? strrchr(loader->env_file, '/') : NULL;
    if (home)
        path = arena_printf(&loader->scratch, "%s%s", home->value, path + 1);
    else if (path[0] != '/' && folder_end)
        path = arena_printf(&loader->scratch, "%.*s/%s", (int)(folder_end - loader->env_file),
                            loader->env_file, path);
    return absolute_path(loader, path);
}

const char *read_listed_file(struct loader *loader, const char *path, slice *text) {
    names_add(loader->kept, &loader->config->files, path);
    return text_file_read(&loader->scratch, &loader->buffer, path, text);
}
