/* Active messages. */
#include "api/call.h"
#include "base/log.h"
#include "proto/am.h"
#include "proto/fragment.h"
#include "proto/send.h"

#include <stdlib.h>

static ucs_status_t set_handler(wf_worker_t *worker, unsigned id, const wf_am_handler_t *handler)
{
    WF_REQUIRE(worker, WF_AS_STATUS);
    WF_REQUIRE_FEATURE(worker->context, UCP_FEATURE_AM, WF_AS_STATUS);
    if (id > WF_AM_MAX_ID) {
        wf_error("active message id %u is too large: the largest is %d", id, WF_AM_MAX_ID);
        return UCS_ERR_INVALID_PARAM;
    }
    WF_WORKER_GUARD(worker);
    return wf_am_set_handler(worker, id, handler);
}

ucs_status_t ucp_worker_set_am_recv_handler(ucp_worker_h worker,
                                            const ucp_am_handler_param_t *param)
{
    WF_REQUIRE(param, WF_AS_STATUS);
    uint64_t given = param->field_mask;
    if (!(given & UCP_AM_HANDLER_PARAM_FIELD_ID) || !(given & UCP_AM_HANDLER_PARAM_FIELD_CB)) {
        wf_error("ucp_worker_set_am_recv_handler: give an id and a callback");
        return UCS_ERR_INVALID_PARAM;
    }
    wf_am_handler_t handler = {.callback = param->cb,
                               .arg = given & UCP_AM_HANDLER_PARAM_FIELD_ARG ? param->arg : NULL,
                               .keeps_data = (given & UCP_AM_HANDLER_PARAM_FIELD_FLAGS) &&
                                             (param->flags & UCP_AM_FLAG_PERSISTENT_DATA)};
    return set_handler(worker, param->id, &handler);
}

WF_INLINE uint64_t word_for(unsigned id, size_t header_length, const ucp_request_param_t *param)
{
    return wf_am_word(id, wf_call_flags(param) & UCP_AM_SEND_FLAG_REPLY, header_length);
}

/* Whether a sound message may go straight to the link, with no request. */
WF_INLINE bool is_short(const wf_ep_t *ep, unsigned id, const void *header, size_t header_length,
                        size_t length, const ucp_request_param_t *param)
{
    return wf_call_may_skip_request(param) && !(wf_call_flags(param) & UCP_AM_SEND_FLAG_RNDV) &&
           length < ep->open_below && header_length < ep->open_below - length &&
           header_length < WF_MESSAGE_MIN / 2 && id <= WF_AM_MAX_ID && (header || !header_length);
}

static ucs_status_t check_send(const wf_ep_t *ep, unsigned id, const void *header,
                               size_t header_length, uint32_t flags)
{
    size_t longest = wf_max_am_header(ep->worker);
    if (id > WF_AM_MAX_ID || header_length > longest || (header_length && !header)) {
        wf_error("active message %u has a header of %zu bytes at %p; ids go up to %d, and headers "
                 "up to %zu bytes",
                 id, header_length, header, WF_AM_MAX_ID, longest);
        return UCS_ERR_INVALID_PARAM;
    }
    if ((flags & UCP_AM_SEND_FLAG_EAGER) && (flags & UCP_AM_SEND_FLAG_RNDV)) {
        wf_error("an active message cannot be both eager and rendezvous: give one of the flags");
        return UCS_ERR_INVALID_PARAM;
    }
    return UCS_OK;
}

static WF_NOINLINE ucs_status_ptr_t send_with_request(wf_ep_t *ep, unsigned id, const void *header,
                                                      size_t header_length, const void *buffer,
                                                      size_t count,
                                                      const ucp_request_param_t *param)
{
    uint32_t flags = wf_call_flags(param);
    ucs_status_t status = check_send(ep, id, header, header_length, flags);
    wf_request_t *request =
        status == UCS_OK ? wf_call_begin_send(ep, buffer, count, param) : UCS_STATUS_PTR(status);
    if (UCS_PTR_IS_ERR(request))
        return request;

    if ((flags & UCP_AM_SEND_FLAG_COPY_HEADER) && header_length) {
        void *copy = malloc(header_length);
        if (!copy) {
            wf_request_complete(request, UCS_ERR_NO_MEMORY);
            return wf_call_end(request, param);
        }
        header = memcpy(copy, header, header_length);
        request->flags |= WF_REQUEST_OWNS_HEADER;
    }
    request->flags |= flags & UCP_AM_SEND_FLAG_EAGER ? WF_SEND_EAGER_ONLY : 0;
    request->flags |= flags & UCP_AM_SEND_FLAG_RNDV ? WF_SEND_RNDV_ONLY : 0;
    request->transfer.header = header;
    request->transfer.header_length = header_length;
    wf_send_message(request, ep, WF_MSG_AM, word_for(id, header_length, param));
    return wf_call_end(request, param);
}

