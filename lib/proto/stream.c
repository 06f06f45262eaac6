#include "proto/stream.h"

#include "core/connect.h"
#include "proto/fragment.h"
#include "proto/send.h"

#include <stdlib.h>

typedef struct chunk {
    wf_list_t node;
    size_t start, length;
    void *room_for_owner; /* see wf_stream_take() */
    char bytes[];
} chunk_t;

static wf_stream_state_t *stream_of(wf_ep_t *ep)
{
    return &wf_proto_ep(ep)->stream;
}

void wf_stream_init(wf_ep_t *ep)
{
    wf_list_init(&stream_of(ep)->chunks);
    wf_list_init(&stream_of(ep)->receives);
    wf_list_init(&stream_of(ep)->ready);
}

/* ---- sending ---- */

static bool send_step(wf_request_t *request)
{
    wf_ep_t *ep = request->transfer.ep;
    wf_data_t *data = &request->data;
    if (wf_proto_ep(ep)->credit <= 0 && !wf_credit_renew(ep))
        return false;
    int64_t credit = wf_proto_ep(ep)->credit;
    if (!(request->flags & WF_SEND_ASKED)) {
        wf_fragments_begin(request, WF_MSG_STREAM, 0);
        wf_count_sent(ep, request->transfer.protocol, data->length);
    }
    request->flags |= WF_SEND_ASKED;

    size_t start = data->offset;
    if (credit > 0)
        wf_fragments_send(request, start + (size_t)credit);
    if (data->offset != start)
        wf_credit_spend(ep, data->offset - start);
    if (wf_data_left(data) && wf_proto_ep(ep)->credit <= 0)
        wf_credit_ask(ep);
    return !wf_data_left(data);
}

void wf_stream_send(wf_request_t *request, wf_ep_t *ep)
{
    static const wf_phase_t SEND = {send_step, wf_send_finish};
    wf_transfer_bind(request, ep, true);
    wf_transfer_start(request, WF_QUEUE_STREAM, &SEND);
}

/* ---- receiving ---- */

static size_t fill(wf_request_t *request, const void *data, size_t length)
{
    length = wf_min(length, wf_data_left(&request->data));
    ucs_status_t status = wf_data_unpack(&request->data, data, length);
    if (status != UCS_OK)
        request->transfer.result = status;
    request->info.length = request->data.offset;
    return length;
}

static bool is_satisfied(const wf_request_t *request)
{
    size_t got = request->data.offset;
    return got == request->data.length || request->transfer.result != UCS_OK ||
           (got && got % request->transfer.end == 0);
}

static void free_chunk(wf_worker_t *worker, chunk_t *chunk)
{
    wf_budget_refund(worker, chunk->length);
    free(chunk);
}

static chunk_t *unlink_oldest(wf_stream_state_t *stream)
{
    chunk_t *chunk = WF_CONTAINER(wf_list_pop(&stream->chunks), chunk_t, node);
    if (wf_list_is_empty(&stream->chunks))
        wf_list_detach(&stream->ready);
    return chunk;
}

static void drop_chunks(wf_ep_t *ep)
{
    while (!wf_list_is_empty(&stream_of(ep)->chunks))
        free_chunk(ep->worker, unlink_oldest(stream_of(ep)));
}

/* For a satisfied receive. Bytes that a GPU has failed to take are gone, so the stream ends. */
static bool has_landed(wf_request_t *request, wf_ep_t *ep)
{
    if (!wf_data_is_on_gpu(&request->data))
        return true;
    request->transfer.result = wf_data_finish(&request->data, request->transfer.result);
    if (request->transfer.result == UCS_OK)
        return true;
    wf_ep_fail(ep, UCS_ERR_IO_ERROR, "a GPU failed in the middle of a stream");
    drop_chunks(ep);
    return false;
}

static void fill_from_chunks(wf_request_t *request, wf_ep_t *ep)
{
    wf_stream_state_t *stream = stream_of(ep);
    while (!wf_list_is_empty(&stream->chunks) && wf_data_left(&request->data)) {
        chunk_t *chunk = wf_list_first(&stream->chunks, chunk_t, node);
        chunk->start += fill(request, chunk->bytes + chunk->start, chunk->length - chunk->start);
        if (chunk->start == chunk->length)
            free_chunk(ep->worker, unlink_oldest(stream));
    }
}

