/*
 * UCP_ERR_HANDLING_MODE_FAILOVER. The endpoint's link is a journal, whose carriers are rails.
 * Either side may open those, and takes records from all of them, so the two need not agree on one.
 * Each side's first record is its address, by which the other finds routes of its own.
 */
#ifndef WF_CORE_FAILOVER_H
#define WF_CORE_FAILOVER_H

#include "core/journal.h"

typedef struct wf_failover {
    wf_journal_t journal;
    wf_route_t main;     /* that the endpoint's plan is for */
    wf_routes_t *routes; /* NULL until the peer's address is known */

    /* A search for a carrier starts the routes one after another, and lets them race. */
    unsigned first, started;
    bool redials; /* the first is the route whose socket the far side has just ended */
    wf_time_t next_start;
    wf_ep_t *candidates[WF_MAX_ROUTES]; /* in the order of the search */

    unsigned losses; /* of carriers, since a record last got through */
    uint64_t moved;  /* records by then, both ways */
    ucs_status_t last_loss;
} wf_failover_t;

/* Whether the user asks for it, and the best route is one that can fail alone. */
bool wf_failover_is_wanted(const wf_worker_t *worker, const ucp_ep_params_t *params,
                           const wf_routes_t *routes);

/* Gives a new endpoint its journal. `routes` is NULL where the peer has begun. May fail it. */
void wf_failover_start(wf_ep_t *ep, const wf_lane_t *lane, wf_routes_t *routes);

/* Takes the routes, which serve if the peer has begun and its address has not come yet. */
void wf_failover_offer_routes(wf_ep_t *ep, wf_routes_t *routes);

/* Its part of the endpoint's turn in progress. True if it has to run again. */
bool wf_failover_progress(wf_ep_t *ep);

/* When its search goes on with no event to prompt it, or 0. A sleeper has to wake by then. */
wf_time_t wf_failover_due(const wf_failover_t *failover);

/* A carrier has failed, and leaves its parent. */
void wf_failover_lose(wf_ep_t *ep, const wf_ep_t *carrier);

void wf_failover_free(wf_ep_t *ep);

void wf_failover_on_message(wf_link_t *link, uint32_t op, uint64_t word, const void *data,
                            size_t length);

#endif
