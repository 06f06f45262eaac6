/*
 * A TCP link's beginning and end. No message leaves until the peer has answered the greeting, so
 * a socket that reached the wrong host costs nothing but the try.
 */
#include "transport/tcp/tcp.h"

#include "base/log.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* For a hasty connection. The kernel repeats its first packet after a second. */
#define PATIENCE (1200 * WF_MILLISECOND)
#define PATIENCE_AFTER_SILENCE (100 * WF_MILLISECOND)

/* A busy peer may take any time to answer, but its host has to acknowledge the greeting. */
#define ANSWER_CHECK (2 * WF_SECOND)

static const char MAGIC[8] = {'W', 'E', 'F', 'T', 't', 'c', 'p', 1};

static wf_events_t *events_of(const wf_tcp_link_t *link)
{
    return &link->base.iface->owner->events;
}

static const wf_tcp_device_t *device_of(const wf_tcp_link_t *link)
{
    return (const wf_tcp_device_t *)link->base.iface->device;
}

static bool is_hasty(const wf_tcp_link_t *link)
{
    return link->greeting.hello.flags & WF_HELLO_HASTY;
}

static void take_socket(wf_tcp_link_t *link, int fd)
{
    link->socket.fd = fd;
    wf_socket_track(fd, WF_SOCKET_PLAIN);
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    /* Loopback has no congestion, and an algorithm that paces, such as BBR, costs it a fifth. */
    if (link->loopback)
        setsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, "reno", sizeof "reno");
    else
        wf_socket_keep_alive(fd, link->base.iface->owner->settings);
}

static void destroy(wf_tcp_link_t *link)
{
    wf_caller_leave(&link->caller);
    wf_herald_dismiss(&link->herald);
    wf_tcp_stop(link);
    wf_events_close(events_of(link), &link->socket);
    free(link);
}

void wf_tcp_report_closed(wf_tcp_link_t *link, ucs_status_t status, const char *why)
{
    wf_tcp_stop(link);
    link->base.iface->owner->upcalls.on_closed(&link->base, status, why);
}

static bool speak_first(wf_tcp_link_t *link, const void *data, size_t length)
{
    return wf_herald_speak(&link->herald, link->socket.fd, &(struct iovec){(void *)data, length},
                           1);
}

static ucs_status_t receive_greeting(wf_tcp_link_t *link, size_t length)
{
    ssize_t got = recv(link->socket.fd, (char *)&link->greeting + link->greeting_length,
                       length - link->greeting_length, 0);
    if (got < 0 && errno == EAGAIN)
        return UCS_INPROGRESS;
    if (got < 0)
        wf_tcp_note_failure(link);
    if (got <= 0)
        return UCS_ERR_CONNECTION_RESET;
    link->greeting_length += (size_t)got;
    if (memcmp(link->greeting.magic, MAGIC, wf_min(link->greeting_length, sizeof MAGIC)) != 0)
        return UCS_ERR_IO_ERROR;
    return link->greeting_length == length ? UCS_OK : UCS_INPROGRESS;
}

static void offer(wf_tcp_link_t *link)
{
    wf_caller_leave(&link->caller);
    /* The owner does not send from on_accept(), so the answer is the first thing written. */
    link->base.ready = true;
    ucs_status_t status =
        link->base.iface->owner->upcalls.on_accept(&link->base, &link->greeting.hello);
    if (status == UCS_OK) {
        if (!speak_first(link, MAGIC, sizeof MAGIC))
            shutdown(link->socket.fd, SHUT_RDWR); /* so that both sides read of the break */
        wf_tcp_start(link);
    } else if (status == UCS_ERR_BUSY) {
        link->base.ready = false;
        link->state = WF_TCP_DEFERRED;
        wf_events_watch(events_of(link), &link->socket, 0);
    } else {
        destroy(link);
    }
}

static void await_hello(wf_watch_t *watch, uint32_t ready)
{
    (void)ready;
    wf_tcp_link_t *link = WF_CONTAINER(watch, wf_tcp_link_t, socket);
    ucs_status_t status = receive_greeting(link, sizeof link->greeting);
    if (status == UCS_INPROGRESS)
        status = wf_events_watch(events_of(link), watch, EPOLLIN);
    else if (status == UCS_OK)
        offer(link);
    if (status != UCS_OK) {
        wf_diag("tcp/%s: closed a connection that did not greet as Weft does",
                link->base.iface->device->name);
        destroy(link);
    }
}

static bool dial(wf_tcp_link_t *link);

