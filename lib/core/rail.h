/*
 * Rails: further links to an endpoint's peer, for the parts of large payloads. Each has an endpoint
 * of its own, which no user holds. Whoever has the payloads opens them, on first need.
 */
#ifndef WF_CORE_RAIL_H
#define WF_CORE_RAIL_H

#include "core/ep.h"

typedef struct wf_rails {
    wf_routes_t *routes; /* NULL if all the rails are the peer's */
    wf_time_t reopen_at[WF_MAX_RAILS];
    wf_time_t reopen_near_at; /* see near.h; 0 until a rail is lost */
    struct wf_near_ports *near_ports;
    /* Ours, by their place in the routes; then the peer's, and carriers. Any may be NULL. */
    wf_ep_t *eps[3 * WF_MAX_RAILS + 2 * WF_MAX_ROUTES];
} wf_rails_t;

/* Made on first use. NULL if memory is short. */
wf_rails_t *wf_rails_of(wf_ep_t *ep);

void wf_rails_note_loss(wf_ep_t *ep);

/*
 * Takes routes that the endpoint is done with, which may be NULL, and keeps them if they have rails
 * to open later. If memory is short there are none.
 */
void wf_rails_take_routes(wf_ep_t *ep, wf_routes_t *routes);

/* Starts to connect those of the first `count` rails that are missing. */
void wf_rails_open(wf_ep_t *ep, unsigned count);

/* What carries a rail now, which may be the endpoint itself. NULL while nothing does. */
wf_ep_t *wf_rail_ready(wf_ep_t *ep, unsigned index);

/* Makes a rail end with `ep`. False if that has no room for it. */
bool wf_rail_attach(wf_ep_t *ep, wf_ep_t *rail);

/* The same where a peer has sent a part on `rail`. False if it cannot be one of `ep`'s. */
bool wf_rail_adopt(wf_ep_t *ep, wf_ep_t *rail);

/* These two are for an endpoint that has failed or is going. */
void wf_rails_close(wf_ep_t *ep);
void wf_rail_leave_parent(wf_ep_t *rail);

#endif
