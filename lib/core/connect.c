#include "core/connect.h"

#include "base/log.h"
#include "core/failover.h"
#include "core/rail.h"
#include "core/sockaddr.h"

#include <errno.h>
#include <stdlib.h>

enum {
    HELLO_SAME_HOST = 1 << 0,
    HELLO_TO_CLIENT = 1 << 1, /* from a listener's side; from_uid is the client's token */
    HELLO_RAIL = 1 << 2,
    HELLO_CARRIER = 1 << 3,
    HELLO_RESUMES = 1 << 4, /* a journal that has met its peer, so a new one will not do */
    HELLO_LANE_SHIFT = 16,
};

static wf_route_t route_in_use(const wf_ep_t *ep, const wf_routes_t *routes)
{
    if (ep->failover)
        return ep->failover->main;
    for (unsigned i = 0; routes && i < routes->count; i++) {
        const wf_route_t *route = &routes->routes[i];
        if (&ep->worker->lanes[route->lane] == ep->lane && route->peer_lane == ep->peer_lane)
            return *route;
    }
    return wf_route_mirror(ep->worker, ep->lane);
}

void wf_ep_plan(wf_ep_t *ep, const wf_routes_t *routes)
{
    wf_way_t way =
        wf_routes_way(ep->worker, routes, route_in_use(ep, routes), ep->same_host, ep->failover);
    ep->worker->engine->ep_routed(ep, &way);
    wf_ep_update_gate(ep);
}

void wf_ep_set_routes(wf_ep_t *ep, wf_routes_t *routes)
{
    if (!ep->lane && routes->count) {
        ep->lane = &ep->worker->lanes[routes->routes[0].lane];
        ep->peer_lane = routes->routes[0].peer_lane;
    }
    if (ep->lane)
        wf_ep_plan(ep, routes);
    if (ep->link)
        wf_rails_take_routes(ep, routes);
    else
        ep->routes = routes;
}

static wf_lane_t *lane_of(wf_worker_t *worker, const wf_link_t *link)
{
    wf_lane_t *lane = worker->lanes;
    while (lane->iface != link->iface)
        lane++;
    return lane;
}

void wf_ep_attach(wf_ep_t *ep, wf_link_t *link)
{
    ep->link = link;
    ep->retry = ep->was_reset = false;
    link->user = ep;
    ep->lane = lane_of(ep->worker, link);
    wf_ep_plan(ep, ep->routes);
    wf_ep_schedule(ep);
}

static uint32_t hello_flags(const wf_ep_t *ep, const wf_route_t *route)
{
    const wf_routes_t *routes = ep->routes;
    uint32_t flags = (uint32_t)route->lane << HELLO_LANE_SHIFT;
    if (ep->same_host)
        flags |= HELLO_SAME_HOST;
    if (ep->role != WF_EP_MAIN)
        flags |= ep->role == WF_EP_RAIL ? HELLO_RAIL : HELLO_CARRIER;
    if (ep->resumes)
        flags |= HELLO_RESUMES;
    if (!routes->is_patient && (routes->current + 1 < routes->count || routes->timed_out))
        flags |= WF_HELLO_HASTY;
    return flags;
}

static bool try_route(wf_ep_t *ep, const wf_route_t *route)
{
    wf_worker_t *worker = ep->worker;
    wf_iface_t *iface = wf_lane_open(worker, &worker->lanes[route->lane]);
    if (!iface) {
        wf_routes_advance(ep->routes, "it could not be opened", false);
        return false;
    }
    wf_address_entry_t entry = {0};
    while (wf_address_next(wf_routes_address(ep->routes), &entry) &&
           (entry.lane != route->peer_lane || entry.transport != iface->device->transport->id))
        continue;
    wf_hello_t hello = {.to_uid = entry.identity.uid,
                        .to_secret = entry.identity.secret,
                        .from_uid = worker->owner.identity.uid,
                        .pair = ep->pair,
                        .flags = hello_flags(ep, route)};
    if (ep->routes->token)
        hello.from_uid = ep->routes->token;
    if (ep->contact) {
        hello.from_uid = ep->contact->introduction.token;
        hello.flags |= HELLO_TO_CLIENT;
    }
    ep->peer_lane = entry.lane;
    wf_link_t *link;
    errno = EINVAL; /* of an address that names one lane twice */
    if (iface->device->transport->reach(iface->device, &worker->owner.identity, &entry.remote,
                                        &(double){0}) ||
        iface->device->transport->connect(iface, &entry.remote, &hello, &link) != UCS_OK) {
        ep->was_reset = errno == ECONNREFUSED || errno == ECONNRESET;
        wf_routes_advance(ep->routes, strerror(errno), false);
        return false;
    }
    wf_ep_attach(ep, link);
    wf_worker_expect_events(worker);
    return true;
}

