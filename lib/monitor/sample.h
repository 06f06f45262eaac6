/* A look at a process's workers: their counters, their queues, and what has waited longest. */
#ifndef WF_MONITOR_SAMPLE_H
#define WF_MONITOR_SAMPLE_H

#include "base/clock.h"
#include "monitor/counters.h"
#include "monitor/peek.h"

enum {
    WF_NAME_SIZE = 96,
    WF_OLDEST_SHOWN = 8,         /* of each queue */
    WF_DEEPEST_COUNTED = 100000, /* likewise */
};

/* A worker, or one of its protocols, devices or endpoints. All text is printable ASCII. */
typedef struct {
    wf_subject_t subject;
    char id[WF_NAME_SIZE];   /* tells it from the others of its kind in its worker or process */
    char name[WF_NAME_SIZE]; /* of the worker, or of the endpoint's peer */
    uint64_t uid;            /* likewise, or 0 */
    uint64_t values[WF_COUNTERS];

    /* Of an endpoint. */
    const char *state;
    char device[WF_NAME_SIZE];
    uint32_t source; /* as its messages have it */
} wf_counted_t;

typedef enum {
    WF_WAIT_RECEIVE,    /* for a message */
    WF_WAIT_UNEXPECTED, /* a message, for a receive */
    WF_WAIT_SEND,       /* tagged, for the peer to take it */
    WF_WAIT_STREAM,     /* a receive, for the peer's bytes */
    WF_WAIT_FLUSH,
    WF_WAIT_TRANSFER, /* any other request on an endpoint */
} wf_wait_kind_t;

typedef struct {
    wf_wait_kind_t kind;
    uint64_t tag, mask, length;
    size_t ep; /* its place among the worker's `counted`, or 0 if it has none or that is gone */
} wf_wait_t;

typedef struct {
    wf_counted_t *counted; /* the worker, then its protocols, devices and endpoints */
    size_t count;
    wf_wait_t *waits; /* each queue's oldest first */
    size_t wait_count;
    wf_time_t progressed; /* when, to within a tick; 0 if never */
    bool is_armed;
    bool is_exact; /* else an endpoint that was going may count twice, or not at all */
} wf_worker_sample_t;

/* Starts zeroed. */
typedef struct {
    wf_worker_sample_t *workers;
    size_t count;
} wf_sample_t;

typedef enum {
    WF_SAMPLE_TO_WATCH,  /* with the waits, and without hidden workers */
    WF_SAMPLE_TO_REPORT, /* with the endpoints that are gone */
} wf_sample_purpose_t;

/* Differs between builds whose structures differ. */
uint64_t wf_layout(void);

/* Each adds to the sample. `memory` is an open /proc/PID/mem. What cannot be read is left out. */
void wf_sample_roster(wf_sample_t *sample, int memory, uint64_t roster,
                      wf_sample_purpose_t purpose);
void wf_sample_worker(wf_sample_t *sample, int memory, uint64_t worker,
                      wf_sample_purpose_t purpose);

void wf_sample_free(wf_sample_t *sample);

/* Reports leave out the protocols and devices that have carried nothing. */
static inline bool wf_counted_is_used(const wf_counted_t *counted)
{
    return counted->subject == WF_OF_WORKER || counted->subject == WF_OF_EP ||
           counted->values[WF_TX_MESSAGES] || counted->values[WF_RX_MESSAGES];
}

static inline bool wf_wait_has_tag(const wf_wait_t *wait)
{
    return wait->kind <= WF_WAIT_SEND;
}

#endif
