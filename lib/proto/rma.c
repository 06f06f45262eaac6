#include "proto/rma.h"

#include "base/log.h"
#include "proto/receive.h"
#include "proto/send.h"
#include "proto/stripe.h"

static void bind_operation(wf_request_t *request, wf_ep_t *ep, uint64_t address,
                           const wf_rkey_t *rkey)
{
    wf_transfer_bind(request, ep, true);
    request->transfer.remote_address = address;
    request->transfer.remote_id = rkey->id;
}

static void note_read(wf_request_t *request)
{
    request->flags |= WF_RMA_READ;
    wf_proto_ep(request->transfer.ep)->rma.has_read = true;
}

/* With nothing outstanding, all that was issued has happened, reads too. */
static void note_if_idle(wf_ep_t *ep)
{
    wf_rma_state_t *rma = &wf_proto_ep(ep)->rma;
    if (wf_list_is_empty(&ep->flushed) && rma->last_write <= rma->written) {
        rma->confirmed = rma->issued;
        rma->has_read = false;
    }
}

/* ---- by RDMA ---- */

static bool choose_rdma(wf_request_t *request, const wf_rkey_t *rkey, unsigned access)
{
    wf_ep_t *ep = request->transfer.ep;
    if (!wf_ep_is_ready(ep) || !ep->lane->device->caps.max_write || wf_rma_must_follow(ep) ||
        !wf_request_suits_rdma(request) ||
        !wf_key_for_link(rkey, ep, &request->transfer.remote_key))
        return false;
    if (wf_data_is_on_gpu(&request->data))
        return wf_transfer_register(request, access);
    const wf_device_t *device = ep->lane->device;
    double length = (double)request->data.length;
    bool bounce =
        device->caps.max_bounce &&
        length * device->costs.copy < device->costs.region + length * device->costs.region_wire;
    if (bounce && (!(request->flags & WF_REQUEST_HAS_MAPPING) || length <= WF_CACHE_LINE))
        return true;
    return wf_transfer_register(request, access) || device->caps.max_bounce;
}

/* Parts would overtake what waits in the queue, and what stands on the link before a fence. */
static bool stripe(wf_request_t *request, const wf_rkey_t *rkey)
{
    wf_ep_t *ep = request->transfer.ep;
    wf_rma_state_t *rma = &wf_proto_ep(ep)->rma;
    if (wf_likely(!ep->rails && !rkey->place && !wf_data_is_on_gpu(&request->data)) ||
        !wf_ep_is_ready(ep) || !wf_data_is_flat(&request->data) || wf_rma_must_follow(ep) ||
        !wf_list_is_empty(&ep->queues[WF_QUEUE_ORDERED]))
        return false;
    rma->has_fence &= ep->link->done != ep->link->posted;
    return !rma->has_fence && wf_stripe_rma(request, rkey);
}

static bool write_step(wf_request_t *request)
{
    return wf_rdma_step(request, true);
}

static bool read_step(wf_request_t *request)
{
    return wf_rdma_step(request, false);
}

static void rdma_posted(wf_request_t *request)
{
    wf_transfer_t *transfer = &request->transfer;
    if (wf_data_left(&request->data))
        transfer->result = UCS_ERR_IO_ERROR;
    if (!transfer->region && !(request->flags & WF_RMA_READ)) {
        /* The link has copied the data, so only a flush has to wait. */
        transfer->ep->ticket = transfer->ticket;
        transfer->ticket = 0;
    }
    wf_transfer_await_link(request, wf_transfer_complete);
}

/* Whether the link ends at the device of the word's domain, which can do this operation itself. */
static bool choose_device(wf_ep_t *ep, const wf_rkey_t *rkey, const wf_atomic_t *atomic,
                          uint64_t *key)
{
    if (!wf_atomic_needs_device(rkey->atomic_lane, atomic->size) || !wf_atomic_is_native(atomic) ||
        !wf_ep_is_ready(ep) || !ep->lane->device->caps.has_atomics ||
        ep->peer_lane != rkey->atomic_lane)
        return false;
    /* It would overtake an operation that waits, as a message, for the target's progress. */
    note_if_idle(ep);
    return wf_proto_ep(ep)->rma.confirmed == wf_proto_ep(ep)->rma.issued &&
           wf_key_for_link(rkey, ep, key);
}

