/* Two pinned processes with an endpoint to each other, which run the same code and time it. */
#ifndef BENCHMARK_PAIR_H
#define BENCHMARK_PAIR_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucp/api/ucp.h>

#define MUST(cond)                                                             \
    do {                                                                       \
        if (!(cond)) {                                                         \
            fprintf(stderr, "%s:%d: failed: %s\n", __FILE__, __LINE__, #cond); \
            exit(1);                                                           \
        }                                                                      \
    } while (0)
#define OK(call) MUST((call) == UCS_OK)

enum {
    WINDOW = 64,
    BLOB = 8192,
    SHARED_BYTES = 2 << 20,
    TAG_DATA = 1,
    TAG_SYNC = 2
};
#define FULL_MASK (~(ucp_tag_t)0)

extern int rank, control_fd;
extern ucp_context_h context;
extern ucp_worker_h worker;
extern ucp_ep_h ep;
extern size_t size;
extern char *tx, *rx;
extern size_t slots;    /* distinct buffers in tx and in rx */
extern uint64_t serial; /* advances in step on both sides */
extern const ucp_request_param_t PLAIN;

extern void *shared_memory; /* SHARED_BYTES that both ranks see, outside UCP */

/* Returns in two processes. If rank 1 dies, rank 0 ends as a shell would report that. */
void fork_pair(void);
/* Returns in rank 0 alone, once rank 1 has ended well. */
void join_pair(void);

/* Swaps a blob with the peer outside UCP, progressing while it waits. `in` has room for BLOB. */
void swap(const void *out, size_t length, void *in);
void barrier(void);
/* "near" if the two CPUs share a cache just now, or else "far". Both ranks call it. */
const char *placement(void);
/* Moves rank 1 to the CPU of rank 0. */
void share_one_core(void);

void open_library(uint64_t features, ucs_thread_mode_t mode);
ucp_worker_h new_worker(ucs_thread_mode_t mode);
/* Gives the peer this worker's address, and gets the one that the peer offers. */
void swap_addresses(ucp_worker_h offered, char remote[BLOB]);
ucp_ep_h connect_to(ucp_worker_h from, const char *address);

/* Sets `size` and `slots`, and makes tx and rx to suit. */
void allocate_buffers(size_t message_size, size_t count);
/* How many messages of this size a window has. */
size_t window_slots(size_t message_size);

double now(void);
/* Seconds per step: the median of several batches, sized to fill `seconds`. */
double time_steps(void (*step)(void), double seconds);

static inline void finish(ucs_status_ptr_t request)
{
    if (request == NULL)
        return;
    MUST(!UCS_PTR_IS_ERR(request));
    ucs_status_t status;
    while ((status = ucp_request_check_status(request)) == UCS_INPROGRESS)
        ucp_worker_progress(worker);
    ucp_request_free(request);
    OK(status);
}

/* A message carries its serial at both ends, so stale or torn data is caught. */
static inline void stamp(char *data, uint64_t value)
{
    if (size < 8) {
        memcpy(data, &value, size);
        return;
    }
    memcpy(data, &value, 8);
    if (size >= 16)
        memcpy(data + size - 8, &value, 8);
}

static inline void check(const char *data, uint64_t value)
{
    if (size < 8)
        MUST(!memcmp(data, &value, size));
    else
        MUST(!memcmp(data, &value, 8) && (size < 16 || !memcmp(data + size - 8, &value, 8)));
}

/* One round trip, by calls that have finished with the buffer when they return. */
static inline void round_trip(void (*send_tx)(void), void (*receive_rx)(void))
{
    stamp(tx, ++serial);
    if (rank == 0)
        send_tx();
    receive_rx();
    if (rank == 1)
        send_tx();
    check(rx, serial);
}

static inline void send_tagged(void)
{
    finish(ucp_tag_send_nbx(ep, tx, size, TAG_DATA, &PLAIN));
}

static inline void receive_tagged(void)
{
    finish(ucp_tag_recv_nbx(worker, rx, size, TAG_DATA, FULL_MASK, &PLAIN));
}

static inline void acknowledge(void)
{
    char byte = 0;
    finish(rank ? ucp_tag_send_nbx(ep, &byte, 1, TAG_SYNC, &PLAIN)
                : ucp_tag_recv_nbx(worker, &byte, 1, TAG_SYNC, FULL_MASK, &PLAIN));
}

/* `slots` messages to rank 1, and an acknowledgement. `start` gives a request for `wait`. */
static inline void one_window(void *(*start)(char *data), void (*wait)(void *request))
{
    static void *requests[WINDOW];
    for (size_t i = 0; i < slots; i++) {
        if (rank == 0)
            stamp(tx + i * size, serial + i);
        requests[i] = start((rank ? rx : tx) + i * size);
    }
    for (size_t i = 0; i < slots; i++) {
        wait(requests[i]);
        if (rank == 1)
            check(rx + i * size, serial + i);
    }
    serial += slots;
    acknowledge();
}

static inline void *start_tagged(char *data)
{
    return rank == 0 ? ucp_tag_send_nbx(ep, data, size, TAG_DATA, &PLAIN)
                     : ucp_tag_recv_nbx(worker, data, size, TAG_DATA, FULL_MASK, &PLAIN);
}

#endif