static WF_NOINLINE ucs_status_ptr_t send_any(ucp_ep_h ep, unsigned id, const void *header,
                                             size_t header_length, const void *buffer, size_t count,
                                             const ucp_request_param_t *param)
{
    size_t length = wf_call_length(buffer, count, param);
    if (is_short(ep, id, header, header_length, length, param)) {
        ucs_status_t status = wf_send_parts(ep->link, WF_MSG_AM | wf_call_urgency(param),
                                            word_for(id, header_length, param), header,
                                            header_length, buffer, length);
        if (wf_likely(status >= UCS_OK)) {
            wf_tally_count(&ep->sent_short, length);
            return status == UCS_OK ? NULL : wf_call_await_link(ep, param);
        }
    }
    return send_with_request(ep, id, header, header_length, buffer, count, param);
}

static WF_NOINLINE ucs_status_ptr_t send_guarded(ucp_ep_h ep, unsigned id, const void *header,
                                                 size_t header_length, const void *buffer,
                                                 size_t count, const ucp_request_param_t *param)
{
    WF_REQUIRE_EP_CALL_IN("ucp_am_send_nbx", ep, param, UCP_FEATURE_AM);
    if (header_length && ep->worker->context->gpu &&
        wf_call_memory_type(param) != UCS_MEMORY_TYPE_HOST &&
        wf_gpu_may_hold(header, &(wf_location_t){0})) {
        wf_error("an active message's header is in GPU memory: copy it to host memory");
        return UCS_STATUS_PTR(UCS_ERR_UNSUPPORTED);
    }
    WF_CALL_LOCATE(ep->worker, buffer, param);
    WF_WORKER_GUARD_IN("ucp_am_send_nbx", ep->worker);
    return send_any(ep, id, header, header_length, buffer, count, param);
}

ucs_status_ptr_t ucp_am_send_nbx(ucp_ep_h ep, unsigned id, const void *header, size_t header_length,
                                 const void *buffer, size_t count, const ucp_request_param_t *param)
{
    if (!wf_call_is_plain(ep, param, UCP_FEATURE_AM))
        return send_guarded(ep, id, header, header_length, buffer, count, param);
    size_t length = wf_call_length(buffer, count, param);
    if (wf_likely(is_short(ep, id, header, header_length, length, param) &&
                  wf_link_write_tiny(ep->link, WF_MSG_AM, word_for(id, header_length, param),
                                     header, header_length, buffer, length))) {
        wf_tally_count(&ep->sent_short, length);
        return wf_call_sent_tiny(ep);
    }
    return send_any(ep, id, header, header_length, buffer, count, param);
}

ucs_status_ptr_t ucp_am_recv_data_nbx(ucp_worker_h worker, void *data_desc, void *buffer,
                                      size_t count, const ucp_request_param_t *param)
{
    WF_REQUIRE_WORKER_CALL(worker, param, UCP_FEATURE_AM);
    WF_REQUIRE(data_desc, UCS_STATUS_PTR);
    WF_WORKER_GUARD(worker);
    wf_request_t *request = wf_call_begin(worker, buffer, count, param, WF_CALLBACK_LENGTH);
    if (UCS_PTR_IS_ERR(request)) {
        wf_am_release(data_desc);
        return request;
    }
    wf_am_receive(request, data_desc);
    if (request->status != UCS_INPROGRESS && (param->op_attr_mask & UCP_OP_ATTR_FIELD_RECV_INFO))
        *param->recv_info.length = request->info.length;
    return wf_call_end_receive(request, param);
}

void ucp_am_data_release(ucp_worker_h worker, void *data)
{
    WF_WORKER_GUARD(worker);
    wf_am_release(data);
}

/* ---- the old calls ---- */

ucs_status_t ucp_worker_set_am_handler(ucp_worker_h worker, uint16_t id, ucp_am_callback_t cb,
                                       void *arg, uint32_t flags)
{
    wf_am_handler_t handler = {
        .old_callback = cb, .arg = arg, .keeps_data = flags & UCP_AM_FLAG_PERSISTENT_DATA};
    return set_handler(worker, id, &handler);
}

ucs_status_ptr_t ucp_am_send_nb(ucp_ep_h ep, uint16_t id, const void *buffer, size_t count,
                                ucp_datatype_t datatype, ucp_send_callback_t cb, unsigned flags)
{
    ucp_request_param_t param =
        wf_old_param(datatype, (wf_callback_t){.old_send = cb}, UCP_OP_ATTR_FIELD_FLAGS);
    param.flags = (flags & UCP_AM_SEND_FLAG_REPLY) | UCP_AM_SEND_FLAG_EAGER;
    return ucp_am_send_nbx(ep, id, NULL, 0, buffer, count, &param);
}
