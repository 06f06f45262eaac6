#include "proto/share.h"

#include "core/gpus.h"
#include "proto/receive.h"
#include "proto/rendezvous.h"
#include "proto/rma_target.h"
#include "proto/send.h"

#include <unistd.h>

typedef struct {
    uint64_t id; /* the holder's */
    wf_shared_t shared;
} offer_t;

/* A process id alone comes twice among containers. Only whether two tokens are equal matters. */
static uint64_t process_token(void)
{
    static _Atomic uint64_t random;
    uint64_t drawn = 0;
    if (!random && !getentropy(&drawn, sizeof drawn))
        atomic_compare_exchange_strong(&random, &(uint64_t){0}, drawn);
    return random + (uint64_t)getpid();
}

/* ---- the holder ---- */

bool wf_share_offer(wf_request_t *request)
{
    const wf_staged_t *staged = request->data.staged;
    const wf_location_t *location = &staged->location;
    offer_t offer = {.id = wf_transfer_id(request),
                     .shared = {.process = process_token(),
                                .id = location->id,
                                .start = location->start,
                                .size = location->size,
                                .address = (uintptr_t)request->data.buffer}};
    if (!offer.id || !wf_stager_lives(staged->stager))
        return false;
    if (location->can_share && request->transfer.ep->lane->device->transport->id != WF_TL_SELF)
        offer.shared.has_handle =
            wf_gpu->share(staged->stager->session, location, offer.shared.handle);
    request->flags |= WF_SEND_SHARED;
    wf_ep_send_control(request->transfer.ep, WF_MSG_SHARED, request->transfer.word, &offer,
                       sizeof offer);
    return true;
}

WF_HANDLER(wf_on_copied)
{
    wf_ep_t *ep = link->user;
    wf_request_t *request = wf_transfer_find(ep, word);
    if (!request || !(request->flags & WF_SEND_SHARED)) {
        wf_protocol_error(ep);
        return;
    }
    request->flags &= ~(uint32_t)WF_SEND_SHARED;
    if (wf_op_detail(op) && wf_request_memory_stands(request)) {
        wf_ep_send_control(ep, wf_op_with(WF_MSG_SHARED, true), request->transfer.word, NULL, 0);
        wf_send_finish(request);
    } else if (request->flags & WF_RMA_TARGET) {
        wf_rma_reply(request);
    } else {
        wf_rendezvous_stream(request);
    }
}

/* ---- the taker ---- */

/* The driver's word, not the peer's, makes the address one of our own GPU buffers. */
static bool find_own(const wf_shared_t *shared, const wf_data_t *data, wf_location_t *source)
{
    wf_gpu->locate(wf_pointer(shared->address), source);
    if (!wf_location_is_gpu(source) || source->id != shared->id ||
        (source->context &&
         !wf_range_holds(source->start, source->size, shared->address, data->length)))
        return false;
    /* Pools and virtual memory are closed to other GPUs until the program opens them. */
    const wf_location_t *target = data->kind == WF_DATA_GPU ? &data->staged->location : source;
    return target->gpu == source->gpu || (target->context && source->context);
}

/* A copy into any other host memory would return only when it is done, or be refused. */
static bool is_pinned(const wf_data_t *data)
{
    wf_location_t location;
    wf_gpu->locate(data->buffer, &location);
    return wf_range_holds(location.start, location.size, (uintptr_t)data->buffer, data->length);
}

static bool may_copy(const wf_request_t *request)
{
    const wf_context_t *context = request->worker->context;
    const unsigned needed = WF_TL_CUDA_COPY | WF_TL_CUDA_IPC;
    return context->gpu && !context->gpu->lack &&
           (context->settings.transports & needed) == needed && request->transfer.ep->same_host &&
           (request->data.kind == WF_DATA_GPU ||
            (request->data.kind == WF_DATA_CONTIG && is_pinned(&request->data)));
}

