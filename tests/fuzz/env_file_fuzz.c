// Any bytes as an env file, which is also its own key file. The whole loader must end with a
// snapshot that the scheduler could take, and with messages that are single lines.
#include "config/config.h"
#include "fuzz.h"

#include <sys/mman.h>
#include <unistd.h>

static void assert_plain(slice text, char lowest) {
    for (size_t i = 0; i < text.size; i++)
        ASSERT((unsigned char)text.data[i] >= lowest && text.data[i] != '\x7f');
}

static void assert_sound(const struct config *config) {
    ASSERT(config->fatal || config->pool_count > 0);
    ASSERT(config->pool_count <= KL_MAX_POOLS);
    for (size_t i = 0; i < config->problem_count; i++)
        assert_plain(slice_of(config->problems[i].message), ' ');
    for (const struct key_config *key = config->keys; key < config->keys + config->key_count;
         key++) {
        ASSERT(config_key_by_index(config, key->index) == key);
        ASSERT(config_key_by_identity(config, key->identity) == key);
        ASSERT(key == &key->pool->keys[key->position] && key->position < KL_MAX_POOL_KEYS);
        // These go into request heads.
        assert_plain(key->secret ? secret_reveal(key->secret) : SLICE(""), '!');
        assert_plain(slice_of(key->pool->endpoints[API_CHAT].text), '!');
        assert_plain(slice_of(key->pool->model), '!');
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    // The input must not name other files of this machine, in UTF-16 either.
    slice input = {(const char *)data, size};
    if (slice_find(input, SLICE("FILE")) != NOT_FOUND ||
        slice_find(input, SLICE("F\0I\0L\0E")) != NOT_FOUND)
        return 0;
    int file = memfd_create("env", 0);
    ASSERT(file >= 0 && write(file, data, size) == (ssize_t)size);
    char path[32], key_file[64];
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    snprintf(key_file, sizeof key_file, "KEYLANE_POOL_9_API_KEY_FILE=%s", path);
    char *defaults[] = {"KEYLANE_POOL_9_BASE_URL=https://a.test", "KEYLANE_POOL_9_MODEL=m",
                        key_file, NULL};

    // Without the defaults, the legacy prefix and the well-known variables come into play.
    for (int with_defaults = 0; with_defaults <= 1; with_defaults++) {
        SCOPED_CONFIG(config) =
            config_load_over(with_defaults ? defaults : NULL, (char *[]){NULL}, path);
        assert_sound(config);
        SCOPED_BUFFER(summary);
        config_append_summary(config, &summary);
    }
    close(file);
    return 0;
}
