/* Put and get. What is not a load or a store is UCP's. */
#include "api/uct_access.h"

static ucs_status_t check(const char *function, uint64_t address, size_t length, uct_rkey_t rkey,
                          unsigned way)
{
    return wf_access_check(function, wf_uct_core_key(rkey), address, length,
                           way == WF_UCT_PUT ? UCP_MEM_MAP_PROT_REMOTE_WRITE
                                             : UCP_MEM_MAP_PROT_REMOTE_READ);
}

static ucs_status_t admit(const char *function, uct_ep_h ep, uint64_t address, size_t length,
                          uct_rkey_t rkey, unsigned way)
{
    wf_ep_t *core = wf_uct_ep(ep)->core;
    wf_uct_ep(ep)->is_plain = core->status == UCS_OK && !wf_rma_must_follow(core);
    ucs_status_t status = check(function, address, length, rkey, way);
    return status == UCS_OK ? wf_uct_ep_admit(wf_uct_ep(ep)) : status;
}

wf_uct_operation_t *wf_uct_begin_copy(const char *function, uct_ep_h ep, uint64_t address,
                                      size_t length, uct_rkey_t rkey, unsigned way)
{
    wf_uct_iface_t *iface = wf_uct_iface(ep->iface);
    ucs_status_t status = length > iface->max_copy
                              ? wf_uct_too_long(function, length, iface->max_copy)
                              : admit(function, ep, address, length, rkey, way);
    if (status != UCS_OK)
        return UCS_STATUS_PTR(status);
    return wf_uct_operation_begin(iface, wf_uct_ep(ep), NULL, length)
               ?: UCS_STATUS_PTR(UCS_ERR_NO_MEMORY);
}

static void add_transfer(wf_uct_operation_t *operation, void *buffer, size_t length, ucp_mem_h memh,
                         uint64_t address, uct_rkey_t rkey, unsigned way)
{
    wf_ep_t *core = operation->ep->core;
    ucp_request_param_t param = wf_uct_part_param(operation);
    param.memh = memh;
    if (memh && memh->context == core->worker->context)
        param.op_attr_mask |= UCP_OP_ATTR_FIELD_MEMH;
    wf_uct_add_part(
        operation, way == WF_UCT_PUT
                       ? ucp_put_nbx(core, buffer, length, address, wf_uct_core_key(rkey), &param)
                       : ucp_get_nbx(core, buffer, length, address, wf_uct_core_key(rkey), &param));
}

/* ---- short and bcopy ---- */

static WF_NOINLINE ucs_status_t put_copy(uct_ep_h ep, const void *buffer, unsigned length,
                                         uint64_t address, uct_rkey_t rkey)
{
    WF_REQUIRE_IN("uct_ep_put_short", buffer || !length, WF_AS_STATUS);
    wf_uct_operation_t *operation =
        wf_uct_begin_copy("uct_ep_put_short", ep, address, length, rkey, WF_UCT_PUT);
    if (UCS_PTR_IS_ERR(operation))
        return UCS_PTR_STATUS(operation);
    wf_copy(operation->data, buffer, length);
    add_transfer(operation, operation->data, length, NULL, address, rkey, WF_UCT_PUT);
    return wf_uct_end_posted(operation);
}

WF_INLINE void store(void *to, const void *from, size_t length)
{
    if (length <= WF_COPY_INLINE_MAX)
        wf_copy_watched(to, from, length);
    else
        memcpy(to, from, length);
}

static WF_NOINLINE ucs_status_t put_any(uct_ep_h ep, const void *buffer, unsigned length,
                                        uint64_t address, uct_rkey_t rkey)
{
    if (wf_unlikely(!wf_uct_is_mapped(ep, address, length, rkey, WF_UCT_PUT) || !buffer))
        return put_copy(ep, buffer, length, address, rkey);
    wf_uct_note_store(ep);
    store(wf_uct_mapped_at(address, rkey), buffer, length);
    return UCS_OK;
}

static ucs_status_t put_short(uct_ep_h ep, const void *buffer, unsigned length, uint64_t address,
                              uct_rkey_t rkey)
{
    if (length != sizeof(uint64_t) ||
        !wf_uct_is_mapped(ep, address, sizeof(uint64_t), rkey, WF_UCT_PUT) || wf_unlikely(!buffer))
        return put_any(ep, buffer, length, address, rkey);
    memcpy(wf_uct_mapped_at(address, rkey), buffer, sizeof(uint64_t));
    wf_uct_note_store(ep);
    return UCS_OK;
}

static size_t room_at(uint64_t address, uct_rkey_t rkey)
{
    const wf_rkey_t *key = wf_uct_core_key(rkey);
    return key->address + key->length - address;
}

