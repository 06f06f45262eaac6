#include "proto/rma_target.h"

#include "proto/device_atomic.h"
#include "proto/fragment.h"
#include "proto/gpu.h"
#include "proto/receive.h"
#include "proto/send.h"
#include "proto/share.h"

enum {
    /* Up to this a get is answered with no request, and copied if the link has no room. */
    SMALL_GET = 256,
    /* A shorter answer is better copied, to share a write with the next. */
    FLEETING_MIN = 32 << 10,
};

static void refuse(wf_ep_t *ep, uint64_t id)
{
    wf_ep_send_control(ep, WF_MSG_REFUSED, id, NULL, 0);
}

static void refuse_for(wf_ep_t *ep, uint64_t id, ucs_status_t status)
{
    wf_ep_send_control(ep, wf_op_with(WF_MSG_REFUSED, status != UCS_ERR_INVALID_PARAM), id, NULL,
                       0);
}

/* For what resolve() has not found. */
static ucs_status_t open_on_gpu(wf_ep_t *ep, wf_data_t *data, uint64_t key, uint64_t address,
                                unsigned prot)
{
    const wf_mapping_t *mapping = wf_mapping_find(&ep->worker->context->mappings, key);
    if (!mapping || !wf_mapping_place(mapping) || !(mapping->prot & prot) ||
        !wf_range_holds((uintptr_t)mapping->address, mapping->length, address, data->length))
        return UCS_ERR_INVALID_PARAM;
    data->buffer = mapping->address + (address - (uintptr_t)mapping->address);
    return wf_gpu_place_mapped(ep->worker, data, mapping, prot == UCP_MEM_MAP_PROT_REMOTE_READ);
}

static WF_NOINLINE void put_on_gpu(wf_ep_t *ep, uint64_t key, uint64_t address, const void *from,
                                   size_t length)
{
    wf_data_t data;
    wf_data_open_contig(&data, NULL, length);
    ucs_status_t status = open_on_gpu(ep, &data, key, address, UCP_MEM_MAP_PROT_REMOTE_WRITE);
    if (wf_data_is_on_gpu(&data))
        status = wf_data_finish(&data, wf_data_unpack(&data, from, length));
    if (status != UCS_OK)
        refuse_for(ep, 0, status);
}

static void *resolve(wf_ep_t *ep, uint64_t key, uint64_t address, uint64_t length, unsigned prot)
{
    /* Another core that watches this memory must see the puts in the order of their messages. */
    atomic_thread_fence(memory_order_release);
    return wf_mapping_resolve(&ep->worker->context->mappings, key, address, length, prot);
}

WF_INLINE bool read_access(wf_ep_t *ep, wf_access_request_t *access, uint32_t op, const void *data,
                           size_t length)
{
    access->length = wf_op_detail(op);
    if (access->length)
        return wf_payload_as(ep, access, offsetof(wf_access_request_t, length), data, length);
    return wf_payload_as(ep, access, sizeof *access, data, length);
}

WF_HANDLER(wf_on_put)
{
    uint64_t key;
    if (!wf_payload_as(link->user, &key, sizeof key, data, length))
        return;
    length -= sizeof key;
    wf_tally_count(&((wf_ep_t *)link->user)->received, length);
    void *to = resolve(link->user, key, word, length, UCP_MEM_MAP_PROT_REMOTE_WRITE);
    if (to)
        wf_copy_watched(to, (const char *)data + sizeof key, length);
    else
        put_on_gpu(link->user, key, word, (const char *)data + sizeof key, length);
}

static void on_put_done(wf_request_t *request)
{
    if (request->status != UCS_OK && request->status != UCS_ERR_CANCELED)
        refuse_for(request->transfer.ep, 0, request->status);
}

/* A request on mapped memory, which is checked again before each piece: it may be unmapped. */
static wf_request_t *serve(wf_ep_t *ep, void *memory, const wf_access_request_t *access,
                           void (*on_complete)(wf_request_t *))
{
    wf_request_t *request = wf_request_internal(ep->worker, on_complete, NULL);
    if (!request) {
        wf_ep_fail(ep, UCS_ERR_NO_MEMORY, "out of memory");
        return NULL;
    }
    wf_data_open_contig(&request->data, memory, access->length);
    wf_transfer_bind(request, ep, false);
    request->flags |= WF_RMA_TARGET;
    request->transfer.remote_key = access->key;
    return request;
}

WF_HANDLER(wf_on_put_long)
{
    wf_ep_t *ep = link->user;
    wf_access_request_t access;
    if (!read_access(ep, &access, op, data, length))
        return;
    if (wf_proto_ep(ep)->sink || !access.length) {
        wf_protocol_error(ep);
        return;
    }
    wf_tally_count(&ep->received, access.length);
    void *to = resolve(ep, access.key, word, access.length, UCP_MEM_MAP_PROT_REMOTE_WRITE);
    wf_request_t *request = serve(ep, to, &access, on_put_done);
    if (!request)
        return;
    request->transfer.result =
        to ? UCS_OK
           : open_on_gpu(ep, &request->data, access.key, word, UCP_MEM_MAP_PROT_REMOTE_WRITE);
    wf_receive_following(request);
}

