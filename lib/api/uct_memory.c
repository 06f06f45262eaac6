/* Memory handles, which are UCP's, and their keys. */
#include "api/uct_objects.h"
#include "core/key.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define HUGE_PAGE (2 * WF_MIB)

const char *uct_alloc_method_names[] = {
    [UCT_ALLOC_METHOD_THP] = "thp",   [UCT_ALLOC_METHOD_MD] = "md",
    [UCT_ALLOC_METHOD_HEAP] = "heap", [UCT_ALLOC_METHOD_MMAP] = "mmap",
    [UCT_ALLOC_METHOD_HUGE] = "huge", [UCT_ALLOC_METHOD_LAST] = NULL};

static ucs_status_t map(uct_md_h md, void *address, size_t length, unsigned access, unsigned flags,
                        ucp_mem_h *memh)
{
    ucp_mem_map_params_t params = {
        .field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH |
                      UCP_MEM_MAP_PARAM_FIELD_FLAGS | UCP_MEM_MAP_PARAM_FIELD_PROT,
        .address = address,
        .length = length,
        .flags = flags,
        .prot = UCP_MEM_MAP_PROT_LOCAL_READ};
    if (access & UCT_MD_MEM_ACCESS_LOCAL_WRITE)
        params.prot |= UCP_MEM_MAP_PROT_LOCAL_WRITE;
    if (access & UCT_MD_MEM_ACCESS_REMOTE_GET)
        params.prot |= UCP_MEM_MAP_PROT_REMOTE_READ;
    if (access & (UCT_MD_MEM_ACCESS_REMOTE_PUT | UCT_MD_MEM_ACCESS_REMOTE_ATOMIC))
        params.prot |= UCP_MEM_MAP_PROT_REMOTE_WRITE;
    return wf_memory_map(md->context, &params, memh);
}

ucs_status_t uct_md_mem_reg(uct_md_h md, void *address, size_t length, unsigned flags,
                            uct_mem_h *memh_p)
{
    WF_REQUIRE(md, WF_AS_STATUS);
    WF_REQUIRE(address, WF_AS_STATUS);
    WF_REQUIRE(memh_p, WF_AS_STATUS);
    if (!md->component->registers) {
        wf_error("uct_md_mem_reg: %s takes only its own memory; use uct_iface_mem_alloc, or cma",
                 md->component->name);
        return UCS_ERR_UNSUPPORTED;
    }
    return map(md, address, length, flags, 0, (ucp_mem_h *)memh_p);
}

ucs_status_t uct_md_mem_dereg(uct_md_h md, uct_mem_h memh)
{
    WF_REQUIRE(md, WF_AS_STATUS);
    return ucp_mem_unmap(md->context, memh);
}

ucs_status_t uct_md_mem_advise(uct_md_h md, uct_mem_h memh, void *address, size_t length,
                               uct_mem_advice_t advice)
{
    WF_REQUIRE(md, WF_AS_STATUS);
    ucp_mem_advise_params_t params = {
        UCP_MEM_ADVISE_PARAM_FIELD_ADDRESS | UCP_MEM_ADVISE_PARAM_FIELD_LENGTH |
            UCP_MEM_ADVISE_PARAM_FIELD_ADVICE,
        address, length, advice == UCT_MADV_WILLNEED ? UCP_MADV_WILLNEED : UCP_MADV_NORMAL};
    return ucp_mem_advise(md->context, memh, &params);
}

/* ---- allocating ---- */

/* `mem` has the length, and the address that is wished for. */
static ucs_status_t allocate_in(uct_md_h md, unsigned flags, uct_allocated_memory_t *mem)
{
    unsigned access = flags & UCT_MD_MEM_ACCESS_ALL ?: UCT_MD_MEM_ACCESS_ALL;
    ucp_mem_h memh;
    ucs_status_t status =
        map(md, mem->address, mem->length, access | UCT_MD_MEM_ACCESS_LOCAL_WRITE,
            UCP_MEM_MAP_ALLOCATE | (flags & UCT_MD_MEM_FLAG_FIXED ? UCP_MEM_MAP_FIXED : 0), &memh);
    if (status == UCS_OK) {
        mem->address = memh->address;
        mem->md = md;
        mem->memh = memh;
    }
    return status;
}

