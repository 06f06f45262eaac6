#include "core/context.h"

#include "base/checksum.h"
#include "base/log.h"
#include "base/sysroot.h"
#include "core/calibration.h"
#include "core/key.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const wf_transport_t *const TRANSPORTS[] = {
    &wf_self_transport, &wf_shm_transport, &wf_rc_transport, &wf_ud_transport, &wf_tcp_transport};

static ucs_status_t discover(const wf_transport_t *transport, const wf_settings_t *settings,
                             wf_list_t *devices)
{
    if (settings->transports & transport->id)
        return transport->discover(settings, devices);

    wf_device_t *none = wf_device_add(devices, transport, settings, "", sizeof *none);
    if (!none)
        return UCS_ERR_NO_MEMORY;
    char value[128];
    wf_device_reject(none, "excluded by UCX_TLS=%s",
                     wf_settings_format(settings, "TLS", value, sizeof value));
    return UCS_OK;
}

ucs_status_t wf_devices_discover(const wf_settings_t *settings, wf_list_t *devices)
{
    wf_list_init(devices);
    for (size_t i = 0; i < WF_COUNT(TRANSPORTS); i++) {
        ucs_status_t status = discover(TRANSPORTS[i], settings, devices);
        if (status != UCS_OK) {
            wf_devices_release(devices);
            return status;
        }
    }
    wf_calibration_apply(settings, devices);
    return UCS_OK;
}

void wf_devices_release(wf_list_t *devices)
{
    wf_list_for_each (device, devices, wf_device_t, node) {
        if (device->cache)
            wf_cache_destroy(device->cache);
        if (device->transport->release && device->name[0])
            device->transport->release(device);
        free(device);
    }
    wf_list_init(devices);
}

void wf_device_print_name(const wf_device_t *device, FILE *stream)
{
    fprintf(stream, "%s%s%s", device->transport->name, device->name[0] ? "/" : "", device->name);
}

void wf_device_print_rejection(const wf_device_t *device, const char *why, FILE *stream)
{
    fputs("\n    ", stream);
    wf_device_print_name(device, stream);
    fprintf(stream, ": %s", why);
}

static size_t count_devices(const wf_context_t *context)
{
    size_t count = 0;
    wf_list_for_each (device, &context->devices, wf_device_t, node)
        count++;
    return count;
}

/* A name in a device list can be called unknown only if every transport of its kind has looked. */
static void check_device_names(const wf_context_t *context, wf_device_kind_t kind)
{
    const char **names = calloc(count_devices(context) + 1, sizeof *names);
    if (!names)
        return;

    bool complete = true;
    size_t count = 0;
    wf_list_for_each (device, &context->devices, wf_device_t, node) {
        if (device->transport->device_kind != kind)
            continue;
        complete &= !!(context->settings.transports & device->transport->id);
        if (device->name[0])
            names[count++] = device->name;
    }
    if (complete)
        wf_settings_check_devices(&context->settings, kind, names, count);
    free((void *)names);
}

static void report_no_device(const wf_context_t *context)
{
    char *text = NULL;
    size_t length;
    FILE *stream = open_memstream(&text, &length);
    if (stream) {
        wf_list_for_each (device, &context->devices, wf_device_t, node)
            wf_device_print_rejection(device, device->rejected, stream);
        fclose(stream);
    }
    wf_error("no usable transport; widen or unset UCX_TLS and the device lists:%s",
             text ? text : "");
    free(text);
}

static ucs_status_t list_usable(wf_context_t *context)
{
    context->usable = (wf_device_t **)calloc(count_devices(context) + 1, sizeof(void *));
    if (!context->usable)
        return UCS_ERR_NO_MEMORY;
    context->usable_count = 0;
    wf_list_for_each (device, &context->devices, wf_device_t, node) {
        if (wf_device_is_usable(device))
            context->usable[context->usable_count++] = device;
    }
    if (!context->usable_count)
        report_no_device(context);
    return context->usable_count ? UCS_OK : UCS_ERR_NO_DEVICE;
}

