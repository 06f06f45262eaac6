#include "proto/message.h"

#include "proto/recall.h"
#include "proto/receive.h"

#include <stdlib.h>

enum {
    SMALL_PAYLOAD = 128 - sizeof(wf_message_t)
};

void wf_messages_init(wf_worker_t *core)
{
    wf_proto_worker_t *worker = wf_proto_worker(core);
    wf_pool_init(&worker->small_messages, sizeof(wf_message_t) + SMALL_PAYLOAD, NULL);
    wf_list_init(&worker->taken);
    wf_index_init(&worker->recallable);
}

static void release_ep(wf_announced_t *message)
{
    wf_ep_t *ep = message->ep;
    wf_recall_forget(message);
    message->ep = NULL;
    wf_list_detach(&message->ep_node);
    if (ep && !ep->held)
        wf_ep_schedule(ep);
}

static void free_announced(wf_announced_t *message)
{
    wf_worker_t *worker = message->worker;
    size_t length = message->base.length;
    bool counted = message->payload;
    release_ep(message);
    wf_list_remove(&message->waiter.node);
    if (message->payload != message + 1)
        free(message->payload);
    free(message);
    if (counted)
        wf_budget_refund(worker, length);
}

static void free_whole(wf_worker_t *worker, wf_message_t *message)
{
    size_t length = message->length;
    if (length <= SMALL_PAYLOAD)
        wf_pool_put(&wf_proto_worker(worker)->small_messages, message);
    else
        free(message);
    wf_budget_refund(worker, length);
}

static void free_all(wf_worker_t *worker, wf_list_t *messages)
{
    wf_list_for_each (message, messages, wf_message_t, arrival.node) {
        if (message->whole)
            free_whole(worker, message);
        else
            free_announced((wf_announced_t *)message);
    }
}

void wf_messages_cleanup(wf_worker_t *worker)
{
    free_all(worker, &worker->unexpected.queue);
    free_all(worker, &wf_proto_worker(worker)->taken);
    wf_pool_cleanup(&wf_proto_worker(worker)->small_messages, NULL);
    wf_index_cleanup(&wf_proto_worker(worker)->recallable);
}

static void *out_of_memory(wf_ep_t *ep)
{
    wf_ep_fail(ep, UCS_ERR_NO_MEMORY, "no memory for a message that has no receive yet");
    return NULL;
}

wf_message_t *wf_message_keep(wf_ep_t *ep, const void *data, size_t length)
{
    wf_message_t *message = length <= SMALL_PAYLOAD
                                ? wf_pool_get(&wf_proto_worker(ep->worker)->small_messages)
                                : malloc(sizeof *message + length);
    if (!message)
        return out_of_memory(ep);
    message->length = length;
    message->whole = true;
    wf_copy(message + 1, data, length);
    wf_budget_charge(ep->worker, length);
    return message;
}

static void deliver(wf_announced_t *message, wf_request_t *request)
{
    /* The message goes first, as the request's callback may do anything. */
    ucs_status_t status = message->status;
    if (status == UCS_OK)
        status = message->base.length > request->data.length
                     ? UCS_ERR_MESSAGE_TRUNCATED
                     : wf_data_unpack(&request->data, message->payload, message->base.length);
    free_announced(message);
    wf_request_complete(request, status);
}

static void on_fetched(wf_request_t *fetch)
{
    wf_announced_t *message = fetch->user_data;
    message->state = WF_PAYLOAD_HERE;
    message->status = fetch->status;
    if (!(message->envelope.flags & WF_ENVELOPE_SYNC))
        release_ep(message);
    if (message->receive && (fetch->flags & WF_REQUEST_ABANDONED))
        wf_request_abandon(message->receive);
    if (message->receive)
        deliver(message, message->receive);
    else if (message->discarded)
        free_announced(message);
}

static void fetch_now(wf_announced_t *message)
{
    size_t length = message->base.length;
    void *payload = malloc(length + 1);
    wf_request_t *fetch =
        payload ? wf_request_internal(message->worker, on_fetched, message) : NULL;
    if (!fetch) {
        free(payload);
        out_of_memory(message->ep);
        return;
    }
    message->payload = payload;
    message->state = WF_PAYLOAD_COMING;
    wf_budget_charge(message->worker, length);
    wf_data_open_contig(&fetch->data, payload, length);
    wf_receive_payload(fetch, message->ep, &message->envelope);
}

