#include "core/sockaddr.h"

#include "base/log.h"
#include "base/sockets.h"
#include "core/connect.h"
#include "core/failover.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <stdlib.h>

const char WF_INTRODUCTION_MAGIC[8] = {'W', 'E', 'F', 'T', 'c', 'a', 'l', 1};

socklen_t wf_sockaddr_check(const ucs_sock_addr_t *address)
{
    int family = address->addr ? address->addr->sa_family : AF_UNSPEC;
    if (family == AF_INET || family == AF_INET6)
        return family == AF_INET ? sizeof(struct sockaddr_in) : sizeof(struct sockaddr_in6);
    wf_error("the socket address has family %d: give an IPv4 or IPv6 one", family);
    return 0;
}

bool wf_sockaddr_has_rdma(const wf_worker_t *worker)
{
    for (unsigned i = 0; i < worker->lane_count; i++) {
        if (wf_device_is_hca(worker->lanes[i].device))
            return true;
    }
    errno = ENODEV;
    return false;
}

wf_contact_t *wf_contact_create(void)
{
    wf_contact_t *contact = calloc(1, sizeof *contact);
    if (contact) {
        contact->socket.fd = -1;
        wf_list_init(&contact->node);
    }
    return contact;
}

void wf_contact_take_socket(wf_contact_t *contact, int fd, const wf_worker_t *worker)
{
    contact->socket.fd = fd;
    wf_socket_track(fd, WF_SOCKET_PLAIN);
    wf_socket_keep_alive(fd, &worker->context->settings);
    getsockname(fd, (void *)&contact->local, &(socklen_t){sizeof contact->local});
    if (!contact->is_client)
        getpeername(fd, (void *)&contact->remote, &(socklen_t){sizeof contact->remote});
}

void wf_contact_take_cm(wf_contact_t *contact, struct rdma_cm_id *cm)
{
    wf_cm_ends_t ends = wf_cm_ends(cm);
    contact->cm = cm;
    contact->socket.fd = ends.fd;
    contact->local = ends.local;
    if (!contact->is_client)
        contact->remote = ends.remote;
}

void wf_contact_hang_up(wf_contact_t *contact, wf_events_t *events)
{
    if (contact->cm) {
        wf_events_watch(events, &contact->socket, 0);
        wf_cm_close(contact->cm);
        contact->cm = NULL;
        contact->socket.fd = -1;
    }
    wf_herald_dismiss(&contact->herald);
    wf_events_close(events, &contact->socket);
}

void wf_contact_destroy(wf_contact_t *contact, wf_events_t *events)
{
    wf_contact_hang_up(contact, events);
    wf_list_remove(&contact->node);
    wf_caller_leave(&contact->caller);
    free(contact->address);
    free(contact);
}

void wf_contact_answer(wf_contact_t *contact, wf_verdict_t verdict)
{
    if (contact->cm)
        wf_cm_answer(contact->cm, (char)verdict);
    else if (send(contact->socket.fd, &(char){(char)verdict}, 1, MSG_NOSIGNAL) < 0)
        shutdown(contact->socket.fd, SHUT_RDWR); /* or the client would wait for ever */
}

static wf_events_t *events_of(const wf_ep_t *ep)
{
    return &ep->worker->owner.events;
}

void wf_ep_bind_contact(wf_ep_t *ep, wf_contact_t *contact)
{
    char host[64] = "?", port[8] = "?";
    getnameinfo((void *)&contact->remote, sizeof contact->remote, host, sizeof host, port,
                sizeof port, NI_NUMERICHOST | NI_NUMERICSERV);
    snprintf(ep->peer_name, sizeof ep->peer_name, "%.25s:%.5s", host, port);
    ep->contact = contact;
    contact->ep = ep;
}

/* The lane that can take over a socket, and that suits its address best. */
static wf_lane_t *lane_for_socket(wf_worker_t *worker, int fd)
{
    wf_lane_t *best = NULL;
    int best_fit = -1;
    for (wf_lane_t *lane = worker->lanes; lane < worker->lanes + worker->lane_count; lane++) {
        const wf_transport_t *transport = lane->device->transport;
        int fit = transport->adopt && !lane->broken ? transport->suits(lane->device, fd) : -1;
        if (fit > best_fit) {
            best = lane;
            best_fit = fit;
        }
    }
    return best;
}

