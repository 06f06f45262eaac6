/* Remote keys: what a peer needs to reach mapped memory by loads and stores, RDMA or messages. */
#ifndef WF_CORE_KEY_H
#define WF_CORE_KEY_H

#include "core/ep.h"

typedef struct __attribute__((packed)) {
    uint32_t lane; /* the device's place among its context's usable ones */
    uint64_t key;
} wf_device_key_t;

typedef struct ucp_rkey {
    uint64_t address, length;
    uint64_t id;
    unsigned prot;
    unsigned device_count;
    unsigned place;                 /* wf_mapping_place() */
    int atomic_lane;                /* as in the owner's mapping */
    char *local;                    /* the memory in this process, or NULL */
    const _Atomic uint64_t *holder; /* with that: equals `id` until the owner unmaps */
    size_t mapped_size;
    const wf_worker_t *worker;
    wf_device_key_t devices[];
} wf_rkey_t;

/* Maps memory, and registers it with each device that could serve it to peers. */
ucs_status_t wf_memory_map(wf_context_t *context, const ucp_mem_map_params_t *params,
                           wf_mapping_t **mapping);
void wf_memory_unmap(wf_mapping_t *mapping);

/* What devices may do with it, as wf_access_t bits. */
unsigned wf_mapping_access(const wf_mapping_t *mapping);

/* The result is for free(). */
ucs_status_t wf_key_pack(const wf_mapping_t *mapping, void **packed, size_t *length);
ucs_status_t wf_key_unpack(wf_ep_t *ep, const void *packed, wf_rkey_t **rkey);
void wf_key_destroy(wf_rkey_t *rkey);

/* The most bytes that a context's keys pack into. */
size_t wf_key_longest(const wf_context_t *context);

/* Unpacking with no endpoint. The memory is mapped here if `maps`, or found if it is our own. */
ucs_status_t wf_key_read(const void *packed, bool maps, wf_rkey_t **rkey);
void wf_key_find_own(wf_rkey_t *rkey, wf_mappings_t *mappings);

/* The key for the device at the far end of the endpoint's link, if there is one. */
bool wf_key_for_link(const wf_rkey_t *rkey, const wf_ep_t *ep, uint64_t *key);

#endif
