// Preloaded into the gateway, this times each turn of its loop: from one wait for events to the
// next. It keeps the longest in the file that TURNS_FILE names, which its reader may zero.
#include <dlfcn.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

// In nanoseconds. The clock also counts blocking calls, and on a busy machine other processes.
struct span {
    int64_t cpu;
    int64_t clock;
};

static volatile struct span *longest;
static struct span turn_began;
static __typeof__(&epoll_pwait) real_wait;

__attribute__((constructor)) static void set_up(void) {
    const char *path = getenv("TURNS_FILE");
    int file = path ? open(path, O_RDWR | O_CLOEXEC) : -1;
    longest = mmap(NULL, sizeof *longest, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    real_wait = (__typeof__(real_wait))dlsym(RTLD_NEXT, "epoll_pwait");
    if (longest == MAP_FAILED || !real_wait)
        abort();
    close(file);
}

static int64_t read_clock(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return (int64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

static struct span now(void) {
    return (struct span){read_clock(CLOCK_THREAD_CPUTIME_ID), read_clock(CLOCK_MONOTONIC)};
}

static void end_turn(void) {
    struct span ended = now();
    if (ended.cpu - turn_began.cpu > longest->cpu)
        longest->cpu = ended.cpu - turn_began.cpu;
    if (ended.clock - turn_began.clock > longest->clock)
        longest->clock = ended.clock - turn_began.clock;
}

int epoll_pwait(int epfd, struct epoll_event *events, int maxevents, int timeout,
                const sigset_t *ss) {
    if (turn_began.clock)
        end_turn();
    int count = real_wait(epfd, events, maxevents, timeout, ss);
    turn_began = now();
    return count;
}

int epoll_wait(int epfd, struct epoll_event *events, int maxevents, int timeout) {
    return epoll_pwait(epfd, events, maxevents, timeout, NULL);
}