static void report_unreachable(wf_tcp_link_t *link)
{
    wf_tcp_note_failure(link);
    wf_tcp_report_closed(link, UCS_ERR_UNREACHABLE, strerror(errno));
}

static bool dial_again_if_late(wf_tcp_link_t *link)
{
    if (link->greeting_length || !wf_was_turned_away(link->socket.fd))
        return false;
    wf_herald_dismiss(&link->herald);
    wf_events_close(events_of(link), &link->socket);
    link->herald.was_late = true;
    if (!dial(link))
        report_unreachable(link);
    return true;
}

static void await_answer(wf_watch_t *watch, uint32_t ready)
{
    (void)ready;
    wf_tcp_link_t *link = WF_CONTAINER(watch, wf_tcp_link_t, socket);
    ucs_status_t status =
        dial_again_if_late(link) ? UCS_INPROGRESS : receive_greeting(link, sizeof MAGIC);
    if (status == UCS_OK)
        wf_tcp_start(link);
    else if (status != UCS_INPROGRESS)
        wf_tcp_report_closed(link, UCS_ERR_UNREACHABLE,
                             "what listens at its address is not this peer, or has just gone");
}

/* True also while the connection is still being made. */
static bool greet(wf_tcp_link_t *link)
{
    if (!speak_first(link, &link->greeting, sizeof link->greeting))
        return errno == EAGAIN &&
               wf_events_watch(events_of(link), &link->socket, EPOLLOUT) == UCS_OK;
    link->state = WF_TCP_AWAITING_ANSWER;
    link->check_at = link->loopback ? 0 : wf_now_coarse() + ANSWER_CHECK;
    wf_tcp_iface_of(link)->seems_cut_off = false;
    link->socket.on_ready = await_answer;
    return wf_events_watch(events_of(link), &link->socket, EPOLLIN) == UCS_OK;
}

static void await_connection(wf_watch_t *watch, uint32_t ready)
{
    (void)ready;
    wf_tcp_link_t *link = WF_CONTAINER(watch, wf_tcp_link_t, socket);
    if (!greet(link)) {
        if (!dial_again_if_late(link))
            report_unreachable(link);
    } else if (link->check_at && wf_now_coarse() >= link->check_at) {
        wf_tcp_iface_of(link)->seems_cut_off = true;
        wf_tcp_report_closed(link, is_hasty(link) ? UCS_ERR_TIMED_OUT : UCS_ERR_UNREACHABLE,
                             "nothing answers at its address");
    }
}

static wf_tcp_link_t *create_link(wf_iface_t *iface, bool at_device)
{
    wf_tcp_link_t *link = calloc(1, sizeof *link);
    if (!link)
        return NULL;
    link->base = (wf_link_t){.ops = &wf_tcp_link_ops, .iface = iface};
    link->loopback = at_device && device_of(link)->address.loopback;
    link->state = WF_TCP_AWAITING_HELLO;
    link->socket = (wf_watch_t){.fd = -1, .on_ready = await_hello};
    wf_list_init(&link->unsent);
    wf_list_append(&wf_tcp_iface_of(link)->unsettled, &link->node);
    return link;
}

void wf_tcp_on_connection(wf_acceptor_t *acceptor, int fd)
{
    wf_tcp_link_t *link =
        create_link(&WF_CONTAINER(acceptor, wf_tcp_iface_t, acceptor)->base, true);
    if (!link) {
        close(fd);
        return;
    }
    take_socket(link, fd);
    wf_acceptor_await(acceptor, &link->caller, fd);
    await_hello(&link->socket, EPOLLIN);
}

void wf_tcp_on_turned_away(wf_caller_t *caller)
{
    destroy(WF_CONTAINER(caller, wf_tcp_link_t, caller));
}

wf_link_t *wf_tcp_adopt(wf_iface_t *iface, int fd)
{
    wf_tcp_link_t *link =
        create_link(iface, wf_tcp_suits(iface->device, fd) == WF_TCP_SAME_ADDRESS);
    if (!link)
        return NULL;
    take_socket(link, fd);
    wf_tcp_start(link);
    return &link->base;
}

/* If this fails the kernel chooses, which still reaches the peer wherever it can. */
static void bind_to_device(int fd, const wf_tcp_device_t *device)
{
    wf_tcp_sockaddr_t source;
    socklen_t length = wf_tcp_sockaddr(device, &device->address, &source);
    /* Else every socket would take a port of its own, of which there are 28,000. */
    setsockopt(fd, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, &(int){1}, sizeof(int));
    (void)!bind(fd, &source.any, length);
}

