#include "core/listener.h"

#include "base/log.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

static wf_events_t *events_of(const wf_listener_t *listener)
{
    return &listener->worker->owner.events;
}

/*
 * Reads on into `part`, which is bytes `start` and up of what the client sends. rdmacm has brought
 * them all, as a `question`; without one they come from the socket.
 */
static ucs_status_t receive_part(wf_contact_t *contact, const char *question, void *part,
                                 size_t start, size_t length)
{
    size_t done = contact->received - start;
    if (done >= length)
        return UCS_OK;
    if (question) {
        if (start + length > WF_CM_QUESTION_SIZE)
            return UCS_ERR_IO_ERROR;
        memcpy(part, question + start, length);
        contact->received += length;
        return UCS_OK;
    }
    ssize_t got = recv(contact->socket.fd, (char *)part + done, length - done, 0);
    if (got <= 0)
        return got < 0 && errno == EAGAIN ? UCS_INPROGRESS : UCS_ERR_CONNECTION_RESET;
    contact->received += (size_t)got;
    return done + (size_t)got == length ? UCS_OK : UCS_INPROGRESS;
}

static ucs_status_t receive_introduction(wf_contact_t *contact, const char *question)
{
    wf_introduction_t *introduction = &contact->introduction;
    ucs_status_t status = receive_part(contact, question, introduction, 0, sizeof *introduction);
    if (memcmp(introduction->magic, WF_INTRODUCTION_MAGIC,
               wf_min(contact->received, sizeof introduction->magic)) != 0) {
        /* Once, so that a stranger cannot fill the log. */
        bool is_news = !contact->listener->met_stranger;
        contact->listener->met_stranger = true;
        wf_log(is_news ? UCS_LOG_LEVEL_WARN : UCS_LOG_LEVEL_DIAG,
               "a listener closed a connection that is not from Weft; if it is from UCX, note "
               "that every process of a job has to run on Weft");
        return UCS_ERR_IO_ERROR;
    }
    if (status != UCS_OK)
        return status;
    size_t length = introduction->address_length;
    if (length > WF_ADDRESS_BUFFER)
        return UCS_ERR_IO_ERROR;
    if (!contact->address && !(contact->address = malloc(length + 1)))
        return UCS_ERR_NO_MEMORY;
    status = receive_part(contact, question, contact->address, sizeof *introduction, length);
    return status == UCS_OK ? wf_address_check(contact->address, length) : status;
}

/* The user may accept it on another worker, so it keeps nothing of this one. */
static void hand_over(wf_listener_t *listener, wf_contact_t *contact)
{
    wf_events_watch(events_of(listener), &contact->socket, 0);
    wf_list_detach(&contact->node);
    wf_caller_leave(&contact->caller);
    if (listener->on_request.cb) {
        listener->on_request.cb(contact, listener->on_request.arg);
        return;
    }
    wf_ep_t *ep;
    ucp_ep_params_t params = {.conn_request = contact};
    if (wf_ep_create_server(listener->worker, &params, &ep) == UCS_OK)
        listener->on_endpoint.cb(ep, listener->on_endpoint.arg);
}

static void hear(wf_listener_t *listener, wf_contact_t *contact, const char *question)
{
    ucs_status_t status = receive_introduction(contact, question);
    if (status == UCS_OK)
        hand_over(listener, contact);
    else if (status != UCS_INPROGRESS)
        wf_contact_destroy(contact, events_of(listener));
}

static void on_readable(wf_watch_t *watch, uint32_t ready)
{
    (void)ready;
    wf_contact_t *contact = WF_CONTAINER(watch, wf_contact_t, socket);
    hear(contact->listener, contact, NULL);
}

static void on_cm_event(wf_watch_t *watch, uint32_t ready)
{
    (void)ready;
    wf_listener_t *listener = WF_CONTAINER(watch, wf_listener_t, cm_channel);
    char question[WF_CM_QUESTION_SIZE];
    struct rdma_cm_id *cm = wf_cm_take_question(listener->cm, question);
    wf_contact_t *contact = cm ? wf_contact_create() : NULL;
    if (contact) {
        wf_contact_take_cm(contact, cm);
        contact->listener = listener;
        hear(listener, contact, question);
    } else if (cm) {
        wf_cm_close(cm);
    }
}

/* Only watches: the user's handler may destroy the listener, which is still accepting here. */
static void on_connection(wf_acceptor_t *acceptor, int fd)
{
    wf_listener_t *listener = WF_CONTAINER(acceptor, wf_listener_t, acceptor);
    wf_contact_t *contact = wf_contact_create();
    if (!contact) {
        close(fd);
        return;
    }
    wf_contact_take_socket(contact, fd, listener->worker);
    wf_acceptor_await(acceptor, &contact->caller, fd);
    contact->listener = listener;
    contact->socket.on_ready = on_readable;
    wf_list_append(&listener->contacts, &contact->node);
    if (wf_events_watch(events_of(listener), &contact->socket, EPOLLIN) != UCS_OK)
        wf_contact_destroy(contact, events_of(listener));
}

static void on_turned_away(wf_caller_t *caller)
{
    wf_contact_t *contact = WF_CONTAINER(caller, wf_contact_t, caller);
    wf_contact_destroy(contact, events_of(contact->listener));
}

