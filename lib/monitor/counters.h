/* What is counted, and of what. Every report is made from these two tables. */
#ifndef WF_MONITOR_COUNTERS_H
#define WF_MONITOR_COUNTERS_H

#include "base/compiler.h"

typedef enum {
    WF_OF_WORKER,
    WF_OF_PROTOCOL,
    WF_OF_DEVICE,
    WF_OF_EP,
    WF_SUBJECTS,
} wf_subject_t;

typedef enum {
    WF_TX_MESSAGES,
    WF_TX_BYTES,
    WF_RX_MESSAGES,
    WF_RX_BYTES,
    WF_TX_HELD,
    WF_RX_UNEXPECTED,
    WF_EPS_FAILED,
    WF_EPS_OPEN,
    WF_QUEUE_POSTED,
    WF_QUEUE_UNEXPECTED,
    WF_QUEUE_UNEXPECTED_BYTES,
    WF_QUEUE_PENDING,
    WF_COUNTERS,
} wf_counter_t;

typedef struct {
    const char *name;
    const char *title; /* as in UCX's reports */
} wf_subject_info_t;

typedef struct {
    const char *name, *help;
    unsigned subjects; /* a bit for each that has it */
    bool is_gauge;     /* it tells the present, and may fall */
} wf_counter_info_t;

extern const wf_subject_info_t wf_subjects[WF_SUBJECTS];
extern const wf_counter_info_t wf_counters[WF_COUNTERS];

static inline bool wf_subject_has(wf_subject_t subject, wf_counter_t counter)
{
    return wf_counters[counter].subjects >> subject & 1;
}

#endif
