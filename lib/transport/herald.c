#include "transport/herald.h"

#include "base/service.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

typedef struct wf_errand {
    wf_service_watch_t service;
    bool is_done;
    size_t length;
    char words[];
} errand_t;

/* These are a socket's first bytes, so it has room for them. */
static bool say(int fd, const struct iovec *words, size_t count)
{
    struct msghdr message = {.msg_iov = (struct iovec *)words, .msg_iovlen = count};
    return sendmsg(fd, &message, MSG_NOSIGNAL) >= 0;
}

/* A failure is left in the socket, for its owner to find. */
static void on_connected(wf_watch_t *watch, uint32_t ready)
{
    errand_t *errand = WF_CONTAINER(watch, errand_t, service.watch);
    errand->is_done =
        ready == EPOLLOUT && say(watch->fd, &(struct iovec){errand->words, errand->length}, 1);
}

/* NULL if it cannot be had. The owner then speaks at its next progress. */
static errand_t *start_errand(int fd, const struct iovec *words, size_t count)
{
    size_t length = 0;
    for (size_t i = 0; i < count; i++)
        length += words[i].iov_len;
    errand_t *errand = calloc(1, sizeof *errand + length);
    if (!errand)
        return NULL;
    for (size_t i = 0; i < count; errand->length += words[i++].iov_len)
        memcpy(errand->words + errand->length, words[i].iov_base, words[i].iov_len);
    errand->service.watch = (wf_watch_t){.fd = fd, .on_ready = on_connected};
    errand->service.wanted = EPOLLOUT | EPOLLONESHOT;
    if (wf_service_add(&errand->service, WF_SERVICE_GENERAL) == UCS_OK)
        return errand;
    free(errand);
    return NULL;
}

bool wf_herald_speak(wf_herald_t *herald, int fd, const struct iovec *words, size_t count)
{
    if (wf_herald_dismiss(herald) || say(fd, words, count))
        return true;
    if (errno == EAGAIN && herald->was_late) {
        herald->errand = start_errand(fd, words, count);
        errno = EAGAIN;
    }
    return false;
}

bool wf_herald_dismiss(wf_herald_t *herald)
{
    if (!herald->errand)
        return false;
    wf_service_remove(&herald->errand->service);
    bool has_spoken = herald->errand->is_done;
    free(herald->errand);
    herald->errand = NULL;
    return has_spoken;
}
