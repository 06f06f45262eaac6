/* Endpoints: making, flushing and destroying them. */
#include "api/uct_objects.h"
#include "core/connect.h"

#include <stdlib.h>

static wf_proto_ep_t unconnected = {.core.status = UCS_ERR_NOT_CONNECTED};

static void on_error(void *arg, ucp_ep_h core, ucs_status_t status)
{
    (void)core;
    wf_uct_ep_t *ep = arg;
    const wf_uct_iface_t *iface = wf_uct_iface_of(ep);
    ep->is_plain = false;
    iface->on_error(iface->error_arg, &ep->base, status);
}

static ucs_status_t connect_to(wf_uct_ep_t *ep, const void *address)
{
    const wf_uct_iface_t *iface = wf_uct_iface_of(ep);
    ucp_ep_params_t params = {.field_mask =
                                  UCP_EP_PARAM_FIELD_REMOTE_ADDRESS | UCP_EP_PARAM_FIELD_USER_DATA,
                              .user_data = ep,
                              .address = address,
                              .err_mode = UCP_ERR_HANDLING_MODE_PEER,
                              .err_handler = {on_error, ep}};
    if (iface->on_error)
        params.field_mask |= UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE | UCP_EP_PARAM_FIELD_ERR_HANDLER;
    ucs_status_t status = wf_address_check(address, WF_UCT_ADDRESS_LENGTH);
    if (status == UCS_OK && (status = ucp_ep_create(iface->core, &params, &ep->core)) == UCS_OK)
        wf_ep_connect(ep->core);
    ep->is_plain = status == UCS_OK;
    return status;
}

ucs_status_t uct_ep_create(const uct_ep_params_t *params, uct_ep_h *ep_p)
{
    WF_REQUIRE(params, WF_AS_STATUS);
    WF_REQUIRE(ep_p, WF_AS_STATUS);
    uint64_t given = params->field_mask;
    if (given & (UCT_EP_PARAM_FIELD_CM | UCT_EP_PARAM_FIELD_SOCKADDR)) {
        wf_error(
            "uct_ep_create: UCT has no connection manager in Weft; give an interface's address");
        return UCS_ERR_UNSUPPORTED;
    }
    bool connects = given & (UCT_EP_PARAM_FIELD_DEV_ADDR | UCT_EP_PARAM_FIELD_IFACE_ADDR);
    if (!(given & UCT_EP_PARAM_FIELD_IFACE) || !params->iface)
        return wf_call_null(__func__, "params->iface");
    if (connects && (!(given & UCT_EP_PARAM_FIELD_IFACE_ADDR) || !params->iface_addr))
        return wf_call_null(__func__, "params->iface_addr");

    wf_uct_ep_t *ep = malloc(sizeof *ep);
    if (!ep)
        return UCS_ERR_NO_MEMORY;
    *ep = (wf_uct_ep_t){.base.iface = params->iface, .core = &unconnected.core};
    ep->idle_rounds = &wf_uct_iface_of(ep)->core->idle_rounds;
    wf_list_init(&ep->pending);
    wf_list_init(&ep->waiting);
    ucs_status_t status = connects ? connect_to(ep, params->iface_addr) : UCS_OK;
    if (status != UCS_OK) {
        free(ep);
        return status;
    }
    wf_list_append(&wf_uct_iface_of(ep)->eps, &ep->node);
    *ep_p = &ep->base;
    return UCS_OK;
}

/* Messages go to an interface, whichever of its endpoints was named, so its address serves. */
ucs_status_t uct_ep_get_address(uct_ep_h ep, uct_ep_addr_t *address)
{
    WF_REQUIRE(ep, WF_AS_STATUS);
    return uct_iface_get_address(ep->iface, (uct_iface_addr_t *)address);
}

ucs_status_t uct_ep_connect_to_ep(uct_ep_h ep, const uct_device_addr_t *dev_addr,
                                  const uct_ep_addr_t *ep_addr)
{
    (void)dev_addr;
    WF_REQUIRE(ep, WF_AS_STATUS);
    WF_REQUIRE(ep_addr, WF_AS_STATUS);
    if (wf_uct_ep(ep)->core == &unconnected.core)
        return connect_to(wf_uct_ep(ep), ep_addr);
    wf_error("uct_ep_connect_to_ep: the endpoint is connected already; make another");
    return UCS_ERR_ALREADY_EXISTS;
}

