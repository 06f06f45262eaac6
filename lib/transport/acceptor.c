#include "transport/acceptor.h"

#include "base/log.h"
#include "base/sockets.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>

#define TIME_TO_SPEAK (10 * WF_SECOND)
#define REST (5 * WF_MILLISECOND)

enum {
    MAX_CALLERS = 64,
    CALL_AGAIN = 0x18, /* no answer of Weft's, and no greeting in text, starts with it */
};

void wf_caller_leave(wf_caller_t *caller)
{
    if (!caller->acceptor)
        return;
    caller->acceptor->caller_count--;
    caller->acceptor = NULL;
    wf_list_remove(&caller->node);
}

/* Turns away the oldest caller that is due by then. One whose words wait for us is not silent. */
static bool turn_one_away(wf_acceptor_t *acceptor, wf_time_t by)
{
    wf_list_for_each (caller, &acceptor->callers, wf_caller_t, node) {
        if (caller->due > by)
            break;
        if (poll(&(struct pollfd){.fd = caller->fd, .events = POLLIN}, 1, 0) != 0)
            continue;
        send(caller->fd, &(char){CALL_AGAIN}, 1, MSG_NOSIGNAL);
        wf_caller_leave(caller);
        acceptor->on_turned_away(caller);
        return true;
    }
    return false;
}

void wf_acceptor_await(wf_acceptor_t *acceptor, wf_caller_t *caller, int fd)
{
    while (acceptor->caller_count >= MAX_CALLERS && turn_one_away(acceptor, UINT64_MAX))
        continue;
    *caller = (wf_caller_t){.acceptor = acceptor, .due = wf_now_coarse() + TIME_TO_SPEAK, .fd = fd};
    wf_list_append(&acceptor->callers, &caller->node);
    acceptor->caller_count++;
}

bool wf_was_turned_away(int fd)
{
    int error = errno;
    char answer = 0;
    recv(fd, &answer, 1, MSG_PEEK);
    errno = error;
    return answer == CALL_AGAIN;
}

void wf_acceptor_take_waiting(wf_acceptor_t *acceptor)
{
    wf_watch_t *watch = &acceptor->socket;
    for (int i = 0; i < WF_EVENTS_BATCH; i++) {
        int fd = accept4(watch->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd >= 0) {
            acceptor->on_connection(acceptor, fd);
            continue;
        }
        /* The kernel looks for a free descriptor before it looks for a connection. */
        if ((errno == EMFILE || errno == ENFILE || errno == ENOMEM || errno == ENOBUFS) &&
            poll(&(struct pollfd){.fd = watch->fd, .events = POLLIN}, 1, 0) > 0) {
            if (!acceptor->warned)
                wf_warn("a peer waits to be accepted: %m; raise `ulimit -n`");
            acceptor->warned = true;
            wf_events_watch(acceptor->events, watch, 0);
        }
        return;
    }
}

static void accept_waiting(wf_watch_t *watch, uint32_t ready)
{
    (void)ready;
    wf_acceptor_take_waiting(WF_CONTAINER(watch, wf_acceptor_t, socket));
}

bool wf_acceptor_open(wf_acceptor_t *acceptor, wf_events_t *events, int type,
                      const struct sockaddr *address, socklen_t length)
{
    int fd = socket(address->sa_family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), on = 1;
    wf_socket_track(fd, WF_SOCKET_PLAIN);
    wf_list_init(&acceptor->callers);
    acceptor->events = events;
    acceptor->socket = (wf_watch_t){.fd = fd, .on_ready = accept_waiting};
    if (fd >= 0 && !setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) &&
        !bind(fd, address, length) && !listen(fd, INT_MAX) &&
        wf_events_watch(events, &acceptor->socket, EPOLLIN) == UCS_OK)
        return true;

    int error = errno;
    wf_acceptor_close(acceptor);
    errno = error;
    return false;
}

void wf_acceptor_close(wf_acceptor_t *acceptor)
{
    wf_events_close(acceptor->events, &acceptor->socket);
}

void wf_acceptor_tick(wf_acceptor_t *acceptor, wf_time_t now)
{
    if (acceptor->socket.fd < 0)
        return;
    while (turn_one_away(acceptor, now))
        continue;
    wf_events_watch(acceptor->events, &acceptor->socket, EPOLLIN);
}

wf_time_t wf_acceptor_due(const wf_acceptor_t *acceptor)
{
    if (acceptor->socket.fd >= 0 && !acceptor->socket.interest)
        return wf_now_coarse() + REST;
    return acceptor->caller_count ? wf_list_first(&acceptor->callers, wf_caller_t, node)->due : 0;
}
