#include "proto/send.h"

#include "core/rail.h"
#include "proto/budget.h"
#include "proto/fragment.h"
#include "proto/gpu.h"
#include "proto/recall.h"
#include "proto/rendezvous.h"

static bool awaits_answer(const wf_request_t *request)
{
    return (request->flags & WF_SEND_UNMATCHED) || request->transfer.recall == WF_RECALL_ASKED;
}

static void complete(wf_request_t *request)
{
    if (wf_unlikely(request->transfer.recall == WF_RECALL_WON))
        request->transfer.result = (ucs_status_t)request->transfer.recalled_as;
    wf_transfer_complete(request);
}

static void payload_done(wf_request_t *request)
{
    if (awaits_answer(request)) {
        request->flags |= WF_SEND_DONE;
        wf_transfer_set_flushed(request, false);
    } else {
        complete(request);
    }
}

void wf_send_answered(wf_request_t *request)
{
    if ((request->flags & WF_SEND_DONE) && !awaits_answer(request))
        complete(request);
}

void wf_send_finish(wf_request_t *request)
{
    request->flags &= ~(uint32_t)(WF_SEND_ANNOUNCED | WF_SEND_SHARED);
    wf_transfer_await_link(request, payload_done);
}

WF_HANDLER(wf_on_matched)
{
    wf_request_t *request = wf_transfer_find(link->user, word);
    if (!request || !(request->flags & WF_SEND_UNMATCHED))
        return;
    request->flags &= ~(uint32_t)WF_SEND_UNMATCHED;
    request->transfer.recall = WF_RECALL_NONE;
    wf_send_answered(request);
}

void wf_send_await(wf_request_t *request, wf_ep_t *ep)
{
    wf_transfer_bind(request, ep, true);
    wf_transfer_posted(request, UCS_INPROGRESS);
    wf_transfer_await_link(request, wf_transfer_complete);
}

static bool is_tagged(const wf_request_t *request)
{
    return request->transfer.op == WF_MSG_TAG;
}

static bool fits_one_message(const wf_request_t *request, size_t head_length)
{
    return head_length + request->data.length <= request->transfer.ep->lane->device->caps.max_short;
}

/* Why a tagged message that the plan would send eagerly has to wait at the sender, as flags. */
static uint32_t reason_to_announce(const wf_request_t *request)
{
    wf_ep_t *ep = request->transfer.ep;
    if (wf_proto_ep(ep)->credit <= 0)
        return WF_ENVELOPE_BUFFERABLE | WF_ENVELOPE_HELD;
    /* Half a message in the ring would need this process again; an announced one does not. */
    if (!fits_one_message(request, 0) && ep->link->ops->has_room &&
        !ep->link->ops->has_room(ep->link, request->data.length))
        return WF_ENVELOPE_BUFFERABLE;
    return 0;
}

WF_INLINE wf_protocol_t look_up(const wf_request_t *request, wf_choice_t choice)
{
    const wf_data_t *data = &request->data;
    if (wf_data_is_on_gpu(data))
        return wf_gpu_choose(request, choice, &(unsigned){0});
    return wf_plan_choose(wf_proto_ep(request->transfer.ep)->plan, choice, data->kind,
                          data->length);
}

/* Sets transfer.protocol, and returns the envelope's flags. */
static uint32_t choose(wf_request_t *request)
{
    const wf_proto_ep_t *ep = wf_proto_ep(request->transfer.ep);
    const wf_data_t *data = &request->data;
    wf_choice_t choice = request->flags & WF_SEND_EAGER_ONLY  ? WF_CHOICE_EAGER
                         : request->flags & WF_SEND_RNDV_ONLY ? WF_CHOICE_RNDV
                                                              : WF_CHOICE_ANY;
    wf_protocol_t protocol = look_up(request, choice);
    uint32_t flags = 0;
    if (is_tagged(request) && wf_protocol_is_eager(protocol)) {
        flags = reason_to_announce(request);
        if (flags)
            protocol = look_up(request, WF_CHOICE_RNDV);
    } else if (!wf_protocol_is_eager(protocol) &&
               (ep->closing || (is_tagged(request) && !(request->flags & WF_SEND_UNMATCHED) &&
                                data->length && data->length <= ep->plan->bufferable_max))) {
        flags = WF_ENVELOPE_BUFFERABLE;
    }
    request->transfer.protocol = (uint8_t)protocol;
    return flags;
}

/* What goes with an envelope, in the same message or right behind it. */
typedef enum {
    ALONE,
    PAYLOAD_INSIDE,
    PAYLOAD_FOLLOWS
} company_t;

