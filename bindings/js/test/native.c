// Answers with the native rules, for comparison with the wasm ones. Its argument names the output.
#include "keylane/exits.h"

#include "base/random.h"

#include <stdio.h>
#include <string.h>

// One byte for each status and code.
static void print_kinds(void) {
    for (int status = 0; status < 1000; status++)
        for (int code = 0; code < 10000; code++)
            putchar_unlocked((int)kl_error_kind(status, code));
}

// Random pools, from nearly untried to fully tried.
static void print_lane(uint64_t seed) {
    uint64_t draw = mix64(seed);
    int size = 1 + (int)(mix64(++draw) % (seed % 2 ? 40 : KL_MAX_POOL_KEYS));
    int pool = 1 + (int)(mix64(++draw) % 64);
    int cursor = (int)(mix64(++draw) % (uint64_t)(size + 1)) - 1;
    enum kl_kind kind = mix64(++draw) % KL_KIND_COUNT;
    uint64_t one_free_in = 1U << mix64(++draw) % 11;
    uint32_t mask[KL_MASK_WORDS] = {0};
    const char *comma = "";
    printf("[{\"tried\":[");
    for (int position = 0; position < size; position++) {
        if (mix64(++draw) % one_free_in == 0)
            continue;
        mask[position / 32] |= 1U << position % 32;
        printf("%s%d", comma, position);
        comma = ",";
    }
    printf("],\"kind\":\"%s\",\"pool\":%d,\"poolSize\":%d,\"cursor\":%d},", kl_kind_name(kind),
           pool, size, cursor);
    int index = kl_next_lane(kind, mask, pool, size, cursor);
    if (index == KL_NEXT_POOL || index == KL_GIVE_UP)
        printf("\"%s\"]\n", index == KL_GIVE_UP ? "give_up" : "next_pool");
    else
        printf("%d]\n", index);
}

static void print_lanes(void) {
    for (uint64_t seed = 0; seed < 4000; seed++)
        print_lane(seed);
}

static void print_cooldowns(void) {
    for (enum kl_kind kind = KL_OK; kind <= KL_REQUEST; kind++)
        for (int strikes = 0; strikes < 100; strikes++)
            printf("[\"%s\",%d,%d]\n", kl_kind_name(kind), strikes,
                   kl_cooldown_seconds(kind, strikes));
}

static void print_overloads(void) {
    for (int keys = 0; keys < 40; keys++)
        for (int seconds = 0; seconds < 40; seconds++)
            printf("[%d,%d,%s]\n", keys, seconds,
                   kl_pool_overloaded(keys, seconds) ? "true" : "false");
}

// The numbers, the kinds and then the exits, one a line.
static void print_constants(void) {
    printf("%d\n%d\n%d\n", KL_MAX_ATTEMPTS, KL_MAX_POOL_KEYS, KL_POOL_STRIDE);
    for (int kind = 0; kind < KL_KIND_COUNT; kind++)
        printf("\"%s\"\n", kl_kind_name(kind));
    for (int exit = 0; exit < KL_EXIT_COUNT; exit++)
        printf("\"%s\"\n", kl_exit_name(exit));
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        void (*print)(void);
    } outputs[] = {
        {"kinds", print_kinds},         {"lanes", print_lanes},
        {"cooldowns", print_cooldowns}, {"overloads", print_overloads},
        {"constants", print_constants},
    };
    for (size_t i = 0; argc == 2 && i < sizeof outputs / sizeof *outputs; i++)
        if (strcmp(argv[1], outputs[i].name) == 0) {
            outputs[i].print();
            return 0;
        }
    return 2;
}
