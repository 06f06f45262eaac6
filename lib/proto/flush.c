#include "proto/flush.h"

#include "proto/group.h"
#include "proto/rma.h"
#include "proto/stream.h"

static bool is_settled(wf_ep_t *ep)
{
    return wf_list_is_empty(&ep->flushed) && wf_list_is_empty(&ep->control) &&
           (ep->failure_known || !wf_rma_is_unconfirmed(ep));
}

/* A peer that left when nothing was outstanding has had everything. */
static ucs_status_t settle(wf_ep_t *ep)
{
    return ep->lost_work ? ep->status : wf_rma_settle(ep);
}

void wf_flush_ep(wf_request_t *request, wf_ep_t *ep)
{
    atomic_thread_fence(memory_order_seq_cst); /* for stores into mapped memory */
    if (is_settled(ep)) {
        wf_request_complete(request, settle(ep));
        return;
    }
    wf_rma_sync(ep);
    request->flags |= WF_FLUSH;
    wf_transfer_bind(request, ep, true);
    wf_proto_ep(ep)->flush_count++;
    wf_ep_schedule(ep);
}

/* Replies hold a flush up only while there is a peer to take them. */
static bool may_complete_flushes(const wf_ep_t *ep)
{
    return ep->status == UCS_OK ? wf_list_is_empty(&ep->control)
                                : ep->status == UCS_ERR_CONNECTION_RESET;
}

bool wf_flush_progress(wf_ep_t *core, unsigned *count)
{
    wf_proto_ep_t *ep = wf_proto_ep(core);
    while (ep->flush_count && may_complete_flushes(core)) {
        wf_request_t *oldest = wf_list_first(&core->flushed, wf_request_t, transfer.bound);
        if (!(oldest->flags & WF_FLUSH))
            break;
        ep->flush_count--;
        wf_transfer_set_flushed(oldest, false);
        oldest->transfer.result = settle(core);
        wf_transfer_complete(oldest);
        ++*count;
    }
    return ep->flush_count;
}

void wf_flush_worker(wf_request_t *request)
{
    atomic_thread_fence(memory_order_seq_cst);
    wf_group_open(request);
    wf_list_for_each (ep, &request->worker->used_eps, wf_ep_t, used) {
        /* A rail's work is waited for, and its failure judged, through its parent. */
        if (ep->role != WF_EP_MAIN) {
            wf_list_detach(&ep->used);
            continue;
        }
        wf_request_t *part = wf_group_add(request);
        if (!part)
            break;
        if (is_settled(ep))
            wf_list_detach(&ep->used);
        wf_flush_ep(part, ep);
    }
    wf_group_close(request);
}

WF_HANDLER(wf_on_bye)
{
    wf_ep_t *ep = link->user;
    ep->peer_released = true;
    wf_ep_schedule(ep);
}

/*
 * The side that was called can end the link by itself, at the caller's BYE. On TCP its own would be
 * input at a peer that only sends, and cost that peer its output if it were killed.
 */
static bool owes_bye(const wf_ep_t *ep)
{
    return ep->link && !ep->contact &&
           !(ep->was_called && ep->lane->device->transport->id == WF_TL_TCP);
}

/* The link may serve the peer's endpoint too, so it stays until both users have closed. */
static void release(wf_ep_t *ep)
{
    if (owes_bye(ep))
        wf_ep_send_control(ep, WF_MSG_BYE, 0, NULL, 0);
    wf_ep_release(ep);
}

static void on_flushed_for_close(wf_request_t *flush)
{
    wf_request_t *request = flush->user_data;
    if (flush->flags & WF_REQUEST_ABANDONED)
        return;
    release(request->transfer.ep);
    wf_request_complete(request, flush->status);
}

/* Has the peer take the announced payloads, matched or not, so that none is lost or waits for ever.
 */
static void await_announced(wf_ep_t *ep)
{
    bool any = false;
    wf_list_for_each (send, &ep->unflushed, wf_request_t, transfer.bound) {
        if (send->flags & WF_SEND_ANNOUNCED) {
            wf_transfer_set_flushed(send, true);
            any = true;
        }
    }
    if (any)
        wf_ep_send_control(ep, WF_MSG_CLOSING, 0, NULL, 0);
}

static void on_canceled_for_close(wf_request_t *last)
{
    if (!(last->flags & WF_REQUEST_ABANDONED))
        wf_request_complete(last->user_data, UCS_OK);
}

/* Buffers go back to their owners only once the link, and so the peer's reach, is gone. */
static void cancel_all(wf_request_t *request, wf_ep_t *ep)
{
    wf_ep_fail(ep, UCS_ERR_CANCELED, NULL);
    if (ep->worker->stage != WF_STAGE_POLL)
        wf_ep_close_link(ep);
    wf_ep_release(ep);
    wf_request_t *last = wf_request_internal(ep->worker, on_canceled_for_close, request);
    if (last)
        wf_transfer_bind(last, ep, true);
    else
        wf_request_complete(request, UCS_ERR_NO_MEMORY);
}

static void flush_and_release(wf_request_t *request, wf_ep_t *ep)
{
    wf_request_t *flush = wf_request_internal(ep->worker, on_flushed_for_close, request);
    if (!flush) {
        release(ep);
        wf_request_complete(request, UCS_ERR_NO_MEMORY);
        return;
    }
    request->transfer.ep = ep;
    request->transfer.standing = WF_STANDS_BY_ENDPOINT;
    await_announced(ep);
    wf_flush_ep(flush, ep);
}

void wf_close_ep(wf_request_t *request, wf_ep_t *ep, bool force)
{
    ep->reports_errors = false;
    wf_proto_ep(ep)->closing = true;
    wf_stream_close(ep);
    if (!force) {
        flush_and_release(request, ep);
    } else if (wf_ep_has_requests(ep) || ep->contact) {
        cancel_all(request, ep);
    } else {
        release(ep);
        wf_request_complete(request, UCS_OK);
    }
}
