/* A worker's dealings with GPUs: which it may use, where each is, and whose buffers are there. */
#ifndef WF_CORE_GPUS_H
#define WF_CORE_GPUS_H

#include "core/worker.h"
#include "memory/staged.h"

/* One GPU, as a worker has met it. */
typedef struct {
    wf_list_t node;
    int gpu;
    unsigned index;      /* by PCI address */
    wf_offer_t offers[]; /* of the worker's lanes, from its memory */
} wf_gpu_view_t;

/* Why the build or UCX_TLS allows no GPU memory, or NULL. `ops` may be NULL. Returns `text`. */
const char *wf_gpus_obstacle(const wf_gpu_ops_t *ops, const wf_settings_t *settings, char *text,
                             size_t size);

/* The setting that excludes the GPU with this index, or NULL. */
const char *wf_gpu_filter(const wf_settings_t *settings, unsigned index);

/* Logs why not, if the context may not use that memory. */
ucs_status_t wf_gpu_admit(const wf_context_t *context, const wf_location_t *location);

/* Whether calls may name this type. Logs why not. */
ucs_status_t wf_gpu_check_type(const wf_context_t *context, ucs_memory_type_t type);

/* NULL if memory is short. */
const wf_gpu_view_t *wf_gpu_view(wf_worker_t *worker, int gpu);

/* Finds out where open data is, and stages it if that is a GPU. Logs its failure. */
ucs_status_t wf_gpu_place(wf_worker_t *worker, wf_data_t *data, ucs_memory_type_t hint,
                          bool for_sending);

/* Refuses a generic datatype on memory that its functions could not touch. */
ucs_status_t wf_gpu_check_generic(const wf_context_t *context, wf_generic_t *generic,
                                  const void *buffer, ucs_memory_type_t hint);

/* Stages open data that lies in a mapping of GPU memory, which may be unmapped at any time. */
ucs_status_t wf_gpu_place_mapped(wf_worker_t *worker, wf_data_t *data, const wf_mapping_t *mapping,
                                 bool for_sending);

/* Whether it is GPU memory that an HCA may be able to reach. */
bool wf_gpu_data_is_direct(const wf_data_t *data);

void wf_gpus_cleanup(wf_worker_t *worker);

#endif