void wf_ep_connect(wf_ep_t *ep)
{
    wf_routes_t *routes = ep->routes;
    if (ep->link || !routes || ep->status != UCS_OK)
        return;
    while (routes->current < routes->count) {
        if (try_route(ep, &routes->routes[routes->current]))
            return;
    }
    if (ep->contact && wf_ep_conclude_contact(ep))
        return;
    if (ep->held || (wf_ep_has_requests(ep) && ep->role != WF_EP_RAIL))
        wf_routes_report(ep->worker, routes);
    wf_ep_fail(ep, UCS_ERR_UNREACHABLE,
               ep->role != WF_EP_MAIN && routes->failures ? routes->failures[0] : NULL);
}

wf_ep_t *wf_ep_open_rail(const wf_ep_t *ep, wf_routes_t *route, wf_ep_role_t role)
{
    wf_ep_t *rail = wf_ep_allocate(ep->worker);
    if (!rail) {
        wf_routes_free(route);
        return NULL;
    }
    rail->role = (uint8_t)role;
    rail->pair = ep->pair;
    rail->peer_uid = wf_routes_address(route)->identity.uid;
    rail->same_host = ep->same_host;
    if (role == WF_EP_CARRIER && ep->contact)
        route->token = ep->contact->introduction.token;
    rail->resumes = role == WF_EP_CARRIER && ep->link->ready;
    memcpy(rail->peer_name, ep->peer_name, sizeof rail->peer_name);
    wf_ep_set_routes(rail, route);
    wf_ep_connect(rail);
    return rail;
}

unsigned wf_ep_progress_connection(wf_ep_t *ep)
{
    if (ep->retry) {
        ep->retry = false;
        wf_ep_close_link(ep);
        wf_ep_connect(ep);
        return 1;
    }
    if (wf_ep_is_ready(ep)) {
        if (ep->contact && ep->contact->socket.fd >= 0)
            wf_ep_conclude_contact(ep);
        wf_rails_take_routes(ep, ep->routes);
        ep->routes = NULL;
    }
    return 0;
}

void wf_ep_on_closed(wf_link_t *link, ucs_status_t status, const char *why)
{
    wf_ep_t *ep = link->user;
    if (link != ep->link)
        return;
    ep->was_reset = link->was_reset;
    bool timed_out = status == UCS_ERR_TIMED_OUT && !link->ready;
    if ((status == UCS_ERR_UNREACHABLE || timed_out) && ep->routes &&
        ep->routes->current < ep->routes->count) {
        wf_routes_advance(ep->routes, why, timed_out);
        ep->retry = true;
        wf_ep_schedule(ep);
    } else {
        wf_ep_fail(ep, status, why);
    }
}

static bool could_share(const wf_ep_t *ep, const wf_link_t *link)
{
    return ep->status == UCS_OK && ep->routes && !ep->stale_link && !wf_ep_is_ready(ep) &&
           ep->lane->device->transport == link->iface->device->transport;
}

static bool has_live_journal(const wf_ep_t *ep)
{
    return ep->failover && ep->status == UCS_OK;
}

/* The endpoint whose journal a carrier is for. It may stand behind another of its pair. */
static wf_ep_t *find_journal(wf_worker_t *worker, const wf_hello_t *hello)
{
    wf_ep_t *first = wf_ep_find_pair(worker, hello->from_uid, hello->pair);
    if (!first || has_live_journal(first) || first->contact)
        return first;
    wf_list_for_each (ep, &worker->eps, wf_ep_t, node) {
        if (has_live_journal(ep) && ep->keyed.key == first->keyed.key)
            return ep;
    }
    return NULL;
}

