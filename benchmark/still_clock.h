/* A clock for counting instructions, which takes the place of libc's in the whole process. */
#ifndef BENCHMARK_STILL_CLOCK_H
#define BENCHMARK_STILL_CLOCK_H

/* From now on no timer falls due, however long the run takes, and a timed spin is short. */
void stop_clock(void);

#endif