static bool device_atomic_step(wf_request_t *request)
{
    wf_transfer_t *transfer = &request->transfer;
    wf_link_t *link = transfer->ep->link;
    wf_word_op_t op = {transfer->op == UCP_ATOMIC_OP_CSWAP, transfer->operand, transfer->swap};
    return wf_transfer_posted(
        request, link->ops->atomic(link, &op, transfer->remote_address, transfer->remote_key,
                                   request->data.length ? request->data.buffer : NULL));
}

static void device_atomic_posted(wf_request_t *request)
{
    wf_transfer_await_link(request, wf_transfer_complete);
}

/* ---- by messages ---- */

static bool send_access(wf_request_t *request, uint32_t op, uint64_t id)
{
    wf_transfer_t *transfer = &request->transfer;
    wf_link_t *link = transfer->ep->link;
    wf_access_request_t access = {transfer->remote_id, id, request->data.length};
    size_t size = sizeof access;
    if (access.length <= WF_DETAIL_MAX) {
        op |= wf_op_with(0, (uint32_t)access.length);
        size = offsetof(wf_access_request_t, length);
    }
    return wf_transfer_posted(
        request, wf_send_parts(link, op, transfer->remote_address, NULL, 0, &access, size));
}

static bool put_step(wf_request_t *request)
{
    static const wf_phase_t REST = {wf_fragments_step, wf_send_finish};
    wf_transfer_t *transfer = &request->transfer;
    const wf_data_t *data = &request->data;
    if (data->length + sizeof transfer->remote_id <= transfer->ep->lane->device->caps.max_short)
        return wf_send_whole(request, WF_MSG_PUT, transfer->remote_address, &transfer->remote_id,
                             sizeof transfer->remote_id);

    if (!send_access(request, WF_MSG_PUT_LONG | WF_OP_MORE, 0))
        return false;
    transfer->phase = &REST;
    wf_fragments_begin(request, WF_MSG_MORE, 0);
    return wf_fragments_step(request);
}

static bool get_step(wf_request_t *request)
{
    uint64_t id = wf_receive_expect(request, request->data.length);
    return id && send_access(request, WF_MSG_GET, id);
}

static bool atomic_step(wf_request_t *request)
{
    wf_transfer_t *transfer = &request->transfer;
    wf_link_t *link = transfer->ep->link;
    wf_atomic_request_t atomic = {transfer->remote_id, transfer->operand, 0, transfer->swap};
    if (request->data.length && !(atomic.id = wf_receive_expect(request, request->data.length)))
        return false;
    return wf_transfer_posted(request, wf_send_parts(link, transfer->op, transfer->remote_address,
                                                     NULL, 0, &atomic, sizeof atomic));
}

/* Ends a request that the target does not answer. */
static void message_sent(wf_request_t *request)
{
    if (!(request->flags & WF_RECEIVE_ASKED))
        wf_send_finish(request);
}

/* ---- the operations ---- */

static void count_get(wf_ep_t *ep, wf_protocol_t protocol, size_t length)
{
    wf_count_sent(ep, protocol, 0);
    wf_count_received(ep, protocol, length);
}

