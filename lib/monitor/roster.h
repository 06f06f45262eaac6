/*
 * The list of this process's workers, which another process finds by searching libucp's data. It
 * costs no thread, mapping or descriptor, and nothing of it outlives the process.
 */
#ifndef WF_MONITOR_ROSTER_H
#define WF_MONITOR_ROSTER_H

#include "core/worker.h"

#define WF_ROSTER_MAGIC UINT64_C(0x72736f7274666577)

/* The first three fields stay as they are in every version. */
typedef struct {
    uint64_t magic;
    const void *self;
    uint64_t layout; /* wf_layout(), once there is a worker */
    wf_list_t workers;
} wf_roster_t;

extern wf_roster_t wf_roster;

void wf_roster_join(wf_worker_t *worker);
void wf_roster_leave(wf_worker_t *worker);

#endif
