/*
 * Tagged sends, receives and probes. Read each from its exported call upwards: send_as() and
 * receive_as() decide, and the other helpers only keep rare work out of their stack frames.
 */
#include "api/call.h"
#include "proto/send.h"
#include "proto/tag.h"

/* Stands in for parameters that one test has found plain, so that no further test is compiled. */
static const ucp_request_param_t no_options;

/* ---- sending ---- */

static WF_NOINLINE ucs_status_ptr_t send_with_request(wf_ep_t *ep, const void *buffer, size_t count,
                                                      ucp_tag_t tag,
                                                      const ucp_request_param_t *param,
                                                      uint32_t flags)
{
    wf_request_t *request = wf_call_begin_send(ep, buffer, count, param);
    if (UCS_PTR_IS_ERR(request))
        return request;
    request->flags |= flags;
    request->transfer.header = NULL;
    request->transfer.header_length = 0;
    wf_send_message(request, ep, WF_MSG_TAG, tag);
    return wf_call_end(request, param);
}

/* A message that may skip the request: contiguous, short, and within the sender's credit. */
typedef struct {
    wf_ep_t *ep;
    const void *buffer;
    size_t length;
    ucp_tag_t tag;
    const ucp_request_param_t *param;
} short_send_t;

WF_INLINE void account_for(wf_ep_t *ep, size_t length)
{
    wf_credit_spend(ep, length);
    wf_tally_count(&ep->sent_short, length);
}

static WF_NOINLINE ucs_status_ptr_t end_short_send(const short_send_t *send, ucs_status_t status)
{
    if (status == UCS_INPROGRESS)
        return wf_call_await_link(send->ep, send->param);
    wf_credit_unspend(send->ep, send->length);
    wf_tally_uncount(&send->ep->sent_short, send->length);
    ucp_request_param_t as_bytes = *send->param;
    as_bytes.op_attr_mask &= ~(uint32_t)UCP_OP_ATTR_FIELD_DATATYPE;
    return send_with_request(send->ep, send->buffer, send->length, send->tag, &as_bytes, 0);
}

static WF_NOINLINE ucs_status_ptr_t send_by_link(wf_ep_t *ep, const void *buffer, size_t length,
                                                 ucp_tag_t tag, const ucp_request_param_t *param)
{
    /* One store each, where a register that outlives the call would take three instructions. */
    short_send_t send = {ep, buffer, length, tag, param};
    account_for(ep, length);
    ucs_status_t status =
        ep->link->ops->send(ep->link, WF_MSG_TAG | wf_call_urgency(param), tag, buffer, length);
    return wf_likely(status == UCS_OK) ? NULL : end_short_send(&send, status);
}

static WF_NOINLINE ucs_status_ptr_t send_by_ring(wf_ep_t *ep, const void *buffer, size_t length,
                                                 ucp_tag_t tag, const ucp_request_param_t *param)
{
    if (!wf_link_write_tiny(ep->link, WF_MSG_TAG, tag, NULL, 0, buffer, length))
        return send_by_link(ep, buffer, length, tag, param);
    account_for(ep, length);
    return wf_call_sent_tiny(ep);
}

/* All that send_as() heeds of its options. */
enum {
    SENDING_OPTIONS =
        UCP_OP_ATTR_FIELD_DATATYPE | UCP_OP_ATTR_FIELD_MEMORY_TYPE | UCP_OP_ATTR_FLAG_NO_IMM_CMPL
};

/*
 * `options` is `param`, or no_options. Every call from here is a tail call, so the path of a tiny
 * message needs no stack frame.
 */
WF_INLINE ucs_status_ptr_t send_as(const ucp_request_param_t *options, wf_ep_t *ep,
                                   const void *buffer, size_t count, ucp_tag_t tag,
                                   const ucp_request_param_t *param)
{
    size_t length;
    if (wf_unlikely(!wf_call_is_contig(buffer, count, options, &length) ||
                    !wf_call_may_skip_request(options) || !wf_tag_is_short(ep, length)))
        return send_with_request(ep, buffer, count, tag, param, 0);
    if (ep->link->ring)
        return send_by_ring(ep, buffer, length, tag, param);
    if (!wf_link_is_assured(ep->link, length))
        return send_by_link(ep, buffer, length, tag, param);
    account_for(ep, length);
    return ep->link->ops->send_assured(ep->link, buffer, length, tag, WF_MSG_TAG);
}