static bool allocate_by(const uct_mem_alloc_params_t *params, unsigned flags,
                        uct_allocated_memory_t *mem)
{
    bool is_fixed = flags & UCT_MD_MEM_FLAG_FIXED, is_huge = mem->method == UCT_ALLOC_METHOD_HUGE;
    switch (mem->method) {
    case UCT_ALLOC_METHOD_MD:
        for (unsigned i = 0;
             (params->field_mask & UCT_MEM_ALLOC_PARAM_FIELD_MDS) && i < params->mds.count; i++) {
            if (allocate_in(params->mds.mds[i], flags, mem) == UCS_OK)
                return true;
        }
        return false;
    case UCT_ALLOC_METHOD_HEAP:
        return !is_fixed && !posix_memalign(&mem->address, WF_CACHE_LINE, mem->length);
    case UCT_ALLOC_METHOD_THP:
        mem->length = wf_align_up(mem->length, HUGE_PAGE);
        if (is_fixed || posix_memalign(&mem->address, HUGE_PAGE, mem->length))
            return false;
        madvise(mem->address, mem->length, MADV_HUGEPAGE);
        return true;
    case UCT_ALLOC_METHOD_MMAP:
    case UCT_ALLOC_METHOD_HUGE:
        mem->length = wf_align_up(mem->length, is_huge ? HUGE_PAGE : (size_t)getpagesize());
        mem->address = mmap(mem->address, mem->length, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | (is_huge ? MAP_HUGETLB : 0) |
                                (is_fixed ? MAP_FIXED : 0),
                            -1, 0);
        return mem->address != MAP_FAILED;
    default:
        return false;
    }
}

ucs_status_t uct_mem_alloc(size_t length, const uct_alloc_method_t *methods, unsigned method_count,
                           const uct_mem_alloc_params_t *params, uct_allocated_memory_t *mem)
{
    WF_REQUIRE(methods, WF_AS_STATUS);
    WF_REQUIRE(params, WF_AS_STATUS);
    WF_REQUIRE(mem, WF_AS_STATUS);
    uint64_t given = params->field_mask;
    unsigned flags = given & UCT_MEM_ALLOC_PARAM_FIELD_FLAGS ? params->flags : 0;
    void *address = given & UCT_MEM_ALLOC_PARAM_FIELD_ADDRESS ? params->address : NULL;
    if (!length || length > PTRDIFF_MAX || ((flags & UCT_MD_MEM_FLAG_FIXED) && !address)) {
        wf_error("cannot allocate %zu bytes: give a length, and with UCT_MD_MEM_FLAG_FIXED an "
                 "address",
                 length);
        return UCS_ERR_INVALID_PARAM;
    }
    if ((given & UCT_MEM_ALLOC_PARAM_FIELD_MEM_TYPE) && params->mem_type != UCS_MEMORY_TYPE_HOST) {
        wf_error("uct_mem_alloc: UCT has only host memory in Weft; use ucp_mem_map for a GPU's");
        return UCS_ERR_UNSUPPORTED;
    }
    for (unsigned i = 0; i < method_count; i++) {
        *mem = (uct_allocated_memory_t){.address = address,
                                        .length = length,
                                        .method = methods[i],
                                        .mem_type = UCS_MEMORY_TYPE_HOST,
                                        .sys_device = UCS_SYS_DEVICE_ID_UNKNOWN};
        if (allocate_by(params, flags, mem))
            return UCS_OK;
    }
    wf_diag("uct_mem_alloc: none of the %u methods gave %zu bytes", method_count, length);
    return UCS_ERR_NO_MEMORY;
}

ucs_status_t uct_mem_free(const uct_allocated_memory_t *mem)
{
    WF_REQUIRE(mem, WF_AS_STATUS);
    if (mem->method == UCT_ALLOC_METHOD_MD)
        return uct_md_mem_dereg(mem->md, mem->memh);
    if (mem->method == UCT_ALLOC_METHOD_HEAP || mem->method == UCT_ALLOC_METHOD_THP)
        free(mem->address);
    else if (munmap(mem->address, mem->length) != 0)
        return UCS_ERR_INVALID_PARAM;
    return UCS_OK;
}

