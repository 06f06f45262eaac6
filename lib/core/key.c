#include "core/key.h"

#include "base/checksum.h"
#include "base/log.h"
#include "base/segment.h"
#include "core/gpus.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    MAGIC = 0x016b6677,
    MAX_DEVICE_KEYS = 16
};

typedef struct __attribute__((packed)) {
    uint32_t magic;
    uint8_t device_count;
    uint8_t count_check; /* so that a damaged count is never followed */
    uint64_t checksum;   /* of all that follows it */
    uint64_t id, address, length;
    uint16_t prot, place;
    int16_t atomic_lane;
    int32_t pid, fd; /* where a process on the same host finds the segment */
    wf_device_key_t devices[];
} packed_key_t;

static bool offers_shm(const wf_context_t *context)
{
    return context->settings.transports & WF_TL_SHM;
}

unsigned wf_mapping_access(const wf_mapping_t *mapping)
{
    unsigned access = mapping->prot & UCP_MEM_MAP_PROT_REMOTE_READ ? WF_ACCESS_REMOTE_READ : 0;
    if (mapping->prot & (UCP_MEM_MAP_PROT_LOCAL_WRITE | UCP_MEM_MAP_PROT_REMOTE_WRITE))
        access |= WF_ACCESS_LOCAL_WRITE;
    if (wf_location_is_gpu(&mapping->location))
        access |= WF_ACCESS_GPU;
    return access | (mapping->prot & UCP_MEM_MAP_PROT_REMOTE_WRITE ? WF_ACCESS_REMOTE_WRITE : 0);
}

/* A device that refuses leaves its peers to use messages, and its atomics to the next or the CPU.
 */
static void register_everywhere(wf_mapping_t *mapping)
{
    const wf_context_t *context = mapping->context;
    bool is_gpu = wf_location_is_gpu(&mapping->location);
    if (is_gpu && !wf_gpu->identify(mapping->address, mapping->length))
        return;
    bool wants_atomics = !is_gpu && context->settings.device_atomics &&
                         (mapping->prot & UCP_MEM_MAP_PROT_REMOTE_WRITE);
    for (unsigned lane = 0; lane < context->usable_count && mapping->length; lane++) {
        wf_device_t *device = context->usable[lane];
        if (!device->caps.needs_region)
            continue;
        if (!mapping->regions)
            mapping->regions = (wf_region_t **)calloc(context->usable_count, sizeof(void *));
        if (!mapping->regions)
            return;
        bool takes_atomics = wants_atomics && mapping->atomic_lane < 0 && device->caps.has_atomics;
        unsigned access =
            wf_mapping_access(mapping) | (takes_atomics ? WF_ACCESS_REMOTE_ATOMIC : 0);
        if (wf_cache_open_region(device->cache, mapping->address, mapping->length, access,
                                 &mapping->regions[lane]) != UCS_OK)
            mapping->regions[lane] = NULL;
        else if (takes_atomics)
            mapping->atomic_lane = (int)lane;
    }
}

static ucs_status_t allocate_on_gpu(const wf_context_t *context, ucp_mem_map_params_t *params,
                                    wf_location_t *location)
{
    if (params->flags & UCP_MEM_MAP_FIXED) {
        wf_error("ucp_mem_map: GPU memory cannot be allocated with UCP_MEM_MAP_FIXED");
        return UCS_ERR_INVALID_PARAM;
    }
    if (!wf_gpu->find_context(location)) {
        wf_error(
            "ucp_mem_map: to allocate %s memory, first choose a GPU by making a context current",
            wf_gpu->name);
        return UCS_ERR_NO_DEVICE;
    }
    location->type = params->memory_type;
    ucs_status_t status = wf_gpu_admit(context, location);
    if (status != UCS_OK ||
        (status = wf_gpu->allocate(location, params->length, &params->address)) != UCS_OK)
        return status;
    params->field_mask |= UCP_MEM_MAP_PARAM_FIELD_ADDRESS;
    params->flags &= ~(unsigned)UCP_MEM_MAP_ALLOCATE;
    return wf_gpu_locate(params->address, params->length, params->memory_type, location);
}