static ucs_status_t take_handler(wf_listener_t *listener, const ucp_listener_params_t *params)
{
    if (params->field_mask & UCP_LISTENER_PARAM_FIELD_CONN_HANDLER)
        listener->on_request = params->conn_handler;
    if (params->field_mask & UCP_LISTENER_PARAM_FIELD_ACCEPT_HANDLER)
        listener->on_endpoint = params->accept_handler;
    if ((params->field_mask & UCP_LISTENER_PARAM_FIELD_SOCK_ADDR) &&
        !listener->on_request.cb != !listener->on_endpoint.cb)
        return UCS_OK;
    wf_error("ucp_listener_create: give a socket address, and one of the two handlers");
    return UCS_ERR_INVALID_PARAM;
}

static bool listen_by_tcp(wf_listener_t *listener, socklen_t length)
{
    struct sockaddr *address = (struct sockaddr *)&listener->address;
    listener->acceptor.on_connection = on_connection;
    listener->acceptor.on_turned_away = on_turned_away;
    if (!wf_acceptor_open(&listener->acceptor, events_of(listener), SOCK_STREAM, address, length))
        return false;
    if (!getsockname(listener->acceptor.socket.fd, address, &length))
        return true;
    wf_acceptor_close(&listener->acceptor);
    return false;
}

static void close_cm(wf_listener_t *listener)
{
    wf_events_watch(events_of(listener), &listener->cm_channel, 0);
    if (listener->cm)
        wf_cm_close(listener->cm);
    listener->cm = NULL;
}

static bool listen_by_rdmacm(wf_listener_t *listener)
{
    if (!wf_sockaddr_has_rdma(listener->worker) ||
        !(listener->cm = wf_cm_listen((struct sockaddr *)&listener->address)))
        return false;
    wf_cm_ends_t ends = wf_cm_ends(listener->cm);
    listener->address = ends.local;
    listener->cm_channel = (wf_watch_t){.fd = ends.fd, .on_ready = on_cm_event};
    if (wf_events_watch(events_of(listener), &listener->cm_channel, EPOLLIN) != UCS_OK)
        close_cm(listener);
    return listener->cm;
}

static bool allows(const wf_listener_t *listener, int carrier)
{
    const int *carriers = listener->worker->context->settings.carriers;
    return carriers[0] == carrier || carriers[1] == carrier;
}

/* TCP chooses the port. Where it listens, rdmacm is an extra that the listener can do without. */
static bool open_carriers(wf_listener_t *listener, socklen_t length)
{
    if (!allows(listener, WF_CARRIER_TCP))
        return listen_by_rdmacm(listener);
    if (!listen_by_tcp(listener, length))
        return false;
    if (allows(listener, WF_CARRIER_RDMACM) && !listen_by_rdmacm(listener))
        wf_log(UCS_LOG_LEVEL_DIAG, "the listener takes TCP alone, since rdmacm says: %m");
    return true;
}

static ucs_status_t start_listening(wf_listener_t *listener, const ucs_sock_addr_t *address)
{
    socklen_t length = wf_sockaddr_check(address);
    if (!length)
        return UCS_ERR_INVALID_PARAM;
    memcpy(&listener->address, address->addr, length);
    listener->acceptor.socket.fd = -1;
    if (open_carriers(listener, length))
        return UCS_OK;
    /* Programs try port after port, so one in use is not worth an error line. */
    wf_log(errno == EADDRINUSE ? UCS_LOG_LEVEL_DIAG : UCS_LOG_LEVEL_ERROR,
           "cannot listen at the given address: %m%s",
           allows(listener, WF_CARRIER_TCP) ? ""
                                            : "; UCX_SOCKADDR_TLS_PRIORITY allows only rdmacm");
    return errno == EADDRINUSE      ? UCS_ERR_BUSY
           : errno == EADDRNOTAVAIL ? UCS_ERR_INVALID_ADDR
                                    : UCS_ERR_IO_ERROR;
}

ucs_status_t wf_listener_create(wf_worker_t *worker, const ucp_listener_params_t *params,
                                wf_listener_t **result)
{
    wf_listener_t *listener = calloc(1, sizeof *listener);
    if (!listener)
        return UCS_ERR_NO_MEMORY;
    listener->worker = worker;
    ucs_status_t status = take_handler(listener, params);
    if (status != UCS_OK || (status = start_listening(listener, &params->sockaddr)) != UCS_OK) {
        free(listener);
        return status;
    }
    wf_list_init(&listener->contacts);
    wf_list_append(&worker->listeners, &listener->node);
    *result = listener;
    return UCS_OK;
}

void wf_listener_destroy(wf_listener_t *listener)
{
    wf_list_for_each (contact, &listener->contacts, wf_contact_t, node)
        wf_contact_destroy(contact, events_of(listener));
    wf_acceptor_close(&listener->acceptor);
    close_cm(listener);
    wf_list_remove(&listener->node);
    free(listener);
}

void wf_listeners_tick(wf_worker_t *worker)
{
    wf_list_for_each (listener, &worker->listeners, wf_listener_t, node)
        wf_acceptor_tick(&listener->acceptor, worker->ticked);
}

wf_time_t wf_listeners_due(const wf_worker_t *worker)
{
    wf_time_t due = 0;
    wf_list_for_each (listener, &worker->listeners, wf_listener_t, node)
        due = wf_sooner(due, wf_acceptor_due(&listener->acceptor));
    return due;
}
