/* The two ends of a run as the two ranks of an MPI job. */
#ifndef WF_TOOLS_UCX_PERFTEST_RANKS_H
#define WF_TOOLS_UCX_PERFTEST_RANKS_H

#include "base/compiler.h"

struct wf_perf_ranks {
    int (*join)(void); /* returns this one's rank */
    void (*leave)(void);
    void (*send)(const void *data, size_t length); /* does not wait for the other */
    void (*receive)(void *data, size_t length);
    bool (*has_input)(void);
};

/* NULL in a build without MPI. */
extern const struct wf_perf_ranks *const wf_perf_ranks;

#endif
