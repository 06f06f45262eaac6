/* The command line. */
#ifndef WF_TOOLS_UCX_PERFTEST_OPTIONS_H
#define WF_TOOLS_UCX_PERFTEST_OPTIONS_H

#include "tools/ucx_perftest/params.h"

#include <sched.h>

#define WF_PERF_MAX_BATCH_FILES 32

struct wf_perf_options {
    const char *server;       /* set in a client */
    const char *bind_address; /* of a server; NULL for all */
    unsigned port;
    bool ipv6;
    bool loopback;
    bool uses_mpi;
    bool names_mpi; /* -P was given */

    int cpus[CPU_SETSIZE];
    unsigned cpu_count;
    unsigned first_cpu; /* in that list, for thread 0 */

    const char *batch_files[WF_PERF_MAX_BATCH_FILES];
    unsigned batch_file_count;

    double percentile;
    bool final_only;
    bool csv;
    bool group_digits;
    bool show_protocols;

    struct wf_perf_params params; /* which the lines of batch files add to */
};

void wf_perf_parse_options(int argc, char **argv, struct wf_perf_options *options);

/* Applies a batch file's line, whose first word is its name. */
void wf_perf_parse_batch_line(int argc, char **argv, struct wf_perf_params *params);

#endif