void wf_rma_put(wf_request_t *request, wf_ep_t *ep, uint64_t address, const wf_rkey_t *rkey)
{
    static const wf_phase_t WRITE = {write_step, rdma_posted}, PUT = {put_step, message_sent};
    wf_data_t *data = &request->data;
    char *direct = wf_rma_direct(ep, address, rkey);
    if (direct) {
        while (wf_data_left(data) && wf_data_pack(data, direct + data->offset, SIZE_MAX))
            continue;
        wf_request_complete(request, wf_data_left(data) && !wf_data_is_on_gpu(data)
                                         ? UCS_ERR_INVALID_PARAM
                                         : UCS_OK);
        return;
    }
    bind_operation(request, ep, address, rkey);
    request->flags |= WF_RMA_WRITE;
    size_t length = data->length;
    if (stripe(request, rkey)) {
        wf_count_sent(ep, WF_PROTO_RMA_STRIPED, length);
        return;
    }
    bool rdma = choose_rdma(request, rkey, 0);
    wf_count_sent(ep, rdma ? WF_PROTO_RMA_DIRECT : WF_PROTO_RMA_MESSAGES, length);
    if (!rdma)
        wf_rma_note_message(ep, true);
    wf_transfer_start(request, WF_QUEUE_ORDERED, rdma ? &WRITE : &PUT);
}

void wf_rma_get(wf_request_t *request, wf_ep_t *ep, uint64_t address, const wf_rkey_t *rkey)
{
    static const wf_phase_t READ = {read_step, rdma_posted}, GET = {get_step, message_sent};
    const char *direct = wf_rma_direct(ep, address, rkey);
    if (direct) {
        ucs_status_t status = wf_data_unpack(&request->data, direct, request->data.length);
        atomic_thread_fence(memory_order_acquire); /* no later access passes a completed get */
        wf_request_complete(request, status);
        return;
    }
    bind_operation(request, ep, address, rkey);
    note_read(request);
    size_t length = request->data.length;
    if (stripe(request, rkey)) {
        count_get(ep, WF_PROTO_RMA_STRIPED, length);
        return;
    }
    bool rdma = choose_rdma(request, rkey, WF_ACCESS_LOCAL_WRITE);
    count_get(ep, rdma ? WF_PROTO_RMA_DIRECT : WF_PROTO_RMA_MESSAGES, length);
    if (!rdma)
        wf_rma_note_message(ep, false);
    wf_transfer_start(request, WF_QUEUE_ORDERED, rdma ? &READ : &GET);
}

void wf_rma_atomic(wf_request_t *request, wf_ep_t *ep, uint64_t address, const wf_rkey_t *rkey,
                   const wf_atomic_t *atomic)
{
    static const wf_phase_t ATOMIC = {atomic_step, message_sent},
                            BY_DEVICE = {device_atomic_step, device_atomic_posted};
    void *direct = wf_rma_direct_word(ep, address, rkey, atomic->size);
    if (direct) {
        uint64_t old = wf_atomic_apply(direct, atomic);
        if (request->data.length)
            wf_word_store(request->data.buffer, old, atomic->size);
        wf_request_complete(request, UCS_OK);
        return;
    }
    uint64_t key;
    bool by_device = choose_device(ep, rkey, atomic, &key);
    bind_operation(request, ep, address, rkey);
    wf_count_sent(ep, by_device ? WF_PROTO_RMA_DIRECT : WF_PROTO_RMA_MESSAGES, atomic->size);
    request->transfer.operand = atomic->operand;
    request->transfer.swap = atomic->swap;
    if (by_device) {
        request->transfer.op = atomic->op;
        request->transfer.remote_key = key;
        note_read(request);
        wf_transfer_start(request, WF_QUEUE_ORDERED, &BY_DEVICE);
        return;
    }
    request->transfer.op =
        wf_op_with(WF_MSG_ATOMIC, atomic->size << WF_ATOMIC_SIZE_SHIFT | atomic->op);
    wf_rma_note_message(ep, !request->data.length);
    wf_transfer_start(request, WF_QUEUE_ORDERED, &ATOMIC);
}

WF_HANDLER(wf_on_refused)
{
    wf_ep_t *ep = link->user;
    wf_request_t *request = word ? wf_transfer_find(ep, word) : NULL;
    wf_error("peer %s refused an access: %s", ep->peer_name,
             wf_op_detail(op) ? "its GPU failed to copy the data"
                              : "its key is for memory that is no longer mapped there");
    ucs_status_t status = wf_op_detail(op) ? UCS_ERR_IO_ERROR : UCS_ERR_INVALID_PARAM;
    if (!word) {
        wf_proto_ep(ep)->rma.refusal = (int8_t)status;
    } else if (request && (request->flags & WF_RECEIVE_ASKED)) {
        request->transfer.result = status;
        wf_transfer_complete(request);
    }
}

