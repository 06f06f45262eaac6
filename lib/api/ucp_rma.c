/* Put, get and fence. */
#include "api/access.h"
#include "base/log.h"
#include "core/gpus.h"
#include "proto/group.h"

#include <inttypes.h>

enum {
    READS = UCP_MEM_MAP_PROT_REMOTE_READ,
    WRITES = UCP_MEM_MAP_PROT_REMOTE_WRITE
};

ucs_status_t wf_access_check(const char *function, const wf_rkey_t *rkey, uint64_t address,
                             size_t length, unsigned prot)
{
    if (!length || wf_access_is_allowed(rkey, address, length, prot))
        return UCS_OK;
    if (!rkey)
        return wf_call_null(function, "rkey");
    if (rkey->prot & prot)
        wf_error("%s: %zu bytes at 0x%" PRIx64 " are outside the key's region, which is %" PRIu64
                 " bytes at 0x%" PRIx64,
                 function, length, address, rkey->length, rkey->address);
    else
        wf_error("%s: the key's region was mapped without UCP_MEM_MAP_PROT_REMOTE_%s", function,
                 prot == READS ? "READ" : "WRITE");
    return UCS_ERR_INVALID_PARAM;
}

static WF_NOINLINE ucs_status_ptr_t access_with_request(wf_ep_t *ep, const void *buffer,
                                                        size_t count, uint64_t address,
                                                        const wf_rkey_t *rkey,
                                                        const ucp_request_param_t *param,
                                                        unsigned prot)
{
    wf_request_t *request = wf_call_begin_on(ep, buffer, count, param, prot == WRITES);
    if (UCS_PTR_IS_ERR(request))
        return request;
    ucs_status_t status = wf_access_check(prot == WRITES ? "ucp_put_nbx" : "ucp_get_nbx", rkey,
                                          address, request->data.length, prot);
    if (status != UCS_OK)
        return wf_call_abort(request, status);
    if (!request->data.length)
        wf_request_complete(request, UCS_OK);
    else if (prot == WRITES)
        wf_rma_put(request, ep, address, rkey);
    else
        wf_rma_get(request, ep, address, rkey);
    return wf_call_end(request, param);
}

/* ---- scatter-gather lists ---- */

static size_t blocks_in(const ucp_dt_local_sgl_t *local, size_t element)
{
    return local->field_mask & UCP_DT_LOCAL_SGL_FIELD_COUNTS ? local->counts[element] : 1;
}

static ucs_status_t check_sgl(const ucp_dt_local_sgl_t *local, size_t count,
                              const ucp_request_param_t *param)
{
    const uint32_t given = UCP_OP_ATTR_FIELD_REMOTE | UCP_OP_ATTR_FIELD_REMOTE_DATATYPE;
    const uint64_t local_fields = UCP_DT_LOCAL_SGL_FIELD_BUFFERS | UCP_DT_LOCAL_SGL_FIELD_LENGTHS;
    const uint64_t remote_fields =
        UCP_DT_REMOTE_SGL_FIELD_REMOTE_ADDRS | UCP_DT_REMOTE_SGL_FIELD_RKEYS;
    const ucp_dt_remote_sgl_t *remote =
        (param->op_attr_mask & given) == given ? param->remote : NULL;
    if (!local || !remote || param->remote_datatype != ucp_dt_make_sgl() ||
        (local->field_mask & local_fields) != local_fields ||
        (remote->field_mask & remote_fields) != remote_fields ||
        ((param->op_attr_mask & UCP_OP_ATTR_FIELD_REMOTE_COUNT) && param->remote_count != count)) {
        wf_error(
            "an SGL put needs buffers and lengths, and a remote SGL of as many addresses and keys");
        return UCS_ERR_INVALID_PARAM;
    }
    for (size_t i = 0, length; i < count; i++) {
        if (__builtin_mul_overflow(local->lengths[i], blocks_in(local, i), &length) ||
            (length && !local->buffers[i]) ||
            ((remote->field_mask & UCP_DT_REMOTE_SGL_FIELD_LENGTHS) &&
             remote->lengths[i] != length)) {
            wf_error("SGL element %zu has no buffer, or its two sides differ in length", i);
            return UCS_ERR_INVALID_PARAM;
        }
        ucs_status_t status = wf_access_check("ucp_put_nbx", remote->rkeys[i],
                                              remote->remote_addrs[i], length, WRITES);
        if (status != UCS_OK)
            return status;
    }
    return UCS_OK;
}

