#include "core/gpus.h"

#include "base/log.h"

#include <dlfcn.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

const char *wf_gpus_obstacle(const wf_gpu_ops_t *ops, const wf_settings_t *settings, char *text,
                             size_t size)
{
    char value[128];
    if (!ops)
        snprintf(text, size, "this machine has no libcuda.so.1");
    else if (ops->lack)
        snprintf(text, size, "%s", ops->lack);
    else if (!(settings->transports & WF_TL_CUDA_COPY))
        snprintf(text, size, "UCX_TLS=%s excludes cuda_copy; add cuda to it",
                 wf_settings_format(settings, "TLS", value, sizeof value));
    else
        return NULL;
    return text;
}

const char *wf_gpu_filter(const wf_settings_t *settings, unsigned index)
{
    char name[16];
    snprintf(name, sizeof name, "gpu%u", index);
    const char *by_name = wf_settings_device_filter(settings, WF_DEVICE_ACC, name);
    /* UCX calls all GPUs "cuda". */
    const char *as_any = wf_settings_device_filter(settings, WF_DEVICE_ACC, "cuda");
    bool list_excludes = !wf_settings_device_filter(settings, WF_DEVICE_ACC, "");
    return list_excludes ? (by_name ?: as_any) : as_any ? by_name : NULL;
}

/* The driver's numbers follow CUDA_VISIBLE_DEVICES, so they serve only where sysfs shows no GPU. */
static unsigned find_index(wf_topo_t *topo, int gpu, const wf_place_t **place)
{
    char pci[WF_GPU_PCI_SIZE];
    unsigned count = wf_gpu->find_pci(gpu, pci) ? wf_topo_gpu_count(topo) : 0;
    for (unsigned index = 0; index < count; index++) {
        if (!strcasecmp(wf_place_pci(*place = wf_topo_gpu(topo, index)), pci))
            return index;
    }
    *place = NULL;
    return (unsigned)gpu;
}

static ucs_status_t check_allowed(const wf_context_t *context, ucs_memory_type_t type)
{
    char text[256];
    if (!wf_gpus_obstacle(context->gpu, &context->settings, text, sizeof text))
        return UCS_OK;
    wf_error("cannot use %s memory: %s", ucs_memory_type_names[type], text);
    return UCS_ERR_UNSUPPORTED;
}

static ucs_status_t check_index(const wf_context_t *context, unsigned index)
{
    const char *filter = wf_gpu_filter(&context->settings, index);
    if (filter)
        wf_error("cannot use the memory of gpu%u: %s excludes it", index, filter);
    return filter ? UCS_ERR_UNSUPPORTED : UCS_OK;
}

ucs_status_t wf_gpu_admit(const wf_context_t *context, const wf_location_t *location)
{
    const wf_place_t *place;
    ucs_status_t status = check_allowed(context, location->type);
    return status == UCS_OK ? check_index(context, find_index(context->topo, location->gpu, &place))
                            : status;
}

ucs_status_t wf_gpu_check_type(const wf_context_t *context, ucs_memory_type_t type)
{
    const wf_gpu_ops_t *ops = context->gpu ?: &wf_cuda_ops;
    if (type == UCS_MEMORY_TYPE_HOST || type == UCS_MEMORY_TYPE_UNKNOWN)
        return UCS_OK;
    if (type == ops->type || type == ops->managed_type)
        return check_allowed(context, type);
    wf_error("memory type %d is not supported: copy the data to host memory", type);
    return UCS_ERR_UNSUPPORTED;
}

const wf_gpu_view_t *wf_gpu_view(wf_worker_t *worker, int gpu)
{
    wf_list_for_each (view, &worker->gpu_views, wf_gpu_view_t, node) {
        if (view->gpu == gpu)
            return view;
    }
    wf_gpu_view_t *view = malloc(sizeof *view + worker->lane_count * sizeof(wf_offer_t));
    if (!view)
        return NULL;
    const wf_place_t *place;
    view->gpu = gpu;
    view->index = find_index(worker->context->topo, gpu, &place);
    if (wf_worker_weigh(worker, place, view->index, view->offers) != UCS_OK) {
        free(view);
        return NULL;
    }
    wf_list_append(&worker->gpu_views, &view->node);
    return view;
}