/* Leaves the parameters naming the memory, if it has allocated that. */
static ucs_status_t find_memory(const wf_context_t *context, ucp_mem_map_params_t *params,
                                bool allocates, wf_location_t *location)
{
    ucs_memory_type_t hint = params->memory_type;
    ucs_status_t status = wf_gpu_check_type(context, hint);
    if (status != UCS_OK || !context->gpu || hint == UCS_MEMORY_TYPE_HOST || !params->length)
        return status;
    if (allocates)
        return hint == UCS_MEMORY_TYPE_UNKNOWN ? UCS_OK
                                               : allocate_on_gpu(context, params, location);
    if (params->address)
        status = wf_gpu_locate(params->address, params->length, hint, location);
    return status == UCS_OK && wf_location_is_gpu(location) ? wf_gpu_admit(context, location)
                                                            : status;
}

/* A program built for an older UCX has a shorter structure. */
static ucp_mem_map_params_t given_fields(const ucp_mem_map_params_t *params)
{
    uint64_t given = params->field_mask;
    return (ucp_mem_map_params_t){
        .field_mask = given,
        .address = given & UCP_MEM_MAP_PARAM_FIELD_ADDRESS ? params->address : NULL,
        .length = given & UCP_MEM_MAP_PARAM_FIELD_LENGTH ? params->length : 0,
        .flags = given & UCP_MEM_MAP_PARAM_FIELD_FLAGS ? params->flags : 0,
        .prot = given & UCP_MEM_MAP_PARAM_FIELD_PROT ? params->prot : 0,
        .memory_type = given & UCP_MEM_MAP_PARAM_FIELD_MEMORY_TYPE ? params->memory_type
                                                                   : UCS_MEMORY_TYPE_UNKNOWN};
}

ucs_status_t wf_memory_map(wf_context_t *context, const ucp_mem_map_params_t *given,
                           wf_mapping_t **result)
{
    ucp_mem_map_params_t params = given_fields(given);
    wf_location_t location = {.type = UCS_MEMORY_TYPE_HOST};
    bool allocates = params.flags & UCP_MEM_MAP_ALLOCATE;
    ucs_status_t status = find_memory(context, &params, allocates, &location);
    if (status != UCS_OK)
        return status;
    bool is_gpu = wf_location_is_gpu(&location);
    status = wf_mapping_create(&context->mappings, &params, offers_shm(context), result);
    if (status != UCS_OK) {
        if (is_gpu && allocates)
            wf_gpu->release(&location, params.address);
        return status;
    }
    wf_mapping_t *mapping = *result;
    mapping->context = context;
    if (is_gpu) {
        mapping->location = location;
        mapping->cpu_prot = 0;
        mapping->allocated = allocates;
    }
    register_everywhere(mapping);
    return UCS_OK;
}

void wf_memory_unmap(wf_mapping_t *mapping)
{
    wf_context_t *context = mapping->context;
    for (unsigned lane = 0; mapping->regions && lane < context->usable_count; lane++) {
        wf_device_t *device = context->usable[lane];
        if (mapping->regions[lane])
            device->transport->region_close(device, mapping->regions[lane]);
    }
    free((void *)mapping->regions);
    wf_mapping_destroy(&context->mappings, mapping);
}

static size_t packed_size(const packed_key_t *packed)
{
    return sizeof *packed + packed->device_count * sizeof(wf_device_key_t);
}

size_t wf_key_longest(const wf_context_t *context)
{
    size_t count = 0;
    for (unsigned lane = 0; lane < context->usable_count; lane++)
        count += context->usable[lane]->caps.needs_region;
    return packed_size(&(packed_key_t){.device_count = (uint8_t)wf_min(count, MAX_DEVICE_KEYS)});
}

static uint64_t checksum(const packed_key_t *packed)
{
    size_t start = offsetof(packed_key_t, id);
    return wf_checksum((const char *)packed + start, packed_size(packed) - start);
}

