/* The calls of NVIDIA's driver, bound at run time, and what the files of this folder share. */
#ifndef WF_MEMORY_CUDA_DRIVER_H
#define WF_MEMORY_CUDA_DRIVER_H

#include "base/log.h"
#include "memory/gpu.h"

#include <cuda.h>

/* cuda.h turns some of these names into their versions' symbols. All are in the driver of 11.7. */
#define WF_CUDA_CALLS(X)             \
    X(cuCtxGetCurrent)               \
    X(cuCtxGetDevice)                \
    X(cuCtxPopCurrent)               \
    X(cuCtxPushCurrent)              \
    X(cuDeviceGet)                   \
    X(cuDeviceGetCount)              \
    X(cuDeviceGetPCIBusId)           \
    X(cuDevicePrimaryCtxGetState)    \
    X(cuDevicePrimaryCtxRelease)     \
    X(cuDevicePrimaryCtxRetain)      \
    X(cuEventCreate)                 \
    X(cuEventDestroy)                \
    X(cuEventQuery)                  \
    X(cuEventRecord)                 \
    X(cuEventSynchronize)            \
    X(cuGetErrorName)                \
    X(cuIpcCloseMemHandle)           \
    X(cuIpcGetMemHandle)             \
    X(cuIpcOpenMemHandle)            \
    X(cuMemAlloc)                    \
    X(cuMemAllocManaged)             \
    X(cuMemFree)                     \
    X(cuMemFreeHost)                 \
    X(cuMemGetAddressRange)          \
    X(cuMemGetHandleForAddressRange) \
    X(cuMemHostAlloc)                \
    X(cuMemcpyAsync)                 \
    X(cuPointerGetAttribute)         \
    X(cuPointerGetAttributes)        \
    X(cuPointerSetAttribute)         \
    X(cuStreamCreate)                \
    X(cuStreamDestroy)               \
    X(cuStreamIsCapturing)           \
    X(cuStreamQuery)                 \
    X(cuStreamSynchronize)           \
    X(cuThreadExchangeStreamCaptureMode)

typedef struct {
#define WF_CUDA_MEMBER(name) __typeof__(name) *name;
    WF_CUDA_CALLS(WF_CUDA_MEMBER)
#undef WF_CUDA_MEMBER
} wf_cuda_t;

extern wf_cuda_t wf_cuda;

/* ---- driver.c ---- */

const char *wf_cuda_error_name(CUresult result);
ucs_status_t wf_cuda_check(CUresult result, ucs_log_level_t level, const char *call);

/* Makes a call, and gives its status. A failure is logged as an error, or as a diagnostic. */
#define WF_CUDA(call, ...) wf_cuda_check(wf_cuda.call(__VA_ARGS__), UCS_LOG_LEVEL_ERROR, #call)
#define WF_CUDA_TRY(call, ...) wf_cuda_check(wf_cuda.call(__VA_ARGS__), UCS_LOG_LEVEL_DIAG, #call)

/* ---- context.c ---- */

typedef struct {
    CUcontext context;
    CUdevice device;
    bool is_retained;
} wf_cuda_hold_t;

/* The context in which to work on that memory. */
ucs_status_t wf_cuda_hold(const wf_location_t *location, wf_cuda_hold_t *hold);
void wf_cuda_let_go(const wf_cuda_hold_t *hold);

typedef struct {
    ucs_status_t status;
    CUstreamCaptureMode capture;
} wf_cuda_visit_t;

wf_cuda_visit_t wf_cuda_enter(CUcontext context);
void wf_cuda_leave(wf_cuda_visit_t *visit);

/* To the end of the block the context is current, unless `visit.status` says otherwise. */
#define WF_CUDA_VISIT(context) \
    wf_cuda_visit_t visit __attribute__((cleanup(wf_cuda_leave))) = wf_cuda_enter(context)

bool wf_cuda_find_context(wf_location_t *location);
bool wf_cuda_find_pci(int gpu, char address[WF_GPU_PCI_SIZE]);

/* ---- memory.c ---- */

bool wf_cuda_has_started(void);
const char *wf_cuda_locate(const void *address, wf_location_t *location);
ucs_status_t wf_cuda_allocate(const wf_location_t *where, size_t length, void **address);
void wf_cuda_release(const wf_location_t *location, void *address);
uint64_t wf_cuda_identify(const void *address, size_t length);
int wf_cuda_export_pages(const void *address, size_t length);

/* ---- session.c ---- */

ucs_status_t wf_cuda_open(const wf_location_t *where, size_t pinned_size, char **pinned,
                          wf_gpu_session_t **session);
bool wf_cuda_is_alive(const wf_gpu_session_t *session);
void wf_cuda_close(wf_gpu_session_t *session);
ucs_status_t wf_cuda_copy(wf_gpu_session_t *session, wf_gpu_stream_t stream, void *to,
                          const void *from, size_t length);
ucs_status_t wf_cuda_mark(wf_gpu_session_t *session, wf_gpu_stream_t stream, void **event);
ucs_status_t wf_cuda_test(wf_gpu_session_t *session, void *event, bool wait);
void wf_cuda_drop_event(wf_gpu_session_t *session, void *event);
bool wf_cuda_share(wf_gpu_session_t *session, const wf_location_t *location,
                   uint8_t handle[WF_GPU_HANDLE_SIZE]);
char *wf_cuda_map(wf_gpu_session_t *session, const uint8_t handle[WF_GPU_HANDLE_SIZE]);
bool wf_cuda_is_idle(wf_gpu_session_t *session);
void wf_cuda_unmap(wf_gpu_session_t *session, char *address);

#endif
