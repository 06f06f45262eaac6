/* The RC transport: what it offers, and the queues that an iface gets for its first link. */
#include "transport/ib/rc.h"

enum {
    FIRST_CQ_LINKS = 7, /* the send CQ grows beyond */
    HANDSHAKE_RECEIVES = 256,
    CACHED_QUEUE_PAIRS = 512, /* whose state a typical HCA keeps on its chip */
};

#define CACHE_MISS 800.0 /* nanoseconds, to fetch that state from the host */

/* With too many peers each message finds its queue pair's state gone, or it cannot have one. */
static double crowding(const wf_ib_port_t *port, size_t peers)
{
    const struct ibv_device_attr *limits = &port->hca->limits;
    if (peers == WF_SIZE_AUTO)
        return 0;
    /* Half, since the HCA serves other processes too. */
    if (peers > (size_t)limits->max_qp / 2 || peers > (size_t)limits->max_cqe / WF_RC_LEAST_DEPTH)
        return CACHE_MISS;
    return peers > CACHED_QUEUE_PAIRS ? CACHE_MISS * (1 - CACHED_QUEUE_PAIRS / (double)peers) : 0;
}

static void describe(wf_ib_port_t *port, const wf_settings_t *settings)
{
    const struct ibv_device_attr *limits = &port->hca->limits;
    bool reads = limits->max_qp_init_rd_atom && limits->max_qp_rd_atom;
    port->base.costs.latency += crowding(port, settings->num_eps);
    port->base.caps = (wf_caps_t){
        .max_short = WF_IB_PAYLOAD,
        .max_copy = WF_IB_PAYLOAD,
        .max_zcopy = WF_IB_PAYLOAD,
        .max_iov = 1,
        .max_read = reads ? port->max_message : 0,
        .max_write = port->max_message,
        .max_bounce = WF_IB_PAYLOAD,
        .needs_region = true,
        .offloads = true,
        .has_atomics = reads && limits->atomic_cap != IBV_ATOMIC_NONE,
    };
}

static ucs_status_t rc_discover(const wf_settings_t *settings, wf_list_t *devices)
{
    return wf_ib_discover(&wf_rc_transport, settings, devices, describe);
}

static void stop(wf_ib_iface_t *base)
{
    wf_rc_iface_t *iface = wf_rc_iface(&base->base);
    wf_rc_receiver_stop(iface);
    wf_ib_pool_cleanup(&iface->pool);
    wf_ib_cq_destroy(iface->send_cq);
    memset(base + 1, 0, sizeof *iface - sizeof *base);
}

static bool start(wf_ib_iface_t *base)
{
    wf_rc_iface_t *iface = wf_rc_iface(&base->base);
    iface->inline_wish = WF_IB_INLINE_WISH;
    iface->last_qpn = UINT32_MAX;
    wf_rc_sender_start(iface);
    for (size_t i = 0; i < WF_RC_BUCKETS; i++)
        wf_list_init(&iface->by_qpn[i]);
    wf_ib_pool_init(&iface->pool, base->port, WF_RC_HEADER + WF_IB_PAYLOAD);

    iface->send_cq =
        wf_ib_cq_create(base->port, (size_t)FIRST_CQ_LINKS * WF_RC_SEND_DEPTH, base->channel);
    if (iface->send_cq && wf_ib_pool_grow(&iface->pool, 0) && wf_rc_receiver_start(iface))
        return true;
    int error = errno;
    stop(base);
    errno = error;
    return false;
}

static bool is_sending(const wf_ib_iface_t *base)
{
    return wf_rc_iface(&base->base)->sending;
}

static ucs_status_t arm(wf_ib_iface_t *base)
{
    wf_rc_iface_t *iface = wf_rc_iface(&base->base);
    if (!wf_ib_arm_queue(base, iface->receive_cq) || !wf_ib_arm_queue(base, iface->send_cq))
        return UCS_ERR_IO_ERROR;
    wf_rc_poll_sends(iface);
    return wf_rc_has_received(iface) ? UCS_ERR_BUSY : UCS_OK;
}

static void confirm(wf_ib_link_t *link, bool again)
{
    if (!again)
        wf_rc_send_marker(wf_rc_link(&link->base));
}

static ucs_status_t rc_open(wf_device_t *device, wf_owner_t *owner, wf_iface_t **result)
{
    static const wf_ib_ops_t ops = {
        .iface_size = sizeof(wf_rc_iface_t),
        .link_size = sizeof(wf_rc_link_t),
        .link_ops = &wf_rc_link_ops,
        .poll = wf_rc_poll,
        .start = start,
        .stop = stop,
        .drain = wf_rc_drain,
        .is_sending = is_sending,
        .arm = arm,
        .link_create = wf_rc_link_create,
        .link_terms = wf_rc_link_terms,
        .link_join = wf_rc_link_join,
        .link_confirm = confirm,
        .link_changed = wf_rc_link_changed,
        .link_probe = wf_rc_send_probe,
        .link_destroy = wf_rc_link_destroy,
        .link_part = wf_rc_link_part,
        .ends_in_band = true,
    };
    static const wf_ib_datagram_shape_t shape = {WF_IB_HANDSHAKE_MAX, HANDSHAKE_RECEIVES,
                                                 HANDSHAKE_RECEIVES};
    return wf_ib_open(device, owner, &ops, &shape, result);
}

const wf_transport_t wf_rc_transport = {
    .name = "rc_verbs",
    .id = WF_TL_RC,
    .device_kind = WF_DEVICE_NET,
    .discover = rc_discover,
    .release = wf_ib_release,
    .reach = wf_ib_reach,
    .open = rc_open,
    .close = wf_ib_close,
    .connect = wf_ib_connect,
    .tick = wf_ib_tick,
    .arm = wf_ib_arm,
    .region_open = wf_ib_region_open,
    .region_close = wf_ib_region_close,
    .region_atomic = wf_ib_region_atomic,
};
