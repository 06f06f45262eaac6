#include "gtest/cuda/buffer.h"

#include "gtest/support/check.h"

#include <cstring>

namespace test
{

const char *name_of(Memory memory)
{
    static const char *const names[] = {"heap", "pinned", "plain", "async", "managed", "mapped"};
    return names[static_cast<int>(memory)];
}

void require_cuda(CUresult result, const char *call)
{
    if (result != CUDA_SUCCESS)
        fail(std::string(call) + " gave " + std::to_string(result));
}

int gpu_count()
{
    int count;
    CUDA(cuInit(0));
    CUDA(cuDeviceGetCount(&count));
    return count;
}

// It is retained once and for good, as the CUDA runtime does.
CUcontext primary_context(int gpu)
{
    CUdevice device;
    CUcontext context;
    unsigned flags;
    int was_active;
    CUDA(cuInit(0));
    CUDA(cuDeviceGet(&device, gpu));
    CUDA(cuDevicePrimaryCtxGetState(device, &flags, &was_active));
    CUDA(cuDevicePrimaryCtxRetain(&context, device));
    if (was_active)
        CUDA(cuDevicePrimaryCtxRelease(device));
    return context;
}

CUcontext make_own_context()
{
    CUcontext context;
    primary_context(0);
#if CUDA_VERSION >= 13000
    CUDA(cuCtxCreate(&context, nullptr, 0, 0));
#else
    CUDA(cuCtxCreate(&context, 0, 0));
#endif
    return context;
}

Current::Current(CUcontext context)
{
    CUDA(cuCtxPushCurrent(context));
}

Current::~Current()
{
    CUcontext context;
    cuCtxPopCurrent(&context);
}

static CUmemAllocationProp properties_on(int gpu)
{
    CUmemAllocationProp properties = {};
    int is_capable = 0;
    cuDeviceGetAttribute(&is_capable, CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED,
                         gpu);
    properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, gpu};
    properties.allocFlags.gpuDirectRDMACapable = is_capable;
    return properties;
}

void Buffer::map_handle(CUdeviceptr at) const
{
    const CUmemAllocationProp properties = properties_on(gpu_);
    const CUmemAccessDesc access = {properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUmemGenericAllocationHandle handle;
    CUDA(cuMemCreate(&handle, half_, &properties, 0));
    CUDA(cuMemMap(at, half_, 0, handle, 0));
    CUDA(cuMemRelease(handle));
    CUDA(cuMemSetAccess(at, half_, &access, 1));
}

void Buffer::allocate_mapped(size_t length)
{
    const CUmemAllocationProp properties = properties_on(gpu_);
    size_t unit;
    CUDA(cuMemGetAllocationGranularity(&unit, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
    half_ = (length / 2 / unit + 1) * unit;
    CUDA(cuMemAddressReserve(&start_, 2 * half_, 0, 0, 0));
    map_handle(start_);
    map_handle(start_ + half_);
}

Buffer::Buffer(Memory memory, size_t length, int gpu, CUcontext context)
    : size(length), memory_(memory), gpu_(gpu)
{
    const Bytes blanks = blank(margin + size + margin);
    if (memory == Memory::heap) {
        heap_ = blanks;
        data = &heap_[margin];
        return;
    }
    const Current current(context_ = context ? context : primary_context(gpu));
    if (memory == Memory::pinned)
        CUDA(cuMemHostAlloc(reinterpret_cast<void **>(&start_), blanks.size(), 0));
    else if (memory == Memory::plain)
        CUDA(cuMemAlloc(&start_, blanks.size()));
    else if (memory == Memory::async)
        CUDA(cuMemAllocAsync(&start_, blanks.size(), nullptr));
    else if (memory == Memory::managed)
        CUDA(cuMemAllocManaged(&start_, blanks.size(), CU_MEM_ATTACH_GLOBAL));
    else
        allocate_mapped(blanks.size());
    CUDA(cuCtxSynchronize());
    data = reinterpret_cast<uint8_t *>(half_ ? start_ + half_ - size / 2 : start_ + margin);
    copy(data - margin, blanks.data(), blanks.size());
}

Buffer::Buffer(Memory memory, const Bytes &content, int gpu) : Buffer(memory, content.size(), gpu)
{
    fill(content);
}

Buffer::~Buffer()
{
    if (!context_)
        return;
    const Current current(context_);
    if (memory_ == Memory::pinned) {
        cuMemFreeHost(reinterpret_cast<void *>(start_));
    } else if (memory_ == Memory::async) {
        cuMemFreeAsync(start_, nullptr);
        cuStreamSynchronize(nullptr);
    } else if (memory_ == Memory::mapped) {
        cuMemUnmap(start_, half_);
        cuMemUnmap(start_ + half_, half_);
        cuMemAddressFree(start_, 2 * half_);
    } else {
        cuMemFree(start_);
    }
}

// Waits for the default stream alone, so a copy that the library has left running stays unseen.
void Buffer::copy(void *to, const void *from, size_t length) const
{
    if (memory_ == Memory::heap || memory_ == Memory::pinned) {
        memcpy(to, from, length);
        return;
    }
    const Current current(context_);
    CUDA(cuMemcpy(reinterpret_cast<CUdeviceptr>(to), reinterpret_cast<CUdeviceptr>(from), length));
    CUDA(cuStreamSynchronize(nullptr));
}

void Buffer::fill(const Bytes &bytes, size_t offset) const
{
    copy(data + offset, bytes.data(), bytes.size());
}

Bytes Buffer::content() const
{
    Bytes all(margin + size + margin);
    copy(all.data(), data - margin, all.size());
    require(slice(all, 0, margin) == blank(margin) &&
                slice(all, margin + size, margin) == blank(margin),
            "the bytes beside a buffer are as they were");
    return slice(all, margin, size);
}

void Buffer::replace_second_handle() const
{
    const Current current(context_);
    CUDA(cuMemUnmap(start_ + half_, half_));
    map_handle(start_ + half_);
    fill(blank(margin), size);
}

} // namespace test
