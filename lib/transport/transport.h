/*
 * What a transport is: it moves messages over links, reliably and in order, and knows nothing of
 * what they mean.
 *
 *   device   a transport on one piece of hardware; found once per context
 *   iface    a device opened by one owner (a worker); it has an address
 *   link     a two-way connection between two ifaces
 *
 * A message is a 32-bit `op`, a 64-bit `word` and a payload. The op names its handler, and the
 * word is the owner's: a tag, an address or an id. To add a transport, see docs/contributing.md.
 *
 * Rules:
 *  - A transport calls its owner only from poll(), tick() or a watch in the owner's events, never
 *    from a link's operation. The owner may send from inside such a call, on any link, but closes
 *    links only outside of them.
 *  - An operation on a link that is broken, or not yet ready, finds no room. A break is reported
 *    by on_closed(), after every message that arrived before it.
 *  - An operation returns UCS_OK when it is done: its buffer is free, and a message will arrive
 *    with no further call by the sender. It returns UCS_INPROGRESS when that holds only once
 *    `link->done` reaches the value that `link->posted` has on return. It returns
 *    UCS_ERR_NO_RESOURCE, having done nothing, when there is no room: the owner tries again on each
 *    round of progress.
 *  - The owner serialises all calls on an iface and its links. A device is shared between threads.
 */
#ifndef WF_TRANSPORT_TRANSPORT_H
#define WF_TRANSPORT_TRANSPORT_H

#include "base/clock.h"
#include "base/events.h"
#include "base/list.h"
#include "base/settings.h"
#include "memory/cache.h"

#include <sys/uio.h>

typedef struct wf_transport wf_transport_t;
typedef struct wf_device wf_device_t;
typedef struct wf_iface wf_iface_t;
typedef struct wf_link wf_link_t;
typedef struct wf_owner wf_owner_t;

enum {
    WF_OP_KINDS = 32, /* the low bits of an op choose its handler */
    /* Plain bytes, which the receiving side may split, and put where find_room() says. */
    WF_OP_BULK = 1 << 5,
    /* Another message follows at once, so this one may wait for it, or for the next poll. */
    WF_OP_MORE = 1 << 6,
    /* No request waits on this message, so it may wait only for the end of a poll under way. */
    WF_OP_NOW = 1 << 7,
    WF_OP_OWNER_SHIFT = 8, /* bits from here up are the owner's */
};

enum {
    WF_IFACE_ADDRESS_MAX = 64,
    WF_IOV_MAX = 64,
    WF_MESSAGE_MIN = 4096, /* every transport's max_short is at least this */
};

/* ---- devices ---- */

/* A limit of 0 means that the device lacks the operation. */
typedef struct {
    size_t max_short;  /* payload of send() */
    size_t max_copy;   /* payload of reserve() */
    size_t max_zcopy;  /* payload of send_zcopy() */
    size_t max_iov;    /* entries of send_zcopy() */
    size_t max_read;   /* bytes of one read() */
    size_t max_write;  /* bytes of one write() */
    size_t max_bounce; /* bytes of a read() or write() with no region; such a write is copied at
                          once */
    bool needs_region; /* zero-copy operations take registered memory */
    bool places_bulk;  /* bulk payloads land where find_room() says, with no copy */
    bool offloads;     /* the device moves one message while the CPUs copy others */
    bool has_atomics;  /* its links have atomic(), and its transport region_atomic() */
} wf_caps_t;

/* In nanoseconds, or nanoseconds per byte. */
typedef struct {
    double latency;     /* of an empty message, one way */
    double overhead;    /* that each further message adds */
    double wire;        /* per byte sent, the owner's copies aside */
    double copy;        /* per byte copied into or out of the transport's buffers */
    double zcopy;       /* that send_zcopy() adds, until the message arrives */
    double rdma;        /* of an empty read() or write() */
    double rdma_wire;   /* per byte read or written */
    double region;      /* to register and deregister */
    double region_wire; /* per byte registered */
} wf_costs_t;

/* A transport allocates a larger structure that starts with this one, with calloc(). */
struct wf_device {
    wf_list_t node;
    const wf_transport_t *transport;
    char name[72];      /* "lo", "mlx5_0:1"; empty on an entry that says why there is no device */
    char rejected[160]; /* why it cannot be used; empty if it can */
    wf_caps_t caps;
    wf_costs_t costs;
    unsigned doubt;    /* that it leads to other hosts; an address lists the least doubtful */
    wf_cache_t *cache; /* the context's, if the device is usable and needs regions */
};

