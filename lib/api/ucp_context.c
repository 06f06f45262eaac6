/* The library's version, contexts, and what they say of their devices. */
#include "api/call.h"
#include "api/ucp_config.h"
#include "base/log.h"
#include "core/gpus.h"
#include "topo/topo.h"

#include <weft/weft.h>

#define TEXT(number) #number
#define VERSION_TEXT(major, minor) TEXT(major) "." TEXT(minor) ".0"

void ucp_get_version(unsigned *major_version, unsigned *minor_version, unsigned *release_number)
{
    *major_version = UCP_API_MAJOR;
    *minor_version = UCP_API_MINOR;
    *release_number = 0;
}

const char *ucp_get_version_string(void)
{
    return VERSION_TEXT(UCP_API_MAJOR, UCP_API_MINOR);
}

ucs_status_t ucp_lib_query(ucp_lib_attr_t *attr)
{
    WF_REQUIRE(attr, WF_AS_STATUS);
    if (attr->field_mask & UCP_LIB_ATTR_FIELD_MAX_THREAD_LEVEL)
        attr->max_thread_level = UCS_THREAD_MODE_MULTI;
    return UCS_OK;
}

static ucs_status_t settings_of(const ucp_config_t *config, wf_settings_t *settings)
{
    if (!config)
        return wf_settings_read(settings, NULL, NULL);
    *settings = config->settings;
    return UCS_OK;
}

ucs_status_t ucp_init_version(unsigned api_major_version, unsigned api_minor_version,
                              const ucp_params_t *params, const ucp_config_t *config,
                              ucp_context_h *context_p)
{
    WF_REQUIRE(params, WF_AS_STATUS);
    WF_REQUIRE(context_p, WF_AS_STATUS);
    if (api_major_version != UCP_API_MAJOR || api_minor_version > UCP_API_MINOR)
        wf_warn("the program was built for UCX %u.%u, and Weft has the API of %s",
                api_major_version, api_minor_version, ucp_get_version_string());
    if (!(params->field_mask & UCP_PARAM_FIELD_FEATURES)) {
        wf_error("ucp_init: set UCP_PARAM_FIELD_FEATURES, and the features that the program uses");
        return UCS_ERR_INVALID_PARAM;
    }
    wf_settings_t settings;
    ucs_status_t status = settings_of(config, &settings);
    if (status != UCS_OK)
        return status;
    wf_profile_configure(&settings);
    WF_PROFILE_SCOPE("ucp_init");
    return wf_context_create(params, &settings, context_p);
}

void ucp_cleanup(ucp_context_h context)
{
    WF_PROFILE_SCOPE(__func__);
    if (context)
        wf_context_destroy(context);
}

static uint64_t memory_types(const wf_context_t *context)
{
    const wf_gpu_ops_t *gpu = context->gpu;
    char why[256];
    return UCS_BIT(UCS_MEMORY_TYPE_HOST) |
           (wf_gpus_obstacle(gpu, &context->settings, why, sizeof why)
                ? 0
                : UCS_BIT(gpu->type) | UCS_BIT(gpu->managed_type));
}

ucs_status_t ucp_context_query(ucp_context_h context, ucp_context_attr_t *attr)
{
    WF_REQUIRE(context, WF_AS_STATUS);
    WF_REQUIRE(attr, WF_AS_STATUS);
    if (attr->field_mask & UCP_ATTR_FIELD_REQUEST_SIZE)
        attr->request_size = sizeof(wf_request_t);
    if (attr->field_mask & UCP_ATTR_FIELD_THREAD_MODE)
        attr->thread_mode = context->shared ? UCS_THREAD_MODE_MULTI : UCS_THREAD_MODE_SINGLE;
    if (attr->field_mask & UCP_ATTR_FIELD_MEMORY_TYPES)
        attr->memory_types = memory_types(context);
    if (attr->field_mask & UCP_ATTR_FIELD_NAME)
        memcpy(attr->name, context->name, sizeof attr->name);
    if (attr->field_mask & UCP_ATTR_FIELD_DEVICE_COUNTER_SIZE)
        attr->device_counter_size = sizeof(uint64_t);
    return UCS_OK;
}

/* Open MPI parses the lines of resources, so their form is UCX's. */
void ucp_context_print_info(ucp_context_h context, FILE *stream)
{
    fprintf(stream, "#\n# UCP context '%s'\n#\n", context->name);
    unsigned index = 0;
    wf_list_for_each (device, &context->devices, wf_device_t, node) {
        if (!wf_device_is_usable(device))
            continue;
        fprintf(stream, "#      resource %-2u :  md %-2u dev %-2u flags -- %s/%s\n", index, index,
                index, device->transport->name, device->name);
        index++;
    }
    fputs("#\n", stream);
}

