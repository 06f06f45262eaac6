#include "core/worker.h"

#include "core/connect.h"
#include "core/failover.h"
#include "core/farewell.h"
#include "core/gpus.h"
#include "core/listener.h"
#include "core/progress.h"
#include "core/wakeup.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

static wf_worker_t *worker_of_requests(wf_pool_t *pool)
{
    return WF_CONTAINER(pool, wf_worker_t, requests);
}

static void construct_request(wf_pool_t *pool, void *object)
{
    wf_request_t *request = object;
    request->worker = worker_of_requests(pool);
    if (request->worker->context->request_init)
        request->worker->context->request_init(wf_request_handle(request));
}

static void destruct_request(wf_pool_t *pool, void *object)
{
    const wf_context_t *context = worker_of_requests(pool)->context;
    if (context->request_cleanup)
        context->request_cleanup(wf_request_handle(object));
}

static void take_params(wf_worker_t *worker, const ucp_worker_params_t *params)
{
    uint64_t given = params->field_mask;
    if (given & UCP_WORKER_PARAM_FIELD_THREAD_MODE)
        worker->thread_mode = params->thread_mode;
    if (given & UCP_WORKER_PARAM_FIELD_CLIENT_ID)
        worker->client_id = params->client_id;
    worker->am_alignment =
        given & UCP_WORKER_PARAM_FIELD_AM_ALIGNMENT ? wf_max(params->am_alignment, 1) : 1;
    worker->shared = worker->thread_mode == UCS_THREAD_MODE_MULTI;
    worker->plain_features =
        worker->shared || worker->context->gpu ? 0 : (uint32_t)worker->context->features;

    if ((given & UCP_WORKER_PARAM_FIELD_NAME) && params->name) {
        snprintf(worker->name, sizeof worker->name, "%s", params->name);
    } else {
        char host[HOST_NAME_MAX + 1] = "";
        gethostname(host, sizeof host - 1);
        snprintf(worker->name, sizeof worker->name, "%.20s:%d", host, getpid());
    }
}

static void wake(wf_link_t *link)
{
    wf_worker_stir(wf_worker_of(link));
}

static void init_owner(wf_worker_t *worker, uint64_t secret)
{
    wf_owner_t *owner = &worker->owner;
    memcpy(owner->upcalls.on_message, worker->engine->on_message, sizeof owner->upcalls.on_message);
    owner->upcalls.on_message[WF_OP_JOURNAL] = wf_failover_on_message;
    owner->upcalls.find_room = worker->engine->find_room;
    owner->upcalls.has_spare_room = worker->engine->has_spare_room;
    owner->upcalls.on_spare_room = worker->engine->on_spare_room;
    owner->upcalls.on_accept = wf_ep_on_accept;
    owner->upcalls.on_closed = wf_ep_on_closed;
    owner->upcalls.wake = wake;
    owner->identity = (wf_identity_t){.uid = wf_random(),
                                      .secret = secret,
                                      .host = worker->context->host,
                                      .user = geteuid(),
                                      .sleeps = !!(worker->context->features & UCP_FEATURE_WAKEUP)};
    owner->settings = &worker->context->settings;
    wf_list_init(&owner->polled);
    owner->poller = owner->all = &worker->all_ifaces;
    wf_iface_init(owner->all, NULL, owner, wf_progress_poll_all);
}

