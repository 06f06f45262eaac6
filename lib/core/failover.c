#include "core/failover.h"

#include "base/log.h"
#include "core/connect.h"
#include "core/rail.h"
#include "core/sockaddr.h"

#include <stdlib.h>

/* A route that is silent for this long gets a rival. It may only lead to a peer that is busy. */
#define HEAD_START (250 * WF_MILLISECOND)

/* Longer than any transport takes, at its defaults, to find that a link is lost. */
#define PEER_RETURNS_WITHIN (90 * WF_SECOND)

bool wf_failover_is_wanted(const wf_worker_t *worker, const ucp_ep_params_t *params,
                           const wf_routes_t *routes)
{
    return (params->field_mask & UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE) &&
           params->err_mode == UCP_ERR_HANDLING_MODE_FAILOVER && routes->count &&
           wf_routes_address(routes)->identity.uid != worker->owner.identity.uid &&
           (worker->lanes[routes->routes[0].lane].device->transport->id & WF_TL_NETWORKS);
}

static void take_routes(wf_ep_t *ep, wf_routes_t *routes)
{
    wf_failover_t *failover = ep->failover;
    failover->routes = routes;
    if (routes->count)
        failover->main = routes->routes[0];
    if (wf_routes_have_rails(routes, true))
        wf_rails_take_routes(ep, wf_routes_copy(routes));
}

void wf_failover_start(wf_ep_t *ep, const wf_lane_t *lane, wf_routes_t *routes)
{
    wf_address_t *address = NULL;
    wf_failover_t *failover = calloc(1, sizeof *failover);
    if (!failover || wf_address_pack(ep->worker, WF_TL_NETWORKS, &address) != UCS_OK) {
        free(failover);
        wf_routes_free(routes);
        wf_ep_fail(ep, UCS_ERR_NO_MEMORY, "out of memory");
        return;
    }
    ep->failover = failover;
    wf_journal_init(&failover->journal, ep, lane->device);
    failover->main = wf_route_mirror(ep->worker, lane);
    failover->last_loss = UCS_ERR_UNREACHABLE;
    failover->next_start = wf_now_coarse();
    ep->link = &failover->journal.link;
    ep->lane = &failover->journal.lane;
    if (routes)
        take_routes(ep, routes);
    wf_ep_plan(ep, failover->routes);
    wf_journal_begin(&failover->journal, address, address->length);
    free(address);
    wf_ep_schedule(ep);
}

void wf_failover_offer_routes(wf_ep_t *ep, wf_routes_t *routes)
{
    if (ep->failover->routes || ep->status != UCS_OK) {
        wf_routes_free(routes);
        return;
    }
    take_routes(ep, routes);
    wf_ep_plan(ep, routes);
    wf_ep_schedule(ep);
}

void wf_failover_free(wf_ep_t *ep)
{
    if (ep->failover)
        wf_routes_free(ep->failover->routes);
    free(ep->failover);
    ep->failover = NULL;
}

static bool meet_peer(wf_ep_t *ep, const wf_address_t *address, size_t length)
{
    if (wf_address_check(address, length) != UCS_OK)
        return false;
    ep->link->ready = true;
    /* A client has introduced itself with only a part of its address. */
    wf_routes_t **known = &ep->failover->routes;
    if (*known && !ep->contact)
        return true;
    wf_routes_t *routes = wf_routes_find(ep->worker, address, WF_TL_NETWORKS);
    if (!routes) {
        wf_ep_fail(ep, UCS_ERR_NO_MEMORY, "out of memory");
    } else if (*known && routes->count >= (*known)->count) {
        wf_routes_free(*known);
        *known = routes;
    } else {
        wf_failover_offer_routes(ep, routes);
    }
    return true;
}

