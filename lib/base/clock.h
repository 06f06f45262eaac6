/* The seam through which time and randomness enter the library. */
#ifndef WF_BASE_CLOCK_H
#define WF_BASE_CLOCK_H

#include <stdbool.h>
#include <stdint.h>

typedef uint64_t wf_time_t; /* nanoseconds, monotonic */

#define WF_MICROSECOND ((wf_time_t)1000)
#define WF_MILLISECOND ((wf_time_t)1000000)
#define WF_SECOND ((wf_time_t)1000000000)

wf_time_t wf_now(void);

/* Cheaper than wf_now(), and up to one scheduler tick behind it. */
wf_time_t wf_now_coarse(void);

/* Of two times at which something is due, where 0 is never. */
static inline wf_time_t wf_sooner(wf_time_t one, wf_time_t other)
{
    return !one || (other && other < one) ? other : one;
}

/* For values that only have to differ. It cannot fail, and so may be guessable. */
uint64_t wf_random(void);

/* For values that admit a peer. False, with a log line and errno, if the kernel gives none. */
bool wf_secret(uint64_t *value);

#endif