ucs_status_t wf_worker_create(wf_context_t *context, const ucp_worker_params_t *params,
                              const wf_engine_t *engine, wf_worker_t **result)
{
    uint64_t secret;
    if (!wf_secret(&secret))
        return UCS_ERR_IO_ERROR;
    wf_worker_t *worker =
        calloc(1, engine->worker_size + context->usable_count * sizeof(wf_lane_t));
    if (!worker)
        return UCS_ERR_NO_MEMORY;
    ucs_status_t status = wf_events_init(&worker->owner.events);
    if (status != UCS_OK) {
        free(worker);
        return status;
    }

    worker->context = context;
    worker->engine = engine;
    worker->seat = -1;
    take_params(worker, params);
    init_owner(worker, secret);
    worker->lanes = (wf_lane_t *)((char *)worker + engine->worker_size);
    for (; worker->lane_count < context->usable_count; worker->lane_count++)
        worker->lanes[worker->lane_count].device = context->usable[worker->lane_count];
    wf_pool_init(&worker->requests, sizeof(wf_request_t) + context->request_size,
                 construct_request);
    wf_posted_init(&worker->posted);
    wf_unexpected_init(&worker->unexpected);
    wf_index_init(&worker->pairs);
    wf_list_init(&worker->busy);
    wf_list_init(&worker->deferred);
    wf_list_init(&worker->eps);
    wf_list_init(&worker->listeners);
    wf_list_init(&worker->used_eps);
    wf_list_init(&worker->gpu_views);
    wf_list_init(&worker->stagers);
    wf_worker_expect_events(worker);
    engine->worker_init(worker);
    if (worker->owner.identity.sleeps)
        status = wf_wakeup_init(worker, params);
    if (status == UCS_OK)
        status = wf_worker_locate(worker);
    if (status != UCS_OK) {
        wf_worker_destroy(worker);
        return status;
    }
    *result = worker;
    return UCS_OK;
}

/* An HCA's ENOMEM means the limit of locked memory, which does not pass. */
static bool is_shortage(const wf_device_t *device, int error)
{
    return error == EMFILE || error == ENFILE || (error == ENOMEM && !wf_device_is_hca(device));
}

/* Without it the worker would reach no peer ever again. */
static bool is_last_way_out(const wf_worker_t *worker, const wf_lane_t *lane)
{
    for (const wf_lane_t *other = worker->lanes; other < worker->lanes + worker->lane_count;
         other++) {
        if (other != lane && !other->broken && other->device->transport->id != WF_TL_SELF)
            return false;
    }
    return true;
}

wf_iface_t *wf_lane_open(wf_worker_t *worker, wf_lane_t *lane)
{
    if (lane->iface || lane->broken)
        return lane->iface;
    WF_PROFILE_SCOPE("open device");
    errno = 0;
    ucs_status_t status = lane->device->transport->open(lane->device, &worker->owner, &lane->iface);
    if (status != UCS_OK) {
        lane->iface = NULL;
        lane->broken = status != UCS_ERR_NO_MEMORY && !is_shortage(lane->device, errno) &&
                       !is_last_way_out(worker, lane);
    }
    wf_worker_stir(worker); /* a sleeper has not armed this one */
    return lane->iface;
}

static void abandon_receives(wf_list_t *receives)
{
    wf_list_for_each (request, receives, wf_request_t, node)
        wf_data_close(&request->data);
}

void wf_worker_destroy(wf_worker_t *worker)
{
    wf_list_for_each (listener, &worker->listeners, wf_listener_t, node)
        wf_listener_destroy(listener);
    wf_worker_take_leave(worker);
    while (!wf_list_is_empty(&worker->eps))
        wf_ep_abandon(wf_list_first(&worker->eps, wf_ep_t, node));
    abandon_receives(&worker->posted.queue);
    abandon_receives(&worker->posted.indexed);
    worker->engine->worker_cleanup(worker);
    wf_gpus_cleanup(worker);
    for (unsigned i = 0; i < worker->lane_count; i++) {
        wf_lane_t *lane = &worker->lanes[i];
        if (lane->iface) {
            wf_list_detach(&lane->iface->polled);
            lane->device->transport->close(lane->iface);
        }
    }
    if (worker->seat >= 0)
        close(worker->seat);
    wf_ep_forget_peers(worker);
    wf_index_cleanup(&worker->pairs);
    wf_deadlines_cleanup(&worker->deadlines);
    wf_ids_cleanup(&worker->ids);
    wf_unexpected_cleanup(&worker->unexpected);
    wf_posted_cleanup(&worker->posted);
    wf_pool_cleanup(&worker->requests, destruct_request);
    if (worker->owner.identity.sleeps)
        wf_wakeup_cleanup(worker);
    wf_events_cleanup(&worker->owner.events);
    free(worker);
}