static void on_admitted(wf_waiter_t *waiter)
{
    wf_announced_t *message = WF_CONTAINER(waiter, wf_announced_t, waiter);
    if (wf_envelope_claim(message->ep, &message->envelope))
        fetch_now(message);
}

static wf_announced_t *announce(wf_ep_t *ep, const wf_envelope_t *envelope, size_t room)
{
    /* With the one byte more, no other allocation can start right behind the structure. */
    wf_announced_t *message = malloc(sizeof *message + room + 1);
    if (!message)
        return out_of_memory(ep);
    *message = (wf_announced_t){.base.length = envelope->length,
                                .worker = ep->worker,
                                .ep = ep,
                                .envelope = *envelope,
                                .waiter = {.length = envelope->length, .admit = on_admitted}};
    wf_list_init(&message->waiter.node);
    wf_list_append(&wf_proto_ep(ep)->announced, &message->ep_node);
    return message;
}

wf_announced_t *wf_message_announce(wf_ep_t *ep, const wf_envelope_t *envelope)
{
    return announce(ep, envelope, 0);
}

wf_announced_t *wf_message_keep_announced(wf_ep_t *ep, const wf_envelope_t *envelope,
                                          const void *payload)
{
    wf_announced_t *message = announce(ep, envelope, envelope->length);
    if (!message)
        return NULL;
    message->payload = message + 1;
    message->state = WF_PAYLOAD_HERE;
    wf_copy(message->payload, payload, envelope->length);
    wf_budget_charge(ep->worker, envelope->length);
    return message;
}

void wf_message_fetch(wf_announced_t *message)
{
    uint32_t flags = message->envelope.flags;
    if (wf_protocol_is_eager(message->envelope.protocol))
        fetch_now(message);
    else if (flags & WF_ENVELOPE_BUFFERABLE)
        /* Unless the sender is out of credit, give the receive a moment to save the copy. */
        wf_budget_wait(message->worker, &message->waiter, flags & WF_ENVELOPE_HELD);
}

WF_HANDLER(wf_on_closing)
{
    wf_list_for_each (message, &wf_proto_ep(link->user)->announced, wf_announced_t, ep_node) {
        if (message->state == WF_PAYLOAD_AT_SENDER)
            wf_budget_wait(message->worker, &message->waiter, false);
    }
}

static void receive_announced(wf_announced_t *message, wf_request_t *request)
{
    wf_ep_t *ep = message->ep;
    wf_envelope_t envelope = message->envelope;
    if (ep)
        wf_envelope_matched(ep, &envelope);

    if (message->state == WF_PAYLOAD_COMING) {
        message->receive = request;
        request->transfer.ep = ep;
        request->transfer.standing = WF_STANDS_BY_ENDPOINT;
    } else if (message->state == WF_PAYLOAD_HERE) {
        deliver(message, request);
    } else {
        if (!wf_list_is_empty(&message->waiter.node))
            wf_budget_note_receive(message->worker);
        free_announced(message);
        wf_receive_payload(request, ep, &envelope);
    }
}

void wf_message_receive(wf_message_t *message, wf_request_t *request)
{
    wf_worker_t *worker = request->worker;
    request->info = (ucp_tag_recv_info_t){message->arrival.tag, message->length};
    if (message->whole) {
        wf_receive_whole(request, message + 1, message->length);
        free_whole(worker, message);
    } else {
        receive_announced((wf_announced_t *)message, request);
    }
}

void wf_message_drop(wf_announced_t *message)
{
    if (message->state == WF_PAYLOAD_COMING)
        message->discarded = true;
    else
        free_announced(message);
}

void wf_message_discard(wf_announced_t *message, ucs_status_t verdict)
{
    if (message->state == WF_PAYLOAD_AT_SENDER)
        wf_receive_release_sender(message->ep, message->envelope.id, verdict);
    wf_message_drop(message);
}

void wf_messages_orphan(wf_ep_t *ep)
{
    wf_list_for_each (message, &wf_proto_ep(ep)->announced, wf_announced_t, ep_node) {
        message->ep = NULL;
        wf_list_detach(&message->ep_node);
        wf_list_detach(&message->waiter.node);
        if (message->state == WF_PAYLOAD_AT_SENDER) {
            message->state = WF_PAYLOAD_HERE;
            message->status = ep->status;
        }
    }
}
