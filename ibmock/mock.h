/* The objects that a program holds. The fabric's lock guards them too. */
#ifndef IBMOCK_MOCK_H
#define IBMOCK_MOCK_H

#include "base/list.h"
#include "ibmock/fabric.h"
#include "ibmock/gpudirect.h"

#include <sys/uio.h>

/* The header wraps these in macros, and here they are defined. */
#undef ibv_query_port
#undef ibv_reg_mr
#undef ibv_reg_mr_iova

enum {
    MAX_MTU = 4096,
    MAX_MESSAGE = 1 << 30,
    MAX_WRS = 1 << 15,
    MAX_CQES = (1 << 22) - 1,
    MAX_READS = 16,
    HCA_QPS = 1 << 16,
    NUMBER_MASK = 0xffffff, /* of queue pairs and of packets */
};

typedef struct {
    struct verbs_context verbs;
    device_id_t device;
    uint16_t rank;
    pid_t opener;
    void *doorbells; /* or NULL */
    wf_list_t node, qps;
    size_t event_count;
    struct ibv_async_event events[4096];
} mock_context_t;

typedef struct {
    struct ibv_pd verbs; /* its handle is unique in the fabric */
    unsigned users;
} mock_pd_t;

typedef struct {
    struct ibv_mr verbs; /* its handle is its key */
    gpu_pin_t pin;
} mock_mr_t;

typedef struct {
    struct ibv_ah verbs;
    struct ibv_ah_attr path;
} mock_ah_t;

typedef struct {
    union {
        struct ibv_cq verbs; /* its handle is the block of `shared` */
        struct ibv_cq_ex extended;
    };
    shared_cq_t *shared;
    unsigned users;
    wf_list_t node;                      /* among the CQs that have a channel */
    uint32_t events_ready, events_given; /* before and after ibv_get_cq_event() */
    uint32_t async_given;

    /* Of an extended CQ. */
    uint64_t fields;
    pthread_mutex_t polling;
    struct ibv_wc current;
} mock_cq_t;

typedef struct {
    struct ibv_srq verbs; /* its handle is the block of its queue */
    unsigned users;
    uint32_t async_given;
} mock_srq_t;

/* A posted send. Its scatter list, or its inline bytes, follow it. */
typedef struct {
    struct ibv_send_wr request;
    struct ibv_ah_attr path; /* of a datagram */
    size_t length;
    uint64_t due;     /* it starts no sooner */
    uint64_t arrives; /* once it is under way; once it is delivered, its answer does */
    struct ibv_sge sges[];
} send_t;

/* One end of a transfer. */
typedef struct {
    port_t *port; /* NULL if the path leads nowhere */
    int node;     /* of the memory; IN_DEVICE if it is not to be fetched or stored */
} terminal_t;

#define IN_DEVICE (-2)

/* The payload of a request, on its way through the links. */
typedef struct {
    terminal_t from, to;
    size_t left, mtu;
} flow_t;

/* With --time, a QP's requests are launched, delivered and finished, each in order. */
typedef struct {
    uint64_t launched, delivered;
    bool is_flowing;
    flow_t flow;
    uint64_t flows_at; /* when the next piece may enter the links */
    uint64_t last_arrival;
    uint64_t fetches, fetched_at[MAX_READS]; /* the latest reads and atomics */
} flight_t;

typedef struct {
    union {
        struct ibv_qp verbs; /* its handle is the block of `shared` */
        struct ibv_qp_ex extended;
    };
    shared_qp_t *shared;
    struct ibv_qp_cap capacity;
    bool signals_all;
    uint32_t async_given;

    char *sends;
    size_t send_size;
    uint64_t posted, announced, finished; /* announced by a doorbell */
    /* An entry is free only once its own or a later completion has been polled. */
    _Atomic uint64_t polled;

    struct {
        pthread_mutex_t lock; /* of whoever posts; taken before the fabric's */
        uint64_t operations;
        unsigned count;
        int error;
    } batch;

    wf_list_t held; /* while the buffer of the oldest send is not to be read yet */

    wf_list_t node; /* in its context */
    flight_t flight;
    uint32_t timer; /* its position among the timers; 0 for none */

    bool is_stalled; /* the oldest send waits for a retry */
    uint64_t stalled_since, retry_at;
    unsigned timeouts, rnr_naks;
} mock_qp_t;

