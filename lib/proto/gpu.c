#include "proto/gpu.h"

#include <stdlib.h>

static bool is_over_rc(const wf_ep_t *ep)
{
    const wf_plan_t *plan = ((const wf_proto_ep_t *)ep)->plan;
    return ep->worker->lanes[plan->way.main.lane].device->transport->id == WF_TL_RC;
}

bool wf_gpu_goes_direct(const wf_request_t *request)
{
    return request->data.kind == WF_DATA_GPU && is_over_rc(request->transfer.ep) &&
           wf_gpu_data_is_direct(&request->data);
}

/* NULL for host memory, and for a GPU's that passes through host memory. */
static const wf_offer_t *offers_for(const wf_request_t *request)
{
    const wf_gpu_view_t *view =
        wf_gpu_goes_direct(request)
            ? wf_gpu_view(request->worker, request->data.staged->location.gpu)
            : NULL;
    return view ? view->offers : NULL;
}

wf_protocol_t wf_gpu_choose(const wf_request_t *request, wf_choice_t choice, unsigned *rails)
{
    const wf_data_t *data = &request->data;
    wf_plan_t *plan = wf_plan_for_gpu(request->worker, wf_proto_ep(request->transfer.ep)->plan,
                                      offers_for(request), data->staged->location.can_share);
    *rails = 0;
    if (!plan)
        return choice == WF_CHOICE_EAGER ? WF_PROTO_EAGER_COPY : WF_PROTO_RNDV_COPY;
    wf_plan_show(plan);
    const wf_range_t *range = wf_plan_range(
        plan, choice, data->kind == WF_DATA_GPU ? WF_DATA_CONTIG : WF_DATA_IOV, data->length);
    *rails = range->rails;
    return range->protocol;
}

bool wf_gpu_is_nearer_elsewhere(const wf_request_t *request)
{
    const wf_offer_t *offers = offers_for(request);
    return offers && offers[wf_proto_ep(request->transfer.ep)->plan->way.main.lane].rank;
}

wf_address_t *wf_gpu_near_ports(const wf_request_t *request)
{
    wf_address_t *address = NULL;
    wf_address_pack_rails(request->worker, offers_for(request), &address);
    return address;
}

static unsigned find_rails(wf_request_t *request, const wf_address_t *peer, wf_choice_t choice,
                           wf_near_rail_t *rails)
{
    wf_ep_t *ep = request->transfer.ep;
    wf_near_wish_t wish = {offers_for(request), peer, 0, choice == WF_CHOICE_RNDV};
    if (wf_data_is_on_gpu(&request->data))
        wf_gpu_choose(request, choice, &wish.most);
    else
        wish.most =
            wf_plan_range(wf_proto_ep(ep)->plan, choice, WF_DATA_CONTIG, request->data.length)
                ->rails;
    wish.most = (unsigned)wf_max(wish.most, 1);
    return wf_near_rails(ep, &wish, rails);
}

unsigned wf_gpu_rails(wf_request_t *request, const wf_address_t *peer,
                      wf_near_rail_t rails[WF_MAX_RAILS])
{
    return find_rails(request, peer, WF_CHOICE_RNDV, rails);
}

unsigned wf_gpu_rails_for_key(wf_request_t *request, const wf_rkey_t *rkey,
                              wf_near_rail_t rails[WF_MAX_RAILS])
{
    wf_ep_t *ep = request->transfer.ep;
    /* No journal holds an RDMA operation, so another route could not take it over. */
    if (ep->failover || !is_over_rc(ep) || !rkey->device_count ||
        request->data.length < WF_GPU_DIRECT_MIN ||
        (wf_data_is_on_gpu(&request->data) && !wf_gpu_goes_direct(request)))
        return 0;
    const wf_near_ports_t *ports = wf_near_ports_find(ep, rkey->place);
    if (!ports && wf_near_ports_add(ep, rkey->place))
        wf_ep_send_control(ep, WF_MSG_WHERE, rkey->id, NULL, 0);
    return ports && ports->address ? find_rails(request, ports->address, WF_CHOICE_RMA, rails) : 0;
}

const wf_address_t *wf_gpu_read_ports(wf_ep_t *ep, const void *data, size_t length)
{
    const wf_address_t *address = data;
    /* A listener's endpoints know each other by a token, not as workers. */
    if (wf_address_check(address, length) == UCS_OK &&
        (ep->contact || address->identity.uid == ep->peer_uid))
        return address;
    wf_protocol_error(ep);
    return NULL;
}

static void answer_where(wf_ep_t *ep, uint64_t key)
{
    const wf_mapping_t *mapping = wf_mapping_find(&ep->worker->context->mappings, key);
    if (!mapping)
        return;
    unsigned place = wf_mapping_place(mapping);
    const wf_gpu_view_t *view = place ? wf_gpu_view(ep->worker, mapping->location.gpu) : NULL;
    wf_address_t *address;
    if (wf_address_pack_rails(ep->worker, view ? view->offers : NULL, &address) != UCS_OK)
        return;
    wf_ep_send_control(ep, wf_op_with(WF_MSG_WHERE, true), place, address, address->length);
    free(address);
}

WF_HANDLER(wf_on_where)
{
    wf_ep_t *ep = link->user;
    if (!wf_op_detail(op)) {
        answer_where(ep, word);
        return;
    }
    wf_near_ports_t *ports = wf_near_ports_find(ep, word);
    const wf_address_t *address = wf_gpu_read_ports(ep, data, length);
    if (address && ports && !ports->address && (ports->address = malloc(address->length)))
        memcpy(ports->address, address, address->length);
}
