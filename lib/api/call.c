#include "api/call.h"

#include "base/log.h"
#include "core/connect.h"
#include "core/gpus.h"
#include "proto/budget.h"
#include "proto/send.h"

#define END_OF(member) (offsetof(ucp_request_param_t, member) + sizeof param->member)

ucs_status_t wf_call_null(const char *function, const char *what)
{
    wf_error("%s: `%s` is NULL", function, what);
    return UCS_ERR_INVALID_PARAM;
}

ucs_status_t wf_call_lacks_feature(const char *function, const char *feature)
{
    wf_error("%s needs %s among the features given to ucp_init()", function, feature);
    return UCS_ERR_INVALID_PARAM;
}

static void drop(wf_request_t *request)
{
    if (!(request->flags & WF_REQUEST_EXTERNAL))
        wf_pool_put(&request->worker->requests, request);
}

ucs_status_ptr_t wf_call_abort(wf_request_t *request, ucs_status_t status)
{
    wf_data_close(&request->data);
    request->status = status;
    drop(request);
    return UCS_STATUS_PTR(status);
}

/* A program built for an older UCX has a shorter structure, so only what it names is read. */
static void copy_given(ucp_request_param_t *copy, const ucp_request_param_t *param)
{
    const uint32_t remote = UCP_OP_ATTR_FIELD_REMOTE | UCP_OP_ATTR_FIELD_REMOTE_DATATYPE |
                            UCP_OP_ATTR_FIELD_REMOTE_COUNT;
    uint32_t given = param->op_attr_mask;
    size_t size = given & remote                        ? sizeof *param
                  : given & UCP_OP_ATTR_FIELD_MEMH      ? END_OF(memh)
                  : given & UCP_OP_ATTR_FIELD_RECV_INFO ? END_OF(recv_info)
                                                        : END_OF(reply_buffer);
    memcpy(copy, param, size);
}

const ucp_request_param_t *wf_call_name_memory(const void *buffer, const ucp_request_param_t *param,
                                               ucp_request_param_t *copy)
{
    wf_location_t location;
    /* Other datatypes take a request in any case, and are looked at then. */
    if (!wf_datatype_is_contig(wf_call_datatype(param)) || !wf_gpu_may_hold(buffer, &location))
        return param;
    copy_given(copy, param);
    copy->op_attr_mask |= UCP_OP_ATTR_FIELD_MEMORY_TYPE;
    copy->memory_type = wf_location_is_gpu(&location) ? location.type : wf_gpu->type;
    return copy;
}

static void note_mapping(wf_request_t *request, const ucp_request_param_t *param)
{
    const wf_mapping_t *mapping = param->op_attr_mask & UCP_OP_ATTR_FIELD_MEMH ? param->memh : NULL;
    if (!mapping || mapping->context != request->worker->context ||
        !wf_range_holds((uintptr_t)mapping->address, mapping->length,
                        (uintptr_t)request->data.buffer, request->data.length))
        return;
    request->mapping = mapping;
    request->flags |= WF_REQUEST_HAS_MAPPING;
}

WF_INLINE wf_request_t *begin(wf_worker_t *worker, const ucp_request_param_t *param,
                              wf_callback_kind_t kind)
{
    wf_request_t *request;
    while (wf_unlikely(!(request = wf_call_ready_request(worker, param, WF_REQUEST_IN_CALL)))) {
        if (param->op_attr_mask & UCP_OP_ATTR_FIELD_REQUEST)
            return UCS_STATUS_PTR(wf_call_null("an operation", "param->request"));
        if (!wf_pool_grow(&worker->requests))
            return UCS_STATUS_PTR(UCS_ERR_NO_MEMORY);
    }
    wf_call_set_callback(request, param, kind);
    wf_data_open_contig(&request->data, NULL, 0);
    request->info = (ucp_tag_recv_info_t){0};
    request->transfer.standing = WF_STANDS_ALONE;
    return request;
}

wf_request_t *wf_call_begin_bare(wf_worker_t *worker, const ucp_request_param_t *param)
{
    return begin(worker, param, WF_CALLBACK_SEND);
}

static WF_NOINLINE ucs_status_t open_anywhere(wf_request_t *request, const void *buffer,
                                              size_t count, const ucp_request_param_t *param,
                                              bool sends_data)
{
    ucp_datatype_t datatype = wf_call_datatype(param);
    ucs_memory_type_t hint = wf_call_memory_type(param);
    wf_generic_t *generic = (datatype & UCP_DATATYPE_CLASS_MASK) == UCP_DATATYPE_GENERIC
                                ? wf_generic_of(datatype)
                                : NULL;
    ucs_status_t status =
        generic ? wf_gpu_check_generic(request->worker->context, generic, buffer, hint) : UCS_OK;
    if (status == UCS_OK)
        status = wf_data_open(&request->data, buffer, count, datatype, sends_data);
    return status == UCS_OK && !generic
               ? wf_gpu_place(request->worker, &request->data, hint, sends_data)
               : status;
}

