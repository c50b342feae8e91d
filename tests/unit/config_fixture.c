#include "config_fixture.h"

#include <ftw.h>
#include <limits.h>

static char folder[] = "/tmp/keylane-config-XXXXXX";
static const struct config *loaded;

const struct config *fixture_load(char *const *environment, const char *env_file) {
    config_release(loaded);
    loaded = config_load(environment, env_file);
    assert_non_null(loaded);
    SCOPED_BUFFER(shown);
    config_append_summary(loaded, &shown);
    for (size_t i = 0; i < loaded->problem_count; i++)
        buffer_printf(&shown, "%s\n", loaded->problems[i].message);
    if (slice_find_nocase(buffer_slice(&shown), SLICE("planted")) != NOT_FOUND)
        fail_msg("a value is shown in:\n%.*s", SLICE_ARGS(buffer_slice(&shown)));
    return loaded;
}

const char *fixture_write(const char *name, slice content) {
    static char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    assert_int_equal(fwrite(content.data, 1, content.size, file), content.size);
    assert_int_equal(fclose(file), 0);
    return path;
}

void check_only_problem(const struct config *config, const char *words, bool is_fatal,
                        const char *file, int line) {
    bool as_expected =
        words ? config->problem_count == 1 && strstr(config->problems[0].message, words)
              : config->problem_count == 0;
    if (as_expected && config->fatal == is_fatal)
        return;
    print_error("expected: %s\n", words ? words : "no problem");
    for (size_t i = 0; i < config->problem_count; i++)
        print_error("%s: %s\n", config->problems[i].fatal ? "error" : "warning",
                    config->problems[i].message);
    _fail(file, line);
}

int fixture_set_up(void **state) {
    (void)state;
    return mkdtemp(folder) ? 0 : -1;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place) {
    (void)status, (void)type, (void)place;
    return remove(path);
}

int fixture_tear_down(void **state) {
    (void)state;
    config_release(loaded);
    return nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}
