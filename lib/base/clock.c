#include "base/clock.h"

#include "base/log.h"

#include <errno.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

static wf_time_t read_clock(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (wf_time_t)time.tv_sec * WF_SECOND + (wf_time_t)time.tv_nsec;
}

wf_time_t wf_now(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

wf_time_t wf_now_coarse(void)
{
    return read_clock(CLOCK_MONOTONIC_COARSE);
}

uint64_t wf_random(void)
{
    uint64_t value = wf_now();
    (void)!getrandom(&value, sizeof value, 0);
    return value;
}

bool wf_secret(uint64_t *value)
{
    if (TEMP_FAILURE_RETRY(getrandom(value, sizeof *value, 0)) == sizeof *value)
        return true;
    int error = errno;
    wf_error("cannot make a secret: getrandom: %m; allow that call in the seccomp profile");
    errno = error;
    return false;
}