/* 0 leaves it to the kernel. Loopback is silent only while a busy peer's queue is full. */
static wf_time_t time_to_give_up(const wf_tcp_link_t *link)
{
    wf_time_t patience = wf_keepalive_time(wf_keepalive_of(link->base.iface->owner->settings));
    if (is_hasty(link))
        patience = wf_tcp_iface_of(link)->seems_cut_off ? PATIENCE_AFTER_SILENCE : PATIENCE;
    return patience && !link->loopback ? wf_now_coarse() + patience : 0;
}

static bool dial(wf_tcp_link_t *link)
{
    wf_tcp_sockaddr_t sockaddr;
    socklen_t length = wf_tcp_sockaddr(device_of(link), &link->peer, &sockaddr);
    int fd = socket(sockaddr.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return false;
    take_socket(link, fd);
    link->state = WF_TCP_CONNECTING;
    link->socket.on_ready = await_connection;
    link->check_at = time_to_give_up(link);
    if (wf_tcp_must_bind(device_of(link), &link->peer))
        bind_to_device(fd, device_of(link));
    if (connect(fd, &sockaddr.any, length) && errno != EINPROGRESS)
        return false;
    return greet(link);
}

ucs_status_t wf_tcp_connect(wf_iface_t *iface, const wf_remote_t *remote, const wf_hello_t *hello,
                            wf_link_t **result)
{
    wf_tcp_link_t *link = create_link(iface, true);
    if (!link)
        return UCS_ERR_NO_MEMORY;
    memcpy(&link->peer, remote->address, sizeof link->peer);
    memcpy(link->greeting.magic, MAGIC, sizeof MAGIC);
    link->greeting.hello = *hello;
    if (!dial(link)) {
        int error = errno;
        destroy(link);
        errno = error;
        return UCS_ERR_UNREACHABLE;
    }
    *result = &link->base;
    return UCS_OK;
}

static bool may_close(const wf_tcp_link_t *link)
{
    return wf_socket_may_close(link->socket.fd, link->loopback) || wf_tcp_is_cut_off(link);
}

static void finish_close(wf_tcp_link_t *link)
{
    shutdown(link->socket.fd, SHUT_WR); /* a forked child may hold a copy */
    destroy(link);
}

void wf_tcp_close_link(wf_link_t *base)
{
    wf_tcp_link_t *link = (wf_tcp_link_t *)base;
    if (link->state != WF_TCP_OPEN || may_close(link)) {
        finish_close(link);
        return;
    }
    wf_tcp_stop(link);
    link->state = WF_TCP_LINGERING;
    wf_list_append(&wf_tcp_iface_of(link)->unsettled, &link->node);
}

static void check_silence(wf_tcp_link_t *link, wf_time_t now)
{
    if (link->state == WF_TCP_CONNECTING)
        await_connection(&link->socket, 0);
    else if (wf_tcp_is_cut_off(link))
        wf_tcp_report_closed(link, UCS_ERR_UNREACHABLE, WF_TCP_SILENT);
    else
        link->check_at = now + ANSWER_CHECK;
}

void wf_tcp_settle(wf_tcp_iface_t *iface, wf_time_t now)
{
    wf_list_for_each (link, &iface->unsettled, wf_tcp_link_t, node) {
        if (link->state == WF_TCP_LINGERING && may_close(link))
            finish_close(link);
        else if (link->state == WF_TCP_DEFERRED)
            offer(link);
        else if (link->check_at && now >= link->check_at)
            check_silence(link, now);
    }
}

void wf_tcp_settle_all(wf_tcp_iface_t *iface)
{
    wf_time_t deadline = wf_now() + WF_LINGER;
    size_t abandoned = 0;
    while (!wf_list_is_empty(&iface->unsettled)) {
        wf_list_t *node = wf_list_pop(&iface->unsettled);
        wf_list_init(node);
        wf_tcp_link_t *link = WF_CONTAINER(node, wf_tcp_link_t, node);
        bool waits = link->state == WF_TCP_LINGERING && !may_close(link);
        if (!waits || wf_now() > deadline) {
            if (waits)
                wf_socket_abandon(link->socket.fd, abandoned++ == 0);
            finish_close(link);
        } else {
            /* In turn, since the peer of one may wait for us to read another. */
            wf_list_append(&iface->unsettled, node);
            poll(NULL, 0, 1);
        }
    }
}
