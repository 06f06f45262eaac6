/* Ties the protocols to the core: who handles each message, and what each hook does. */
#include "proto/engine.h"

#include "proto/am.h"
#include "proto/budget.h"
#include "proto/flush.h"
#include "proto/gpu.h"
#include "proto/message.h"
#include "proto/recall.h"
#include "proto/receive.h"
#include "proto/rendezvous.h"
#include "proto/rma.h"
#include "proto/rma_target.h"
#include "proto/send.h"
#include "proto/share.h"
#include "proto/stream.h"
#include "proto/stripe.h"
#include "proto/tag.h"
#include "proto/withdraw.h"

#include <stdlib.h>

void wf_protocol_error(wf_ep_t *ep)
{
    wf_ep_fail(ep, UCS_ERR_IO_ERROR, "it sent a malformed message");
}

static WF_HANDLER(on_unknown)
{
    wf_protocol_error(link->user);
}

static void worker_init(wf_worker_t *worker)
{
    for (size_t kind = 0; kind < WF_OP_KINDS; kind++) {
        if (!worker->owner.upcalls.on_message[kind])
            worker->owner.upcalls.on_message[kind] = on_unknown;
    }
    wf_messages_init(worker);
    wf_budget_init(worker);
    wf_am_init(worker);
    wf_ledger_init(&wf_proto_worker(worker)->ledger);
    wf_list_init(&wf_proto_worker(worker)->ready_streams);
}

static void worker_cleanup(wf_worker_t *worker)
{
    free(wf_proto_worker(worker)->stage);
    wf_am_cleanup(worker);
    wf_messages_cleanup(worker);
    wf_plans_free(worker);
    wf_ledger_cleanup(&wf_proto_worker(worker)->ledger);
}

static unsigned worker_tick(wf_worker_t *worker, wf_time_t now)
{
    unsigned count = wf_expire_requests(worker);
    if (wf_unlikely(!wf_list_is_empty(&worker->stagers)))
        wf_stagers_tick(&worker->stagers, now);
    return count + wf_budget_tick(worker, now);
}

static bool worker_needs_tick(const wf_worker_t *worker)
{
    return wf_budget_has_waiters(worker) || wf_stagers_have_imports(&worker->stagers);
}

static void ep_init(wf_ep_t *core)
{
    wf_proto_ep_t *ep = wf_proto_ep(core);
    ep->credit = wf_budget_first_credit(core->worker);
    wf_list_init(&ep->announced);
    wf_list_init(&ep->rescuable);
    wf_list_init(&ep->copying);
    wf_stream_init(core);
}

static void ep_routed(wf_ep_t *ep, const wf_way_t *way)
{
    wf_plan_t *plan = wf_plan_for(ep->worker, way);
    if (!plan) {
        wf_ep_fail(ep, UCS_ERR_NO_MEMORY, "out of memory");
        return;
    }
    wf_proto_ep(ep)->plan = plan;
    if (ep->role == WF_EP_MAIN)
        wf_plan_show(plan);
    const wf_range_t *first = plan->tables[WF_CHOICE_ANY][WF_DATA_CONTIG].ranges;
    ep->short_below = first->protocol == WF_PROTO_SHORT ? first->last + 1 : 0;
}

static bool ep_progress(wf_ep_t *ep, unsigned *count)
{
    bool again = wf_receive_rescue(ep, count);
    if (wf_unlikely(!wf_list_is_empty(&wf_proto_ep(ep)->copying)))
        again |= wf_share_progress(ep, count);
    return wf_flush_progress(ep, count) || again;
}

static bool ep_is_needed(const wf_ep_t *core)
{
    const wf_proto_ep_t *ep = (const wf_proto_ep_t *)core;
    return !wf_list_is_empty(&ep->announced) || !wf_list_is_empty(&ep->stream.chunks);
}

static void ep_failed(wf_ep_t *ep)
{
    ep->lost_work |= wf_rma_is_unconfirmed(ep);
    wf_proto_ep(ep)->sink = NULL;
    wf_credit_forget_wish(ep);
    wf_messages_orphan(ep);
}

static void ep_cleanup(wf_ep_t *ep)
{
    ep_failed(ep);
    wf_stream_close(ep);
    wf_ledger_retire(&wf_proto_worker(ep->worker)->ledger, ep);
}

static void *find_room(wf_link_t *link, uint32_t op, uint64_t word, size_t *length)
{
    if (op % WF_OP_KINDS == WF_MSG_STREAM)
        return wf_stream_find_room(link->user, length);
    return wf_receive_find_room(link, op, word, length);
}

const wf_engine_t wf_engine = {
    .on_message =
        {
            [WF_MSG_TAG] = wf_on_tag,
            [WF_MSG_TAG_ENVELOPE] = wf_on_tag_envelope,
            [WF_MSG_MORE] = wf_on_more,
            [WF_MSG_DATA] = wf_on_data,
            [WF_MSG_SEND_IT] = wf_on_send_it,
            [WF_MSG_TAKEN] = wf_on_taken,
            [WF_MSG_WRITTEN] = wf_on_written,
            [WF_MSG_MATCHED] = wf_on_matched,
            [WF_MSG_CREDIT_WANTED] = wf_on_credit_wanted,
            [WF_MSG_CREDIT] = wf_on_credit,
            [WF_MSG_RESTRAIN] = wf_on_restrain,
            [WF_MSG_CLOSING] = wf_on_closing,
            [WF_MSG_BYE] = wf_on_bye,
            [WF_MSG_AM] = wf_on_am,
            [WF_MSG_AM_ENVELOPE] = wf_on_am_envelope,
            [WF_MSG_STREAM] = wf_on_stream,
            [WF_MSG_PUT] = wf_on_put,
            [WF_MSG_PUT_LONG] = wf_on_put_long,
            [WF_MSG_GET] = wf_on_get,
            [WF_MSG_ATOMIC] = wf_on_atomic,
            [WF_MSG_REFUSED] = wf_on_refused,
            [WF_MSG_SYNC] = wf_on_sync,
            [WF_MSG_SYNCED] = wf_on_synced,
            [WF_MSG_PART] = wf_on_part,
            [WF_MSG_SPOILED] = wf_on_spoiled,
            [WF_MSG_SHARED] = wf_on_shared,
            [WF_MSG_COPIED] = wf_on_copied,
            [WF_MSG_WHERE] = wf_on_where,
            [WF_MSG_RECALL] = wf_on_recall,
            [WF_MSG_RECALLED] = wf_on_recalled,
        },
    .find_room = find_room,
    .has_spare_room = wf_budget_has_spare_room,
    .on_spare_room = wf_credit_top_up,
    .worker_size = sizeof(wf_proto_worker_t),
    .ep_size = sizeof(wf_proto_ep_t),
    .worker_init = worker_init,
    .worker_cleanup = worker_cleanup,
    .worker_tick = worker_tick,
    .worker_needs_tick = worker_needs_tick,
    .ep_init = ep_init,
    .ep_routed = ep_routed,
    .ep_progress = ep_progress,
    .ep_is_needed = ep_is_needed,
    .ep_unlinking = wf_recall_settle,
    .ep_failed = ep_failed,
    .ep_cleanup = ep_cleanup,
};
