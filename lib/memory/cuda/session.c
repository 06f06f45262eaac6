/* Copies on streams of our own, which never wait for the default stream, and shared allocations. */
#include "memory/cuda/driver.h"

#include <stdlib.h>
#include <string.h>

_Static_assert(sizeof(CUipcMemHandle) == WF_GPU_HANDLE_SIZE, "a handle travels whole");

struct wf_gpu_session {
    wf_cuda_hold_t hold;
    CUstream streams[WF_STREAMS];
    void *pinned;
    wf_location_t pinned_location;
};

static void destroy_objects(wf_gpu_session_t *session)
{
    for (int i = 0; i < WF_STREAMS && session->streams[i]; i++)
        WF_CUDA_TRY(cuStreamDestroy, session->streams[i]);
    if (session->pinned)
        WF_CUDA_TRY(cuMemFreeHost, session->pinned);
}

static ucs_status_t create_objects(wf_gpu_session_t *session, size_t pinned_size)
{
    WF_CUDA_VISIT(session->hold.context);
    ucs_status_t status = visit.status;
    for (int i = 0; i < WF_STREAMS && status == UCS_OK; i++)
        status = WF_CUDA(cuStreamCreate, &session->streams[i], CU_STREAM_NON_BLOCKING);
    if (status == UCS_OK)
        status = WF_CUDA(cuMemHostAlloc, &session->pinned, pinned_size, CU_MEMHOSTALLOC_PORTABLE);
    if (status == UCS_OK)
        wf_cuda_locate(session->pinned, &session->pinned_location);
    else
        destroy_objects(session);
    return status;
}

ucs_status_t wf_cuda_open(const wf_location_t *where, size_t pinned_size, char **pinned,
                          wf_gpu_session_t **result)
{
    wf_gpu_session_t *session = calloc(1, sizeof *session);
    if (!session)
        return UCS_ERR_NO_MEMORY;
    ucs_status_t status = wf_cuda_hold(where, &session->hold);
    if (status == UCS_OK)
        status = create_objects(session, pinned_size);
    if (status != UCS_OK) {
        wf_cuda_let_go(&session->hold);
        free(session);
        return status;
    }
    *pinned = session->pinned;
    *result = session;
    return UCS_OK;
}

/* A destroyed context's handle is not safe to ask about. Its pinned memory goes with it, and is. */
bool wf_cuda_is_alive(const wf_gpu_session_t *session)
{
    wf_location_t now;
    return wf_cuda_locate(session->pinned, &now) ||
           (now.id == session->pinned_location.id &&
            now.context == session->pinned_location.context);
}

void wf_cuda_close(wf_gpu_session_t *session)
{
    if (wf_cuda_is_alive(session)) {
        WF_CUDA_VISIT(session->hold.context);
        if (visit.status == UCS_OK)
            destroy_objects(session);
    }
    wf_cuda_let_go(&session->hold);
    free(session);
}

ucs_status_t wf_cuda_copy(wf_gpu_session_t *session, wf_gpu_stream_t stream, void *to,
                          const void *from, size_t length)
{
    WF_CUDA_VISIT(session->hold.context);
    if (visit.status != UCS_OK)
        return visit.status;
    return WF_CUDA(cuMemcpyAsync, (uintptr_t)to, (uintptr_t)from, length, session->streams[stream]);
}

static ucs_status_t drain_on_failure(wf_gpu_session_t *session, ucs_status_t status)
{
    for (int i = 0; i < WF_STREAMS && status != UCS_OK; i++)
        wf_cuda.cuStreamSynchronize(session->streams[i]);
    return status;
}

ucs_status_t wf_cuda_mark(wf_gpu_session_t *session, wf_gpu_stream_t stream, void **event)
{
    WF_CUDA_VISIT(session->hold.context);
    ucs_status_t status = visit.status;
    if (status == UCS_OK && !*event)
        status = WF_CUDA(cuEventCreate, (CUevent *)event, CU_EVENT_DISABLE_TIMING);
    if (status == UCS_OK)
        status = WF_CUDA(cuEventRecord, *event, session->streams[stream]);
    return drain_on_failure(session, status);
}

ucs_status_t wf_cuda_test(wf_gpu_session_t *session, void *event, bool wait)
{
    WF_CUDA_VISIT(session->hold.context);
    if (visit.status != UCS_OK)
        return drain_on_failure(session, visit.status);
    CUresult result = wait ? wf_cuda.cuEventSynchronize(event) : wf_cuda.cuEventQuery(event);
    if (result == CUDA_ERROR_NOT_READY && !wait)
        return UCS_INPROGRESS;
    return drain_on_failure(session, wf_cuda_check(result, UCS_LOG_LEVEL_ERROR, "a GPU's copy"));
}

void wf_cuda_drop_event(wf_gpu_session_t *session, void *event)
{
    WF_CUDA_VISIT(session->hold.context);
    (void)visit; /* an event knows its context, so this is worth trying in any case */
    WF_CUDA_TRY(cuEventDestroy, event);
}

bool wf_cuda_share(wf_gpu_session_t *session, const wf_location_t *location,
                   uint8_t handle[WF_GPU_HANDLE_SIZE])
{
    CUipcMemHandle made = {0};
    WF_CUDA_VISIT(session->hold.context);
    if (visit.status != UCS_OK || WF_CUDA_TRY(cuIpcGetMemHandle, &made, location->start) != UCS_OK)
        return false;
    memcpy(handle, &made, sizeof made);
    return true;
}

char *wf_cuda_map(wf_gpu_session_t *session, const uint8_t handle[WF_GPU_HANDLE_SIZE])
{
    CUipcMemHandle given;
    CUdeviceptr address;
    memcpy(&given, handle, sizeof given);
    WF_CUDA_VISIT(session->hold.context);
    if (visit.status != UCS_OK || WF_CUDA_TRY(cuIpcOpenMemHandle, &address, given,
                                              CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS) != UCS_OK)
        return NULL;
    return wf_pointer(address);
}

/* A query would spoil a graph that the program is capturing on a blocking stream. */
bool wf_cuda_is_idle(wf_gpu_session_t *session)
{
    CUstreamCaptureStatus capture;
    WF_CUDA_VISIT(session->hold.context);
    return visit.status == UCS_OK &&
           wf_cuda.cuStreamIsCapturing(CU_STREAM_LEGACY, &capture) !=
               CUDA_ERROR_STREAM_CAPTURE_IMPLICIT &&
           wf_cuda.cuStreamQuery(CU_STREAM_LEGACY) != CUDA_ERROR_NOT_READY;
}

void wf_cuda_unmap(wf_gpu_session_t *session, char *address)
{
    WF_CUDA_VISIT(session->hold.context);
    if (visit.status == UCS_OK)
        WF_CUDA_TRY(cuIpcCloseMemHandle, (uintptr_t)address);
}
