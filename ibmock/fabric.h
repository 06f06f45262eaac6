/*
 * The fabric: one shared segment with all that an HCA must know of a process that makes no call.
 * Whoever posts a request carries it out, on both sides, under the fabric's one lock.
 *
 * A process may be killed while it holds that lock. So each change is published by its last store,
 * and each object names its owner, by which the survivors free it.
 */
#ifndef IBMOCK_FABRIC_H
#define IBMOCK_FABRIC_H

#include "ibmock/model.h"

#include <linux/io_uring.h>
#include <stdatomic.h>

/* Holds the path by which a process opens its fabric. */
#define FABRIC_VARIABLE "IBMOCK_FABRIC"

/* For librdmacm, which opens devices unasked: it is called before this process replaces them. */
void ibmock_private_on_new_devices(void (*callback)(void));
/* The memfd's name is this, and then the fabric's, if it has one. */
#define FABRIC_LABEL "ibmock:"

enum {
    MAX_PROCESSES = 1024,
    MAX_QPS = 1 << 18,
    MAX_MRS = 1 << 16,
    MAX_PINS = 1 << 14,
    MAX_EVENTS = 256,
    MAX_SGES = 30,
    BLOCK_BYTES = 1024,
    BLOCK_COUNT = 1 << 20,
};

typedef uint16_t owner_t; /* an index into `processes`; 0 is nobody */
typedef uint32_t block_t; /* an index into `blocks`; 0 is none */

typedef struct {
    enum ibv_event_type type;
    device_id_t device;
    uint8_t port;
    void *object; /* in the owner; NULL for an event of a device or port */
} event_t;

typedef struct {
    pid_t pid;            /* 0 in a free entry */
    pthread_mutex_t life; /* robust, and held by the process's service thread */
    atomic_uint doorbell; /* a futex, on which that thread sleeps */
    int uring_fd;         /* or -1 */
    uint32_t events_posted, events_taken;
    bool has_failed_qps; /* by another process, and with sends still to flush */
} process_t;

/* In place of a node, for memory that is at some other point of the host. */
#define AT_POINT(point) (MAX_NODES + (point))

typedef struct {
    owner_t owner; /* 0 in a free entry */
    uint32_t key, pd, rights;
    uint64_t iova, length;
    char *address;               /* in the owner */
    uint64_t checks, checked_at; /* for replaced pages */
    int node;                    /* or AT_POINT() of a GPU */
    bool is_on_gpu, is_revoked;
} region_t;

/*
 * No padding of its own: Valgrind would take those bytes as undefined for good, even after another
 * process has reused the block.
 */
typedef struct {
    struct ibv_wc wc;
    uint64_t sends_through; /* how many of the QP's sends this one ends; 0 for a receive */
    uint64_t copied;        /* bytes that the poller is taken to copy */
} completion_t;

typedef enum {
    NOTIFY_NEVER,
    NOTIFY_SOLICITED,
    NOTIFY_ALWAYS,
} notify_t;

typedef struct {
    _Atomic uint64_t head, tail;
    uint64_t urgent_tail; /* just past the newest completion that is solicited or failed */
    atomic_bool overrun;
    bool ignores_overrun;
    struct ibv_cq *home; /* in the owner */
    owner_t owner;
    uint16_t rank;
    block_t ring;
    uint32_t depth;
    notify_t notify;
    uint32_t events; /* raised, and not yet passed to the channel */
} shared_cq_t;

typedef struct {
    uint64_t wr_id;
    int sge_count;
    struct ibv_sge sges[];
} receive_t;

/* The receive queue of a QP, or an SRQ. Its entries follow it. */
typedef struct {
    uint32_t pd, depth, max_sges;
    uint32_t limit;       /* of an SRQ; 0 unless it is armed */
    struct ibv_srq *home; /* in the owner */
    uint64_t posted, taken;
    uint64_t polled; /* an entry is free only once its completion has been polled */
} shared_rq_t;

typedef struct {
    uint32_t qpn, pd;
    owner_t owner;
    device_id_t device;
    uint16_t rank;
    int node;
    bool has_srq, is_established;
    enum ibv_qp_type type;
    block_t send_cq, receive_cq, receives;
    struct ibv_qp_attr attributes;
    struct ibv_qp *home; /* in the owner */
} shared_qp_t;

