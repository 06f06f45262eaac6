/* The three formats of UCX_STATS_FORMAT. */
#include "monitor/report.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

typedef struct {
    FILE *stream;
    unsigned shown[WF_SUBJECTS]; /* a bit for each counter */
} printer_t;

static bool passes(const char *filter, wf_subject_t subject, wf_counter_t counter)
{
    char name[64], pattern[WF_SETTING_TEXT_SIZE];
    snprintf(name, sizeof name, "%s.%s", wf_subjects[subject].title, wf_counters[counter].name);
    for (wf_span_t list = wf_span(filter), item; wf_span_next(&list, ", \t", &item);) {
        snprintf(pattern, sizeof pattern, "%.*s", WF_SPAN_ARGS(item));
        if (fnmatch(pattern, strchr(pattern, '.') ? name : wf_counters[counter].name,
                    FNM_CASEFOLD) == 0)
            return true;
    }
    return false;
}

static void print_lines(const printer_t *printer, const wf_counted_t *counted, const char *title)
{
    int indent = counted->subject == WF_OF_WORKER ? 2 : 4;
    unsigned shown = printer->shown[counted->subject];
    if (shown || counted->subject == WF_OF_WORKER)
        fprintf(printer->stream, "%*s%s%s:\n", indent, "", wf_subjects[counted->subject].title,
                title);
    for (wf_counter_t counter = 0; counter < WF_COUNTERS; counter++) {
        if (shown >> counter & 1)
            fprintf(printer->stream, "%*s%s: %" PRIu64 "\n", indent + 2, "",
                    wf_counters[counter].name, counted->values[counter]);
    }
}

static void print_braces(const printer_t *printer, const wf_counted_t *counted, const char *title)
{
    unsigned shown = printer->shown[counted->subject];
    if (!shown)
        return;
    fprintf(printer->stream, " %s%s:{", wf_subjects[counted->subject].title, title);
    for (wf_counter_t counter = 0; counter < WF_COUNTERS; counter++) {
        if (shown >> counter & 1)
            fprintf(printer->stream, "%s:%" PRIu64 "%c", wf_counters[counter].name,
                    counted->values[counter], shown >> counter == 1 ? '}' : ' ');
    }
}

typedef void (*print_t)(const printer_t *printer, const wf_counted_t *counted, const char *title);

static void print_one(const printer_t *printer, const wf_counted_t *counted, print_t print)
{
    char title[3 * WF_NAME_SIZE];
    snprintf(title, sizeof title, "-%s", counted->id);
    for (char *space; (space = strchr(title, ' '));)
        *space = '_';
    if (counted->name[0])
        wf_text_append(title, sizeof title, " (%s%s)", counted->subject == WF_OF_EP ? "to " : "",
                       counted->name);
    if (wf_counted_is_used(counted))
        print(printer, counted, title);
}

/* Protocols and devices add up by name. */
static bool is_like(const wf_counted_t *one, const wf_counted_t *other)
{
    return one->subject == other->subject &&
           (one->subject == WF_OF_WORKER || one->subject == WF_OF_EP ||
            strcmp(one->id, other->id) == 0);
}

/* Prints the sum of `first` and its like, unless one of those comes before it. */
static void print_sum(const printer_t *printer, const wf_sample_t *sample,
                      const wf_counted_t *first, print_t print)
{
    wf_counted_t sum = {.subject = first->subject};
    bool has_met_first = false;
    for (const wf_worker_sample_t *worker = sample->workers;
         worker < sample->workers + sample->count; worker++) {
        for (const wf_counted_t *each = worker->counted; each < worker->counted + worker->count;
             each++) {
            has_met_first |= each == first;
            if (!is_like(each, first))
                continue;
            if (!has_met_first)
                return;
            for (wf_counter_t counter = 0; counter < WF_COUNTERS; counter++)
                sum.values[counter] += each->values[counter];
        }
    }
    memcpy(sum.id, first->id, sizeof sum.id);
    if (sum.subject == WF_OF_WORKER || sum.subject == WF_OF_EP)
        print(printer, &sum, "*");
    else
        print_one(printer, &sum, print);
}

void wf_report_print(const wf_sample_t *sample, wf_stats_format_t format, const char *filter,
                     FILE *stream)
{
    printer_t printer = {.stream = stream};
    for (wf_subject_t subject = 0; subject < WF_SUBJECTS; subject++) {
        for (wf_counter_t counter = 0; counter < WF_COUNTERS; counter++) {
            if (wf_subject_has(subject, counter) && passes(filter, subject, counter))
                printer.shown[subject] |= 1U << counter;
        }
    }
    struct utsname host;
    uname(&host);
    bool is_summary = format == WF_STATS_SUMMARY;
    fprintf(stream, "%s:%d:%s", host.nodename, getpid(), is_summary ? "" : "\n");
    for (const wf_worker_sample_t *worker = sample->workers;
         worker < sample->workers + sample->count; worker++) {
        for (size_t i = 0; i < worker->count; i++) {
            if (format == WF_STATS_FULL)
                print_one(&printer, &worker->counted[i], print_lines);
            else
                print_sum(&printer, sample, &worker->counted[i],
                          is_summary ? print_braces : print_lines);
        }
    }
    if (is_summary)
        fputc('\n', stream);
}
