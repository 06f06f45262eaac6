/*
 * What the RC and UD transports share: an iface with a datagram queue pair, the handshake that runs
 * over it, the life of a link, timers and wake-up.
 *
 * While the owner makes no progress, the service thread stands in for it and answers datagrams, so
 * that silence means death. The iface's lock guards all that this stand-in touches: the datagrams,
 * and the whole of a UD link. Only a message is ever delivered without the lock.
 */
#ifndef WF_TRANSPORT_IB_IFACE_H
#define WF_TRANSPORT_IB_IFACE_H

#include "base/index.h"
#include "base/service.h"
#include "transport/ib/datagram.h"

#define WF_IB_FIRST_RESEND (10 * WF_MILLISECOND)

enum {
    WF_IB_PAYLOAD = 8192 + 64, /* 8 KiB of data leave room for a protocol's header */
    WF_IB_HANDSHAKE_MAX = 152,
};

typedef enum {
    WF_IB_REQUESTING, /* asks the peer, until it answers */
    WF_IB_OFFERED,    /* a peer asks, and the owner has not decided */
    WF_IB_ACCEPTED,   /* tells the peer so, until it confirms */
    WF_IB_OPEN,
    WF_IB_BROKEN,   /* the owner has yet to close it */
    WF_IB_FLUSHING, /* closed, with messages still leaving */
    WF_IB_RETIRED,  /* closed, with its last completions still to come */
} wf_ib_state_t;

/* How far a link is with the exit of a process. Changes only under the lock. */
typedef enum {
    WF_IB_STAYING,
    WF_IB_PARTING,   /* its output is awaited */
    WF_IB_DELIVERED, /* the peer has that, and is yet to be told */
    WF_IB_PARTED,    /* it was told, or has left first */
} wf_ib_parting_t;

/* A transport's own link starts with this one. There is one for each idle peer, so it is small. */
typedef struct {
    wf_link_t base;
    uint8_t state; /* wf_ib_state_t */
    bool delivers; /* its messages go to the owner */
    bool heard;    /* from the peer, since the last round of probes */
    bool is_timed;
    uint8_t resends;
    int8_t status;    /* of the break */
    uint8_t parting;  /* wf_ib_parting_t */
    wf_list_t node;   /* always in one of the iface's lists */
    wf_keyed_t keyed; /* random, and the same at both ends but for the connector's low bit */
    wf_ib_address_t peer;
    union {
        uint32_t silent_ms;     /* spent in waiting for answers that did not come */
        uint32_t last_datagram; /* once retired: the low bits of the last that may use its path */
    };
    wf_time_t due;
    union {                /* for free() */
        wf_hello_t *hello; /* during the handshake */
        char *why;         /* once broken */
    };
} wf_ib_link_t;

/* What each end of an RC link tells the other. It is input. */
typedef struct {
    uint32_t qpn;
    uint32_t window;
} wf_ib_terms_t;

typedef struct wf_ib_iface wf_ib_iface_t;

