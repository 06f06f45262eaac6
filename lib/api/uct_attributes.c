/* What an interface says of itself: its limits, and its address. */
#include "api/uct_objects.h"

#include <limits.h>
#include <stdlib.h>

static void describe_messages(const wf_uct_iface_t *iface, uct_iface_attr_t *attr)
{
    attr->cap.flags |= UCT_IFACE_FLAG_AM_SHORT | UCT_IFACE_FLAG_AM_BCOPY | UCT_IFACE_FLAG_AM_ZCOPY;
    attr->cap.am.max_short = attr->cap.am.max_bcopy = iface->max_message;
    attr->cap.am.max_zcopy = WF_UCT_MAX_AM_ZCOPY;
    attr->cap.am.max_hdr = WF_UCT_MAX_AM_HEADER;
    attr->cap.am.max_iov = WF_UCT_MAX_IOV;
    attr->cap.am.opt_zcopy_align = attr->cap.am.align_mtu = 1;
}

static void describe_access(const wf_uct_iface_t *iface, uct_iface_attr_t *attr)
{
    const wf_device_t *device = iface->lane->device;
    attr->cap.flags |= UCT_IFACE_FLAG_PUT_SHORT;
    attr->cap.put.max_short = wf_min(iface->max_copy, UINT_MAX);
    /* Programs would take the rest for an HCA's RDMA, and expect it with no progress at the target.
     */
    if (device->transport->id == WF_TL_UD)
        return;

    attr->cap.flags |=
        UCT_IFACE_FLAG_PUT_BCOPY | UCT_IFACE_FLAG_PUT_ZCOPY | UCT_IFACE_FLAG_GET_BCOPY |
        UCT_IFACE_FLAG_GET_ZCOPY |
        (device->caps.has_atomics ? UCT_IFACE_FLAG_ATOMIC_DEVICE : UCT_IFACE_FLAG_ATOMIC_CPU);
    attr->cap.put.max_bcopy = iface->max_copy;
    attr->cap.put.max_zcopy = device->caps.max_write ?: SIZE_MAX;
    attr->cap.put.max_iov = WF_UCT_MAX_IOV;
    attr->cap.put.opt_zcopy_align = attr->cap.put.align_mtu = 1;
    attr->cap.get = attr->cap.put;
    attr->cap.get.max_short = 0;
    attr->cap.atomic64.op_flags = UCS_MASK(UCT_ATOMIC_OP_SWAP);
    attr->cap.atomic64.fop_flags = UCS_MASK(UCT_ATOMIC_OP_LAST);
    attr->cap.atomic32 = attr->cap.atomic64;
}

ucs_status_t uct_iface_query(uct_iface_h handle, uct_iface_attr_t *attr)
{
    WF_REQUIRE(handle, WF_AS_STATUS);
    WF_REQUIRE(attr, WF_AS_STATUS);
    const wf_uct_iface_t *iface = wf_uct_iface(handle);
    const wf_device_t *device = iface->lane->device;
    *attr =
        (uct_iface_attr_t){.cap.flags = UCT_IFACE_FLAG_PENDING | UCT_IFACE_FLAG_CB_SYNC |
                                        UCT_IFACE_FLAG_CONNECT_TO_IFACE | UCT_IFACE_FLAG_EP_CHECK |
                                        UCT_IFACE_FLAG_ERRHANDLE_PEER_FAILURE,
                           .cap.event_flags = UCT_IFACE_FLAG_EVENT_SEND_COMP |
                                              UCT_IFACE_FLAG_EVENT_RECV | UCT_IFACE_FLAG_EVENT_FD,
                           .iface_addr_len = WF_UCT_ADDRESS_LENGTH,
                           .overhead = device->costs.overhead * 1e-9,
                           .latency.c = device->costs.latency * 1e-9,
                           .max_num_eps = SIZE_MAX,
                           .dev_num_paths = 1,
                           .ctl_device = UCS_SYS_DEVICE_ID_UNKNOWN};
    if (device->transport->device_kind == WF_DEVICE_NET) {
        attr->cap.flags |= UCT_IFACE_FLAG_CONNECT_TO_EP | UCT_IFACE_FLAG_INTER_NODE;
        attr->ep_addr_len = WF_UCT_ADDRESS_LENGTH;
        attr->bandwidth.shared = 1e9 / device->costs.wire;
    } else {
        attr->bandwidth.dedicated = 1e9 / device->costs.wire;
    }
    describe_messages(iface, attr);
    describe_access(iface, attr);
    return UCS_OK;
}

/* It is empty: the interface's address says it all. */
ucs_status_t uct_iface_get_device_address(uct_iface_h iface, uct_device_addr_t *address)
{
    (void)address;
    WF_REQUIRE(iface, WF_AS_STATUS);
    return UCS_OK;
}

ucs_status_t uct_iface_get_address(uct_iface_h handle, uct_iface_addr_t *address)
{
    WF_REQUIRE(handle, WF_AS_STATUS);
    WF_REQUIRE(address, WF_AS_STATUS);
    wf_uct_iface_t *iface = wf_uct_iface(handle);
    if (!wf_lane_open(iface->core, iface->lane))
        return UCS_ERR_IO_ERROR;
    wf_address_t *packed;
    ucs_status_t status = wf_address_pack(iface->core, ~0U, &packed);
    if (status == UCS_OK) {
        memcpy(address, packed, WF_UCT_ADDRESS_LENGTH);
        free(packed);
    }
    return status;
}

int uct_iface_is_reachable(uct_iface_h handle, const uct_device_addr_t *dev_addr,
                           const uct_iface_addr_t *iface_addr)
{
    (void)dev_addr;
    const wf_uct_iface_t *iface = wf_uct_iface(handle);
    const wf_address_t *address = (const wf_address_t *)iface_addr;
    if (!iface || !address || wf_address_check(address, WF_UCT_ADDRESS_LENGTH) != UCS_OK)
        return false;
    const char *obstacle = wf_lane_obstacle(iface->core, iface->lane, address);
    if (obstacle)
        wf_diag("%s is out of reach: %s", address->name, obstacle);
    return !obstacle;
}

void wf_uct_attributes_set_ops(uct_iface_ops_t *ops)
{
    ops->iface_query = uct_iface_query;
    ops->iface_get_device_address = uct_iface_get_device_address;
    ops->iface_get_address = uct_iface_get_address;
    ops->iface_is_reachable = uct_iface_is_reachable;
}
