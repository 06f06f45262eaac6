/* A UCT worker is only a queue of callbacks, to which each interface adds its progress. */
#include "api/ucs_internal.h"
#include "api/uct_objects.h"

#include <stdlib.h>

ucs_status_t uct_worker_create(ucs_async_context_t *async, ucs_thread_mode_t thread_mode,
                               uct_worker_h *worker_p)
{
    WF_REQUIRE(async, WF_AS_STATUS);
    WF_REQUIRE(worker_p, WF_AS_STATUS);
    if ((unsigned)thread_mode > UCS_THREAD_MODE_SERIALIZED) {
        wf_error("a UCT worker takes no lock: use UCS_THREAD_MODE_SINGLE or _SERIALIZED, with a "
                 "worker for each thread");
        return UCS_ERR_UNSUPPORTED;
    }
    uct_worker_h worker = malloc(sizeof *worker);
    if (!worker || ucs_callbackq_init(&worker->progress_q) != UCS_OK) {
        free(worker);
        return UCS_ERR_NO_MEMORY;
    }
    *worker_p = worker;
    return UCS_OK;
}

void uct_worker_destroy(uct_worker_h worker)
{
    if (worker)
        ucs_callbackq_cleanup(&worker->progress_q);
    free(worker);
}

void uct_worker_progress_register_safe(uct_worker_h worker, ucs_callback_t callback, void *arg,
                                       unsigned flags, uct_worker_cb_id_t *id_p)
{
    if (*id_p == UCS_CALLBACKQ_ID_NULL)
        *id_p = flags & UCS_CALLBACKQ_FLAG_ONESHOT
                    ? wf_callbackq_add_once(&worker->progress_q, NULL, callback, arg)
                    : ucs_callbackq_add_safe(&worker->progress_q, callback, arg);
}

void uct_worker_progress_unregister_safe(uct_worker_h worker, uct_worker_cb_id_t *id_p)
{
    if (*id_p != UCS_CALLBACKQ_ID_NULL)
        ucs_callbackq_remove_safe(&worker->progress_q, *id_p);
    *id_p = UCS_CALLBACKQ_ID_NULL;
}
