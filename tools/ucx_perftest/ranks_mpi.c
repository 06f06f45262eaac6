/* An error in MPI ends the job, by MPI's default handler. */
#include "tools/common/cli.h"
#include "tools/ucx_perftest/ranks.h"

#include <mpi.h>

static int other;

static int join(void)
{
    static char outbox[WF_MIB];
    int level, rank, size;

    MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (size != 2) {
        MPI_Finalize();
        wf_cli_refuse("a test takes 2 MPI ranks, not %d: use \"mpirun -n 2\", or -P 0", size);
    }
    MPI_Buffer_attach(outbox, sizeof(outbox));
    other = 1 - rank;
    return rank;
}

static void leave(void)
{
    MPI_Finalize();
}

static void send(const void *data, size_t length)
{
    MPI_Bsend(data, (int)length, MPI_BYTE, other, 0, MPI_COMM_WORLD);
}

static void receive(void *data, size_t length)
{
    MPI_Recv(data, (int)length, MPI_BYTE, other, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static bool has_input(void)
{
    int found;

    MPI_Iprobe(other, 0, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
    return found;
}

const struct wf_perf_ranks *const wf_perf_ranks =
    &(const struct wf_perf_ranks){join, leave, send, receive, has_input};
