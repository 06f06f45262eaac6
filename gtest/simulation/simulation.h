/*
 * Ranks that use the library at random, and a model that knows what must come of it. One seed
 * decides everything: the machine, the settings, each call, each fault and who runs when.
 */
#ifndef GTEST_SIMULATION_SIMULATION_H
#define GTEST_SIMULATION_SIMULATION_H

#include "base/clock.h"
#include "base/list.h"
#include "gtest/simulation/buffers.h"
#include "gtest/simulation/trace.h"
#include "gtest/support/virtual_time.h"

typedef struct rank rank_t;
typedef struct end end_t;
typedef struct op op_t;

/* Memory of one rank that others reach by a key. */
typedef struct {
    wf_list_t node;
    ucp_mem_h handle;
    buffer_t *buffer; /* or NULL, if the library has allocated it */
    char *bytes;
    size_t length;
} region_t;

/* One way of a connection, and the endpoint that sends on it. */
struct end {
    wf_list_t node;
    rank_t *rank;
    end_t *peer; /* itself, if the rank talks to itself */
    unsigned id;
    enum {
        UNOPENED,
        OPEN,
        CLOSED
    } state;
    ucp_ep_h ep;
    ucp_err_handling_mode_t mode;
    bool was_told; /* by its error handler */
    bool has_failed;
    unsigned outstanding;

    /* Set by whatever explains it, and otherwise a failure of the run. */
    bool may_fail;
    bool may_lose; /* what this end has sent, though the sends succeeded */

    wf_list_t tagged, active; /* the messages sent, in order */
    wf_list_t *last_active;   /* that the peer's handler has had */

    size_t stream_sent, stream_promised, stream_received;
    wf_list_t stream_receives;

    region_t *area; /* the peer's memory that only this end uses, or NULL */
    char *shadow;   /* what that holds once every access so far has happened */
    ucp_rkey_h area_key, counter_key;
    wf_list_t accesses; /* that no flush has confirmed */
    bool is_in_doubt;   /* an access may not have happened */
};

typedef struct {
    wf_time_t troubled_until;                       /* new connections may fail before this */
    uint32_t ports_down, devices_removed, ever_hit; /* a bit for each HCA */
    bool verbs_fail;
    const char *cut_device; /* on which a message will break its queue pair */
    unsigned cut_in;        /* messages until then, or 0 */
} host_t;

struct rank {
    struct ibmock_place place;
    host_t *host;
    const char *root;
    ucp_context_h context;
    ucp_worker_h worker; /* NULL once the rank has left */
    ucp_address_t *address;
    size_t request_size;
    int event_fd;          /* or -1, if it never sleeps */
    bool may_fail_any_end; /* by the deadline of a receive */
    bool is_asleep, may_act_in_callback, flushes_worker;
    unsigned calls;          /* under way, with callbacks */
    unsigned progress_depth; /* that number while progress itself runs, or 0 */
    unsigned allocations_left, allocations_to_refuse;
    wf_time_t paused_until;

    wf_list_t ends;
    wf_list_t outstanding, polled;
    wf_list_t tag_receives; /* that have matched, by the time of their end */
    wf_list_t held;         /* probed and active messages whose data it has yet to ask for */

    wf_list_t regions;
    uint64_t fences;
    region_t *counter; /* that all its peers add 1 to */
    unsigned adds, confirmed_adds;
    bool *fetched; /* by value of the counter */
};

typedef struct {
    const char *name;
    enum {
        SENDS,
        RECEIVES_TAGGED,
        RECEIVES_BYTES
    } callback;
    /* Checks the outcome. True if that explains a status other than UCS_OK. */
    bool (*check)(op_t *op);
    /* Optional: whether the run has to wait for it. The default is that it has. */
    bool (*must_end)(const op_t *op);
    /* Optional: whether the model could take it back now. The default is that it could. */
    bool (*may_cancel)(const op_t *op);
    /* Optional: notes what a deadline may do to it. Without this, it gets none. */
    void (*expect_deadline)(op_t *op);
} kind_t;

