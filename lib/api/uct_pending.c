/* Requests that wait for room on an endpoint. While there are any, nothing passes them. */
#include "api/uct_objects.h"

static wf_list_t *node_of(uct_pending_req_t *request)
{
    return (wf_list_t *)request->priv;
}

static uct_pending_req_t *take_first(wf_uct_ep_t *ep)
{
    return WF_CONTAINER(wf_list_pop(&ep->pending), uct_pending_req_t, priv);
}

/* Whether any one operation would get an answer other than UCS_ERR_NO_RESOURCE. */
static bool has_room(wf_uct_ep_t *ep)
{
    ucs_status_t status = wf_uct_ep_admit_first(ep);
    if (status != UCS_OK)
        return status != UCS_ERR_NO_RESOURCE;
    wf_link_t *link = ep->core->link;
    return link->ops->reserve(link, WF_MSG_UCT_AM, &(size_t){wf_uct_iface_of(ep)->max_message});
}

static void update_waiting(wf_uct_ep_t *ep)
{
    wf_uct_iface_t *iface = wf_uct_iface_of(ep);
    if (iface->dispatching == ep)
        return;
    ep->held_back = !wf_list_is_empty(&ep->pending);
    if (ep->held_back)
        wf_list_enlist(&iface->waiting, &ep->waiting);
    else
        wf_list_detach(&ep->waiting);
}

static ucs_status_t pending_add(uct_ep_h handle, uct_pending_req_t *request, unsigned flags)
{
    (void)flags;
    wf_uct_ep_t *ep = wf_uct_ep(handle);
    WF_REQUIRE_IN("uct_ep_pending_add", request && request->func, WF_AS_STATUS);
    if (!ep->held_back && has_room(ep))
        return UCS_ERR_BUSY;
    wf_list_append(&ep->pending, node_of(request));
    update_waiting(ep);
    return UCS_OK;
}

static void pending_purge(uct_ep_h handle, uct_pending_purge_callback_t callback, void *arg)
{
    wf_uct_ep_t *ep = wf_uct_ep(handle);
    if (!callback && !wf_list_is_empty(&ep->pending))
        wf_warn("dropped an endpoint's pending requests: purge them first, with a callback");
    while (!wf_list_is_empty(&ep->pending)) {
        uct_pending_req_t *request = take_first(ep);
        if (callback)
            callback(request, arg);
    }
    update_waiting(ep);
}

static unsigned dispatch(wf_uct_iface_t *iface, wf_uct_ep_t *ep)
{
    unsigned count = 0;
    iface->dispatching = ep;
    ep->held_back = false;
    for (ucs_status_t status = UCS_OK;
         status == UCS_OK && !wf_list_is_empty(&ep->pending) && has_room(ep);) {
        uct_pending_req_t *request = take_first(ep);
        status = request->func(request);
        count += status >= UCS_OK;
        if (iface->dispatching != ep)
            return count;
        if (status != UCS_OK)
            wf_list_append(ep->pending.next, node_of(request)); /* back at the front */
    }
    iface->dispatching = NULL;
    update_waiting(ep);
    return count;
}

unsigned wf_uct_pending_dispatch(wf_uct_iface_t *iface, unsigned count)
{
    if (iface->dispatching || iface->core->stage != WF_STAGE_NONE)
        return count; /* progress was called from a callback */
    wf_list_t turn;
    wf_list_move_all(&turn, &iface->waiting);
    while (!wf_list_is_empty(&turn)) {
        wf_uct_ep_t *ep = wf_list_first(&turn, wf_uct_ep_t, waiting);
        wf_list_detach(&ep->waiting);
        count += dispatch(iface, ep);
    }
    return count;
}

bool wf_uct_pending_is_due(wf_uct_iface_t *iface)
{
    wf_list_for_each (ep, &iface->waiting, wf_uct_ep_t, waiting) {
        if (has_room(ep))
            return true;
    }
    return false;
}

void wf_uct_pending_set_ops(uct_iface_ops_t *ops)
{
    ops->ep_pending_add = pending_add;
    ops->ep_pending_purge = pending_purge;
}