/* An element's blocks lie end to end at the target. */
static void put_element(wf_request_t *group, wf_ep_t *ep, const ucp_dt_local_sgl_t *local,
                        const ucp_request_param_t *param, size_t i)
{
    const ucp_dt_remote_sgl_t *remote = param->remote;
    size_t length = local->lengths[i];
    size_t stride = local->field_mask & UCP_DT_LOCAL_SGL_FIELD_STRIDES ? local->strides[i] : 0;
    for (size_t block = 0; length && block < blocks_in(local, i); block++) {
        wf_request_t *part = wf_group_add(group);
        if (!part)
            return;
        wf_data_open_contig(&part->data, (char *)local->buffers[i] + block * stride, length);
        ucs_status_t status =
            wf_gpu_place(ep->worker, &part->data, wf_call_memory_type(param), true);
        if (status != UCS_OK) {
            wf_request_complete(part, status);
            return;
        }
        wf_rma_put(part, ep, remote->remote_addrs[i] + block * length, remote->rkeys[i]);
    }
}

static WF_NOINLINE ucs_status_ptr_t put_sgl(wf_ep_t *ep, const ucp_dt_local_sgl_t *local,
                                            size_t count, const ucp_request_param_t *param)
{
    ucs_status_t status = ep->status == UCS_OK ? check_sgl(local, count, param) : ep->status;
    if (status == UCS_OK)
        status = wf_gpu_check_type(ep->worker->context, wf_call_memory_type(param));
    wf_request_t *group =
        status == UCS_OK ? wf_call_begin_bare(ep->worker, param) : UCS_STATUS_PTR(status);
    if (UCS_PTR_IS_ERR(group))
        return group;
    wf_group_open(group);
    for (size_t i = 0; i < count; i++)
        put_element(group, ep, local, param, i);
    wf_group_close(group);
    return wf_call_end(group, param);
}

/* ---- the calls ---- */

static WF_NOINLINE ucs_status_ptr_t copy_large(void *to, const void *from, size_t length)
{
    wf_copy_large(to, from, length);
    atomic_thread_fence(memory_order_acquire);
    return NULL;
}

WF_INLINE ucs_status_ptr_t put(ucp_ep_h ep, const void *buffer, size_t count, uint64_t remote_addr,
                               ucp_rkey_h rkey, const ucp_request_param_t *param)
{
    size_t length = wf_call_length(buffer, count, param);
    if (wf_likely(wf_call_may_skip_request(param) && ep->status == UCS_OK &&
                  wf_access_is_allowed(rkey, remote_addr, length, WRITES))) {
        void *direct = wf_rma_direct(ep, remote_addr, rkey);
        if (direct) {
            if (wf_unlikely(length >= WF_COPY_LARGE))
                return copy_large(direct, buffer, length);
            wf_copy_watched(direct, buffer, length);
            return NULL;
        }
        ucs_status_t status =
            wf_rma_put_short(ep, wf_call_urgency(param), buffer, length, remote_addr, rkey);
        if (status >= UCS_OK)
            return status == UCS_OK ? NULL : wf_call_await_link(ep, param);
    }
    if (wf_call_datatype(param) == ucp_dt_make_sgl())
        return put_sgl(ep, buffer, count, param);
    return access_with_request(ep, buffer, count, remote_addr, rkey, param, WRITES);
}

static WF_NOINLINE ucs_status_ptr_t put_guarded(ucp_ep_h ep, const void *buffer, size_t count,
                                                uint64_t remote_addr, ucp_rkey_h rkey,
                                                const ucp_request_param_t *param)
{
    WF_REQUIRE_EP_CALL_IN("ucp_put_nbx", ep, param, UCP_FEATURE_RMA);
    WF_CALL_LOCATE(ep->worker, buffer, param);
    WF_WORKER_GUARD_IN("ucp_put_nbx", ep->worker);
    return put(ep, buffer, count, remote_addr, rkey, param);
}

ucs_status_ptr_t ucp_put_nbx(ucp_ep_h ep, const void *buffer, size_t count, uint64_t remote_addr,
                             ucp_rkey_h rkey, const ucp_request_param_t *param)
{
    if (!wf_call_is_plain(ep, param, UCP_FEATURE_RMA))
        return put_guarded(ep, buffer, count, remote_addr, rkey, param);
    return put(ep, buffer, count, remote_addr, rkey, param);
}

