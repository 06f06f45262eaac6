/* The life of a link's queue pair. */
#include "transport/ib/rc.h"

enum {
    LINKS_TO_COME = 256
};

/* How long close() lets transfers from the caller's memory run on, and then waits for the HCA. */
#define CLOSE_PATIENCE WF_SECOND
/* Many round trips, so that only a peer that does not receive, or is gone, takes longer. */
#define FLUSH_PATIENCE (2 * WF_MILLISECOND)

static bool fit(struct ibv_cq *cq, size_t needed, size_t largest)
{
    if (needed <= (size_t)cq->cqe)
        return true;
    errno = needed > largest ? ENOSPC : wf_verbs.resize_cq(cq, (int)wf_min(2 * needed, largest));
    return !errno;
}

/*
 * An error flushes every request of a queue pair, so the CQs have room for all of them. Where the
 * HCA's largest CQ is small, later links get shallower queues.
 */
static bool make_room(wf_rc_iface_t *iface, wf_rc_link_t *link)
{
    size_t largest = (size_t)iface->ib.port->hca->limits.max_cqe;
    size_t share = (largest - iface->send_entries) / LINKS_TO_COME;
    link->depth = (uint32_t)wf_min(wf_max(share, WF_RC_LEAST_DEPTH), WF_RC_SEND_DEPTH);
    return fit(iface->send_cq, iface->send_entries + link->depth, largest) &&
           fit(iface->receive_cq, (iface->ib.links.key_count + 1) * wf_rc_own_receives(iface),
               largest);
}

static bool create_qp(wf_rc_iface_t *iface, wf_rc_link_t *link)
{
    struct ibv_qp_init_attr wish = {
        .send_cq = iface->send_cq,
        .recv_cq = iface->receive_cq,
        .srq = iface->shared.srq,
        .cap = {.max_send_wr = link->depth,
                .max_recv_wr = wf_rc_own_receives(iface),
                .max_send_sge = 2,
                .max_recv_sge = !iface->shared.srq,
                .max_inline_data = iface->inline_wish},
        .qp_type = IBV_QPT_RC,
    };
    link->qp = wf_ib_qp_create(iface->ib.port, &wish);
    if (!link->qp)
        return false;
    link->inline_limit = wish.cap.max_inline_data;
    link->ib.base.assured_length =
        (uint16_t)wf_min(wf_max(link->inline_limit, WF_RC_HEADER) - WF_RC_HEADER, WF_IB_PAYLOAD);
    iface->inline_wish = (uint32_t)wf_min(iface->inline_wish, link->inline_limit);
    link->qpn = link->qp->qp_num;
    return true;
}

bool wf_rc_link_create(wf_ib_link_t *base)
{
    wf_rc_link_t *link = wf_rc_link(&base->base);
    wf_rc_iface_t *iface = wf_rc_iface_of(link);
    if (!make_room(iface, link) || !create_qp(iface, link)) {
        /* Later ones fail when the HCA runs out, and their peers then take their next route. */
        wf_ib_log_failure(iface->ib.port,
                          iface->ib.links.key_count ? UCS_LOG_LEVEL_DIAG : UCS_LOG_LEVEL_ERROR,
                          "create an RC queue pair");
        return false;
    }
    link->grant = iface->window / WF_RC_GRANTS_PER_WINDOW;
    wf_rc_set_debt(link, 0, link->grant);
    wf_list_init(&link->buffers);
    wf_list_append(&iface->by_qpn[link->qpn % WF_RC_BUCKETS], &link->by_qpn);
    iface->send_entries += link->depth;
    return true;
}

wf_ib_terms_t wf_rc_link_terms(const wf_ib_link_t *base)
{
    const wf_rc_link_t *link = wf_rc_link(&base->base);
    return (wf_ib_terms_t){link->qpn, wf_rc_iface_of(link)->window};
}

int wf_rc_link_join(wf_ib_link_t *base, const wf_ib_terms_t *terms)
{
    wf_rc_link_t *link = wf_rc_link(&base->base);
    if (terms->qpn > WF_IB_NUMBER_MASK || terms->window < WF_RC_GRANTS_PER_WINDOW)
        return EPROTO;
    link->credits = terms->window;
    link->peer_grant = terms->window / WF_RC_GRANTS_PER_WINDOW;
    /* A random start keeps out the late packets of an earlier queue pair with the same number. */
    int error = wf_ib_qp_connect(wf_ib_iface_of(base)->port, link->qp, &base->peer, terms->qpn,
                                 (uint32_t)(base->keyed.key >> 32));
    return error || wf_rc_receiver_attach(link) ? error : ENOMEM;
}

void wf_rc_link_changed(wf_ib_link_t *base)
{
    wf_rc_link_t *link = wf_rc_link(&base->base);
    wf_rc_update_room(link);
    link->ib.base.assured = 0;
    /* One that never left RESET is idle, and has no transition to ERR. */
    if (base->state != WF_IB_RETIRED || link->qp->state == IBV_QPS_RESET)
        return;
    struct ibv_qp_attr attributes = {.qp_state = IBV_QPS_ERR};
    if ((errno = wf_verbs.modify_qp(link->qp, &attributes, IBV_QP_STATE)))
        wf_ib_log_failure(wf_ib_iface_of(base)->port, UCS_LOG_LEVEL_DIAG, "stop a queue pair");
}

