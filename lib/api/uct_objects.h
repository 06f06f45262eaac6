/*
 * UCT's objects are the core's. A memory domain is a context with the devices of one kind. An
 * interface is a worker of that context, which may use one lane. An endpoint is one of the
 * worker's. So connecting, keys, remote access, flushes and failure are the code that UCP runs.
 */
#ifndef WF_API_UCT_OBJECTS_H
#define WF_API_UCT_OBJECTS_H

#include "api/call.h"
#include "api/ucp_config.h"
#include "base/log.h"

#include <uct/api/uct.h>

enum {
    WF_UCT_MAX_IOV = 16,
    WF_UCT_MAX_OPERATIONS = 256, /* under way on an endpoint */
    WF_UCT_MAX_AM_HEADER = 1024,
    WF_UCT_MAX_AM_ZCOPY = 1 << 20,
    /* An address of one lane. */
    WF_UCT_ADDRESS_LENGTH = sizeof(wf_address_t) + 4 + WF_IFACE_ADDRESS_MAX + sizeof(wf_offer_t),
    /* An interface matches no tags, so this kind is free: the id; a whole active message. */
    WF_MSG_UCT_AM = WF_MSG_TAG,
};

struct uct_component {
    const char *name;
    unsigned transports; /* wf_tl_t bits */
    bool maps;           /* peers reach its memory by loads and stores */
    bool registers;      /* it takes memory that it has not allocated */
};

struct uct_md {
    uct_component_h component;
    wf_context_t *context;
    wf_list_t node; /* among the open ones */
};

typedef struct {
    uct_am_callback_t callback;
    void *arg;
} wf_uct_handler_t;

typedef struct wf_uct_ep wf_uct_ep_t;

typedef struct {
    uct_iface_t base;
    wf_worker_t *core;
    wf_list_t waiting;        /* endpoints with pending requests */
    wf_uct_ep_t *dispatching; /* the one whose pending request runs, unless that destroyed it */
    size_t max_message;
    size_t max_copy; /* of a short or bcopy put, or a bcopy get */
    wf_uct_handler_t handlers[UCT_AM_ID_MAX];

    uct_md_h md;
    uct_worker_h worker;
    wf_lane_t *lane;
    wf_list_t eps, operations;
    uct_completion_t polled_flush;
    uct_error_handler_t on_error;
    void *error_arg;
    unsigned progress_flags;
    int progress_id;
    wf_engine_t engine;
    wf_settings_t settings;
} wf_uct_iface_t;

struct wf_uct_ep {
    uct_ep_t base;
    wf_ep_t *core;  /* never NULL: until it is connected, one that has failed */
    bool held_back; /* behind pending requests */
    bool is_plain;  /* it works, and a store could pass no message that a fence has put first */
    unsigned operation_count;
    unsigned *idle_rounds; /* the worker's */
    wf_list_t pending, waiting, node;
    uct_completion_t polled_flush;
};

enum {
    WF_UCT_GET,
    WF_UCT_PUT
};

/* What a uct_rkey_t points to: the core's key, laid out for loads and stores. */
typedef struct {
    uint64_t address;
    uint64_t mapped[2];      /* bytes that a get, and a put, may reach here */
    uint64_t word_starts[2]; /* how many of those start 8 bytes */
    char *local;
    const _Atomic uint64_t *holder;
    uint64_t id;
    ucp_rkey_h core;
} wf_uct_key_t;

static inline wf_uct_iface_t *wf_uct_iface(uct_iface_h iface)
{
    return (wf_uct_iface_t *)iface;
}

static inline wf_uct_ep_t *wf_uct_ep(uct_ep_h ep)
{
    return (wf_uct_ep_t *)ep;
}

static inline wf_uct_iface_t *wf_uct_iface_of(const wf_uct_ep_t *ep)
{
    return wf_uct_iface(ep->base.iface);
}

static inline const wf_settings_t *wf_uct_settings(const void *config)
{
    return &((const ucp_config_t *)config)->settings;
}

/* ---- uct_domain.c ---- */

/* A UCT program names its device, so UCX_TLS and the device lists give way. `hca` may be NULL. */
void wf_uct_choose_devices(wf_settings_t *settings, unsigned transports, const char *hca);

