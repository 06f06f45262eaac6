#include "verbs/cm.h"

#include "base/log.h"
#include "base/sockets.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <rdma/rdma_cma.h>
#include <stdio.h>

#define LIBRARY "librdmacm.so.1"

enum {
    RESOLVE_TIMEOUT_MS = 10000
};

#define CALLS(X)             \
    X(create_event_channel)  \
    X(destroy_event_channel) \
    X(get_cm_event)          \
    X(ack_cm_event)          \
    X(create_id)             \
    X(migrate_id)            \
    X(destroy_id)            \
    X(bind_addr)             \
    X(listen)                \
    X(accept)                \
    X(resolve_addr)          \
    X(resolve_route)         \
    X(connect)

static struct {
#define MEMBER(name) __typeof__(rdma_##name) *name;
    CALLS(MEMBER)
} rdma;

static bool is_bound;

/* Like libibverbs, it is never unloaded. */
static void load(void)
{
    void *library = dlopen(LIBRARY, RTLD_NOW);
    is_bound = library;
#define RESOLVE(name) \
    is_bound = is_bound && (rdma.name = dlvsym(library, "rdma_" #name, "RDMACM_1.0"));
    CALLS(RESOLVE)
    if (!is_bound)
        wf_log(UCS_LOG_LEVEL_DIAG, "rdmacm is not used: %s", dlerror());
}

static struct rdma_event_channel *open_channel(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    if (!is_bound) {
        errno = ELIBACC;
        return NULL;
    }
    struct rdma_event_channel *channel = rdma.create_event_channel();
    if (channel) {
        fcntl(channel->fd, F_SETFL, O_NONBLOCK);
        wf_socket_track(channel->fd, WF_SOCKET_PLAIN);
    }
    return channel;
}

/* Releases whichever of the two it is given, and keeps errno. */
static struct rdma_cm_id *discard(struct rdma_cm_id *id, struct rdma_event_channel *channel)
{
    int error = errno;
    if (id)
        rdma.destroy_id(id);
    if (channel) {
        wf_socket_track(channel->fd, WF_SOCKET_NONE);
        rdma.destroy_event_channel(channel);
    }
    errno = error;
    return NULL;
}

static struct rdma_cm_id *open_id(void)
{
    struct rdma_event_channel *channel = open_channel();
    struct rdma_cm_id *id;
    return channel && !rdma.create_id(channel, &id, NULL, RDMA_PS_UDP) ? id
                                                                       : discard(NULL, channel);
}

void wf_cm_close(struct rdma_cm_id *id)
{
    discard(id, id->channel);
}

/* An identifier cannot be destroyed until its events are acknowledged, so they are copied. */
static bool next_event(struct rdma_cm_id *id, struct rdma_cm_event *copy, char *data, size_t size)
{
    struct rdma_cm_event *event;
    if (rdma.get_cm_event(id->channel, &event))
        return false;
    *copy = *event;
    memset(data, 0, size);
    if (event->param.ud.private_data_len)
        memcpy(data, event->param.ud.private_data, wf_min(size, event->param.ud.private_data_len));
    rdma.ack_cm_event(event);
    return true;
}

wf_cm_ends_t wf_cm_ends(const struct rdma_cm_id *id)
{
    return (wf_cm_ends_t){id->channel->fd, id->route.addr.src_storage, id->route.addr.dst_storage};
}

void wf_cm_name_port(const struct rdma_cm_id *id, char name[WF_CM_PORT_NAME_SIZE])
{
    snprintf(name, WF_CM_PORT_NAME_SIZE, "%s:%u", id->verbs->device->name, id->port_num);
}

/* ---- the listener ---- */

struct rdma_cm_id *wf_cm_listen(const struct sockaddr *address)
{
    struct rdma_cm_id *id = open_id();
    if (id && (rdma.bind_addr(id, (struct sockaddr *)address) || rdma.listen(id, SOMAXCONN)))
        return discard(id, id->channel);
    return id;
}

static bool is_loopback(const struct rdma_cm_id *id)
{
    const struct rdma_addr *own = &id->route.addr;
    return own->src_addr.sa_family == AF_INET
               ? ntohl(own->src_sin.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET
               : IN6_IS_ADDR_LOOPBACK(&own->src_sin6.sin6_addr);
}

struct rdma_cm_id *wf_cm_take_question(struct rdma_cm_id *listener,
                                       char question[WF_CM_QUESTION_SIZE])
{
    struct rdma_cm_event event;
    if (!next_event(listener, &event, question, WF_CM_QUESTION_SIZE) ||
        event.event != RDMA_CM_EVENT_CONNECT_REQUEST)
        return NULL;
    /* Linux lets an identifier that is bound to loopback listen at every address. */
    if (is_loopback(listener) && !is_loopback(event.id))
        return discard(event.id, NULL);
    struct rdma_event_channel *channel = open_channel();
    return channel && !rdma.migrate_id(event.id, channel) ? event.id : discard(event.id, channel);
}

void wf_cm_answer(struct rdma_cm_id *id, char answer)
{
    rdma.accept(id, &(struct rdma_conn_param){.private_data = &answer, .private_data_len = 1});
}

/* ---- the caller ---- */

struct rdma_cm_id *wf_cm_dial(const struct sockaddr *local, const struct sockaddr *remote)
{
    struct rdma_cm_id *id = open_id();
    if (id && rdma.resolve_addr(id, (struct sockaddr *)local, (struct sockaddr *)remote,
                                RESOLVE_TIMEOUT_MS))
        return discard(id, id->channel);
    return id;
}

wf_cm_step_t wf_cm_advance(struct rdma_cm_id *id, char *answer)
{
    struct rdma_cm_event event;
    if (!next_event(id, &event, answer, 1))
        return errno == EAGAIN || errno == EINTR ? WF_CM_WAITING : WF_CM_FAILED;
    switch (event.event) {
    case RDMA_CM_EVENT_ADDR_RESOLVED:
        return rdma.resolve_route(id, RESOLVE_TIMEOUT_MS) ? WF_CM_FAILED : WF_CM_WAITING;
    case RDMA_CM_EVENT_ROUTE_RESOLVED:
        return WF_CM_ROUTED;
    case RDMA_CM_EVENT_ESTABLISHED:
        return WF_CM_ANSWERED;
    default:
        /* A positive status is the peer's refusal, and none at all a device that has gone. */
        errno = event.status < 0 ? -event.status : event.status ? ECONNREFUSED : ENODEV;
        return WF_CM_FAILED;
    }
}

bool wf_cm_ask(struct rdma_cm_id *id, const char question[WF_CM_QUESTION_SIZE])
{
    return !rdma.connect(id, &(struct rdma_conn_param){.private_data = question,
                                                       .private_data_len = WF_CM_QUESTION_SIZE});
}
