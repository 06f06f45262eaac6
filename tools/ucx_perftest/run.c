#include "tools/ucx_perftest/run.h"

#include "tools/ucx_perftest/engine.h"
#include "tools/ucx_perftest/gpu.h"
#include "tools/ucx_perftest/report.h"
#include "tools/ucx_perftest/tests.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>

struct run {
    const struct wf_perf_options *options;
    const struct wf_perf_job *job;
    struct wf_perf_control *control;
    enum wf_perf_role role;
    struct wf_perf_meter *meters; /* one for each thread */

    /* The barrier. */
    atomic_uint arrived;
    atomic_uint passed;
};

struct thread {
    struct wf_perf_lane lane;
    struct run *run;
    unsigned index;
    pthread_t id;
};

void wf_perf_pin(const struct wf_perf_options *options, unsigned thread)
{
    cpu_set_t set;

    if (options->cpu_count == 0)
        return;
    int cpu = options->cpus[(options->first_cpu + thread) % options->cpu_count];
    CPU_ZERO(&set);
    CPU_SET(cpu, &set);
    if (sched_setaffinity(0, sizeof(set), &set) != 0)
        wf_cli_fail("cannot run on CPU %d: %m; give -c one that this process may use", cpu);
}

static void progress_until_idle(struct wf_perf_lane *lane)
{
    for (unsigned idle = 0; idle < WF_PERF_PATIENCE;)
        idle = wf_perf_lane_progress(lane) ? 0 : idle + 1;
    sched_yield();
}

static void meet_peer(struct thread *thread)
{
    struct wf_perf_control *control = thread->run->control;
    char token = 0;

    wf_perf_control_send(control, &token, sizeof(token));
    while (!wf_perf_control_has_input(control))
        progress_until_idle(&thread->lane);
    wf_perf_control_receive(control, &token, sizeof(token));
}

/* Waits for every thread at both ends. The server of a one-sided test does its work in here. */
static void barrier(struct thread *thread)
{
    struct run *run = thread->run;
    unsigned passed = run->passed;

    if (++run->arrived < run->job->params.threads) {
        while (run->passed == passed)
            progress_until_idle(&thread->lane);
        return;
    }
    if (run->control)
        meet_peer(thread);
    run->arrived = 0;
    run->passed++;
}

static void warm_up(struct thread *thread)
{
    const struct run *run = thread->run;

    wf_perf_engine_run(&thread->lane, run->role, run->job->params.warmup, NULL);
    wf_perf_engine_drain(&thread->lane);
}

static void measure(struct thread *thread, struct wf_perf_meter *meter)
{
    const struct run *run = thread->run;
    uint64_t left = run->job->params.iterations ?: UINT64_MAX;

    wf_perf_meter_resume(meter);
    while ((left -= wf_perf_engine_run(&thread->lane, run->role, left, meter)) > 0) {
        wf_perf_print_progress(run->options, run->job, thread->index, meter);
        wf_perf_meter_resume(meter);
    }
    wf_perf_engine_drain(&thread->lane);
    wf_perf_meter_stop(meter);
}

static void verify(const struct thread *thread)
{
    const struct wf_perf_params *params = thread->lane.params;
    const struct wf_perf_test *test = &wf_perf_tests[params->test];
    enum wf_perf_role role = thread->run->role;

    if ((role == WF_PERF_CLIENT && test->pattern == WF_PERF_BURST) ||
        (role == WF_PERF_SERVER && test->pattern == WF_PERF_FETCH))
        return;
    if (!test->verify(&thread->lane, params->warmup + params->iterations))
        wf_cli_fail("%s: the data that arrived is not what was sent", test->name);
}

static void *run_thread(void *argument)
{
    struct thread *thread = argument;
    const struct run *run = thread->run;
    struct wf_perf_meter *meter = &run->meters[thread->index];
    bool ping_pong = wf_perf_tests[run->job->params.test].pattern == WF_PERF_PING_PONG;

    wf_perf_pin(run->options, thread->index);
    if (wf_perf_uses_gpu(&run->job->params))
        wf_perf_gpu_enter();
    wf_perf_meter_init(meter, ping_pong ? 2 : 1);
    barrier(thread);
    warm_up(thread);
    if (run->options->show_protocols && thread->index == 0 && thread->lane.endpoint)
        ucp_ep_print_info(thread->lane.endpoint, stdout);
    barrier(thread);
    measure(thread, meter);
    thread->lane.finished = true;
    barrier(thread);
    verify(thread);
    wf_perf_lane_disconnect(&thread->lane);
    barrier(thread);
    return NULL;
}

static ucp_context_h create_context(const struct wf_perf_params *test_params)
{
    const ucp_params_t params = {
        .field_mask = UCP_PARAM_FIELD_FEATURES | UCP_PARAM_FIELD_MT_WORKERS_SHARED,
        .features = wf_perf_tests[test_params->test].features |
                    (test_params->flags & WF_PERF_WAKEUP ? UCP_FEATURE_WAKEUP : 0),
        .mt_workers_shared = test_params->threads > 1,
    };
    ucp_context_h context;

    wf_cli_check(ucp_init(&params, NULL, &context), "create a context");
    return context;
}

/* The caller is thread 0. */
static void run_threads(struct thread *threads, unsigned count)
{
    for (unsigned i = 1; i < count; i++) {
        if ((errno = pthread_create(&threads[i].id, NULL, run_thread, &threads[i])) != 0)
            wf_cli_fail("cannot start thread %u: %m; lower -T", i);
    }
    run_thread(&threads[0]);
    for (unsigned i = 1; i < count; i++)
        pthread_join(threads[i].id, NULL);
}

void wf_perf_run(const struct wf_perf_options *options, const struct wf_perf_job *job,
                 struct wf_perf_control *control)
{
    unsigned count = job->params.threads;
    struct thread *threads =
        wf_cli_need(aligned_alloc(_Alignof(struct thread), count * sizeof(*threads)));
    struct run run = {
        .options = options,
        .job = job,
        .control = control,
        .role = options->server ? WF_PERF_CLIENT : WF_PERF_SERVER,
        .meters = wf_cli_need(calloc(count, sizeof(struct wf_perf_meter))),
    };

    if (wf_perf_uses_gpu(&job->params))
        wf_perf_gpu_enter();
    ucp_context_h context =
        wf_perf_tests[job->params.test].layouts ? NULL : create_context(&job->params);

    if (!control)
        run.role = WF_PERF_BOTH;
    for (unsigned i = 0; i < count; i++) {
        threads[i] = (struct thread){.run = &run, .index = i};
        wf_perf_lane_open(&threads[i].lane, context, &job->params, control);
    }
    run_threads(threads, count);
    if (run.role != WF_PERF_SERVER)
        wf_perf_print_final(options, job, run.meters);

    for (unsigned i = 0; i < count; i++)
        wf_perf_lane_close(&threads[i].lane);
    if (context)
        ucp_cleanup(context);
    free(run.meters);
    free(threads);
}