/* The lane of a resource, or of any on the transport if `device` is NULL. Else logs, and is -1. */
int wf_uct_find_device(uct_md_h md, const char *transport, const char *device);

/* Gives a key the memory that it names, if an open domain of the component has that. */
void wf_uct_find_own_memory(uct_component_h component, ucp_rkey_h rkey);

/* ---- uct_operation.c: what outlives its call ---- */

/* One or more of UCP's requests, and the completion that waits for them. */
typedef struct {
    wf_list_t node;
    wf_uct_ep_t *ep;
    uct_completion_t *comp;
    uct_unpack_callback_t unpack; /* optional: gets `data` if all went well */
    void *arg;
    size_t length;
    unsigned parts;
    ucs_status_t status;
    bool cancels;
    _Alignas(16) char data[];
} wf_uct_operation_t;

/* With `length` bytes of data. `ep` may be NULL. */
wf_uct_operation_t *wf_uct_operation_begin(wf_uct_iface_t *iface, wf_uct_ep_t *ep,
                                           uct_completion_t *comp, size_t length);

/* The parameters for a part, and what its call returned. */
ucp_request_param_t wf_uct_part_param(wf_uct_operation_t *operation);
void wf_uct_add_part(wf_uct_operation_t *operation, ucs_status_ptr_t part);

/* What the UCT call returns. */
ucs_status_t wf_uct_operation_end(wf_uct_operation_t *operation);

/* Completes an endpoint's operations now, or with NULL the interface's own. */
void wf_uct_operations_cancel(wf_uct_iface_t *iface, const wf_uct_ep_t *ep);

/* Adds up the lengths, or logs what is wrong. */
ucs_status_t wf_uct_iov_measure(const char *function, const uct_iov_t *iov, size_t count,
                                size_t *length);

static inline size_t wf_uct_iov_length(const uct_iov_t *iov)
{
    return iov->length * iov->count;
}

ucs_status_t wf_uct_too_long(const char *function, size_t length, size_t limit) WF_COLD;

/* ---- uct_ep.c ---- */

void wf_uct_ep_set_ops(uct_iface_ops_t *ops);

/* UCS_OK if the operation whose turn it is may start on the link. */
static inline ucs_status_t wf_uct_ep_admit_first(const wf_uct_ep_t *ep)
{
    const wf_ep_t *core = ep->core;
    if (wf_unlikely(core->status != UCS_OK))
        return core->status;
    return wf_ep_is_ready(core) && wf_list_is_empty(&core->queues[WF_QUEUE_ORDERED]) &&
                   ep->operation_count < WF_UCT_MAX_OPERATIONS
               ? UCS_OK
               : UCS_ERR_NO_RESOURCE;
}

/* The same for a new one. */
static inline ucs_status_t wf_uct_ep_admit(const wf_uct_ep_t *ep)
{
    ucs_status_t status = wf_uct_ep_admit_first(ep);
    return status == UCS_OK && ep->held_back ? UCS_ERR_NO_RESOURCE : status;
}

/* Flushes the endpoint, or with NULL the interface. */
ucs_status_t wf_uct_flush(wf_uct_iface_t *iface, wf_uct_ep_t *ep, uct_completion_t *comp,
                          bool cancels);

/* ---- uct_pending.c ---- */

void wf_uct_pending_set_ops(uct_iface_ops_t *ops);
/* Runs the requests that have room, and returns the number of events, with the `count` so far. */
unsigned wf_uct_pending_dispatch(wf_uct_iface_t *iface, unsigned count);
bool wf_uct_pending_is_due(wf_uct_iface_t *iface);

/* ---- uct_attributes.c, uct_am.c, uct_rma.c, uct_atomic.c ---- */

void wf_uct_attributes_set_ops(uct_iface_ops_t *ops);

void wf_uct_am_set_ops(uct_iface_ops_t *ops);
WF_HANDLER(wf_uct_on_am);
ucs_status_t wf_uct_am_init(wf_uct_iface_t *iface);

void wf_uct_rma_set_ops(uct_iface_ops_t *ops);
void wf_uct_atomic_set_ops(uct_iface_ops_t *ops);

#endif
