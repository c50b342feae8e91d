// The members of the cluster as the store last listed them, and how a key's lanes are dealt out
// among them while they cannot all reach it. Members with the same roster deal alike.
#pragma once

#include "cluster/wire.h"

enum {
    MAX_MEMBERS = 64,
    MEMBER_NAME_SIZE = 96, // with the terminator
    // The calls of a member that cannot be heard from count for this long.
    MEMBER_GONE_MS = 10000,
};

struct member {
    uint64_t id;   // random, and new with each process
    uint64_t keys; // equal for members that list the same keys in the same order
    char name[MEMBER_NAME_SIZE];
    bool is_away; // the store does not hear from it
};

// By rising id. It always lists this gateway.
struct roster {
    struct member members[MAX_MEMBERS];
    int count;
    struct member self;
};

// A roster of this gateway alone.
void roster_init(struct roster *roster, uint64_t id, const char *name);

// Takes in the words of a `members` line. False, with nothing changed, if they are unreadable.
bool roster_read(struct roster *roster, struct words *words);

// Appends the members as words of a `join` line.
void roster_write(const struct roster *roster, struct buffer *out);

// NULL if it is not listed.
const struct member *roster_find(const struct roster *roster, uint64_t id);

int roster_away_count(const struct roster *roster);

// A key as every member that has it knows it.
struct dealt_key {
    uint64_t identity;
    size_t position; // in this gateway's list
    int lanes;
};

// How many of the key's lanes are this member's. The shares of all members add up to the lanes.
int roster_share(const struct roster *roster, uint64_t id, struct dealt_key key);