static WF_NOINLINE ssize_t put_packed(uct_ep_h ep, uct_pack_callback_t pack, void *arg,
                                      uint64_t address, uct_rkey_t rkey)
{
    static const char function[] = "uct_ep_put_bcopy";
    wf_uct_iface_t *iface = wf_uct_iface(ep->iface);
    ucs_status_t status = admit(function, ep, address, 1, rkey, WF_UCT_PUT);
    if (status != UCS_OK)
        return status;
    /* Where the interface has no limit, the region's end is one. */
    size_t limit = iface->max_copy == SIZE_MAX ? room_at(address, rkey) : iface->max_copy;
    wf_uct_operation_t *operation = wf_uct_operation_begin(iface, wf_uct_ep(ep), NULL, limit);
    if (!operation)
        return UCS_ERR_NO_MEMORY;
    size_t length = pack(operation->data, arg);
    operation->status = length > limit ? wf_uct_too_long(function, length, limit)
                                       : check(function, address, length, rkey, WF_UCT_PUT);
    if (operation->status == UCS_OK)
        add_transfer(operation, operation->data, length, NULL, address, rkey, WF_UCT_PUT);
    status = wf_uct_end_posted(operation);
    return status == UCS_OK ? (ssize_t)length : status;
}

static ssize_t put_bcopy(uct_ep_h ep, uct_pack_callback_t pack, void *arg, uint64_t address,
                         uct_rkey_t rkey)
{
    if (wf_unlikely(!wf_uct_is_mapped(ep, address, 0, rkey, WF_UCT_PUT)))
        return put_packed(ep, pack, arg, address, rkey);
    wf_uct_note_store(ep);
    return (ssize_t)pack(wf_uct_mapped_at(address, rkey), arg);
}

static WF_NOINLINE ucs_status_t get_copy(uct_ep_h ep, uct_unpack_callback_t unpack, void *arg,
                                         size_t length, uint64_t address, uct_rkey_t rkey,
                                         uct_completion_t *comp)
{
    wf_uct_operation_t *operation =
        wf_uct_begin_copy("uct_ep_get_bcopy", ep, address, length, rkey, WF_UCT_GET);
    if (UCS_PTR_IS_ERR(operation))
        return UCS_PTR_STATUS(operation);
    operation->comp = comp;
    operation->unpack = unpack;
    operation->arg = arg;
    add_transfer(operation, operation->data, length, NULL, address, rkey, WF_UCT_GET);
    return wf_uct_operation_end(operation);
}

static ucs_status_t get_bcopy(uct_ep_h ep, uct_unpack_callback_t unpack, void *arg, size_t length,
                              uint64_t address, uct_rkey_t rkey, uct_completion_t *comp)
{
    if (wf_unlikely(!wf_uct_is_mapped(ep, address, length, rkey, WF_UCT_GET)))
        return get_copy(ep, unpack, arg, length, address, rkey, comp);
    unpack(arg, wf_uct_mapped_at(address, rkey), length);
    atomic_thread_fence(memory_order_acquire); /* no later access passes a completed get */
    return UCS_OK;
}

/* ---- zcopy ---- */

static void copy_mapped(char *mapped, const uct_iov_t *iov, size_t count, unsigned way)
{
    for (size_t i = 0; i < count; mapped += wf_uct_iov_length(&iov[i++])) {
        if (way == WF_UCT_PUT)
            store(mapped, iov[i].buffer, wf_uct_iov_length(&iov[i]));
        else
            store(iov[i].buffer, mapped, wf_uct_iov_length(&iov[i]));
    }
    atomic_thread_fence(memory_order_acquire);
}

/* Each entry is a transfer of its own, so that a device can move it. */
static ucs_status_t transfer(uct_ep_h ep, const uct_iov_t *iov, size_t count, uint64_t address,
                             uct_rkey_t rkey, uct_completion_t *comp, unsigned way)
{
    const char *function = way == WF_UCT_PUT ? "uct_ep_put_zcopy" : "uct_ep_get_zcopy";
    size_t length;
    ucs_status_t status = wf_uct_iov_measure(function, iov, count, &length);
    if (status != UCS_OK)
        return status;
    if (wf_uct_is_mapped(ep, address, length, rkey, way)) {
        wf_uct_note_store(ep);
        copy_mapped(wf_uct_mapped_at(address, rkey), iov, count, way);
        return UCS_OK;
    }
    if ((status = admit(function, ep, address, length, rkey, way)) != UCS_OK)
        return status;
    wf_uct_operation_t *operation =
        wf_uct_operation_begin(wf_uct_iface(ep->iface), wf_uct_ep(ep), comp, 0);
    if (!operation)
        return UCS_ERR_NO_MEMORY;
    for (size_t i = 0; i < count; address += wf_uct_iov_length(&iov[i++]))
        add_transfer(operation, iov[i].buffer, wf_uct_iov_length(&iov[i]), iov[i].memh, address,
                     rkey, way);
    return wf_uct_operation_end(operation);
}

static ucs_status_t put_zcopy(uct_ep_h ep, const uct_iov_t *iov, size_t count, uint64_t address,
                              uct_rkey_t rkey, uct_completion_t *comp)
{
    return transfer(ep, iov, count, address, rkey, comp, WF_UCT_PUT);
}

static ucs_status_t get_zcopy(uct_ep_h ep, const uct_iov_t *iov, size_t count, uint64_t address,
                              uct_rkey_t rkey, uct_completion_t *comp)
{
    return transfer(ep, iov, count, address, rkey, comp, WF_UCT_GET);
}

void wf_uct_rma_set_ops(uct_iface_ops_t *ops)
{
    ops->ep_put_short = put_short;
    ops->ep_put_bcopy = put_bcopy;
    ops->ep_put_zcopy = put_zcopy;
    ops->ep_get_bcopy = get_bcopy;
    ops->ep_get_zcopy = get_zcopy;
}
