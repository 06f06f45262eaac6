/* weft top --prometheus. */
#include "tools/weft/top.h"

#include <inttypes.h>

/* The text is printable, so it has no newline. */
static void print_label(const char *name, const char *value)
{
    printf(",%s=\"", name);
    for (; *value; value++)
        printf(*value == '"' || *value == '\\' ? "\\%c" : "%c", *value);
    putchar('"');
}

static void begin_series(const char *metric, const wf_process_t *process,
                         const wf_worker_sample_t *worker)
{
    printf("%s{pid=\"%d\"", metric, process->pid);
    print_label("command", process->command);
    if (process->rank >= 0)
        printf(",rank=\"%d\"", process->rank);
    if (worker)
        print_label("worker", worker->counted->id);
}

static void print_heading(const char *metric, const char *help, bool is_gauge)
{
    printf("# HELP %s %s\n# TYPE %s %s\n", metric, help, metric, is_gauge ? "gauge" : "counter");
}

static void print_series(const char *metric, const wf_process_t *process,
                         const wf_worker_sample_t *worker, wf_subject_t subject,
                         wf_counter_t counter)
{
    for (const wf_counted_t *each = worker->counted; each < worker->counted + worker->count;
         each++) {
        if (each->subject != subject || !wf_counted_is_used(each))
            continue;
        begin_series(metric, process, worker);
        if (subject != WF_OF_WORKER)
            print_label(wf_subjects[subject].name, each->id);
        if (subject == WF_OF_EP)
            print_label("peer", each->name);
        printf("} %" PRIu64 "\n", each->values[counter]);
    }
}

static void print_counter(const wf_survey_t *survey, wf_subject_t subject, wf_counter_t counter)
{
    const wf_counter_info_t *info = &wf_counters[counter];
    char metric[96];
    snprintf(metric, sizeof metric, "weft_%s_%s%s", wf_subjects[subject].name, info->name,
             info->is_gauge ? "" : "_total");
    print_heading(metric, info->help, info->is_gauge);
    for (size_t i = 0; i < survey->count; i++) {
        const wf_process_t *process = &survey->processes[i];
        for (size_t j = 0; j < process->sample.count; j++)
            print_series(metric, process, &process->sample.workers[j], subject, counter);
    }
}

static void print_absences(const wf_survey_t *survey)
{
    static const char metric[] = "weft_worker_since_progress_seconds";
    print_heading(metric, "Time since the worker last made progress.", true);
    for (size_t i = 0; i < survey->count; i++) {
        const wf_process_t *process = &survey->processes[i];
        for (size_t j = 0; j < process->sample.count; j++) {
            double absence = wf_worker_absence(process, &process->sample.workers[j]);
            if (absence >= 0) {
                begin_series(metric, process, &process->sample.workers[j]);
                printf("} %.3f\n", absence);
            }
        }
    }
}

void wf_top_print_prometheus(const wf_survey_t *survey)
{
    static const char metric[] = "weft_process_readable";
    print_heading(metric, "Whether the process's counters could be read.", true);
    for (size_t i = 0; i < survey->count; i++) {
        begin_series(metric, &survey->processes[i], NULL);
        printf("} %d\n", !survey->processes[i].problem);
    }
    print_absences(survey);
    for (wf_subject_t subject = 0; subject < WF_SUBJECTS; subject++) {
        for (wf_counter_t counter = 0; counter < WF_COUNTERS; counter++) {
            if (wf_subject_has(subject, counter))
                print_counter(survey, subject, counter);
        }
    }
}
