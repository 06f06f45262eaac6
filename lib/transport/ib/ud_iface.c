/* The UD transport: what it offers, and what its ifaces and links hold. */
#include "transport/ib/ud.h"

#include <stdlib.h>

enum {
    FIRST_RECEIVES = 32, /* enough for handshakes, since most jobs never use this transport */
    LEAST_RECEIVES = WF_UD_REACH,
    MOST_RECEIVES = 1024,
};

/*
 * Nanoseconds that sequence numbers, headers and acknowledgements add to a message. Not per byte:
 * a slow link would then keep RC for more peers than an HCA can serve.
 */
#define RELIABILITY 400.0

static void describe(wf_ib_port_t *port, const wf_settings_t *settings)
{
    (void)settings;
    wf_costs_t *costs = &port->base.costs;
    costs->latency += RELIABILITY;
    costs->overhead += RELIABILITY / 2;
    port->base.caps =
        (wf_caps_t){.max_short = WF_IB_PAYLOAD, .max_copy = WF_IB_PAYLOAD, .offloads = true};
}

static ucs_status_t ud_discover(const wf_settings_t *settings, wf_list_t *devices)
{
    return wf_ib_discover(&wf_ud_transport, settings, devices, describe);
}

/* ---- ifaces ---- */

static unsigned most_receives(const wf_ib_port_t *port)
{
    return (unsigned)wf_min(MOST_RECEIVES, (size_t)port->hca->limits.max_qp_wr);
}

static bool start(wf_ib_iface_t *base)
{
    wf_ud_iface_t *iface = wf_ud_iface(&base->base);
    iface->arrived_end = &iface->arrived;
    iface->reserved = malloc(WF_IB_PAYLOAD);
    if (!iface->reserved)
        return false;

    /* Without more receives the links still work, with more resends. */
    wf_ib_receiver_t *receiver = &base->datagrams.receiver;
    size_t wanted = wf_max(wf_ib_lockable() / 2 / receiver->pool.size, LEAST_RECEIVES);
    wf_ib_receiver_add(receiver,
                       (unsigned)wf_min(wanted, most_receives(base->port)) - FIRST_RECEIVES);
    return true;
}

static void stop(wf_ib_iface_t *base)
{
    wf_ud_iface_t *iface = wf_ud_iface(&base->base);
    wf_ud_free_held(iface->arrived);
    free(iface->reserved);
}

static unsigned ud_poll(wf_iface_t *base)
{
    wf_ib_iface_t *iface = wf_ib_iface(base);
    unsigned count = wf_ib_do_chores(iface);
    count += iface->unreported;
    iface->unreported = 0;
    /* Whatever made a packet wait was an event, and a tick delivers all that waits. */
    return count ? count + wf_ud_deliver_arrived(iface) : 0;
}

static bool is_sending(const wf_ib_iface_t *base)
{
    return wf_ud_iface(&base->base)->flushing;
}

static ucs_status_t arm(wf_ib_iface_t *base)
{
    /* Sends raise no event, so an owner that may lack room for one must not sleep. */
    wf_ib_datagrams_t *datagrams = &base->datagrams;
    wf_ib_datagrams_reap(datagrams);
    bool is_short = datagrams->sent - datagrams->completed > WF_IB_DATAGRAM_SENDS / 2 &&
                    !wf_ib_port_failure(base->port);
    return is_short || wf_ud_iface(&base->base)->arrived ? UCS_ERR_BUSY : UCS_OK;
}

/* ---- links ---- */

static bool link_create(wf_ib_link_t *base)
{
    wf_ud_link_t *link = wf_ud_link(&base->base);
    const wf_ib_port_t *port = wf_ib_iface_of(base)->port;
    wf_list_init(&link->unacked);
    link->window = WF_UD_FIRST_WINDOW;
    link->path = wf_ib_path_create(port, &base->peer);
    if (!link->path)
        wf_ib_log_failure(port, UCS_LOG_LEVEL_DIAG, "find the path to a peer");
    return link->path;
}

static void link_confirm(wf_ib_link_t *base, bool again)
{
    (void)again;
    wf_ud_acknowledge(wf_ud_link(&base->base), WF_UD_ACK, 0);
}

static void link_changed(wf_ib_link_t *base)
{
    wf_ud_link_t *link = wf_ud_link(&base->base);
    if (base->state != WF_IB_RETIRED)
        return;
    wf_ud_drop_unacked(link);
    wf_ud_iface(base->base.iface)->flushing -= link->was_flushing;
}

static void link_destroy(wf_ib_link_t *base)
{
    wf_ud_link_t *link = wf_ud_link(&base->base);
    wf_ud_drop_unacked(link);
    wf_ud_free_held(link->early);
    free(link->partial);
    wf_verbs.destroy_ah(link->path);
}

static void link_part(wf_ib_link_t *base)
{
    const wf_ud_link_t *link = wf_ud_link(&base->base);
    if (link->acked == link->sent)
        base->parting = WF_IB_DELIVERED;
}

static ucs_status_t ud_open(wf_device_t *device, wf_owner_t *owner, wf_iface_t **result)
{
    static const wf_ib_ops_t ops = {
        .iface_size = sizeof(wf_ud_iface_t),
        .link_size = sizeof(wf_ud_link_t),
        .link_ops = &wf_ud_link_ops,
        .poll = ud_poll,
        .start = start,
        .stop = stop,
        .drain = wf_ud_deliver_arrived,
        .is_sending = is_sending,
        .arm = arm,
        .on_datagram = wf_ud_on_datagram,
        .link_create = link_create,
        .link_confirm = link_confirm,
        .link_changed = link_changed,
        .link_probe = wf_ud_probe,
        .link_tick = wf_ud_tick,
        .link_destroy = link_destroy,
        .link_part = link_part,
    };
    const wf_ib_port_t *port = wf_ib_port(device);
    const wf_ib_datagram_shape_t shape = {wf_ib_mtu_bytes(port->address.mtu), FIRST_RECEIVES,
                                          most_receives(port)};
    return wf_ib_open(device, owner, &ops, &shape, result);
}

const wf_transport_t wf_ud_transport = {
    .name = "ud_verbs",
    .id = WF_TL_UD,
    .device_kind = WF_DEVICE_NET,
    .discover = ud_discover,
    .release = wf_ib_release,
    .reach = wf_ib_reach,
    .open = ud_open,
    .close = wf_ib_close,
    .connect = wf_ib_connect,
    .tick = wf_ib_tick,
    .arm = wf_ib_arm,
};