#define MOCK(kind, object) WF_CONTAINER(object, mock_##kind##_t, verbs)

static inline mock_context_t *mock_context(struct ibv_context *context)
{
    return WF_CONTAINER(context, mock_context_t, verbs.context);
}

static inline device_t *mock_device(struct ibv_context *context)
{
    return &mock_fabric->devices[mock_context(context)->device];
}

static inline device_t *mock_device_of(const port_t *port)
{
    return &mock_fabric->devices[port->device];
}

/* The first one, for a QP that has been given none. */
static inline port_t *mock_port_of(const shared_qp_t *qp)
{
    return &mock_fabric->devices[qp->device].ports[wf_max(qp->attributes.port_num, 1) - 1];
}

static inline uint16_t mock_pkey_of(const shared_qp_t *qp)
{
    return mock_fabric->devices[qp->device].pkeys[qp->attributes.pkey_index];
}

static inline size_t mock_path_mtu_of(const shared_qp_t *qp)
{
    return (size_t)128 << qp->attributes.path_mtu;
}

static inline bool mock_can_receive(const shared_qp_t *qp)
{
    return qp->attributes.qp_state >= IBV_QPS_RTR && qp->attributes.qp_state != IBV_QPS_ERR;
}

static inline bool mock_is_timed(void)
{
    return mock_fabric->model.hardware.time != TIME_OFF;
}

/* In virtual time speed comes first, unless the options say otherwise. */
static inline bool mock_checks_pages(void)
{
    const model_t *model = &mock_fabric->model;
    return mock_fabric->is_virtual ? model->wants_page_check : !model->skips_page_check;
}

static inline send_t *mock_send_at(const mock_qp_t *qp, uint64_t position)
{
    return (send_t *)(qp->sends + position % qp->capacity.max_send_wr * qp->send_size);
}

/* ---- service.c ---- */

/* Maps the fabric. False after a message, with errno set. */
bool mock_attach(void);
/* Each open device holds the process's place in the fabric. These two take the lock themselves. */
bool mock_join(void);
void mock_leave(void);

/* Nothing of this process is due before this. It may be read without the lock. */
extern _Atomic uint64_t mock_next_due;
void mock_wake_by(uint64_t time);
void mock_do_due_work(void);

/* ---- device.c ---- */

/* Begins ibv_<verb>, without the lock. An errno if --fail says so or the device is gone. */
int mock_enter(struct ibv_context *context, const char *verb);

/* ---- port.c ---- */

/* NULL if the fabric has none such. */
device_t *mock_device_with_id(unsigned id);
int mock_check_port(const device_t *device, unsigned number);
bool mock_is_up(const port_t *port);
uint16_t mock_lid_of(const port_t *port);
__be64 mock_guid_of(const port_t *port);
bool mock_is_ipv4(const union ibv_gid *gid);
/* False for an empty entry. */
bool mock_gid_at(const port_t *port, unsigned index, struct ibv_gid_entry *entry);
int mock_index_of_gid(const port_t *port, const union ibv_gid *gid, uint32_t type);
/* Finds where a path leads. NULL, or why its packets get nowhere. */
const char *mock_route(const port_t *from, const struct ibv_ah_attr *path, port_t **to);
bool mock_pkeys_match(uint16_t a, uint16_t b);
/* Either port may be NULL. */
void mock_count_transfer(port_t *from, port_t *to, size_t bytes, size_t mtu);
int mock_query_port(struct ibv_context *context, uint8_t number, struct ibv_port_attr *result,
                    size_t size);

/* ---- events.c ---- */

extern wf_list_t mock_contexts;

/* `object` is the QP, CQ or SRQ, as its owner knows it. */
void mock_raise(owner_t owner, enum ibv_event_type type, void *object);
/* Passes on those that other processes have raised. */
void mock_deliver_async_events(void);
/* Drops the unread events of an object that is being destroyed. */
void mock_withdraw_events(struct ibv_context *verbs, const void *object);
/* Without the lock. */
void mock_await_acknowledgements(pthread_mutex_t *mutex, pthread_cond_t *changed,
                                 const uint32_t *acknowledged, uint32_t given, const char *verb);

