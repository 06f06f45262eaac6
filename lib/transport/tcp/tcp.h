/* TCP. A link is one socket, which carries frames after a short handshake. */
#ifndef WF_TRANSPORT_TCP_H
#define WF_TRANSPORT_TCP_H

#include "base/sockets.h"
#include "transport/acceptor.h"
#include "transport/herald.h"
#include "transport/tcp/tcp_survey.h"
#include "transport/transport.h"

#include <errno.h>
#include <netinet/in.h>

enum {
    WF_TCP_MAX_SHORT = 16 << 10,
    WF_TCP_MAX_COPY = 64 << 10, /* also the largest frame that is not bulk */
    WF_TCP_MAX_ZCOPY = 4 << 20,
    WF_TCP_BUFFER = 256 << 10,
    WF_TCP_SAME_ADDRESS = 2, /* the best that a device suits a socket */
    WF_TCP_OUTBOX_IOV = 4 * WF_IOV_MAX,
};

#define WF_TCP_SILENT "its host has been silent for the keepalive time (UCX_KEEPALIVE_INTERVAL)"

typedef union {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
} wf_tcp_sockaddr_t;

/* As it stands in a worker's address. */
typedef struct {
    uint8_t ip[16]; /* an IPv4 address takes the first four */
    uint16_t port;  /* in network order */
    uint8_t family;
    uint8_t loopback : 1;
    uint8_t inward : 1; /* it seems to lead to no other host */
} wf_tcp_address_t;

typedef struct {
    wf_device_t base;
    wf_tcp_address_t address;
    unsigned prefix_length;
    uint32_t scope;
    wf_survey_t *survey;                 /* shared by the context's devices; loopback has none */
    const wf_net_interface_t *interface; /* NULL if the survey does not know it */
} wf_tcp_device_t;

static inline size_t wf_ip_length(int family)
{
    return family == AF_INET ? 4 : 16;
}

static inline bool wf_ip_is_link_local(const wf_tcp_address_t *address)
{
    const uint8_t *ip = address->ip;
    return address->family == AF_INET ? ip[0] == 169 && ip[1] == 254
                                      : ip[0] == 0xfe && (ip[1] & 0xc0) == 0x80;
}

typedef struct {
    uint32_t length;
    uint32_t op;
    uint64_t word;
} wf_tcp_frame_t;

typedef struct {
    char magic[8];
    wf_hello_t hello;
} wf_tcp_greeting_t;

/*
 * A link borrows a buffer from its iface only while it holds bytes, so idle links hold none.
 * For output, `iov` lists what is to be written: parts of `bytes`, and of callers' memory.
 */
typedef struct {
    size_t start, end;
    size_t first_iov, iov_end;
    struct iovec iov[WF_TCP_OUTBOX_IOV];
    char bytes[WF_TCP_BUFFER];
} wf_tcp_buffer_t;

typedef enum {
    WF_TCP_CONNECTING,
    WF_TCP_AWAITING_ANSWER,
    WF_TCP_AWAITING_HELLO,
    WF_TCP_DEFERRED, /* the owner asked to be offered it later */
    WF_TCP_OPEN,
    WF_TCP_BROKEN,
    WF_TCP_LINGERING, /* closed by the owner, with output still in the kernel */
} wf_tcp_state_t;

typedef struct {
    wf_link_t base;
    wf_watch_t socket;
    wf_list_t node;   /* in the iface's open or unsettled list */
    wf_list_t unsent; /* while the outbox waits for the next poll */
    wf_tcp_state_t state;
    bool loopback;

    wf_tcp_buffer_t *outbox;
    bool full; /* the kernel took only part of the last write */
    uint64_t written_round;
    wf_time_t written_at;
    uint64_t acknowledged; /* as much of base.done as the peer's host is known to have */

    wf_tcp_buffer_t *inbox;
    wf_tcp_frame_t bulk; /* the bulk frame under way; its length is what has yet to come */
    bool expect_bulk;

    wf_caller_t caller;
    wf_herald_t herald;
    wf_tcp_address_t peer;
    wf_time_t check_at; /* when silence may end the handshake, or 0 */
    size_t greeting_length;
    wf_tcp_greeting_t greeting;
} wf_tcp_link_t;

