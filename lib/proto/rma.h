/*
 * Put, get and atomics, at the origin: by loads and stores where the memory is mapped here, by
 * RDMA where the link's device has a key, and by messages otherwise.
 */
#ifndef WF_PROTO_RMA_H
#define WF_PROTO_RMA_H

#include "core/key.h"
#include "proto/device_atomic.h"
#include "proto/fragment.h"

/* Each completes the request in time, or at once. The range is checked, and not empty. */
void wf_rma_put(wf_request_t *request, wf_ep_t *ep, uint64_t address, const wf_rkey_t *rkey);
void wf_rma_get(wf_request_t *request, wf_ep_t *ep, uint64_t address, const wf_rkey_t *rkey);
/* The request's data takes the old value, if it has any. */
void wf_rma_atomic(wf_request_t *request, wf_ep_t *ep, uint64_t address, const wf_rkey_t *rkey,
                   const wf_atomic_t *atomic);

void wf_rma_fence(wf_worker_t *worker);

/* Gives a flush that follows something to wait for, if writes have yet to be confirmed. */
void wf_rma_sync(wf_ep_t *ep);

/* After a flush: returns, once, the error of a write that the target has refused. */
ucs_status_t wf_rma_settle(wf_ep_t *ep);

WF_HANDLER(wf_on_synced);
WF_HANDLER(wf_on_refused);

static inline bool wf_rma_is_unconfirmed(wf_ep_t *ep)
{
    const wf_rma_state_t *rma = &wf_proto_ep(ep)->rma;
    return rma->last_write > rma->written || wf_ep_awaits_ticket(ep);
}

/* Messages from before a fence may be under way, and only messages would stay behind them. */
WF_INLINE bool wf_rma_must_follow(wf_ep_t *ep)
{
    return wf_proto_ep(ep)->rma.fenced > wf_proto_ep(ep)->rma.confirmed;
}

/* The remote memory in this process, if it may be used directly now. */
WF_INLINE void *wf_rma_direct(wf_ep_t *ep, uint64_t address, const wf_rkey_t *rkey)
{
    if (!rkey->local || wf_unlikely(wf_rma_must_follow(ep)) ||
        wf_unlikely(atomic_load_explicit(rkey->holder, memory_order_relaxed) != rkey->id))
        return NULL;
    return rkey->local + (address - rkey->address);
}

/* The same for an atomic operation, which the CPU must not do where a device does. */
WF_INLINE void *wf_rma_direct_word(wf_ep_t *ep, uint64_t address, const wf_rkey_t *rkey,
                                   size_t size)
{
    return wf_unlikely(wf_atomic_needs_device(rkey->atomic_lane, size))
               ? NULL
               : wf_rma_direct(ep, address, rkey);
}

WF_INLINE void wf_rma_note_message(wf_ep_t *ep, bool writes_unanswered)
{
    wf_rma_state_t *rma = &wf_proto_ep(ep)->rma;
    rma->issued++;
    if (writes_unanswered)
        rma->last_write = rma->issued;
    wf_list_enlist(&ep->worker->used_eps, &ep->used);
}

/* Sends a put as one message with no request, or returns UCS_ERR_NO_RESOURCE. */
WF_INLINE ucs_status_t wf_rma_put_short(wf_ep_t *ep, uint32_t urgency, const void *data,
                                        size_t length, uint64_t address, const wf_rkey_t *rkey)
{
    if (length + sizeof rkey->id >= ep->open_below || ep->lane->device->caps.max_write)
        return UCS_ERR_NO_RESOURCE;
    ucs_status_t status = wf_send_parts(ep->link, WF_MSG_PUT | urgency, address, &rkey->id,
                                        sizeof rkey->id, data, length);
    if (status >= UCS_OK) {
        wf_rma_note_message(ep, true);
        wf_tally_count(&ep->sent_short, length);
    }
    return status;
}

#endif