/* ---- memory.c ---- */

typedef struct {
    struct iovec pieces[MAX_SGES + 2];
    region_t *regions[MAX_SGES + 2]; /* NULL for the mock's own memory */
    int count;
    size_t length;
} span_t;

extern uint64_t mock_locked_bytes;

region_t *mock_find_region(uint32_t key);
void mock_span_add(span_t *span, void *address, size_t length);
/* Appends registered memory of `owner`. NULL, or the rule that forbids the access. */
const char *mock_span_add_sges(span_t *span, owner_t owner, uint32_t pd, const struct ibv_sge *sges,
                               int count, unsigned rights);
/* Copy all of `from`. They return an errno. */
int mock_copy_to(owner_t owner, const span_t *to, const span_t *from);
int mock_copy_from(owner_t owner, const span_t *to, const span_t *from);

/* ESTALE or 0, for the first `length` bytes. */
int mock_check_pages(const span_t *span, size_t length);

/* ---- gpudirect.c: without the lock ---- */

/* Makes it a region of GPU memory, if that is what `mr->pin` names. Returns an errno. */
int mock_pin_gpu(mock_mr_t *mr, region_t *region, const char *verb);
void mock_unpin_gpu(mock_mr_t *mr);

/* ---- pins.c ---- */

/* False where the kernel or the options deny it. */
bool mock_pins_open(void);
void mock_pins_close(void);
/* A region that cannot be pinned goes unchecked. */
void mock_pin(const region_t *region);
void mock_unpin(uint32_t key);
bool mock_was_replaced(region_t *region, const struct iovec *range);

/* ---- address.c ---- */

/* NULL, or what is wrong with the source half of a path. */
const char *mock_check_path(const device_t *device, const struct ibv_ah_attr *path);

/* ---- cq.c ---- */

void mock_cq_push(shared_qp_t *qp, const completion_t *completion, bool solicited);
/* Raises the event of an armed CQ for completions that are there already. */
void mock_cq_announce_backlog(shared_cq_t *cq);
/* Drops the completions of a QP that is reset or destroyed, as mlx5 does. */
void mock_cq_purge(block_t block, uint32_t qpn);
int mock_poll_cq(struct ibv_cq *verbs, int count, struct ibv_wc *completions);

/* ---- cq_ex.c ---- */

struct ibv_cq_ex *mock_create_cq_ex(struct ibv_context *context, struct ibv_cq_init_attr_ex *shape);

/* ---- channel.c ---- */

extern wf_list_t mock_channel_cqs;

/* Passes the events of one CQ of this process, or of all, on to the channel. */
void mock_deliver_events_of(mock_cq_t *cq);
void mock_deliver_events(void);
int mock_req_notify_cq(struct ibv_cq *verbs, int solicited_only);

/* ---- receive.c ---- */

block_t mock_rq_create(const struct ibv_pd *pd, uint32_t depth, uint32_t max_sges);
void mock_rq_destroy(block_t block);
/* The oldest receive, or NULL. */
const receive_t *mock_rq_peek(block_t block);
/* Takes it, and completes it with `wc`, whose wr_id and qp_num are filled here. */
void mock_complete_receive(shared_qp_t *qp, struct ibv_wc wc, bool solicited);
void mock_flush_receives(shared_qp_t *qp);
int mock_post_recv(struct ibv_qp *verbs, struct ibv_recv_wr *request, struct ibv_recv_wr **refused);
int mock_post_srq_recv(struct ibv_srq *verbs, struct ibv_recv_wr *request,
                       struct ibv_recv_wr **refused);

/* ---- qp.c ---- */

struct ibv_qp *mock_create_qp_ex(struct ibv_context *context, struct ibv_qp_init_attr_ex *shape);
void mock_abandon_qps(mock_context_t *context);
/* Empties its queues, with no completions. */
void mock_qp_clear(mock_qp_t *qp);
/* Moves any process's QP to the error state. */
void mock_qp_fail(shared_qp_t *qp);

/* ---- trace.c ---- */

typedef struct {
    const char *name;
    uint64_t operation; /* among send_ops_flags */
    enum ibv_wc_opcode completion;
    unsigned local_right, remote_right; /* a send needs neither */
} opcode_t;