typedef struct {
    wf_iface_t base;
    uint64_t round; /* rises as each poll begins and as it ends */
    wf_list_t open, unsettled, unsent;
    unsigned open_count;
    bool watched; /* open links are in the owner's events; else each is polled directly */
    bool active;  /* something moved since the last tick */
    unsigned skip;
    bool quiet;
    bool seems_cut_off;    /* its last connection met silence */
    bool has_remote_links; /* now or earlier */
    wf_time_t audit_due;   /* or 0 */
    wf_tcp_buffer_t *spares[2];
    wf_acceptor_t acceptor;
} wf_tcp_iface_t;

static inline wf_tcp_iface_t *wf_tcp_iface_of(const wf_tcp_link_t *link)
{
    return (wf_tcp_iface_t *)link->base.iface;
}

/* Whether a poll is under way, which ends by writing what was coalesced during it. */
static inline bool wf_tcp_is_serving(const wf_tcp_iface_t *iface)
{
    return iface->round % 2 == 0;
}

static inline void wf_tcp_note_activity(wf_tcp_iface_t *iface)
{
    iface->active = true;
    iface->quiet = false;
}

/* After a call on the socket has failed. Only the first to meet a reset is told of it. */
static inline void wf_tcp_note_failure(wf_tcp_link_t *link)
{
    link->base.was_reset |= errno == ECONNRESET || errno == ECONNREFUSED;
}

/* tcp_device.c */
ucs_status_t wf_tcp_discover(const wf_settings_t *settings, wf_list_t *devices);
void wf_tcp_release(wf_device_t *device);
int wf_tcp_suits(const wf_device_t *device, int fd);
socklen_t wf_tcp_sockaddr(const wf_tcp_device_t *device, const wf_tcp_address_t *address,
                          wf_tcp_sockaddr_t *sockaddr);

/* tcp_reach.c */
const char *wf_tcp_reach(const wf_device_t *device, const wf_identity_t *self,
                         const wf_remote_t *remote, double *detour);
/* Whether a socket has to be given the device's address, for the kernel to use the device. */
bool wf_tcp_must_bind(const wf_tcp_device_t *device, const wf_tcp_address_t *address);

/* tcp.c: ifaces and polling */
wf_tcp_buffer_t *wf_tcp_borrow(wf_tcp_iface_t *iface);
void wf_tcp_give_back(wf_tcp_iface_t *iface, wf_tcp_buffer_t **buffer);
void wf_tcp_start(wf_tcp_link_t *link);
void wf_tcp_stop(wf_tcp_link_t *link);
void wf_tcp_rewatch(wf_tcp_link_t *link);

/* tcp_connect.c: a link's beginning and end */
void wf_tcp_on_connection(wf_acceptor_t *acceptor, int fd);
void wf_tcp_on_turned_away(wf_caller_t *caller);
ucs_status_t wf_tcp_connect(wf_iface_t *iface, const wf_remote_t *remote, const wf_hello_t *hello,
                            wf_link_t **link);
wf_link_t *wf_tcp_adopt(wf_iface_t *iface, int fd);
void wf_tcp_report_closed(wf_tcp_link_t *link, ucs_status_t status, const char *why);
void wf_tcp_close_link(wf_link_t *link);
void wf_tcp_settle(wf_tcp_iface_t *iface, wf_time_t now);
void wf_tcp_settle_all(wf_tcp_iface_t *iface);

/* tcp_liveness.c */
bool wf_tcp_is_cut_off(const wf_tcp_link_t *link);
/* After output: has the links looked at in a while, until their output has arrived. */
void wf_tcp_plan_audit(wf_tcp_iface_t *iface, wf_time_t now);
void wf_tcp_audit(wf_tcp_iface_t *iface, wf_time_t now);

/* tcp_send.c and tcp_receive.c */
extern const wf_link_ops_t wf_tcp_link_ops;
unsigned wf_tcp_write(wf_tcp_link_t *link);
unsigned wf_tcp_receive(wf_tcp_link_t *link);

#endif
