/*
 * An endpoint: one link to a peer, and the requests that depend on it. A link that a peer made
 * gets an endpoint too, which the user does not hold until they ask for one to that peer.
 */
#ifndef WF_CORE_EP_H
#define WF_CORE_EP_H

#include "core/route.h"
#include "transport/ring.h"

typedef enum {
    WF_QUEUE_ORDERED, /* what the user sends, in the user's order */
    WF_QUEUE_BULK,    /* payloads that the peer has asked for; they give way to the rest */
    WF_QUEUE_STREAM,  /* apart, since it may wait for credit */
    WF_QUEUES,
} wf_queue_t;

typedef enum {
    WF_EP_MAIN,
    WF_EP_RAIL,    /* for parts of its parent's payloads */
    WF_EP_CARRIER, /* for its parent's journal */
} wf_ep_role_t;

/* There is one for each idle peer, so it is packed. */
struct ucp_ep {
    wf_link_t *link;
    size_t open_below; /* a shorter message may go straight to the link; 0 while others wait */
    wf_worker_t *worker;
    uint32_t short_below; /* what open_below is while nothing waits */
    uint32_t pair;
    ucs_status_t status;
    bool same_host : 1;
    bool held : 1;          /* the user has a handle */
    bool claimed : 1;       /* by a call to create an endpoint, now or earlier */
    bool paired : 1;        /* it is in worker->pairs */
    bool peer_released : 1; /* the peer's user will send no more on it */
    bool failure_known : 1; /* its requests have failed, and the user was told */
    bool lost_work : 1;     /* it failed with operations outstanding */
    bool reports_errors : 1;
    bool retry : 1;                  /* the link failed to connect */
    bool resumes : 1;                /* a carrier, of a journal that has met its peer */
    bool retired : 1;                /* it is being freed, and its counts are its worker's */
    bool was_called : 1;             /* the peer made the link */
    bool was_reset : 1;              /* the last link that it had or tried: see wf_link_t */
    unsigned role : 2;               /* wf_ep_role_t */
    uint16_t peer_lane;              /* at the far end of the link */
    wf_tally_t sent_short, received; /* proto/traffic.h has the rest */
    wf_lane_t *lane;
    uint64_t ticket; /* of the last operation on the link that only a flush waits for */

    wf_list_t busy;
    wf_list_t control; /* replies that found no room; they go first */
    wf_list_t queues[WF_QUEUES];
    wf_list_t in_link;   /* requests that wait for link->done */
    wf_list_t flushed;   /* bound requests that a flush waits for, oldest first */
    wf_list_t unflushed; /* the other bound requests */

    wf_list_t used; /* in the worker's list, if a flush may find something to wait for */
    wf_list_t node;
    wf_keyed_t keyed;
    uint64_t peer_uid;
    wf_routes_t *routes; /* until it is connected */
    struct wf_rails *rails;
    struct wf_failover *failover;
    wf_ep_t *parent;
    struct ucp_conn_request
        *contact;          /* if a listener made it; then no other endpoint shares the link */
    wf_link_t *stale_link; /* to be closed once its transport is not running */
    char *failure;         /* for people */
    ucp_err_handler_cb_t error_handler;
    void *user_data;
    char *name; /* or NULL */
    char peer_name[UCP_ENTITY_NAME_MAX];
};

/* ---- ep.c: life and death ---- */

wf_ep_t *wf_ep_allocate(wf_worker_t *worker);

void wf_ep_take_params(wf_ep_t *ep, const ucp_ep_params_t *params);

/* Takes the user's parameters, and makes the endpoint the user's. */
void wf_ep_claim(wf_ep_t *ep, const ucp_ep_params_t *params);

/* The user gives up the handle. The endpoint goes once nothing depends on it. */
void wf_ep_release(wf_ep_t *ep);

/* Safe anywhere: progress then closes the link, fails the requests, and tells the user. */
void wf_ep_fail(wf_ep_t *ep, ucs_status_t status, const char *why);

/* Frees it at once, with no callback, for a worker that is going. */
void wf_ep_abandon(wf_ep_t *ep);

/* Its turn in a round of progress. It may be gone on return. */
unsigned wf_ep_progress(wf_ep_t *ep);

/* Closes the link now. Not from inside a poll. */
void wf_ep_close_link(wf_ep_t *ep);

static inline void wf_ep_schedule(wf_ep_t *ep)
{
    wf_list_enlist(&ep->worker->busy, &ep->busy);
    wf_worker_stir(ep->worker);
}

static inline bool wf_ep_is_ready(const wf_ep_t *ep)
{
    return ep->status == UCS_OK && ep->link && ep->link->ready;
}

static inline bool wf_ep_has_requests(const wf_ep_t *ep)
{
    return !wf_list_is_empty(&ep->flushed) || !wf_list_is_empty(&ep->unflushed);
}

static inline bool wf_ep_awaits_ticket(const wf_ep_t *ep)
{
    return ep->link && ep->ticket > ep->link->done;
}

/* ---- ep_queue.c: requests on an endpoint ---- */

/* From here on the request ends by wf_transfer_complete(), or when the endpoint fails. */
void wf_transfer_bind(wf_request_t *request, wf_ep_t *ep, bool flushed);

/* Changes whether flushes wait for the request. */
void wf_transfer_set_flushed(wf_request_t *request, bool flushed);

/* Runs a phase now, if nothing is ahead of it in the queue and the link has room, or else later. */
void wf_transfer_start(wf_request_t *request, wf_queue_t queue, const wf_phase_t *phase);

/* Calls `resume` once the link is done with all that the request gave it. */
void wf_transfer_await_link(wf_request_t *request, void (*resume)(wf_request_t *));

/* Completes the request with transfer.result. */
void wf_transfer_complete(wf_request_t *request);

/* The request's id, made on first use. 0, with the endpoint failed, if memory is short. */
uint64_t wf_transfer_id(wf_request_t *request);

/* The request that a peer means by `id`, if it is still bound to that peer's endpoint. */
wf_request_t *wf_transfer_find(wf_ep_t *ep, uint64_t id);

/* Lets the link's device reach the request's contiguous data, if it needs that. */
bool wf_transfer_register(wf_request_t *request, unsigned access);
/* For a request that has a region. Completion does this by itself. */
void wf_transfer_deregister(wf_request_t *request);

/* Takes the result of one of the link's operations. False if it found no room. */
static inline bool wf_transfer_posted(wf_request_t *request, ucs_status_t status)
{
    if (status == UCS_INPROGRESS)
        request->transfer.ticket = request->transfer.ep->link->posted;
    return status >= UCS_OK;
}

/* Sends a short message of the library's own, ahead of whatever is queued. */
void wf_ep_send_control(wf_ep_t *ep, uint32_t op, uint64_t word, const void *data, size_t length);

/* Sends what it can of those that found no room, and returns their number. */
unsigned wf_ep_run_control(wf_ep_t *ep);

/* Moves the queues on. True if they still hold anything. */
bool wf_ep_run_queues(wf_ep_t *ep, unsigned *count);

/* Resumes the requests that the link is done with, and returns their number. */
unsigned wf_ep_run_in_link(wf_ep_t *ep);

/* Ends every bound request with the endpoint's status, and drops unsent replies. */
unsigned wf_ep_purge(wf_ep_t *ep, bool with_callbacks);

static inline void wf_ep_update_gate(wf_ep_t *ep)
{
    bool open = wf_ep_is_ready(ep) && wf_list_is_empty(&ep->queues[WF_QUEUE_ORDERED]);
    ep->open_below = open ? ep->short_below : 0;
}

#endif