static void print_limit(FILE *stream, const char *name, size_t limit)
{
    if (limit == SIZE_MAX)
        fprintf(stream, "# %20s: unlimited\n", name);
    else if (limit)
        fprintf(stream, "# %20s: <= %zu\n", name, limit);
}

static void print_device(const wf_device_t *device, FILE *stream)
{
    static const char *const kinds[] = {[WF_DEVICE_SELF] = "loopback",
                                        [WF_DEVICE_SHM] = "intra-node",
                                        [WF_DEVICE_NET] = "network",
                                        [WF_DEVICE_ACC] = "accelerator"};
    fprintf(stream,
            "#\n#      Transport: %s\n#         Device: %s\n#           Type: %s\n#\n"
            "#      capabilities:\n#            bandwidth: %.2f MB/sec\n"
            "#              latency: %.0f nsec\n#             overhead: %.0f nsec\n",
            device->transport->name, device->name, kinds[device->transport->device_kind],
            1e9 / device->costs.wire / (double)WF_MIB, device->costs.latency,
            device->costs.overhead);
    print_limit(stream, "am_short", device->caps.max_short);
    print_limit(stream, "am_bcopy", device->caps.max_copy);
    print_limit(stream, "am_zcopy", device->caps.max_zcopy);
    print_limit(stream, "put_zcopy", device->caps.max_write);
    print_limit(stream, "get_zcopy", device->caps.max_read);
}

static void print_gpu(const wf_settings_t *settings, unsigned index, const char *pci, FILE *stream)
{
    static const struct {
        const char *name;
        wf_tl_t id;
    } transports[] = {{"cuda_copy", WF_TL_CUDA_COPY}, {"cuda_ipc", WF_TL_CUDA_IPC}};
    for (size_t i = 0; i < WF_COUNT(transports); i++) {
        const char *filter =
            settings->transports & transports[i].id ? wf_gpu_filter(settings, index) : "UCX_TLS";
        if (filter)
            fprintf(stream, "# not used: %s/gpu%u: excluded by %s\n", transports[i].name, index,
                    filter);
        else
            fprintf(stream,
                    "#      Transport: %s\n#         Device: gpu%u\n#           Type: accelerator\n"
                    "#  System device: %s\n#\n",
                    transports[i].name, index, pci);
    }
}

/* They come from sysfs, as only the program may initialise the driver. */
static void print_gpus(const wf_settings_t *settings, FILE *stream)
{
    char why[256];
    if (wf_gpus_obstacle(wf_gpu_bind(), settings, why, sizeof why)) {
        fprintf(stream, "# not used: cuda_copy, cuda_ipc: %s\n", why);
        return;
    }
    wf_topo_t *topo = wf_topo_open(settings->sysroot);
    unsigned count = wf_topo_gpu_count(topo);
    for (unsigned index = 0; index < count; index++)
        print_gpu(settings, index, wf_place_pci(wf_topo_gpu(topo, index)), stream);
    if (!count)
        fputs("# cuda_copy, cuda_ipc: the driver is there, and sysfs shows no GPU\n", stream);
    wf_topo_close(topo);
}

ucs_status_t weft_print_devices(const ucp_config_t *config, FILE *stream)
{
    wf_settings_t settings;
    wf_list_t devices;
    ucs_status_t status = settings_of(config, &settings);
    if (status != UCS_OK || (status = wf_devices_discover(&settings, &devices)) != UCS_OK)
        return status;

    wf_list_for_each (device, &devices, wf_device_t, node) {
        if (wf_device_is_usable(device))
            print_device(device, stream);
    }
    fputs("#\n", stream);
    print_gpus(&settings, stream);
    wf_list_for_each (device, &devices, wf_device_t, node) {
        if (wf_device_is_usable(device))
            continue;
        fputs("# not used: ", stream);
        wf_device_print_name(device, stream);
        fprintf(stream, ": %s\n", device->rejected);
    }
    wf_devices_release(&devices);
    return UCS_OK;
}

ucs_status_t weft_print_topology(const ucp_config_t *config, FILE *stream)
{
    wf_settings_t settings;
    ucs_status_t status = settings_of(config, &settings);
    if (status != UCS_OK)
        return status;
    wf_topo_t *topo = wf_topo_open(settings.sysroot);
    status = wf_topo_print(topo, stream) ? UCS_OK : UCS_ERR_NO_MEMORY;
    wf_topo_close(topo);
    return status;
}
