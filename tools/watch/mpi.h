/* How MPI libraries pack a communicator, a sender and a tag into UCP's 64 bits. */
#ifndef WF_TOOLS_WATCH_MPI_H
#define WF_TOOLS_WATCH_MPI_H

#include "base/compiler.h"

typedef enum {
    WF_MPI_NONE,
    WF_MPI_OPEN_MPI,
    WF_MPI_MPICH,
} wf_mpi_t;

typedef struct {
    int context, source, tag;
    bool any_source, any_tag;
} wf_mpi_envelope_t;

/* Which MPI a process has, if it maps a file of this name. */
wf_mpi_t wf_mpi_of_library(const char *name);

/* NULL for none. */
const char *wf_mpi_name(wf_mpi_t mpi);

wf_mpi_envelope_t wf_mpi_decode(wf_mpi_t mpi, uint64_t tag, uint64_t mask);

#endif
