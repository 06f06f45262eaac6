/* A message that has arrived, or been announced, and that no receive has yet. */
#ifndef WF_PROTO_MESSAGE_H
#define WF_PROTO_MESSAGE_H

#include "proto/budget.h"

typedef struct ucp_recv_desc {
    wf_arrival_t arrival;
    size_t length;
    bool whole;      /* its payload follows this; else it is a wf_announced_t */
    uint32_t source; /* of a tagged one, for those who watch */
} wf_message_t;

/* Marks the endpoint at `address`, which may be gone before its messages are. */
static inline uint32_t wf_message_source(uint64_t address, const wf_ep_t *ep)
{
    return (uint32_t)(address ^ ep->peer_uid);
}

typedef enum {
    WF_PAYLOAD_AT_SENDER,
    WF_PAYLOAD_COMING,
    WF_PAYLOAD_HERE, /* or lost, as `status` says */
} wf_payload_state_t;

typedef struct {
    wf_message_t base;
    wf_worker_t *worker;
    wf_ep_t *ep; /* while it is needed, and there */
    wf_list_t ep_node;
    wf_envelope_t envelope;
    wf_payload_state_t state;
    ucs_status_t status;
    wf_waiter_t waiter;
    void *payload;         /* right behind this, if it came with its envelope */
    wf_request_t *receive; /* matched while the payload was coming */
    bool discarded;        /* likewise */
    bool is_recallable;
    wf_keyed_t keyed; /* meanwhile */
} wf_announced_t;

void wf_messages_init(wf_worker_t *worker);
void wf_messages_cleanup(wf_worker_t *worker);

/* These return NULL, with the endpoint failed, if memory is short. */
wf_message_t *wf_message_keep(wf_ep_t *ep, const void *data, size_t length);
wf_announced_t *wf_message_announce(wf_ep_t *ep, const wf_envelope_t *envelope);
wf_announced_t *wf_message_keep_announced(wf_ep_t *ep, const wf_envelope_t *envelope,
                                          const void *payload);

/* Has the payload brought into a buffer: now if it is on its way, else as the budget allows. */
void wf_message_fetch(wf_announced_t *message);

/* Consumes a message that is in no list, and in time completes the request. */
void wf_message_receive(wf_message_t *message, wf_request_t *request);

/* Drops a message that is in no list. A sender that still waits ends with `verdict`. */
void wf_message_discard(wf_announced_t *message, ucs_status_t verdict);

/* As that, with no word to the sender. */
void wf_message_drop(wf_announced_t *message);

/* The endpoint has failed, and with it the messages whose payloads were still there. */
void wf_messages_orphan(wf_ep_t *ep);

WF_HANDLER(wf_on_closing);

/* Tells a synchronous sender. */
static inline void wf_envelope_matched(wf_ep_t *ep, const wf_envelope_t *envelope)
{
    if (envelope->flags & WF_ENVELOPE_SYNC)
        wf_ep_send_control(ep, WF_MSG_MATCHED, envelope->id, NULL, 0);
}

#endif
