// The log: one line an event, as text or JSON, on standard error.
//
//     LOG(LOG_WARNING, "key rests", LOG_NUMBER("key", 3), LOG_TEXT("why", label));
//
// The message and the field names are our own constants. Anything from outside goes in a field's
// value, which is quoted and escaped, so that it cannot add a line.
#pragma once

#include "base/slice.h"

enum log_level {
    LOG_DEBUG,
    LOG_INFO,
    LOG_WARNING,
    LOG_ERROR,
};

enum log_format {
    LOG_FORMAT_TEXT,
    LOG_FORMAT_JSON,
};

struct log_field {
    const char *name;
    bool is_number;
    int64_t number;
    slice text; // an empty text leaves the field out
};

#define LOG_NUMBER(key, value)                                                                     \
    ((struct log_field){.name = (key), .is_number = true, .number = (int64_t)(value)})
#define LOG_SLICE(key, value) ((struct log_field){.name = (key), .text = (value)})
#define LOG_TEXT(key, value) LOG_SLICE(key, slice_of(value))

#define LOG(level, ...) LOG_TERMINATED(level, __VA_ARGS__, (struct log_field){0})
#define LOG_TERMINATED(level, message, ...)                                                        \
    (log_enabled(level) ? log_write(level, message, (struct log_field[]){__VA_ARGS__}) : (void)0)

// Until this is called: LOG_INFO, as text.
void log_configure(enum log_level lowest, enum log_format format);
bool log_enabled(enum log_level level);

// `fields` ends with one that has no name. Any thread may call this.
void log_write(enum log_level level, const char *message, const struct log_field *fields);

// From here on a thread does the writing, so that a slow reader never stalls the caller. Lines
// beyond a backlog of 1 MiB are dropped, and their number is logged when the reader catches up.
void log_start_writer(void);

// Writes the backlog, giving a stuck reader one second.
void log_stop_writer(void);

// Lines dropped since the start.
uint64_t log_dropped_lines(void);
