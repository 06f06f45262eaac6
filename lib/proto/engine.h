/* The protocols' part of workers, endpoints and requests. */
#ifndef WF_PROTO_ENGINE_H
#define WF_PROTO_ENGINE_H

#include "proto/traffic.h"
#include "proto/wire.h"

/* Something of a peer's that waits for room in the budget. */
typedef struct wf_waiter {
    wf_list_t node;
    size_t length;
    void (*admit)(struct wf_waiter *waiter);
} wf_waiter_t;

typedef struct {
    size_t buffered; /* bytes of unexpected payload, with their bookkeeping */
    size_t limit;
    wf_list_t waiting;         /* payloads, and wishes for credit, that wait for room */
    size_t peak, deepest_fall; /* of `buffered`, since the last waiter got its turn */
    wf_time_t starved_for, ticked;
    bool warned;
} wf_budget_t;

typedef struct {
    ucp_am_recv_callback_t callback;
    ucp_am_callback_t old_callback;
    void *arg;
    bool keeps_data;
} wf_am_handler_t;

/* Operations that go as messages are numbered from 1 in the order of their calls. */
typedef struct {
    uint64_t confirmed; /* all up to here have happened */
    uint64_t fenced;    /* the last before the latest fence */
    uint64_t issued;
    uint64_t last_write; /* the last that has no answer of its own */
    uint64_t synced;     /* the last before the latest SYNC */
    uint64_t written;    /* the last before the latest SYNC that was answered */
    bool has_read;       /* since the last fence */
    bool has_fence;      /* that operations on the link may still be ahead of */
    int8_t refusal;      /* ucs_status_t, of a write; for the next flush */
} wf_rma_state_t;

typedef struct {
    wf_list_t chunks; /* bytes that wait for a receive */
    wf_list_t receives;
    wf_list_t ready;
} wf_stream_state_t;

typedef struct {
    wf_worker_t core;
    wf_am_handler_t *am_handlers;
    size_t am_handler_count;
    char *stage; /* where scattered data is gathered first, for links that want that */
    wf_plan_t *plans;
    wf_list_t am_kept;
    wf_list_t ready_streams;
    wf_pool_t small_messages;
    wf_budget_t budget;
    wf_list_t taken; /* messages that have left the queue, and that the user has yet to receive */
    wf_index_t recallable; /* unexpected messages that their senders may take back */
    uint64_t claim_serial;
    wf_ledger_t ledger;
    struct {
        wf_list_t node;
        unsigned number, generation;
        uint8_t is_hidden;
    } roster; /* see monitor/roster.h */
} wf_proto_worker_t;

typedef struct {
    wf_ep_t core;
    int64_t credit; /* for eager payloads, in bytes; one message may overdraw it */
    wf_rma_state_t rma;
    wf_stream_state_t stream;
    const wf_plan_t *plan;
    wf_request_t *sink;  /* takes the eager payload that is under way */
    wf_list_t announced; /* the peer's messages that still need this endpoint */

    wf_list_t copying;   /* receives that wait for a GPU */
    wf_list_t rescuable; /* receives that could read what the peer does not send */
    wf_time_t data_seen_at;

    unsigned fragmented_in; /* the round of progress */
    unsigned flush_count;
    unsigned renewed_in; /* likewise */
    bool data_seen;      /* since data_seen_at */
    bool closing;
    bool restrained : 1, restrains : 1; /* by messages, on a link with no signs */
    bool credit_wanted;                 /* we have asked */
    wf_waiter_t *credit_wish;           /* the peer has; made on first need */
    wf_traffic_t *traffic;              /* likewise */
} wf_proto_ep_t;

#define WF_OWN_FLAG(n) (1 << (WF_REQUEST_OWN_SHIFT + (n)))
enum {
    WF_SEND_UNMATCHED = WF_OWN_FLAG(0), /* synchronous, and no receive has matched yet */
    WF_SEND_ANNOUNCED = WF_OWN_FLAG(1), /* the payload has yet to be taken */
    WF_SEND_ASKED = WF_OWN_FLAG(2),     /* the receiver has said how it wants the payload */
    WF_SEND_EXPOSED = WF_OWN_FLAG(3),
    WF_SEND_DONE = WF_OWN_FLAG(4), /* all but the receiver's answer */
    WF_SEND_EAGER_ONLY = WF_OWN_FLAG(5),
    WF_SEND_RNDV_ONLY = WF_OWN_FLAG(6),
    WF_RECEIVE_ASKED = WF_OWN_FLAG(7), /* DATA or WRITTEN is due */
    WF_RECEIVE_OWES_TAKEN = WF_OWN_FLAG(8),
    WF_FLUSH = WF_OWN_FLAG(9),
    WF_RMA_READ = WF_OWN_FLAG(10),
    WF_RMA_SYNC = WF_OWN_FLAG(11),   /* SYNCED is due */
    WF_RMA_TARGET = WF_OWN_FLAG(12), /* its data is the mapping that transfer.remote_key names */
    WF_RMA_WRITE = WF_OWN_FLAG(13),
    WF_PART = WF_OWN_FLAG(14), /* its data lies in that of the request whose id is its user_data */
    WF_RECEIVE_TAKES_PARTS = WF_OWN_FLAG(15),
    WF_RECEIVE_COPIES = WF_OWN_FLAG(16), /* from the sender's GPU */
    WF_SEND_SHARED = WF_OWN_FLAG(17),    /* COPIED is due */
    WF_SEND_TAGGED = WF_OWN_FLAG(18),    /* `tag` is its tag, for those who watch */
};

extern const wf_engine_t wf_engine;

WF_INLINE wf_proto_worker_t *wf_proto_worker(wf_worker_t *worker)
{
    return (wf_proto_worker_t *)worker;
}

WF_INLINE wf_proto_ep_t *wf_proto_ep(wf_ep_t *ep)
{
    return (wf_proto_ep_t *)ep;
}

/* NULL once that has ended. */
static inline wf_request_t *wf_part_whole(const wf_request_t *part)
{
    return wf_ids_find(&part->worker->ids, (uintptr_t)part->user_data);
}

static inline bool wf_request_memory_stands(const wf_request_t *request)
{
    if (request->flags & WF_PART)
        return wf_part_whole(request);
    return !(request->flags & WF_RMA_TARGET) ||
           wf_mapping_find(&request->worker->context->mappings, request->transfer.remote_key);
}

/* Whether the link's read() and write() may be given the bound request's data, once registered. */
static inline bool wf_request_suits_rdma(const wf_request_t *request)
{
    return request->data.kind == WF_DATA_CONTIG ||
           (request->data.kind == WF_DATA_GPU &&
            request->transfer.ep->lane->device->caps.needs_region);
}

/* The peer has sent what no peer of ours would. */
void wf_protocol_error(wf_ep_t *ep) __attribute__((cold));

/* Copies a payload of fixed size out of the link's buffer, or fails the endpoint. */
static inline bool wf_payload_as(wf_ep_t *ep, void *to, size_t size, const void *data,
                                 size_t length)
{
    if (length < size) {
        wf_protocol_error(ep);
        return false;
    }
    memcpy(to, data, size);
    return true;
}

/* A wf_handler_t, which gets link, op, word, data and length. link->user is the endpoint. */
#define WF_HANDLER(name)                                                                       \
    void name(wf_link_t *link, uint32_t op __attribute__((unused)),                            \
              uint64_t word __attribute__((unused)), const void *data __attribute__((unused)), \
              size_t length __attribute__((unused)))

#endif