void wf_rc_link_fail(wf_rc_link_t *link, enum ibv_wc_status status)
{
    const char *text = wf_verbs.wc_status_str(status);
    if (status == IBV_WC_RETRY_EXC_ERR)
        wf_ib_link_break(&link->ib, UCS_ERR_ENDPOINT_TIMEOUT,
                         "the peer has exited, or the fabric no longer reaches it (%s)", text);
    else if (status == IBV_WC_WR_FLUSH_ERR)
        wf_ib_link_break(&link->ib, UCS_ERR_IO_ERROR,
                         "the HCA stopped the queue pair after an error");
    else
        wf_ib_link_break(&link->ib, UCS_ERR_IO_ERROR, "a transfer failed: %s", text);
}

static bool await(wf_rc_link_t *link, uint64_t request, wf_time_t patience)
{
    wf_rc_iface_t *iface = wf_rc_iface_of(link);
    wf_time_t deadline = wf_now() + patience;
    while (link->completed < request && !iface->ib.port->hca->is_gone && wf_now() < deadline)
        wf_rc_poll_sends(iface);
    return link->completed >= request;
}

/*
 * Regions outlive the link, so the peer's reach has to end with it. Stopping the queue pair does
 * that, but drops what it still holds. One whose messages cannot leave yet loses its rights
 * instead.
 */
static void flush(wf_rc_link_t *link)
{
    wf_ib_link_enter(&link->ib, WF_IB_FLUSHING);
    wf_rc_send_marker(link);
    await(link, link->sent, FLUSH_PATIENCE);

    struct ibv_qp_attr no_rights = {.qp_state = IBV_QPS_RTS};
    if (link->ib.state == WF_IB_FLUSHING &&
        wf_verbs.modify_qp(link->qp, &no_rights, IBV_QP_STATE | IBV_QP_ACCESS_FLAGS))
        wf_ib_link_retire(&link->ib, false);
}

/*
 * A send queue cannot drop one request and keep the others. So transfers from the caller's memory
 * get time to end, which they need only on the wire unless the peer has stopped receiving. If they
 * do not, the queue pair is stopped, with whatever else it holds.
 */
void wf_rc_link_close(wf_link_t *base)
{
    wf_rc_link_t *link = wf_rc_link(base);
    link->ib.delivers = false;
    if (link->staged)
        wf_rc_post_batch(wf_rc_iface_of(link));
    if (link->ib.state == WF_IB_OPEN && await(link, link->awaited, CLOSE_PATIENCE) &&
        link->ib.state == WF_IB_OPEN) {
        flush(link);
        return;
    }
    wf_ib_link_retire(&link->ib, link->ib.status == UCS_ERR_CONNECTION_RESET);
    if (await(link, link->awaited, CLOSE_PATIENCE))
        return;
    /* The HCA does not even flush. */
    WF_IB_GUARD(wf_ib_iface_of(&link->ib));
    wf_ib_link_destroy(&link->ib);
}

/* A flushing link has its marker. This one leaves the owner's counts as they are. */
static void post_last_marker(wf_rc_link_t *link)
{
    bool is_open = link->ib.state == WF_IB_OPEN;
    link->last_marker = link->sent - link->staged + is_open;
    struct ibv_send_wr *refused, marker = {.wr_id = link->last_marker,
                                           .opcode = IBV_WR_SEND,
                                           .send_flags = IBV_SEND_SIGNALED};
    bool failed = is_open && ibv_post_send(link->qp, &marker, &refused);
    link->ib.parting = failed ? WF_IB_PARTED : WF_IB_PARTING;
}

/* An owner that still runs can miss these, since each completion stands for those before it. */
static void take_last_completions(wf_rc_iface_t *iface)
{
    struct ibv_wc completion;
    while (ibv_poll_cq(iface->send_cq, 1, &completion) > 0) {
        wf_rc_link_t *link = wf_rc_find_link(iface, completion.qp_num);
        if (!link || link->ib.parting > WF_IB_PARTING)
            continue;
        if (link->ib.parting == WF_IB_STAYING && wf_ib_is_established(&link->ib))
            post_last_marker(link);
        if (completion.status != IBV_WC_SUCCESS)
            link->ib.parting = WF_IB_PARTED;
        else if (completion.wr_id >= link->last_marker)
            link->ib.parting = WF_IB_DELIVERED;
    }
}

void wf_rc_link_part(wf_ib_link_t *base)
{
    wf_rc_link_t *link = wf_rc_link(&base->base);
    if (base->parting == WF_IB_STAYING)
        post_last_marker(link);
    take_last_completions(wf_rc_iface_of(link));
    if (base->parting == WF_IB_PARTING && link->completed >= link->last_marker)
        base->parting = WF_IB_DELIVERED;
}

void wf_rc_link_destroy(wf_ib_link_t *base)
{
    wf_rc_link_t *link = wf_rc_link(&base->base);
    wf_rc_iface_t *iface = wf_rc_iface_of(link);
    if ((errno = wf_verbs.destroy_qp(link->qp)) && !iface->ib.port->hca->is_gone)
        wf_ib_log_failure(iface->ib.port, UCS_LOG_LEVEL_WARN, "destroy a queue pair");
    wf_rc_settle(link, link->sent, false);
    wf_rc_receiver_detach(link);
    wf_list_remove(&link->by_qpn);
    iface->last_qpn = UINT32_MAX;
    iface->send_entries -= link->depth;
}