void wf_failover_on_message(wf_link_t *link, uint32_t op, uint64_t word, const void *data,
                            size_t length)
{
    (void)op;
    wf_ep_t *carrier = link->user, *ep = carrier->parent;
    if (carrier->role != WF_EP_CARRIER) {
        wf_ep_fail(carrier, UCS_ERR_IO_ERROR, "it sent a malformed message");
        return;
    }
    wf_tally_count(&carrier->received, length);
    if (!ep || ep->status != UCS_OK)
        return;
    wf_journal_news_t news = wf_journal_take(&ep->failover->journal, word, &data, &length);
    if (news == WF_JOURNAL_ENDED)
        wf_ep_fail(ep, UCS_ERR_CONNECTION_RESET, "the peer closed the connection");
    else if (news == WF_JOURNAL_MALFORMED ||
             (news == WF_JOURNAL_BEGUN && !meet_peer(ep, data, length)))
        wf_ep_fail(ep, UCS_ERR_IO_ERROR, "it sent a malformed message");
}

static unsigned route_count(const wf_failover_t *failover)
{
    return failover->routes ? failover->routes->count : 0;
}

static unsigned route_of(const wf_failover_t *failover, unsigned candidate)
{
    return (failover->first + candidate) % failover->routes->count;
}

static void drop_candidates(wf_failover_t *failover, unsigned from)
{
    for (unsigned i = from; i < failover->started; i++) {
        if (failover->candidates[i])
            wf_ep_fail(failover->candidates[i], UCS_ERR_CANCELED, NULL);
        failover->candidates[i] = NULL;
    }
}

/* One that the peer has opened. */
static wf_ep_t *find_carrier(const wf_ep_t *ep, const wf_ep_t *except)
{
    for (size_t i = 0; ep->rails && i < WF_COUNT(ep->rails->eps); i++) {
        wf_ep_t *rail = ep->rails->eps[i];
        if (rail && rail != except && rail->role == WF_EP_CARRIER && wf_ep_is_ready(rail))
            return rail;
    }
    return NULL;
}

static void note_loss(wf_ep_t *ep, const wf_ep_t *carrier)
{
    wf_failover_t *failover = ep->failover;
    wf_journal_t *journal = &failover->journal;
    uint64_t moved = journal->link.done + journal->received;
    failover->losses = moved == failover->moved ? failover->losses + 1 : 1;
    failover->moved = moved;
    failover->last_loss = carrier->status;
    failover->next_start = wf_now_coarse();
    wf_journal_switch(journal, NULL);

    /* The peer's death ends a socket, but so may a firewall. Calling again tells which it was. */
    bool was_ended = carrier->status == UCS_ERR_CONNECTION_RESET &&
                     carrier->lane->device->transport->id == WF_TL_TCP;
    bool is_final = was_ended && !failover->routes && !find_carrier(ep, carrier);
    if (is_final || failover->losses > 2 * WF_MAX_ROUTES)
        wf_ep_fail(ep, carrier->status, carrier->failure);
    else
        wf_diag("the link to peer %s over %s has failed (%s), so another takes its work",
                ep->peer_name, carrier->lane->device->name,
                carrier->failure ? carrier->failure : ucs_status_string(carrier->status));

    /* The next search ends with the route that has just failed, or else starts with it. */
    unsigned count = route_count(failover);
    failover->redials = false;
    for (unsigned i = count; i-- > 0;) {
        const wf_route_t *route = &failover->routes->routes[i];
        if (ep->worker->lanes + route->lane == carrier->lane &&
            route->peer_lane == carrier->peer_lane) {
            failover->first = (i + !was_ended) % count;
            failover->redials = was_ended;
        }
    }
    drop_candidates(failover, 0);
    failover->started = 0;
}

/* The peer may have taken it for the pair's earlier journal, and ended it together with that. */
static bool is_lost_before_use(const wf_failover_t *failover, const wf_ep_t *candidate)
{
    return candidate->status == UCS_ERR_CONNECTION_RESET && !failover->journal.carrier &&
           !failover->journal.received;
}