static bool may_use(wf_worker_t *worker, int gpu)
{
    const wf_gpu_view_t *view = wf_gpu_view(worker, gpu);
    return view && !wf_gpu_filter(&worker->context->settings, view->index);
}

static bool start_copy(wf_request_t *request, const wf_shared_t *shared)
{
    wf_data_t *data = &request->data;
    bool is_own = shared->process == process_token();
    wf_location_t where;
    if (is_own ? !find_own(shared, data, &where)
               : !shared->has_handle ||
                     !wf_range_holds(shared->start, shared->size, shared->address, data->length))
        return false;

    wf_stager_t *stager = NULL;
    if (data->kind == WF_DATA_GPU)
        stager = data->staged->stager;
    else if ((is_own || wf_gpu->find_context(&where)) && may_use(request->worker, where.gpu))
        wf_stager_for(&request->worker->stagers, &where, &stager);
    if (!stager || !wf_stager_lives(stager))
        return false;
    wf_import_t *import = is_own ? NULL : wf_imports_use(&stager->imports, shared);
    if (!is_own && !import)
        return false;

    /* Host memory is staged too, so that its request cannot end while the GPU writes to it. */
    where.type = UCS_MEMORY_TYPE_HOST;
    if (data->kind != WF_DATA_GPU && wf_staged_open(data, stager, &where, false) != UCS_OK) {
        if (import)
            import->users--;
        return false;
    }
    wf_staged_copy_from(data,
                        import ? import->local + (shared->address - shared->start)
                               : wf_pointer(shared->address),
                        import);
    return true;
}

static void take_offer(wf_request_t *request, const offer_t *offer)
{
    wf_ep_t *ep = request->transfer.ep;
    if (!may_copy(request) || !start_copy(request, &offer->shared)) {
        wf_ep_send_control(ep, WF_MSG_COPIED, offer->id, NULL, 0);
        return;
    }
    request->flags = (request->flags & ~(uint32_t)WF_RECEIVE_ASKED) | WF_RECEIVE_COPIES;
    request->transfer.remote_id = offer->id;
    wf_list_append(&wf_proto_ep(ep)->copying, &request->node);
    wf_ep_schedule(ep);
}

WF_HANDLER(wf_on_shared)
{
    const uint32_t state = WF_RECEIVE_ASKED | WF_RECEIVE_COPIES | WF_PART;
    wf_ep_t *ep = link->user;
    wf_request_t *request = wf_transfer_find(ep, word);
    bool confirms = wf_op_detail(op);
    offer_t offer;
    if (!request || !wf_list_is_empty(&request->node) || request->transfer.moved ||
        (request->flags & state) != (WF_RECEIVE_ASKED | (confirms ? WF_RECEIVE_COPIES : 0)))
        wf_protocol_error(ep);
    else if (confirms)
        wf_transfer_complete(request);
    else if (wf_payload_as(ep, &offer, sizeof offer, data, length))
        take_offer(request, &offer);
}

/* A copy that has failed leaves its status in the data, and so fails only the taker's request. */
bool wf_share_progress(wf_ep_t *ep, unsigned *count)
{
    wf_list_t *copying = &wf_proto_ep(ep)->copying;
    for (wf_list_t *node = copying->prev;
         node != copying && wf_staged_mark_copy(&WF_CONTAINER(node, wf_request_t, node)->data);)
        node = node->prev;
    for (; !wf_list_is_empty(copying); ++*count) {
        wf_request_t *request = wf_list_first(copying, wf_request_t, node);
        if (wf_staged_test_copy(&request->data, false) == UCS_INPROGRESS) {
            wf_worker_stir(ep->worker); /* no descriptor tells of a copy's end */
            return true;
        }
        wf_list_detach(&request->node);
        request->flags |= WF_RECEIVE_ASKED;
        wf_ep_send_control(ep, wf_op_with(WF_MSG_COPIED, true), request->transfer.remote_id, NULL,
                           0);
    }
    return false;
}
