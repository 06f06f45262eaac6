#include "still_clock.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
    SECOND = 1000000000,
    NANOSECONDS_PER_READING = 500
};

static bool is_stopped;
static struct timespec stopped_at;
static _Thread_local uint64_t readings;

void stop_clock(void)
{
    if (!is_stopped)
        clock_gettime(CLOCK_MONOTONIC, &stopped_at);
    is_stopped = true;
}

/* Timers go by the coarse clock, which stands. Spins go by the fine one, which creeps. */
int clock_gettime(clockid_t clock, struct timespec *time)
{
    if (!is_stopped || (clock != CLOCK_MONOTONIC && clock != CLOCK_MONOTONIC_COARSE))
        return (int)syscall(SYS_clock_gettime, clock, time);
    uint64_t nanoseconds = stopped_at.tv_nsec;
    if (clock == CLOCK_MONOTONIC)
        nanoseconds += ++readings * NANOSECONDS_PER_READING;
    *time = (struct timespec){stopped_at.tv_sec + nanoseconds / SECOND, nanoseconds % SECOND};
    return 0;
}
