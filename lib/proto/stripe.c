#include "proto/stripe.h"

#include "core/rail.h"
#include "proto/fragment.h"
#include "proto/gpu.h"
#include "proto/receive.h"
#include "proto/rendezvous.h"

enum {
    PART_ALIGNMENT = 4096
};

typedef struct {
    wf_ep_t *rail;
    uint64_t key;
    size_t offset, length;
} share_t;

/* Those of the endpoint's own rails that the payload is long enough for, and that are ready. */
static unsigned ready_rails(const wf_request_t *whole, wf_choice_t choice, wf_near_rail_t *rails)
{
    wf_ep_t *ep = whole->transfer.ep;
    const wf_plan_t *plan = wf_proto_ep(ep)->plan;
    unsigned wanted = wf_plan_range(plan, choice, WF_DATA_CONTIG, whole->data.length)->rails;
    unsigned count = 0;
    wf_rails_open(ep, wanted);
    for (unsigned i = 0; i < wanted; i++) {
        rails[count] = (wf_near_rail_t){wf_rail_ready(ep, i), plan->way.rails[i].rate};
        count += rails[count].ep != NULL;
    }
    return count;
}

/* Divides a payload over the rails that, for `rkey`, have a key. Returns how many. */
static unsigned divide(size_t length, const wf_near_rail_t *rails, unsigned rail_count,
                       const wf_rkey_t *rkey, share_t *shares)
{
    unsigned count = 0;
    double total = 0, reached[WF_MAX_RAILS];
    for (const wf_near_rail_t *rail = rails; rail < rails + rail_count; rail++) {
        shares[count] = (share_t){.rail = rail->ep};
        if (!rkey || wf_key_for_link(rkey, rail->ep, &shares[count].key))
            reached[count++] = total += rail->rate;
    }
    size_t unit = length / PART_ALIGNMENT > 64 * (size_t)count ? PART_ALIGNMENT : WF_CACHE_LINE;
    for (size_t i = 0, offset = 0; i < count; offset += shares[i++].length) {
        size_t end = wf_align_up((size_t)((double)length * reached[i] / total), unit);
        shares[i].offset = offset;
        shares[i].length = (i + 1 == count ? length : wf_min(end, length)) - offset;
    }
    return count;
}

/* A part knows its whole by id, as that may end first. NULL, with the endpoint failed. */
static wf_request_t *make_part(wf_request_t *whole, size_t offset, size_t length,
                               void (*on_complete)(wf_request_t *))
{
    uint64_t id = wf_transfer_id(whole);
    wf_request_t *part =
        id ? wf_request_internal(whole->worker, on_complete, wf_pointer(id)) : NULL;
    if (!part) {
        wf_ep_fail(whole->transfer.ep, UCS_ERR_NO_MEMORY, "out of memory");
        return NULL;
    }
    wf_data_open_part(&part->data, &whole->data, offset, length);
    part->flags |= WF_PART | (whole->flags & WF_REQUEST_HAS_MAPPING);
    part->mapping = whole->mapping;
    part->transfer.part_length = length;
    return part;
}

/* NULL if the whole has ended, or is about to. */
static wf_request_t *live_whole(const wf_request_t *part)
{
    wf_request_t *whole = part->flags & WF_REQUEST_ABANDONED ? NULL : wf_part_whole(part);
    return whole && whole->transfer.ep->status == UCS_OK ? whole : NULL;
}

/* A rail that its peer has closed says nothing of the main link, which may hold the last word. */
static bool goes_on_without(const wf_request_t *part, const wf_ep_t *ep)
{
    return part->transfer.ep->status == UCS_ERR_CONNECTION_RESET ||
           (ep->failover && part->transfer.ep->status != UCS_OK);
}

static void fail_for(const wf_request_t *part, wf_ep_t *ep)
{
    const wf_ep_t *rail = part->transfer.ep;
    char why[256];
    snprintf(why, sizeof why, "its rail %s failed: %s", rail->lane->device->name,
             rail->failure ? rail->failure : ucs_status_string(part->status));
    wf_ep_fail(ep, part->status, why);
}

/* ---- sending ---- */

static bool announce_step(wf_request_t *part)
{
    wf_transfer_t *transfer = &part->transfer;
    const wf_request_t *whole = wf_part_whole(part);
    if (!whole)
        return true;
    wf_part_t notice = {.envelope = {.length = part->data.length,
                                     .id = wf_transfer_id(part),
                                     .protocol = transfer->protocol},
                        .offset = (size_t)((char *)part->data.buffer - (char *)whole->data.buffer)};
    wf_rendezvous_offer(part, &notice.envelope);
    if (!notice.envelope.id ||
        !wf_transfer_posted(
            part, wf_send_parts(transfer->ep->link, wf_op_with(WF_MSG_PART, transfer->part_number),
                                whole->transfer.word, NULL, 0, &notice, sizeof notice)))
        return false;
    part->flags |= WF_SEND_ANNOUNCED;
    return true;
}

