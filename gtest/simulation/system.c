/*
 * What the library gets from the system, counted and made the same from run to run. The linker
 * sends the calls of NAME to __wrap_NAME.
 */
#include "gtest/simulation/simulation.h"

#include "base/text.h"
#include "verbs/verbs.h"
#include "gtest/support/heap.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum {
    POLLS_OF_A_WAIT = 200,
    DESCRIPTORS_COUNTED = 256, /* they are handed out from the lowest up */
};

static size_t mapped;

/* ---- resources ---- */

void *__real_malloc(size_t), *__real_calloc(size_t, size_t), *__real_aligned_alloc(size_t, size_t);

void *__wrap_malloc(size_t size)
{
    return fault_refuses_allocation() ? NULL : __real_malloc(size);
}

void *__wrap_calloc(size_t number, size_t size)
{
    return fault_refuses_allocation() ? NULL : __real_calloc(number, size);
}

void *__wrap_aligned_alloc(size_t alignment, size_t size)
{
    return fault_refuses_allocation() ? NULL : __real_aligned_alloc(alignment, size);
}

void *__real_mmap(void *, size_t, int, int, int, off_t);
int __real_munmap(void *, size_t);

void *__wrap_mmap(void *address, size_t length, int rights, int flags, int fd, off_t offset)
{
    mapped += length == ARENA_SIZE || (flags & MAP_FIXED)
                  ? 0
                  : wf_align_up(length, (size_t)getpagesize());
    return __real_mmap(address, length, rights, flags, fd, offset);
}

int __wrap_munmap(void *address, size_t length)
{
    mapped -= wf_align_up(length, (size_t)getpagesize());
    return __real_munmap(address, length);
}

resources_t system_resources(void)
{
    struct pollfd fds[DESCRIPTORS_COUNTED];
    for (int fd = 0; fd < DESCRIPTORS_COUNTED; fd++)
        fds[fd] = (struct pollfd){.fd = fd};
    poll(fds, DESCRIPTORS_COUNTED, 0);
    size_t descriptors = 0;
    for (int fd = 0; fd < DESCRIPTORS_COUNTED; fd++)
        descriptors += !(fds[fd].revents & POLLNVAL);
    return (resources_t){heap_in_use(), descriptors, mapped};
}

size_t __wrap_wf_ib_lockable(void)
{
    return world.lockable;
}

/* ---- sockets: two processes that run one seed would otherwise share their names ---- */

typedef int socket_call_t(int fd, const struct sockaddr *address, socklen_t length);
socket_call_t __real_bind, __real_connect;

static int call_privately(socket_call_t *call, int fd, const struct sockaddr *address,
                          socklen_t length)
{
    require(address->sa_family == AF_UNIX, "the library has used the network");
    struct sockaddr_un name = {0};
    memcpy(&name, address, length);
    wf_text_append(name.sun_path + 1, sizeof name.sun_path - 1, "@%d", getpid());
    return call(fd, (struct sockaddr *)&name, sizeof name);
}

int __wrap_bind(int fd, const struct sockaddr *address, socklen_t length)
{
    return call_privately(__real_bind, fd, address, length);
}

int __wrap_connect(int fd, const struct sockaddr *address, socklen_t length)
{
    return call_privately(__real_connect, fd, address, length);
}

/* ---- time also has to pass in a loop that only polls an HCA ---- */

static int (*poll_completions)(struct ibv_cq *, int, struct ibv_wc *);
static unsigned empty_polls;

void system_note_turn(void)
{
    empty_polls = 0;
}

static int poll_or_wait(struct ibv_cq *cq, int most, struct ibv_wc *completions)
{
    int found = poll_completions(cq, most, completions);
    if (!found && ++empty_polls > POLLS_OF_A_WAIT)
        ibmock_advance();
    return found;
}

static int (*post_send)(struct ibv_qp *, struct ibv_send_wr *, struct ibv_send_wr **);

static int post_or_refuse(struct ibv_qp *qp, struct ibv_send_wr *first, struct ibv_send_wr **bad)
{
    if (qp->qp_type != IBV_QPT_RC || first->opcode != IBV_WR_SEND_WITH_IMM ||
        !fault_refuses_message(qp->context->device->name))
        return post_send(qp, first, bad);
    *bad = first;
    return EIO;
}

static struct ibv_context *open_device(struct ibv_device *device)
{
    struct ibv_context *context = ibv_open_device(device);
    if (context) {
        poll_completions = context->ops.poll_cq;
        context->ops.poll_cq = poll_or_wait;
        post_send = context->ops.post_send;
        context->ops.post_send = post_or_refuse;
    }
    return context;
}

void system_start(void)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
    const char *why = wf_verbs_bind("/");
    require(!why, "%s", why);
    wf_verbs.open_device = open_device;
}
