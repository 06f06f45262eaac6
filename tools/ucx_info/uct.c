/* What UCT offers: each resource, with the limits that ucx_perftest and other programs meet. */
#include "tools/common/domains.h"
#include "tools/ucx_info/info.h"

#include <limits.h>
#include <string.h>

struct listing {
    const char *transport;
    uct_worker_h worker;
};

static void print_limits(const char *name, size_t max_short, size_t max_bcopy, size_t max_zcopy)
{
    static const char *const layouts[] = {"short", "bcopy", "zcopy"};
    const size_t limits[] = {max_short, max_bcopy, max_zcopy};
    const char *separator = "";

    printf("# %20s:", name);
    for (size_t i = 0; i < WF_COUNT(limits); i++) {
        if (limits[i] >= UINT_MAX)
            printf("%s %s unlimited", separator, layouts[i]);
        else if (limits[i])
            printf("%s %s <= %zu", separator, layouts[i], limits[i]);
        separator = limits[i] ? "," : separator;
    }
    puts(*separator ? "" : " none");
}

static bool print_resource(const struct wf_resource *resource, void *argument)
{
    const struct listing *listing = argument;
    uct_md_attr_t domain;
    uct_iface_attr_t attr;

    if (listing->transport && !wf_cli_matches(listing->transport, resource->description->tl_name))
        return false;
    uct_iface_h iface = wf_resource_open(resource, listing->worker, NULL, NULL);
    wf_cli_check(uct_md_query(resource->domain, &domain), "query a memory domain");
    wf_cli_check(uct_iface_query(iface, &attr), "query an interface");
    uct_iface_close(iface);

    printf("#\n#         UCT resource: " UCT_TL_RESOURCE_DESC_FMT "\n#        Memory domain: %s\n"
           "#            Component: %s\n#               memory: allocates%s%s\n",
           UCT_TL_RESOURCE_DESC_ARG(resource->description), resource->domain_name,
           domain.component_name, domain.cap.flags & UCT_MD_FLAG_REG ? ", registers" : "",
           domain.cap.flags & UCT_MD_FLAG_RKEY_PTR ? ", rkey_ptr" : "");
    print_limits("am", attr.cap.am.max_short, attr.cap.am.max_bcopy, attr.cap.am.max_zcopy);
    print_limits("put", attr.cap.put.max_short, attr.cap.put.max_bcopy, attr.cap.put.max_zcopy);
    print_limits("get", attr.cap.get.max_short, attr.cap.get.max_bcopy, attr.cap.get.max_zcopy);
    printf("#              atomics: %s\n#           connection: to iface%s\n",
           attr.cap.atomic64.fop_flags ? "32, 64 bit" : "none",
           attr.cap.flags & UCT_IFACE_FLAG_CONNECT_TO_EP ? ", to ep" : "");
    return false;
}

void wf_info_print_uct(const char *transport)
{
    struct listing listing = {.transport = transport};
    ucs_async_context_t *async;

    wf_cli_check(ucs_async_context_create(UCS_ASYNC_MODE_POLL, &async), "create an async context");
    wf_cli_check(uct_worker_create(async, UCS_THREAD_MODE_SINGLE, &listing.worker),
                 "create a worker");
    wf_visit_resources(print_resource, &listing);
    uct_worker_destroy(listing.worker);
    ucs_async_context_destroy(async);
}