static wf_request_t *begin_with_data(wf_worker_t *worker, const void *buffer, size_t count,
                                     const ucp_request_param_t *param, wf_callback_kind_t kind,
                                     bool sends_data)
{
    wf_request_t *request = begin(worker, param, kind);
    if (UCS_PTR_IS_ERR(request))
        return request;
    ucs_status_t status = UCS_OK;
    size_t length;
    if (wf_unlikely(worker->context->gpu || !wf_call_is_host_without(param, 0)))
        status = open_anywhere(request, buffer, count, param, sends_data);
    else if (wf_call_is_contig(buffer, count, param, &length))
        wf_data_open_contig(&request->data, buffer, length);
    else
        status = wf_data_open(&request->data, buffer, count, wf_call_datatype(param), sends_data);
    if (status != UCS_OK)
        return wf_call_abort(request, status);
    note_mapping(request, param);
    return request;
}

wf_request_t *wf_call_begin(wf_worker_t *worker, const void *buffer, size_t count,
                            const ucp_request_param_t *param, wf_callback_kind_t kind)
{
    return begin_with_data(worker, buffer, count, param, kind, false);
}

wf_request_t *wf_call_begin_on(wf_ep_t *ep, const void *buffer, size_t count,
                               const ucp_request_param_t *param, bool sends_data)
{
    if (wf_unlikely(ep->status != UCS_OK))
        return UCS_STATUS_PTR(ep->status);
    if (wf_likely(!wf_call_urgency(param)))
        return begin_with_data(ep->worker, buffer, count, param, WF_CALLBACK_SEND, sends_data);

    /* This one is refused, so see to it that a later try can succeed. */
    wf_ep_connect(ep);
    if (wf_proto_ep(ep)->credit <= 0)
        wf_credit_ask(ep);
    return UCS_STATUS_PTR(UCS_ERR_NO_RESOURCE);
}

/* True if the operation is over, and the caller takes that as a status. */
static bool ends_as_status(wf_request_t *request, const ucp_request_param_t *param)
{
    request->flags &= ~(uint32_t)WF_REQUEST_IN_CALL;
    return request->status != UCS_INPROGRESS &&
           !(param->op_attr_mask & UCP_OP_ATTR_FLAG_NO_IMM_CMPL);
}

static ucs_status_ptr_t as_status(wf_request_t *request)
{
    ucs_status_t status = request->status;
    drop(request);
    return UCS_STATUS_PTR(status);
}

ucs_status_ptr_t wf_call_end(wf_request_t *request, const ucp_request_param_t *param)
{
    if (ends_as_status(request, param))
        return as_status(request);
    if (request->status != UCS_INPROGRESS && request->callback_kind)
        wf_request_defer(request, request->status);
    return wf_request_handle(request);
}

ucs_status_ptr_t wf_call_end_receive(wf_request_t *request, const ucp_request_param_t *param)
{
    if (ends_as_status(request, param))
        return as_status(request);
    if (request->status != UCS_INPROGRESS)
        wf_request_complete(request, request->status);
    return wf_request_handle(request);
}

ucs_status_ptr_t wf_call_await_link(wf_ep_t *ep, const ucp_request_param_t *param)
{
    /* The link has a copy, and that is all that this caller can wait for. */
    if (param->op_attr_mask & UCP_OP_ATTR_FLAG_FORCE_IMM_CMPL) {
        ep->ticket = ep->link->posted;
        wf_list_enlist(&ep->worker->used_eps, &ep->used);
        return NULL;
    }
    wf_request_t *request = wf_call_begin_bare(ep->worker, param);
    if (UCS_PTR_IS_ERR(request))
        return request;
    wf_send_await(request, ep);
    return wf_call_end(request, param);
}

ucs_status_ptr_t wf_call_tell(wf_link_t *link)
{
    link->ops->tell(link);
    return NULL;
}

ucs_status_t wf_call_wait(ucs_status_ptr_t operation)
{
    if (!UCS_PTR_IS_PTR(operation))
        return UCS_PTR_RAW_STATUS(operation);
    ucs_status_t status;
    while ((status = ucp_request_check_status(operation)) == UCS_INPROGRESS)
        ucp_worker_progress(wf_request_of(operation)->worker);
    ucp_request_free(operation);
    return status;
}
