#include "memory/cuda/driver.h"

#include "memory/cuda/library.h"

#include <string.h>

#define TEXT(symbol) #symbol

wf_cuda_t wf_cuda;

static CUresult lacking(void)
{
    return CUDA_ERROR_CALL_REQUIRES_NEWER_DRIVER;
}

/* An old driver's memory still has to be recognised, so a call that it lacks fails when made. */
static bool bind_driver(void)
{
    static const struct {
        void *entry;
        const char *symbol;
    } calls[] = {
#define DESCRIBE(name) {(void *)&wf_cuda.name, TEXT(name)},
        WF_CUDA_CALLS(DESCRIBE)
#undef DESCRIBE
    };

    void *library = wf_cuda_load();
    for (size_t i = 0; library && i < WF_COUNT(calls); i++) {
        void *function = dlsym(library, calls[i].symbol) ?: (void *)lacking;
        memcpy(calls[i].entry, (void *)&function, sizeof function);
    }
    return library;
}

const char *wf_cuda_error_name(CUresult result)
{
    const char *name = NULL;
    wf_cuda.cuGetErrorName(result, &name);
    return name ?: "an unknown error";
}

ucs_status_t wf_cuda_check(CUresult result, ucs_log_level_t level, const char *call)
{
    if (wf_likely(result == CUDA_SUCCESS))
        return UCS_OK;
    /* That one means that the program is exiting. */
    if (result != CUDA_ERROR_DEINITIALIZED)
        wf_log(level, "%s failed: %s", call, wf_cuda_error_name(result));
    return result == CUDA_ERROR_OUT_OF_MEMORY ? UCS_ERR_NO_MEMORY : UCS_ERR_IO_ERROR;
}

const wf_gpu_ops_t wf_cuda_ops = {
    .name = "CUDA",
    .type = UCS_MEMORY_TYPE_CUDA,
    .managed_type = UCS_MEMORY_TYPE_CUDA_MANAGED,
    .bind = bind_driver,
    .has_started = wf_cuda_has_started,
    .locate = wf_cuda_locate,
    .find_context = wf_cuda_find_context,
    .find_pci = wf_cuda_find_pci,
    .allocate = wf_cuda_allocate,
    .release = wf_cuda_release,
    .open = wf_cuda_open,
    .is_alive = wf_cuda_is_alive,
    .close = wf_cuda_close,
    .copy = wf_cuda_copy,
    .mark = wf_cuda_mark,
    .test = wf_cuda_test,
    .drop_event = wf_cuda_drop_event,
    .share = wf_cuda_share,
    .map = wf_cuda_map,
    .is_idle = wf_cuda_is_idle,
    .unmap = wf_cuda_unmap,
    .identify = wf_cuda_identify,
    .export_pages = wf_cuda_export_pages,
};
