// The tables, and the way from each released version of them to the next.
#pragma once

#include "store/database.h"

// Step n takes a file from version n to n + 1, so the latest version is their count.
struct migrations {
    const char *const *steps;
    int count;
};

// Never edit a step that has been released: add one, and a fixture under tests/data/state.
extern const struct migrations SCHEMA;

// The file's version: 0 if it is empty. It only reads, and fails unless `migrations` can open it.
int schema_version(struct database *database, struct migrations migrations);

// Takes all steps that the file lacks, or none of them.
void schema_migrate(struct database *database, struct migrations migrations);
