/* What ucp_cases can time. Each file of cases has a table, which ends with an empty entry. */
#ifndef BENCHMARK_CASES_H
#define BENCHMARK_CASES_H

#include "pair.h"

#include <stdbool.h>

/* What a step's time is reported as. From RATE on, a step moves a window of `slots` messages. */
typedef enum {
    HALF_TRIP,
    PER_STEP,
    PER_ENTRY,
    RATE,
    BANDWIDTH,
    BOTH_WAYS
} figure_t;

typedef struct {
    const char *name;
    void (*step)(void);
    figure_t figure;

    /* In place of a step: what happens once, and gives its own figure. */
    double (*once)(void);
    const char *unit;

    uint64_t features;
    bool multi_threaded;
    bool bare;             /* the library is not opened for it */
    void (*prepare)(void); /* for each size, once the buffers are there */
    void (*end)(void);     /* for each size */
} case_t;

extern const case_t TAG_CASES[], MESSAGE_CASES[], RMA_CASES[], WAITING_CASES[], PEER_CASES[],
    LIMIT_CASES[];

/* The calls from before the _nbx ones must be given a callback. */
static inline void ignore_send(void *request, ucs_status_t status)
{
    (void)request, (void)status;
}

#endif
