/*
 * A listening socket that hands over each connection, and rests while descriptors are short.
 * Callers that stay silent are turned away, with a byte that tells a real peer to call again.
 */
#ifndef WF_TRANSPORT_ACCEPTOR_H
#define WF_TRANSPORT_ACCEPTOR_H

#include "base/clock.h"
#include "base/events.h"
#include "base/list.h"

#include <sys/socket.h>

/* A connection that has yet to say who it is. Starts zeroed. */
typedef struct {
    struct wf_acceptor *acceptor; /* NULL unless it is awaited */
    wf_list_t node;
    wf_time_t due;
    int fd;
} wf_caller_t;

typedef struct wf_acceptor {
    wf_watch_t socket;
    wf_events_t *events;
    bool warned;
    wf_list_t callers; /* oldest first */
    unsigned caller_count;
    void (*on_connection)(struct wf_acceptor *acceptor, int fd);
    void (*on_turned_away)(wf_caller_t *caller); /* closes its socket */
} wf_acceptor_t;

/* The caller has set the two callbacks. False, with errno set, if the address cannot be had. */
bool wf_acceptor_open(wf_acceptor_t *acceptor, wf_events_t *events, int type,
                      const struct sockaddr *address, socklen_t length);

/* Hands over the connections that wait, without an event. */
void wf_acceptor_take_waiting(wf_acceptor_t *acceptor);

void wf_acceptor_close(wf_acceptor_t *acceptor);

/* Gives a new connection its time to speak. May turn an older one away, to make room. */
void wf_acceptor_await(wf_acceptor_t *acceptor, wf_caller_t *caller, int fd);

/* It has spoken, or is being closed. Does nothing to one that is not awaited. */
void wf_caller_leave(wf_caller_t *caller);

/* Ends a rest, and turns away the callers whose time is up. */
void wf_acceptor_tick(wf_acceptor_t *acceptor, wf_time_t now);

/* When the next tick has work, or 0 for never. */
wf_time_t wf_acceptor_due(const wf_acceptor_t *acceptor);

/* For the connecting side, whose socket has had no other answer: whether to call again. */
bool wf_was_turned_away(int fd);

#endif
