/* What an address is, asked of the driver each time: so no hook is needed, and no answer is stale.
 */
#include "memory/cuda/driver.h"

#include "base/checksum.h"

#include <unistd.h>

static bool means_no_gpu_memory(CUresult result)
{
    return result == CUDA_ERROR_NOT_INITIALIZED || result == CUDA_ERROR_DEINITIALIZED ||
           result == CUDA_ERROR_NO_DEVICE || result == CUDA_ERROR_STUB_LIBRARY;
}

bool wf_cuda_has_started(void)
{
    static _Atomic bool has_started;
    int count;
    if (!has_started && !means_no_gpu_memory(wf_cuda.cuDeviceGetCount(&count)))
        has_started = true;
    return has_started;
}

/*
 * cudaMemcpy() and cudaMemset() may return before the GPU has the data, and neither our streams nor
 * an HCA would wait for it. This attribute makes them finish first.
 */
static void make_copies_synchronous(CUdeviceptr start)
{
    wf_cuda.cuPointerSetAttribute(&(unsigned){1}, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, start);
}

const char *wf_cuda_locate(const void *address, wf_location_t *location)
{
    static CUpointer_attribute names[] = {
        CU_POINTER_ATTRIBUTE_MEMORY_TYPE,    CU_POINTER_ATTRIBUTE_IS_MANAGED,
        CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, CU_POINTER_ATTRIBUTE_CONTEXT,
        CU_POINTER_ATTRIBUTE_BUFFER_ID,      CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
        CU_POINTER_ATTRIBUTE_RANGE_SIZE,     CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE,
        CU_POINTER_ATTRIBUTE_SYNC_MEMOPS};
    /* cuda.h gives no width for a boolean, so each has room for any. */
    uint64_t is_managed = 0, can_share = 0, is_synchronous = 0;
    unsigned type = 0;
    *location = (wf_location_t){.type = UCS_MEMORY_TYPE_HOST};
    void *values[] = {&type,          &is_managed,      &location->gpu,  (void *)&location->context,
                      &location->id,  &location->start, &location->size, &can_share,
                      &is_synchronous};

    CUresult result =
        wf_cuda.cuPointerGetAttributes(WF_COUNT(names), names, values, (uintptr_t)address);
    if (result != CUDA_SUCCESS)
        return means_no_gpu_memory(result) ? NULL : wf_cuda_error_name(result);
    if (is_managed) {
        location->type = UCS_MEMORY_TYPE_CUDA_MANAGED;
    } else if (type == CU_MEMORYTYPE_DEVICE) {
        location->type = UCS_MEMORY_TYPE_CUDA;
        location->can_share = can_share;
        if (location->context && !is_synchronous)
            make_copies_synchronous(location->start);
    }
    return NULL;
}

/* Runs `action` in the memory's context. */
static ucs_status_t within(const wf_location_t *location, ucs_status_t (*action)(void *),
                           void *argument)
{
    wf_cuda_hold_t hold;
    ucs_status_t status = wf_cuda_hold(location, &hold);
    if (status == UCS_OK) {
        WF_CUDA_VISIT(hold.context);
        status = visit.status == UCS_OK ? action(argument) : visit.status;
    }
    wf_cuda_let_go(&hold);
    return status;
}

typedef struct {
    CUdeviceptr address;
    size_t length;
    union {
        uint64_t identity;
        int fd;
    };
} range_t;

static ucs_status_t allocate_plain(void *argument)
{
    range_t *range = argument;
    return WF_CUDA(cuMemAlloc, &range->address, range->length);
}

static ucs_status_t allocate_managed(void *argument)
{
    range_t *range = argument;
    return WF_CUDA(cuMemAllocManaged, &range->address, range->length, CU_MEM_ATTACH_GLOBAL);
}

ucs_status_t wf_cuda_allocate(const wf_location_t *where, size_t length, void **address)
{
    range_t range = {.length = length};
    ucs_status_t status = within(
        where, where->type == UCS_MEMORY_TYPE_CUDA ? allocate_plain : allocate_managed, &range);
    *address = wf_pointer(range.address);
    return status;
}

static ucs_status_t release(void *address)
{
    return WF_CUDA_TRY(cuMemFree, (uintptr_t)address);
}

void wf_cuda_release(const wf_location_t *location, void *address)
{
    /* It has gone with its context, if the program has destroyed that. */
    wf_location_t now;
    wf_cuda_locate(address, &now);
    if (wf_location_is_gpu(&now) && now.id == location->id)
        within(&now, release, address);
}

/* One buffer of virtual memory may lie over many allocations, and each can be replaced alone. */
static ucs_status_t identify_each_mapping(void *argument)
{
    range_t *range = argument;
    for (CUdeviceptr at = range->address; at < range->address + range->length;) {
        wf_location_t part;
        CUdeviceptr start;
        size_t size;
        wf_cuda_locate(wf_pointer(at), &part);
        if (part.type != UCS_MEMORY_TYPE_CUDA || wf_cuda.cuMemGetAddressRange(&start, &size, at) ||
            start + size <= at)
            return UCS_ERR_INVALID_ADDR;
        range->identity =
            range->identity * 0x9e3779b97f4a7c15 + wf_checksum(&part.id, sizeof part.id);
        at = start + size;
    }
    return UCS_OK;
}

uint64_t wf_cuda_identify(const void *address, size_t length)
{
    const uint64_t never_zero = (uint64_t)1 << 63;
    wf_location_t location;
    uint64_t is_capable = 0;
    wf_cuda_locate(address, &location);
    if (location.type != UCS_MEMORY_TYPE_CUDA ||
        wf_cuda.cuPointerGetAttribute(&is_capable, CU_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE,
                                      (uintptr_t)address) ||
        !is_capable)
        return 0;
    range_t range = {.address = (uintptr_t)address, .length = length, .identity = location.id};
    if (!location.context && within(&location, identify_each_mapping, &range) != UCS_OK)
        return 0;
    return range.identity | never_zero;
}

static ucs_status_t export_pages(void *argument)
{
    range_t *range = argument;
    return WF_CUDA_TRY(cuMemGetHandleForAddressRange, &range->fd, range->address, range->length,
                       CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD, 0);
}

int wf_cuda_export_pages(const void *address, size_t length)
{
    size_t page = (size_t)getpagesize(), lead = (uintptr_t)address % page;
    range_t range = {.address = (uintptr_t)address - lead,
                     .length = wf_align_up(lead + length, page)};
    wf_location_t location;
    wf_cuda_locate(address, &location);
    if (location.type != UCS_MEMORY_TYPE_CUDA || within(&location, export_pages, &range) != UCS_OK)
        return -1;
    return range.fd;
}
