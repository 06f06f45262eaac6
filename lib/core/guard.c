/*
 * The slow ways into and out of a worker. Profiling hides in them, so that it costs nothing while
 * it is off: a profiled worker counts as shared, and its lock looks busy for good.
 */
#include "core/worker.h"

void wf_worker_start_profiling(wf_worker_t *worker)
{
    worker->is_profiled = worker->shared = true;
    worker->plain_features = 0;
    worker->lock = (wf_lock_t){.holder = worker, .depth = 1, .waiters = 1};
}

void wf_worker_lock_slowly(wf_worker_t *worker)
{
    if (!worker->is_profiled) {
        wf_lock_wait(&worker->lock);
        return;
    }
    wf_profile_begin();
    wf_lock(&worker->profiled_lock);
}

void wf_worker_unlock_slowly(wf_worker_t *worker, wf_profile_site_t *site)
{
    if (!worker->is_profiled) {
        wf_unlock(&worker->lock);
        return;
    }
    wf_unlock(&worker->profiled_lock);
    wf_profile_end(site, 0);
}
