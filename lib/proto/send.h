/* Sending a message, by whichever protocol the plan, the credit and the link's room allow. */
#ifndef WF_PROTO_SEND_H
#define WF_PROTO_SEND_H

#include "proto/engine.h"

/* `kind` is TAG or AM. The request has its data, its WF_SEND_* flags and its header. */
void wf_send_message(wf_request_t *request, wf_ep_t *ep, wf_message_kind_t kind, uint64_t word);

/* For a message that the link has just taken with UCS_INPROGRESS. */
void wf_send_await(wf_request_t *request, wf_ep_t *ep);

/* The request has given the link all its payload. */
void wf_send_finish(wf_request_t *request);

/* The receiver has answered: the send ends if it waited for nothing else. */
void wf_send_answered(wf_request_t *request);

WF_HANDLER(wf_on_matched);

#endif
