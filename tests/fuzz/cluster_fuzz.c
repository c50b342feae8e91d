// Any text travels to the store as one word and comes back the same, and whatever the store lists
// as members leaves a roster that deals out each lane once.
#include "fuzz.h"

#include "cluster/roster.h"

static void check_text(slice input) {
    char text[256];
    char read[sizeof text];
    snprintf(text, sizeof text, "%.*s", SLICE_ARGS(input));
    SCOPED_BUFFER(line);
    wire_put_text(&line, text);
    ASSERT(!memchr(line.data, '\n', line.size));
    struct words words = {slice_skip(buffer_slice(&line), 1)};
    wire_text(&words, read, sizeof read);
    ASSERT(!words.is_bad && !wire_has_more(&words) && strcmp(text, read) == 0);
}

static void check_roster(slice input) {
    struct dealt_key key = {.lanes = 1 + (int)take_choice(&input, 100)};
    struct roster roster;
    roster_init(&roster, 1, "self");
    roster_read(&roster, &(struct words){input});
    ASSERT(roster_find(&roster, 1));
    int total = 0;
    for (int i = 0; i < roster.count; i++)
        total += roster_share(&roster, roster.members[i].id, key);
    ASSERT(total == key.lanes);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    slice input = {(const char *)data, size};
    check_text(input);
    check_roster(input);
    return 0;
}
