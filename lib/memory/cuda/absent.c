/* For a build without cuda.h: enough of the driver's ABI to recognise its memory, and refuse it. */
#include "memory/cuda/library.h"
#include "memory/gpu.h"

#include <string.h>

enum {
    ATTRIBUTE_MEMORY_TYPE = 2,
    MEMORY_TYPE_DEVICE = 2,
};

static int (*get_attribute)(void *value, int attribute, unsigned long long address);

static bool bind_driver(void)
{
    void *library = wf_cuda_load();
    void *function = library ? dlsym(library, "cuPointerGetAttribute") : NULL;
    memcpy((void *)&get_attribute, (void *)&function, sizeof function);
    return function;
}

/* locate() costs no more than asking this would. */
static bool may_have_started(void)
{
    return true;
}

static const char *locate(const void *address, wf_location_t *location)
{
    unsigned type = 0;
    bool is_device = !get_attribute(&type, ATTRIBUTE_MEMORY_TYPE, (uintptr_t)address) &&
                     type == MEMORY_TYPE_DEVICE;
    *location = (wf_location_t){.type = is_device ? UCS_MEMORY_TYPE_CUDA : UCS_MEMORY_TYPE_HOST};
    return NULL;
}

const wf_gpu_ops_t wf_cuda_ops = {
    .name = "CUDA",
    .type = UCS_MEMORY_TYPE_CUDA,
    .managed_type = UCS_MEMORY_TYPE_CUDA_MANAGED,
    .bind = bind_driver,
    .has_started = may_have_started,
    .locate = locate,
    .lack = "Weft was built without cuda.h; configure it with --with-cuda",
};