static WF_NOINLINE ucs_status_ptr_t send_tagged(wf_ep_t *ep, const void *buffer, size_t count,
                                                ucp_tag_t tag, const ucp_request_param_t *param)
{
    return send_as(param, ep, buffer, count, tag, param);
}

static WF_NOINLINE ucs_status_ptr_t send_guarded(wf_ep_t *ep, const void *buffer, size_t count,
                                                 ucp_tag_t tag, const ucp_request_param_t *param)
{
    WF_REQUIRE_EP_CALL_IN("ucp_tag_send_nbx", ep, param, UCP_FEATURE_TAG);
    WF_CALL_LOCATE(ep->worker, buffer, param);
    WF_WORKER_GUARD_IN("ucp_tag_send_nbx", ep->worker);
    return send_tagged(ep, buffer, count, tag, param);
}

ucs_status_ptr_t ucp_tag_send_nbx(ucp_ep_h ep, const void *buffer, size_t count, ucp_tag_t tag,
                                  const ucp_request_param_t *param)
{
    if (!wf_call_is_plain(ep, param, UCP_FEATURE_TAG))
        return send_guarded(ep, buffer, count, tag, param);
    if (param->op_attr_mask & SENDING_OPTIONS)
        return send_tagged(ep, buffer, count, tag, param);
    return send_as(&no_options, ep, buffer, count, tag, param);
}

ucs_status_ptr_t ucp_tag_send_sync_nbx(ucp_ep_h ep, const void *buffer, size_t count, ucp_tag_t tag,
                                       const ucp_request_param_t *param)
{
    WF_REQUIRE_EP_CALL(ep, param, UCP_FEATURE_TAG);
    WF_WORKER_GUARD(ep->worker);
    return send_with_request(ep, buffer, count, tag, param, WF_SEND_UNMATCHED);
}

/* ---- receiving ---- */

static ucs_status_ptr_t end_receive(wf_request_t *request, const ucp_request_param_t *param,
                                    bool calls_back_later)
{
    if (request->status != UCS_INPROGRESS && (param->op_attr_mask & UCP_OP_ATTR_FIELD_RECV_INFO))
        *param->recv_info.tag_info = request->info;
    return calls_back_later ? wf_call_end(request, param) : wf_call_end_receive(request, param);
}

/*
 * ucp.h lets a callback run inside the call or after it. MPICH 5 hangs if that of a receive from
 * any source runs inside. Open MPI passes no user data, and so keeps the shorter way.
 */
static bool must_call_back_later(ucp_tag_t tag_mask, const ucp_request_param_t *param)
{
    return tag_mask != ~(ucp_tag_t)0 && (param->op_attr_mask & UCP_OP_ATTR_FIELD_USER_DATA);
}

static WF_NOINLINE ucs_status_ptr_t receive_general(wf_worker_t *worker, void *buffer, size_t count,
                                                    ucp_tag_t tag, ucp_tag_t tag_mask,
                                                    const ucp_request_param_t *param)
{
    if (wf_call_urgency(param) && !wf_tag_probe(worker, tag, tag_mask, false))
        return UCS_STATUS_PTR(UCS_ERR_NO_RESOURCE);
    wf_request_t *request = wf_call_begin(worker, buffer, count, param, WF_CALLBACK_TAG);
    if (UCS_PTR_IS_ERR(request))
        return request;
    wf_tag_receive(request, tag, tag_mask);
    return end_receive(request, param, must_call_back_later(tag_mask, param));
}

