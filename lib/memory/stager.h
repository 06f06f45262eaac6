/* What one worker has in one of a GPU's contexts: pinned slots, and other processes' allocations.
 */
#ifndef WF_MEMORY_STAGER_H
#define WF_MEMORY_STAGER_H

#include "memory/imports.h"

enum {
    WF_SLOT_SIZE = 256 << 10, /* takes about as long to cross PCIe as a copy takes to start */
    WF_SLOTS_IN = 8,
    WF_SLOTS_OUT = 12,
};

/* A run of one payload's bytes, on its way to or from the GPU. */
typedef struct {
    struct wf_staged *owner; /* NULL if it is free */
    char *bytes;
    size_t start, length; /* in the payload */
    uint64_t used_at;
    void *event;
    bool in_flight;
} wf_slot_t;

typedef struct wf_stager {
    wf_list_t node;
    int gpu;
    void *context;
    wf_gpu_session_t *session;
    unsigned users;
    bool is_dead; /* its context is gone, and its pinned memory too */
    uint64_t clock;
    wf_slot_t in[WF_SLOTS_IN], out[WF_SLOTS_OUT];
    wf_slot_t spare; /* for a copy that is waited for at once */
    wf_imports_t imports;
} wf_stager_t;

/* The one in `stagers` for that memory, made on first use. Logs its failure. */
ucs_status_t wf_stager_for(wf_list_t *stagers, const wf_location_t *location, wf_stager_t **stager);
void wf_stagers_cleanup(wf_list_t *stagers);

/* Asked before each use: the program may destroy the context, and the slots with it, between calls.
 */
bool wf_stager_lives(wf_stager_t *stager);

/* Unmaps what has long been unused. */
void wf_stagers_tick(wf_list_t *stagers, wf_time_t now);
bool wf_stagers_have_imports(const wf_list_t *stagers);

#endif