/* ---- flush and fence ---- */

static bool sync_step(wf_request_t *sync)
{
    wf_link_t *link = sync->transfer.ep->link;
    if (!(sync->flags & WF_RMA_SYNC))
        return true;
    uint64_t id = wf_transfer_id(sync);
    return id && wf_send_parts(link, WF_MSG_SYNC | WF_OP_NOW, id, NULL, 0, NULL, 0) >= UCS_OK;
}

static void await_rdma(wf_request_t *sync)
{
    if (sync->flags & WF_RMA_SYNC)
        return;
    sync->transfer.ticket = sync->transfer.ep->ticket;
    wf_transfer_await_link(sync, wf_transfer_complete);
}

static wf_request_t *bind_helper(wf_ep_t *ep)
{
    wf_request_t *request = wf_request_internal(ep->worker, NULL, NULL);
    if (request)
        wf_transfer_bind(request, ep, true);
    else
        wf_ep_fail(ep, UCS_ERR_NO_MEMORY, "out of memory");
    return request;
}

void wf_rma_sync(wf_ep_t *ep)
{
    static const wf_phase_t SYNC = {sync_step, await_rdma};
    wf_rma_state_t *rma = &wf_proto_ep(ep)->rma;
    bool writes_queued = !wf_list_is_empty(&ep->queues[WF_QUEUE_ORDERED]) && ep->link &&
                         ep->lane->device->caps.max_write;
    wf_request_t *sync = wf_rma_is_unconfirmed(ep) || writes_queued ? bind_helper(ep) : NULL;
    if (!sync)
        return;
    if (rma->last_write > rma->synced)
        sync->flags |= WF_RMA_SYNC;
    sync->transfer.word = rma->synced = rma->issued;
    wf_transfer_start(sync, WF_QUEUE_ORDERED, &SYNC);
}

WF_HANDLER(wf_on_synced)
{
    wf_request_t *sync = wf_transfer_find(link->user, word);
    if (!sync || !(sync->flags & WF_RMA_SYNC) || !wf_list_is_empty(&sync->node)) {
        wf_protocol_error(link->user);
        return;
    }
    sync->flags &= ~(uint32_t)WF_RMA_SYNC;
    wf_proto_ep(link->user)->rma.written = sync->transfer.word;
    await_rdma(sync);
}

ucs_status_t wf_rma_settle(wf_ep_t *ep)
{
    wf_rma_state_t *rma = &wf_proto_ep(ep)->rma;
    ucs_status_t status = (ucs_status_t)rma->refusal;
    rma->refusal = UCS_OK;
    note_if_idle(ep);
    return status;
}

/* A get is served piece by piece, so a later put could overtake it. This holds the queue. */
static bool barrier_step(wf_request_t *barrier)
{
    wf_list_for_each (request, &barrier->transfer.ep->flushed, wf_request_t, transfer.bound) {
        if (request == barrier)
            break;
        if (request->flags & WF_RMA_READ)
            return false;
    }
    return true;
}

void wf_rma_fence(wf_worker_t *worker)
{
    static const wf_phase_t BARRIER = {barrier_step, wf_transfer_complete};
    atomic_thread_fence(memory_order_seq_cst);
    wf_list_for_each (ep, &worker->used_eps, wf_ep_t, used) {
        wf_rma_state_t *rma = &wf_proto_ep(ep)->rma;
        note_if_idle(ep);
        rma->fenced = rma->issued;
        rma->has_fence = true;
        wf_request_t *barrier = rma->has_read ? bind_helper(ep) : NULL;
        rma->has_read = false;
        if (barrier)
            wf_transfer_start(barrier, WF_QUEUE_ORDERED, &BARRIER);
    }
}