/* Memory that a device may reach. A transport's own structure starts with this one. */
typedef struct wf_region {
    uint64_t remote_key;
} wf_region_t;

/* What a device can do to a 64-bit word. That is atomic only against the same device. */
typedef struct {
    bool swaps; /* if the word equals the operand, it becomes `swap`; else the operand is added */
    uint64_t operand, swap;
} wf_word_op_t;

/* ---- owners ---- */

typedef struct {
    uint64_t uid;
    uint64_t secret; /* known only to those who hold the owner's address */
    uint64_t host;   /* equal for owners that share a kernel and a network namespace */
    uint32_t user;
    uint32_t sleeps; /* nonzero if the owner may block until its events are ready */
} wf_identity_t;

/* What the connecting side presents. Transports carry it as it is. */
typedef struct {
    uint64_t to_uid;
    uint64_t to_secret;
    uint64_t from_uid;
    uint32_t pair; /* tells apart the links between two owners */
    uint32_t flags;
} wf_hello_t;

enum {
    /* Other routes wait, so silence may soon end the try, by on_closed(UCS_ERR_TIMED_OUT). */
    WF_HELLO_HASTY = 1 << 15
};

/* `data` is the peer's input. It is valid during the call only, and may be unaligned. */
typedef void (*wf_handler_t)(wf_link_t *link, uint32_t op, uint64_t word, const void *data,
                             size_t length);

typedef struct {
    wf_handler_t on_message[WF_OP_KINDS];

    /*
     * Where the next bytes of a bulk message belong, or NULL. Lowers `*length` to the room there.
     * The place is good until the next call to the owner; on_message() reports what was put in it.
     */
    void *(*find_room)(wf_link_t *link, uint32_t op, uint64_t word, size_t *length);

    /*
     * A peer has connected, and `link` is ready. UCS_OK: the link is the owner's now.
     * UCS_ERR_BUSY: offer it again later, and do not answer the peer yet. Else: drop it.
     */
    ucs_status_t (*on_accept)(wf_link_t *link, const wf_hello_t *hello);

    /*
     * A transport that returns credits of its own carries one bit for its owner with them: where
     * has_spare_room() was true, the peer's owner gets on_spare_room(). The first may be called
     * from a link's operation, and neither may send.
     */
    bool (*has_spare_room)(const wf_link_t *link);
    void (*on_spare_room)(wf_link_t *link);

    /* The last call about a link, which the owner will close. `why` is for people. */
    void (*on_closed)(wf_link_t *link, ucs_status_t status, const char *why);

    /* An armed iface has work that no descriptor shows. A link's operation may call this one. */
    void (*wake)(wf_link_t *link);
} wf_upcalls_t;

struct wf_owner {
    wf_upcalls_t upcalls;
    wf_identity_t identity;
    const wf_settings_t *settings;
    wf_list_t polled;   /* ifaces whose poll() has work to look for */
    wf_iface_t *poller; /* the only one of those, or else `all` */
    wf_iface_t *all;    /* the owner's stand-in for the list, whose poll() walks it */
    wf_events_t events;
};

/* ---- ifaces and links ---- */

struct wf_iface {
    wf_list_t polled;
    unsigned (*poll)(wf_iface_t *iface); /* returns the number of events handled */
    wf_owner_t *owner;
    wf_device_t *device;
    bool needs_tick;    /* a timer runs, so a sleeping owner has to wake for tick() */
    wf_time_t tick_due; /* or 0: a sleeping owner has to wake for tick() by then; set by arm() */
    size_t address_length;
    uint8_t address[WF_IFACE_ADDRESS_MAX];
};

