/* Components, under UCX's names, and their settings. */
#include "api/uct_objects.h"
#include "base/settings_internal.h"

#include <stdlib.h>

enum {
    IB = WF_TL_RC | WF_TL_UD,
    MAX_HCAS = 64
};

/* The three kinds of shared memory are one transport, and differ in the memory that they take. */
static struct uct_component components[] = {
    {"self", WF_TL_SELF, .maps = true, .registers = true},
    {"tcp", WF_TL_TCP, .registers = true},
    {"sysv", WF_TL_SHM, .maps = true},
    {"posix", WF_TL_SHM, .maps = true},
    {"ib", IB, .registers = true},
    {"cma", WF_TL_SHM, .registers = true},
};

ucs_status_t uct_query_components(uct_component_h **components_p, unsigned *count_p)
{
    WF_REQUIRE(components_p, WF_AS_STATUS);
    WF_REQUIRE(count_p, WF_AS_STATUS);
    uct_component_h *list = (uct_component_h *)calloc(WF_COUNT(components), sizeof(void *));
    if (!list)
        return UCS_ERR_NO_MEMORY;
    for (size_t i = 0; i < WF_COUNT(components); i++)
        list[i] = &components[i];
    *components_p = list;
    *count_p = WF_COUNT(components);
    return UCS_OK;
}

void uct_release_component_list(uct_component_h *list)
{
    free((void *)list);
}

/* An HCA is a domain if one of its ports can be used. */
static ucs_status_t list_hcas(uct_md_resource_desc_t *hcas, unsigned *count)
{
    wf_settings_t settings;
    wf_list_t devices;
    ucs_status_t status = wf_settings_read(&settings, NULL, NULL);
    if (status != UCS_OK)
        return status;
    wf_uct_choose_devices(&settings, IB, NULL);
    if ((status = wf_devices_discover(&settings, &devices)) != UCS_OK)
        return status;

    *count = 0;
    wf_list_for_each (device, &devices, wf_device_t, node) {
        int length = (int)strcspn(device->name, ":");
        if (!wf_device_is_usable(device) || length >= UCT_MD_NAME_MAX || *count == MAX_HCAS)
            continue;
        snprintf(hcas[*count].md_name, UCT_MD_NAME_MAX, "%.*s", length, device->name);
        unsigned first = 0;
        while (strcmp(hcas[first].md_name, hcas[*count].md_name) != 0)
            first++;
        *count += first == *count;
    }
    wf_devices_release(&devices);
    return UCS_OK;
}

static ucs_status_t query_domains(uct_component_h component, uct_component_attr_t *attr)
{
    /* The caller's array has room for those that were last counted, so they are kept. */
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static uct_md_resource_desc_t hcas[MAX_HCAS];
    static unsigned hca_count;
    bool counts = attr->field_mask & UCT_COMPONENT_ATTR_FIELD_MD_RESOURCE_COUNT;
    bool lists = attr->field_mask & UCT_COMPONENT_ATTR_FIELD_MD_RESOURCES;
    if (lists && component->transports != IB) {
        WF_REQUIRE_IN("uct_component_query", attr->md_resources, WF_AS_STATUS);
        snprintf(attr->md_resources->md_name, UCT_MD_NAME_MAX, "%s", component->name);
    }
    if (component->transports != IB) {
        attr->md_resource_count = counts ? 1 : attr->md_resource_count;
        return UCS_OK;
    }
    pthread_mutex_lock(&lock);
    ucs_status_t status = counts && !lists ? list_hcas(hcas, &hca_count) : UCS_OK;
    if (counts)
        attr->md_resource_count = hca_count;
    if (lists && hca_count && attr->md_resources)
        memcpy(attr->md_resources, hcas, hca_count * sizeof *hcas);
    else if (lists && hca_count)
        status = wf_call_null("uct_component_query", "attr->md_resources");
    pthread_mutex_unlock(&lock);
    return status;
}

ucs_status_t uct_component_query(uct_component_h component, uct_component_attr_t *attr)
{
    WF_REQUIRE(component, WF_AS_STATUS);
    WF_REQUIRE(attr, WF_AS_STATUS);
    if (attr->field_mask & UCT_COMPONENT_ATTR_FIELD_NAME)
        snprintf(attr->name, sizeof attr->name, "%s", component->name);
    if (attr->field_mask & UCT_COMPONENT_ATTR_FIELD_FLAGS)
        attr->flags = component->maps ? UCT_COMPONENT_FLAG_RKEY_PTR : 0;
    return query_domains(component, attr);
}

/* ---- settings: either kind of configuration is UCP's ---- */

ucs_status_t uct_md_config_read(uct_component_h component, const char *env_prefix,
                                const char *filename, uct_md_config_t **config_p)
{
    WF_REQUIRE(component, WF_AS_STATUS);
    WF_REQUIRE(config_p, WF_AS_STATUS);
    return ucp_config_read(env_prefix, filename, (ucp_config_t **)config_p);
}

ucs_status_t uct_md_iface_config_read(uct_md_h md, const char *tl_name, const char *env_prefix,
                                      const char *filename, uct_iface_config_t **config_p)
{
    WF_REQUIRE(md, WF_AS_STATUS);
    WF_REQUIRE(config_p, WF_AS_STATUS);
    if (tl_name && wf_uct_find_device(md, tl_name, NULL) < 0)
        return UCS_ERR_NO_DEVICE;
    return ucp_config_read(env_prefix, filename, (ucp_config_t **)config_p);
}

ucs_status_t uct_config_get(void *config, const char *name, char *value, size_t size)
{
    WF_REQUIRE(config, WF_AS_STATUS);
    WF_REQUIRE(name, WF_AS_STATUS);
    WF_REQUIRE(value && size, WF_AS_STATUS);
    if (!wf_setting_find(name))
        return UCS_ERR_NO_ELEM;
    wf_settings_format(wf_uct_settings(config), name, value, size);
    return UCS_OK;
}

ucs_status_t uct_config_modify(void *config, const char *name, const char *value)
{
    return ucp_config_modify(config, name, value);
}

void uct_config_release(void *config)
{
    ucp_config_release(config);
}
