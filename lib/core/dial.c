/* The client's side of core/sockaddr.h: it tries each carrier until one reaches the listener. */
#include "base/log.h"
#include "core/connect.h"
#include "core/sockaddr.h"

#include <errno.h>
#include <sys/timerfd.h>

enum {
    /* A second apart. They are counted, not timed, so that a client that was busy has its turn. */
    LOOKS_FOR_LINK = 10
};

static bool try_next_carrier(wf_worker_t *worker, wf_contact_t *contact);

static void give_up(wf_ep_t *ep, ucs_status_t status, const char *why)
{
    wf_ep_fail(ep, status, why);
    wf_contact_hang_up(ep->contact, &ep->worker->owner.events);
}

/* Ends the present attempt, which has left its failure in errno. */
static void abandon_carrier(wf_worker_t *worker, wf_contact_t *contact)
{
    int carrier = worker->context->settings.carriers[contact->carriers_tried - 1];
    contact->was_refused |= errno == ECONNREFUSED;
    wf_text_append(contact->failures, sizeof contact->failures, "%s%s: %m",
                   contact->failures[0] ? "; " : "", carrier == WF_CARRIER_TCP ? "TCP" : "rdmacm");
    wf_contact_hang_up(contact, &worker->owner.events);
}

static void fall_back(wf_ep_t *ep)
{
    wf_contact_t *contact = ep->contact;
    abandon_carrier(ep->worker, contact);
    if (!ep->link && !try_next_carrier(ep->worker, contact))
        give_up(ep, contact->was_refused ? UCS_ERR_NOT_CONNECTED : UCS_ERR_UNREACHABLE,
                contact->failures);
}

static void look_for_link(wf_watch_t *timer, uint32_t ready)
{
    (void)ready;
    static const struct itimerspec in_a_second = {.it_value.tv_sec = 1};
    wf_contact_t *contact = WF_CONTAINER(timer, wf_contact_t, socket);
    if (contact->looks_for_link++ == LOOKS_FOR_LINK ||
        timerfd_settime(timer->fd, 0, &in_a_second, NULL) ||
        wf_events_watch(&contact->ep->worker->owner.events, timer, EPOLLIN) != UCS_OK)
        give_up(contact->ep, UCS_ERR_TIMED_OUT, "it accepted, but its link could not be taken");
}

/* The server has made the link, but this side may yet fail to take it, and would hear no more. */
static void await_link(wf_contact_t *contact)
{
    wf_contact_hang_up(contact, &contact->ep->worker->owner.events);
    contact->socket =
        (wf_watch_t){.fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC), .on_ready = look_for_link};
    look_for_link(&contact->socket, 0);
}

static void obey(wf_ep_t *ep, char verdict)
{
    wf_worker_expect_events(ep->worker);
    if (ep->link)
        wf_contact_hang_up(ep->contact, &ep->worker->owner.events);
    else if (verdict == WF_VERDICT_OTHER_LINK)
        await_link(ep->contact);
    else if (verdict == WF_VERDICT_REJECTED)
        give_up(ep, UCS_ERR_REJECTED, "it rejected the connection");
    else if (verdict == WF_VERDICT_UNREACHABLE)
        give_up(ep, UCS_ERR_UNREACHABLE, "no transport is common to both: see UCX_TLS on each");
    else if (verdict != WF_VERDICT_THIS_SOCKET)
        give_up(ep, UCS_ERR_CONNECTION_RESET, "it has gone, or is no listener of Weft's");
    else if (!wf_ep_adopt_socket(ep))
        give_up(ep, UCS_ERR_IO_ERROR, "TCP could not take over the connection");
}

static const struct sockaddr *source_of(const wf_contact_t *contact)
{
    return contact->source.ss_family ? (const struct sockaddr *)&contact->source : NULL;
}

/* ---- TCP ---- */

static bool dial_tcp(wf_worker_t *worker, wf_contact_t *contact);

static bool dial_again_if_late(wf_contact_t *contact)
{
    wf_worker_t *worker = contact->ep->worker;
    if (!wf_was_turned_away(contact->socket.fd))
        return false;
    wf_contact_hang_up(contact, &worker->owner.events);
    contact->herald.was_late = true;
    if (dial_tcp(worker, contact))
        contact->socket.on_ready(&contact->socket, 0);
    else
        fall_back(contact->ep);
    return true;
}

static void await_verdict(wf_watch_t *watch, uint32_t ready)
{
    (void)ready;
    char verdict = 0;
    wf_contact_t *contact = WF_CONTAINER(watch, wf_contact_t, socket);
    if (!dial_again_if_late(contact) && (recv(watch->fd, &verdict, 1, 0) >= 0 || errno != EAGAIN))
        obey(contact->ep, verdict);
}

static void introduce(wf_watch_t *watch, uint32_t ready)
{
    (void)ready;
    wf_contact_t *contact = WF_CONTAINER(watch, wf_contact_t, socket);
    wf_worker_t *worker = contact->ep->worker;
    contact->introduction.takes_tcp = wf_contact_could_be_link(contact, worker);
    contact->introduction.address_length = contact->address->length;
    struct iovec iov[] = {{&contact->introduction, sizeof contact->introduction},
                          {contact->address, contact->address->length}};
    if (wf_herald_speak(&contact->herald, watch->fd, iov, WF_COUNT(iov))) {
        watch->on_ready = await_verdict;
        wf_events_watch(&worker->owner.events, watch, EPOLLIN);
    } else if (errno != EAGAIN && !dial_again_if_late(contact)) {
        fall_back(contact->ep);
    }
}

