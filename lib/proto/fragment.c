#include "proto/fragment.h"

#include "memory/staged.h"

#include <stdlib.h>

enum {
    STAGE = 32 << 10
}; /* stays in the nearest cache */

ucs_status_t wf_send_joined(wf_link_t *link, uint32_t op, uint64_t word, const void *head,
                            size_t head_length, const void *data, size_t length)
{
    size_t total = head_length + length;
    /* A reservation starts on a cache line of its own, which a short message is better without. */
    char joined[2 * WF_CACHE_LINE];
    if (total <= sizeof joined &&
        wf_link_send_lines(link, op, word, head, head_length, data, length))
        return UCS_OK;
    char *to = total <= sizeof joined ? joined : link->ops->reserve(link, op, &(size_t){total});
    if (!to)
        return UCS_ERR_NO_RESOURCE;
    wf_copy(to, head, head_length);
    wf_copy(to + head_length, data, length);
    return to == joined ? link->ops->send(link, op, word, joined, total)
                        : link->ops->commit(link, op, word, total);
}

/* Returns the bytes packed. A pack function that gives none would hang the send. */
static size_t pack(wf_request_t *request, void *to, size_t length)
{
    size_t packed = wf_data_pack(&request->data, to, length);
    if (!packed && !wf_data_is_on_gpu(&request->data))
        wf_ep_fail(request->transfer.ep, UCS_ERR_INVALID_PARAM,
                   "a generic datatype packed fewer bytes than its packed_size()");
    return packed;
}

/*
 * After a pack that gave nothing. True if that was a GPU's failure, and the request has no more to
 * send: it will end with that status. A peer that waits for the rest is told.
 */
static bool give_up(wf_request_t *request, bool peer_waits)
{
    wf_transfer_t *transfer = &request->transfer;
    wf_link_t *link = transfer->ep->link;
    if (!wf_data_is_on_gpu(&request->data))
        return false;
    if (peer_waits && transfer->op == WF_MSG_STREAM) {
        wf_ep_fail(transfer->ep, UCS_ERR_IO_ERROR, "a GPU failed in the middle of a stream");
        return false;
    }
    uint32_t op = wf_op_with(WF_MSG_SPOILED, transfer->op == WF_MSG_MORE);
    if (peer_waits &&
        !wf_transfer_posted(request, link->ops->send(link, op, transfer->word, NULL, 0)))
        return false;
    request->data.offset = request->data.length;
    return true;
}

bool wf_send_whole(wf_request_t *request, uint32_t op, uint64_t word, const void *head,
                   size_t head_length)
{
    wf_link_t *link = request->transfer.ep->link;
    wf_data_t *data = &request->data;
    if (data->kind == WF_DATA_CONTIG)
        return wf_transfer_posted(
            request, wf_send_parts(link, op, word, head, head_length, data->buffer, data->length));

    size_t total = head_length + data->length;
    char *to = link->ops->reserve(link, op, &(size_t){total});
    if (!to)
        return false;
    wf_copy(to, head, head_length);
    while (wf_data_left(data)) {
        if (!pack(request, to + head_length + data->offset, wf_data_left(data)))
            return give_up(request, false);
    }
    return wf_transfer_posted(request, link->ops->commit(link, op, word, total));
}

static bool is_zcopy(const wf_request_t *request)
{
    return request->transfer.protocol == WF_PROTO_EAGER_ZCOPY ||
           request->transfer.protocol == WF_PROTO_RNDV_ZCOPY;
}

void wf_fragments_prepare(wf_request_t *request)
{
    if (is_zcopy(request) &&
        (wf_data_is_on_gpu(&request->data) || !wf_transfer_register(request, 0)))
        request->transfer.protocol = WF_PROTO_EAGER_COPY;
}

void wf_fragments_begin(wf_request_t *request, wf_message_kind_t kind, uint64_t word)
{
    wf_transfer_t *transfer = &request->transfer;
    transfer->op = kind;
    transfer->word = word;
    transfer->protocol =
        wf_data_is_on_gpu(&request->data)
            ? WF_PROTO_EAGER_COPY
            : (uint8_t)wf_plan_choose(wf_proto_ep(transfer->ep)->plan, WF_CHOICE_EAGER,
                                      request->data.kind, request->data.length);
    wf_fragments_prepare(request);
}

static uint32_t piece_op(const wf_request_t *request)
{
    return request->transfer.op | WF_OP_BULK;
}

