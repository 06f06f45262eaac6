#include "proto/budget.h"

#include "base/log.h"
#include "proto/stream.h"

#include <stdlib.h>

#define STARVED_AFTER WF_SECOND
/* Time in which this worker made no progress says nothing of what its program waits for. */
#define LONGEST_TICK (50 * WF_MILLISECOND)

enum {
    FIRST_CREDIT = 512 << 10,
    LEAST_SHARE = 256 << 10,
    MOST_CREDIT = 4 << 20,
};

static wf_budget_t *budget_of(wf_worker_t *worker)
{
    return &wf_proto_worker(worker)->budget;
}

void wf_budget_init(wf_worker_t *worker)
{
    wf_budget_t *budget = budget_of(worker);
    budget->limit = wf_min(worker->context->settings.unexpected_budget, SIZE_MAX / 4);
    wf_list_init(&budget->waiting);
}

int64_t wf_budget_first_credit(const wf_worker_t *worker)
{
    return (int64_t)wf_min(FIRST_CREDIT, worker->context->settings.unexpected_budget / 2);
}

static size_t room(const wf_budget_t *budget)
{
    return budget->limit - wf_min(budget->buffered, budget->limit);
}

uint64_t wf_budget_credit(wf_ep_t *ep)
{
    const wf_budget_t *budget = budget_of(ep->worker);
    size_t share = wf_max(budget->limit / wf_max(ep->worker->ep_count, 1), LEAST_SHARE);
    _Atomic uint32_t *sign = ep->link ? ep->link->sign : NULL;
    if (sign && room(budget) && atomic_load_explicit(sign, memory_order_relaxed))
        atomic_store_explicit(sign, false, memory_order_relaxed);
    wf_proto_ep(ep)->restrains &= !room(budget);
    return wf_min(wf_min(share, MOST_CREDIT), room(budget));
}

void wf_budget_note_receive(wf_worker_t *worker)
{
    wf_budget_t *budget = budget_of(worker);
    budget->starved_for = 0;
    budget->peak = budget->buffered;
    budget->deepest_fall = 0;
}

static unsigned admit(wf_worker_t *worker)
{
    wf_budget_t *budget = budget_of(worker);
    unsigned count = 0;
    for (; !wf_list_is_empty(&budget->waiting); count++) {
        wf_waiter_t *waiter = wf_list_first(&budget->waiting, wf_waiter_t, node);
        if (waiter->length >= room(budget))
            break;
        wf_list_detach(&waiter->node);
        waiter->admit(waiter);
        wf_budget_note_receive(worker);
    }
    return count;
}

void wf_budget_wait(wf_worker_t *worker, wf_waiter_t *waiter, bool at_once)
{
    wf_budget_t *budget = budget_of(worker);
    if (wf_list_is_empty(&budget->waiting))
        wf_budget_note_receive(worker);
    wf_list_enlist(&budget->waiting, &waiter->node);
    if (at_once)
        admit(worker);
}

static void double_limit(wf_budget_t *budget)
{
    if (!budget->warned)
        wf_warn("%zu bytes of messages have no receive, and their senders have waited a second, so "
                "the budget for them doubles, now and whenever that happens again; post receives "
                "earlier, or raise UCX_UNEXPECTED_BUDGET",
                budget->buffered);
    budget->warned = true;
    budget->limit = wf_min(wf_max(2 * budget->limit, LEAST_SHARE), SIZE_MAX / 4);
    budget->starved_for = 0;
}

unsigned wf_budget_tick(wf_worker_t *worker, wf_time_t now)
{
    wf_budget_t *budget = budget_of(worker);
    wf_time_t elapsed = wf_min(now - budget->ticked, LONGEST_TICK);
    budget->ticked = now;
    if (wf_list_is_empty(&budget->waiting))
        return 0;

    /*
     * From the peak, since what was on its way still comes. Only a deeper fall than any before
     * counts, so that other traffic passing through cannot hide a standstill.
     */
    budget->peak = wf_max(budget->peak, budget->buffered);
    if (budget->peak - budget->buffered > budget->deepest_fall) {
        budget->deepest_fall = budget->peak - budget->buffered;
        budget->starved_for = 0;
    } else if ((budget->starved_for += elapsed) >= STARVED_AFTER) {
        double_limit(budget);
    }
    return admit(worker);
}

