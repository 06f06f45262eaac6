/* The processes of this host that run Weft, as weft top and ucx_vfs see them. */
#ifndef WF_TOOLS_WATCH_SURVEY_H
#define WF_TOOLS_WATCH_SURVEY_H

#include "monitor/sample.h"
#include "tools/watch/mpi.h"

#include <jansson.h>

typedef struct {
    int pid;
    int rank; /* as its launcher says, or -1 */
    wf_mpi_t mpi;
    char command[32];
    bool is_stopped;
    const char *problem; /* why it cannot be read, or NULL */
    wf_time_t taken;
    wf_sample_t sample;
} wf_process_t;

typedef struct {
    wf_process_t *processes; /* by rank, then by id */
    size_t count;
} wf_survey_t;

/* Looks at those of `pids`, or with none at all that the kernel lets this user read. */
wf_survey_t wf_survey_take(const int *pids, size_t pid_count);
void wf_survey_free(wf_survey_t *survey);

/* These return NULL if there is none. */
const wf_process_t *wf_survey_find(const wf_survey_t *survey, int pid);
const wf_process_t *wf_survey_peer(const wf_survey_t *survey, const wf_counted_t *ep);

/* "active" if it has made progress within a second; else "away", "asleep" or "stopped". */
const char *wf_worker_state(const wf_process_t *process, const wf_worker_sample_t *worker);

/* Seconds since the worker's last progress; negative if it has made none. */
double wf_worker_absence(const wf_process_t *process, const wf_worker_sample_t *worker);

const char *wf_wait_name(const wf_wait_t *wait);

/* json.c */
json_t *wf_survey_json(const wf_survey_t *survey);

#endif