/* Those that are marked optional may be NULL. */
typedef struct {
    size_t iface_size, link_size;
    const wf_link_ops_t *link_ops;
    unsigned (*poll)(wf_iface_t *iface);

    /* Gets what the first link needs. After a failure, which it logs, it is called again. */
    bool (*start)(wf_ib_iface_t *iface);
    /* Undoes as much of that as was done. */
    void (*stop)(wf_ib_iface_t *iface);
    /* Delivers all that has arrived, and returns the number of events. */
    unsigned (*drain)(wf_ib_iface_t *iface);
    /* Whether output has yet to leave. */
    bool (*is_sending)(const wf_ib_iface_t *iface);
    /* As a transport's arm(), for all but the datagrams' queues. */
    ucs_status_t (*arm)(wf_ib_iface_t *iface);
    /* Optional: takes a datagram that is no handshake. It delivers only if `by_owner`. */
    void (*on_datagram)(wf_ib_iface_t *iface, const void *bytes, size_t length, bool by_owner);

    /* Logs its failure, and sets errno. */
    bool (*link_create)(wf_ib_link_t *link);
    /* Optional. */
    wf_ib_terms_t (*link_terms)(const wf_ib_link_t *link);
    /* Optional. Returns an errno. */
    int (*link_join)(wf_ib_link_t *link, const wf_ib_terms_t *terms);
    /* Tells the acceptor that the connector is open; `again` if the acceptor has not heard. */
    void (*link_confirm)(wf_ib_link_t *link, bool again);
    /* Optional: the link has entered another state. */
    void (*link_changed)(wf_ib_link_t *link);
    /* Finds out whether the peer of an open link lives. */
    void (*link_probe)(wf_ib_link_t *link);
    /* Optional: runs on each tick, the stand-in's too, after wf_ib_link_set_timed(). */
    void (*link_tick)(wf_ib_link_t *link, wf_time_t now);
    void (*link_destroy)(wf_ib_link_t *link);
    /* At exit, in the stand-in: moves an established link towards WF_IB_DELIVERED. */
    void (*link_part)(wf_ib_link_t *link);
    bool ends_in_band; /* the peer learns of a link's end behind the last message */
} wf_ib_ops_t;

/* A transport's own iface starts with this one. */
struct wf_ib_iface {
    wf_iface_t base;
    const wf_ib_ops_t *ops;
    wf_ib_port_t *port;
    unsigned chores_in;  /* rounds of progress until wf_ib_do_chores() is due, at the latest */
    unsigned unreported; /* events that the owner handled outside of poll() */
    bool is_started, is_closing;

    wf_lock_t lock;
    bool owner_was_here; /* since the stand-in last looked */
    unsigned news;       /* datagrams that the stand-in took since the owner last looked */
    wf_ib_datagrams_t datagrams;
    wf_list_t kept; /* handshakes that wait for the owner */
    unsigned kept_count;
    wf_service_watch_t stand_in; /* a timer */

    wf_index_t links;
    wf_list_t offered;
    wf_list_t broken; /* their owner has not been told */
    wf_list_t timed;
    wf_list_t resting; /* all others, the next to be probed first */
    wf_time_t probe_due;
    bool probes_put_off;

    struct ibv_comp_channel *channel; /* only for an owner that sleeps, as is the alarm */
    wf_watch_t watch;
    wf_watch_t alarm; /* wakes it for probes, which are too rare to need its tick */
    wf_time_t alarm_at;
};

WF_INLINE wf_ib_iface_t *wf_ib_iface(const wf_iface_t *iface)
{
    return WF_CONTAINER(iface, wf_ib_iface_t, base);
}

WF_INLINE wf_ib_iface_t *wf_ib_iface_of(const wf_ib_link_t *link)
{
    return wf_ib_iface(link->base.iface);
}

WF_INLINE bool wf_ib_is_connector(const wf_ib_link_t *link)
{
    return link->keyed.key & 1;
}

WF_INLINE bool wf_ib_is_established(const wf_ib_link_t *link)
{
    return link->state == WF_IB_OPEN || link->state == WF_IB_FLUSHING;
}

/* The key of the link at the other end. */
WF_INLINE uint64_t wf_ib_far_key(uint64_t key)
{
    return key ^ 1;
}

WF_INLINE wf_ib_link_t *wf_ib_find_link(const wf_ib_iface_t *iface, uint64_t key)
{
    wf_keyed_t *found = wf_index_oldest(&iface->links, key);
    return found ? WF_CONTAINER(found, wf_ib_link_t, keyed) : NULL;
}

WF_INLINE wf_lock_t *wf_ib_lock(wf_ib_iface_t *iface)
{
    wf_lock(&iface->lock);
    return &iface->lock;
}

WF_INLINE void wf_ib_unlock(wf_lock_t *const *lock)
{
    wf_unlock(*lock);
}

/* Holds the iface's lock to the end of the block. */
#define WF_IB_GUARD(iface) \
    wf_lock_t *const guard_ __attribute__((cleanup(wf_ib_unlock), unused)) = wf_ib_lock(iface)

/* ---- iface.c ---- */

