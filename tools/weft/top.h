/* What the parts of weft top share. */
#ifndef WF_TOOLS_WEFT_TOP_H
#define WF_TOOLS_WEFT_TOP_H

#include "tools/watch/survey.h"

enum {
    WF_TOP_COLUMNS = 16
};

typedef enum {
    WF_TOP_WORKERS,
    WF_TOP_WAITING,
    WF_TOP_PROTOCOLS,
    WF_TOP_DEVICES,
    WF_TOP_EPS,
    WF_TOP_UNREADABLE,
    WF_TOP_TABLES,
} wf_top_topic_t;

typedef struct {
    const char *title;
    char **rows; /* cells with tabs between; the first has the headings, "-NAME" if set left */
    size_t count;
} wf_top_table_t;

typedef struct {
    const int *pids;
    size_t pid_count;
    wf_survey_t survey, earlier;
    wf_top_table_t tables[WF_TOP_TABLES];
} wf_top_t;

/* top_tables.c: takes another survey, and makes the tables from it and the one before. */
void wf_top_refresh(wf_top_t *top);
void wf_top_free(wf_top_t *top);

/* top_screen.c */
void wf_top_print(const wf_top_t *top);
void wf_top_show(wf_top_t *top, wf_time_t interval);

/* top_prometheus.c */
void wf_top_print_prometheus(const wf_survey_t *survey);

#endif