void wf_failover_lose(wf_ep_t *ep, const wf_ep_t *carrier)
{
    wf_failover_t *failover = ep->failover;
    bool starts_over = carrier == failover->journal.carrier;
    for (unsigned i = 0; i < failover->started; i++) {
        if (failover->candidates[i] != carrier)
            continue;
        failover->candidates[i] = NULL;
        starts_over |= is_lost_before_use(failover, carrier);
        /* A worker listens for as long as it lives. */
        if (i == 0 && failover->redials && carrier->was_reset && !failover->journal.carrier &&
            !find_carrier(ep, carrier))
            wf_ep_fail(ep, UCS_ERR_CONNECTION_RESET, "it has gone");
        if (!failover->journal.received && carrier->failure)
            wf_routes_note_failure(failover->routes, route_of(failover, i), carrier->failure);
    }
    if (starts_over && ep->status == UCS_OK)
        note_loss(ep, carrier);
    else if (carrier == failover->journal.carrier)
        failover->journal.carrier = NULL;
    wf_ep_schedule(ep);
}

static void start_candidate(wf_ep_t *ep)
{
    wf_failover_t *failover = ep->failover;
    unsigned index = failover->started++;
    wf_routes_t *route = wf_routes_single(failover->routes, route_of(failover, index));
    wf_ep_t *carrier = route ? wf_ep_open_rail(ep, route, WF_EP_CARRIER) : NULL;
    failover->next_start = wf_now_coarse() + HEAD_START;
    if (carrier && wf_rail_attach(ep, carrier))
        failover->candidates[index] = carrier;
    else if (carrier)
        wf_ep_fail(carrier, UCS_ERR_NO_MEMORY, NULL);
    else
        wf_ep_schedule(ep); /* after the last route, no timer moves the search on */
}

static void give_up(wf_ep_t *ep)
{
    wf_failover_t *failover = ep->failover;
    bool is_unmet = failover->routes && !failover->journal.received;
    if (is_unmet && ep->contact && !ep->contact->is_client) {
        /* What is left is the client's own connection, which needs no journal. */
        wf_ep_close_link(ep);
        wf_rails_close(ep);
        wf_failover_free(ep);
        ep->lane = NULL;
        if (wf_ep_conclude_contact(ep))
            return;
        wf_ep_fail(ep, UCS_ERR_UNREACHABLE, "no route reaches it");
        return;
    }
    if (is_unmet && ep->held) {
        failover->routes->current = failover->routes->count;
        wf_routes_report(ep->worker, failover->routes);
    }
    wf_ep_fail(ep, failover->last_loss,
               is_unmet ? NULL : "its link failed, and no other route reaches it");
}

/* The earliest candidate that is ready carries, until a still earlier one is. True while any race.
 */
static bool search(wf_ep_t *ep)
{
    wf_failover_t *failover = ep->failover;
    wf_journal_t *journal = &failover->journal;
    bool races = false;
    for (unsigned i = 0; i < failover->started; i++) {
        wf_ep_t *candidate = failover->candidates[i];
        if (candidate && wf_ep_is_ready(candidate)) {
            if (candidate != journal->carrier)
                wf_journal_switch(journal, candidate);
            drop_candidates(failover, i + 1);
            return races;
        }
        races |= candidate != NULL;
    }
    if (!journal->carrier)
        wf_journal_switch(journal, find_carrier(ep, NULL));
    if (journal->carrier)
        return races;

    if (failover->started < route_count(failover)) {
        if (!races || wf_now_coarse() >= failover->next_start)
            start_candidate(ep);
        return true;
    }
    /* With no address to go by, only the peer can find another route. */
    if (!failover->routes && wf_now_coarse() < wf_failover_due(failover))
        return true;
    if (!races)
        give_up(ep);
    return races;
}

wf_time_t wf_failover_due(const wf_failover_t *failover)
{
    if (failover->journal.carrier)
        return 0;
    if (!failover->routes)
        return failover->next_start + PEER_RETURNS_WITHIN;
    return failover->started < failover->routes->count ? failover->next_start : 0;
}

bool wf_failover_progress(wf_ep_t *ep)
{
    bool again = search(ep);
    if (ep->status != UCS_OK || !ep->failover)
        return false;
    if (ep->contact && ep->contact->socket.fd >= 0 && ep->link->ready)
        wf_ep_conclude_contact(ep);
    return wf_journal_pump(&ep->failover->journal) || again;
}