static ucs_status_t stage(wf_worker_t *worker, wf_data_t *data, const wf_location_t *location,
                          bool for_sending)
{
    ucs_status_t status = check_allowed(worker->context, location->type);
    if (status != UCS_OK)
        return status;
    const wf_gpu_view_t *view = wf_gpu_view(worker, location->gpu);
    wf_stager_t *stager = NULL;
    status = view ? check_index(worker->context, view->index) : UCS_ERR_NO_MEMORY;
    if (status == UCS_OK)
        status = wf_stager_for(&worker->stagers, location, &stager);
    return status == UCS_OK ? wf_staged_open(data, stager, location, for_sending) : status;
}

/* Entries in host memory may stand among those of one GPU. */
static ucs_status_t locate_iov(const wf_data_t *data, ucs_memory_type_t hint, wf_location_t *found)
{
    const ucp_dt_iov_t *entry = data->buffer;
    for (size_t left = data->length; left; left -= entry++->length) {
        wf_location_t location = {.type = UCS_MEMORY_TYPE_HOST};
        ucs_status_t status =
            entry->length ? wf_gpu_locate(entry->buffer, entry->length, hint, &location) : UCS_OK;
        if (status != UCS_OK)
            return status;
        if (!wf_location_is_gpu(&location))
            continue;
        if (!wf_location_is_gpu(found)) {
            *found = location;
        } else if (found->gpu != location.gpu) {
            wf_error("an IOV has entries on two GPUs: send each GPU's as a message of its own");
            return UCS_ERR_UNSUPPORTED;
        }
    }
    return UCS_OK;
}

/* An MPI that is given GPU memory packs it through the driver, and gives no hint of that. */
static bool belongs_to_mpi(const wf_generic_t *generic)
{
    Dl_info object;
    if (!dladdr((void *)generic->ops.pack, &object))
        return false;
    const char *name = basename(object.dli_fname);
    return !fnmatch("libmpi*.so*", name, 0) || !strcmp(name, "mca_pml_ucx.so");
}

ucs_status_t wf_gpu_check_generic(const wf_context_t *context, wf_generic_t *generic,
                                  const void *buffer, ucs_memory_type_t hint)
{
    ucs_status_t status = wf_gpu_check_type(context, hint);
    if (status != UCS_OK || hint == UCS_MEMORY_TYPE_HOST || !context->gpu || generic->knows_gpus)
        return status;
    wf_location_t location = {.type = hint};
    if (hint == UCS_MEMORY_TYPE_UNKNOWN)
        wf_gpu->locate(buffer, &location);
    if (location.type != wf_gpu->type)
        return UCS_OK;
    if (belongs_to_mpi(generic)) {
        generic->knows_gpus = true;
        return UCS_OK;
    }
    wf_error("a generic datatype cannot be used on %s memory, as its functions run on the CPU: use "
             "an IOV, or give UCS_MEMORY_TYPE_HOST if they copy from the GPU themselves",
             wf_gpu->name);
    return UCS_ERR_UNSUPPORTED;
}

ucs_status_t wf_gpu_place(wf_worker_t *worker, wf_data_t *data, ucs_memory_type_t hint,
                          bool for_sending)
{
    ucs_status_t status = wf_gpu_check_type(worker->context, hint);
    if (status != UCS_OK || hint == UCS_MEMORY_TYPE_HOST || !worker->context->gpu)
        return status;

    wf_location_t location = {.type = UCS_MEMORY_TYPE_HOST};
    if (data->kind == WF_DATA_IOV)
        status = locate_iov(data, hint, &location);
    else if (data->length)
        status = wf_gpu_locate(data->buffer, data->length, hint, &location);
    return status == UCS_OK && wf_location_is_gpu(&location)
               ? stage(worker, data, &location, for_sending)
               : status;
}

ucs_status_t wf_gpu_place_mapped(wf_worker_t *worker, wf_data_t *data, const wf_mapping_t *mapping,
                                 bool for_sending)
{
    /* A program may free the memory, and even its context, before it unmaps. */
    ucs_status_t status = wf_gpu_place(worker, data, mapping->location.type, for_sending);
    if (!wf_data_is_on_gpu(data))
        return status == UCS_OK ? UCS_ERR_INVALID_PARAM : status;
    data->staged->holder = &mapping->id;
    data->staged->held_as = mapping->id;
    return UCS_OK;
}

bool wf_gpu_data_is_direct(const wf_data_t *data)
{
    return data->kind == WF_DATA_GPU && data->length >= WF_GPU_DIRECT_MIN &&
           wf_gpu->identify(data->buffer, 1);
}

void wf_gpus_cleanup(wf_worker_t *worker)
{
    wf_stagers_cleanup(&worker->stagers);
    wf_list_for_each (view, &worker->gpu_views, wf_gpu_view_t, node)
        free(view);
}
