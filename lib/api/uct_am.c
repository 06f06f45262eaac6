/* Active messages. Each is one message on the link, but a zcopy one may be UCP's. */
#include "api/uct_objects.h"
#include "proto/fragment.h"

/* Unoptimised, GCC keeps the branches that copy more than a header has, and warns of them. */
#if !defined(__OPTIMIZE__) && !defined(__clang__) && __GNUC__ >= 11
#pragma GCC diagnostic ignored "-Wstringop-overread"
#endif

/* No request waits on these, so the link may not hold them back. */
#define OP (WF_MSG_UCT_AM | WF_OP_NOW)

/* ---- receiving ---- */

static ucs_status_t drop(void *id, void *data, size_t length, unsigned flags)
{
    (void)data, (void)length, (void)flags;
    wf_warn("dropped an active message, as id %u has no handler", (unsigned)(uintptr_t)id);
    return UCS_OK;
}

WF_HANDLER(wf_uct_on_am)
{
    /* An interface holds the settings of its worker. */
    const wf_uct_iface_t *iface =
        WF_CONTAINER(link->iface->owner->settings, wf_uct_iface_t, settings);
    const wf_uct_handler_t *handler = &iface->handlers[word % UCT_AM_ID_MAX];
    handler->callback(handler->arg, (void *)data, length, 0);
}

static ucs_status_t on_long_message(void *arg, const void *header, size_t header_length, void *data,
                                    size_t length, const ucp_am_recv_param_t *param)
{
    (void)header, (void)header_length;
    const wf_uct_handler_t *handler = arg;
    if (param->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV)
        return UCS_ERR_UNSUPPORTED;
    handler->callback(handler->arg, data, length, 0);
    return UCS_OK;
}

ucs_status_t wf_uct_am_init(wf_uct_iface_t *iface)
{
    ucs_status_t status = UCS_OK;
    for (uint8_t id = 0; id < UCT_AM_ID_MAX && status == UCS_OK; id++) {
        ucp_am_handler_param_t param = {.field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID |
                                                      UCP_AM_HANDLER_PARAM_FIELD_CB |
                                                      UCP_AM_HANDLER_PARAM_FIELD_ARG,
                                        .id = id,
                                        .cb = on_long_message,
                                        .arg = &iface->handlers[id]};
        uct_iface_set_am_handler(&iface->base, id, NULL, NULL, 0);
        status = ucp_worker_set_am_recv_handler(iface->core, &param);
    }
    return status;
}

static WF_COLD ucs_status_t refuse_id(const char *function, unsigned id)
{
    wf_error("%s: id %u is too large; the largest is %lu", function, id, UCT_AM_ID_MAX - 1);
    return UCS_ERR_INVALID_PARAM;
}

ucs_status_t uct_iface_set_am_handler(uct_iface_h iface, uint8_t id, uct_am_callback_t callback,
                                      void *arg, uint32_t flags)
{
    (void)flags;
    WF_REQUIRE(iface, WF_AS_STATUS);
    if (id >= UCT_AM_ID_MAX)
        return refuse_id(__func__, id);
    wf_uct_iface(iface)->handlers[id] =
        callback ? (wf_uct_handler_t){callback, arg} : (wf_uct_handler_t){drop, wf_pointer(id)};
    return UCS_OK;
}

ucs_status_t uct_iface_set_am_tracer(uct_iface_h iface, uct_am_tracer_t tracer, void *arg)
{
    (void)tracer, (void)arg;
    WF_REQUIRE(iface, WF_AS_STATUS);
    return UCS_OK;
}

/* ---- sending ---- */

WF_INLINE ucs_status_t admit(const char *function, const wf_uct_ep_t *ep, uint8_t id, size_t length,
                             size_t limit)
{
    if (wf_unlikely(id >= UCT_AM_ID_MAX))
        return refuse_id(function, id);
    if (wf_unlikely(length > limit))
        return wf_uct_too_long(function, length, limit);
    return wf_likely(ep->core->open_below && !ep->held_back) ? UCS_OK : wf_uct_ep_admit(ep);
}