/* The ways from one device to each point of its host. */
typedef struct {
    /* The last link to the point, twice its index plus the end that the point is; -1 for none. */
    int16_t arrivals[MAX_POINTS];
    int16_t nearest_node; /* as a point, or -1 */
} routes_t;

typedef struct {
    uint64_t magic;
    pid_t creator; /* its descendants may reach each other; 0 lets all of the user's processes */
    ino_t pid_namespace;
    pthread_mutex_t lock;
    uint32_t last_qpn, last_key, last_pd;
    block_t first_free; /* no block below it is free */
    block_t last_used;  /* none above it ever was taken */
    /* These may be read without the lock, which nothing in the model may. */
    atomic_bool has_failures, has_hosts, is_virtual;
    atomic_uint device_count;
    _Atomic uint64_t virtual_now;
    model_t model;
    int16_t node_points[MAX_NODES];
    routes_t routes[MAX_DEVICES];
    device_t devices[MAX_HOSTS * MAX_DEVICES];
    uint64_t links_taken_until[MAX_HOSTS * MAX_LINKS * 2]; /* by host, link and end */
    uint64_t link_bytes[MAX_HOSTS * MAX_LINKS * 2];        /* likewise */
    struct io_uring_params uring_layout;
    uint32_t pins[MAX_PINS]; /* the key of the region in each of the io_uring's buffers */
    process_t processes[MAX_PROCESSES];
    event_t events[MAX_PROCESSES][MAX_EVENTS];
    block_t qps[MAX_QPS];      /* by number, modulo the size */
    region_t regions[MAX_MRS]; /* by key, likewise */
    owner_t block_owners[BLOCK_COUNT];
    _Alignas(WF_CACHE_LINE) char blocks[BLOCK_COUNT][BLOCK_BYTES];
} fabric_t;

/* ---- segment.c ---- */

/* Makes a fabric that lasts as long as this process, and names it in the environment. */
bool mock_fabric_create(const model_t *model, const char *name);
/* Keeps the fabric that `fd` is open on for as long, and names it likewise. */
bool mock_fabric_hold(int fd);
/* The fabric that the environment names, or NULL after a message. */
fabric_t *mock_fabric_map(void);
void mock_init_robust_mutex(pthread_mutex_t *mutex);

/* One line on stderr, or to the listener. Keeps errno. */
extern void (*_Atomic mock_listener)(const char *text);
void mock_say(const char *format, ...) WF_PRINTF(1, 2);
/* Says which rule was broken, and is `error`, which it also leaves in errno. */
#define REFUSE(error, ...) (mock_say(__VA_ARGS__), errno = (error))

/* In nanoseconds. The second is the fabric's, which may be virtual. */
uint64_t mock_real_now(void);
uint64_t mock_now(void);

/* ---- fabric.c: all but the first need the lock ---- */

extern fabric_t *mock_fabric;
extern owner_t mock_self;

void mock_lock(void);
void mock_unlock(void);

/* Frees all that a dead process held, as soon as it is found dead. */
bool mock_is_alive(owner_t owner);
void mock_release_all(owner_t owner);
void mock_ring(owner_t owner);
void mock_post_event(owner_t owner, event_t event);

/* Not cleared. 0 after a message, with errno set. */
block_t mock_alloc(size_t size);
void mock_free(block_t block, size_t size);

static inline void *mock_at(block_t block)
{
    return mock_fabric->blocks[block];
}

/* A host's first entry in the arrays of links. */
static inline size_t mock_first_link(const fabric_t *fabric, unsigned host)
{
    return (size_t)host * 2 * fabric->model.hardware.inside.link_count;
}

/* NULL unless a living process has a QP of this number. */
shared_qp_t *mock_find_qp(uint32_t qpn);

/* ---- install.c ---- */

/* Puts a model in force. With `starts_anew` its hardware too, which then nobody may be using. */
void mock_install(fabric_t *fabric, const model_t *model, bool starts_anew);
/* These need the lock. The second does the above if it may, and returns an errno. */
bool mock_has_other_hardware(const model_t *model);
int mock_adopt(const model_t *model, bool starts_anew);

/* ---- faults.c: all but the last need the lock ---- */

uint64_t mock_random(void);
bool mock_happens(double chance);
/* Returns the time of the next. */
uint64_t mock_make_due_changes(void);
/* Brings on the changes that wait for requests of this device. */
void mock_count_down_changes(device_id_t device);
/* Counts a call of ibv_<verb>. Returns the errno, also left in errno, that --fail has for it. */
int mock_inject(const char *verb);

#endif
