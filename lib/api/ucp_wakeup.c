/* Sleeping until a worker has something to do. */
#include "api/call.h"
#include "base/log.h"
#include "core/wakeup.h"

#define REQUIRE_WAKEUP(worker)        \
    WF_REQUIRE(worker, WF_AS_STATUS); \
    WF_REQUIRE_FEATURE((worker)->context, UCP_FEATURE_WAKEUP, WF_AS_STATUS)

ucs_status_t ucp_worker_get_efd(ucp_worker_h worker, int *fd)
{
    REQUIRE_WAKEUP(worker);
    WF_REQUIRE(fd, WF_AS_STATUS);
    if (worker->wakeup.external) {
        wf_error("this worker reports to the event_fd that it was made with: wait on that");
        return UCS_ERR_UNSUPPORTED;
    }
    *fd = worker->wakeup.fd;
    return UCS_OK;
}

ucs_status_t ucp_worker_arm(ucp_worker_h worker)
{
    REQUIRE_WAKEUP(worker);
    WF_WORKER_GUARD(worker);
    return wf_wakeup_arm(worker);
}

ucs_status_t ucp_worker_wait(ucp_worker_h worker)
{
    WF_PROFILE_SCOPE(__func__);
    ucs_status_t status = ucp_worker_arm(worker);
    if (status == UCS_OK)
        wf_wakeup_sleep(worker);
    return status == UCS_ERR_BUSY ? UCS_OK : status;
}

ucs_status_t ucp_worker_signal(ucp_worker_h worker)
{
    REQUIRE_WAKEUP(worker);
    wf_worker_signal(worker);
    return UCS_OK;
}

/* It may return at any time, and a store that a message brings needs the caller's progress. */
void ucp_worker_wait_mem(ucp_worker_h worker, void *address)
{
    (void)worker, (void)address;
    wf_cpu_relax();
}
