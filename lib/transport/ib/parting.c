/*
 * A process that exits with a live iface. Its queue pairs go with it, so the stand-in first waits
 * for their output. Another thread may still be the owner, so no link changes its state here.
 */
#include "transport/ib/iface.h"

static bool is_still_parting(wf_keyed_t *keyed)
{
    wf_ib_link_t *link = WF_CONTAINER(keyed, wf_ib_link_t, keyed);
    const wf_ib_ops_t *ops = wf_ib_iface_of(link)->ops;
    if (link->parting == WF_IB_PARTED || link->state == WF_IB_RETIRED)
        return false;
    bool is_established = wf_ib_is_established(link);
    if (is_established && link->parting != WF_IB_DELIVERED)
        ops->link_part(link);
    if ((!is_established || link->parting == WF_IB_DELIVERED) &&
        wf_ib_handshake_take_leave(link, !is_established || !ops->ends_in_band))
        link->parting = WF_IB_PARTED;
    return link->parting != WF_IB_PARTED;
}

bool wf_ib_part(wf_ib_iface_t *iface)
{
    return wf_ib_port_failure(iface->port) ||
           (!wf_index_count_if(&iface->links, is_still_parting) &&
            wf_ib_datagrams_reap(&iface->datagrams));
}
