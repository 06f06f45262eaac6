/* Testing, cancelling and freeing requests, and their deadlines. */
#include "api/call.h"
#include "memory/staged.h"
#include "proto/withdraw.h"

#include <weft/weft.h>

ucs_status_t ucp_request_check_status(void *request)
{
    WF_REQUIRE(request, WF_AS_STATUS);
    return wf_request_status(wf_request_of(request));
}

int ucp_request_is_completed(void *request)
{
    return ucp_request_check_status(request) != UCS_INPROGRESS;
}

ucs_status_t ucp_request_test(void *request, ucp_tag_recv_info_t *info)
{
    return info ? ucp_tag_recv_request_test(request, info) : ucp_request_check_status(request);
}

void *ucp_request_alloc(ucp_worker_h worker)
{
    (void)worker;
    return NULL; /* as ucp_compat.h says */
}

WF_INLINE bool is_idle(const wf_request_t *request)
{
    return request->status != UCS_INPROGRESS &&
           !(request->flags & (WF_REQUEST_NOTIFYING | WF_REQUEST_EXTERNAL));
}

static WF_NOINLINE void release(void *handle, bool keep_callback)
{
    if (!UCS_PTR_IS_PTR(handle))
        return;
    wf_request_t *request = wf_request_of(handle);
    WF_WORKER_GUARD_IN("ucp_request_free", request->worker);
    if (!keep_callback)
        request->callback_kind = WF_CALLBACK_NONE;
    if (is_idle(request))
        wf_pool_put(&request->worker->requests, request);
    else if (!(request->flags & WF_REQUEST_EXTERNAL))
        request->flags |= WF_REQUEST_RELEASED;
}

void ucp_request_free(void *handle)
{
    wf_request_t *request = wf_likely(UCS_PTR_IS_PTR(handle)) ? wf_request_of(handle) : NULL;
    if (wf_likely(request && !request->worker->shared && is_idle(request)))
        wf_pool_put(&request->worker->requests, request);
    else
        release(handle, false);
}

void ucp_request_release(void *request)
{
    release(request, true);
}

void ucp_request_cancel(ucp_worker_h worker, void *handle)
{
    if (!worker || !UCS_PTR_IS_PTR(handle))
        return;
    wf_request_t *request = wf_request_of(handle);
    WF_WORKER_GUARD(worker);
    /* To cancel a send to its own rank, MPICH 5 passes a pointer that never was a request. */
    if (request->worker == worker && request->status == UCS_INPROGRESS)
        wf_cancel(request);
}

ucs_status_t weft_request_set_deadline(void *handle, uint64_t nanoseconds)
{
    if (!UCS_PTR_IS_PTR(handle))
        return UCS_OK;
    wf_request_t *request = wf_request_of(handle);
    wf_worker_t *worker = request->worker;
    WF_WORKER_GUARD(worker);
    if (request->status != UCS_INPROGRESS)
        return UCS_OK;
    wf_deadline_t deadline = {.request = request};
    if (__builtin_add_overflow(wf_now(), nanoseconds, &deadline.due))
        wf_deadlines_remove(&worker->deadlines, request);
    else if (!wf_deadlines_set(&worker->deadlines, deadline))
        return UCS_ERR_NO_MEMORY;
    else if (worker->armed_by && worker->deadlines.heap[0].request == request)
        wf_worker_disarm(worker);
    return UCS_OK;
}

ucs_status_t ucp_request_query(void *handle, ucp_request_attr_t *attr)
{
    WF_REQUIRE(handle, WF_AS_STATUS);
    WF_REQUIRE(attr, WF_AS_STATUS);
    const wf_request_t *request = wf_request_of(handle);
    WF_WORKER_GUARD(request->worker);
    ucs_memory_type_t type = wf_data_is_on_gpu(&request->data) ? request->data.staged->location.type
                                                               : UCS_MEMORY_TYPE_HOST;
    if (attr->field_mask & UCP_REQUEST_ATTR_FIELD_INFO_STRING) {
        if (!(attr->field_mask & UCP_REQUEST_ATTR_FIELD_INFO_STRING_SIZE))
            return wf_call_null(__func__, "debug_string_size");
        snprintf(attr->debug_string, attr->debug_string_size, "%s of %zu bytes of %s memory: %s",
                 wf_request_is_posted(request) ? "unmatched receive" : "operation",
                 request->data.length, ucs_memory_type_names[type],
                 ucs_status_string(request->status));
    }
    if (attr->field_mask & UCP_REQUEST_ATTR_FIELD_STATUS)
        attr->status = request->status;
    if (attr->field_mask & UCP_REQUEST_ATTR_FIELD_MEM_TYPE)
        attr->mem_type = type;
    return UCS_OK;
}