/* One call of the API. A send also stands for its message. */
struct op {
    wf_list_t node, polled, in_order, held;
    const kind_t *kind;
    uint32_t id; /* rises with time, from 1 */
    rank_t *rank;
    end_t *end;
    buffer_t *buffer;
    size_t length; /* of the message or access */

    void *request;
    char *request_memory;
    bool is_issued, is_released, was_refused, may_be_withdrawn, has_ended;
    ucs_status_t status;
    wf_time_t deadline;              /* or 0 */
    uint32_t ended_at, cancelled_at; /* the last id before each */

    ucp_tag_t tag, mask;
    ucp_tag_recv_info_t info;
    op_t *match;         /* a message's receive, and the reverse */
    uint32_t matched_by; /* the last id before the match became known */
    bool has_arrived;
    void *descriptor;
    buffer_t *header;
    ucs_status_t refusal;

    size_t offset;
    uint64_t epoch;
    bool reads, writes;
    char *before; /* the shadow's bytes before it */
    uint64_t operand;
};

typedef struct {
    unsigned rank_count, host_count, device_count;
    rank_t *ranks;
    host_t *hosts;
    uint32_t op_count, end_count;
    uint64_t changes; /* that show progress */
    bool is_ending;   /* all is delivered, so a rank's exit explains no error */
    bool has_excuses;
    bool loses_datagrams;
    unsigned callers; /* ranks that are inside the library */

    bool has_shm, has_self, has_streams, has_device_atomics, has_deadlines;
    bool fails_over, stripes; /* the run is about that, so its hosts have several HCAs */
    unsigned actions, reach;  /* a rank opens endpoints to this many of the next ones */
    unsigned sleepers;        /* in percent */
    size_t largest, bytes_left, lockable;
    wf_time_t pace, ud_timeout;
    unsigned fault_kinds, faults_left;
    bool has_like_rails;     /* three HCAs or more, of which each gets an equal part */
    unsigned faults_put_off; /* given to the fabric for later */
} world_t;

extern world_t world;

#define for_each_rank(rank) \
    for (rank_t *rank = world.ranks; rank < world.ranks + world.rank_count; rank++)
#define for_each_end(end, rank) wf_list_for_each (end, &(rank)->ends, end_t, node)

/* ---- run.c ---- */

/* 0 leaves each to the seed. */
typedef struct {
    unsigned ranks, hosts;
    const char *fault; /* one of fault_names, which each run then has often, and no other */
} shape_t;

/* Returns the trace's hash, or ends the process with a report. */
uint64_t run_seed(uint64_t seed, shape_t shape);
/* Between the ranks' calls: sends a message of the greatest length, and has it received soon. */
void run_long_message(end_t *end);

/* ---- scenario.c, machines.c, faults.c, actions.c ---- */

void scenario_choose(shape_t shape);
void scenario_configure_rank(rank_t *rank, ucp_config_t *config);

/* Makes its files under `folder`, as they are needed. */
void machines_start(const char *folder);
/* Gives the fabric its hosts, and sets world.device_count. */
void machine_choose(bool with_like_rails);
const char *machine_device(unsigned index);
/* Chooses a node of the place's host, and returns the root of sysfs for a rank there. */
const char *machine_place(struct ibmock_place *place);

void fabric_set(const char *format, ...) WF_PRINTF(1, 2);
extern const char *const fault_names[];
void faults_choose(const char *only);
void fault_inject(void);
bool fault_refuses_allocation(void);
bool fault_refuses_message(const char *device);
bool fault_needs_rails(const char *name);
/* Excuses the connection if its hosts' troubles can touch it now. */
void faults_consider(end_t *end);

void actions_choose(void);
/* One call at random. */
void act(rank_t *rank);
/* Asks for the data of one message that the rank holds, if there is any. */
void take_held(rank_t *rank);
size_t random_length(void);

/* ---- system.c ---- */

typedef struct {
    size_t heap, descriptors, mapped;
} resources_t;

