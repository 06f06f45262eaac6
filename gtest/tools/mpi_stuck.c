/* Rank 0 sends tag 7 to rank 1, which waits for tag 8. Both go on once the file "go" exists. */
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    int rank, found = 0, words[4] = {0};
    MPI_Request requests[3] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL, MPI_REQUEST_NULL};
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0) {
        MPI_Issend(&words[0], 1, MPI_INT, 1, 7, MPI_COMM_WORLD, &requests[0]);
        MPI_Irecv(&words[3], 1, MPI_INT, 1, 30000, MPI_COMM_WORLD, &requests[2]);
        MPI_Irecv(&words[1], 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &requests[1]);
    } else {
        MPI_Irecv(&words[0], 1, MPI_INT, 0, 8, MPI_COMM_WORLD, &requests[0]);
        while (!found)
            MPI_Iprobe(0, 7, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
    }
    printf("rank %d is process %d\n", rank, getpid());
    fflush(stdout);
    MPI_Status statuses[3];
    while (access("go", F_OK) != 0) {
        MPI_Testall(3, requests, &found, statuses);
        usleep(2000);
    }

    if (rank == 0) {
        MPI_Send(&words[2], 1, MPI_INT, 1, 8, MPI_COMM_WORLD);
    } else {
        MPI_Recv(&words[2], 1, MPI_INT, 0, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Send(&words[2], 1, MPI_INT, 0, 9, MPI_COMM_WORLD);
        MPI_Send(&words[2], 1, MPI_INT, 0, 30000, MPI_COMM_WORLD);
    }
    MPI_Waitall(3, requests, statuses);
    return MPI_Finalize();
}
