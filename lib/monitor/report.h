/* The reports of UCX_STATS_DEST. The first context that names a destination decides for all. */
#ifndef WF_MONITOR_REPORT_H
#define WF_MONITOR_REPORT_H

#include "core/worker.h"
#include "monitor/sample.h"

void wf_report_begin(const wf_settings_t *settings);

/* Keeps a worker that is about to be destroyed for the report at exit. */
void wf_report_keep(const wf_worker_t *worker);

/* In a forked child, which reports only if it makes workers of its own. */
void wf_report_forget(void);

/* report_text.c */
void wf_report_print(const wf_sample_t *sample, wf_stats_format_t format, const char *filter,
                     FILE *stream);

#endif