bool wf_budget_has_waiters(const wf_worker_t *worker)
{
    return !wf_list_is_empty(&((const wf_proto_worker_t *)worker)->budget.waiting);
}

bool wf_budget_has_spare_room(const wf_link_t *link)
{
    return !wf_budget_has_waiters(wf_worker_of(link)) &&
           wf_budget_credit(link->user) == MOST_CREDIT;
}

void wf_credit_top_up(wf_link_t *link)
{
    wf_credit_grant(link->user, MOST_CREDIT);
}

void wf_credit_grant(wf_ep_t *core, uint64_t credit)
{
    wf_proto_ep_t *ep = wf_proto_ep(core);
    int64_t granted = (int64_t)wf_min(credit, MOST_CREDIT);
    ep->restrained &= !granted;
    if (granted > ep->credit)
        ep->credit = granted;
}

bool wf_credit_renew(wf_ep_t *core)
{
    wf_proto_ep_t *ep = wf_proto_ep(core);
    const _Atomic uint32_t *sign = core->link->peer_sign;
    if (sign ? atomic_load_explicit(sign, memory_order_relaxed) : ep->restrained)
        return true;
    if (!sign && ep->renewed_in == core->worker->rounds) {
        wf_worker_stir(core->worker);
        return false;
    }
    ep->renewed_in = core->worker->rounds;
    wf_credit_grant(core, (uint64_t)wf_budget_first_credit(core->worker));
    return true;
}

void wf_credit_restrain(wf_link_t *link)
{
    wf_proto_ep_t *ep = link->user;
    if (link->sign)
        atomic_store_explicit(link->sign, true, memory_order_relaxed);
    else if (!ep->restrains)
        wf_ep_send_control(&ep->core, WF_MSG_RESTRAIN, 0, NULL, 0);
    ep->restrains = true;
}

WF_HANDLER(wf_on_restrain)
{
    wf_proto_ep(link->user)->restrained = true;
}

void wf_credit_ask(wf_ep_t *ep)
{
    if (!wf_proto_ep(ep)->credit_wanted)
        wf_ep_send_control(ep, WF_MSG_CREDIT_WANTED, 0, NULL, 0);
    wf_proto_ep(ep)->credit_wanted = true;
}

typedef struct {
    wf_waiter_t waiter;
    wf_ep_t *ep;
} wish_t;

static void grant_wish(wf_waiter_t *waiter)
{
    wf_ep_t *ep = WF_CONTAINER(waiter, wish_t, waiter)->ep;
    wf_proto_ep(ep)->restrains = false;
    wf_ep_send_control(ep, WF_MSG_CREDIT, wf_max(wf_budget_credit(ep), LEAST_SHARE), NULL, 0);
}

void wf_credit_reconsider(wf_ep_t *ep)
{
    wf_waiter_t *wish = wf_proto_ep(ep)->credit_wish;
    if (wish && !wf_list_is_empty(&wish->node) && wf_stream_is_starved(ep)) {
        wf_list_detach(&wish->node);
        grant_wish(wish);
    }
}

void wf_credit_forget_wish(wf_ep_t *core)
{
    wf_proto_ep_t *ep = wf_proto_ep(core);
    if (ep->credit_wish)
        wf_list_remove(&ep->credit_wish->node);
    free(ep->credit_wish);
    ep->credit_wish = NULL;
}

WF_HANDLER(wf_on_credit_wanted)
{
    wf_proto_ep_t *ep = link->user;
    if (!ep->credit_wish) {
        wish_t *wish = malloc(sizeof *wish);
        if (!wish) {
            wf_ep_fail(&ep->core, UCS_ERR_NO_MEMORY, "out of memory");
            return;
        }
        *wish = (wish_t){.waiter.admit = grant_wish, .ep = &ep->core};
        wf_list_init(&wish->waiter.node);
        ep->credit_wish = &wish->waiter;
    }
    wf_budget_wait(ep->core.worker, ep->credit_wish, true);
    wf_credit_reconsider(&ep->core);
}

WF_HANDLER(wf_on_credit)
{
    wf_proto_ep(link->user)->credit_wanted = false;
    wf_credit_grant(link->user, word);
}