static bool dial_tcp(wf_worker_t *worker, wf_contact_t *contact)
{
    const struct sockaddr *source = source_of(contact), *remote = (void *)&contact->remote;
    int fd = socket(remote->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    contact->socket = (wf_watch_t){.fd = fd, .on_ready = introduce};
    if (fd < 0 || (source && bind(fd, source, sizeof contact->source)) ||
        (connect(fd, remote, sizeof contact->remote) && errno != EINPROGRESS))
        return false;
    wf_contact_take_socket(contact, fd, worker);
    return wf_events_watch(&worker->owner.events, &contact->socket, EPOLLOUT) == UCS_OK;
}

/* ---- rdmacm ---- */

/* There is room for one RDMA port, so it is the one that is known to lead to the listener. */
static bool ask(wf_contact_t *contact)
{
    struct rdma_cm_id *cm = contact->cm;
    char port[WF_CM_PORT_NAME_SIZE], question[WF_CM_QUESTION_SIZE] = {0};
    wf_cm_name_port(cm, port);
    wf_address_t *address = (void *)(question + sizeof contact->introduction);
    if (!wf_address_narrow(contact->ep->worker, contact->address, port, address,
                           sizeof question - sizeof contact->introduction)) {
        errno = ENODEV;
        return false;
    }
    contact->introduction.takes_tcp = false;
    contact->introduction.address_length = address->length;
    memcpy(question, &contact->introduction, sizeof contact->introduction);
    wf_contact_take_cm(contact, cm);
    return wf_cm_ask(cm, question);
}

static void on_cm_event(wf_watch_t *watch, uint32_t ready)
{
    (void)ready;
    wf_contact_t *contact = WF_CONTAINER(watch, wf_contact_t, socket);
    char verdict;
    wf_cm_step_t step = wf_cm_advance(contact->cm, &verdict);
    wf_worker_expect_events(contact->ep->worker);
    if (step == WF_CM_ANSWERED)
        obey(contact->ep, verdict);
    else if (step == WF_CM_FAILED || (step == WF_CM_ROUTED && !ask(contact)))
        fall_back(contact->ep);
}

static bool dial_rdmacm(wf_worker_t *worker, wf_contact_t *contact)
{
    struct rdma_cm_id *cm = wf_sockaddr_has_rdma(worker)
                                ? wf_cm_dial(source_of(contact), (void *)&contact->remote)
                                : NULL;
    if (!cm)
        return false;
    wf_contact_take_cm(contact, cm);
    contact->socket.on_ready = on_cm_event;
    return wf_events_watch(&worker->owner.events, &contact->socket, EPOLLIN) == UCS_OK;
}

/* ---- the endpoint ---- */

static bool try_next_carrier(wf_worker_t *worker, wf_contact_t *contact)
{
    const wf_settings_t *settings = &worker->context->settings;
    wf_worker_expect_events(worker);
    while (contact->carriers_tried < WF_COUNT(settings->carriers) &&
           settings->carriers[contact->carriers_tried]) {
        bool is_tcp = settings->carriers[contact->carriers_tried++] == WF_CARRIER_TCP;
        if (is_tcp ? dial_tcp(worker, contact) : dial_rdmacm(worker, contact))
            return true;
        abandon_carrier(worker, contact);
    }
    return false;
}

static bool copy_address(struct sockaddr_storage *to, const ucs_sock_addr_t *from)
{
    socklen_t length = wf_sockaddr_check(from);
    if (length)
        memcpy(to, from->addr, length);
    return length;
}

static ucs_status_t dial(wf_worker_t *worker, const ucp_ep_params_t *params, wf_contact_t *contact)
{
    if (!copy_address(&contact->remote, &params->sockaddr) ||
        ((params->field_mask & UCP_EP_PARAM_FIELD_LOCAL_SOCK_ADDR) &&
         !copy_address(&contact->source, &params->local_sockaddr)))
        return UCS_ERR_INVALID_PARAM;

    if (!wf_secret(&contact->introduction.token))
        return UCS_ERR_IO_ERROR;

    bool sends_id = (params->field_mask & UCP_EP_PARAM_FIELD_FLAGS) &&
                    (params->flags & UCP_EP_PARAMS_FLAGS_SEND_CLIENT_ID);
    contact->is_client = true;
    contact->introduction.client_id = sends_id ? worker->client_id : 0;
    memcpy(contact->introduction.magic, WF_INTRODUCTION_MAGIC, sizeof WF_INTRODUCTION_MAGIC);
    if (try_next_carrier(worker, contact))
        return wf_address_pack(worker, ~(unsigned)(WF_TL_SELF | WF_TL_TCP), &contact->address);
    wf_error("cannot connect to the listener: %s", contact->failures);
    return UCS_ERR_UNREACHABLE;
}

ucs_status_t wf_ep_create_client(wf_worker_t *worker, const ucp_ep_params_t *params,
                                 wf_ep_t **result)
{
    wf_contact_t *contact = wf_contact_create();
    if (!contact)
        return UCS_ERR_NO_MEMORY;
    ucs_status_t status = dial(worker, params, contact);
    wf_ep_t *ep =
        status == UCS_OK ? wf_ep_allocate_paired(worker, contact->introduction.token, 0) : NULL;
    if (!ep) {
        wf_contact_destroy(contact, &worker->owner.events);
        return status == UCS_OK ? UCS_ERR_NO_MEMORY : status;
    }
    wf_ep_bind_contact(ep, contact);
    wf_ep_claim(ep, params);
    /* As far as it can go now, in case the user makes no call for a while. */
    contact->socket.on_ready(&contact->socket, 0);
    *result = ep;
    return UCS_OK;
}
