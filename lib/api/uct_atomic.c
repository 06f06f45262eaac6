/* Atomics. What is not an instruction on mapped memory is UCP's. */
#include "api/uct_access.h"

static const ucp_atomic_op_t UCP_OPS[] = {
    [UCT_ATOMIC_OP_ADD] = UCP_ATOMIC_OP_ADD,   [UCT_ATOMIC_OP_AND] = UCP_ATOMIC_OP_AND,
    [UCT_ATOMIC_OP_OR] = UCP_ATOMIC_OP_OR,     [UCT_ATOMIC_OP_XOR] = UCP_ATOMIC_OP_XOR,
    [UCT_ATOMIC_OP_SWAP] = UCP_ATOMIC_OP_SWAP, [UCT_ATOMIC_OP_CSWAP] = UCP_ATOMIC_OP_CSWAP};

static WF_NOINLINE ucs_status_t apply_remotely(uct_ep_h ep, wf_atomic_t atomic, void *result,
                                               uint64_t address, uct_rkey_t rkey,
                                               uct_completion_t *comp)
{
    wf_uct_operation_t *operation =
        wf_uct_begin_copy("an atomic operation", ep, address, atomic.size, rkey, WF_UCT_PUT);
    if (UCS_PTR_IS_ERR(operation))
        return UCS_PTR_STATUS(operation);
    operation->comp = comp;
    wf_word_store(operation->data, atomic.operand, atomic.size);
    ucp_request_param_t param = wf_uct_part_param(operation);
    param.op_attr_mask |=
        UCP_OP_ATTR_FIELD_DATATYPE | (result ? UCP_OP_ATTR_FIELD_REPLY_BUFFER : 0);
    param.datatype = ucp_dt_make_contig(atomic.size);
    param.reply_buffer = result;
    if (result && atomic.op == UCP_ATOMIC_OP_CSWAP)
        wf_word_store(result, atomic.swap, atomic.size);
    wf_uct_add_part(operation, ucp_atomic_op_nbx(operation->ep->core, atomic.op, operation->data, 1,
                                                 address, wf_uct_core_key(rkey), &param));
    return result ? wf_uct_operation_end(operation) : wf_uct_end_posted(operation);
}

static WF_COLD ucs_status_t refuse_atomic(void)
{
    wf_error("an atomic operation is add, and, or or xor; one that fetches may also be swap, and "
             "needs a place for its result");
    return UCS_ERR_INVALID_PARAM;
}

/* No key for memory that is mapped here names a device for its atomics. */
WF_INLINE bool is_mapped_word(uct_ep_h ep, uint64_t address, unsigned size, uct_rkey_t rkey)
{
    return wf_likely(address % size == 0) && wf_uct_is_mapped(ep, address, size, rkey, WF_UCT_PUT);
}

/* `result` is NULL only for one that is posted. */
WF_INLINE ucs_status_t apply_mapped(uct_ep_h ep, wf_atomic_t atomic, void *result, uint64_t address,
                                    uct_rkey_t rkey)
{
    uint64_t old = wf_atomic_apply(wf_uct_mapped_at(address, rkey), &atomic);
    if (result)
        wf_word_store(result, old, atomic.size);
    else
        wf_uct_note_store(ep);
    return UCS_OK;
}

WF_INLINE ucs_status_t apply(uct_ep_h ep, wf_atomic_t atomic, void *result, uint64_t address,
                             uct_rkey_t rkey, uct_completion_t *comp)
{
    return is_mapped_word(ep, address, atomic.size, rkey)
               ? apply_mapped(ep, atomic, result, address, rkey)
               : apply_remotely(ep, atomic, result, address, rkey, comp);
}