static wf_ep_t *take_journal(wf_worker_t *worker, const wf_link_t *link, const wf_hello_t *hello)
{
    wf_ep_t *ep = find_journal(worker, hello);
    if (!ep && !(hello->flags & HELLO_RESUMES))
        ep = wf_ep_allocate_paired(worker, hello->from_uid, hello->pair);
    /* A new one, or a client that waits for the listener's side. */
    if (ep && !ep->link && ep->status == UCS_OK && (!ep->contact || ep->contact->is_client)) {
        ep->same_host = hello->flags & HELLO_SAME_HOST;
        wf_failover_start(ep, lane_of(worker, link), NULL);
    }
    return ep && has_live_journal(ep) ? ep : NULL;
}

static wf_ep_t *accept_rail(wf_worker_t *worker, const wf_link_t *link, const wf_hello_t *hello)
{
    bool is_carrier = hello->flags & HELLO_CARRIER;
    wf_ep_t *parent = is_carrier ? take_journal(worker, link, hello) : NULL;
    wf_ep_t *rail = parent || !is_carrier ? wf_ep_allocate(worker) : NULL;
    if (!rail)
        return NULL;
    rail->role = is_carrier ? WF_EP_CARRIER : WF_EP_RAIL;
    rail->peer_uid = hello->from_uid;
    if (parent && !wf_rail_attach(parent, rail))
        wf_ep_fail(rail, UCS_ERR_NO_MEMORY, NULL);
    if (parent)
        wf_ep_schedule(parent);
    return rail;
}

ucs_status_t wf_ep_on_accept(wf_link_t *link, const wf_hello_t *hello)
{
    wf_worker_t *worker = wf_worker_of(link);
    const wf_identity_t *self = &worker->owner.identity;
    if (hello->to_uid != self->uid || hello->to_secret != self->secret)
        return UCS_ERR_REJECTED;

    wf_ep_t *ep = wf_ep_find_pair(worker, hello->from_uid, hello->pair);
    if (hello->flags & (HELLO_RAIL | HELLO_CARRIER)) {
        if (!(ep = accept_rail(worker, link, hello)))
            return UCS_ERR_REJECTED;
    } else if (hello->flags & HELLO_TO_CLIENT) {
        if (!ep || !ep->contact || ep->link || ep->status != UCS_OK)
            return UCS_ERR_REJECTED;
        if (ep->contact->looks_for_link)
            wf_contact_hang_up(ep->contact, &worker->owner.events);
    } else if (ep && hello->from_uid != self->uid && could_share(ep, link)) {
        /* Both sides are connecting. The link of the lower uid wins, and nothing is on the other.
         */
        if (ep->link && !ep->retry && self->uid < hello->from_uid)
            return UCS_ERR_BUSY;
        ep->stale_link = ep->link;
    } else {
        ep = wf_ep_allocate_paired(worker, hello->from_uid, hello->pair);
        if (!ep)
            return UCS_ERR_NO_MEMORY;
    }
    ep->same_host = hello->flags & HELLO_SAME_HOST;
    ep->was_called = true;
    ep->peer_lane = (uint16_t)(hello->flags >> HELLO_LANE_SHIFT);
    wf_ep_attach(ep, link);
    return UCS_OK;
}

ucs_status_t wf_ep_create(wf_worker_t *worker, const ucp_ep_params_t *params, wf_ep_t **result)
{
    ucs_status_t status = wf_address_check(params->address, SIZE_MAX);
    if (status != UCS_OK)
        return status;
    wf_routes_t *routes = wf_routes_find(worker, params->address, ~0U);
    if (!routes)
        return UCS_ERR_NO_MEMORY;

    bool fails_over = wf_failover_is_wanted(worker, params, routes);
    wf_ep_t *ep = routes->count ? wf_ep_next_pair(worker, routes, fails_over) : NULL;
    if (!ep) {
        status = routes->count ? UCS_ERR_NO_MEMORY : UCS_ERR_UNREACHABLE;
        if (!routes->count)
            wf_routes_report(worker, routes);
        wf_routes_free(routes);
        return status;
    }
    memcpy(ep->peer_name, wf_routes_address(routes)->name, sizeof ep->peer_name);
    if (ep->failover)
        wf_failover_offer_routes(ep, routes);
    else if (fails_over && !ep->lane)
        wf_failover_start(ep, &worker->lanes[routes->routes[0].lane], routes);
    else
        wf_ep_set_routes(ep, routes);
    wf_ep_claim(ep, params);
    /* Only a link can tell of the peer's death. */
    if (ep->reports_errors)
        wf_ep_connect(ep);
    *result = ep;
    return UCS_OK;
}
