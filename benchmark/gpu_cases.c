/*
 * Times one case of GPU memory between two processes, through UCP or as bare copies, and prints
 * seconds per message. Each process takes its own GPU, if there are two.
 *
 *     gpu_cases ucp|bare device|host|latency|turns SECONDS
 */
#include "pair.h"

#include <cuda.h>
#include <stdbool.h>

#define CU(call) MUST((call) == CUDA_SUCCESS)

enum {
    LARGE = 16 << 20,
    IN_FLIGHT = 4
};

static CUdeviceptr source, sink;
static CUstream stream;

static void *pointer(CUdeviceptr address)
{
    return (void *)(uintptr_t)address;
}

static void open_gpu(bool receives_on_host)
{
    int count;
    CUcontext gpu;
    CU(cuInit(0));
    CU(cuDeviceGetCount(&count));
    CU(cuDevicePrimaryCtxRetain(&gpu, rank % count));
    CU(cuCtxSetCurrent(gpu));
    CU(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    CU(cuMemAlloc(&source, size * slots));
    if (receives_on_host) {
        void *pinned;
        CU(cuMemHostAlloc(&pinned, size * slots, CU_MEMHOSTALLOC_DEVICEMAP));
        sink = (uintptr_t)pinned;
    } else {
        CU(cuMemAlloc(&sink, size * slots));
    }
    CU(cuMemsetD8(source, 1, size * slots));
    CU(cuMemsetD8(sink, 0, size * slots));
    CU(cuCtxSynchronize());
}

/* From here on, rank 1's source is rank 0's. */
static void map_source(void)
{
    CUipcMemHandle ours, theirs[BLOB / sizeof ours];
    CU(cuIpcGetMemHandle(&ours, source));
    swap(&ours, sizeof ours, theirs);
    if (rank)
        CU(cuIpcOpenMemHandle(&source, theirs[0], CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
}

/* Rank 0's clock counts, so each window ends with a word from rank 1. */
static void copy_window(void)
{
    for (size_t offset = 0; rank && offset < size * slots; offset += size)
        CU(cuMemcpyAsync(sink + offset, source + offset, size, stream));
    CU(cuStreamSynchronize(stream));
    barrier();
}

static void copy_one(void)
{
    if (rank)
        return;
    CU(cuMemcpyAsync(sink, source, size, stream));
    CU(cuStreamSynchronize(stream));
}

/* Two processes that share a GPU wait for it to switch between them, whatever they copy. */
static void copy_in_turns(void)
{
    for (int turn = 0; turn < 2; turn++) {
        if (rank == turn) {
            CU(cuMemcpyAsync(sink, source, size, stream));
            CU(cuStreamSynchronize(stream));
        }
        barrier();
    }
}

static ucs_status_ptr_t start(bool receives, size_t offset)
{
    return receives
               ? ucp_tag_recv_nbx(worker, pointer(sink + offset), size, TAG_DATA, FULL_MASK, &PLAIN)
               : ucp_tag_send_nbx(ep, pointer(source + offset), size, TAG_DATA, &PLAIN);
}

static void send_window(void)
{
    ucs_status_ptr_t requests[IN_FLIGHT];
    for (size_t slot = 0; slot < IN_FLIGHT; slot++)
        requests[slot] = start(rank, slot * size);
    for (size_t slot = 0; slot < IN_FLIGHT; slot++)
        finish(requests[slot]);
    acknowledge();
}

static void ping_pong(void)
{
    finish(start(rank, 0));
    finish(start(!rank, 0));
}

static ucp_worker_h second;
static ucp_ep_h to_second;

static void open_second_worker(void)
{
    ucp_address_t *address;
    second = new_worker(UCS_THREAD_MODE_SINGLE);
    OK(ucp_worker_get_address(second, &address, &(size_t){0}));
    to_second = connect_to(worker, (const char *)address);
    ucp_worker_release_address(second, address);
}

static void send_to_second(void)
{
    if (rank)
        return;
    void *receive = ucp_tag_recv_nbx(second, pointer(sink), size, TAG_DATA, FULL_MASK, &PLAIN);
    void *send = ucp_tag_send_nbx(to_second, pointer(source), size, TAG_DATA, &PLAIN);
    while (UCS_PTR_IS_PTR(receive) && ucp_request_check_status(receive) == UCS_INPROGRESS) {
        ucp_worker_progress(second);
        ucp_worker_progress(worker);
    }
    finish(send);
    finish(receive);
}

static void check_sink(void)
{
    char *bytes = malloc(size * slots);
    MUST(bytes);
    CU(cuMemcpy((uintptr_t)bytes, sink, size * slots));
    MUST(bytes[0] == 1 && !memcmp(bytes, bytes + 1, size * slots - 1));
    free(bytes);
}

int main(int argc, char **argv)
{
    MUST(argc == 4);
    bool is_bare = !strcmp(argv[1], "bare"), is_latency = !strcmp(argv[2], "latency");
    bool takes_turns = !strcmp(argv[2], "turns");
    size = is_latency || takes_turns ? 8 : LARGE;
    slots = size == LARGE ? IN_FLIGHT : 1;
    fork_pair();
    open_gpu(!strcmp(argv[2], "host"));
    if (!is_bare)
        open_library(0, UCS_THREAD_MODE_SINGLE);
    else if (!strcmp(argv[2], "device"))
        map_source();
    if (!is_bare && is_latency)
        open_second_worker();

    void (*step)(void) = is_latency    ? (is_bare ? copy_one : send_to_second)
                         : takes_turns ? (is_bare ? copy_in_turns : ping_pong)
                                       : (is_bare ? copy_window : send_window);
    step(); /* which connects and maps */
    double seconds = time_steps(step, atof(argv[3])) / (takes_turns ? 2 : (double)slots);
    if (rank != is_latency)
        check_sink();
    join_pair();
    printf("%g\n", seconds);
    return 0;
}
