/* Sockets and devices by which peers know that this process lives, and it that they do. */
#ifndef WF_BASE_SOCKETS_H
#define WF_BASE_SOCKETS_H

#include "base/clock.h"
#include "base/settings.h"

/* How long a worker or a process that ends waits for its output to leave. */
#define WF_LINGER (10 * WF_SECOND)

typedef enum {
    WF_SOCKET_NONE,
    WF_SOCKET_PLAIN,
    WF_SOCKET_DEVICE, /* an HCA, whose queue pairs live while it is open or mapped anywhere */
    WF_SOCKET_TCP,    /* these two carry messages, so exit() waits for their output */
    WF_SOCKET_TCP_LOOPBACK,
} wf_socket_kind_t;

/*
 * Makes the socket end with this process, since a forked child gets no copy of it. It has to be
 * given WF_SOCKET_NONE before it is closed, which wf_events_close() does.
 */
void wf_socket_track(int fd, wf_socket_kind_t kind);

/*
 * Input that a closed TCP socket has not read, or gets later, makes the kernel drop its output.
 * This discards input, and tells whether the output has arrived or the peer has gone.
 */
bool wf_socket_may_close(int fd, bool loopback);

/* Before closing one all the same: leaves its output to the kernel, for as long as that allows. */
void wf_socket_abandon(int fd, bool warns);

/* In seconds, as the kernel takes them. `idle` is 0 if there are to be no probes. */
typedef struct {
    int idle, interval, count;
} wf_keepalive_t;

wf_keepalive_t wf_keepalive_of(const wf_settings_t *settings);

/* The silence after which a host counts as gone, or 0 for no limit. */
static inline wf_time_t wf_keepalive_time(wf_keepalive_t keepalive)
{
    return keepalive.idle
               ? (wf_time_t)(keepalive.idle + keepalive.interval * keepalive.count) * WF_SECOND
               : 0;
}

/* Has the kernel probe the peer's host while the TCP socket is idle. */
void wf_socket_keep_alive(int fd, const wf_settings_t *settings);

#endif