ucs_status_t uct_iface_mem_alloc(uct_iface_h iface, size_t length, unsigned flags, const char *name,
                                 uct_allocated_memory_t *mem)
{
    (void)name;
    WF_REQUIRE(iface, WF_AS_STATUS);
    uct_mem_alloc_params_t params = {.field_mask = UCT_MEM_ALLOC_PARAM_FIELD_FLAGS |
                                                   UCT_MEM_ALLOC_PARAM_FIELD_MDS,
                                     .flags = flags,
                                     .mds = {&wf_uct_iface(iface)->md, 1}};
    return uct_mem_alloc(length, &(uct_alloc_method_t){UCT_ALLOC_METHOD_MD}, 1, &params, mem);
}

void uct_iface_mem_free(const uct_allocated_memory_t *mem)
{
    uct_mem_free(mem);
}

/* ---- keys ---- */

ucs_status_t uct_md_mkey_pack(uct_md_h md, uct_mem_h memh, void *packed)
{
    WF_REQUIRE(md, WF_AS_STATUS);
    WF_REQUIRE(memh, WF_AS_STATUS);
    WF_REQUIRE(packed, WF_AS_STATUS);
    if (((ucp_mem_h)memh)->context != md->context) {
        wf_error("uct_md_mkey_pack: the handle is another memory domain's");
        return UCS_ERR_INVALID_PARAM;
    }
    void *key;
    size_t length;
    ucs_status_t status = ucp_rkey_pack(md->context, memh, &key, &length);
    if (status == UCS_OK) {
        memset(mempcpy(packed, key, length), 0, wf_key_longest(md->context) - length);
        ucp_rkey_buffer_release(key);
    }
    return status;
}

/* UCX's ucx_perftest imports this, though no header that UCX installs declares it. */
ucs_status_t uct_md_mkey_pack_v2(uct_md_h md, uct_mem_h memh, void *address, size_t length,
                                 const void *params, void *packed);
ucs_status_t uct_md_mkey_pack_v2(uct_md_h md, uct_mem_h memh, void *address, size_t length,
                                 const void *params, void *packed)
{
    (void)address, (void)length, (void)params;
    return uct_md_mkey_pack(md, memh, packed);
}

static wf_uct_key_t lay_out(wf_rkey_t *rkey)
{
    static const unsigned prots[] = {
        [WF_UCT_GET] = UCP_MEM_MAP_PROT_REMOTE_READ, [WF_UCT_PUT] = UCP_MEM_MAP_PROT_REMOTE_WRITE};
    wf_uct_key_t key = {.address = rkey->address,
                        .local = rkey->local,
                        .holder = rkey->holder,
                        .id = rkey->id,
                        .core = rkey};
    for (size_t way = 0; way < WF_COUNT(prots) && rkey->local; way++) {
        key.mapped[way] = rkey->prot & prots[way] ? rkey->length : 0;
        key.word_starts[way] = wf_max(key.mapped[way], 7) - 7;
    }
    return key;
}

ucs_status_t uct_rkey_unpack(uct_component_h component, const void *packed,
                             uct_rkey_bundle_t *bundle)
{
    WF_REQUIRE(component, WF_AS_STATUS);
    WF_REQUIRE(packed, WF_AS_STATUS);
    WF_REQUIRE(bundle, WF_AS_STATUS);
    wf_rkey_t *rkey;
    ucs_status_t status = wf_key_read(packed, component->transports == WF_TL_SHM, &rkey);
    if (status != UCS_OK)
        return status;
    if (component->transports == WF_TL_SELF)
        wf_uct_find_own_memory(component, rkey);
    wf_uct_key_t *key = malloc(sizeof *key);
    if (!key) {
        wf_key_destroy(rkey);
        return UCS_ERR_NO_MEMORY;
    }
    *key = lay_out(rkey);
    *bundle = (uct_rkey_bundle_t){(uct_rkey_t)key, rkey, component};
    return UCS_OK;
}

ucs_status_t uct_rkey_ptr(uct_component_h component, uct_rkey_bundle_t *bundle,
                          uint64_t remote_addr, void **address_p)
{
    (void)component;
    WF_REQUIRE(bundle, WF_AS_STATUS);
    return ucp_rkey_ptr(bundle->handle, remote_addr, address_p);
}

ucs_status_t uct_rkey_release(uct_component_h component, const uct_rkey_bundle_t *bundle)
{
    (void)component;
    WF_REQUIRE(bundle, WF_AS_STATUS);
    if (bundle->rkey != UCT_INVALID_RKEY) {
        ucp_rkey_destroy(bundle->handle);
        free(wf_pointer(bundle->rkey));
    }
    return UCS_OK;
}