bool wf_contact_could_be_link(const wf_contact_t *contact, wf_worker_t *worker)
{
    return !contact->cm && lane_for_socket(worker, contact->socket.fd);
}

static bool has_one_address(const wf_contact_t *contact)
{
    char hosts[2][NI_MAXHOST];
    const struct sockaddr_storage *ends[] = {&contact->local, &contact->remote};
    for (size_t i = 0; i < WF_COUNT(ends); i++) {
        if (getnameinfo((const void *)ends[i], sizeof *ends[i], hosts[i], sizeof hosts[i], NULL, 0,
                        NI_NUMERICHOST))
            return false;
    }
    return !strcmp(hosts[0], hosts[1]);
}

bool wf_ep_adopt_socket(wf_ep_t *ep)
{
    if (ep->contact->cm)
        return false;
    wf_watch_t *socket = &ep->contact->socket;
    wf_lane_t *lane = lane_for_socket(ep->worker, socket->fd);
    wf_iface_t *iface = lane ? wf_lane_open(ep->worker, lane) : NULL;
    wf_events_watch(events_of(ep), socket, 0);
    wf_link_t *link = iface ? lane->device->transport->adopt(iface, socket->fd) : NULL;
    if (!link)
        return false;
    /* A client never sees the server's worker address. */
    if (ep->contact->is_client)
        ep->same_host = has_one_address(ep->contact);
    else
        wf_contact_answer(ep->contact, WF_VERDICT_THIS_SOCKET);
    socket->fd = -1;
    wf_ep_attach(ep, link);
    return true;
}

bool wf_ep_conclude_contact(wf_ep_t *ep)
{
    wf_contact_t *contact = ep->contact;
    if (contact->is_client) {
        /*
         * A socket stays for the verdict, as a server whose own end is not yet ready would take its
         * closing for ours. rdmacm goes at once, or it would ask again if the verdict were lost.
         */
        if (contact->cm)
            wf_contact_hang_up(contact, events_of(ep));
        return true;
    }
    if (!ep->link && contact->introduction.takes_tcp && wf_ep_adopt_socket(ep))
        return true;
    wf_contact_answer(contact, ep->link ? WF_VERDICT_OTHER_LINK : WF_VERDICT_UNREACHABLE);
    wf_contact_hang_up(contact, events_of(ep));
    return ep->link;
}

/* The client says nothing more until it has a verdict, so this is its end. */
static void on_client_gone(wf_watch_t *watch, uint32_t ready)
{
    (void)ready;
    wf_ep_t *ep = WF_CONTAINER(watch, wf_contact_t, socket)->ep;
    wf_events_watch(events_of(ep), watch, 0);
    if (!wf_ep_is_ready(ep))
        wf_ep_fail(ep, UCS_ERR_CONNECTION_RESET, "it has gone");
}

ucs_status_t wf_ep_create_server(wf_worker_t *worker, const ucp_ep_params_t *params,
                                 wf_ep_t **result)
{
    wf_contact_t *contact = params->conn_request;
    wf_routes_t *routes =
        wf_routes_find(worker, contact->address, ~(unsigned)(WF_TL_SELF | WF_TL_TCP));
    bool fails_over = routes && wf_failover_is_wanted(worker, params, routes);
    /* The client's carriers find this endpoint as ours find the client's: by the token. */
    wf_ep_t *ep = !routes      ? NULL
                  : fails_over ? wf_ep_allocate_paired(worker, contact->introduction.token, 0)
                               : wf_ep_allocate(worker);
    if (!ep) {
        wf_routes_free(routes);
        wf_contact_destroy(contact, &worker->owner.events);
        return UCS_ERR_NO_MEMORY;
    }
    ep->same_host = contact->address->identity.host == worker->owner.identity.host;
    if (fails_over)
        wf_failover_start(ep, &worker->lanes[routes->routes[0].lane], routes);
    else
        wf_ep_set_routes(ep, routes);
    free(contact->address);
    contact->address = NULL;
    wf_ep_bind_contact(ep, contact);
    wf_ep_claim(ep, params);

    contact->socket.on_ready = on_client_gone;
    wf_events_watch(events_of(ep), &contact->socket, EPOLLIN);
    wf_ep_connect(ep);
    wf_ep_progress_connection(ep);
    *result = ep;
    return UCS_OK;
}
