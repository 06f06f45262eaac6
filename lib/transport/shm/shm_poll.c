/*
 * Which rings an iface polls. Beyond a few, a link that has been idle is parked, and costs nothing
 * until its writer rings the iface's bell.
 */
#include "transport/shm/shm.h"

enum {
    ALWAYS_POLLED = 4,
    /* To poll more links than this takes longer than a bell does, so none waits for a tick. */
    CROWD = 64,
    POLLS_PER_PARKING = 16,
    MOST_IMPATIENCE = 1024,
    LOOKS_PER_CLOCK = 16,
};

#define LONGEST_REST ((wf_time_t)600)
#define LONGEST_LINGER (2 * WF_MICROSECOND)

void wf_shm_deactivate(wf_shm_link_t *link)
{
    if (link->base.ready && !link->parked)
        wf_shm_iface_of(link)->active_count--;
    wf_list_detach(&link->node);
}

void wf_shm_activate(wf_shm_link_t *link)
{
    wf_shm_iface_t *iface = wf_shm_iface_of(link);
    if (link->base.ready && !link->parked)
        return;
    wf_list_remove(&link->node);
    wf_list_append(&iface->active, &link->node);
    iface->active_count++;
    link->base.ready = true;
    link->parked = false;
    link->idle_at = UINT64_MAX;
    wf_iface_start_polling(&iface->base);
}

static void unpark_woken(wf_list_t *parked)
{
    wf_list_for_each (link, parked, wf_shm_link_t, node) {
        if (!(link->mine->attention & WF_SHM_PARKED) || wf_ring_has_record(&link->reader))
            wf_shm_activate(link);
    }
}

static WF_NOINLINE void answer_bell(wf_shm_iface_t *iface)
{
    for (uint64_t rung = atomic_exchange(&iface->bell->rung, 0); rung; rung &= rung - 1)
        unpark_woken(&iface->parked[__builtin_ctzll(rung)]);
}

/* Changes with each send. */
static uint32_t sent_mark(const wf_shm_link_t *link)
{
    return link->writer.offset + link->writer.turn + !link->writer.baton;
}

/*
 * A reader on the heels of a busy writer takes each line away while it is being written, and slows
 * it to a line transfer or two per message. So one that has caught up in a run of messages lets the
 * writer get ahead, for a time that is small beside the run. An exchange is never a run.
 */
static void plan_rest(wf_shm_link_t *link)
{
    wf_time_t now = wf_now();
    if (link->run_start)
        link->rest_until = now + wf_min((now - link->run_start) / 2, LONGEST_REST);
    else
        link->run_start = now;
}

static WF_NOINLINE void rest(wf_shm_link_t *link)
{
    while (sent_mark(link) == link->run_mark && wf_now() < link->rest_until)
        continue;
    link->rest_until = 0;
}

static WF_NOINLINE unsigned receive(wf_shm_link_t *link)
{
    if (sent_mark(link) != link->run_mark) {
        link->run_mark = sent_mark(link);
        link->run_start = link->reader.run = 0;
    }
    unsigned count = wf_ring_drain(&link->reader, &link->base);
    if (link->reader.run > 2 && count > 1 && count < WF_RING_BATCH &&
        sent_mark(link) == link->run_mark)
        plan_rest(link);
    if (wf_unlikely(link->reader.corrupt)) {
        wf_shm_report_closed(link, UCS_ERR_IO_ERROR, "its shared memory is corrupt");
    } else if (atomic_load_explicit(&link->peer->attention, memory_order_relaxed) &
               WF_SHM_MAY_BLOCK) {
        atomic_thread_fence(memory_order_seq_cst);
        if (link->peer->wants_room && atomic_exchange(&link->peer->wants_room, 0))
            wf_shm_poke(link);
    }
    return count;
}

static bool await_record(const wf_shm_link_t *link)
{
    for (wf_time_t end = 0, now = 0; now <= end; end = end ? end : now + LONGEST_LINGER) {
        for (unsigned look = 0; look < LOOKS_PER_CLOCK; look++) {
            if (wf_ring_has_record(&link->reader))
                return true;
            wf_cpu_relax();
        }
        now = wf_now();
    }
    return false;
}

/*
 * Some callers enter the kernel after each idle poll, which takes longer than an answer does. So
 * the first one after a question waits for the answer: less and less often while that is in vain.
 */
static WF_NOINLINE unsigned linger(wf_shm_link_t *link)
{
    link->lingered_turn = link->reader.turn;
    if (wf_shm_iface_of(link)->active_count > ALWAYS_POLLED)
        return 0; /* the next message is as likely to come by another link */
    if (link->to_linger) {
        link->to_linger--;
        return 0;
    }
    if (await_record(link)) {
        link->impatience /= 2;
        return receive(link);
    }
    link->to_linger = link->impatience;
    link->impatience = (uint16_t)wf_min(2 * (size_t)link->impatience + 1, MOST_IMPATIENCE);
    return 0;
}

/*
 * Writers read the attention word with no fence, so one may miss a flag that was set just as it
 * wrote. Hence a link is polled until the next call after the flag is set, and parked links are
 * still looked at in turn.
 */
