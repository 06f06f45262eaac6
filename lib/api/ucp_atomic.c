/* Atomic operations. */
#include "api/access.h"
#include "base/log.h"

#include <inttypes.h>

WF_INLINE void *reply_buffer_of(const ucp_request_param_t *param)
{
    return param->op_attr_mask & UCP_OP_ATTR_FIELD_REPLY_BUFFER ? param->reply_buffer : NULL;
}

WF_INLINE bool is_well_formed(ucp_atomic_op_t op, size_t size, size_t count, uint64_t address,
                              const void *reply)
{
    return (size == 8 || size == 4) && count == 1 && !(address & (size - 1)) &&
           (unsigned)op < UCP_ATOMIC_OP_LAST &&
           (reply || (op != UCP_ATOMIC_OP_SWAP && op != UCP_ATOMIC_OP_CSWAP));
}

/* Reads the caller's buffers, so their memory type has been checked. */
WF_INLINE wf_atomic_t load_atomic(ucp_atomic_op_t op, const void *buffer, unsigned size,
                                  const void *reply)
{
    return (wf_atomic_t){op, size, wf_word_load(buffer, size),
                         op == UCP_ATOMIC_OP_CSWAP ? wf_word_load(reply, size) : 0};
}

static ucs_status_ptr_t refuse_gpu(const char *what)
{
    wf_error("an atomic operation's %s in GPU memory: keep such words in host memory", what);
    return UCS_STATUS_PTR(UCS_ERR_UNSUPPORTED);
}

static WF_NOINLINE ucs_status_ptr_t apply_with_request(wf_ep_t *ep, ucp_atomic_op_t op,
                                                       const void *buffer, unsigned size,
                                                       uint64_t address, const wf_rkey_t *rkey,
                                                       const ucp_request_param_t *param)
{
    ucs_status_t status =
        wf_access_check("ucp_atomic_op_nbx", rkey, address, size, UCP_MEM_MAP_PROT_REMOTE_WRITE);
    if (status == UCS_OK && rkey->place)
        return refuse_gpu("target is");
    if (!wf_call_is_host_without(param, 0))
        return refuse_gpu("operand is");
    void *reply = reply_buffer_of(param);
    wf_request_t *request = status == UCS_OK ? wf_call_begin_on(ep, reply, !!reply, param, false)
                                             : UCS_STATUS_PTR(status);
    if (UCS_PTR_IS_ERR(request))
        return request;
    wf_atomic_t atomic = load_atomic(op, buffer, size, reply);
    wf_rma_atomic(request, ep, address, rkey, &atomic);
    return wf_call_end(request, param);
}

WF_INLINE ucs_status_ptr_t apply_checked(ucp_ep_h ep, ucp_atomic_op_t opcode, const void *buffer,
                                         unsigned size, uint64_t remote_addr, ucp_rkey_h rkey,
                                         const ucp_request_param_t *param)
{
    void *reply = reply_buffer_of(param);
    void *direct =
        wf_call_may_skip_request(param) && ep->status == UCS_OK &&
                wf_access_is_allowed(rkey, remote_addr, size, UCP_MEM_MAP_PROT_REMOTE_WRITE)
            ? wf_rma_direct_word(ep, remote_addr, rkey, size)
            : NULL;
    if (!direct)
        return apply_with_request(ep, opcode, buffer, size, remote_addr, rkey, param);
    wf_atomic_t atomic = load_atomic(opcode, buffer, size, reply);
    uint64_t old = wf_atomic_apply(direct, &atomic);
    if (reply)
        wf_word_store(reply, old, atomic.size);
    return NULL;
}

static WF_NOINLINE ucs_status_ptr_t apply_guarded(ucp_ep_h ep, ucp_atomic_op_t opcode,
                                                  const void *buffer, unsigned size,
                                                  uint64_t remote_addr, ucp_rkey_h rkey,
                                                  const ucp_request_param_t *param)
{
    const wf_context_t *context = ep->worker->context;
    if (size == 8)
        WF_REQUIRE_FEATURE_IN("ucp_atomic_op_nbx", context, UCP_FEATURE_AMO64, "UCP_FEATURE_AMO64",
                              UCS_STATUS_PTR);
    else
        WF_REQUIRE_FEATURE_IN("ucp_atomic_op_nbx", context, UCP_FEATURE_AMO32, "UCP_FEATURE_AMO32",
                              UCS_STATUS_PTR);
    wf_location_t location;
    if (context->gpu && wf_call_memory_type(param) == UCS_MEMORY_TYPE_UNKNOWN &&
        (wf_gpu_may_hold(buffer, &location) ||
         (reply_buffer_of(param) && wf_gpu_may_hold(reply_buffer_of(param), &location))))
        return refuse_gpu("operand or reply buffer is");
    WF_WORKER_GUARD_IN("ucp_atomic_op_nbx", ep->worker);
    return apply_checked(ep, opcode, buffer, size, remote_addr, rkey, param);
}

static WF_NOINLINE ucs_status_ptr_t apply_any(ucp_ep_h ep, ucp_atomic_op_t opcode,
                                              const void *buffer, size_t count,
                                              uint64_t remote_addr, ucp_rkey_h rkey,
                                              const ucp_request_param_t *param)
{
    WF_REQUIRE_IN("ucp_atomic_op_nbx", ep, UCS_STATUS_PTR);
    WF_REQUIRE_IN("ucp_atomic_op_nbx", param, UCS_STATUS_PTR);
    WF_REQUIRE_IN("ucp_atomic_op_nbx", buffer, UCS_STATUS_PTR);
    size_t size = wf_call_length(buffer, 1, param);
    if (wf_unlikely(!is_well_formed(opcode, size, count, remote_addr, reply_buffer_of(param)))) {
        wf_error("atomic operation %d on %zu words of %zd bytes at 0x%" PRIx64 ": it takes one "
                 "aligned word of 4 or 8 bytes, and a swap takes a reply buffer",
                 opcode, count, (ssize_t)size, remote_addr);
        return UCS_STATUS_PTR(UCS_ERR_INVALID_PARAM);
    }
    if (!wf_call_is_plain(ep, param, size == 8 ? UCP_FEATURE_AMO64 : UCP_FEATURE_AMO32))
        return apply_guarded(ep, opcode, buffer, (unsigned)size, remote_addr, rkey, param);
    return apply_checked(ep, opcode, buffer, (unsigned)size, remote_addr, rkey, param);
}

