/*
 * Bounds the memory of unexpected messages. A sender spends credit on eager payloads; without any,
 * it announces them instead. It renews its own credit until a receiver that is over its budget
 * restrains it, by the link's sign or by a message. From then on credit comes with the receiver's
 * answers, as it has room.
 */
#ifndef WF_PROTO_BUDGET_H
#define WF_PROTO_BUDGET_H

#include "proto/engine.h"

enum {
    WF_MESSAGE_BOOKKEEPING = 128
};

void wf_budget_init(wf_worker_t *worker);
int64_t wf_budget_first_credit(const wf_worker_t *worker);

/* What the endpoint's peer may send from now on, for the caller to tell it. */
uint64_t wf_budget_credit(wf_ep_t *ep);

/* Admits the waiter, in turn, once there is room: at once, or else from the next tick on. */
void wf_budget_wait(wf_worker_t *worker, wf_waiter_t *waiter, bool at_once);

/* A receive has taken a payload from a sender that was waiting. */
void wf_budget_note_receive(wf_worker_t *worker);

unsigned wf_budget_tick(wf_worker_t *worker, wf_time_t now);
bool wf_budget_has_waiters(const wf_worker_t *worker);

void wf_credit_grant(wf_ep_t *ep, uint64_t credit);

/* For a sender that is out of credit. False if progress has to look for news of restraint first. */
bool wf_credit_renew(wf_ep_t *ep);
void wf_credit_restrain(wf_link_t *link);

/* Where a transport carries this news for nothing, a sender whose peer keeps up never runs out. */
bool wf_budget_has_spare_room(const wf_link_t *link);
void wf_credit_top_up(wf_link_t *link);

/* For a sender that is out of credit and has nothing to announce. */
void wf_credit_ask(wf_ep_t *ep);

/* A stream whose receive waits gets credit whatever else fills the budget. */
void wf_credit_reconsider(wf_ep_t *ep);
void wf_credit_forget_wish(wf_ep_t *ep);

WF_HANDLER(wf_on_credit_wanted);
WF_HANDLER(wf_on_credit);
WF_HANDLER(wf_on_restrain);

WF_INLINE void wf_credit_spend(wf_ep_t *ep, size_t length)
{
    wf_proto_ep(ep)->credit -= (int64_t)(length + WF_MESSAGE_BOOKKEEPING);
}

static inline void wf_credit_unspend(wf_ep_t *ep, size_t length)
{
    wf_proto_ep(ep)->credit += (int64_t)(length + WF_MESSAGE_BOOKKEEPING);
}

static inline void wf_budget_charge(wf_worker_t *worker, size_t length)
{
    wf_proto_worker(worker)->budget.buffered += length + WF_MESSAGE_BOOKKEEPING;
}

/* After keeping what came by `link`: if the budget is used up, its sender has to ask for credit. */
static inline void wf_budget_restrain(wf_link_t *link)
{
    const wf_budget_t *budget = &wf_proto_worker(wf_worker_of(link))->budget;
    if (wf_unlikely(budget->buffered >= budget->limit))
        wf_credit_restrain(link);
}

static inline void wf_budget_refund(wf_worker_t *worker, size_t length)
{
    wf_proto_worker(worker)->budget.buffered -= length + WF_MESSAGE_BOOKKEEPING;
}

#endif
