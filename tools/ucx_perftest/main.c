/* ucx_perftest: the client sends the server each test in turn, and both run it. */
#include "tools/common/cli.h"
#include "tools/ucx_perftest/report.h"
#include "tools/ucx_perftest/run.h"

#include <locale.h>
#include <stdlib.h>
#include <string.h>

static void serve(const struct wf_perf_options *options)
{
    struct wf_perf_control control;
    struct wf_perf_job job = {0};

    wf_perf_control_open(&control, options);
    for (;;) {
        wf_perf_control_receive(&control, &job.params, sizeof(job.params));
        if (job.params.test == WF_PERF_NO_TEST)
            break;
        wf_perf_settle_params(&job.params);
        if (*options->params.device && *job.params.device && !options->uses_mpi)
            memcpy(job.params.device, options->params.device, sizeof(job.params.device));
        if (!options->uses_mpi)
            wf_perf_print_description(&job.params);
        wf_perf_run(options, &job, &control);
    }
    wf_perf_control_close(&control);
}

static void run_jobs(const struct wf_perf_options *options, struct wf_perf_batch *batch,
                     struct wf_perf_control *control)
{
    struct wf_perf_job job;

    for (bool first = true; wf_perf_batch_next(batch, &job); first = false) {
        if (first)
            wf_perf_print_header(options, &job);
        wf_perf_print_job_start(options, &job);
        if (control)
            wf_perf_control_send(control, &job.params, sizeof(job.params));
        wf_perf_run(options, &job, control);
    }
}

static void run_with_server(const struct wf_perf_options *options, struct wf_perf_batch *batch)
{
    static const struct wf_perf_params no_more = {.test = WF_PERF_NO_TEST};
    struct wf_perf_control control;

    wf_perf_control_open(&control, options);
    run_jobs(options, batch, &control);
    wf_perf_control_send(&control, &no_more, sizeof(no_more));
    wf_perf_control_close(&control);
}

int main(int argc, char **argv)
{
    struct wf_perf_options options;

    wf_perf_clock_init();
    wf_perf_parse_options(argc, argv, &options);
    if (options.group_digits && !options.csv)
        setlocale(LC_NUMERIC, "");
    wf_perf_pin(&options, 0);

    if (!options.server && !options.loopback) {
        serve(&options);
        return EXIT_SUCCESS;
    }
    struct wf_perf_batch *batch = wf_perf_batch_open(&options);
    if (options.loopback)
        run_jobs(&options, batch, NULL);
    else
        run_with_server(&options, batch);
    wf_perf_batch_close(batch);
    return EXIT_SUCCESS;
}
