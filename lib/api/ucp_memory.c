/* Mapped memory and its keys. */
#include "api/call.h"
#include "base/log.h"
#include "core/key.h"

#include <stdlib.h>
#include <strings.h>
#include <sys/mman.h>
#include <ucs/sys/string.h>
#include <unistd.h>

static ucs_status_t cannot_export(void)
{
    wf_error("exported memory handles need an HCA's cross-domain keys, which Weft does not use: "
             "pack a remote key instead");
    return UCS_ERR_UNSUPPORTED;
}

ucs_status_t ucp_mem_map(ucp_context_h context, const ucp_mem_map_params_t *params,
                         ucp_mem_h *memh_p)
{
    WF_REQUIRE(context, WF_AS_STATUS);
    WF_REQUIRE(params, WF_AS_STATUS);
    WF_REQUIRE(memh_p, WF_AS_STATUS);
    if (params->field_mask & UCP_MEM_MAP_PARAM_FIELD_EXPORTED_MEMH_BUFFER)
        return cannot_export();
    WF_PROFILE_SCOPE(__func__);
    return wf_memory_map(context, params, memh_p);
}

static ucs_status_t check_mapped(const wf_mapping_t *memh, const char *function)
{
    if (!memh)
        return wf_call_null(function, "memh");
    if (memh->id)
        return UCS_OK;
    wf_error("%s: the memory handle has been unmapped", function);
    return UCS_ERR_INVALID_PARAM;
}

ucs_status_t ucp_mem_unmap(ucp_context_h context, ucp_mem_h memh)
{
    WF_REQUIRE(context, WF_AS_STATUS);
    WF_PROFILE_SCOPE(__func__);
    ucs_status_t status = check_mapped(memh, __func__);
    if (status == UCS_OK)
        wf_memory_unmap(memh);
    return status;
}

ucs_status_t ucp_mem_query(ucp_mem_h memh, ucp_mem_attr_t *attr)
{
    WF_REQUIRE(memh, WF_AS_STATUS);
    WF_REQUIRE(attr, WF_AS_STATUS);
    if (attr->field_mask & UCP_MEM_ATTR_FIELD_ADDRESS)
        attr->address = memh->address;
    if (attr->field_mask & UCP_MEM_ATTR_FIELD_LENGTH)
        attr->length = memh->length;
    if (attr->field_mask & UCP_MEM_ATTR_FIELD_MEM_TYPE)
        attr->mem_type = memh->location.type;
    return UCS_OK;
}

ucs_status_t ucp_mem_advise(ucp_context_h context, ucp_mem_h memh, ucp_mem_advise_params_t *params)
{
    const uint64_t needed = UCP_MEM_ADVISE_PARAM_FIELD_ADDRESS | UCP_MEM_ADVISE_PARAM_FIELD_LENGTH |
                            UCP_MEM_ADVISE_PARAM_FIELD_ADVICE;
    WF_REQUIRE(context, WF_AS_STATUS);
    WF_REQUIRE(memh, WF_AS_STATUS);
    WF_REQUIRE(params, WF_AS_STATUS);
    if ((params->field_mask & needed) != needed ||
        !wf_range_holds((uintptr_t)memh->address, memh->length, (uintptr_t)params->address,
                        params->length)) {
        wf_error("ucp_mem_advise: give the advice, and an address and length inside the region");
        return UCS_ERR_INVALID_PARAM;
    }
    size_t lead = (uintptr_t)params->address % (uintptr_t)getpagesize();
    if (params->advice == UCP_MADV_WILLNEED && params->length && !wf_mapping_place(memh))
        madvise((char *)params->address - lead, params->length + lead, MADV_WILLNEED);
    return UCS_OK;
}

static void print_mapping(const wf_mapping_t *mapping, FILE *stream)
{
    fprintf(stream,
            "#\n# UCP memory allocation\n#\n#  allocated %zu bytes of host memory at %p, %s",
            mapping->length, (void *)mapping->address,
            mapping->fd >= 0 ? "which peers on this host can map" : "private to this process");
    for (unsigned lane = 0; mapping->regions && lane < mapping->context->usable_count; lane++) {
        if (mapping->regions[lane])
            fprintf(stream, ", registered on %s", mapping->context->usable[lane]->name);
    }
    fputs("\n#\n", stream);
}

