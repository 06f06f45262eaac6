/* Memory domains, and their resources. */
#include "api/uct_objects.h"
#include "core/key.h"

#include <stdlib.h>

const char *uct_device_type_names[] = {[UCT_DEVICE_TYPE_NET] = "network",
                                       [UCT_DEVICE_TYPE_SHM] = "intra-node",
                                       [UCT_DEVICE_TYPE_ACC] = "accelerator",
                                       [UCT_DEVICE_TYPE_SELF] = "loopback"};

static pthread_mutex_t open_lock = PTHREAD_MUTEX_INITIALIZER;
static wf_list_t open_domains = {&open_domains, &open_domains};

void wf_uct_choose_devices(wf_settings_t *settings, unsigned transports, const char *hca)
{
    settings->transports = transports;
    snprintf(settings->transports_text, sizeof settings->transports_text, "(UCT's component)");
    for (size_t kind = 0; kind < WF_COUNT(settings->devices); kind++)
        snprintf(settings->devices[kind], sizeof settings->devices[kind], "%s",
                 hca && kind == WF_DEVICE_NET ? hca : "all");
}

ucs_status_t uct_md_open(uct_component_h component, const char *md_name,
                         const uct_md_config_t *config, uct_md_h *md_p)
{
    static const ucp_params_t params = {.field_mask = UCP_PARAM_FIELD_FEATURES,
                                        .features = UCP_FEATURE_AM | UCP_FEATURE_RMA |
                                                    UCP_FEATURE_AMO32 | UCP_FEATURE_AMO64 |
                                                    UCP_FEATURE_WAKEUP};
    WF_REQUIRE(component, WF_AS_STATUS);
    WF_REQUIRE(md_name, WF_AS_STATUS);
    WF_REQUIRE(config, WF_AS_STATUS);
    WF_REQUIRE(md_p, WF_AS_STATUS);
    bool is_hca = component->transports & WF_TL_RC;
    if (is_hca ? strpbrk(md_name, ",^*?[:") || !strcmp(md_name, "all")
               : strcmp(md_name, component->name) != 0) {
        wf_error("component %s has no memory domain '%s': uct_component_query lists them",
                 component->name, md_name);
        return UCS_ERR_NO_DEVICE;
    }
    wf_settings_t settings = *wf_uct_settings(config);
    wf_uct_choose_devices(&settings, component->transports, is_hca ? md_name : NULL);
    settings.device_atomics = true; /* so that they need no progress at the target */

    uct_md_h md = calloc(1, sizeof *md);
    ucs_status_t status =
        md ? wf_context_create(&params, &settings, &md->context) : UCS_ERR_NO_MEMORY;
    if (status != UCS_OK) {
        free(md);
        return status;
    }
    md->component = component;
    pthread_mutex_lock(&open_lock);
    wf_list_append(&open_domains, &md->node);
    pthread_mutex_unlock(&open_lock);
    *md_p = md;
    return UCS_OK;
}

void uct_md_close(uct_md_h md)
{
    if (!md)
        return;
    pthread_mutex_lock(&open_lock);
    wf_list_remove(&md->node);
    pthread_mutex_unlock(&open_lock);
    wf_context_destroy(md->context);
    free(md);
}

void wf_uct_find_own_memory(uct_component_h component, wf_rkey_t *rkey)
{
    pthread_mutex_lock(&open_lock);
    wf_list_for_each (md, &open_domains, uct_md_t, node) {
        if (md->component == component && !rkey->local)
            wf_key_find_own(rkey, &md->context->mappings);
    }
    pthread_mutex_unlock(&open_lock);
}

