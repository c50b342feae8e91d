#include "store/file.h"

#include "store/schema.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/file.h>
#include <unistd.h>

// Up to this size the whole file is checked when it opens, which takes a few milliseconds. In a
// larger one, damage shows when it is met.
#define CHECKED_BYTES ((int64_t)MIB)

static const char SQLITE_HEADER[] = "SQLite format 3";

// FULL syncs the log at each commit. The log is cut back to its usual size after a burst.
static const char SETTINGS[] = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
                               "PRAGMA journal_size_limit = 4194304; PRAGMA cache_size = -1024;"
                               "PRAGMA temp_store = MEMORY";

static void fail_with_errno(struct state_file *file, const char *what) {
    char text[80];
    database_fail(&file->database, FAILURE_PASSING, "cannot %s the file: %s", what,
                  strerror_r(errno, text, sizeof text));
}

// Folders that exist may be anyone's, and stay as they are. A failure shows when the file opens.
static void make_folders(const char *path) {
    char folder[PATH_MAX];
    for (const char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        snprintf(folder, sizeof folder, "%.*s", (int)(slash - path), path);
        mkdir(folder, S_IRWXU);
    }
}

// SQLite gives the other two the mode of the first, but they may be older than this call.
static void restrict_to_owner(const char *path) {
    static const char *const ENDINGS[] = {"", "-wal", "-shm"};
    char name[PATH_MAX];
    for (size_t i = 0; i < COUNT_OF(ENDINGS); i++) {
        snprintf(name, sizeof name, "%s%s", path, ENDINGS[i]);
        chmod(name, S_IRUSR | S_IWUSR);
    }
}

static bool has_header(int descriptor) {
    char header[sizeof SQLITE_HEADER];
    return pread(descriptor, header, sizeof header, 0) == sizeof header &&
           memcmp(header, SQLITE_HEADER, sizeof header) == 0;
}

// flock() is apart from SQLite's own locks, so people can still read the file and back it up. The
// kernel drops it when the process dies.
static void take_file(struct state_file *file) {
    struct stat status;
    make_folders(file->path);
    file->lock = open(file->path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOCTTY, S_IRUSR | S_IWUSR);
    if (file->lock < 0 || fstat(file->lock, &status) != 0) {
        fail_with_errno(file, "open");
    } else if (!S_ISREG(status.st_mode)) {
        database_fail(&file->database, FAILURE_DAMAGE, "it is not a regular file");
    } else if (flock(file->lock, LOCK_EX | LOCK_NB) != 0) {
        if (errno == EWOULDBLOCK)
            database_fail(&file->database, FAILURE_IN_USE, "it is in use by another gateway");
        fail_with_errno(file, "lock");
    } else if (status.st_size > 0 && !has_header(file->lock)) {
        database_fail(&file->database, FAILURE_DAMAGE, "the file is damaged, or is no database");
    }
}

static void check_if_small(struct database *database) {
    if (database_bytes(database) > CHECKED_BYTES)
        return;
    SCOPED_QUERY(query) = database_query(database, "PRAGMA quick_check(1)", NO_VALUES);
    if (database_next(database, query) && strcmp(column_text(query, 0), "ok") != 0)
        database_fail(database, FAILURE_DAMAGE, "the file is damaged (it fails SQLite's check)");
}

static void read_salt(struct database *database) {
    SCOPED_QUERY(query) = database_query(database, "SELECT bytes FROM salt", NO_VALUES);
    if (database_next(database, query) && sqlite3_column_bytes(query, 0) == SALT_SIZE)
        memcpy(database->fingerprints.salt, sqlite3_column_blob(query, 0), SALT_SIZE);
    else
        database_fail(database, FAILURE_DAMAGE, "the file is damaged (it has no salt)");
}

// Setting up an empty file would take several syncs, which delay the start. One is enough.
static void set_up_empty_file(struct state_file *file) {
    database_run_script(&file->database,
                        "PRAGMA synchronous = OFF; PRAGMA auto_vacuum = INCREMENTAL;"
                        "PRAGMA journal_mode = WAL");
    if (file->path && !file->database.failure && fsync(file->lock) != 0)
        fail_with_errno(file, "sync");
}

static void open_file(struct state_file *file, const char *locking) {
    struct database *database = &file->database;
    database_forget_failure(database);
    if (file->path)
        take_file(file);
    database_connect(database, file->path ? file->path : ":memory:");
    database_run_script(database, locking);
    if (schema_version(database, SCHEMA) == 0)
        set_up_empty_file(file);
    else
        check_if_small(database);
    if (file->path && !database->failure)
        restrict_to_owner(file->path);
    database_run_script(database, SETTINGS);
    schema_migrate(database, SCHEMA);
    read_salt(database);
    if (database->failure)
        state_file_close(file);
}

static bool is_same_file(const struct stat *a, const struct stat *b) {
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

// What is written to a file that has been removed or overwritten would not be found again.
static bool is_in_place(const struct state_file *file) {
    struct stat named, held;
    return !file->path || (stat(file->path, &named) == 0 && fstat(file->lock, &held) == 0 &&
                           is_same_file(&named, &held) && has_header(file->lock));
}

static bool is_still_shunned(const struct state_file *file) {
    const struct stat *then = &file->shunned_as;
    struct stat now;
    return file->shunned && stat(file->path, &now) == 0 && is_same_file(&now, then) &&
           now.st_mtim.tv_sec == then->st_mtim.tv_sec &&
           now.st_mtim.tv_nsec == then->st_mtim.tv_nsec;
}

bool state_file_prepare(struct state_file *file) {
    struct database *database = &file->database;
    if (is_still_shunned(file))
        return false;
    file->shunned = false;
    if (database->sqlite && !is_in_place(file)) {
        database_fail(database, FAILURE_PASSING, "the file was replaced");
        state_file_close(file);
    }
    database_forget_failure(database);
    if (database->sqlite)
        return false;
    open_file(file, "PRAGMA locking_mode = NORMAL");
    // A full disk has no room for the index that lets others read along. Without it the leases can
    // still be read, and their workers go on.
    if (database->failure == FAILURE_PASSING)
        open_file(file, "PRAGMA locking_mode = EXCLUSIVE");
    return !database->failure;
}

void state_file_review(struct state_file *file) {
    enum failure failure = file->database.failure;
    if (file->shunned || (failure != FAILURE_DAMAGE && failure != FAILURE_NEWER))
        return;
    state_file_close(file);
    file->shunned = file->path && stat(file->path, &file->shunned_as) == 0;
}

void state_file_close(struct state_file *file) {
    // In this order: closing any descriptor of a file drops the locks that SQLite holds on it.
    database_disconnect(&file->database);
    if (file->lock >= 0)
        close(file->lock);
    file->lock = -1;
}