/* As pack(), into the link's buffer. */
static size_t pack_piece(wf_request_t *request, void *to, size_t length)
{
    wf_link_t *link = request->transfer.ep->link;
    if (!link->ops->fill || length < WF_COPY_LINES_MIN)
        return pack(request, to, length);

    char **stage = &wf_proto_worker(request->worker)->stage;
    struct iovec piece = {.iov_len = length};
    if (wf_data_span(&request->data, &piece.iov_len) && 2 * piece.iov_len >= length)
        wf_data_gather(&request->data, &piece, 1, length);
    else if (link->cold_buffers && (*stage || (*stage = aligned_alloc(WF_CACHE_LINE, STAGE))))
        piece = (struct iovec){*stage, pack(request, *stage, wf_min(length, STAGE))};
    else
        return pack(request, to, length);
    link->ops->fill(link, piece.iov_base, piece.iov_len);
    return piece.iov_len;
}

static bool send_copy(wf_request_t *request, size_t piece)
{
    wf_link_t *link = request->transfer.ep->link;
    size_t length = wf_min(piece, wf_data_left(&request->data));
    if (wf_data_is_on_gpu(&request->data) && !wf_staged_is_at_hand(&request->data)) {
        wf_worker_stir(request->worker); /* no descriptor tells of a copy's end */
        return false;
    }
    void *to = link->ops->reserve(link, piece_op(request), &length);
    if (!to)
        return false;
    if (!(length = pack_piece(request, to, length)))
        return give_up(request, request->transfer.op != WF_MSG_STREAM || request->data.offset);
    return wf_transfer_posted(
        request, link->ops->commit(link, piece_op(request), request->transfer.word, length));
}

static bool send_zcopy(wf_request_t *request)
{
    wf_transfer_t *transfer = &request->transfer;
    wf_link_t *link = transfer->ep->link;
    const wf_caps_t *caps = &link->iface->device->caps;
    struct iovec iov[WF_IOV_MAX];
    wf_data_t rest = request->data;
    size_t count = wf_data_gather(&rest, iov, caps->max_iov, caps->max_zcopy);
    if (!wf_transfer_posted(request, link->ops->send_zcopy(link, piece_op(request), transfer->word,
                                                           iov, count, transfer->region)))
        return false;
    request->data = rest;
    return true;
}

/* An IOV of tiny entries is quicker packed than listed. */
static bool next_is_worth_zcopy(wf_request_t *request)
{
    size_t span = 512;
    return request->data.kind == WF_DATA_CONTIG ||
           (wf_data_span(&request->data, &span) && span == 512);
}

bool wf_fragments_send(wf_request_t *request, size_t until)
{
    /* In a burst the receiver has the last message to copy, so small pieces would gain nothing. */
    wf_ep_t *ep = request->transfer.ep;
    bool in_burst = wf_proto_ep(ep)->fragmented_in == ep->worker->rounds;
    size_t piece = wf_piece_size(ep->lane->device, in_burst ? SIZE_MAX : request->data.length);
    wf_proto_ep(ep)->fragmented_in = ep->worker->rounds;
    while (request->data.offset < wf_min(until, request->data.length)) {
        bool zcopy = is_zcopy(request) && next_is_worth_zcopy(request);
        if (!(zcopy ? send_zcopy(request) : send_copy(request, piece)))
            return false;
    }
    return true;
}

bool wf_fragments_step(wf_request_t *request)
{
    return wf_fragments_send(request, SIZE_MAX);
}

bool wf_rdma_step(wf_request_t *request, bool write)
{
    wf_transfer_t *transfer = &request->transfer;
    wf_link_t *link = transfer->ep->link;
    const wf_caps_t *caps = &link->iface->device->caps;
    wf_data_t *data = &request->data;
    size_t most = write ? caps->max_write : caps->max_read;
    if (caps->needs_region && !transfer->region)
        most = caps->max_bounce;
    while (wf_data_left(data)) {
        size_t length = wf_min(wf_data_left(data), most);
        if (wf_data_is_on_gpu(data) && wf_data_left(data) - length - 1 < WF_GPU_DIRECT_MIN)
            length -= WF_GPU_DIRECT_MIN;
        char *local = (char *)data->buffer + data->offset;
        uint64_t remote = transfer->remote_address + data->offset;
        ucs_status_t status = write ? link->ops->write(link, local, length, transfer->region,
                                                       remote, transfer->remote_key)
                                    : link->ops->read(link, local, length, transfer->region, remote,
                                                      transfer->remote_key);
        if (!wf_transfer_posted(request, status))
            return status != UCS_ERR_NO_RESOURCE; /* the caller sees that data is left */
        data->offset += length;
    }
    return true;
}
