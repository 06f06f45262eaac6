/* Callbacks that one thread calls over and over, as a UCT worker's progress does. */
#ifndef UCS_CALLBACKQ_H
#define UCS_CALLBACKQ_H

#include <ucs/sys/compiler_def.h>
#include <ucs/type/status.h>

BEGIN_C_DECLS

#define UCS_CALLBACKQ_FAST_COUNT 7
#define UCS_CALLBACKQ_ID_NULL (-1)

/* Returns the number of events that it handled. */
typedef unsigned (*ucs_callback_t)(void *arg);

typedef struct ucs_callbackq_elem {
    ucs_callback_t cb;
    void *arg;
} ucs_callbackq_elem_t;

typedef struct ucs_callbackq_priv ucs_callbackq_priv_t;

typedef struct ucs_callbackq {
    ucs_callbackq_elem_t fast_elems[UCS_CALLBACKQ_FAST_COUNT + 1]; /* up to one with no `cb` */
    ucs_callbackq_priv_t *priv;
} ucs_callbackq_t;

typedef void *ucs_callbackq_key_t;
typedef int (*ucs_callbackq_predicate_t)(const ucs_callbackq_elem_t *elem, void *arg);

ucs_status_t ucs_callbackq_init(ucs_callbackq_t *cbq);
void ucs_callbackq_cleanup(ucs_callbackq_t *cbq);

/* For the thread that dispatches. Adding returns an id, and removing the callback's argument. */
int ucs_callbackq_add(ucs_callbackq_t *cbq, ucs_callback_t cb, void *arg);
void *ucs_callbackq_remove(ucs_callbackq_t *cbq, int id);

/* The same for any thread. A removed callback may run once more. */
int ucs_callbackq_add_safe(ucs_callbackq_t *cbq, ucs_callback_t cb, void *arg);
void *ucs_callbackq_remove_safe(ucs_callbackq_t *cbq, int id);

/* For any thread: a callback that runs once, unless its key and `pred` remove it first. */
void ucs_callbackq_add_oneshot(ucs_callbackq_t *cbq, ucs_callbackq_key_t key, ucs_callback_t cb,
                               void *arg);
void ucs_callbackq_remove_oneshot(ucs_callbackq_t *cbq, ucs_callbackq_key_t key,
                                  ucs_callbackq_predicate_t pred, void *arg);

/* Calls each, and returns the sum of their events. */
static inline unsigned ucs_callbackq_dispatch(ucs_callbackq_t *cbq)
{
    unsigned events = 0;
    for (const ucs_callbackq_elem_t *next = cbq->fast_elems;; next++) {
        ucs_callback_t callback = __atomic_load_n(&next->cb, __ATOMIC_ACQUIRE);
        if (!callback)
            return events;
        events += callback(next->arg);
    }
}

END_C_DECLS

#endif
