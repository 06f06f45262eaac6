#include "monitor/roster.h"

#include "monitor/report.h"
#include "monitor/sample.h"
#include "proto/engine.h"

#include <pthread.h>

wf_roster_t wf_roster = {WF_ROSTER_MAGIC, &wf_roster, 0, {&wf_roster.workers, &wf_roster.workers}};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static unsigned joined, generation = 1;

/* The workers are the parent's. */
static void after_fork_in_child(void)
{
    mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    wf_list_init(&wf_roster.workers);
    generation++;
    wf_report_forget();
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, after_fork_in_child);
}

void wf_roster_join(wf_worker_t *core)
{
    wf_proto_worker_t *worker = wf_proto_worker(core);
    pthread_mutex_lock(&mutex);
    wf_roster.layout = wf_layout();
    worker->roster.number = joined++;
    worker->roster.generation = generation;
    worker->roster.is_hidden = !core->context->settings.is_watchable;
    wf_list_append(&wf_roster.workers, &worker->roster.node);
    pthread_mutex_unlock(&mutex);
    wf_report_begin(&core->context->settings);
}

void wf_roster_leave(wf_worker_t *worker)
{
    if (wf_proto_worker(worker)->roster.generation != generation)
        return;
    wf_report_keep(worker);
    pthread_mutex_lock(&mutex);
    wf_list_remove(&wf_proto_worker(worker)->roster.node);
    pthread_mutex_unlock(&mutex);
}