/* With the commonest size as a constant, most checks and the stack frame fall away. */
ucs_status_ptr_t ucp_atomic_op_nbx(ucp_ep_h ep, ucp_atomic_op_t opcode, const void *buffer,
                                   size_t count, uint64_t remote_addr, ucp_rkey_h rkey,
                                   const ucp_request_param_t *param)
{
    if (wf_likely(wf_call_is_plain(ep, param, UCP_FEATURE_AMO64) && buffer &&
                  wf_call_datatype(param) == ucp_dt_make_contig(8) &&
                  is_well_formed(opcode, 8, count, remote_addr, reply_buffer_of(param))))
        return apply_checked(ep, opcode, buffer, 8, remote_addr, rkey, param);
    return apply_any(ep, opcode, buffer, count, remote_addr, rkey, param);
}

/* ---- the old calls ---- */

static ucs_status_ptr_t apply(wf_ep_t *ep, ucp_atomic_op_t op, uint64_t value, void *result,
                              size_t size, uint64_t address, wf_rkey_t *rkey,
                              ucp_send_callback_t callback)
{
    ucp_request_param_t param =
        wf_old_param(ucp_dt_make_contig(size), (wf_callback_t){.old_send = callback},
                     UCP_OP_ATTR_FIELD_REPLY_BUFFER);
    param.reply_buffer = result;
    uint64_t operand;
    wf_word_store(&operand, value, (unsigned)size);
    return ucp_atomic_op_nbx(ep, op, &operand, 1, address, rkey, &param);
}

ucs_status_t ucp_atomic_post(ucp_ep_h ep, ucp_atomic_post_op_t opcode, uint64_t value,
                             size_t op_size, uint64_t remote_addr, ucp_rkey_h rkey)
{
    static const ucp_atomic_op_t ops[] = {UCP_ATOMIC_OP_ADD, UCP_ATOMIC_OP_AND, UCP_ATOMIC_OP_OR,
                                          UCP_ATOMIC_OP_XOR, UCP_ATOMIC_OP_LAST};
    ucp_atomic_op_t op = ops[wf_min((unsigned)opcode, UCP_ATOMIC_POST_OP_LAST)];
    ucs_status_t status =
        wf_access_detach(apply(ep, op, value, NULL, op_size, remote_addr, rkey, NULL));
    return status == UCS_INPROGRESS ? UCS_OK : status;
}

ucs_status_ptr_t ucp_atomic_fetch_nb(ucp_ep_h ep, ucp_atomic_fetch_op_t opcode, uint64_t value,
                                     void *result, size_t op_size, uint64_t remote_addr,
                                     ucp_rkey_h rkey, ucp_send_callback_t cb)
{
    /* The two enumerations list the same operations in the same order. */
    WF_REQUIRE(result, UCS_STATUS_PTR);
    return apply(ep, (ucp_atomic_op_t)opcode, value, result, op_size, remote_addr, rkey, cb);
}

#define BLOCKING_ATOMICS(bits)                                                                    \
    ucs_status_t ucp_atomic_add##bits(ucp_ep_h ep, uint##bits##_t add, uint64_t remote_addr,      \
                                      ucp_rkey_h rkey)                                            \
    {                                                                                             \
        return ucp_atomic_post(ep, UCP_ATOMIC_POST_OP_ADD, add, sizeof add, remote_addr, rkey);   \
    }                                                                                             \
    ucs_status_t ucp_atomic_fadd##bits(ucp_ep_h ep, uint##bits##_t add, uint64_t remote_addr,     \
                                       ucp_rkey_h rkey, uint##bits##_t *result)                   \
    {                                                                                             \
        return wf_call_wait(ucp_atomic_fetch_nb(ep, UCP_ATOMIC_FETCH_OP_FADD, add, result,        \
                                                sizeof add, remote_addr, rkey, NULL));            \
    }                                                                                             \
    ucs_status_t ucp_atomic_swap##bits(ucp_ep_h ep, uint##bits##_t swap, uint64_t remote_addr,    \
                                       ucp_rkey_h rkey, uint##bits##_t *result)                   \
    {                                                                                             \
        return wf_call_wait(ucp_atomic_fetch_nb(ep, UCP_ATOMIC_FETCH_OP_SWAP, swap, result,       \
                                                sizeof swap, remote_addr, rkey, NULL));           \
    }                                                                                             \
    ucs_status_t ucp_atomic_cswap##bits(ucp_ep_h ep, uint##bits##_t compare, uint##bits##_t swap, \
                                        uint64_t remote_addr, ucp_rkey_h rkey,                    \
                                        uint##bits##_t *result)                                   \
    {                                                                                             \
        WF_REQUIRE(result, WF_AS_STATUS);                                                         \
        *result = swap;                                                                           \
        return wf_call_wait(ucp_atomic_fetch_nb(ep, UCP_ATOMIC_FETCH_OP_CSWAP, compare, result,   \
                                                sizeof swap, remote_addr, rkey, NULL));           \
    }

BLOCKING_ATOMICS(32)
BLOCKING_ATOMICS(64)