/* With a cache the costs are those of a buffer that is used again, as most are. */
static ucs_status_t add_caches(wf_context_t *context)
{
    for (unsigned lane = 0; lane < context->usable_count; lane++) {
        wf_device_t *device = context->usable[lane];
        if (!device->caps.needs_region)
            continue;
        wf_registrar_t registrar = {device, device->transport->region_open,
                                    device->transport->region_close};
        if (!(device->cache = wf_cache_create(&registrar, &context->settings)))
            return UCS_ERR_NO_MEMORY;
        if (wf_cache_is_enabled(device->cache)) {
            device->costs.region = WF_CACHE_HIT_COST;
            device->costs.region_wire = 0;
        }
    }
    return UCS_OK;
}

/* Abstract Unix sockets and loopback both end at the network namespace, so that is "one host". */
static uint64_t identify_host(const char *root)
{
    char text[128] = "";
    struct stat namespace = {0};
    if (!wf_sysroot_line(root, text, sizeof text, "proc/sys/kernel/random/boot_id"))
        gethostname(text, sizeof text - 1);
    wf_sysroot_stat("/", "proc/self/ns/net", &namespace); /* of the process, not the machine */
    return wf_checksum(text, strlen(text)) + namespace.st_ino;
}

static void take_params(wf_context_t *context, const ucp_params_t *params)
{
    uint64_t given = params->field_mask;
    context->features = params->features;
    if (given & UCP_PARAM_FIELD_REQUEST_SIZE)
        context->request_size = params->request_size;
    if (given & UCP_PARAM_FIELD_REQUEST_INIT)
        context->request_init = params->request_init;
    if (given & UCP_PARAM_FIELD_REQUEST_CLEANUP)
        context->request_cleanup = params->request_cleanup;
    context->shared = (given & UCP_PARAM_FIELD_MT_WORKERS_SHARED) && params->mt_workers_shared;
    if ((given & UCP_PARAM_FIELD_NAME) && params->name)
        snprintf(context->name, sizeof context->name, "%s", params->name);
    else
        snprintf(context->name, sizeof context->name, "%p", (void *)context);
}

ucs_status_t wf_context_create(const ucp_params_t *params, const wf_settings_t *settings,
                               wf_context_t **result)
{
    wf_context_t *context = calloc(1, sizeof *context);
    if (!context)
        return UCS_ERR_NO_MEMORY;
    take_params(context, params);
    pthread_mutex_init(&context->mappings.lock, NULL);
    context->settings = *settings;
    if (settings->num_eps == WF_SIZE_AUTO &&
        (params->field_mask & UCP_PARAM_FIELD_ESTIMATED_NUM_EPS))
        context->settings.num_eps = params->estimated_num_eps;
    if (settings->num_ppn == WF_SIZE_AUTO &&
        (params->field_mask & UCP_PARAM_FIELD_ESTIMATED_NUM_PPN))
        context->settings.num_ppn = params->estimated_num_ppn;
    context->host = identify_host(settings->sysroot);
    context->topo = wf_topo_open(context->settings.sysroot);
    context->gpu = wf_gpu_bind();

    ucs_status_t status = wf_devices_discover(&context->settings, &context->devices);
    if (status != UCS_OK)
        goto fail;
    status = list_usable(context);
    if (status != UCS_OK)
        goto fail;
    status = add_caches(context);
    if (status != UCS_OK)
        goto fail;
    check_device_names(context, WF_DEVICE_SHM);
    check_device_names(context, WF_DEVICE_NET);
    *result = context;
    return UCS_OK;

fail:
    wf_context_destroy(context);
    return status;
}

void wf_context_destroy(wf_context_t *context)
{
    wf_mappings_cleanup(&context->mappings, wf_memory_unmap);
    wf_devices_release(&context->devices);
    wf_topo_close(context->topo);
    free((void *)context->usable);
    free(context);
}
