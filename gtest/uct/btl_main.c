/* Our MPI checks, but for those of point-to-point, which btl/uct fails on UCX too. */
#include "gtest/mpi/suites.h"

#include <stdio.h>

int main(void)
{
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &ranks);
    check_collectives();
    check_one_sided();
    MPI_Barrier(WORLD);
    printf("rank %d passed\n", rank);
    MPI_Finalize();
    return 0;
}
