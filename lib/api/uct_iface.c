/* Interfaces: opening them, their progress, and sleeping on them. */
#include "api/uct_objects.h"
#include "core/progress.h"
#include "proto/rma.h"

#include <stdlib.h>

enum {
    DIRECTIONS = UCT_PROGRESS_SEND | UCT_PROGRESS_RECV
};

WF_INLINE unsigned progress(wf_uct_iface_t *iface)
{
    unsigned count = wf_progress(iface->core);
    return wf_likely(wf_list_is_empty(&iface->waiting)) ? count
                                                        : wf_uct_pending_dispatch(iface, count);
}

static unsigned progress_from_worker(void *iface)
{
    return progress(iface);
}

static unsigned progress_alone(uct_iface_h iface)
{
    return progress(wf_uct_iface(iface));
}

static void progress_enable(uct_iface_h handle, unsigned flags)
{
    wf_uct_iface_t *iface = wf_uct_iface(handle);
    if (!iface->progress_flags && (flags & DIRECTIONS))
        iface->progress_id =
            (flags & UCT_PROGRESS_THREAD_SAFE ? ucs_callbackq_add_safe : ucs_callbackq_add)(
                &iface->worker->progress_q, progress_from_worker, iface);
    iface->progress_flags |= flags & DIRECTIONS;
}

static void progress_disable(uct_iface_h handle, unsigned flags)
{
    wf_uct_iface_t *iface = wf_uct_iface(handle);
    if (iface->progress_flags && !(iface->progress_flags & ~flags))
        (flags & UCT_PROGRESS_THREAD_SAFE ? ucs_callbackq_remove_safe : ucs_callbackq_remove)(
            &iface->worker->progress_q, iface->progress_id);
    iface->progress_flags &= ~flags;
}

static ucs_status_t flush(uct_iface_h iface, unsigned flags, uct_completion_t *comp)
{
    if (!(flags & UCT_FLUSH_FLAG_CANCEL))
        return wf_uct_flush(wf_uct_iface(iface), NULL, comp, false);
    wf_error("uct_iface_flush cannot cancel: give UCT_FLUSH_FLAG_CANCEL to uct_ep_flush");
    return UCS_ERR_UNSUPPORTED;
}

static ucs_status_t fence(uct_iface_h iface, unsigned flags)
{
    (void)flags;
    wf_worker_t *core = wf_uct_iface(iface)->core;
    wf_rma_fence(core);
    wf_list_for_each (used, &core->used_eps, wf_ep_t, used) {
        if (used->user_data && wf_rma_must_follow(used))
            ((wf_uct_ep_t *)used->user_data)->is_plain = false;
    }
    return UCS_OK;
}

ucs_status_t uct_iface_event_fd_get(uct_iface_h iface, int *fd_p)
{
    WF_REQUIRE(iface, WF_AS_STATUS);
    return ucp_worker_get_efd(wf_uct_iface(iface)->core, fd_p);
}

ucs_status_t uct_iface_event_arm(uct_iface_h handle, unsigned events)
{
    (void)events;
    WF_REQUIRE(handle, WF_AS_STATUS);
    wf_uct_iface_t *iface = wf_uct_iface(handle);
    iface->core->owner.identity.sleeps = true;
    return wf_uct_pending_is_due(iface) ? UCS_ERR_BUSY : ucp_worker_arm(iface->core);
}

/* It reads no arguments, and its result suits a status, a length or a pointer. */
static ssize_t unsupported(void)
{
    wf_error("no UCT interface of Weft's has this operation: see the flags of uct_iface_query");
    return UCS_ERR_UNSUPPORTED;
}

static void set_ops(uct_iface_ops_t *ops)
{
    ssize_t (*any)(void) = unsupported;
    for (size_t at = 0; at < sizeof *ops; at += sizeof any)
        memcpy((char *)ops + at, (void *)&any, sizeof any);
    ops->iface_progress = progress_alone;
    ops->iface_progress_enable = progress_enable;
    ops->iface_progress_disable = progress_disable;
    ops->iface_flush = flush;
    ops->iface_fence = fence;
    ops->iface_event_fd_get = uct_iface_event_fd_get;
    ops->iface_event_arm = uct_iface_event_arm;
    ops->iface_close = uct_iface_close;
    wf_uct_attributes_set_ops(ops);
    wf_uct_ep_set_ops(ops);
    wf_uct_pending_set_ops(ops);
    wf_uct_am_set_ops(ops);
    wf_uct_rma_set_ops(ops);
    wf_uct_atomic_set_ops(ops);
}