static bool post_envelope(wf_request_t *request, const wf_envelope_t *envelope, company_t company)
{
    wf_transfer_t *transfer = &request->transfer;
    uint32_t op = wf_envelope_kind(transfer->op) | (company == PAYLOAD_FOLLOWS ? WF_OP_MORE : 0);
    if (company == PAYLOAD_INSIDE)
        return wf_send_whole(request, op, transfer->word, envelope, sizeof *envelope);
    return wf_transfer_posted(request, wf_send_parts(transfer->ep->link, op, transfer->word,
                                                     envelope, sizeof *envelope, transfer->header,
                                                     transfer->header_length));
}

static bool send_envelope(wf_request_t *request, wf_envelope_t *envelope, company_t company)
{
    wf_transfer_t *transfer = &request->transfer;
    envelope->protocol = transfer->protocol;
    if (request->flags & WF_SEND_UNMATCHED)
        envelope->flags |= WF_ENVELOPE_SYNC;
    bool has_id = is_tagged(request) || !wf_protocol_is_eager(transfer->protocol);
    if (has_id) {
        if (!(envelope->id = wf_transfer_id(request)))
            return false;
        wf_recall_offer(request, envelope);
    }
    if (!post_envelope(request, envelope, company))
        return false;
    if (has_id)
        transfer->recall = is_tagged(request) ? WF_RECALL_POSSIBLE : WF_RECALL_BY_CLAIM;
    return true;
}

static const wf_phase_t EAGER_REST = {wf_fragments_step, wf_send_finish};

static bool start_eager(wf_request_t *request, wf_envelope_t *envelope)
{
    wf_transfer_t *transfer = &request->transfer;
    const wf_data_t *data = &request->data;
    bool is_sync = request->flags & WF_SEND_UNMATCHED;
    /* A GPU that fails to pack would leave a synchronous send waiting for an answer to nothing. */
    bool whole = fits_one_message(request, is_sync ? sizeof *envelope : transfer->header_length) &&
                 (transfer->protocol != WF_PROTO_EAGER_ZCOPY || !data->length) &&
                 !(is_sync && wf_data_is_on_gpu(data));
    company_t company = !data->length ? ALONE : whole ? PAYLOAD_INSIDE : PAYLOAD_FOLLOWS;
    if (whole && !is_sync ? !wf_send_whole(request, transfer->op, transfer->word, transfer->header,
                                           transfer->header_length)
                          : !send_envelope(request, envelope, company))
        return false;

    wf_count_sent(transfer->ep, transfer->protocol, request->data.length);
    if (is_tagged(request))
        wf_credit_spend(transfer->ep, request->data.length);
    transfer->phase = &EAGER_REST;
    if (whole)
        return true;
    transfer->op = WF_MSG_MORE;
    wf_fragments_prepare(request);
    return wf_fragments_step(request);
}

static bool start(wf_request_t *request)
{
    wf_ep_t *ep = request->transfer.ep;
    if (is_tagged(request) && wf_proto_ep(ep)->credit <= 0 && !wf_credit_renew(ep))
        return false;

    wf_envelope_t envelope = {.length = request->data.length, .flags = choose(request)};
    if (wf_protocol_is_eager(request->transfer.protocol))
        return start_eager(request, &envelope);

    if (request->transfer.protocol == WF_PROTO_RNDV_STRIPED && wf_data_is_on_gpu(&request->data))
        envelope.flags |= WF_ENVELOPE_NEAR;
    else if (request->transfer.protocol == WF_PROTO_RNDV_STRIPED)
        wf_rails_open(ep, wf_plan_range(wf_proto_ep(ep)->plan, WF_CHOICE_RNDV, WF_DATA_CONTIG,
                                        envelope.length)
                              ->rails);
    wf_rendezvous_offer(request, &envelope);
    if (!send_envelope(request, &envelope, ALONE))
        return false;
    request->flags |= WF_SEND_ANNOUNCED;
    wf_count_sent(ep, request->transfer.protocol, envelope.length);
    wf_proto_worker(ep->worker)->ledger.held += !!(envelope.flags & WF_ENVELOPE_HELD);
    /* A flush must not wait for a receive that may never be posted. */
    if (!(envelope.flags & WF_ENVELOPE_BUFFERABLE) && !wf_proto_ep(ep)->closing)
        wf_transfer_set_flushed(request, false);
    return true;
}

static void await_reply(wf_request_t *request)
{
    (void)request;
}

void wf_send_message(wf_request_t *request, wf_ep_t *ep, wf_message_kind_t kind, uint64_t word)
{
    static const wf_phase_t START = {start, await_reply};
    wf_transfer_bind(request, ep, true);
    request->transfer.op = kind;
    request->transfer.word = request->tag = word;
    request->flags |= kind == WF_MSG_TAG ? WF_SEND_TAGGED : 0;
    wf_transfer_start(request, WF_QUEUE_ORDERED, &START);
}