void system_start(void);
void system_note_turn(void);
resources_t system_resources(void);

/* ---- ranks.c ---- */

typedef struct {
    rank_t *rank;
    struct ibmock_place last;
} visit_t;

visit_t rank_enter(rank_t *rank);
void rank_leave(const visit_t *visit);
/* To the end of the block, the library's caller is this rank. */
#define AS_RANK(rank) visit_t visit_ __attribute__((cleanup(rank_leave), unused)) = rank_enter(rank)

void ranks_start(void);
/* Has it make progress, unless it is paused, asleep or gone. Returns the number of events. */
unsigned rank_progress(rank_t *rank);
void rank_exit(rank_t *rank, bool is_killed);
/* For the time that a rank spins in a call. */
void ranks_serve_waiter(void);

/* ---- connections.c ---- */

/* Opens the rank's next endpoint to `peer`. NULL if the library refuses. */
end_t *end_open(rank_t *rank, rank_t *peer);
/* An open one, or NULL. */
end_t *end_pick(rank_t *rank);
void end_close(end_t *end, bool force);
void end_excuse(end_t *end);
/* The rank lets go of the end without waiting for its peer. */
void end_abandon(end_t *end);
bool end_awaits_handler(const end_t *end);

/* ---- operations.c ---- */

op_t *op_create(const kind_t *kind, rank_t *rank, end_t *end);
op_t *op_find(uint64_t id);

enum {
    MAY_POLL = 1 << 0,
    MAY_REFUSE = 1 << 1, /* with UCP_OP_ATTR_FLAG_FORCE_IMM_CMPL */
};

/* Starts the operation, and chooses how its end is to be heard of. */
ucp_request_param_t op_begin(op_t *op, unsigned freedom);
void op_issued(op_t *op, ucs_status_ptr_t result);
void op_cancel(op_t *op);
void op_set_deadline(op_t *op);
/* For kind_t.expect_deadline: at its deadline it just ends, or it may fail its endpoint. */
void op_just_times_out(op_t *op);
void op_may_fail_its_end(op_t *op);
/* Whether it has ended as its cancel, or its deadline, asked. */
bool op_was_withdrawn(const op_t *op);
void operations_poll(rank_t *rank);
/* After the rank's worker has gone. */
void operations_abandon(rank_t *rank);

/* Whether a send has promised delivery. */
static inline bool op_must_arrive(const op_t *send)
{
    return send->has_ended && send->status == UCS_OK && !send->end->may_lose;
}

/* Whether a send may never have left. */
static inline bool op_may_be_withdrawn(const op_t *send)
{
    return send->was_refused ||
           (send->may_be_withdrawn && !(send->has_ended && send->status == UCS_OK));
}

/* ---- the kinds of traffic. Each *_missing() names what has yet to reach the end's peer ---- */

void tagged_send(end_t *end, size_t length);
void tagged_receive(rank_t *rank);
/* False if there is no message. */
bool tagged_probe(rank_t *rank, bool takes_any);
void tagged_take_held(op_t *probe);
const op_t *tagged_missing(const end_t *end);
void tagged_check_order(const end_t *end);

void active_start(rank_t *rank);
void active_send(end_t *end, size_t length);
void active_take_held(op_t *message);
const op_t *active_missing(const end_t *end);

void stream_send(end_t *end, size_t length);
void stream_receive(end_t *end, bool may_wait_for_all);
bool stream_is_missing(const end_t *end);

void rma_start(rank_t *rank);
void rma_open(end_t *end);
void rma_put(end_t *end, size_t length);
void rma_get(end_t *end, size_t length);
void rma_atomic(end_t *end);
void rma_fence(rank_t *rank);
void rma_flush_ep(end_t *end);
void rma_flush_worker(rank_t *rank);
/* Checks that what the end issued before a flush or close has happened, if that has succeeded. */
void rma_confirm(end_t *end, const op_t *flush);
void rma_check_counter(const rank_t *rank);
void rma_drop_keys(end_t *end);
void rma_stop(rank_t *rank);

#endif
