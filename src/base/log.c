#include "base/log.h"

#include "base/clock.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#define BACKLOG_LIMIT MIB

static _Atomic enum log_level lowest_level = LOG_INFO;
static _Atomic enum log_format line_format = LOG_FORMAT_TEXT;

static struct {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    pthread_t thread;
    bool running;
    struct buffer backlog;
    uint64_t dropped;
} writer = {.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};

void log_configure(enum log_level lowest, enum log_format format) {
    lowest_level = lowest;
    line_format = format;
}

bool log_enabled(enum log_level level) {
    return level >= lowest_level;
}

static bool is_bare_word(slice text) {
    for (size_t i = 0; i < text.size; i++)
        if (text.data[i] <= ' ' || text.data[i] >= 0x7f || strchr("\"\\=", text.data[i]))
            return false;
    return true;
}

static void append_field(struct buffer *line, const struct log_field *field, bool json) {
    if (!field->is_number && field->text.size == 0)
        return;
    buffer_printf(line, json ? ",\"%s\":" : " %s=", field->name);
    if (field->is_number)
        buffer_printf(line, "%" PRId64, field->number);
    else if (!json && is_bare_word(field->text))
        buffer_append(line, field->text);
    else
        buffer_append_json_string(line, field->text);
}

static void format_line(struct buffer *line, enum log_level level, const char *message,
                        const struct log_field *fields) {
    static const char *const levels[] = {"debug", "info", "warning", "error"};
    bool json = line_format == LOG_FORMAT_JSON;
    buffer_append(line, json ? SLICE("{\"time\":\"") : SLICE(""));
    buffer_append_timestamp(line, clock_wall_ms());
    buffer_printf(line, json ? "\",\"level\":\"%s\",\"message\":\"%s\"" : " %-7s %s", levels[level],
                  message);
    for (; fields->name; fields++)
        append_field(line, fields, json);
    buffer_append(line, json ? SLICE("}\n") : SLICE("\n"));
}

static void write_all(slice bytes) {
    while (bytes.size) {
        ssize_t written = write(STDERR_FILENO, bytes.data, bytes.size);
        if (written >= 0)
            bytes = slice_skip(bytes, (size_t)written);
        else if (errno == EAGAIN)
            poll(&(struct pollfd){.fd = STDERR_FILENO, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            return;
    }
}

void log_write(enum log_level level, const char *message, const struct log_field *fields) {
    SCOPED_BUFFER(line);
    format_line(&line, level, message, fields);
    if (line.failed)
        return;
    pthread_mutex_lock(&writer.lock);
    if (!writer.running)
        write_all(buffer_slice(&line));
    else if (writer.backlog.size + line.size > BACKLOG_LIMIT)
        writer.dropped++;
    else
        buffer_append(&writer.backlog, buffer_slice(&line));
    pthread_cond_signal(&writer.changed);
    pthread_mutex_unlock(&writer.lock);
}

static void *write_backlog(void *unused) {
    uint64_t reported = 0;
    for (bool running = true; running;) {
        pthread_mutex_lock(&writer.lock);
        while (writer.running && writer.backlog.size == 0)
            pthread_cond_wait(&writer.changed, &writer.lock);
        SCOPED_BUFFER(batch);
        batch = writer.backlog;
        writer.backlog = (struct buffer){0};
        uint64_t dropped = writer.dropped - reported;
        running = writer.running;
        pthread_mutex_unlock(&writer.lock);

        reported += dropped;
        if (dropped)
            format_line(&batch, LOG_WARNING, "the log's reader was too slow",
                        (struct log_field[]){LOG_NUMBER("dropped_lines", dropped), {0}});
        write_all(buffer_slice(&batch));
    }
    return unused;
}

void log_start_writer(void) {
    pthread_mutex_lock(&writer.lock);
    writer.running = pthread_create(&writer.thread, NULL, write_backlog, NULL) == 0;
    pthread_mutex_unlock(&writer.lock);
}

void log_stop_writer(void) {
    pthread_mutex_lock(&writer.lock);
    bool was_running = writer.running;
    writer.running = false;
    pthread_cond_signal(&writer.changed);
    pthread_mutex_unlock(&writer.lock);
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += 1;
    if (was_running)
        pthread_timedjoin_np(writer.thread, NULL, &deadline);
}

uint64_t log_dropped_lines(void) {
    pthread_mutex_lock(&writer.lock);
    uint64_t dropped = writer.dropped;
    pthread_mutex_unlock(&writer.lock);
    return dropped;
}
