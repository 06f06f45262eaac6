/* Streams. */
#include "api/call.h"
#include "proto/fragment.h"
#include "proto/stream.h"

WF_INLINE ucs_status_ptr_t send_bytes(ucp_ep_h ep, const void *buffer, size_t count,
                                      const ucp_request_param_t *param)
{
    size_t length = wf_call_length(buffer, count, param);
    if (wf_call_may_skip_request(param) && wf_stream_is_short(ep, length)) {
        ucs_status_t status = wf_send_parts(ep->link, WF_MSG_STREAM | wf_call_urgency(param), 0,
                                            NULL, 0, buffer, length);
        if (status >= UCS_OK) {
            wf_credit_spend(ep, length);
            wf_tally_count(&ep->sent_short, length);
            return status == UCS_OK ? NULL : wf_call_await_link(ep, param);
        }
    }
    wf_request_t *request = wf_call_begin_send(ep, buffer, count, param);
    if (UCS_PTR_IS_ERR(request))
        return request;
    wf_stream_send(request, ep);
    return wf_call_end(request, param);
}

static WF_NOINLINE ucs_status_ptr_t send_bytes_guarded(ucp_ep_h ep, const void *buffer,
                                                       size_t count,
                                                       const ucp_request_param_t *param)
{
    WF_REQUIRE_EP_CALL_IN("ucp_stream_send_nbx", ep, param, UCP_FEATURE_STREAM);
    WF_CALL_LOCATE(ep->worker, buffer, param);
    WF_WORKER_GUARD_IN("ucp_stream_send_nbx", ep->worker);
    return send_bytes(ep, buffer, count, param);
}

ucs_status_ptr_t ucp_stream_send_nbx(ucp_ep_h ep, const void *buffer, size_t count,
                                     const ucp_request_param_t *param)
{
    if (!wf_call_is_plain(ep, param, UCP_FEATURE_STREAM))
        return send_bytes_guarded(ep, buffer, count, param);
    return send_bytes(ep, buffer, count, param);
}

ucs_status_ptr_t ucp_stream_recv_nbx(ucp_ep_h ep, void *buffer, size_t count, size_t *length,
                                     const ucp_request_param_t *param)
{
    WF_REQUIRE_EP_CALL(ep, param, UCP_FEATURE_STREAM);
    WF_REQUIRE(length, UCS_STATUS_PTR);
    WF_WORKER_GUARD(ep->worker);
    wf_request_t *request = wf_call_begin(ep->worker, buffer, count, param, WF_CALLBACK_LENGTH);
    if (UCS_PTR_IS_ERR(request))
        return request;
    ucp_datatype_t datatype = wf_call_datatype(param);
    size_t unit = wf_datatype_is_contig(datatype) ? datatype >> UCP_DATATYPE_SHIFT : 1;
    wf_stream_receive(request, ep,
                      wf_call_flags(param) & UCP_STREAM_RECV_FLAG_WAITALL ? SIZE_MAX : unit);
    if (request->status != UCS_INPROGRESS)
        *length = request->info.length;
    return wf_call_end_receive(request, param);
}

ucs_status_ptr_t ucp_stream_recv_data_nb(ucp_ep_h ep, size_t *length)
{
    WF_REQUIRE_EP_CALL(ep, length, UCP_FEATURE_STREAM);
    WF_WORKER_GUARD(ep->worker);
    void *data = wf_stream_take(ep, length);
    return data ? data : UCS_STATUS_PTR(ep->status);
}

void ucp_stream_data_release(ucp_ep_h ep, void *data)
{
    WF_WORKER_GUARD(ep->worker);
    wf_stream_release(ep->worker, data);
}

ucs_status_t ucp_stream_recv_request_test(void *request, size_t *length_p)
{
    ucs_status_t status = ucp_request_check_status(request);
    if (request && status != UCS_INPROGRESS)
        *length_p = wf_request_of(request)->info.length;
    return status;
}

ssize_t ucp_stream_worker_poll(ucp_worker_h worker, ucp_stream_poll_ep_t *poll_eps, size_t max_eps,
                               unsigned flags)
{
    (void)flags;
    WF_REQUIRE(worker, WF_AS_STATUS);
    WF_REQUIRE_FEATURE(worker->context, UCP_FEATURE_STREAM, WF_AS_STATUS);
    WF_WORKER_GUARD(worker);
    size_t count = 0;
    for (wf_ep_t *ep; count < max_eps && (ep = wf_stream_next_ready(worker)); count++)
        poll_eps[count] = (ucp_stream_poll_ep_t){.ep = ep, .user_data = ep->user_data};
    return (ssize_t)count;
}

/* ---- the old calls ---- */

ucs_status_ptr_t ucp_stream_send_nb(ucp_ep_h ep, const void *buffer, size_t count,
                                    ucp_datatype_t datatype, ucp_send_callback_t cb, unsigned flags)
{
    (void)flags;
    ucp_request_param_t param = wf_old_param(datatype, (wf_callback_t){.old_send = cb}, 0);
    return ucp_stream_send_nbx(ep, buffer, count, &param);
}

ucs_status_ptr_t ucp_stream_recv_nb(ucp_ep_h ep, void *buffer, size_t count,
                                    ucp_datatype_t datatype, ucp_stream_recv_callback_t cb,
                                    size_t *length, unsigned flags)
{
    ucp_request_param_t param =
        wf_old_param(datatype, (wf_callback_t){.old_length = cb}, UCP_OP_ATTR_FIELD_FLAGS);
    param.flags = flags;
    return ucp_stream_recv_nbx(ep, buffer, count, length, &param);
}
