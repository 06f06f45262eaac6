/* Components, under UCX's names, and their settings. */
#include "api/uct_objects.h"
#include "base/settings_internal.h"

#include <stdlib.h>

enum {
    IB = WF_TL_RC | WF_TL_UD,
    MAX_DOMAINS = 64
};

typedef struct {
    bool is_known;
    unsigned count;
    uct_md_resource_desc_t all[MAX_DOMAINS];
} domains_t;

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

/* Each HCA is a domain, and all devices of another kind are one. A domain has a usable device. */
static ucs_status_t find_domains(uct_component_h component, domains_t *domains)
{
    wf_settings_t settings;
    wf_list_t devices;
    ucs_status_t status = wf_settings_read(&settings, NULL, NULL);
    if (status != UCS_OK)
        return status;
    wf_uct_choose_devices(&settings, component->transports, NULL);
    if ((status = wf_devices_discover(&settings, &devices)) != UCS_OK)
        return status;

    *domains = (domains_t){.is_known = true};
    wf_list_for_each (device, &devices, wf_device_t, node) {
        const char *name = component->transports == IB ? device->name : component->name;
        int length = (int)strcspn(name, ":");
        if (!wf_device_is_usable(device) || length >= UCT_MD_NAME_MAX ||
            domains->count == MAX_DOMAINS)
            continue;
        char *next = domains->all[domains->count].md_name;
        snprintf(next, UCT_MD_NAME_MAX, "%.*s", length, name);
        unsigned first = 0;
        while (strcmp(domains->all[first].md_name, next) != 0)
            first++;
        domains->count += first == domains->count;
    }
    wf_devices_release(&devices);
    return UCS_OK;
}

static ucs_status_t query_domains(uct_component_h component, uct_component_attr_t *attr)
{
    /* The caller's array has room for those that were last counted, so they are kept. */
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static domains_t counted[WF_COUNT(components)];
    domains_t *domains = &counted[component - components];
    bool counts = attr->field_mask & UCT_COMPONENT_ATTR_FIELD_MD_RESOURCE_COUNT;
    bool lists = attr->field_mask & UCT_COMPONENT_ATTR_FIELD_MD_RESOURCES;
    pthread_mutex_lock(&lock);
    ucs_status_t status =
        (lists ? !domains->is_known : counts) ? find_domains(component, domains) : UCS_OK;
    if (counts)
        attr->md_resource_count = domains->count;
    if (lists && domains->count && attr->md_resources)
        memcpy(attr->md_resources, domains->all, domains->count * sizeof *domains->all);
    else if (lists && domains->count)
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
