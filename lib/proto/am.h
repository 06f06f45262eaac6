/* Active messages: a handler runs at the receiver, in the order of sending. */
#ifndef WF_PROTO_AM_H
#define WF_PROTO_AM_H

#include "proto/message.h"

enum {
    WF_AM_MAX_ID = UINT16_MAX
};

static inline uint64_t wf_am_word(unsigned id, bool wants_reply, size_t header_length)
{
    return (uint64_t)header_length << 32 | (uint64_t)wants_reply << 16 | id;
}

ucs_status_t wf_am_set_handler(wf_worker_t *worker, unsigned id, const wf_am_handler_t *handler);
void wf_am_init(wf_worker_t *worker);
void wf_am_cleanup(wf_worker_t *worker);

/* The longest header that fits beside an envelope, on any of the worker's lanes. */
size_t wf_max_am_header(const wf_worker_t *worker);

/* Both take the `data` that a handler was given with the DATA or RNDV flag, and use it up. */
void wf_am_receive(wf_request_t *request, void *data);
void wf_am_release(void *data);

WF_HANDLER(wf_on_am);
WF_HANDLER(wf_on_am_envelope);

#endif