ucs_status_t wf_ib_open(wf_device_t *device, wf_owner_t *owner, const wf_ib_ops_t *ops,
                        const wf_ib_datagram_shape_t *shape, wf_iface_t **result);
void wf_ib_close(wf_iface_t *base);

/* ---- progress.c ---- */

/* Takes a batch of datagrams, and returns their number. The owner calls it without the lock. */
unsigned wf_ib_receive(wf_ib_iface_t *iface, bool by_owner);
/* Takes datagrams, offers new links and reports broken ones. Returns the number of events. */
unsigned wf_ib_do_chores(wf_ib_iface_t *iface);
wf_time_t wf_ib_probe_interval(const wf_ib_iface_t *iface);
void wf_ib_tick(wf_iface_t *base, wf_time_t now);
/* Logs its failure. wf_service_close() ends it. */
bool wf_ib_stand_in_start(wf_ib_iface_t *iface);

/* ---- parting.c ---- */

/* At exit, with the lock: true once the peers have all that was sent, and know of the end. */
bool wf_ib_part(wf_ib_iface_t *iface);

/* ---- wakeup.c ---- */

/* Logs its failure, and leaves the rest to wf_ib_wakeup_close(). */
bool wf_ib_wakeup_open(wf_ib_iface_t *iface);
void wf_ib_wakeup_close(wf_ib_iface_t *iface);
ucs_status_t wf_ib_arm(wf_iface_t *base);
/* Asks for an event at the queue's next completion. Logs its failure. */
bool wf_ib_arm_queue(const wf_ib_iface_t *iface, struct ibv_cq *cq);

/* ---- link.c ---- */

/* NULL after a message, with errno set. */
wf_ib_link_t *wf_ib_link_create(wf_ib_iface_t *iface, const wf_ib_address_t *peer, uint64_t key,
                                const wf_hello_t *hello);
void wf_ib_link_enter(wf_ib_link_t *link, wf_ib_state_t state);
/* Starts or stops the link_tick() of a link that is open or flushing. */
void wf_ib_link_set_timed(wf_ib_link_t *link, bool is_timed);
/* The peer has just been asked something: sets when to ask again, or breaks the link. */
void wf_ib_link_await_answer(wf_ib_link_t *link, wf_time_t now);
/* Makes no upcall: progress tells the owner. The first reason stands. */
void wf_ib_link_break(wf_ib_link_t *link, ucs_status_t status, const char *format, ...)
    WF_PRINTF(3, 4);
/* The peer has closed its end. That explains, and so replaces, an earlier reason for a break. */
void wf_ib_link_reset(wf_ib_link_t *link);
/* Stops a link that has no owner, and tells the peer unless it knows. A later tick frees it. */
void wf_ib_link_retire(wf_ib_link_t *link, bool peer_knows);
void wf_ib_link_destroy(wf_ib_link_t *link);
/* `visit` may move the link, or destroy it. */
void wf_ib_for_each_link(wf_ib_iface_t *iface, void (*visit)(wf_ib_link_t *link));

/* ---- handshake.c: all but the first need the lock ---- */

ucs_status_t wf_ib_connect(wf_iface_t *base, const wf_remote_t *remote, const wf_hello_t *hello,
                           wf_link_t **result);
/* False if the datagram is no handshake. The stand-in only answers, and keeps it for the owner. */
bool wf_ib_handshake_receive(wf_ib_iface_t *iface, const void *bytes, size_t length, bool by_owner);
void wf_ib_handshake_take_kept(wf_ib_iface_t *iface);
void wf_ib_handshake_resend(wf_ib_link_t *link, wf_time_t now);
/* False while the owner puts off its decision. */
bool wf_ib_handshake_offer(wf_ib_link_t *link);
/* Tells a peer, if the datagram gets there, that this iface has no link with `key`. */
void wf_ib_handshake_deny(wf_ib_iface_t *iface, const wf_ib_address_t *to, uint64_t key);
/* Tells the peer that it need not wait for this end at its exit. False if there is no room yet. */
bool wf_ib_handshake_take_leave(wf_ib_link_t *link, bool ends_link);

#endif
