/*
 * Memory that the CPU must not touch, and the seam through which a GPU's driver enters the library.
 * A vendor is one folder that fills in a wf_gpu_ops_t. docs/gpu.md has the rules.
 */
#ifndef WF_MEMORY_GPU_H
#define WF_MEMORY_GPU_H

#include "base/compiler.h"

#include <ucs/memory/memory_type.h>
#include <ucs/type/status.h>

enum {
    WF_GPU_HANDLE_SIZE = 64,
    WF_GPU_PCI_SIZE = 20,
    /* An HCA's driver moves shorter payloads with the CPU: inline, or out of a completion. */
    WF_GPU_DIRECT_MIN = 1024,
};

/* Where some bytes are. Only `type` is set for memory that the driver does not know. */
typedef struct {
    ucs_memory_type_t type;
    int gpu;         /* the driver's number for it */
    void *context;   /* that owns the memory, or NULL if the GPU does */
    uint64_t id;     /* of the allocation; never used again in this process */
    uintptr_t start; /* of the allocation */
    size_t size;
    bool can_share; /* with other processes */
} wf_location_t;

typedef enum {
    WF_STREAM_OUT,
    WF_STREAM_IN,
    WF_STREAM_DIRECT,
    WF_STREAMS,
} wf_gpu_stream_t;

/* Streams and pinned memory of our own, in one context. */
typedef struct wf_gpu_session wf_gpu_session_t;

/* Each leaves the thread's context as it was, and logs its failure unless it says otherwise. */
typedef struct {
    const char *name;
    ucs_memory_type_t type, managed_type;

    /* Loads the driver, and does not initialise it. False if the machine has none. */
    bool (*bind)(void);
    /* Whether the program has initialised the driver, and so may have GPU memory. Quick. */
    bool (*has_started)(void);
    /* Host memory until then. Logs nothing; NULL, or why not. */
    const char *(*locate)(const void *address, wf_location_t *location);

    /* Why this build can only recognise the memory, and has none of the rest; or NULL. */
    const char *lack;

    /* A context that the program has made, and so one that costs nothing to use. */
    bool (*find_context)(wf_location_t *location);
    bool (*find_pci)(int gpu, char address[WF_GPU_PCI_SIZE]);
    ucs_status_t (*allocate)(const wf_location_t *where, size_t length, void **address);
    void (*release)(const wf_location_t *location, void *address);

    ucs_status_t (*open)(const wf_location_t *where, size_t pinned_size, char **pinned,
                         wf_gpu_session_t **session);
    /* False once the program has destroyed the context. Only close() is left to call then. */
    bool (*is_alive)(const wf_gpu_session_t *session);
    void (*close)(wf_gpu_session_t *session);

    ucs_status_t (*copy)(wf_gpu_session_t *session, wf_gpu_stream_t stream, void *to,
                         const void *from, size_t length);
    /* After a failure of these two, no copy is under way. A NULL event is made. */
    ucs_status_t (*mark)(wf_gpu_session_t *session, wf_gpu_stream_t stream, void **event);
    ucs_status_t (*test)(wf_gpu_session_t *session, void *event, bool wait);
    void (*drop_event)(wf_gpu_session_t *session, void *event);

    /* The rest have a slower way beside them, so their failures are diagnostics. */
    bool (*share)(wf_gpu_session_t *session, const wf_location_t *location,
                  uint8_t handle[WF_GPU_HANDLE_SIZE]);
    char *(*map)(wf_gpu_session_t *session, const uint8_t handle[WF_GPU_HANDLE_SIZE]);
    /* Whether the default stream has no work, for which unmap() would wait. */
    bool (*is_idle)(wf_gpu_session_t *session);
    void (*unmap)(wf_gpu_session_t *session, char *address);

    /* Changes whenever other memory comes to stand in the range. 0 if no HCA can reach it. */
    uint64_t (*identify)(const void *address, size_t length);
    /* A dma-buf of the pages that the range touches, or -1. */
    int (*export_pages)(const void *address, size_t length);
} wf_gpu_ops_t;

extern const wf_gpu_ops_t wf_cuda_ops;

/* The machine's driver, or NULL. */
const wf_gpu_ops_t *wf_gpu_bind(void);

/* That, for code that has met GPU memory. */
extern const wf_gpu_ops_t *wf_gpu;

/* Needs a driver. False for host memory; true also if a failed driver cannot tell. */
bool wf_gpu_may_hold(const void *address, wf_location_t *location);

/* Needs a driver. `hint` is the caller's word, which may be UNKNOWN. Logs its failure. */
ucs_status_t wf_gpu_locate(const void *address, size_t length, ucs_memory_type_t hint,
                           wf_location_t *location);

static inline bool wf_location_is_gpu(const wf_location_t *location)
{
    return location->type != UCS_MEMORY_TYPE_HOST;
}

#endif
