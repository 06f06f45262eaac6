/*
 * Shared memory. A link is one segment with a ring in each direction, and a Unix socket, which
 * carries the segment to the peer, wakes it, and tells when it has gone.
 */
#ifndef WF_TRANSPORT_SHM_H
#define WF_TRANSPORT_SHM_H

#include "transport/acceptor.h"
#include "transport/ring.h"

#include <sys/types.h>

enum {
    WF_SHM_RING = 2 << 20, /* past a core's own cache, so that lines have left it before reuse */
    WF_SHM_MAX_GROWN = 8,  /* rings per iface that use more than WF_RING_SMALL */
    WF_SHM_BELL_BITS = 64,
    WF_SHM_CLAIMS = 16384, /* the low ones are used first, and untouched pages take no memory */
    WF_SHM_APART = 128,    /* processors fetch cache lines in pairs */
};

/* What a ring's reader asks of its writer. */
enum {
    WF_SHM_PARKED = 1 << 0,    /* I do not poll this ring: ring my bell */
    WF_SHM_BLOCKED = 1 << 1,   /* I am asleep: write to the socket */
    WF_SHM_MAY_BLOCK = 1 << 2, /* fence before you read the two above */
};

/* The words of a segment that belong to the side which reads one ring. */
typedef struct {
    _Alignas(WF_SHM_APART) wf_ring_position_t consumed;
    _Alignas(WF_SHM_APART) _Atomic uint32_t attention;
    _Atomic uint32_t wants_room; /* asleep until the other ring is read */
    _Atomic uint32_t bell_bit;
    _Atomic uint32_t sign;
    _Atomic uint64_t
        nonce_address; /* the nonce is there, in this side's process, while it is open */
    _Atomic uint64_t nonce;
    _Alignas(WF_SHM_APART) _Atomic uint32_t beacon; /* changes each tick */
} wf_shm_side_t;

typedef struct {
    wf_shm_side_t sides[2];
    _Alignas(WF_SHM_APART) wf_baton_t baton;
    _Alignas(4096) char rings[2][WF_SHM_RING];
    _Atomic uint64_t claims[2][WF_SHM_CLAIMS];
} wf_shm_segment_t;

/* One per iface. Peers set a bit here to have a parked link polled again. */
typedef struct {
    _Atomic uint64_t rung;
    _Atomic uint32_t blocked;
} wf_shm_bell_t;

typedef struct {
    float cost[2];  /* of a byte: through the caches, and past them */
    wf_time_t time; /* of the stretch under way */
    uint32_t bytes;
    uint8_t to_trial; /* in stretches. At 1 the chosen way is timed, and at 0 the other */
    uint8_t untimed;
    bool uncached;
} wf_shm_filler_t;

typedef struct {
    wf_link_t base;
    wf_ring_writer_t writer;
    wf_shm_side_t *peer;
    wf_ring_reader_t reader;
    wf_list_t node; /* in the iface's active, parked or pending list */
    wf_shm_side_t *mine;

    size_t to_claim; /* bytes sent since the last idle poll */
    uint32_t claimed, claimed_lap;
    uint32_t run_mark; /* a send ends the reader's run */
    wf_time_t run_start, rest_until;

    uint32_t lingered_turn;         /* of the baton */
    uint16_t impatience, to_linger; /* in questions */

    wf_shm_filler_t filler;
    uint32_t beacon_seen;
    bool seemed_distant;
    bool parked;
    bool starved;     /* a send found no room since the last arm() */
    bool bell_sent;   /* the peer has been given our bell */
    bool read_denied; /* the peer's memory cannot be read */
    uint64_t idle_at; /* the reader's position at the last look for idle links */
    wf_shm_bell_t *peer_bell;

    wf_list_t grown;
    uint64_t grown_position;
    wf_time_t grown_used;

    wf_watch_t socket;
    wf_caller_t caller;
    wf_shm_segment_t *segment;
    int unsent_segment; /* its descriptor, until the peer's queue takes it */
    pid_t pid;
    volatile uint64_t nonce;
    wf_hello_t hello;
} wf_shm_link_t;

typedef struct {
    wf_iface_t base;
    wf_list_t active;
    wf_shm_bell_t *bell;
    unsigned active_count;
    unsigned grown_count;
    unsigned next_bit;
    unsigned next_audit;
    unsigned crowded_polls; /* since the last tick */
    int bell_fd;
    wf_list_t grown;
    wf_list_t pending; /* links whose hello is not through yet, either way */
    wf_acceptor_t acceptor;
    wf_list_t parked[WF_SHM_BELL_BITS];
} wf_shm_iface_t;

static inline wf_shm_iface_t *wf_shm_iface_of(const wf_shm_link_t *link)
{
    return (wf_shm_iface_t *)link->base.iface;
}

/* shm_link.c: sending */
extern const wf_link_ops_t wf_shm_link_ops;
void wf_shm_shrink_idle(wf_shm_iface_t *iface, wf_time_t now);
void wf_shm_forget_growth(wf_shm_link_t *link);

/* shm_fill.c */
void wf_shm_fill(wf_link_t *base, const void *from, size_t length);
void wf_shm_claim_while_idle(wf_shm_link_t *link);

/* shm_poll.c: which rings are polled, and waking a reader */
unsigned wf_shm_poll(wf_iface_t *iface);
void wf_shm_activate(wf_shm_link_t *link);
void wf_shm_deactivate(wf_shm_link_t *link);
void wf_shm_park_idle(wf_shm_iface_t *iface);
void wf_shm_notify(wf_shm_link_t *link);
ucs_status_t wf_shm_arm(wf_iface_t *iface);

/* shm_distance.c */
void wf_shm_gauge_distances(wf_shm_iface_t *iface);

/* shm_connect.c: the socket */
ucs_status_t wf_shm_listen(wf_shm_iface_t *iface);
ucs_status_t wf_shm_connect(wf_iface_t *iface, const wf_remote_t *remote, const wf_hello_t *hello,
                            wf_link_t **link);
void wf_shm_retry_pending(wf_shm_iface_t *iface);
void wf_shm_poke(const wf_shm_link_t *link);
bool wf_shm_send_bell(wf_shm_link_t *link);
void wf_shm_report_closed(wf_shm_link_t *link, ucs_status_t status, const char *why);
void wf_shm_close_link(wf_link_t *link);

#endif