/* All that receive_as() heeds of its options. */
enum {
    RECEIVING_OPTIONS = UCP_OP_ATTR_FIELD_REQUEST | UCP_OP_ATTR_FIELD_CALLBACK |
                        UCP_OP_ATTR_FIELD_DATATYPE | UCP_OP_ATTR_FIELD_MEMORY_TYPE |
                        UCP_OP_ATTR_FLAG_FORCE_IMM_CMPL
};

WF_INLINE ucs_status_ptr_t receive_as(const ucp_request_param_t *options, wf_worker_t *worker,
                                      void *buffer, size_t count, ucp_tag_t tag, ucp_tag_t tag_mask,
                                      const ucp_request_param_t *param)
{
    size_t length;
    wf_request_t *request = NULL;
    if (wf_likely(wf_call_is_contig(buffer, count, options, &length) &&
                  wf_unexpected_is_empty(&worker->unexpected) &&
                  wf_call_is_host_without(options, UCP_OP_ATTR_FLAG_FORCE_IMM_CMPL)))
        request = wf_call_ready_request(worker, options, 0);
    if (wf_unlikely(!request))
        return receive_general(worker, buffer, count, tag, tag_mask, param);

    wf_data_open_contig(&request->data, buffer, length);
    wf_posted_add(&worker->posted, request, tag, tag_mask);
    wf_call_set_callback(request, options, WF_CALLBACK_TAG);
    return wf_request_handle(request);
}

static WF_NOINLINE ucs_status_ptr_t receive_tagged(wf_worker_t *worker, void *buffer, size_t count,
                                                   ucp_tag_t tag, ucp_tag_t tag_mask,
                                                   const ucp_request_param_t *param)
{
    return receive_as(param, worker, buffer, count, tag, tag_mask, param);
}

static WF_NOINLINE ucs_status_ptr_t receive_guarded(wf_worker_t *worker, void *buffer, size_t count,
                                                    ucp_tag_t tag, ucp_tag_t tag_mask,
                                                    const ucp_request_param_t *param)
{
    WF_REQUIRE_WORKER_CALL_IN("ucp_tag_recv_nbx", worker, param, UCP_FEATURE_TAG);
    WF_CALL_LOCATE(worker, buffer, param);
    WF_WORKER_GUARD_IN("ucp_tag_recv_nbx", worker);
    return receive_tagged(worker, buffer, count, tag, tag_mask, param);
}

ucs_status_ptr_t ucp_tag_recv_nbx(ucp_worker_h worker, void *buffer, size_t count, ucp_tag_t tag,
                                  ucp_tag_t tag_mask, const ucp_request_param_t *param)
{
    if (wf_unlikely(!worker || !param || !(worker->plain_features & UCP_FEATURE_TAG)))
        return receive_guarded(worker, buffer, count, tag, tag_mask, param);
    if (param->op_attr_mask & RECEIVING_OPTIONS)
        return receive_tagged(worker, buffer, count, tag, tag_mask, param);
    return receive_as(&no_options, worker, buffer, count, tag, tag_mask, param);
}

ucp_tag_message_h ucp_tag_probe_nb(ucp_worker_h worker, ucp_tag_t tag, ucp_tag_t tag_mask,
                                   int remove, ucp_tag_recv_info_t *info)
{
    WF_REQUIRE(worker, WF_AS_NULL);
    WF_REQUIRE(info, WF_AS_NULL);
    WF_REQUIRE_FEATURE(worker->context, UCP_FEATURE_TAG, WF_AS_NULL);
    WF_WORKER_GUARD(worker);
    wf_message_t *message = wf_tag_probe(worker, tag, tag_mask, remove);
    if (message)
        *info = (ucp_tag_recv_info_t){message->arrival.tag, message->length};
    return message;
}

ucs_status_ptr_t ucp_tag_msg_recv_nbx(ucp_worker_h worker, void *buffer, size_t count,
                                      ucp_tag_message_h message, const ucp_request_param_t *param)
{
    WF_REQUIRE_WORKER_CALL(worker, param, UCP_FEATURE_TAG);
    WF_REQUIRE(message, UCS_STATUS_PTR);
    WF_WORKER_GUARD(worker);
    wf_request_t *request = wf_call_begin(worker, buffer, count, param, WF_CALLBACK_TAG);
    if (UCS_PTR_IS_ERR(request))
        return request;
    wf_tag_receive_probed(request, message);
    /* As ucp.h has it, this call returns a request even when the message was at hand. */
    ucp_request_param_t always = *param;
    always.op_attr_mask |= UCP_OP_ATTR_FLAG_NO_IMM_CMPL;
    return end_receive(request, &always, false);
}

