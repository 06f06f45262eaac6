/*
 * Work that cannot wait for the program's next call: a descriptor is watched by a thread of the
 * process, which runs with signals blocked from its first watch to its last.
 */
#ifndef WF_BASE_SERVICE_H
#define WF_BASE_SERVICE_H

#include "base/clock.h"
#include "base/events.h"
#include "base/list.h"

/* How long exit() waits for the watches that have work to finish. */
#define WF_SERVICE_LINGER (3 * WF_SECOND)

/*
 * Each kind has its thread. They cannot share one: free() may sit in munmap(), with malloc's lock,
 * until an urgent callback has run, while a general callback waits for that lock inside verbs.
 */
typedef enum {
    WF_SERVICE_GENERAL, /* the callback may allocate, log and take locks */
    WF_SERVICE_URGENT,  /* it does none of these, and unmaps nothing */
    WF_SERVICE_SLOW,    /* it may also block, as on a file */
    WF_SERVICE_KINDS,
} wf_service_kind_t;

/* Starts zeroed but for watch.fd, watch.on_ready, and the two that are optional. */
typedef struct wf_service_watch {
    wf_watch_t watch;
    uint32_t wanted; /* optional: epoll's events, in place of EPOLLIN */
    /* Optional, for the general thread: as the process exits, it runs until it returns true. */
    bool (*finish)(struct wf_service_watch *watch);
    wf_list_t node;
    wf_service_kind_t kind;
    unsigned generation; /* of the process that added it; 0 while it is not watched */
} wf_service_watch_t;

/* None of these three may be called from a callback, or with a lock that a callback takes. */

/* The callback may run before this returns. Logs its own failure. */
ucs_status_t wf_service_add(wf_service_watch_t *watch, wf_service_kind_t kind);

/*
 * On return the callback is not running, and will not run again. Does nothing to a watch that is
 * not watched, as those of the parent are not in a forked child.
 */
void wf_service_remove(wf_service_watch_t *watch);

/* The same, and closes the descriptor before it waits for the thread to end. */
void wf_service_close(wf_service_watch_t *watch);

#endif