/* The link has copied the message, so only a flush waits for what is left to do. */
WF_INLINE ucs_status_t sent(wf_ep_t *core, ucs_status_t status)
{
    if (wf_likely(status != UCS_INPROGRESS))
        return status;
    core->ticket = core->link->posted;
    wf_list_enlist(&core->worker->used_eps, &core->used);
    return UCS_OK;
}

static WF_NOINLINE ucs_status_t send_short(uct_ep_h handle, uint8_t id, uint64_t header,
                                           const void *payload, unsigned length)
{
    const wf_uct_ep_t *ep = wf_uct_ep(handle);
    WF_REQUIRE_IN("uct_ep_am_short", payload || !length, WF_AS_STATUS);
    ucs_status_t status =
        admit("uct_ep_am_short", ep, id, sizeof header + length, wf_uct_iface_of(ep)->max_message);
    if (status != UCS_OK)
        return status;
    wf_link_t *link = ep->core->link;
    return sent(ep->core, wf_send_parts(link, OP, id, &header, sizeof header, payload, length));
}

static WF_NOINLINE ucs_status_t tell(wf_link_t *link)
{
    link->ops->tell(link);
    return UCS_OK;
}

WF_INLINE ucs_status_t send_tiny(uct_ep_h handle, uint8_t id, uint64_t header, const void *payload,
                                 unsigned length)
{
    const wf_uct_ep_t *ep = wf_uct_ep(handle);
    wf_link_t *link = ep->core->link;
    if (wf_likely(ep->core->open_below && !ep->held_back && id < UCT_AM_ID_MAX &&
                  (payload || !length) &&
                  wf_link_write_tiny(link, OP, id, &header, sizeof header, payload, length)))
        return wf_link_wants_telling(link) ? tell(link) : UCS_OK;
    return send_short(handle, id, header, payload, length);
}

static WF_NOINLINE ucs_status_t send_with_payload(uct_ep_h ep, uint8_t id, uint64_t header,
                                                  const void *payload, unsigned length)
{
    return send_tiny(ep, id, header, payload, length);
}

/* A header alone needs no copy of varying length, and so saves no registers. */
static ucs_status_t am_short(uct_ep_h ep, uint8_t id, uint64_t header, const void *payload,
                             unsigned length)
{
    return length ? send_with_payload(ep, id, header, payload, length)
                  : send_tiny(ep, id, header, NULL, 0);
}

static ucs_status_t send_gathered(wf_ep_t *core, uint8_t id, const void *header,
                                  size_t header_length, const uct_iov_t *iov, size_t count,
                                  size_t length)
{
    wf_link_t *link = core->link;
    char *to = link->ops->reserve(link, OP, &(size_t){length});
    if (!to)
        return UCS_ERR_NO_RESOURCE;
    wf_copy(to, header, header_length);
    to += header_length;
    for (size_t i = 0; i < count; to += wf_uct_iov_length(&iov[i++]))
        wf_copy(to, iov[i].buffer, wf_uct_iov_length(&iov[i]));
    return sent(core, link->ops->commit(link, OP, id, length));
}

static ucs_status_t am_short_iov(uct_ep_h handle, uint8_t id, const uct_iov_t *iov, size_t count)
{
    static const char function[] = "uct_ep_am_short_iov";
    const wf_uct_ep_t *ep = wf_uct_ep(handle);
    size_t length;
    ucs_status_t status = wf_uct_iov_measure(function, iov, count, &length);
    if (status == UCS_OK)
        status = admit(function, ep, id, length, wf_uct_iface_of(ep)->max_message);
    return status == UCS_OK ? send_gathered(ep->core, id, NULL, 0, iov, count, length) : status;
}

