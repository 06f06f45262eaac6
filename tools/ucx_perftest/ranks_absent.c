/* For a build without MPI. */
#include "tools/ucx_perftest/ranks.h"

const struct wf_perf_ranks *const wf_perf_ranks = NULL;
