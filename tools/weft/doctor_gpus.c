/* weft doctor: the GPUs' links and driver, and whether each RDMA port can register their memory. */
#include "memory/cuda/library.h"
#include "memory/gpu.h"
#include "tools/common/cli.h"
#include "tools/weft/doctor.h"

#include <stdlib.h>

#define PROBE_SIZE (2 * WF_MIB)

/* Only the width: an idle GPU lowers its speed on purpose. */
static void check_links(const struct wf_machine *machine)
{
    for (unsigned i = 0; i < wf_topo_gpu_count(machine->topo); i++) {
        const wf_place_t *place = wf_topo_gpu(machine->topo, i);
        struct wf_shortfall link = wf_doctor_link_shortfall(machine, place);
        if (!link.width[0])
            continue;
        char *name = wf_cli_format("gpu%u", i);
        wf_doctor_problem(name, "reseat the card, or move it to a wider slot",
                          "the PCIe link of %s has %s", wf_place_pci(place), link.width);
        free(name);
    }
}

/* The library never starts the driver, so this does what a program would. 0, or CUDA's error. */
static int start_first_gpu(void)
{
    void *driver = wf_cuda_load(), *context;
    int (*init)(unsigned) = (int (*)(unsigned))dlsym(driver, "cuInit");
    int (*retain)(void **, int) = (int (*)(void **, int))dlsym(driver, "cuDevicePrimaryCtxRetain");
    return init && retain ? init(0) ?: retain(&context, 0) : -1;
}

static void check_registration(const struct wf_machine *machine, void *memory)
{
    const unsigned access = WF_ACCESS_GPU | WF_ACCESS_REMOTE_READ | WF_ACCESS_REMOTE_WRITE;
    char refusing[1024] = "";
    wf_list_for_each (device, &machine->devices, wf_device_t, node) {
        wf_region_t *region;
        if (!wf_doctor_is_port(device))
            continue;
        if (device->transport->region_open(device, memory, PROBE_SIZE, access, &region) == UCS_OK)
            device->transport->region_close(device, region);
        else
            wf_text_append(refusing, sizeof refusing, " %s", device->name);
    }
    if (refusing[0])
        wf_doctor_problem("GPUDirect",
                          "use NVIDIA's open kernel driver on Linux 5.12 or later, for dma-buf; or "
                          "modprobe nvidia-peermem",
                          "GPU memory goes through the host, as it cannot be registered with%s",
                          refusing);
    else
        wf_doctor_ok("GPUDirect", "every RDMA port can register the first GPU's memory");
}

static void check_gpudirect(const struct wf_machine *machine, const wf_gpu_ops_t *gpu)
{
    wf_location_t location = {.type = gpu->type};
    void *memory;
    int error = start_first_gpu();
    if (error || gpu->allocate(&location, PROBE_SIZE, &memory) != UCS_OK) {
        wf_doctor_problem("GPU", "check nvidia-smi and CUDA_VISIBLE_DEVICES",
                          "the driver gives no memory of the first GPU (CUDA error %d)", error);
        return;
    }
    gpu->locate(memory, &location);
    if (gpu->identify(memory, PROBE_SIZE))
        check_registration(machine, memory);
    else
        wf_doctor_problem("GPUDirect",
                          "use a GPU that has GPUDirect RDMA, as those for data centres do",
                          "GPU memory goes through the host, as the GPU lets no HCA reach it");
    gpu->release(&location, memory);
}

void wf_doctor_check_gpus(const struct wf_machine *machine)
{
    unsigned count = wf_topo_gpu_count(machine->topo);
    if (!count)
        return;
    check_links(machine);
    const wf_gpu_ops_t *gpu = wf_gpu_bind();
    if (!gpu)
        wf_doctor_report(WF_FINDING_NOTE, "GPU", "install NVIDIA's driver, if the GPU is theirs",
                         "there is no libcuda.so.1, so GPU memory cannot be used");
    else if (gpu->lack)
        wf_doctor_problem("GPU", "configure Weft --with-cuda", "%s", gpu->lack);
    else if (machine->port_count)
        check_gpudirect(machine, gpu);
    else
        wf_doctor_ok("GPU", "%u found, with a driver; GPUDirect would need an RDMA port", count);
}
