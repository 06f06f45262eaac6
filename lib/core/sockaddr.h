/*
 * Endpoints made through a listener. The client introduces itself, with its worker address, over a
 * TCP connection or through rdmacm. The server then links to the client by a faster transport if it
 * can, and else the TCP connection itself becomes the link, so one port is all that has to be
 * reachable. Its verdict goes back the way that the introduction came.
 */
#ifndef WF_CORE_SOCKADDR_H
#define WF_CORE_SOCKADDR_H

#include "core/ep.h"
#include "transport/acceptor.h"
#include "transport/herald.h"
#include "verbs/cm.h"

typedef struct {
    char magic[8];
    uint64_t token; /* stands for the client's endpoint in the server's hello */
    uint64_t client_id;
    uint32_t takes_tcp;
    uint32_t address_length;
} wf_introduction_t;

typedef enum {
    WF_VERDICT_THIS_SOCKET = 'T',
    WF_VERDICT_OTHER_LINK = 'O',
    WF_VERDICT_REJECTED = 'R',
    WF_VERDICT_UNREACHABLE = 'U',
} wf_verdict_t;

/* The connection, on either side. It stays with the endpoint, for its addresses. */
typedef struct ucp_conn_request {
    wf_watch_t socket;     /* or the channel of `cm`, or the timer of `looks_for_link` */
    struct rdma_cm_id *cm; /* while rdmacm is the carrier */
    wf_list_t node;        /* in the listener's list, until the user has it */
    struct ucp_listener *listener;
    wf_caller_t caller;
    wf_herald_t herald;
    wf_ep_t *ep;
    bool is_client;
    struct sockaddr_storage local, remote;
    size_t received;
    wf_introduction_t introduction;
    wf_address_t *address; /* the client's */

    /* A client's search for a carrier that reaches the listener. */
    struct sockaddr_storage source; /* if the user chose one */
    unsigned carriers_tried;
    unsigned looks_for_link; /* since the verdict that there is one */
    bool was_refused;
    char failures[160];
} wf_contact_t;

extern const char WF_INTRODUCTION_MAGIC[8];

/* The length that an IPv4 or IPv6 address should have, or 0, with a log line, for anything else. */
socklen_t wf_sockaddr_check(const ucs_sock_addr_t *address);

/* Whether rdmacm is worth loading: the worker has an RDMA port. If not, errno says so. */
bool wf_sockaddr_has_rdma(const wf_worker_t *worker);

wf_contact_t *wf_contact_create(void);
/* These give the contact its carrier, and that carrier's addresses. */
void wf_contact_take_socket(wf_contact_t *contact, int fd, const wf_worker_t *worker);
void wf_contact_take_cm(wf_contact_t *contact, struct rdma_cm_id *cm);
void wf_contact_hang_up(wf_contact_t *contact, wf_events_t *events);
void wf_contact_destroy(wf_contact_t *contact, wf_events_t *events);
void wf_contact_answer(wf_contact_t *contact, wf_verdict_t verdict);

/* Whether the worker's TCP transport could take over the contact's socket. */
bool wf_contact_could_be_link(const wf_contact_t *contact, wf_worker_t *worker);

void wf_ep_bind_contact(wf_ep_t *ep, wf_contact_t *contact);
bool wf_ep_adopt_socket(wf_ep_t *ep);

ucs_status_t wf_ep_create_client(wf_worker_t *worker, const ucp_ep_params_t *params, wf_ep_t **ep);

/* Consumes params->conn_request, also on failure. */
ucs_status_t wf_ep_create_server(wf_worker_t *worker, const ucp_ep_params_t *params, wf_ep_t **ep);

/* The endpoint's link is ready, or no route is left. False if it stays without. */
bool wf_ep_conclude_contact(wf_ep_t *ep);

#endif
