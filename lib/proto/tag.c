#include "proto/tag.h"

#include "proto/recall.h"
#include "proto/receive.h"

static void add_unexpected(wf_ep_t *ep, wf_message_t *message, ucp_tag_t tag)
{
    message->source = wf_message_source((uintptr_t)ep, ep);
    wf_proto_worker(ep->worker)->ledger.unexpected++;
    wf_unexpected_add(&ep->worker->unexpected, &message->arrival, tag);
}

WF_NOINLINE WF_HANDLER(wf_on_tag_general)
{
    wf_ep_t *ep = link->user;
    wf_tally_count(&ep->received, length);
    wf_posted_t *posted = &ep->worker->posted;
    wf_request_t *request = wf_posted_is_empty(posted) ? NULL : wf_posted_take(posted, word);
    if (request) {
        request->info = (ucp_tag_recv_info_t){word, length};
        wf_receive_whole(request, data, length);
        return;
    }
    wf_message_t *message = wf_message_keep(ep, data, length);
    if (message)
        add_unexpected(ep, message, word);
    wf_budget_restrain(link);
}

WF_HANDLER(wf_on_tag)
{
    wf_ep_t *ep = link->user;
    wf_request_t *request = wf_posted_head(&ep->worker->posted, word);
    if (wf_unlikely(!request || length > request->data.length ||
                    request->data.kind != WF_DATA_CONTIG ||
                    !wf_copy_tiny(request->data.buffer, data, length))) {
        wf_on_tag_general(link, WF_MSG_TAG, word, data, length);
        return;
    }
    wf_tally_count(&ep->received, length);
    wf_list_remove(&request->node);
    request->info.sender_tag = word;
    request->info.length = length;
    wf_request_complete_contig(request, UCS_OK);
}

WF_HANDLER(wf_on_tag_envelope)
{
    wf_ep_t *ep = link->user;
    wf_envelope_t envelope;
    if (!wf_envelope_read(ep, &envelope, data, length))
        return;
    const void *payload = length > sizeof envelope ? (const char *)data + sizeof envelope : NULL;
    bool is_eager = wf_protocol_is_eager(envelope.protocol);
    if ((is_eager && envelope.length > WF_EAGER_MAX) ||
        (payload && (!is_eager || envelope.length != length - sizeof envelope))) {
        wf_protocol_error(ep);
        return;
    }
    wf_count_received(ep, envelope.protocol, envelope.length);

    /* One that its sender has taken back is kept like any other, and dropped when next seen. */
    wf_request_t *request = wf_posted_find(&ep->worker->posted, word);
    if (request && wf_envelope_claim(ep, &envelope)) {
        wf_posted_remove(&ep->worker->posted, request);
        request->info = (ucp_tag_recv_info_t){word, envelope.length};
        wf_envelope_matched(ep, &envelope);
        if (payload)
            wf_receive_whole(request, payload, envelope.length);
        else
            wf_receive_payload(request, ep, &envelope);
        return;
    }
    wf_announced_t *message = payload ? wf_message_keep_announced(ep, &envelope, payload)
                                      : wf_message_announce(ep, &envelope);
    if (message) {
        add_unexpected(ep, &message->base, word);
        wf_recall_watch(message);
        if (!payload)
            wf_message_fetch(message);
        wf_budget_restrain(link);
    }
}

static wf_message_t *find(wf_worker_t *worker, ucp_tag_t tag, ucp_tag_t mask, bool take)
{
    for (wf_arrival_t *arrival; (arrival = wf_unexpected_find(&worker->unexpected, tag, mask));) {
        wf_message_t *message = WF_CONTAINER(arrival, wf_message_t, arrival);
        if (!message->whole && !wf_recall_spares((wf_announced_t *)message, take))
            continue;
        if (take)
            wf_unexpected_remove(&worker->unexpected, arrival);
        return message;
    }
    return NULL;
}

void wf_tag_receive(wf_request_t *request, ucp_tag_t tag, ucp_tag_t mask)
{
    wf_message_t *message = find(request->worker, tag, mask, true);
    if (message)
        wf_message_receive(message, request);
    else
        wf_posted_add(&request->worker->posted, request, tag, mask);
}

wf_message_t *wf_tag_probe(wf_worker_t *worker, ucp_tag_t tag, ucp_tag_t mask, bool take)
{
    wf_message_t *message = find(worker, tag, mask, take);
    if (message && take)
        wf_list_append(&wf_proto_worker(worker)->taken, &message->arrival.node);
    return message;
}

void wf_tag_receive_probed(wf_request_t *request, wf_message_t *message)
{
    wf_list_remove(&message->arrival.node);
    wf_message_receive(message, request);
}
