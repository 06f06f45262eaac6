/* The completions of a link's work requests. */
#include "transport/ib/rc.h"

void wf_rc_update_room(wf_rc_link_t *link)
{
    /* One entry is kept for the closing marker. */
    link->limit = link->ib.state == WF_IB_OPEN ? link->completed + link->depth - 1 : 0;
}

/* A message that was only staged is done as soon as the HCA has it. */
void wf_rc_update_tickets(wf_rc_link_t *link)
{
    wf_link_t *base = &link->ib.base;
    uint64_t over = link->completed >= link->awaited ? link->sent - link->staged : link->completed;
    base->done = wf_max(base->done, wf_min(over, base->posted));
}

void wf_rc_settle(wf_rc_link_t *link, uint64_t number, bool succeeded)
{
    wf_rc_iface_t *iface = wf_rc_iface_of(link);
    bool was_sending = wf_rc_is_sending(link);
    link->completed = number;
    iface->sending -= was_sending && !wf_rc_is_sending(link);
    wf_rc_update_room(link);

    wf_list_for_each (buffer, &link->buffers, wf_ib_buffer_t, node) {
        if (buffer->request > number)
            break;
        if (buffer->destination && succeeded)
            memcpy(buffer->destination, wf_ib_bytes(buffer), buffer->length);
        wf_list_remove(&buffer->node);
        wf_ib_pool_give(&iface->pool, buffer);
        link->buffer_count--;
    }
}

static void complete(wf_rc_link_t *link, const struct ibv_wc *completion)
{
    bool succeeded = completion->status == IBV_WC_SUCCESS;
    wf_rc_settle(link, completion->wr_id, succeeded);
    if (wf_unlikely(!succeeded)) {
        wf_rc_link_fail(link, completion->status);
    } else if (wf_unlikely(link->ib.state == WF_IB_FLUSHING) && link->completed == link->sent) {
        WF_IB_GUARD(wf_ib_iface_of(&link->ib));
        wf_ib_handshake_take_leave(&link->ib, false);
        wf_ib_link_retire(&link->ib, true);
    } else {
        wf_rc_update_tickets(link);
        if (wf_unlikely(wf_rc_owed(link) >= wf_rc_iface_of(link)->most_owed))
            wf_rc_send_credits(link);
    }
}

void wf_rc_poll_sends(wf_rc_iface_t *iface)
{
    if (wf_unlikely(iface->batch.link)) {
        wf_rc_post_batch(iface);
        iface->ib.unreported++;
    }
    struct ibv_wc completions[WF_IB_BATCH];
    int count;
    do {
        count = ibv_poll_cq(iface->send_cq, WF_IB_BATCH, completions);
        for (int i = 0; i < count; i++) {
            wf_rc_link_t *link = wf_rc_find_link(iface, completions[i].qp_num);
            if (wf_likely(link))
                complete(link, &completions[i]);
            iface->ib.unreported++;
        }
    } while (count == WF_IB_BATCH);
}
