/* Tagged messages: where arrivals meet receives. */
#ifndef WF_PROTO_TAG_H
#define WF_PROTO_TAG_H

#include "proto/message.h"

/* The first takes a tiny message for the oldest receive, and leaves all else to the second. */
WF_HANDLER(wf_on_tag);
WF_HANDLER(wf_on_tag_general);
WF_HANDLER(wf_on_tag_envelope);

/* Gives the request the oldest message that matches, or else posts it. */
void wf_tag_receive(wf_request_t *request, ucp_tag_t tag, ucp_tag_t mask);

wf_message_t *wf_tag_probe(wf_worker_t *worker, ucp_tag_t tag, ucp_tag_t mask, bool take);

/* For a message that a probe has taken. */
void wf_tag_receive_probed(wf_request_t *request, wf_message_t *message);

/* Whether a contiguous message may go straight to the link, with no request. */
WF_INLINE bool wf_tag_is_short(wf_ep_t *ep, size_t length)
{
    return length < ep->open_below && wf_proto_ep(ep)->credit > 0;
}

#endif
