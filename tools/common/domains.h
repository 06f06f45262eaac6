/* A walk over UCT's memory domains and their resources. */
#ifndef WF_TOOLS_COMMON_DOMAINS_H
#define WF_TOOLS_COMMON_DOMAINS_H

#include "tools/common/check.h"

#include <stdlib.h>
#include <uct/api/uct.h>

struct wf_resource {
    uct_component_h component;
    const char *domain_name;
    uct_md_h domain;
    const uct_tl_resource_desc_t *description;
};

/* True ends the walk, and leaves the domain open for the visitor to close. */
typedef bool wf_resource_visitor(const struct wf_resource *resource, void *argument);

static inline bool wf_visit_domain(struct wf_resource resource, wf_resource_visitor *visit,
                                   void *argument)
{
    uct_md_config_t *config;
    uct_tl_resource_desc_t *all;
    unsigned count;
    bool found = false;

    wf_cli_check(uct_md_config_read(resource.component, NULL, NULL, &config), "read the settings");
    ucs_status_t status =
        uct_md_open(resource.component, resource.domain_name, config, &resource.domain);
    uct_config_release(config);
    wf_cli_check(status, "open a memory domain");
    wf_cli_check(uct_md_query_tl_resources(resource.domain, &all, &count), "list the resources");
    for (resource.description = all; !found && resource.description < all + count;
         resource.description++)
        found = visit(&resource, argument);
    uct_release_tl_resource_list(all);
    if (!found)
        uct_md_close(resource.domain);
    return found;
}

static inline bool wf_visit_resources(wf_resource_visitor *visit, void *argument)
{
    uct_component_h *components;
    unsigned count;
    bool found = false;

    wf_cli_check(uct_query_components(&components, &count), "list UCT's components");
    for (unsigned i = 0; i < count && !found; i++) {
        uct_component_attr_t attr = {.field_mask = UCT_COMPONENT_ATTR_FIELD_MD_RESOURCE_COUNT};

        wf_cli_check(uct_component_query(components[i], &attr), "count the memory domains");
        attr.field_mask = UCT_COMPONENT_ATTR_FIELD_MD_RESOURCES;
        attr.md_resources =
            wf_cli_need(calloc(attr.md_resource_count + 1, sizeof(*attr.md_resources)));
        wf_cli_check(uct_component_query(components[i], &attr), "list the memory domains");
        for (unsigned j = 0; j < attr.md_resource_count && !found; j++)
            found = wf_visit_domain(
                (struct wf_resource){components[i], attr.md_resources[j].md_name, NULL, NULL},
                visit, argument);
        free(attr.md_resources);
    }
    uct_release_component_list(components);
    return found;
}

/* With no error handler unless `on_error` is given. */
static inline uct_iface_h wf_resource_open(const struct wf_resource *resource, uct_worker_h worker,
                                           uct_error_handler_t on_error, void *argument)
{
    const uct_iface_params_t params = {
        .field_mask = UCT_IFACE_PARAM_FIELD_OPEN_MODE | UCT_IFACE_PARAM_FIELD_DEVICE |
                      UCT_IFACE_PARAM_FIELD_ERR_HANDLER | UCT_IFACE_PARAM_FIELD_ERR_HANDLER_ARG,
        .open_mode = UCT_IFACE_OPEN_MODE_DEVICE,
        .mode.device = {resource->description->tl_name, resource->description->dev_name},
        .err_handler = on_error,
        .err_handler_arg = argument,
    };
    uct_iface_config_t *config;
    uct_iface_h iface;

    wf_cli_check(
        uct_md_iface_config_read(resource->domain, params.mode.device.tl_name, NULL, NULL, &config),
        "read the settings");
    wf_cli_check(uct_iface_open(resource->domain, worker, &params, config, &iface),
                 "open an interface");
    uct_config_release(config);
    return iface;
}

#endif
