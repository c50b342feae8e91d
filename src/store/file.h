// The state file: made for its owner alone, held by one gateway, and never written to once it is
// seen to be damaged or not ours. It is never removed, renamed or emptied.
#pragma once

#include "store/database.h"

#include <sys/stat.h>

struct state_file {
    const char *path; // NULL for a database in memory
    struct database database;
    int lock; // a descriptor of the file while it is open, else -1

    bool shunned; // it stays closed for as long as it looks like `shunned_as`
    struct stat shunned_as;
};

// Call it before each use. It opens the file if need be, also anew when it has been removed or
// replaced; `database.failure` then says whether it is ready. True if this call opened it.
bool state_file_prepare(struct state_file *file);

// Call it after each use, which may have shown damage.
void state_file_review(struct state_file *file);

void state_file_close(struct state_file *file);