ucs_status_t uct_md_query(uct_md_h md, uct_md_attr_t *attr)
{
    WF_REQUIRE(md, WF_AS_STATUS);
    WF_REQUIRE(attr, WF_AS_STATUS);
    const struct uct_component *component = md->component;
    const wf_costs_t *costs = &md->context->usable[0]->costs;
    const uint64_t host = UCS_BIT(UCS_MEMORY_TYPE_HOST);
    *attr = (uct_md_attr_t){.cap = {.max_alloc = PTRDIFF_MAX,
                                    .max_reg = component->registers ? SIZE_MAX : 0,
                                    .flags = UCT_MD_FLAG_ALLOC | UCT_MD_FLAG_FIXED |
                                             UCT_MD_FLAG_ADVISE | UCT_MD_FLAG_NEED_RKEY |
                                             (component->registers ? UCT_MD_FLAG_REG : 0) |
                                             (component->maps ? UCT_MD_FLAG_RKEY_PTR : 0),
                                    .reg_mem_types = component->registers ? host : 0,
                                    .alloc_mem_types = host,
                                    .access_mem_types = host},
                            .reg_cost = {costs->region * 1e-9, costs->region_wire * 1e-9},
                            .rkey_packed_size = wf_key_longest(md->context)};
    snprintf(attr->component_name, sizeof attr->component_name, "%s", component->name);
    memset(&attr->local_cpus, 0xff, sizeof attr->local_cpus);
    return UCS_OK;
}

static const char *transport_name(uct_md_h md, const wf_device_t *device)
{
    return device->transport->id == WF_TL_SHM ? md->component->name : device->transport->name;
}

int wf_uct_find_device(uct_md_h md, const char *transport, const char *device)
{
    char others[256] = "";
    for (unsigned lane = 0; lane < md->context->usable_count; lane++) {
        const wf_device_t *own = md->context->usable[lane];
        if (!strcmp(transport, transport_name(md, own)) && (!device || !strcmp(device, own->name)))
            return (int)lane;
        wf_text_append(others, sizeof others, " %s/%s", transport_name(md, own), own->name);
    }
    wf_error("this memory domain has no %s/%s; it has%s", transport, device ?: "*", others);
    return -1;
}

ucs_status_t uct_md_query_tl_resources(uct_md_h md, uct_tl_resource_desc_t **resources_p,
                                       unsigned *count_p)
{
    static const uct_device_type_t types[] = {[WF_DEVICE_SELF] = UCT_DEVICE_TYPE_SELF,
                                              [WF_DEVICE_SHM] = UCT_DEVICE_TYPE_SHM,
                                              [WF_DEVICE_NET] = UCT_DEVICE_TYPE_NET};
    WF_REQUIRE(md, WF_AS_STATUS);
    WF_REQUIRE(resources_p, WF_AS_STATUS);
    WF_REQUIRE(count_p, WF_AS_STATUS);
    uct_tl_resource_desc_t *resources = calloc(md->context->usable_count, sizeof *resources);
    if (!resources)
        return UCS_ERR_NO_MEMORY;
    for (unsigned lane = 0; lane < md->context->usable_count; lane++) {
        const wf_device_t *device = md->context->usable[lane];
        uct_tl_resource_desc_t *resource = &resources[lane];
        wf_text_append(resource->tl_name, UCT_TL_NAME_MAX, "%s", transport_name(md, device));
        wf_text_append(resource->dev_name, UCT_DEVICE_NAME_MAX, "%s", device->name);
        resource->dev_type = types[device->transport->device_kind];
        resource->sys_device = UCS_SYS_DEVICE_ID_UNKNOWN;
    }
    *resources_p = resources;
    *count_p = md->context->usable_count;
    return UCS_OK;
}

void uct_release_tl_resource_list(uct_tl_resource_desc_t *resources)
{
    free(resources);
}

/* ---- what only the domains of GPUs and of connection managers answer ---- */

ucs_status_t uct_md_mem_query(uct_md_h md, const void *address, size_t length,
                              uct_md_mem_attr_t *attr)
{
    (void)md, (void)address, (void)length, (void)attr;
    return UCS_ERR_UNSUPPORTED;
}

ucs_status_t uct_md_detect_memory_type(uct_md_h md, const void *address, size_t length,
                                       // NOLINTNEXTLINE(readability-non-const-parameter): UCX's
                                       ucs_memory_type_t *type_p)
{
    (void)md, (void)address, (void)length, (void)type_p;
    return UCS_ERR_UNSUPPORTED;
}

int uct_md_is_sockaddr_accessible(uct_md_h md, const ucs_sock_addr_t *address,
                                  uct_sockaddr_accessibility_t mode)
{
    (void)md, (void)address, (void)mode;
    return 0;
}