void wf_stream_receive(wf_request_t *request, wf_ep_t *ep, size_t unit)
{
    wf_stream_state_t *stream = stream_of(ep);
    request->transfer.result = UCS_OK;
    request->transfer.end = wf_max(unit, 1);
    fill_from_chunks(request, ep);
    if (is_satisfied(request)) {
        has_landed(request, ep);
        wf_request_complete(request, request->transfer.result);
        return;
    }
    if (ep->status != UCS_OK) {
        wf_request_complete(request, ep->status);
        return;
    }
    wf_ep_connect(ep); /* only a link can tell of the peer's death */
    wf_transfer_bind(request, ep, false);
    request->transfer.standing = WF_STANDS_FOR_STREAM;
    wf_list_append(&stream->receives, &request->node);
    wf_credit_reconsider(ep);
}

static wf_request_t *oldest_receive(wf_ep_t *ep)
{
    wf_list_t *receives = &stream_of(ep)->receives;
    return wf_list_is_empty(receives) ? NULL : wf_list_first(receives, wf_request_t, node);
}

bool wf_stream_is_starved(wf_ep_t *ep)
{
    return oldest_receive(wf_ep_twin(ep));
}

void *wf_stream_find_room(wf_ep_t *ep, size_t *length)
{
    wf_request_t *request = oldest_receive(wf_ep_twin(ep));
    return request ? wf_data_span(&request->data, length) : NULL;
}

static void keep(wf_ep_t *ep, wf_ep_t *source, const void *data, size_t length)
{
    wf_stream_state_t *stream = stream_of(ep);
    chunk_t *chunk = malloc(sizeof *chunk + length);
    if (!chunk) {
        wf_ep_fail(ep, UCS_ERR_NO_MEMORY, "no memory for stream data that has no receive yet");
        wf_ep_fail(source, UCS_ERR_NO_MEMORY, NULL); /* or the stream would go on, with a gap */
        return;
    }
    *chunk = (chunk_t){.length = length};
    memcpy(chunk->bytes, data, length);
    wf_budget_charge(ep->worker, length);
    wf_list_append(&stream->chunks, &chunk->node);
    wf_stream_note_ready(ep);
}

void wf_stream_note_ready(wf_ep_t *ep)
{
    if (ep->held && !wf_list_is_empty(&stream_of(ep)->chunks))
        wf_list_enlist(&wf_proto_worker(ep->worker)->ready_streams, &stream_of(ep)->ready);
}

WF_HANDLER(wf_on_stream)
{
    wf_ep_t *ep = link->user;
    const char *bytes = data;
    wf_tally_count(&ep->received, length);
    if (wf_unlikely(!ep->claimed))
        ep = wf_ep_twin(ep);
    for (wf_request_t *request; length && (request = oldest_receive(ep));) {
        size_t taken = fill(request, bytes, length);
        bytes += taken;
        length -= taken;
        if (!is_satisfied(request))
            break;
        bool is_whole = has_landed(request, ep);
        wf_transfer_complete(request);
        if (!is_whole)
            break;
    }
    if (wf_unlikely(ep->status == UCS_ERR_IO_ERROR))
        wf_ep_fail(link->user, ep->status, NULL); /* or the stream would go on, with a gap */
    else if (length && !wf_proto_ep(ep)->closing && !wf_ep_is_forsaken(ep))
        keep(ep, link->user, bytes, length);
    wf_budget_restrain(link);
}

/* The chunk's address goes just before what is handed out: over bytes already read, if any. */
void *wf_stream_take(wf_ep_t *ep, size_t *length)
{
    if (wf_list_is_empty(&stream_of(ep)->chunks))
        return NULL;
    chunk_t *chunk = unlink_oldest(stream_of(ep));
    char *data = (char *)chunk + offsetof(chunk_t, bytes) + chunk->start;
    memcpy(data - sizeof(void *), (const void *)&chunk, sizeof(void *));
    *length = chunk->length - chunk->start;
    return data;
}

void wf_stream_release(wf_worker_t *worker, void *data)
{
    chunk_t *chunk;
    memcpy((void *)&chunk, (char *)data - sizeof(void *), sizeof(void *));
    free_chunk(worker, chunk);
}

wf_ep_t *wf_stream_next_ready(wf_worker_t *worker)
{
    wf_list_t *ready = &wf_proto_worker(worker)->ready_streams;
    if (wf_list_is_empty(ready))
        return NULL;
    wf_proto_ep_t *ep = wf_list_first(ready, wf_proto_ep_t, stream.ready);
    wf_list_detach(&ep->stream.ready);
    return &ep->core;
}

void wf_stream_close(wf_ep_t *ep)
{
    drop_chunks(ep);
    for (wf_request_t *request; (request = oldest_receive(ep));) {
        request->transfer.result = UCS_ERR_CANCELED;
        wf_transfer_complete(request);
    }
}