ucs_status_t wf_key_pack(const wf_mapping_t *mapping, void **result, size_t *length)
{
    packed_key_t *packed = malloc(sizeof *packed + MAX_DEVICE_KEYS * sizeof(wf_device_key_t));
    if (!packed)
        return UCS_ERR_NO_MEMORY;
    *packed = (packed_key_t){.magic = MAGIC,
                             .id = mapping->id,
                             .address = (uintptr_t)mapping->address,
                             .length = mapping->length,
                             .prot = (uint16_t)mapping->prot,
                             .place = (uint16_t)wf_mapping_place(mapping),
                             .atomic_lane = (int16_t)mapping->atomic_lane,
                             .pid = getpid(),
                             .fd = mapping->fd};
    for (unsigned lane = 0; mapping->regions && lane < mapping->context->usable_count; lane++) {
        if (mapping->regions[lane] && packed->device_count < MAX_DEVICE_KEYS)
            packed->devices[packed->device_count++] =
                (wf_device_key_t){lane, mapping->regions[lane]->remote_key};
    }
    packed->count_check = (uint8_t)~packed->device_count;
    packed->checksum = checksum(packed);
    *result = packed;
    *length = packed_size(packed);
    return UCS_OK;
}

/* The id in the segment proves that it is the right one, whichever process the number named. */
static void map_segment(wf_rkey_t *rkey, const packed_key_t *packed)
{
    int fd = wf_segment_open(packed->pid, packed->fd);
    if (fd < 0)
        return;
    size_t offset = wf_segment_id_offset(rkey->length), size = offset + (size_t)getpagesize();
    char *memory = offset >= rkey->length ? wf_segment_map(fd, size) : NULL;
    close(fd);
    if (!memory)
        return;
    rkey->holder = (const _Atomic uint64_t *)(memory + offset);
    if (*rkey->holder != rkey->id) {
        munmap(memory, size);
        return;
    }
    rkey->local = memory;
    rkey->mapped_size = size;
}

void wf_key_find_own(wf_rkey_t *rkey, wf_mappings_t *mappings)
{
    const wf_mapping_t *mapping = wf_mapping_find(mappings, rkey->id);
    rkey->local = mapping && !wf_mapping_place(mapping) ? mapping->address : NULL;
    rkey->holder = mapping ? &mapping->id : NULL;
}

ucs_status_t wf_key_read(const void *bytes, bool maps, wf_rkey_t **result)
{
    const packed_key_t *packed = bytes;
    if (packed->magic != MAGIC || (packed->count_check ^ packed->device_count) != UINT8_MAX ||
        packed->device_count > MAX_DEVICE_KEYS || packed->checksum != checksum(packed)) {
        wf_error(
            "the remote key is cut off, corrupt or not Weft's: pass all of its bytes, unchanged");
        return UCS_ERR_INVALID_PARAM;
    }
    size_t devices_size = packed->device_count * sizeof(wf_device_key_t);
    wf_rkey_t *rkey = malloc(sizeof *rkey + devices_size);
    if (!rkey)
        return UCS_ERR_NO_MEMORY;
    *rkey = (wf_rkey_t){.address = packed->address,
                        .length = packed->length,
                        .id = packed->id,
                        .prot = packed->prot,
                        .place = packed->place,
                        .device_count = packed->device_count,
                        .atomic_lane = packed->atomic_lane};
    memcpy(rkey->devices, packed->devices, devices_size);
    if (maps && packed->fd >= 0)
        map_segment(rkey, packed);
    *result = rkey;
    return UCS_OK;
}

ucs_status_t wf_key_unpack(wf_ep_t *ep, const void *packed, wf_rkey_t **rkey)
{
    wf_tl_t transport = ep->lane ? ep->lane->device->transport->id : 0;
    ucs_status_t status = wf_key_read(packed, transport == WF_TL_SHM, rkey);
    if (status != UCS_OK)
        return status;
    (*rkey)->worker = ep->worker;
    if (transport == WF_TL_SELF)
        wf_key_find_own(*rkey, &ep->worker->context->mappings);
    return UCS_OK;
}

void wf_key_destroy(wf_rkey_t *rkey)
{
    if (rkey->mapped_size)
        munmap(rkey->local, rkey->mapped_size);
    free(rkey);
}

bool wf_key_for_link(const wf_rkey_t *rkey, const wf_ep_t *ep, uint64_t *key)
{
    for (unsigned i = 0; i < rkey->device_count; i++) {
        if (rkey->devices[i].lane == ep->peer_lane) {
            *key = rkey->devices[i].key;
            return true;
        }
    }
    return false;
}