/* Each link has send(), reserve(), commit() and close(). Its caps and fields tell of the others. */
typedef struct {
    ucs_status_t (*send)(wf_link_t *link, uint32_t op, uint64_t word, const void *data,
                         size_t length);

    /*
     * A send() for when wf_link_is_assured(), whose op has no hints. It never waits or lacks room,
     * so it can be the caller's last act. NULL when done; an error pointer if the link has broken.
     */
    ucs_status_ptr_t (*send_assured)(wf_link_t *link, const void *data, size_t length,
                                     uint64_t word, uint32_t op);

    /*
     * Room for a payload, or NULL. May lower `*length`, but not below max_short, and only to a
     * multiple of 64. commit() then sends up to that much; a reservation that is not used lapses.
     */
    void *(*reserve)(wf_link_t *link, uint32_t op, size_t *length);
    ucs_status_t (*commit)(wf_link_t *link, uint32_t op, uint64_t word, size_t length);

    /* Optional: copies a long payload into the reservation, in the way that suits the link. */
    void (*fill)(wf_link_t *link, const void *from, size_t length);

    /* Sends a bulk message from the caller's memory. The array itself may go on return. */
    ucs_status_t (*send_zcopy)(wf_link_t *link, uint32_t op, uint64_t word, const struct iovec *iov,
                               size_t count, wf_region_t *region);

    /*
     * Optional: a bulk message from memory that may be gone once this returns, with no copy of what
     * can leave at once. May lower `*length`.
     */
    ucs_status_t (*send_fleeting)(wf_link_t *link, uint32_t op, uint64_t word, const void *data,
                                  size_t *length);

    /*
     * Move bytes with no call by the peer. A message sent after a write arrives after its data.
     * UCS_ERR_UNSUPPORTED: not on this link, so use messages. Another error: the bytes are void.
     */
    ucs_status_t (*read)(wf_link_t *link, void *local, size_t length, wf_region_t *region,
                         uint64_t remote, uint64_t remote_key);
    ucs_status_t (*write)(wf_link_t *link, const void *local, size_t length, wf_region_t *region,
                          uint64_t remote, uint64_t remote_key);

    /* With wf_link_t.ring: wakes the reader for what the owner has written there. */
    void (*tell)(wf_link_t *link);

    /* With caps.has_atomics. `old` is NULL, or takes the word's old value, at any alignment. */
    ucs_status_t (*atomic)(wf_link_t *link, const wf_word_op_t *op, uint64_t remote,
                           uint64_t remote_key, void *old);

    /* Optional: whether bulk messages of this many bytes in all would find room now. */
    bool (*has_room)(wf_link_t *link, size_t length);

    /*
     * Optional: a word that both owners reach with atomics, and that starts as 0; NULL past the
     * last. Each direction has its own. Only for a device that needs no regions.
     */
    WF_ATOMIC(uint64_t) * (*claim_word)(wf_link_t *link, bool outgoing, uint32_t index);

    /*
     * Frees the link. From here on no caller's buffer is touched, the peer reaches no memory
     * through it, and no upcall is made. Messages that
     * were done still arrive, and the peer then sees UCS_ERR_CONNECTION_RESET.
     */
    void (*close)(wf_link_t *link);
} wf_link_ops_t;

struct wf_link {
    const wf_link_ops_t *ops;
    struct wf_ring_writer *ring; /* optional: the owner may write messages here itself */
    wf_iface_t *iface;
    void *user;                 /* the owner's */
    uint64_t posted, done;      /* rise in any unit; the owner watches `done` after each poll */
    WF_ATOMIC(uint32_t) * sign; /* optional: the owner's to set; the peer sees it with no message */
    const WF_ATOMIC(uint32_t) * peer_sign;
    bool cold_buffers; /* what reserve() gives is in a distant cache: fill it in one copy */
    bool ready;        /* false until the peer has accepted, if the transport waits for that */
    /*
     * Optional, as of on_closed(): the peer's kernel has answered with a reset. That refuses a link
     * that was never ready. On any other it may have dropped messages that the peer had sent.
     */
    bool was_reset;
    uint16_t assured;        /* optional: messages that send_assured() takes now */
    uint16_t assured_length; /* of their payloads, which are not empty */
};

/* A remote iface, as its owner's address describes it. The bytes are the peer's input. */
typedef struct {
    const wf_identity_t *identity;
    const void *address;
    size_t address_length;
} wf_remote_t;

struct wf_transport {
    const char *name; /* as UCX prints it */
    wf_tl_t id;
    wf_device_kind_t device_kind;

