/* Other processes' GPU allocations, mapped into one of our contexts: a bounded cache. */
#ifndef WF_MEMORY_IMPORTS_H
#define WF_MEMORY_IMPORTS_H

#include "base/clock.h"
#include "base/list.h"
#include "memory/gpu.h"

/* A payload in a GPU's memory, as its process describes it to another. It is the peer's input. */
typedef struct {
    uint64_t process;         /* random */
    uint64_t id, start, size; /* of the allocation */
    uint64_t address;
    uint64_t has_handle;
    uint8_t handle[WF_GPU_HANDLE_SIZE];
} wf_shared_t;

typedef struct {
    wf_list_t node;
    wf_shared_t source;
    char *local; /* NULL if it cannot be mapped, which is slow to find out again */
    unsigned users;
    wf_time_t used_at;
} wf_import_t;

typedef struct {
    wf_gpu_session_t *session;
    wf_list_t list; /* the least recently used first */
    unsigned count;
} wf_imports_t;

void wf_imports_init(wf_imports_t *imports, wf_gpu_session_t *session);
void wf_imports_cleanup(wf_imports_t *imports);

/* Unmaps what has long been unused. */
void wf_imports_tick(wf_imports_t *imports, wf_time_t now);

/* The allocation in this process, with one more user. NULL if it cannot be mapped now. */
wf_import_t *wf_imports_use(wf_imports_t *imports, const wf_shared_t *shared);

#endif
