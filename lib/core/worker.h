/* A worker: the unit of progress. It owns ifaces, endpoints, requests and the matching queues. */
#ifndef WF_CORE_WORKER_H
#define WF_CORE_WORKER_H

#include "base/ids.h"
#include "base/lock.h"
#include "base/profile.h"
#include "core/deadline.h"
#include "core/offer.h"
#include "core/tally.h"
#include "core/unexpected.h"

struct wf_way;

/* What the protocols lend the core, which knows nothing of them. */
typedef struct {
    wf_handler_t on_message[WF_OP_KINDS];
    void *(*find_room)(wf_link_t *link, uint32_t op, uint64_t word, size_t *length);
    bool (*has_spare_room)(const wf_link_t *link);
    void (*on_spare_room)(wf_link_t *link);

    /* The protocols' workers and endpoints are larger structures that start with the core's. */
    size_t worker_size, ep_size;
    void (*worker_init)(wf_worker_t *worker);
    void (*worker_cleanup)(wf_worker_t *worker);
    /* Returns the number of events. */
    unsigned (*worker_tick)(wf_worker_t *worker, wf_time_t now);
    bool (*worker_needs_tick)(const wf_worker_t *worker);

    void (*ep_init)(wf_ep_t *ep);
    /* The endpoint has a way to its peer, or another one. */
    void (*ep_routed)(wf_ep_t *ep, const struct wf_way *way);
    /* Runs on each round of progress while the endpoint is busy. True if it has to run again. */
    bool (*ep_progress)(wf_ep_t *ep, unsigned *count);
    /* Whether anything still depends on the endpoint's link, or on the endpoint once that is gone.
     */
    bool (*ep_is_needed)(const wf_ep_t *ep);
    /* The link is about to be closed. */
    void (*ep_unlinking)(wf_ep_t *ep);
    /* The link is gone, and no request is bound any more. */
    void (*ep_failed)(wf_ep_t *ep);
    void (*ep_cleanup)(wf_ep_t *ep);
} wf_engine_t;

/* A usable device, as one worker has it. */
typedef struct {
    wf_device_t *device;
    wf_iface_t *iface; /* opened on first need */
    bool broken;       /* it could not be opened, and is not tried again */
    wf_offer_t offer;
    wf_tally_t past_sent, past_received; /* by endpoints that are gone */
} wf_lane_t;

typedef struct {
    int fd, signal, timer;
    wf_time_t timer_due; /* or 0 */
    bool external;       /* `fd` is in the user's own epoll set */
} wf_wakeup_t;

/* Where a round of progress is. */
typedef enum {
    WF_STAGE_NONE,
    WF_STAGE_POLL, /* a transport may be running */
    WF_STAGE_QUEUED,
} wf_stage_t;

struct ucp_worker {
    uint32_t plain_features; /* the context's; none if calls have to lock, or look for GPUs */
    bool shared;
    uint8_t stage;        /* wf_stage_t */
    bool stirred;         /* work was queued since the last round of progress looked */
    bool has_queued;      /* that, or an endpoint is busy */
    unsigned rounds;      /* of progress */
    unsigned thorough_in; /* rounds until one that reads the clock, however busy it is */
    unsigned clock_in;    /* idle rounds until one reads it */
    unsigned idle_rounds; /* in a row, roughly */
    wf_time_t ticked;
    void *armed_by; /* the thread that may be asleep, or NULL */
    wf_pool_t requests;
    wf_posted_t posted;
    wf_list_t busy;     /* endpoints with work that only progress can do */
    wf_list_t deferred; /* requests that are done, but were not to complete in their call */
    wf_lock_t lock;
    wf_owner_t owner;
    wf_unexpected_t unexpected;

    wf_context_t *context;
    const wf_engine_t *engine;
    unsigned events_interval;
    unsigned events_in; /* rounds from the next thorough one to a look at the descriptors */
    wf_iface_t all_ifaces;
    wf_ids_t ids;
    wf_list_t eps;
    wf_list_t used_eps;
    unsigned ep_count;
    wf_index_t pairs;      /* endpoints, by wf_pair_key() */
    struct wf_peer *peers; /* how many endpoints were made to each worker */
    wf_lane_t *lanes;
    unsigned lane_count;
    int seat; /* a socket, whose name tells the host's other workers which HCA this one took */
    wf_list_t listeners;
    wf_list_t gpu_views, stagers;
    wf_deadlines_t deadlines;
    wf_wakeup_t wakeup;
    uint64_t client_id;
    size_t am_alignment;
    ucs_thread_mode_t thread_mode;
    bool is_profiled;
    wf_lock_t profiled_lock; /* then does the work of `lock`; see guard.c */
    char name[UCP_ENTITY_NAME_MAX];
};

ucs_status_t wf_worker_create(wf_context_t *context, const ucp_worker_params_t *params,
                              const wf_engine_t *engine, wf_worker_t **worker);
void wf_worker_destroy(wf_worker_t *worker);

/* The lane's iface, or NULL if it cannot be opened. */
wf_iface_t *wf_lane_open(wf_worker_t *worker, wf_lane_t *lane);

WF_INLINE wf_worker_t *wf_worker_of(const wf_link_t *link)
{
    return WF_CONTAINER(link->iface->owner, wf_worker_t, owner);
}

/* Wakes a sleeper, or the next one to try. Needs no lock. */
void wf_worker_signal(const wf_worker_t *worker);

/* Wakes the sleeper, since what it armed no longer covers all work. */
void wf_worker_disarm(wf_worker_t *worker);

static inline void wf_worker_stir(wf_worker_t *worker)
{
    worker->stirred = worker->has_queued = true;
    if (wf_unlikely(worker->armed_by))
        wf_worker_disarm(worker);
}

/* Descriptors are looked at less and less often while nothing happens on them. */
static inline void wf_worker_expect_events(wf_worker_t *worker)
{
    worker->thorough_in = worker->events_interval = 1;
    worker->events_in = 0;
}

/* guard.c */
void wf_worker_start_profiling(wf_worker_t *worker);
void wf_worker_lock_slowly(wf_worker_t *worker);
void wf_worker_unlock_slowly(wf_worker_t *worker, wf_profile_site_t *site);

typedef struct {
    wf_worker_t *worker;
    wf_profile_site_t *site;
} wf_guard_t;

WF_INLINE wf_worker_t *wf_worker_lock(wf_worker_t *worker)
{
    if (worker->shared && wf_unlikely(!wf_lock_try(&worker->lock)))
        wf_worker_lock_slowly(worker);
    return worker;
}

WF_INLINE void wf_worker_unlock(const wf_guard_t *guard)
{
    if (!guard->worker->shared)
        return;
    if (wf_unlikely(guard->worker->lock.depth))
        wf_worker_unlock_slowly(guard->worker, guard->site);
    else
        wf_unlock(&guard->worker->lock);
}

/* Holds the worker's lock, if it needs one, to the end of the block: a scope of the profile. */
#define WF_WORKER_GUARD_IN(function, worker)                                       \
    static wf_profile_site_t guard_site_ = WF_PROFILE_SITE(function);              \
    const wf_guard_t guard_ __attribute__((cleanup(wf_worker_unlock), unused)) = { \
        wf_worker_lock(worker), &guard_site_}
#define WF_WORKER_GUARD(worker) WF_WORKER_GUARD_IN(__func__, worker)

#endif
