/*
 * A caller's first words. One that was turned away for its silence is busy, and might be late again
 * each time. So on a later call the service thread says them, as soon as the connection is made.
 */
#ifndef WF_TRANSPORT_HERALD_H
#define WF_TRANSPORT_HERALD_H

#include <stdbool.h>
#include <sys/uio.h>

/* Starts zeroed. */
typedef struct {
    bool was_late; /* the caller's to set */
    struct wf_errand *errand;
} wf_herald_t;

/*
 * Never waits. False with errno EAGAIN while the socket connects: call again, with the same words,
 * once it is writable.
 */
bool wf_herald_speak(wf_herald_t *herald, int fd, const struct iovec *words, size_t count);

/* Before the socket is closed. Returns whether the thread has spoken. */
bool wf_herald_dismiss(wf_herald_t *herald);

#endif