static ssize_t am_bcopy(uct_ep_h handle, uint8_t id, uct_pack_callback_t pack, void *arg,
                        unsigned flags)
{
    (void)flags;
    const wf_uct_ep_t *ep = wf_uct_ep(handle);
    ucs_status_t status = admit("uct_ep_am_bcopy", ep, id, 0, 0);
    if (status != UCS_OK)
        return status;
    wf_link_t *link = ep->core->link;
    size_t limit = wf_uct_iface_of(ep)->max_message;
    void *room = link->ring && wf_ring_fits(link->ring, limit)
                     ? wf_ring_payload(link->ring)
                     : link->ops->reserve(link, OP, &(size_t){limit});
    if (!room)
        return UCS_ERR_NO_RESOURCE;
    size_t length = pack(room, arg);
    if (wf_unlikely(length > limit))
        return wf_uct_too_long("uct_ep_am_bcopy", length, limit);

    /* A tiny one is better off in the line of its flag than in the reservation. */
    char tiny[WF_COPY_INLINE_MAX];
    if (link->ring && wf_copy_tiny(tiny, room, length) &&
        wf_link_send_tiny(link, OP, id, NULL, 0, tiny, length))
        return (ssize_t)length;
    status = sent(ep->core, link->ops->commit(link, OP, id, length));
    return status == UCS_OK ? (ssize_t)length : status;
}

/* In UCX a zcopy message on an HCA never ends in its call. Open MPI sends one that does again. */
static bool completes_later(const wf_uct_ep_t *ep)
{
    return wf_uct_iface_of(ep)->lane->device->transport->id & (WF_TL_RC | WF_TL_UD);
}

/* The list, and a copy of the header, last as long as the operation. */
static ucs_status_t send_long(wf_uct_ep_t *ep, uint8_t id, const void *header, size_t header_length,
                              const uct_iov_t *iov, size_t count, uct_completion_t *comp)
{
    size_t list_size = (count + 1) * sizeof(ucp_dt_iov_t);
    wf_uct_operation_t *operation =
        wf_uct_operation_begin(wf_uct_iface_of(ep), ep, comp, list_size + header_length);
    if (!operation)
        return UCS_ERR_NO_MEMORY;
    ucp_dt_iov_t *list = (ucp_dt_iov_t *)operation->data;
    list[0] = (ucp_dt_iov_t){operation->data + list_size, header_length};
    wf_copy(list[0].buffer, header, header_length);
    for (size_t i = 0; i < count; i++)
        list[i + 1] = (ucp_dt_iov_t){iov[i].buffer, wf_uct_iov_length(&iov[i])};

    ucp_request_param_t param = wf_uct_part_param(operation);
    param.op_attr_mask |= UCP_OP_ATTR_FIELD_DATATYPE | UCP_OP_ATTR_FIELD_FLAGS;
    param.op_attr_mask |= completes_later(ep) ? UCP_OP_ATTR_FLAG_NO_IMM_CMPL : 0;
    param.datatype = ucp_dt_make_iov();
    param.flags = UCP_AM_SEND_FLAG_EAGER;
    wf_uct_add_part(operation, ucp_am_send_nbx(ep->core, id, NULL, 0, list, count + 1, &param));
    return wf_uct_operation_end(operation);
}

static ucs_status_t am_zcopy(uct_ep_h handle, uint8_t id, const void *header,
                             unsigned header_length, const uct_iov_t *iov, size_t count,
                             unsigned flags, uct_completion_t *comp)
{
    (void)flags;
    static const char function[] = "uct_ep_am_zcopy";
    wf_uct_ep_t *ep = wf_uct_ep(handle);
    WF_REQUIRE_IN(function, header || !header_length, WF_AS_STATUS);
    if (header_length > WF_UCT_MAX_AM_HEADER)
        return wf_uct_too_long("uct_ep_am_zcopy's header", header_length, WF_UCT_MAX_AM_HEADER);
    size_t length;
    ucs_status_t status = wf_uct_iov_measure(function, iov, count, &length);
    if (status != UCS_OK)
        return status;
    length += length <= WF_UCT_MAX_AM_ZCOPY ? header_length : 0;
    if ((status = admit(function, ep, id, length, WF_UCT_MAX_AM_ZCOPY)) != UCS_OK)
        return status;
    if (length <= wf_uct_iface_of(ep)->max_message && !completes_later(ep))
        return send_gathered(ep->core, id, header, header_length, iov, count, length);
    status = wf_uct_ep_admit(ep);
    return status == UCS_OK ? send_long(ep, id, header, header_length, iov, count, comp) : status;
}

void wf_uct_am_set_ops(uct_iface_ops_t *ops)
{
    ops->ep_am_short = am_short;
    ops->ep_am_short_iov = am_short_iov;
    ops->ep_am_bcopy = am_bcopy;
    ops->ep_am_zcopy = am_zcopy;
}