/* The lane opens with the first address or endpoint. */
static ucs_status_t create_core(wf_uct_iface_t *iface, unsigned lane)
{
    iface->engine = wf_engine;
    iface->engine.on_message[WF_MSG_UCT_AM] = wf_uct_on_am;
    ucs_status_t status = wf_worker_create(iface->md->context, &(ucp_worker_params_t){0},
                                           &iface->engine, &iface->core);
    if (status != UCS_OK)
        return status;
    wf_worker_t *core = iface->core;
    for (unsigned other = 0; other < core->lane_count; other++)
        core->lanes[other].broken = other != lane;
    iface->lane = &core->lanes[lane];
    iface->lane->offer.rank = 0;
    iface->lane->offer.rail_rate = 0;
    core->owner.settings = &iface->settings;
    /* A sleeper's peers on shared memory fence each send, so they hear of it at the first arming.
     */
    core->owner.identity.sleeps = iface->lane->device->transport->id != WF_TL_SHM;
    return UCS_OK;
}

static void destroy_core(wf_uct_iface_t *iface)
{
    iface->core->owner.identity.sleeps = true; /* it has the descriptors of one */
    wf_worker_destroy(iface->core);
}

ucs_status_t uct_iface_open(uct_md_h md, uct_worker_h worker, const uct_iface_params_t *params,
                            const uct_iface_config_t *config, uct_iface_h *iface_p)
{
    WF_REQUIRE(md, WF_AS_STATUS);
    WF_REQUIRE(worker, WF_AS_STATUS);
    WF_REQUIRE(params, WF_AS_STATUS);
    WF_REQUIRE(config, WF_AS_STATUS);
    WF_REQUIRE(iface_p, WF_AS_STATUS);
    uint64_t given = params->field_mask;
    if (!(given & UCT_IFACE_PARAM_FIELD_OPEN_MODE) || !(given & UCT_IFACE_PARAM_FIELD_DEVICE) ||
        !(params->open_mode & UCT_IFACE_OPEN_MODE_DEVICE) || !params->mode.device.tl_name ||
        !params->mode.device.dev_name) {
        wf_error("uct_iface_open: give UCT_IFACE_OPEN_MODE_DEVICE, a transport and a device");
        return UCS_ERR_INVALID_PARAM;
    }
    int lane = wf_uct_find_device(md, params->mode.device.tl_name, params->mode.device.dev_name);
    if (lane < 0)
        return UCS_ERR_NO_DEVICE;

    wf_uct_iface_t *iface = calloc(1, sizeof *iface);
    if (!iface)
        return UCS_ERR_NO_MEMORY;
    set_ops(&iface->base.ops);
    wf_list_init(&iface->waiting);
    wf_list_init(&iface->eps);
    wf_list_init(&iface->operations);
    iface->md = md;
    iface->worker = worker;
    iface->settings = *wf_uct_settings(config);
    iface->max_message = md->context->usable[lane]->caps.max_short;
    iface->max_copy = md->component->maps ? SIZE_MAX : iface->max_message;
    iface->on_error = given & UCT_IFACE_PARAM_FIELD_ERR_HANDLER ? params->err_handler : NULL;
    iface->error_arg =
        given & UCT_IFACE_PARAM_FIELD_ERR_HANDLER_ARG ? params->err_handler_arg : NULL;

    ucs_status_t status = create_core(iface, (unsigned)lane);
    if (status == UCS_OK && (status = wf_uct_am_init(iface)) != UCS_OK)
        destroy_core(iface);
    if (status == UCS_OK)
        *iface_p = &iface->base;
    else
        free(iface);
    return status;
}

void uct_iface_close(uct_iface_h handle)
{
    if (!handle)
        return;
    wf_uct_iface_t *iface = wf_uct_iface(handle);
    /* Even if it is disabled: a thread-safe removal may not have happened yet. */
    ucs_callbackq_remove(&iface->worker->progress_q,
                         iface->progress_flags ? iface->progress_id : UCS_CALLBACKQ_ID_NULL);
    while (!wf_list_is_empty(&iface->eps))
        uct_ep_destroy(&wf_list_first(&iface->eps, wf_uct_ep_t, node)->base);
    wf_uct_operations_cancel(iface, NULL);
    destroy_core(iface);
    wf_list_for_each (operation, &iface->operations, wf_uct_operation_t, node)
        free(operation);
    free(iface);
}
