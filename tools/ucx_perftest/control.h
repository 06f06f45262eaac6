/*
 * The TCP connection over which client and server agree on a test and keep in step. While it is
 * open a thread watches it, and ends the process if the peer goes, whatever the others are doing.
 * Under MPI there is neither: MPI carries the same messages, and its launcher watches.
 */
#ifndef WF_TOOLS_UCX_PERFTEST_CONTROL_H
#define WF_TOOLS_UCX_PERFTEST_CONTROL_H

#include "tools/ucx_perftest/options.h"

#include <pthread.h>

struct wf_perf_control {
    int socket;       /* -1 under MPI */
    const char *peer; /* "client" or "server", for messages */
    pthread_t watcher;
};

/* Connects to options->server, or if there is none waits for a client. */
void wf_perf_control_open(struct wf_perf_control *control, const struct wf_perf_options *options);

/* Waits until the peer closes too. */
void wf_perf_control_close(struct wf_perf_control *control);

void wf_perf_control_send(struct wf_perf_control *control, const void *data, size_t length);
void wf_perf_control_receive(struct wf_perf_control *control, void *data, size_t length);
bool wf_perf_control_has_input(const struct wf_perf_control *control);

/* Sends `data` and returns what the peer sent in the same call, which the caller frees. With no
 * `control` that is a copy. */
void *wf_perf_control_swap(struct wf_perf_control *control, const void *data, size_t length);

#endif
