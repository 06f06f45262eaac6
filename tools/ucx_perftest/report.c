#include "tools/ucx_perftest/report.h"

#include "tools/ucx_perftest/tests.h"

#include <inttypes.h>
#include <string.h>

#define LABEL_SIZE 1024

static const char box_rule[] = "+-----------------------------------------------------"
                               "-----------------------------------------------------+";
static const char group_rule[] = "+--------------+--------------+-----------------------"
                                 "-------+---------------------+-----------------------+";
static const char column_rule[] = "+--------------+--------------+----------+---------+--"
                                  "-------+----------+----------+-----------+-----------+";

static void print_text_fact(const char *name, const char *value)
{
    int used = printf("| %-13s %s", name, value);

    printf("%*s\n", (int)strlen(box_rule) - used, "|");
}

static void print_number_fact(const char *name, uint64_t number)
{
    char value[24];

    snprintf(value, sizeof(value), "%" PRIu64, number);
    print_text_fact(name, value);
}

static void print_facts(const struct wf_perf_params *params)
{
    const struct wf_perf_test *test = &wf_perf_tests[params->test];

    puts(box_rule);
    print_text_fact("API:", test->layouts ? "transport layer" : "protocol layer");
    print_text_fact("Test:", test->title);
    print_text_fact("Data layout:", wf_perf_layout_names[params->layout]);
    print_text_fact("Send memory:", wf_perf_memory_names[params->send_memory]);
    print_text_fact("Recv memory:", wf_perf_memory_names[params->receive_memory]);
    print_number_fact("Message size:", wf_perf_message_size(params));
    print_number_fact("Window size:", params->window);
    if (test->features & UCP_FEATURE_AM)
        print_number_fact("AM header size:", params->am_header);
}

void wf_perf_print_description(const struct wf_perf_params *params)
{
    print_facts(params);
    puts(box_rule);
    wf_cli_flush();
}

/* A CSV field and its comma, quoted if it has to be. */
static void print_field(const char *text)
{
    if (!strpbrk(text, ",\"\n")) {
        printf("%s,", text);
        return;
    }
    putchar('"');
    for (; *text; text++) {
        if (*text == '"')
            putchar('"');
        putchar(*text);
    }
    fputs("\",", stdout);
}

static void print_csv_header(const struct wf_perf_options *options)
{
    for (unsigned i = 0; i < options->batch_file_count; i++)
        print_field(basename(options->batch_files[i]));
    printf("iterations,%.1f_percentile_lat,avg_lat,overall_lat,avg_bw,overall_bw,avg_mr,"
           "overall_mr\n",
           options->percentile);
}

static void print_table_header(const struct wf_perf_options *options,
                               const struct wf_perf_params *params)
{
    bool overhead = wf_perf_tests[params->test].pattern == WF_PERF_BURST;

    if (options->batch_file_count == 0)
        print_facts(params);
    puts(group_rule);
    printf("|              |              |       %8s (usec)        |"
           "   bandwidth (MB/s)  |  message rate (msg/s) |\n",
           overhead ? "overhead" : "latency");
    puts(column_rule);
    printf("|    %5s     | # iterations |%5.1f%%ile | average | overall |"
           "  average |  overall |  average  |  overall  |\n",
           options->final_only ? "Test" : "Stage", options->percentile);
    puts(column_rule);
}

void wf_perf_print_header(const struct wf_perf_options *options, const struct wf_perf_job *first)
{
    if (options->csv)
        print_csv_header(options);
    else
        print_table_header(options, &first->params);
    wf_cli_flush();
}

static void join_names(const struct wf_perf_options *options, const struct wf_perf_job *job,
                       char label[LABEL_SIZE])
{
    *label = '\0';
    for (unsigned i = 0; i < options->batch_file_count; i++) {
        size_t used = strlen(label);
        snprintf(label + used, LABEL_SIZE - used, "%s%s", i ? "/" : "", job->names[i]);
    }
}

void wf_perf_print_job_start(const struct wf_perf_options *options, const struct wf_perf_job *job)
{
    char label[LABEL_SIZE];

    if (options->batch_file_count == 0 || options->csv || options->final_only)
        return;
    join_names(options, job, label);
    printf("+%s%s\n", label, column_rule + wf_min(strlen(label) + 1, strlen(column_rule)));
    wf_cli_flush();
}

static void print_row(const struct wf_perf_options *options, const struct wf_perf_job *job,
                      const char *label, struct wf_perf_result result)
{
    double megabytes = (double)wf_perf_message_size(&job->params) / WF_MIB;

    flockfile(stdout);
    if (options->csv) {
        for (unsigned i = 0; i < options->batch_file_count; i++)
            print_field(job->names[i]);
    } else {
        printf("%-14s ", label);
    }
    printf(options->csv ? "%" PRIu64 ",%.3f,%.3f,%.3f,%.2f,%.2f,%.0f,%.0f\n"
                        : "%'13" PRIu64 " %10.3f %9.3f %9.3f %'11.2f %'10.2f %'11.0f %'11.0f\n",
           result.iterations, result.percentile_time * 1e6, result.recent_time * 1e6,
           result.overall_time * 1e6, result.recent_rate * megabytes,
           result.overall_rate * megabytes, result.recent_rate, result.overall_rate);
    funlockfile(stdout);
    wf_cli_flush();
}

void wf_perf_print_progress(const struct wf_perf_options *options, const struct wf_perf_job *job,
                            unsigned thread, const struct wf_perf_meter *meter)
{
    char label[32];

    if (options->final_only)
        return;
    snprintf(label, sizeof(label), "[thread %u]", thread);
    print_row(options, job, label, wf_perf_meter_read(meter, 1, options->percentile));
}

void wf_perf_print_final(const struct wf_perf_options *options, const struct wf_perf_job *job,
                         const struct wf_perf_meter *meters)
{
    char label[LABEL_SIZE] = "Final:";

    if (options->final_only)
        join_names(options, job, label);
    print_row(options, job, label,
              wf_perf_meter_read(meters, job->params.threads, options->percentile));
}
