#include "base/clock.h"

#include <time.h>

int64_t clock_wall_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

void buffer_append_timestamp(struct buffer *buffer, int64_t wall_ms) {
    time_t seconds = wall_ms / 1000;
    struct tm utc = {0};
    gmtime_r(&seconds, &utc);
    buffer_printf(buffer, "%04d-%02d-%02dT%02d:%02d:%02d.%03dZ", utc.tm_year + 1900, utc.tm_mon + 1,
                  utc.tm_mday, utc.tm_hour, utc.tm_min, utc.tm_sec, (int)(wall_ms % 1000));
}
