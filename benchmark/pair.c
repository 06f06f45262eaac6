#include "pair.h"

#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

int rank, control_fd;
ucp_context_h context;
ucp_worker_h worker;
ucp_ep_h ep;
size_t size;
char *tx, *rx;
size_t slots;
uint64_t serial;
const ucp_request_param_t PLAIN;
void *shared_memory;

static _Atomic uint64_t *probe;

static void pin_to(int cpu)
{
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(cpu, &cpus);
    MUST(!sched_setaffinity(0, sizeof cpus, &cpus));
}

/* To the first CPU that this process may use for rank 0, and the second for rank 1. */
static void pin(void)
{
    cpu_set_t cpus;
    MUST(!sched_getaffinity(0, sizeof cpus, &cpus));
    int cpu = -1;
    for (int wanted = rank % CPU_COUNT(&cpus); wanted >= 0;) {
        cpu++;
        wanted -= CPU_ISSET(cpu, &cpus);
    }
    pin_to(cpu);
}

void share_one_core(void)
{
    int mine = sched_getcpu(), theirs[BLOB / sizeof(int)];
    swap(&mine, sizeof mine, theirs);
    if (rank)
        pin_to(theirs[0]);
}

static void *map_shared(size_t length)
{
    void *memory = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    MUST(memory != MAP_FAILED);
    return memory;
}

static void on_child_end(int signal, siginfo_t *child, void *unused)
{
    (void)signal, (void)unused;
    if (child->si_status)
        _exit(child->si_code == CLD_EXITED ? child->si_status : 128 + child->si_status);
}

void fork_pair(void)
{
    int pair[2];
    MUST(!socketpair(AF_UNIX, SOCK_SEQPACKET, 0, pair));
    shared_memory = map_shared(SHARED_BYTES);
    probe = map_shared(sizeof *probe);
    struct sigaction watch = {.sa_sigaction = on_child_end,
                              .sa_flags = SA_SIGINFO | SA_RESTART | SA_NOCLDSTOP};
    MUST(!sigaction(SIGCHLD, &watch, NULL));
    pid_t child = fork();
    MUST(child >= 0);
    rank = child == 0;
    control_fd = pair[rank];
    close(pair[!rank]);
    if (rank)
        prctl(PR_SET_PDEATHSIG, SIGKILL);
    alarm(60);
    pin();
}

void join_pair(void)
{
    int status;
    barrier();
    if (rank)
        _exit(0);
    MUST(wait(&status) > 0 && status == 0);
}

void swap(const void *out, size_t length, void *in)
{
    MUST(length <= BLOB && send(control_fd, out, length, 0) == (ssize_t)length);
    ssize_t got;
    while ((got = recv(control_fd, in, BLOB, MSG_DONTWAIT)) < 0) {
        for (int i = 0; i < 256 && worker; i++)
            ucp_worker_progress(worker);
    }
    MUST(got > 0);
}

void barrier(void)
{
    char in[BLOB];
    swap("", 1, in);
}

/* Rank 0 makes the probe odd and rank 1 makes it even, until rank 0 says that it is enough. */
const char *placement(void)
{
    /* A round trip takes about 100 ns within a cache, and over 400 ns between two. */
    const double near_trip = 240e-9, longest = 1e-3;
    const uint64_t enough = UINT64_MAX, trips = 32;
    double quickest = longest;
    barrier();
    for (uint64_t seen; rank == 1 && (seen = *probe) != enough;) {
        if (seen % 2)
            atomic_store_explicit(probe, seen + 1, memory_order_release);
    }
    double first = now();
    for (int batch = 0; rank == 0 && batch < 8 && now() - first < longest; batch++) {
        double start = now();
        for (uint64_t i = 0; i < trips && (i > 1 || now() - start < longest); i++) {
            atomic_store_explicit(probe, 1, memory_order_release);
            while (*probe == 1) {
            }
        }
        double trip = (now() - start) / trips;
        quickest = trip < quickest ? trip : quickest;
    }
    *probe = rank ? 0 : enough;
    barrier();
    return quickest < near_trip ? "near" : "far";
}

ucp_worker_h new_worker(ucs_thread_mode_t mode)
{
    ucp_worker_params_t params = {.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
                                  .thread_mode = mode};
    ucp_worker_h created;
    OK(ucp_worker_create(context, &params, &created));
    return created;
}

void swap_addresses(ucp_worker_h offered, char remote[BLOB])
{
    ucp_address_t *local;
    size_t length;
    OK(ucp_worker_get_address(offered, &local, &length));
    swap(local, length, remote);
    ucp_worker_release_address(offered, local);
}

ucp_ep_h connect_to(ucp_worker_h from, const char *address)
{
    ucp_ep_params_t params = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS,
                              .address = (const void *)address};
    ucp_ep_h created;
    OK(ucp_ep_create(from, &params, &created));
    return created;
}

void open_library(uint64_t features, ucs_thread_mode_t mode)
{
    ucp_params_t params = {.field_mask = UCP_PARAM_FIELD_FEATURES | UCP_PARAM_FIELD_TAG_SENDER_MASK,
                           .features = features | UCP_FEATURE_TAG,
                           .tag_sender_mask = 0xffffffff00000000};
    OK(ucp_init(&params, NULL, &context));
    worker = new_worker(mode);
    char remote[BLOB];
    swap_addresses(worker, remote);
    ep = connect_to(worker, remote);
}

void allocate_buffers(size_t message_size, size_t count)
{
    size = message_size;
    slots = count;
    size_t bytes = (size * slots + 2 * 4096) & ~(size_t)4095; /* a case may move them a little */
    static char *blocks[2];
    for (int i = 0; i < 2; i++) {
        free(blocks[i]);
        MUST(blocks[i] = aligned_alloc(4096, bytes));
    }
    tx = blocks[0];
    rx = blocks[1];
    memset(tx, 1, bytes);
    memset(rx, 2, bytes);
}

size_t window_slots(size_t message_size)
{
    size_t count = message_size ? (16u << 20) / message_size : WINDOW;
    return count > WINDOW ? WINDOW : count < 2 ? 2 : count;
}

double now(void)
{
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec + t.tv_nsec * 1e-9;
}

static int ascending(const void *a, const void *b)
{
    return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b);
}

double time_steps(void (*step)(void), double seconds)
{
    enum {
        BATCHES = 7
    };
    double took[BATCHES], theirs[BLOB / sizeof(double)];
    uint64_t steps = 1;
    int batch = -1;
    /* Three batches will do of a step that is longer than the time allowed. */
    while (batch < BATCHES && !(batch == 3 && took[0] + took[1] + took[2] > 3 * seconds)) {
        if (steps >= 8)
            step(); /* the ranks leave swap() at different times */
        double start = now();
        for (uint64_t i = 0; i < steps; i++)
            step();
        double spent = now() - start;
        swap(&spent, sizeof spent, theirs);
        if (rank)
            spent = theirs[0];
        if (batch >= 0)
            took[batch++] = spent / steps;
        else if (spent < seconds / BATCHES / 1.5)
            steps *= 2;
        else
            batch = 0;
    }
    qsort(took, batch, sizeof *took, ascending);
    return took[batch / 2];
}