static void announced(wf_request_t *part)
{
    if (!(part->flags & WF_SEND_ANNOUNCED))
        wf_transfer_complete(part);
}

static void on_part_sent(wf_request_t *part);

static void send_part(wf_request_t *whole, share_t share, unsigned number)
{
    static const wf_phase_t ANNOUNCE = {announce_step, announced};
    wf_request_t *part = make_part(whole, share.offset, share.length, on_part_sent);
    if (!part)
        return;
    wf_transfer_bind(part, share.rail, false);
    wf_count_part(share.rail, true, share.length);
    part->transfer.part_number = number;
    part->transfer.protocol = (uint8_t)wf_proto_ep(share.rail)->plan->part_protocol;
    wf_transfer_start(part, WF_QUEUE_BULK, &ANNOUNCE);
}

/* The whole ends by the receiver's word, so only a failure matters here. */
static void on_part_sent(wf_request_t *part)
{
    wf_request_t *whole = part->status == UCS_OK ? NULL : live_whole(part);
    if (!whole)
        return;
    wf_ep_t *ep = whole->transfer.ep;
    bool never_left = !(part->flags & WF_SEND_ANNOUNCED) && part->transfer.ep->status != UCS_OK;
    if (!never_left && !goes_on_without(part, ep)) {
        fail_for(part, ep);
        return;
    }
    wf_near_rail_t rails[WF_MAX_RAILS];
    unsigned count = ready_rails(whole, WF_CHOICE_RNDV, rails);
    share_t again = {.rail = count ? rails[whole->transfer.id % count].ep : ep,
                     .offset = (size_t)((char *)part->data.buffer - (char *)whole->data.buffer),
                     .length = part->transfer.part_length};
    send_part(whole, again, part->transfer.part_number);
}

void wf_stripe_send(wf_request_t *request, const wf_address_t *ports)
{
    wf_near_rail_t rails[WF_MAX_RAILS];
    share_t shares[WF_MAX_RAILS];
    unsigned count =
        ports ? wf_gpu_rails(request, ports, rails) : ready_rails(request, WF_CHOICE_RNDV, rails);
    request->transfer.protocol = WF_PROTO_RNDV_STRIPED; /* the receiver may have chosen that */
    count = divide(request->data.length, rails, count, NULL, shares);
    if (!count)
        shares[count++] = (share_t){.rail = request->transfer.ep, .length = request->data.length};
    for (unsigned i = 0; i < count; i++) {
        if (shares[i].length)
            send_part(request, shares[i], i);
    }
}

static void deregister_parts(const wf_request_t *whole, const wf_list_t *bound)
{
    wf_list_for_each (part, bound, wf_request_t, transfer.bound) {
        if ((part->flags & WF_PART) && part->transfer.region && wf_part_whole(part) == whole)
            wf_transfer_deregister(part);
    }
}

void wf_stripe_taken(const wf_request_t *whole)
{
    const wf_ep_t *ep = whole->transfer.ep;
    deregister_parts(whole, &ep->unflushed);
    deregister_parts(whole, &ep->flushed); /* where closing puts them */
    for (unsigned i = 0; ep->rails && i < WF_COUNT(ep->rails->eps); i++) {
        if (ep->rails->eps[i])
            deregister_parts(whole, &ep->rails->eps[i]->unflushed);
    }
}

/* ---- receiving ---- */

/* A part comes twice if its rail has failed unknown to us, and counts once. */
static void on_part_received(wf_request_t *part)
{
    wf_request_t *whole = live_whole(part);
    if (!whole)
        return;
    wf_transfer_t *transfer = &whole->transfer;
    uint64_t bit = (uint64_t)1 << part->transfer.part_number;
    if (part->status != UCS_OK && !goes_on_without(part, transfer->ep)) {
        fail_for(part, transfer->ep);
        return;
    }
    if (part->status == UCS_OK && !(part->flags & WF_RECEIVE_OWES_TAKEN))
        wf_receive_release_sender(part->transfer.ep, part->transfer.remote_id, UCS_OK);
    if (part->status == UCS_OK && !(transfer->parts_done & bit)) {
        transfer->parts_done |= bit;
        transfer->moved += part->transfer.part_length;
    }
    if (!--transfer->parts_open && transfer->moved >= transfer->end)
        wf_receive_finish(whole);
}

