#include "core/progress.h"

#include "core/listener.h"

#include <sched.h>
#include <stdatomic.h>

/* The coarse clock moves every 1 to 10 ms, as the kernel was built. No timer needs the former. */
#define SHORTEST_TICK (3 * WF_MILLISECOND)

/* In rounds. */
enum {
    /* Between two looks at the descriptors, at most: a system call is many rounds' time. */
    LONGEST_INTERVAL = 8192,
    LONGEST_INTERVAL_UNCONNECTED = 16,
    /* Between two looks at the clock, however busy the worker is. */
    THOROUGH_INTERVAL = 64,
    /* Idle ones between two looks at the clock, unless the first of them found a tick due. */
    CLOCK_INTERVAL = 4,
    /* Idle ones in a row, after which a process that waits for this core gets it. */
    YIELD_AFTER = 2048,
};

static void plan_thorough_round(wf_worker_t *worker, unsigned rounds_to_events)
{
    worker->thorough_in = (unsigned)wf_min(rounds_to_events, THOROUGH_INTERVAL);
    worker->events_in = rounds_to_events - worker->thorough_in;
}

static unsigned take_events(wf_worker_t *worker)
{
    /* The first round after arming comes here, and may use up what was to wake another thread. */
    if (worker->armed_by && worker->armed_by != __builtin_thread_pointer())
        wf_worker_disarm(worker);
    worker->armed_by = NULL;

    unsigned count = wf_events_dispatch(&worker->owner.events);
    unsigned longest =
        wf_list_is_empty(&worker->owner.polled) ? LONGEST_INTERVAL_UNCONNECTED : LONGEST_INTERVAL;
    worker->events_interval =
        count ? 1 : (unsigned)wf_min(2 * (size_t)worker->events_interval, longest);
    plan_thorough_round(worker, worker->events_interval);
    return count;
}

static WF_NOINLINE unsigned tick(wf_worker_t *worker, wf_time_t now)
{
    worker->ticked = now;
    unsigned count = take_events(worker);
    for (unsigned i = 0; i < worker->lane_count; i++) {
        wf_lane_t *lane = &worker->lanes[i];
        if (lane->iface && lane->device->transport->tick)
            lane->device->transport->tick(lane->iface, now);
        if (lane->device->cache)
            wf_cache_collect(lane->device->cache);
    }
    wf_listeners_tick(worker);
    return count + worker->engine->worker_tick(worker, now);
}

unsigned wf_progress_poll_all(wf_iface_t *all)
{
    wf_owner_t *owner = all->owner;
    unsigned count = 0;
    for (wf_list_t *at = owner->polled.next; at != &owner->polled; at = at->next) {
        wf_iface_t *iface = WF_CONTAINER(at, wf_iface_t, polled);
        count += iface->poll(iface);
    }
    return count;
}

unsigned wf_progress_thoroughly(wf_worker_t *worker)
{
    unsigned count = 0;
    if (worker->events_in)
        plan_thorough_round(worker, worker->events_in);
    else
        count = take_events(worker);
    count += wf_progress_poll(&worker->owner);
    return wf_progress_timers(worker, count);
}

static bool is_yield_due(wf_worker_t *worker)
{
    if (wf_likely(worker->idle_rounds < YIELD_AFTER))
        return false;
    worker->idle_rounds = 0;
    return true;
}

/* Time, not a count of rounds, so that a program that seldom calls is served in each call. */
unsigned wf_progress_timers(wf_worker_t *worker, unsigned count)
{
    wf_time_t now = wf_now_coarse();
    worker->clock_in = CLOCK_INTERVAL;
    if (wf_unlikely(now - worker->ticked >= SHORTEST_TICK)) {
        worker->clock_in = 1;
        count += tick(worker, now);
    }
    worker->idle_rounds = count ? 0 : worker->idle_rounds + CLOCK_INTERVAL;
    if (!worker->shared && is_yield_due(worker))
        sched_yield();
    return wf_progress_end(worker, count);
}

static void on_message_unless_failed(wf_link_t *link, uint32_t op, uint64_t word, const void *data,
                                     size_t length)
{
    const wf_ep_t *ep = link->user;
    if (ep->status == UCS_OK)
        ep->worker->engine->on_message[op % WF_OP_KINDS](link, op, word, data, length);
}

void wf_progress_set_screening(wf_worker_t *worker, bool screens)
{
    const wf_handler_t *plain = worker->engine->on_message;
    wf_handler_t *handlers = worker->owner.upcalls.on_message;
    for (size_t kind = 0; kind < WF_OP_KINDS; kind++) {
        /* Any other handler, such as that of a worker which is going, stays. */
        if (handlers[kind] == plain[kind] || handlers[kind] == on_message_unless_failed)
            handlers[kind] = screens ? on_message_unless_failed : plain[kind];
    }
}

unsigned wf_progress_queued(wf_worker_t *worker, unsigned count)
{
    /* Callbacks add to both lists; what they add waits for the next round. */
    wf_list_t turn;
    worker->stage = WF_STAGE_QUEUED;
    worker->stirred = false;
    if (wf_unlikely(worker->owner.upcalls.on_message[0] == on_message_unless_failed))
        wf_progress_set_screening(worker, false);

    wf_list_move_all(&turn, &worker->deferred);
    for (; !wf_list_is_empty(&turn); count++) {
        wf_request_t *request = wf_list_first(&turn, wf_request_t, node);
        wf_list_remove(&request->node);
        wf_request_complete(request, request->transfer.result);
    }

    wf_list_move_all(&turn, &worker->busy);
    while (!wf_list_is_empty(&turn)) {
        wf_ep_t *ep = wf_list_first(&turn, wf_ep_t, busy);
        wf_list_detach(&ep->busy);
        count += wf_ep_progress(ep);
    }

    worker->has_queued = worker->stirred || !wf_list_is_empty(&worker->busy);
    worker->stage = WF_STAGE_NONE;
    if (count)
        worker->idle_rounds = 0;
    return count;
}

WF_INLINE bool is_wanted(wf_lock_t *lock)
{
    return atomic_load_explicit(&lock->waiters, memory_order_relaxed);
}

WF_INLINE unsigned progress_with(wf_worker_t *worker, wf_lock_t *lock)
{
    wf_lock(lock);
    unsigned count = wf_progress(worker);
    bool yields = is_yield_due(worker);
    wf_unlock(lock);
    if (yields)
        sched_yield();
    return count;
}

static WF_COLD unsigned progress_profiled(wf_worker_t *worker)
{
    static wf_profile_site_t busy = WF_PROFILE_SITE("ucp_worker_progress"),
                             idle = WF_PROFILE_SITE("ucp_worker_progress (idle)");
    if (is_wanted(&worker->profiled_lock))
        sched_yield();
    wf_profile_begin();
    unsigned count = progress_with(worker, &worker->profiled_lock);
    if (count)
        wf_profile_end(&busy, 0);
    else
        wf_profile_end_idle(&idle);
    return count;
}

unsigned wf_progress_shared(wf_worker_t *worker)
{
    /* A thread that polls in a loop would otherwise keep the others from ever sending. */
    if (is_wanted(&worker->lock)) {
        if (worker->is_profiled)
            return progress_profiled(worker);
        sched_yield();
    }
    return progress_with(worker, &worker->lock);
}