/* Each call does the usual operations itself. For the rest it jumps, and so saves no register. */
#define ATOMICS(bits, type)                                                                        \
    static WF_NOINLINE ucs_status_t post_any##bits(uct_ep_h ep, unsigned op, type value,           \
                                                   uint64_t address, uct_rkey_t rkey)              \
    {                                                                                              \
        return op > UCT_ATOMIC_OP_XOR                                                              \
                   ? refuse_atomic()                                                               \
                   : apply(ep, (wf_atomic_t){UCP_OPS[op], sizeof value, value, 0}, NULL, address,  \
                           rkey, NULL);                                                            \
    }                                                                                              \
    static ucs_status_t post##bits(uct_ep_h ep, unsigned op, type value, uint64_t address,         \
                                   uct_rkey_t rkey)                                                \
    {                                                                                              \
        if (wf_likely(op == UCT_ATOMIC_OP_ADD) && is_mapped_word(ep, address, sizeof value, rkey)) \
            return apply_mapped(ep, (wf_atomic_t){UCP_ATOMIC_OP_ADD, sizeof value, value, 0},      \
                                NULL, address, rkey);                                              \
        return post_any##bits(ep, op, value, address, rkey);                                       \
    }                                                                                              \
    static WF_NOINLINE ucs_status_t fetch_any##bits(uct_ep_h ep, unsigned op, type value,          \
                                                    type result[], uint64_t address,               \
                                                    uct_rkey_t rkey, uct_completion_t *comp)       \
    {                                                                                              \
        return op > UCT_ATOMIC_OP_SWAP || !result                                                  \
                   ? refuse_atomic()                                                               \
                   : apply(ep, (wf_atomic_t){UCP_OPS[op], sizeof value, value, 0}, result,         \
                           address, rkey, comp);                                                   \
    }                                                                                              \
    static ucs_status_t fetch##bits(uct_ep_h ep, unsigned op, type value, type result[],           \
                                    uint64_t address, uct_rkey_t rkey, uct_completion_t *comp)     \
    {                                                                                              \
        if (wf_likely(result) && is_mapped_word(ep, address, sizeof value, rkey)) {                \
            if (wf_likely(op == UCT_ATOMIC_OP_ADD))                                                \
                return apply_mapped(ep, (wf_atomic_t){UCP_ATOMIC_OP_ADD, sizeof value, value, 0},  \
                                    result, address, rkey);                                        \
            if (op == UCT_ATOMIC_OP_SWAP)                                                          \
                return apply_mapped(ep, (wf_atomic_t){UCP_ATOMIC_OP_SWAP, sizeof value, value, 0}, \
                                    result, address, rkey);                                        \
        }                                                                                          \
        return fetch_any##bits(ep, op, value, result, address, rkey, comp);                        \
    }                                                                                              \
    static WF_NOINLINE ucs_status_t cswap_any##bits(uct_ep_h ep, type compare, type swap,          \
                                                    uint64_t address, uct_rkey_t rkey,             \
                                                    type result[], uct_completion_t *comp)         \
    {                                                                                              \
        return !result ? refuse_atomic()                                                           \
                       : apply_remotely(                                                           \
                             ep, (wf_atomic_t){UCP_ATOMIC_OP_CSWAP, sizeof swap, compare, swap},   \
                             result, address, rkey, comp);                                         \
    }                                                                                              \
    static ucs_status_t cswap##bits(uct_ep_h ep, type compare, type swap, uint64_t address,        \
                                    uct_rkey_t rkey, type result[], uct_completion_t *comp)        \
    {                                                                                              \
        if (wf_likely(result) && is_mapped_word(ep, address, sizeof swap, rkey))                   \
            return apply_mapped(ep,                                                                \
                                (wf_atomic_t){UCP_ATOMIC_OP_CSWAP, sizeof swap, compare, swap},    \
                                result, address, rkey);                                            \
        return cswap_any##bits(ep, compare, swap, address, rkey, result, comp);                    \
    }

ATOMICS(32, uint32_t)
ATOMICS(64, uint64_t)

void wf_uct_atomic_set_ops(uct_iface_ops_t *ops)
{
    ops->ep_atomic32_post = post32;
    ops->ep_atomic64_post = post64;
    ops->ep_atomic32_fetch = fetch32;
    ops->ep_atomic64_fetch = fetch64;
    ops->ep_atomic_cswap32 = cswap32;
    ops->ep_atomic_cswap64 = cswap64;
}
