/*
 * The RC transport: one queue pair per link, all receiving from one shared queue where the device
 * has those.
 *
 * A message is a SEND whose immediate data is the op, and whose bytes are the word and the payload.
 * An empty SEND without immediate data is a marker: the connecting side's first one confirms the
 * handshake, and any other ends the link.
 *
 * A message costs a credit. The receiver returns those on its own messages, or else in an empty
 * SEND whose immediate data counts them above the flags of a grant.
 */
#ifndef WF_TRANSPORT_IB_RC_H
#define WF_TRANSPORT_IB_RC_H

#include "transport/ib/iface.h"

enum {
    WF_RC_HEADER = sizeof(uint64_t),
    WF_RC_SEND_DEPTH = 128,
    WF_RC_LEAST_DEPTH = 8,
    WF_RC_BUCKETS = 256,
    /* On the wire, in place of the hints that only the sender needs. */
    WF_RC_OP_GRANT = WF_OP_NOW,       /* returns a share of the window */
    WF_RC_OP_SPARE_ROOM = WF_OP_MORE, /* with that: the owner's bit */
    WF_RC_GRANTS_PER_WINDOW = 8,
};

/* Work requests are numbered from 1. The link's tickets are those numbers. */
typedef struct {
    wf_ib_link_t ib;
    struct ibv_qp *qp;
    uint64_t sent;      /* the last request posted or staged */
    uint64_t limit;     /* the last that there is room for; 0 unless the link is open */
    uint64_t signalled; /* the last that asked for a completion */
    uint64_t completed;
    uint64_t awaited; /* the last whose ticket is good only once it has completed */
    uint32_t depth;   /* of its send queue */
    uint32_t inline_limit;
    uint32_t staged; /* requests in the iface's batch */
    uint32_t credits;
    uint32_t debt_alarm;    /* the credits owed at which the receiver does something about them */
    uint32_t debt_alarm_in; /* messages until then */
    uint32_t grant, peer_grant; /* what WF_RC_OP_GRANT returns, from here and from the peer */
    unsigned buffer_count;
    wf_list_t buffers; /* in flight, oldest first */

    wf_list_t by_qpn;
    uint32_t qpn;
    wf_ib_receiver_t *receiver; /* the iface's, or else its own */
    uint64_t last_marker;       /* once it is parting: the request that ends it */
} wf_rc_link_t;

/* Requests of one link that wait to be posted in one call. */
typedef struct {
    wf_rc_link_t *link;
    struct ibv_send_wr requests[WF_IB_BATCH];
    struct ibv_sge pieces[WF_IB_BATCH][2];
} wf_rc_batch_t;

typedef struct {
    wf_ib_iface_t ib;
    /* Two queues, so that a link's close() can wait for sends without meeting a message. */
    struct ibv_cq *receive_cq, *send_cq;
    unsigned sending;         /* links that await a completion */
    wf_rc_link_t *last_heard; /* or NULL */
    uint32_t last_qpn;        /* its number, or none that exists */
    uint32_t window;          /* the credits that each peer starts with */
    uint32_t most_owed;
    wf_ib_receiver_t shared;
    unsigned most_shared; /* buffers */
    unsigned backlog;     /* receives that polls have found, since one last found few */
    bool has_early;
    struct ibv_wc early; /* a receive that arm() came upon */
    wf_ib_pool_t pool;

    size_t send_entries; /* of all its queue pairs */
    uint32_t inline_wish;
    struct {
        struct ibv_send_wr request, *refused;
        struct ibv_sge pieces[2];
        uint64_t word;
    } plain; /* an inline message, all but filled in */
    struct ibv_wc completions[WF_IB_BATCH];
    wf_rc_batch_t batch;
    wf_list_t by_qpn[WF_RC_BUCKETS];
} wf_rc_iface_t;

WF_INLINE wf_rc_iface_t *wf_rc_iface(const wf_iface_t *iface)
{
    return WF_CONTAINER(iface, wf_rc_iface_t, ib.base);
}

