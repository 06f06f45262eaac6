#include "memory/mapping.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/segment.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* Each holds a descriptor, and the program needs its own. Further memory is reached by messages. */
enum {
    MAX_SEGMENTS = 256
};

static const unsigned ALL_PROT = UCP_MEM_MAP_PROT_LOCAL_READ | UCP_MEM_MAP_PROT_LOCAL_WRITE |
                                 UCP_MEM_MAP_PROT_REMOTE_READ | UCP_MEM_MAP_PROT_REMOTE_WRITE;

size_t wf_segment_id_offset(size_t length)
{
    return wf_align_up(length, (size_t)getpagesize());
}

static wf_mapping_t *take_slot(wf_mappings_t *mappings)
{
    wf_mapping_t *mapping = mappings->free;
    uint32_t index = mappings->used;
    if (mapping) {
        mappings->free = mapping->next_free;
        return mapping;
    }
    if (index == WF_MAX_MAPPINGS) {
        wf_error("a context maps at most %d regions at once: map fewer, larger ones",
                 WF_MAX_MAPPINGS);
        return NULL;
    }
    if (!wf_mapping_slot(mappings, index))
        mappings->chunks[index / WF_MAPPING_CHUNK] = calloc(WF_MAPPING_CHUNK, sizeof *mapping);
    if ((mapping = wf_mapping_slot(mappings, index)))
        mapping->index = mappings->used++;
    return mapping;
}

static void close_segment(wf_mappings_t *mappings, wf_mapping_t *mapping)
{
    if (mapping->fd < 0)
        return;
    /* Peers may keep it mapped. This frees its pages all the same, and clears the id that they
     * check. */
    fallocate(mapping->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0,
              (off_t)wf_segment_id_offset(mapping->length) + getpagesize());
    close(mapping->fd);
    mapping->fd = -1;
    mappings->segments--;
}

static void open_segment(wf_mappings_t *mappings, wf_mapping_t *mapping, uint64_t id)
{
    size_t offset = wf_segment_id_offset(mapping->length);
    mapping->fd = wf_segment_create("weft-memory", offset + (size_t)getpagesize());
    mappings->segments += mapping->fd >= 0;
    if (mapping->fd >= 0 && pwrite(mapping->fd, &id, sizeof id, (off_t)offset) != sizeof id)
        close_segment(mappings, mapping);
}

static ucs_status_t allocate(wf_mappings_t *mappings, wf_mapping_t *mapping, uint64_t id,
                             bool shareable, bool fixed)
{
    /* Private memory first: that is what the kernel refuses if the size is beyond reason. */
    int both = PROT_READ | PROT_WRITE;
    void *memory = mmap(mapping->address, mapping->length, both,
                        MAP_PRIVATE | MAP_ANONYMOUS | (fixed ? MAP_FIXED : 0), -1, 0);
    if (memory != MAP_FAILED) {
        mapping->address = memory;
        mapping->allocated = true;
        if (shareable && mappings->segments < MAX_SEGMENTS)
            open_segment(mappings, mapping, id);
    }
    if (mapping->fd >= 0)
        memory = mmap(memory, mapping->length, both, MAP_SHARED | MAP_FIXED, mapping->fd, 0);
    if (memory != MAP_FAILED)
        return UCS_OK;
    wf_error("cannot allocate %zu bytes: %m", mapping->length);
    return UCS_ERR_NO_MEMORY;
}

static const char *find_mistake(const ucp_mem_map_params_t *params, const char *address,
                                unsigned flags)
{
    if (!(params->field_mask & UCP_MEM_MAP_PARAM_FIELD_LENGTH))
        return "give a length";
    if ((flags & UCP_MEM_MAP_FIXED) && (!(flags & UCP_MEM_MAP_ALLOCATE) || !address ||
                                        (uintptr_t)address % (uintptr_t)getpagesize()))
        return "UCP_MEM_MAP_FIXED needs UCP_MEM_MAP_ALLOCATE and a page-aligned address";
    if (!(flags & UCP_MEM_MAP_ALLOCATE) && !address && params->length)
        return "give an address, or UCP_MEM_MAP_ALLOCATE";
    if ((uintptr_t)address + params->length < params->length)
        return "the region runs past the end of the address space";
    return NULL;
}

ucs_status_t wf_mapping_create(wf_mappings_t *mappings, const ucp_mem_map_params_t *params,
                               bool shareable, wf_mapping_t **result)
{
    uint64_t given = params->field_mask;
    char *address = given & UCP_MEM_MAP_PARAM_FIELD_ADDRESS ? params->address : NULL;
    unsigned flags = given & UCP_MEM_MAP_PARAM_FIELD_FLAGS ? params->flags : 0;
    const char *mistake = find_mistake(params, address, flags);
    if (mistake) {
        wf_error("ucp_mem_map: %s", mistake);
        return UCS_ERR_INVALID_PARAM;
    }
    uint64_t secret;
    if (!wf_secret(&secret))
        return UCS_ERR_IO_ERROR;
    pthread_mutex_lock(&mappings->lock);
    wf_mapping_t *mapping = take_slot(mappings);
    pthread_mutex_unlock(&mappings->lock);
    if (!mapping)
        return UCS_ERR_NO_MEMORY;

    uint64_t id = (secret | WF_MAX_MAPPINGS) / WF_MAX_MAPPINGS * WF_MAX_MAPPINGS + mapping->index;
    mapping->address = address;
    mapping->length = params->length;
    mapping->prot = given & UCP_MEM_MAP_PARAM_FIELD_PROT ? params->prot : ALL_PROT;
    mapping->cpu_prot = mapping->prot;
    mapping->location = (wf_location_t){.type = UCS_MEMORY_TYPE_HOST};
    mapping->fd = -1;
    mapping->atomic_lane = -1;
    mapping->allocated = false;
    mapping->regions = NULL;
    if ((flags & UCP_MEM_MAP_ALLOCATE) && mapping->length) {
        ucs_status_t status = allocate(mappings, mapping, id, shareable, flags & UCP_MEM_MAP_FIXED);
        if (status != UCS_OK) {
            wf_mapping_destroy(mappings, mapping);
            return status;
        }
    }
    atomic_store_explicit(&mapping->id, id, memory_order_release);
    *result = mapping;
    return UCS_OK;
}

void wf_mapping_destroy(wf_mappings_t *mappings, wf_mapping_t *mapping)
{
    mapping->id = 0;
    if (mapping->allocated && wf_location_is_gpu(&mapping->location))
        wf_gpu->release(&mapping->location, mapping->address);
    else if (mapping->allocated)
        munmap(mapping->address, mapping->length);
    close_segment(mappings, mapping);
    pthread_mutex_lock(&mappings->lock);
    mapping->next_free = mappings->free;
    mappings->free = mapping;
    pthread_mutex_unlock(&mappings->lock);
}

void wf_mappings_cleanup(wf_mappings_t *mappings, void (*destroy)(wf_mapping_t *))
{
    for (uint32_t index = 0; index < mappings->used; index++) {
        wf_mapping_t *mapping = wf_mapping_slot(mappings, index);
        if (mapping->id)
            destroy(mapping);
    }
    for (size_t i = 0; i < WF_MAPPING_CHUNKS && mappings->chunks[i]; i++)
        free(mappings->chunks[i]);
}
