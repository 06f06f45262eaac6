/* Progress that is the same for RC and UD: datagrams, upcalls about links, and timers. */
#include "transport/ib/iface.h"

#include <sys/timerfd.h>
#include <unistd.h>

/* Probes stay under a thousand a second, however many links there are. */
#define PROBE_INTERVAL WF_SECOND
#define LONGEST_PROBE_INTERVAL (UINT64_MAX / 4)
#define PROBE_INTERVAL_PER_LINK WF_MILLISECOND
#define PROBE_GRACE (100 * WF_MILLISECOND)

/* How often the stand-in looks in: where a peer may wait for acknowledgements, and elsewhere. */
#define BRISK_VISITS (20 * WF_MILLISECOND)
#define CALM_VISITS (200 * WF_MILLISECOND)

enum {
    PROBES_AT_ONCE = 64,
    ROUNDS_BETWEEN_CHORES = 256,
};

unsigned wf_ib_receive(wf_ib_iface_t *iface, bool by_owner)
{
    WF_IB_GUARD(iface);
    wf_ib_datagrams_t *datagrams = &iface->datagrams;
    struct ibv_wc completions[WF_IB_BATCH];
    int count = ibv_poll_cq(datagrams->receive_cq, WF_IB_BATCH, completions);
    for (int i = 0; i < count; i++) {
        size_t length;
        const void *bytes = wf_ib_datagram_of(datagrams, &completions[i], &length);
        if (!bytes)
            continue; /* the queue pair has failed, and would flush the buffer again */
        if (!wf_ib_handshake_receive(iface, bytes, length, by_owner) && iface->ops->on_datagram)
            iface->ops->on_datagram(iface, bytes, length, by_owner);
        wf_ib_receiver_recycle(&datagrams->receiver, wf_pointer(completions[i].wr_id));
    }
    return count > 0 ? (unsigned)count : 0;
}

/* No more than the queue's buffers can have been waiting, so a flood does not keep us here. */
static unsigned receive_all(wf_ib_iface_t *iface, bool by_owner)
{
    unsigned total = 0, count;
    do {
        total += count = wf_ib_receive(iface, by_owner);
    } while (count == WF_IB_BATCH && total < iface->datagrams.receiver.pool.count);
    return total;
}

/* The owner first gets the messages and tickets that came before the break. */
static WF_COLD unsigned report_breaks(wf_ib_iface_t *iface)
{
    wf_list_t broken;
    wf_list_move_all(&broken, &iface->broken);
    wf_unlock(&iface->lock);
    unsigned count = iface->ops->drain(iface);
    wf_lock(&iface->lock);

    wf_list_for_each (link, &broken, wf_ib_link_t, node) {
        wf_ib_link_set_timed(link, false);
        link->delivers = false;
        iface->base.owner->upcalls.on_closed(&link->base, (ucs_status_t)link->status,
                                             link->why ? link->why : "the link broke");
        count++;
    }
    return count;
}

unsigned wf_ib_do_chores(wf_ib_iface_t *iface)
{
    unsigned count = wf_ib_receive(iface, true);
    WF_IB_GUARD(iface);
    if (wf_unlikely(iface->news)) {
        count += iface->news;
        iface->news = 0;
        wf_ib_handshake_take_kept(iface);
    }
    wf_list_for_each (link, &iface->offered, wf_ib_link_t, node)
        count += wf_ib_handshake_offer(link);
    if (wf_unlikely(!wf_list_is_empty(&iface->broken)))
        count += report_breaks(iface);

    bool is_calm = !count && wf_list_is_empty(&iface->timed) && wf_list_is_empty(&iface->offered) &&
                   wf_list_is_empty(&iface->broken);
    iface->chores_in = is_calm ? ROUNDS_BETWEEN_CHORES : 1;
    return count;
}

/* ---- timers ---- */

static bool is_path_in_use(const wf_ib_link_t *link)
{
    return (int32_t)(link->last_datagram - (uint32_t)wf_ib_iface_of(link)->datagrams.completed) > 0;
}

static void run_timers(wf_ib_iface_t *iface, wf_time_t now, bool by_owner)
{
    wf_ib_datagrams_reap(&iface->datagrams);
    wf_list_for_each (link, &iface->timed, wf_ib_link_t, node) {
        if (wf_ib_is_established(link))
            iface->ops->link_tick(link, now);
        else if (!by_owner || now < link->due)
            continue;
        else if (link->state != WF_IB_RETIRED)
            wf_ib_handshake_resend(link, now);
        else if (!is_path_in_use(link))
            wf_ib_link_destroy(link);
    }
}

wf_time_t wf_ib_probe_interval(const wf_ib_iface_t *iface)
{
    wf_time_t chosen = iface->base.owner->settings->keepalive_interval;
    return chosen ? wf_min(chosen, LONGEST_PROBE_INTERVAL) : PROBE_INTERVAL;
}

