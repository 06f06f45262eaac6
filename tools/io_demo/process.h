/* What a client and a server both have: a worker, a clock, a log, and the user's interrupt. */
#ifndef WF_TOOLS_IO_DEMO_PROCESS_H
#define WF_TOOLS_IO_DEMO_PROCESS_H

#include "base/list.h"
#include "tools/common/check.h"
#include "tools/io_demo/options.h"

#include <stdio.h>

#define WF_IO_NAME_SIZE 80

struct wf_io_process {
    struct wf_io_options options;
    ucp_context_h context;
    ucp_worker_h worker;
    int wakeup_fd;
    unsigned idle_rounds;
    wf_time_t now; /* as of the last round of progress */

    wf_list_t free_buffers;
    wf_list_t connections;
    uint32_t last_connection_id;
};

/* Operations that are complete. */
struct wf_io_tally {
    uint64_t count[WF_IO_OPERATIONS], bytes[WF_IO_OPERATIONS];
};

void wf_io_process_open(struct wf_io_process *process);
void wf_io_process_close(struct wf_io_process *process);

/* One round of the worker's progress. After many idle ones it first sleeps, for a short time. */
void wf_io_process_advance(struct wf_io_process *process);

bool wf_io_is_interrupted(void);

void wf_io_log(const struct wf_io_process *process, FILE *stream, const char *format, ...)
    WF_PRINTF(3, 4);

static inline void wf_io_count(struct wf_io_tally *tally, unsigned operation, uint64_t bytes)
{
    tally->count[operation]++;
    tally->bytes[operation] += bytes;
}

void wf_io_report(const struct wf_io_process *process, const char *title,
                  const struct wf_io_tally *tally, wf_time_t time);

void wf_io_name_address(const struct sockaddr_storage *address, char name[WF_IO_NAME_SIZE]);

#endif