static void park_unmoved(wf_shm_iface_t *iface, bool sends_bells)
{
    wf_list_for_each (link, &iface->active, wf_shm_link_t, node) {
        uint64_t position =
            (uint64_t)(link->reader.lap + link->reader.turn) << 32 | link->reader.offset;
        if (position != link->idle_at || wf_ring_has_record(&link->reader) || link->starved) {
            link->idle_at = position;
            link->starved &= wf_ring_backlog(&link->writer) != 0;
        } else if (link->mine->attention & WF_SHM_PARKED) {
            wf_shm_deactivate(link);
            wf_list_append(&iface->parked[link->mine->bell_bit % WF_SHM_BELL_BITS], &link->node);
            link->parked = true;
        } else if (sends_bells ? wf_shm_send_bell(link) : link->bell_sent) {
            link->mine->attention |= WF_SHM_PARKED;
            atomic_thread_fence(memory_order_seq_cst); /* pairs with that of wf_shm_notify() */
        }
    }
}

static WF_NOINLINE unsigned poll_crowd(wf_shm_iface_t *iface)
{
    unsigned count = 0;
    wf_list_for_each (link, &iface->active, wf_shm_link_t, node) {
        if (wf_ring_has_record(&link->reader))
            count += receive(link);
    }
    if (++iface->crowded_polls % POLLS_PER_PARKING == 0)
        park_unmoved(iface, false);
    return count;
}

unsigned wf_shm_poll(wf_iface_t *base)
{
    wf_shm_iface_t *iface = (wf_shm_iface_t *)base;
    if (iface->bell) {
        if (atomic_load_explicit(&iface->bell->rung, memory_order_relaxed))
            answer_bell(iface);
        if (iface->active_count > CROWD)
            return poll_crowd(iface);
    }

    unsigned count = 0;
    wf_list_for_each (link, &iface->active, wf_shm_link_t, node) {
        if (wf_unlikely(link->rest_until))
            rest(link);
        if (wf_ring_has_record(&link->reader))
            count += receive(link);
        else if (wf_unlikely(link->to_claim))
            wf_shm_claim_while_idle(link);
        else if (wf_unlikely(link->lingered_turn != link->reader.turn) && !link->writer.baton &&
                 !count)
            count = linger(link);
    }
    return count;
}

void wf_shm_park_idle(wf_shm_iface_t *iface)
{
    unpark_woken(&iface->parked[iface->next_audit++ % WF_SHM_BELL_BITS]);
    if (iface->active_count > CROWD) {
        wf_list_for_each (link, &iface->active, wf_shm_link_t, node)
            wf_shm_send_bell(link);
    }
    if (iface->active_count > ALWAYS_POLLED && iface->crowded_polls < POLLS_PER_PARKING)
        park_unmoved(iface, true);
    iface->crowded_polls = 0;
}

void wf_shm_notify(wf_shm_link_t *link)
{
    const uint32_t asleep = WF_SHM_PARKED | WF_SHM_BLOCKED;
    atomic_thread_fence(memory_order_seq_cst);
    if (!(link->peer->attention & asleep))
        return;

    uint32_t asked = atomic_fetch_and(&link->peer->attention, ~asleep);
    if ((asked & WF_SHM_PARKED) && link->peer_bell) {
        link->peer_bell->rung |= (uint64_t)1 << link->peer->bell_bit % WF_SHM_BELL_BITS;
        if (!link->peer_bell->blocked || !atomic_exchange(&link->peer_bell->blocked, 0))
            asked &= ~(uint32_t)WF_SHM_PARKED;
    }
    if (asked & asleep)
        wf_shm_poke(link);
}

static bool arm_link(wf_shm_link_t *link)
{
    /* If the owner had not said that it sleeps, a send under way has no fence: a tick finds it. */
    if (!(link->mine->attention & WF_SHM_MAY_BLOCK))
        link->base.iface->needs_tick = true;
    link->mine->attention |= WF_SHM_BLOCKED | WF_SHM_MAY_BLOCK;
    if (link->starved)
        link->mine->wants_room = 1;
    atomic_thread_fence(memory_order_seq_cst);
    if (wf_ring_has_record(&link->reader))
        return false;
    /* A reader that has records left will see wants_room after it takes them. */
    if (link->starved && !wf_ring_backlog(&link->writer)) {
        link->starved = false;
        return false;
    }
    return true;
}

ucs_status_t wf_shm_arm(wf_iface_t *base)
{
    wf_shm_iface_t *iface = (wf_shm_iface_t *)base;
    base->tick_due = wf_acceptor_due(&iface->acceptor);
    base->needs_tick = false;
    wf_list_for_each (link, &iface->pending, wf_shm_link_t, node)
        base->needs_tick |= !link->socket.interest;

    wf_list_for_each (link, &iface->active, wf_shm_link_t, node) {
        if (!arm_link(link))
            return UCS_ERR_BUSY;
    }
    if (!iface->bell)
        return UCS_OK;
    iface->bell->blocked = 1;
    return iface->bell->rung ? UCS_ERR_BUSY : UCS_OK;
}