static void probe_some(wf_ib_iface_t *iface, wf_time_t now)
{
    /* After an absence, what peers could not send meanwhile comes first. It may be a farewell. */
    iface->probes_put_off = !iface->probes_put_off && now > iface->probe_due + PROBE_GRACE;
    if (iface->probes_put_off) {
        iface->probe_due = now + PROBE_GRACE;
        return;
    }
    size_t total = iface->links.key_count, share = wf_min(total, PROBES_AT_ONCE);
    iface->probe_due =
        now + (wf_ib_probe_interval(iface) + total * PROBE_INTERVAL_PER_LINK) / total * share;

    wf_list_t *last = iface->resting.prev;
    for (wf_list_t *at = &iface->resting; share && at != last; share--) {
        at = iface->resting.next;
        wf_ib_link_t *link = WF_CONTAINER(at, wf_ib_link_t, node);
        wf_ib_link_set_timed(link, false); /* to the end of the line */
        if (link->state == WF_IB_OPEN && !link->heard)
            iface->ops->link_probe(link);
        link->heard = false;
    }
}

static void break_for_port(wf_ib_link_t *link)
{
    const char *why = wf_ib_port_failure(wf_ib_iface_of(link)->port);
    if (why)
        wf_ib_link_break(link,
                         link->state == WF_IB_REQUESTING ? UCS_ERR_UNREACHABLE : UCS_ERR_IO_ERROR,
                         "%s: %s", link->base.iface->device->name, why);
}

void wf_ib_tick(wf_iface_t *base, wf_time_t now)
{
    /* An answer may be waiting, or a retired link's last completions. */
    wf_ib_iface_t *iface = wf_ib_iface(base);
    iface->unreported += receive_all(iface, true);
    iface->unreported += wf_ib_do_chores(iface);
    if (iface->is_started)
        iface->unreported += iface->ops->drain(iface);

    WF_IB_GUARD(iface);
    iface->owner_was_here = true;
    if (wf_unlikely(wf_ib_port_failure(iface->port)))
        wf_ib_for_each_link(iface, break_for_port);
    run_timers(iface, now, true);
    if (iface->links.key_count && now >= iface->probe_due)
        probe_some(iface, now);
}

/* ---- the stand-in ---- */

static bool resends(const wf_ib_iface_t *iface)
{
    return iface->ops->link_tick && iface->links.key_count;
}

static void stand_in(wf_ib_iface_t *iface)
{
    iface->news += receive_all(iface, false);
    if (resends(iface))
        run_timers(iface, wf_now(), false);
    else
        wf_ib_datagrams_reap(&iface->datagrams);
}

/* Returns the time until the next visit. */
static wf_time_t visit(wf_ib_iface_t *iface)
{
    wf_ib_take_events(iface->port->hca);
    if (!wf_lock_try(&iface->lock))
        return BRISK_VISITS;

    wf_time_t wait = resends(iface) ? BRISK_VISITS : CALM_VISITS;
    if (!iface->owner_was_here)
        stand_in(iface);
    iface->owner_was_here = false;
    wf_unlock(&iface->lock);
    return wait;
}

static bool finish(wf_service_watch_t *watch)
{
    wf_ib_iface_t *iface = WF_CONTAINER(watch, wf_ib_iface_t, stand_in);
    wf_ib_take_events(iface->port->hca);
    if (!wf_lock_try(&iface->lock))
        return false;
    stand_in(iface);
    bool is_done = wf_ib_part(iface);
    wf_unlock(&iface->lock);
    return is_done;
}

/* This also takes back the expiry that made the timer readable. */
static void visit_after(const wf_watch_t *timer, wf_time_t wait)
{
    timerfd_settime(timer->fd, 0, &(struct itimerspec){.it_value.tv_nsec = (long)wait}, NULL);
}

static void on_timer(wf_watch_t *timer, uint32_t ready)
{
    (void)ready;
    visit_after(timer, visit(WF_CONTAINER(timer, wf_ib_iface_t, stand_in.watch)));
}

bool wf_ib_stand_in_start(wf_ib_iface_t *iface)
{
    wf_watch_t *timer = &iface->stand_in.watch;
    *timer = (wf_watch_t){.fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC), .on_ready = on_timer};
    if (timer->fd < 0) {
        wf_ib_log_failure(iface->port, UCS_LOG_LEVEL_ERROR, "create a timer");
        return false;
    }
    visit_after(timer, BRISK_VISITS);
    iface->stand_in.finish = finish;
    if (wf_service_add(&iface->stand_in, WF_SERVICE_GENERAL) == UCS_OK)
        return true;
    close(timer->fd);
    return false;
}
