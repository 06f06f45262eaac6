/* A generic datatype of bytes that copies through the driver, in a library named as MPIs are. */
#include "gtest/cuda/mpi_like.h"

#include <cuda.h>
#include <stdlib.h>

typedef struct {
    CUdeviceptr address;
    size_t length;
} state_t;

static void *start_pack(void *context, const void *buffer, size_t count)
{
    (void)context;
    state_t *state = malloc(sizeof *state);
    if (!state)
        abort();
    *state = (state_t){(uintptr_t)buffer, count};
    return state;
}

static size_t packed_size(void *state)
{
    return ((state_t *)state)->length;
}

static size_t pack(void *opaque, size_t offset, void *to, size_t room)
{
    const state_t *state = opaque;
    size_t length = state->length - offset < room ? state->length - offset : room;
    return cuMemcpyDtoH(to, state->address + offset, length) == CUDA_SUCCESS ? length : 0;
}

const ucp_generic_dt_ops_t *mpi_like_datatype(void)
{
    static const ucp_generic_dt_ops_t ops = {
        .start_pack = start_pack, .packed_size = packed_size, .pack = pack, .finish = free};
    return &ops;
}