WF_INLINE ucs_status_ptr_t get(ucp_ep_h ep, void *buffer, size_t count, uint64_t remote_addr,
                               ucp_rkey_h rkey, const ucp_request_param_t *param)
{
    size_t length = wf_call_length(buffer, count, param);
    if (wf_likely(wf_call_may_skip_request(param) && ep->status == UCS_OK &&
                  wf_access_is_allowed(rkey, remote_addr, length, READS))) {
        const void *direct = wf_rma_direct(ep, remote_addr, rkey);
        if (direct) {
            if (wf_unlikely(length >= WF_COPY_LARGE))
                return copy_large(buffer, direct, length);
            wf_copy(buffer, direct, length);
            atomic_thread_fence(memory_order_acquire); /* no later access passes a completed get */
            return NULL;
        }
    }
    return access_with_request(ep, buffer, count, remote_addr, rkey, param, READS);
}

static WF_NOINLINE ucs_status_ptr_t get_guarded(ucp_ep_h ep, void *buffer, size_t count,
                                                uint64_t remote_addr, ucp_rkey_h rkey,
                                                const ucp_request_param_t *param)
{
    WF_REQUIRE_EP_CALL_IN("ucp_get_nbx", ep, param, UCP_FEATURE_RMA);
    WF_CALL_LOCATE(ep->worker, buffer, param);
    WF_WORKER_GUARD_IN("ucp_get_nbx", ep->worker);
    return get(ep, buffer, count, remote_addr, rkey, param);
}

ucs_status_ptr_t ucp_get_nbx(ucp_ep_h ep, void *buffer, size_t count, uint64_t remote_addr,
                             ucp_rkey_h rkey, const ucp_request_param_t *param)
{
    if (!wf_call_is_plain(ep, param, UCP_FEATURE_RMA))
        return get_guarded(ep, buffer, count, remote_addr, rkey, param);
    return get(ep, buffer, count, remote_addr, rkey, param);
}

ucs_status_t ucp_worker_fence(ucp_worker_h worker)
{
    WF_REQUIRE(worker, WF_AS_STATUS);
    WF_WORKER_GUARD(worker);
    wf_rma_fence(worker);
    return UCS_OK;
}

/* ---- the old calls ---- */

ucs_status_ptr_t ucp_put_nb(ucp_ep_h ep, const void *buffer, size_t length, uint64_t remote_addr,
                            ucp_rkey_h rkey, ucp_send_callback_t cb)
{
    ucp_request_param_t param =
        wf_old_param(ucp_dt_make_contig(1), (wf_callback_t){.old_send = cb}, 0);
    return ucp_put_nbx(ep, buffer, length, remote_addr, rkey, &param);
}

ucs_status_ptr_t ucp_get_nb(ucp_ep_h ep, void *buffer, size_t length, uint64_t remote_addr,
                            ucp_rkey_h rkey, ucp_send_callback_t cb)
{
    ucp_request_param_t param =
        wf_old_param(ucp_dt_make_contig(1), (wf_callback_t){.old_send = cb}, 0);
    return ucp_get_nbx(ep, buffer, length, remote_addr, rkey, &param);
}

ucs_status_t ucp_put_nbi(ucp_ep_h ep, const void *buffer, size_t length, uint64_t remote_addr,
                         ucp_rkey_h rkey)
{
    return wf_access_detach(ucp_put_nb(ep, buffer, length, remote_addr, rkey, NULL));
}

ucs_status_t ucp_get_nbi(ucp_ep_h ep, void *buffer, size_t length, uint64_t remote_addr,
                         ucp_rkey_h rkey)
{
    return wf_access_detach(ucp_get_nb(ep, buffer, length, remote_addr, rkey, NULL));
}

ucs_status_t ucp_put(ucp_ep_h ep, const void *buffer, size_t length, uint64_t remote_addr,
                     ucp_rkey_h rkey)
{
    return wf_call_wait(ucp_put_nb(ep, buffer, length, remote_addr, rkey, NULL));
}

ucs_status_t ucp_get(ucp_ep_h ep, void *buffer, size_t length, uint64_t remote_addr,
                     ucp_rkey_h rkey)
{
    return wf_call_wait(ucp_get_nb(ep, buffer, length, remote_addr, rkey, NULL));
}