/* NULL for one that is not modelled. */
const opcode_t *mock_opcode(enum ibv_wr_opcode opcode);
uint32_t mock_rkey_of(const struct ibv_send_wr *request);
void mock_record_request(const shared_qp_t *qp, const send_t *send);

/* ---- post.c ---- */

int mock_post_send(struct ibv_qp *verbs, struct ibv_send_wr *request, struct ibv_send_wr **refused);
void mock_extend_qp(mock_qp_t *qp, uint64_t operations);

/* ---- send.c ---- */

/* When held sends go out, if no call asks for them sooner. It may be read without the lock. */
extern _Atomic uint64_t mock_held_until;

void mock_forget_sends(void);
/* Requests have been posted. */
void mock_ring_doorbell(mock_qp_t *qp);
void mock_run_sends(mock_qp_t *qp);
void mock_release_held(void);
/* Its timer, which was set for `time`, has run out. */
void mock_on_timer(mock_qp_t *qp, uint64_t time);
/* Ends the oldest request. */
void mock_finish_send(mock_qp_t *qp, enum ibv_wc_status status);

/* ---- timers.c: each QP of this process has one ---- */

/* NEVER cancels it. */
void mock_set_timer(mock_qp_t *qp, uint64_t time);
/* Runs those that are due, in order. Returns the time of the next. */
uint64_t mock_run_timers(uint64_t now);
void mock_forget_timers(void);

/* ---- flight.c ---- */

/* Gives the requests that a doorbell announces their earliest start. */
void mock_announce(mock_qp_t *qp);
/* Sets the timer for the QP's next step. */
void mock_plan_flight(mock_qp_t *qp);
/* Takes that step. */
void mock_fly(mock_qp_t *qp, uint64_t time);
/* Takes back all that is under way. */
void mock_ground(mock_qp_t *qp);

/* ---- links.c: times are with --slowdown ---- */

/* One way between a device and memory. */
uint64_t mock_path_latency(terminal_t terminal);
/* One way between two ports. */
uint64_t mock_wire_latency(const port_t *from, const port_t *to);
/* Counts the first `length` bytes on the links between a port and its registered memory. */
void mock_count_links(port_t *port, const span_t *span, size_t length, bool to_memory);
/* Queues the flow's next piece on each link of its way. Returns when the last has passed it. */
uint64_t mock_pass_piece(flow_t *flow, uint64_t now);

/* ---- ranks.c ---- */

/* Adds to the current rank's timeline, in virtual time. Returns when the rank is done. */
uint64_t mock_charge(uint64_t nanoseconds);
uint64_t mock_copy_time(size_t bytes);
bool mock_is_declared(uint64_t address);
/* How many of the first `length` bytes lie outside the declared buffers, if there are any. */
uint32_t mock_bytes_to_copy(const struct ibv_sge *sges, int count, size_t length);
/* Without the lock. Against the real clock it waits. */
void mock_charge_registration(size_t pages);
void mock_mark_ready(uint16_t rank);
void mock_forget_timelines(void);
void mock_forget_buffers(void);

/* ---- wire.c ---- */

typedef struct {
    enum {
        ANSWERED,
        NOT_READY, /* an RNR NAK */
        SILENCE,
    } kind;
    enum ibv_wc_status status; /* of an answer */
    uint8_t rnr_timer;
    const char *why; /* the mistake behind a silence; NULL if the peer is simply gone */
} outcome_t;

typedef struct {
    uint32_t from_qpn;
    port_t *from_port;
    shared_qp_t *to;
    const struct ibv_send_wr *request;
    span_t local;
} transfer_t;

/* Acts on what became of the oldest request: in send.c. */
void mock_settle(mock_qp_t *qp, outcome_t outcome);
/* Makes one attempt at a request. */
outcome_t mock_transmit(mock_qp_t *qp, send_t *send);
/* Fills the oldest receive, which must exist, and completes it with `wc`. */
outcome_t mock_deliver(const transfer_t *transfer, struct ibv_wc wc);

/* ---- datagram.c ---- */

void mock_send_datagram(const shared_qp_t *from, const send_t *send, const span_t *payload);
/* Lets a reordered datagram arrive, if it is due. Returns the time when one is. */
uint64_t mock_release_straggler(uint64_t now);
void mock_forget_straggler(void);

#endif
