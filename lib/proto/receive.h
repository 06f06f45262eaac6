/* Bringing a payload into a request's data, whatever the protocol. */
#ifndef WF_PROTO_RECEIVE_H
#define WF_PROTO_RECEIVE_H

#include "proto/engine.h"

/* Reads an envelope off the wire, or fails the endpoint. */
bool wf_envelope_read(wf_ep_t *ep, wf_envelope_t *envelope, const void *data, size_t length);

/* Completes a receive from a payload that is all at hand. */
WF_INLINE void wf_receive_whole(wf_request_t *request, const void *data, size_t length)
{
    ucs_status_t status = UCS_OK;
    if (wf_unlikely(length > request->data.length))
        status = UCS_ERR_MESSAGE_TRUNCATED;
    else if (wf_likely(request->data.kind == WF_DATA_CONTIG))
        wf_copy(request->data.buffer, data, length);
    else
        status = wf_data_unpack(&request->data, data, length);
    wf_request_complete(request, status);
}

/* Binds the request, and completes it in time. Data that is too short gets nothing. */
void wf_receive_payload(wf_request_t *request, wf_ep_t *ep, const wf_envelope_t *envelope);

/* Tells a rendezvous sender that its payload is not, or no longer, wanted. */
void wf_receive_release_sender(wf_ep_t *ep, uint64_t sender_id, ucs_status_t verdict);

/* Completes a request that has its payload, and tells a sender that waits for that. */
void wf_receive_finish(wf_request_t *request);

/* Makes a bound request the taker of the MORE messages that follow, until its data is full. */
void wf_receive_following(wf_request_t *request);

/* Readies a bound request for `length` bytes of DATA, and returns the id for them, or 0. */
uint64_t wf_receive_expect(wf_request_t *request, size_t length);

/* Reads what a sender that makes no progress has left. True while any receive may need that. */
bool wf_receive_rescue(wf_ep_t *ep, unsigned *count);

void *wf_receive_find_room(wf_link_t *link, uint32_t op, uint64_t word, size_t *length);
WF_HANDLER(wf_on_more);
WF_HANDLER(wf_on_data);
WF_HANDLER(wf_on_written);
WF_HANDLER(wf_on_spoiled);

#endif