/* False if the link has no more room. */
static bool send_without_copy(wf_request_t *request)
{
    wf_link_t *link = request->transfer.ep->link;
    wf_data_t *data = &request->data;
    if (!link->ops->send_fleeting || data->kind != WF_DATA_CONTIG)
        return true;
    for (size_t length; (length = wf_data_left(data)) >= FLEETING_MIN; data->offset += length) {
        if (!wf_transfer_posted(request, link->ops->send_fleeting(
                                             link, WF_MSG_DATA | WF_OP_BULK, request->transfer.word,
                                             (char *)data->buffer + data->offset, &length)))
            return false;
    }
    return true;
}

static bool reply_step(wf_request_t *request)
{
    if (wf_request_memory_stands(request))
        return send_without_copy(request) && wf_fragments_step(request);
    refuse(request->transfer.ep, request->transfer.word);
    return true;
}

void wf_rma_reply(wf_request_t *request)
{
    static const wf_phase_t REPLY = {reply_step, wf_send_finish};
    wf_transfer_start(request, WF_QUEUE_BULK, &REPLY);
}

static WF_NOINLINE void get_from_gpu(wf_ep_t *ep, uint64_t address, wf_access_request_t access)
{
    wf_request_t *request = serve(ep, NULL, &access, NULL);
    if (!request)
        return;
    ucs_status_t status =
        open_on_gpu(ep, &request->data, access.key, address, UCP_MEM_MAP_PROT_REMOTE_READ);
    if (!wf_data_is_on_gpu(&request->data)) {
        refuse_for(ep, access.id, status);
        wf_transfer_complete(request);
        return;
    }
    wf_fragments_begin(request, WF_MSG_DATA, access.id);
    if (wf_gpu_choose(request, WF_CHOICE_RNDV, &(unsigned){0}) != WF_PROTO_RNDV_SHARED ||
        !wf_share_offer(request))
        wf_rma_reply(request);
}

WF_HANDLER(wf_on_get)
{
    wf_ep_t *ep = link->user;
    wf_access_request_t access;
    if (!read_access(ep, &access, op, data, length))
        return;
    wf_tally_count(&ep->received, 0);
    wf_count_sent(ep, WF_PROTO_RMA_MESSAGES, access.length);
    void *from = resolve(ep, access.key, word, access.length, UCP_MEM_MAP_PROT_REMOTE_READ);
    wf_request_t *request;
    if (!from) {
        get_from_gpu(ep, word, access);
    } else if (access.length <= SMALL_GET) {
        wf_ep_send_control(ep, WF_MSG_DATA, access.id, from, access.length);
    } else if ((request = serve(ep, from, &access, NULL))) {
        /* Not zero-copy: a link would go on reading after the memory was unmapped and reused. */
        request->transfer.protocol = WF_PROTO_EAGER_COPY;
        request->transfer.op = WF_MSG_DATA;
        request->transfer.word = access.id;
        wf_rma_reply(request);
    }
}

WF_HANDLER(wf_on_atomic)
{
    wf_ep_t *ep = link->user;
    wf_atomic_request_t request;
    if (!wf_payload_as(ep, &request, sizeof request, data, length))
        return;
    uint32_t detail = wf_op_detail(op);
    wf_atomic_t atomic = {detail % (1 << WF_ATOMIC_SIZE_SHIFT), detail >> WF_ATOMIC_SIZE_SHIFT,
                          request.operand, request.swap};
    if (atomic.op >= UCP_ATOMIC_OP_LAST || (atomic.size != 4 && atomic.size != 8) ||
        word % atomic.size) {
        wf_protocol_error(ep);
        return;
    }
    wf_tally_count(&ep->received, atomic.size);
    void *target = resolve(ep, request.key, word, atomic.size, UCP_MEM_MAP_PROT_REMOTE_WRITE);
    if (!target) {
        refuse(ep, request.id);
        return;
    }
    const wf_mapping_t *mapping = wf_mapping_find(&ep->worker->context->mappings, request.key);
    uint64_t value;
    if (!mapping || !wf_atomic_needs_device(mapping->atomic_lane, atomic.size)) {
        value = wf_atomic_apply(target, &atomic);
    } else if (wf_atomic_apply_by_device(mapping, target, &atomic, &value) != UCS_OK) {
        wf_ep_fail(ep, UCS_ERR_IO_ERROR, "the HCA failed to do an atomic operation for it");
        return;
    }
    char old[sizeof(uint64_t)];
    wf_word_store(old, value, atomic.size);
    if (request.id)
        wf_ep_send_control(ep, WF_MSG_DATA, request.id, old, atomic.size);
}

WF_HANDLER(wf_on_sync)
{
    wf_ep_send_control(link->user, WF_MSG_SYNCED, word, NULL, 0);
}