void uct_ep_destroy(uct_ep_h handle)
{
    if (!handle)
        return;
    wf_uct_ep_t *ep = wf_uct_ep(handle);
    wf_uct_iface_t *iface = wf_uct_iface_of(ep);
    if (iface->dispatching == ep)
        iface->dispatching = NULL;
    uct_ep_pending_purge(handle, NULL, NULL);
    if (ep->core != &unconnected.core) {
        ep->core->user_data = NULL;
        ucs_status_ptr_t closing = ucp_ep_close_nb(ep->core, UCP_EP_CLOSE_MODE_FORCE);
        if (UCS_PTR_IS_PTR(closing))
            ucp_request_free(closing);
        ep->core = &unconnected.core;
        ep->is_plain = false;
    }
    wf_list_remove(&ep->node);
    if (ep->operation_count)
        wf_uct_operations_cancel(iface, ep);
    free(ep);
}

ucs_status_t uct_ep_check(uct_ep_h ep, unsigned flags, uct_completion_t *comp)
{
    (void)flags, (void)comp;
    WF_REQUIRE(ep, WF_AS_STATUS);
    return wf_uct_ep(ep)->core->status;
}

static ucs_status_t start_flush(wf_uct_iface_t *iface, wf_uct_ep_t *ep, uct_completion_t *comp,
                                bool cancels)
{
    wf_uct_operation_t *operation = wf_uct_operation_begin(iface, ep, comp, 0);
    if (!operation)
        return UCS_ERR_NO_MEMORY;
    operation->cancels = cancels;
    ucp_request_param_t param = wf_uct_part_param(operation);
    wf_uct_add_part(operation, ep ? ucp_ep_flush_nbx(ep->core, &param)
                                  : ucp_worker_flush_nbx(iface->core, &param));
    return wf_uct_operation_end(operation);
}

/* A caller with no completion asks again and again, so one flush of ours stands for all those. */
ucs_status_t wf_uct_flush(wf_uct_iface_t *iface, wf_uct_ep_t *ep, uct_completion_t *comp,
                          bool cancels)
{
    if (comp)
        return start_flush(iface, ep, comp, cancels);
    uct_completion_t *polled = ep ? &ep->polled_flush : &iface->polled_flush;
    if (polled->count)
        return UCS_INPROGRESS;
    ucs_status_t status = polled->status;
    if (status == UCS_OK || cancels)
        status = start_flush(iface, ep, polled, cancels);
    *polled = (uct_completion_t){.count = status == UCS_INPROGRESS};
    return status;
}

static ucs_status_t ep_flush(uct_ep_h handle, unsigned flags, uct_completion_t *comp)
{
    wf_uct_ep_t *ep = wf_uct_ep(handle);
    bool cancels = flags & UCT_FLUSH_FLAG_CANCEL;
    if (ep->core == &unconnected.core)
        return UCS_OK;
    if (cancels) {
        ep->is_plain = ep->core->reports_errors = false;
        wf_ep_fail(ep->core, UCS_ERR_CANCELED, NULL);
    } else if (ep->held_back) {
        return UCS_ERR_NO_RESOURCE;
    }
    return wf_uct_flush(wf_uct_iface_of(ep), ep, comp, cancels);
}

static ucs_status_t ep_fence(uct_ep_h ep, unsigned flags)
{
    return uct_iface_fence(ep->iface, flags);
}

void wf_uct_ep_set_ops(uct_iface_ops_t *ops)
{
    ops->ep_create = uct_ep_create;
    ops->ep_destroy = uct_ep_destroy;
    ops->ep_get_address = uct_ep_get_address;
    ops->ep_connect_to_ep = uct_ep_connect_to_ep;
    ops->ep_check = uct_ep_check;
    ops->ep_flush = ep_flush;
    ops->ep_fence = ep_fence;
}