ucs_status_t ucp_tag_recv_request_test(void *request, ucp_tag_recv_info_t *info)
{
    ucs_status_t status = ucp_request_check_status(request);
    if (request && status != UCS_INPROGRESS)
        *info = wf_request_of(request)->info;
    return status;
}

/* ---- the old calls ---- */

ucs_status_ptr_t ucp_tag_send_nb(ucp_ep_h ep, const void *buffer, size_t count,
                                 ucp_datatype_t datatype, ucp_tag_t tag, ucp_send_callback_t cb)
{
    ucp_request_param_t param = wf_old_param(datatype, (wf_callback_t){.old_send = cb}, 0);
    return ucp_tag_send_nbx(ep, buffer, count, tag, &param);
}

ucs_status_ptr_t ucp_tag_send_sync_nb(ucp_ep_h ep, const void *buffer, size_t count,
                                      ucp_datatype_t datatype, ucp_tag_t tag,
                                      ucp_send_callback_t cb)
{
    ucp_request_param_t param = wf_old_param(datatype, (wf_callback_t){.old_send = cb}, 0);
    return ucp_tag_send_sync_nbx(ep, buffer, count, tag, &param);
}

static ucp_request_param_t own_request_param(ucp_datatype_t datatype, void *request)
{
    return (ucp_request_param_t){.op_attr_mask =
                                     UCP_OP_ATTR_FIELD_DATATYPE | UCP_OP_ATTR_FIELD_REQUEST,
                                 .datatype = datatype,
                                 .request = request};
}

ucs_status_t ucp_tag_send_nbr(ucp_ep_h ep, const void *buffer, size_t count,
                              ucp_datatype_t datatype, ucp_tag_t tag, void *req)
{
    ucp_request_param_t param = own_request_param(datatype, req);
    ucs_status_ptr_t result = ucp_tag_send_nbx(ep, buffer, count, tag, &param);
    return UCS_PTR_STATUS(result);
}

ucs_status_t ucp_tag_recv_nbr(ucp_worker_h worker, void *buffer, size_t count,
                              ucp_datatype_t datatype, ucp_tag_t tag, ucp_tag_t tag_mask, void *req)
{
    ucp_request_param_t param = own_request_param(datatype, req);
    param.op_attr_mask |= UCP_OP_ATTR_FLAG_NO_IMM_CMPL;
    ucs_status_ptr_t result = ucp_tag_recv_nbx(worker, buffer, count, tag, tag_mask, &param);
    return UCS_PTR_IS_ERR(result) ? UCS_PTR_RAW_STATUS(result) : UCS_OK;
}

ucs_status_ptr_t ucp_tag_recv_nb(ucp_worker_h worker, void *buffer, size_t count,
                                 ucp_datatype_t datatype, ucp_tag_t tag, ucp_tag_t tag_mask,
                                 ucp_tag_recv_callback_t cb)
{
    ucp_request_param_t param =
        wf_old_param(datatype, (wf_callback_t){.old_tag = cb}, UCP_OP_ATTR_FLAG_NO_IMM_CMPL);
    return ucp_tag_recv_nbx(worker, buffer, count, tag, tag_mask, &param);
}

ucs_status_ptr_t ucp_tag_msg_recv_nb(ucp_worker_h worker, void *buffer, size_t count,
                                     ucp_datatype_t datatype, ucp_tag_message_h message,
                                     ucp_tag_recv_callback_t cb)
{
    ucp_request_param_t param = wf_old_param(datatype, (wf_callback_t){.old_tag = cb}, 0);
    return ucp_tag_msg_recv_nbx(worker, buffer, count, message, &param);
}