static bool takes_part(const wf_request_t *whole, const wf_part_t *notice, unsigned number)
{
    return (whole->flags & WF_RECEIVE_TAKES_PARTS) && number < WF_MAX_RAILS &&
           !wf_protocol_is_eager(notice->envelope.protocol) &&
           notice->envelope.protocol < WF_PROTO_RNDV_STRIPED &&
           wf_range_holds(0, whole->data.length, notice->offset, notice->envelope.length);
}

WF_HANDLER(wf_on_part)
{
    wf_ep_t *rail = link->user;
    wf_part_t notice;
    unsigned number = wf_op_detail(op);
    /* Unlike other envelopes, it may come between the pieces of an eager payload. */
    if (!wf_payload_as(rail, &notice, sizeof notice, data, length))
        return;
    wf_request_t *whole = wf_ids_find(&rail->worker->ids, word);
    if (!whole || whole->transfer.ep->status != UCS_OK) {
        wf_receive_release_sender(rail, notice.envelope.id, UCS_OK);
        return;
    }
    if (!takes_part(whole, &notice, number) || !wf_rail_adopt(whole->transfer.ep, rail)) {
        wf_protocol_error(rail);
        return;
    }
    if (whole->flags & WF_RECEIVE_ASKED) {
        whole->flags &= ~(uint32_t)WF_RECEIVE_ASKED;
        whole->flags |= WF_RECEIVE_OWES_TAKEN;
        whole->transfer.parts_open = whole->transfer.parts_done = 0;
    }
    wf_request_t *part = make_part(whole, notice.offset, notice.envelope.length, on_part_received);
    if (!part)
        return;
    part->transfer.part_number = number;
    whole->transfer.parts_open++;
    wf_count_part(rail, false, notice.envelope.length);
    wf_receive_payload(part, rail, &notice.envelope);
}

/* ---- put and get ---- */

static void on_part_moved(wf_request_t *part)
{
    wf_request_t *whole = live_whole(part);
    if (whole && part->status != UCS_OK)
        fail_for(part, whole->transfer.ep);
    else if (whole && !--whole->transfer.parts_open)
        wf_transfer_complete(whole);
}

static bool move_step(wf_request_t *part)
{
    return wf_rdma_step(part, part->flags & WF_RMA_WRITE);
}

static void move_posted(wf_request_t *part)
{
    if (wf_data_left(&part->data))
        part->transfer.result = UCS_ERR_IO_ERROR;
    wf_transfer_await_link(part, wf_transfer_complete);
}

/* Unregistered, host memory goes through the link's own buffers. A GPU's cannot. */
static bool prepare_part(wf_request_t *part, const wf_request_t *whole, const share_t *share)
{
    part->flags |= whole->flags & WF_RMA_WRITE;
    wf_transfer_bind(part, share->rail, false);
    part->transfer.remote_address = whole->transfer.remote_address + share->offset;
    part->transfer.remote_key = share->key;
    return wf_transfer_register(part, part->flags & WF_RMA_WRITE ? 0 : WF_ACCESS_LOCAL_WRITE) ||
           !wf_data_is_on_gpu(&part->data);
}

bool wf_stripe_rma(wf_request_t *request, const wf_rkey_t *rkey)
{
    static const wf_phase_t MOVE = {move_step, move_posted};
    wf_near_rail_t rails[WF_MAX_RAILS];
    share_t shares[WF_MAX_RAILS];
    wf_request_t *parts[WF_MAX_RAILS];
    unsigned count = rkey->place || wf_data_is_on_gpu(&request->data)
                         ? wf_gpu_rails_for_key(request, rkey, rails)
                         : ready_rails(request, WF_CHOICE_RMA, rails);
    count = divide(request->data.length, rails, count, rkey, shares);

    unsigned made = 0;
    bool can_start = count;
    for (; can_start && made < count; made++) {
        parts[made] = make_part(request, shares[made].offset, shares[made].length, on_part_moved);
        if (!parts[made])
            return true; /* the endpoint has failed, which ends them all */
        can_start = prepare_part(parts[made], request, &shares[made]);
    }
    if (!can_start) {
        for (unsigned i = 0; i < made; i++) {
            parts[i]->callback_kind = WF_CALLBACK_NONE;
            wf_transfer_complete(parts[i]);
        }
        return false;
    }
    /* As with a read, a fence has to wait for its end. */
    request->flags |= WF_RMA_READ;
    wf_proto_ep(request->transfer.ep)->rma.has_read = true;
    request->transfer.parts_open = count;
    bool writes = request->flags & WF_RMA_WRITE;
    for (unsigned i = 0; i < count; i++) {
        wf_count_part(shares[i].rail, writes, shares[i].length);
        wf_transfer_start(parts[i], WF_QUEUE_BULK, &MOVE);
    }
    return true;
}
