#include "core/rail.h"

#include "core/connect.h"
#include "core/failover.h"
#include "core/near.h"

#include <stdlib.h>

/* A port that was down may be back. */
#define REOPEN_AFTER (10 * WF_SECOND)

wf_rails_t *wf_rails_of(wf_ep_t *ep)
{
    return ep->rails ? ep->rails : (ep->rails = calloc(1, sizeof *ep->rails));
}

void wf_rails_note_loss(wf_ep_t *ep)
{
    ep->rails->reopen_near_at = wf_now_coarse() + REOPEN_AFTER;
}

static void free_rails(wf_rails_t *rails)
{
    for (wf_near_ports_t *ports = rails->near_ports, *next; ports; ports = next) {
        next = ports->next;
        free(ports->address);
        free(ports);
    }
    wf_routes_free(rails->routes);
    free(rails);
}

void wf_rails_take_routes(wf_ep_t *ep, wf_routes_t *routes)
{
    if (routes && wf_routes_have_rails(routes, ep->failover) && ep->status == UCS_OK &&
        wf_rails_of(ep))
        ep->rails->routes = routes;
    else
        wf_routes_free(routes);
}

static bool is_main_link(const wf_ep_t *ep, unsigned index)
{
    const wf_route_t *route = wf_routes_rails(ep->rails->routes) + index;
    return ep->lane == &ep->worker->lanes[route->lane] && ep->peer_lane == route->peer_lane;
}

static void open_rail(wf_ep_t *ep, unsigned index)
{
    const wf_routes_t *routes = ep->rails->routes;
    wf_routes_t *route = wf_routes_single(routes, routes->count + index);
    ep->rails->eps[index] = route ? wf_ep_open_rail(ep, route, WF_EP_RAIL) : NULL;
    if (ep->rails->eps[index])
        ep->rails->eps[index]->parent = ep;
}

void wf_rails_open(wf_ep_t *ep, unsigned count)
{
    wf_rails_t *rails = ep->rails;
    for (unsigned i = 0; rails && rails->routes && i < count; i++) {
        if (!rails->eps[i] && !is_main_link(ep, i) && wf_now_coarse() >= rails->reopen_at[i]) {
            rails->reopen_at[i] = wf_now_coarse() + REOPEN_AFTER;
            open_rail(ep, i);
        }
    }
}

wf_ep_t *wf_rail_ready(wf_ep_t *ep, unsigned index)
{
    if (!ep->rails || !ep->rails->routes)
        return NULL;
    wf_ep_t *rail = is_main_link(ep, index) ? ep : ep->rails->eps[index];
    return rail && wf_ep_is_ready(rail) ? rail : NULL;
}

bool wf_rail_attach(wf_ep_t *ep, wf_ep_t *rail)
{
    if (!wf_rails_of(ep)) {
        wf_ep_fail(rail, UCS_ERR_NO_MEMORY, "out of memory");
        return false;
    }
    for (size_t i = WF_MAX_RAILS; i < WF_COUNT(ep->rails->eps); i++) {
        if (!ep->rails->eps[i]) {
            ep->rails->eps[i] = rail;
            rail->parent = ep;
            return true;
        }
    }
    return false;
}

bool wf_rail_adopt(wf_ep_t *ep, wf_ep_t *rail)
{
    if (rail == ep || rail->parent)
        return rail == ep || rail->parent == ep;
    /* A listener's endpoints know each other by a token, not as workers. */
    return rail->role == WF_EP_RAIL && rail->status == UCS_OK && ep->role == WF_EP_MAIN &&
           (ep->contact || rail->peer_uid == ep->peer_uid) && wf_rail_attach(ep, rail);
}

// NOLINTNEXTLINE(misc-no-recursion): a rail has no rails
void wf_rails_close(wf_ep_t *ep)
{
    wf_rails_t *rails = ep->rails;
    if (!rails)
        return;
    for (size_t i = 0; i < WF_COUNT(rails->eps); i++) {
        wf_ep_t *rail = rails->eps[i];
        if (rail) {
            wf_ep_fail(rail, UCS_ERR_CANCELED, NULL);
            wf_ep_close_link(rail);
        }
    }
    free_rails(rails);
    ep->rails = NULL;
}

void wf_rail_leave_parent(wf_ep_t *rail)
{
    wf_ep_t *parent = rail->parent;
    if (!parent)
        return;
    if (rail->role == WF_EP_CARRIER)
        wf_failover_lose(parent, rail);
    else
        wf_rails_note_loss(parent);
    for (size_t i = 0; i < WF_COUNT(parent->rails->eps); i++) {
        if (parent->rails->eps[i] == rail)
            parent->rails->eps[i] = NULL;
    }
    rail->parent = NULL;
}