    /* Lists every device with wf_device_add(), cheaply. */
    ucs_status_t (*discover)(const wf_settings_t *settings, wf_list_t *devices);
    /* Optional: releases what a device holds, just before it is freed. */
    void (*release)(wf_device_t *device);

    /* NULL if `remote` may be reachable, else why not. May add nanoseconds to `*detour`. */
    const char *(*reach)(const wf_device_t *device, const wf_identity_t *self,
                         const wf_remote_t *remote, double *detour);

    /* An open iface accepts links. Logs its own failure. */
    ucs_status_t (*open)(wf_device_t *device, wf_owner_t *owner, wf_iface_t **iface);
    /* Its owner's links are closed by now. Waits a bounded time for their output to leave. */
    void (*close)(wf_iface_t *iface);

    /* Never blocks. May give the link that the peer is making for the same pair. On failure, which
     * it does not log, errno says why. */
    ucs_status_t (*connect)(wf_iface_t *iface, const wf_remote_t *remote, const wf_hello_t *hello,
                            wf_link_t **link);

    /* Optional: a link over a connected socket whose peer does the same. NULL leaves the socket. */
    wf_link_t *(*adopt)(wf_iface_t *iface, int fd);
    /* With adopt(): from 0 up, how well the device stands for that socket. */
    int (*suits)(const wf_device_t *device, int fd);

    /* Optional: called every few milliseconds of progress. */
    void (*tick)(wf_iface_t *iface, wf_time_t now);

    /*
     * Makes the owner's events ready as soon as poll() has work, or a link that had no
     * room has some. UCS_ERR_BUSY if that is so already.
     */
    ucs_status_t (*arm)(wf_iface_t *iface);

    /* With caps.needs_region. `access` holds wf_access_t bits. Failure is logged as a diagnostic.
     */
    ucs_status_t (*region_open)(wf_device_t *device, void *address, size_t length, unsigned access,
                                wf_region_t **region);
    void (*region_close)(wf_device_t *device, wf_region_t *region);
    /* Has the device work on a word of this process, and waits for it. Logs its own failure. */
    ucs_status_t (*region_atomic)(wf_device_t *device, const wf_region_t *region, void *word,
                                  const wf_word_op_t *op, uint64_t *old);
};

/* Appends a zeroed device of `size` bytes, rejected already if a setting excludes its name. */
wf_device_t *wf_device_add(wf_list_t *devices, const wf_transport_t *transport,
                           const wf_settings_t *settings, const char *name, size_t size);

/* Keeps the first reason given. */
void wf_device_reject(wf_device_t *device, const char *format, ...) WF_PRINTF(2, 3);

static inline bool wf_device_is_usable(const wf_device_t *device)
{
    return !device->rejected[0];
}

static inline bool wf_device_is_hca(const wf_device_t *device)
{
    return device->transport->id & (WF_TL_RC | WF_TL_UD);
}

static inline void wf_iface_init(wf_iface_t *iface, wf_device_t *device, wf_owner_t *owner,
                                 unsigned (*poll)(wf_iface_t *))
{
    wf_list_init(&iface->polled);
    iface->poll = poll;
    iface->device = device;
    iface->owner = owner;
}

/* From now until the iface is closed, each round of progress calls its poll(). */
static inline void wf_iface_start_polling(wf_iface_t *iface)
{
    wf_owner_t *owner = iface->owner;
    wf_list_enlist(&owner->polled, &iface->polled);
    owner->poller = owner->polled.next == owner->polled.prev ? iface : owner->all;
}

WF_INLINE bool wf_link_is_assured(const wf_link_t *link, size_t length)
{
    return wf_likely(link->assured) && wf_likely(length - 1 < link->assured_length);
}

/* For a caller that has the link's iface at hand. */
WF_INLINE void wf_iface_deliver(const wf_iface_t *iface, wf_link_t *link, uint32_t op,
                                uint64_t word, const void *data, size_t length)
{
    iface->owner->upcalls.on_message[op % WF_OP_KINDS](link, op, word, data, length);
}

WF_INLINE void wf_link_deliver(wf_link_t *link, uint32_t op, uint64_t word, const void *data,
                               size_t length)
{
    wf_iface_deliver(link->iface, link, op, word, data, length);
}

extern const wf_transport_t wf_self_transport, wf_shm_transport, wf_tcp_transport, wf_rc_transport,
    wf_ud_transport;

#endif
