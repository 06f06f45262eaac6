/* An operation under way. The user's handle points just past it, at the user's own area. */
#ifndef WF_CORE_REQUEST_H
#define WF_CORE_REQUEST_H

#include "base/index.h"
#include "memory/data.h"
#include "transport/transport.h"

typedef struct ucp_worker wf_worker_t;
typedef struct ucp_ep wf_ep_t;
typedef struct wf_request wf_request_t;

enum {
    WF_REQUEST_IN_CALL = 1 << 0,  /* the call that made it has not returned, so no callback yet */
    WF_REQUEST_RELEASED = 1 << 1, /* goes back to the pool once complete */
    WF_REQUEST_EXTERNAL = 1 << 2, /* the caller's memory */
    WF_REQUEST_POSTED = 1 << 3,   /* a receive that has not matched, unless it is complete */
    WF_REQUEST_INDEXED = 1 << 4,
    WF_REQUEST_NOTIFYING = 1 << 5, /* its callback is running */
    WF_REQUEST_HAS_MAPPING = 1 << 6,
    WF_REQUEST_BORROWS_REGION = 1 << 7, /* from that mapping */
    WF_REQUEST_OWNS_HEADER = 1 << 8,
    WF_REQUEST_ABANDONED = 1 << 9, /* its worker is being destroyed */
    WF_REQUEST_HAS_DEADLINE = 1 << 10,
    WF_REQUEST_OWN_SHIFT = 11, /* bits from here up are the protocols' */
};

typedef enum {
    WF_CALLBACK_NONE,
    WF_CALLBACK_SEND,
    WF_CALLBACK_TAG,
    WF_CALLBACK_LENGTH,
    WF_CALLBACK_OLD_SEND,
    WF_CALLBACK_OLD_TAG,
    WF_CALLBACK_OLD_LENGTH,
    WF_CALLBACK_INTERNAL,
} wf_callback_kind_t;

typedef union {
    ucp_send_nbx_callback_t send;
    ucp_tag_recv_nbx_callback_t tag;
    ucp_stream_recv_nbx_callback_t length;
    ucp_send_callback_t old_send;
    ucp_tag_recv_callback_t old_tag;
    ucp_stream_recv_callback_t old_length;
    void (*internal)(wf_request_t *request);
} wf_callback_t;

/* One stage of a protocol. */
typedef struct {
    /* Gives the link what it takes. False if there is more. Calls no callback. */
    bool (*step)(wf_request_t *request);
    /* Runs once the request has left its queue. */
    void (*then)(wf_request_t *request);
} wf_phase_t;

/* What a request in progress waits for, unless it is a posted receive. */
typedef enum {
    WF_STANDS_ALONE,       /* nothing but a round of progress */
    WF_STANDS_FOR_PARTS,   /* other requests, which it counts */
    WF_STANDS_BY_ENDPOINT, /* a request of the library's own on transfer.ep */
    WF_STANDS_BOUND,       /* to transfer.ep, as are the rest */
    WF_STANDS_UNSENT,      /* its turn in a queue: nothing of it has left */
    WF_STANDS_FOR_STREAM,  /* the peer's bytes */
} wf_standing_t;

/* The state of a request that is bound to an endpoint. */
typedef struct {
    wf_list_t bound; /* in the endpoint's flushed or unflushed list */
    wf_ep_t *ep;
    union {
        const wf_phase_t *phase;               /* while in a queue */
        void (*resume)(wf_request_t *request); /* while waiting for the link */
    };
    uint64_t ticket; /* what link->done has to reach */
    uint64_t id;     /* ours, if the peer was given one */
    wf_region_t *region;
    wf_registration_t *registration; /* that holds `region`, unless it is borrowed */
    ucs_status_t result;
    uint8_t standing; /* wf_standing_t */
    uint8_t recall;   /* how far a send is in being taken back; 0 if it cannot be */
    int8_t recalled_as;
    uint8_t protocol;
    uint32_t op;
    uint64_t word;
    size_t moved, end; /* of the bytes that come in messages */
    uint64_t remote_id, remote_address, remote_key;
    union {
        struct {
            const void *header;
            size_t header_length;
        };
        struct {
            uint64_t operand, swap;
        };
        struct {
            uint64_t parts_open, parts_done; /* a count, and a bit for each */
        };
        struct {
            size_t part_length;
            unsigned part_number;
        };
    };
} wf_transfer_t;

typedef struct {
    uint64_t sequence;
    struct wf_mask_class *class;
    wf_keyed_t keyed;
} wf_indexed_t;

struct wf_request {
    _Alignas(16) wf_list_t node; /* in the one queue where it waits */
    uint32_t flags;
    ucs_status_t status;
    uint8_t callback_kind;
    uint32_t deadline_at; /* in the worker's heap */
    wf_worker_t *worker;
    union {
        struct {
            ucp_tag_t tag, mask; /* until it matches */
        };
        ucp_tag_recv_info_t info;
    };
    wf_data_t data;
    wf_callback_t callback;
    void *user_data;
    const struct ucp_mem *mapping; /* that holds the data, if the user named one */
    union {
        wf_indexed_t indexed;
        wf_transfer_t transfer;
    };
};

WF_INLINE wf_request_t *wf_request_of(void *handle)
{
    return (wf_request_t *)handle - 1;
}

WF_INLINE void *wf_request_handle(wf_request_t *request)
{
    return request + 1;
}

/* Another thread may poll a request without the worker's lock. */
WF_INLINE ucs_status_t wf_request_status(const wf_request_t *request)
{
    return __atomic_load_n(&request->status, __ATOMIC_ACQUIRE);
}

static inline bool wf_request_is_posted(const wf_request_t *request)
{
    return (request->flags & WF_REQUEST_POSTED) && request->status == UCS_INPROGRESS;
}

WF_INLINE void wf_request_init(wf_request_t *request, uint32_t flags)
{
    request->flags = flags;
    request->status = UCS_INPROGRESS;
    request->callback_kind = WF_CALLBACK_NONE;
}

/* A request of the library's own, with no data. `on_complete` may be NULL. */
wf_request_t *wf_request_internal(wf_worker_t *worker, void (*on_complete)(wf_request_t *),
                                  void *user_data);

/* The long form of the next two: also closes the data, calls back, and frees it if released. */
void wf_request_finish(wf_request_t *request, ucs_status_t status);

/* As wf_request_complete(), for one whose data is known to need no closing. */
WF_INLINE void wf_request_complete_contig(wf_request_t *request, ucs_status_t status)
{
    if (request->callback_kind ||
        wf_unlikely(request->flags & (WF_REQUEST_RELEASED | WF_REQUEST_HAS_DEADLINE)))
        wf_request_finish(request, status);
    else
        __atomic_store_n(&request->status, status, __ATOMIC_RELEASE);
}

/* Ends a request that is in no queue and bound to no endpoint. It may be gone on return. */
WF_INLINE void wf_request_complete(wf_request_t *request, ucs_status_t status)
{
    if (wf_unlikely(wf_data_needs_closing(&request->data)))
        wf_request_finish(request, status);
    else
        wf_request_complete_contig(request, status);
}

/* The user hears no more of it. */
static inline void wf_request_abandon(wf_request_t *request)
{
    request->flags |= WF_REQUEST_ABANDONED;
    if (request->callback_kind != WF_CALLBACK_INTERNAL)
        request->callback_kind = WF_CALLBACK_NONE;
}

/* Has the next round of progress complete it. */
void wf_request_defer(wf_request_t *request, ucs_status_t status);

#endif