void ucp_mem_print_info(const char *mem_spec, ucp_context_h context, FILE *stream)
{
    ucp_mem_map_params_t params = {.field_mask = UCP_MEM_MAP_PARAM_FIELD_LENGTH |
                                                 UCP_MEM_MAP_PARAM_FIELD_FLAGS,
                                   .flags = UCP_MEM_MAP_ALLOCATE};
    char size[32];
    size_t size_length = strcspn(mem_spec, ",");
    snprintf(size, sizeof size, "%.*s", (int)size_length, mem_spec);
    wf_mapping_t *mapping;
    if (ucs_str_to_memunits(size, &params.length) != UCS_OK ||
        (mem_spec[size_length] && strcasecmp(mem_spec + size_length, ",host") != 0)) {
        fprintf(stream, "<'%s' is not SIZE or SIZE,host>\n", mem_spec);
    } else if (wf_memory_map(context, &params, &mapping) != UCS_OK) {
        fprintf(stream, "<cannot allocate %s>\n", size);
    } else {
        print_mapping(mapping, stream);
        wf_memory_unmap(mapping);
    }
}

ucs_status_t ucp_memh_pack(ucp_mem_h memh, const ucp_memh_pack_params_t *params, void **buffer_p,
                           size_t *buffer_size_p)
{
    WF_REQUIRE(params, WF_AS_STATUS);
    WF_REQUIRE(buffer_p, WF_AS_STATUS);
    WF_REQUIRE(buffer_size_p, WF_AS_STATUS);
    if ((params->field_mask & UCP_MEMH_PACK_PARAM_FIELD_FLAGS) &&
        (params->flags & UCP_MEMH_PACK_FLAG_EXPORT))
        return cannot_export();
    ucs_status_t status = check_mapped(memh, __func__);
    return status == UCS_OK ? wf_key_pack(memh, buffer_p, buffer_size_p) : status;
}

void ucp_memh_buffer_release(void *buffer, const ucp_memh_buffer_release_params_t *params)
{
    (void)params;
    free(buffer);
}

ucs_status_t ucp_rkey_pack(ucp_context_h context, ucp_mem_h memh, void **rkey_buffer_p,
                           size_t *size_p)
{
    WF_REQUIRE(context, WF_AS_STATUS);
    return ucp_memh_pack(memh, &(ucp_memh_pack_params_t){0}, rkey_buffer_p, size_p);
}

void ucp_rkey_buffer_release(void *rkey_buffer)
{
    free(rkey_buffer);
}

ucs_status_t ucp_ep_rkey_unpack(ucp_ep_h ep, const void *rkey_buffer, ucp_rkey_h *rkey_p)
{
    WF_REQUIRE(ep, WF_AS_STATUS);
    WF_REQUIRE(rkey_buffer, WF_AS_STATUS);
    WF_REQUIRE(rkey_p, WF_AS_STATUS);
    WF_WORKER_GUARD(ep->worker);
    return wf_key_unpack(ep, rkey_buffer, rkey_p);
}

void ucp_rkey_destroy(ucp_rkey_h rkey)
{
    if (rkey)
        wf_key_destroy(rkey);
}

ucs_status_t ucp_rkey_ptr(ucp_rkey_h rkey, uint64_t raddr, void **addr_p)
{
    WF_REQUIRE(rkey, WF_AS_STATUS);
    WF_REQUIRE(addr_p, WF_AS_STATUS);
    if (!rkey->local || !wf_range_holds(rkey->address, rkey->length, raddr, 1))
        return UCS_ERR_INVALID_ADDR;
    *addr_p = rkey->local + (raddr - rkey->address);
    return UCS_OK;
}

ucs_status_t ucp_rkey_compare(ucp_worker_h worker, ucp_rkey_h rkey1, ucp_rkey_h rkey2,
                              const ucp_rkey_compare_params_t *params, int *result)
{
    WF_REQUIRE(rkey1, WF_AS_STATUS);
    WF_REQUIRE(rkey2, WF_AS_STATUS);
    WF_REQUIRE(params, WF_AS_STATUS);
    WF_REQUIRE(result, WF_AS_STATUS);
    if (params->field_mask || rkey1->worker != worker || rkey2->worker != worker) {
        wf_error("ucp_rkey_compare: give no fields, and two keys that this worker unpacked");
        return UCS_ERR_INVALID_PARAM;
    }
    *result = (rkey1->id > rkey2->id) - (rkey1->id < rkey2->id);
    return UCS_OK;
}