WF_INLINE wf_rc_link_t *wf_rc_link(const wf_link_t *link)
{
    return WF_CONTAINER(link, wf_rc_link_t, ib.base);
}

WF_INLINE wf_rc_iface_t *wf_rc_iface_of(const wf_rc_link_t *link)
{
    return wf_rc_iface(link->ib.base.iface);
}

/* NULL for a completion that has outlived its link. */
WF_INLINE wf_rc_link_t *wf_rc_find_link(wf_rc_iface_t *iface, uint32_t qpn)
{
    wf_list_t *bucket = &iface->by_qpn[qpn % WF_RC_BUCKETS];
    for (wf_list_t *at = bucket->next; wf_likely(at != bucket); at = at->next) {
        wf_rc_link_t *link = WF_CONTAINER(at, wf_rc_link_t, by_qpn);
        if (wf_likely(link->qpn == qpn))
            return link;
    }
    return NULL;
}

WF_INLINE bool wf_rc_is_sending(const wf_rc_link_t *link)
{
    return link->completed < link->signalled;
}

WF_INLINE uint32_t wf_rc_owed(const wf_rc_link_t *link)
{
    return link->debt_alarm - link->debt_alarm_in;
}

/* An alarm that is past already goes off at the next message. */
WF_INLINE void wf_rc_set_debt(wf_rc_link_t *link, uint32_t owed, uint32_t alarm)
{
    link->debt_alarm = alarm > owed ? alarm : owed + 1;
    link->debt_alarm_in = link->debt_alarm - owed;
}

/* ---- rc_link.c ---- */

bool wf_rc_link_create(wf_ib_link_t *base);
wf_ib_terms_t wf_rc_link_terms(const wf_ib_link_t *base);
int wf_rc_link_join(wf_ib_link_t *base, const wf_ib_terms_t *terms);
void wf_rc_link_changed(wf_ib_link_t *base);
void wf_rc_link_fail(wf_rc_link_t *link, enum ibv_wc_status status);
void wf_rc_link_close(wf_link_t *base);
void wf_rc_link_part(wf_ib_link_t *base);
void wf_rc_link_destroy(wf_ib_link_t *base);

/* ---- rc_send.c ---- */

extern const wf_link_ops_t wf_rc_link_ops;

void wf_rc_sender_start(wf_rc_iface_t *iface);
void wf_rc_send_marker(wf_rc_link_t *link);
/* Returns the credits that are owed, now or once the send queue has room. */
void wf_rc_send_credits(wf_rc_link_t *link);
/* Asks the peer's HCA, not its process, for an answer. */
void wf_rc_send_probe(wf_ib_link_t *base);
void wf_rc_post_batch(wf_rc_iface_t *iface);

/* ---- rc_complete.c ---- */

/* Lets an open link post as much as its send queue takes. */
void wf_rc_update_room(wf_rc_link_t *link);
void wf_rc_update_tickets(wf_rc_link_t *link);
/* Takes note that the link's requests up to `number` are over. */
void wf_rc_settle(wf_rc_link_t *link, uint64_t number, bool succeeded);
/* Posts the batch, and takes every send completion that is there, with no upcall. */
void wf_rc_poll_sends(wf_rc_iface_t *iface);

/* ---- rc_receive.c ---- */

/* These log their failures. */
bool wf_rc_receiver_start(wf_rc_iface_t *iface);
/* Gives a link whose queue pair has left RESET somewhere to receive. */
bool wf_rc_receiver_attach(wf_rc_link_t *link);
void wf_rc_receiver_detach(wf_rc_link_t *link);
void wf_rc_receiver_stop(wf_rc_iface_t *iface);

/* The receives that a link's own queue pair holds: none, where they are shared. */
uint32_t wf_rc_own_receives(const wf_rc_iface_t *iface);

/* Whether a receive has completed. It then waits for the next poll. */
bool wf_rc_has_received(wf_rc_iface_t *iface);
unsigned wf_rc_poll(wf_iface_t *base);
unsigned wf_rc_drain(wf_ib_iface_t *base);

#endif
