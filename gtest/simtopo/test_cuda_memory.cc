// Conformance: the allocators. These tests hold for the mock and for a real driver.
#include "gtest/simtopo/driver.h"

#include <fcntl.h>
#include <thread>

using namespace test;

namespace
{

struct Allocator {
    const char *name;
    CUdeviceptr (*allocate)(size_t);
    CUmemorytype type;
    bool is_managed, has_context, has_ipc, is_for_cpu;
};

CUdeviceptr new_registered(size_t size)
{
    alignas(64 * KiB) static uint8_t memory[2 * granule];
    MUST(cuMemHostRegister(memory, size, CU_MEMHOSTREGISTER_DEVICEMAP));
    return address_of(memory);
}

const Allocator allocators[] = {
    {"plain", new_plain, CU_MEMORYTYPE_DEVICE, false, true, true, false},
    {"pooled", new_pooled, CU_MEMORYTYPE_DEVICE, false, false, false, false},
    {"virtual", [](size_t size) { return new_virtual(size); }, CU_MEMORYTYPE_DEVICE, false, false,
     false, false},
    {"managed", new_managed, CU_MEMORYTYPE_DEVICE, true, true, false, true},
    {"pinned", new_pinned, CU_MEMORYTYPE_HOST, false, true, false, true},
    {"registered", new_registered, CU_MEMORYTYPE_HOST, false, true, false, true},
};

class EachAllocator : public Gpu, public testing::WithParamInterface<Allocator>
{
  protected:
    static constexpr size_t size = 2 * granule;
    const Allocator &allocator = GetParam();
};

INSTANTIATE_TEST_SUITE_P(, EachAllocator, testing::ValuesIn(allocators),
                         [](auto &info) { return info.param.name; });

TEST_P(EachAllocator, DescribesAnInnerAddressToAThreadWithNoContext)
{
    CUdeviceptr base = allocator.allocate(size), inner = base + granule + 5;
    CUpointer_attribute which[] = {
        CU_POINTER_ATTRIBUTE_MEMORY_TYPE,    CU_POINTER_ATTRIBUTE_IS_MANAGED,
        CU_POINTER_ATTRIBUTE_CONTEXT,        CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE,
        CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
        CU_POINTER_ATTRIBUTE_RANGE_SIZE};
    uint64_t values[std::size(which)] = {};
    void *places[std::size(which)];
    std::transform(values, std::end(values), places, [](uint64_t &value) { return &value; });
    std::thread([&] {
        EXPECT_EQ(cuPointerGetAttributes(std::size(which), which, places, inner), CUDA_SUCCESS);
    }).join();
    EXPECT_THAT(values, testing::ElementsAre(allocator.type, allocator.is_managed,
                                             allocator.has_context ? address_of(context) : 0,
                                             allocator.has_ipc, 0, base, size));
}

TEST_P(EachAllocator, KeepsWhatIsCopiedIn)
{
    CUdeviceptr base = allocator.allocate(size), across = base + granule - 100;
    upload(across, pattern(300, 1));
    EXPECT_EQ(download(across, 300), pattern(300, 1));
}

TEST_P(EachAllocator, IsForTheCpuOrFaults)
{
    CUdeviceptr base = allocator.allocate(size);
    upload(base, {42});
    int ends[2];
    require_syscall(pipe2(ends, O_CLOEXEC), "pipe");
    if (allocator.is_for_cpu)
        EXPECT_EQ(*pointer_to(base), 42);
    else
        EXPECT_EQ(write(ends[1], pointer_to(base), 1) < 0 ? errno : 0, EFAULT);
    close(ends[0]);
    close(ends[1]);
}

TEST_P(EachAllocator, HasAnIpcHandleOnlyIfItSaysSo)
{
    CUipcMemHandle handle;
    EXPECT_EQ(cuIpcGetMemHandle(&handle, allocator.allocate(size)),
              allocator.has_ipc ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE);
}

TEST_P(EachAllocator, EndsWithItsContextIfItHasOne)
{
    CUcontext own;
#if CUDA_VERSION >= 13000
    MUST(cuCtxCreate(&own, nullptr, 0, 0));
#else
    MUST(cuCtxCreate(&own, 0, 0));
#endif
    CUdeviceptr base = allocator.allocate(size);
    MUST(cuCtxDestroy(own));
    unsigned type;
    EXPECT_EQ(cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, base),
              allocator.has_context ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS);
    CUcontext current;
    MUST(cuCtxGetCurrent(&current));
    EXPECT_EQ(current, context);
}

using Memory = Gpu;

TEST_F(Memory, OfTheHostIsAnErrorForOneAttributeButNotForSeveral)
{
    unsigned type = 7;
    void *place = &type;
    CUpointer_attribute which = CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
    MUST_GIVE(INVALID_VALUE, cuPointerGetAttribute(&type, which, address_of(&type)));
    MUST(cuPointerGetAttributes(1, &which, &place, address_of(&type)));
    EXPECT_EQ(type, 0U);
}

TEST_F(Memory, GetsAFreedAddressWithANewId)
{
    CUdeviceptr first = new_plain(granule);
    uint64_t id = attribute(CU_POINTER_ATTRIBUTE_BUFFER_ID, first);
    CUipcMemHandle before, after;
    MUST(cuIpcGetMemHandle(&before, first));
    MUST(cuMemFree(first));
    CUdeviceptr base;
    size_t size;
    MUST_GIVE(NOT_FOUND, cuMemGetAddressRange(&base, &size, first));
    ASSERT_EQ(new_plain(granule), first);
    EXPECT_NE(attribute(CU_POINTER_ATTRIBUTE_BUFFER_ID, first), id);
    MUST(cuIpcGetMemHandle(&after, first));
    EXPECT_NE(memcmp(&before, &after, sizeof after), 0);
}

TEST_F(Memory, PutsSmallBuffersSideBySide)
{
    CUdeviceptr a = new_plain(100), b = new_plain(100), base;
    size_t size;
    EXPECT_EQ(b - a, 512U);
    MUST(cuMemGetAddressRange(&base, &size, b + 99));
    EXPECT_EQ(base, b);
    EXPECT_EQ(size, 100U);
}

TEST_F(Memory, RefusesBadSizesAndFrees)
{
    CUdeviceptr address, base = new_plain(KiB);
    size_t available, total;
    MUST(cuMemGetInfo(&available, &total));
    MUST_GIVE(OUT_OF_MEMORY, cuMemAlloc(&address, total + granule));
    MUST_GIVE(INVALID_VALUE, cuMemAlloc(&address, 0));
    MUST_GIVE(INVALID_VALUE, cuMemcpyHtoD(base + 1, Bytes(KiB).data(), KiB));
    MUST_GIVE(INVALID_VALUE, cuMemFree(base + 1));
    MUST(cuMemFree(base));
    MUST_GIVE(INVALID_VALUE, cuMemFree(base));
}

TEST_F(Memory, IsRegisteredOnce)
{
    uint8_t *memory = pointer_to(new_registered(granule));
    MUST_GIVE(HOST_MEMORY_ALREADY_REGISTERED, cuMemHostRegister(memory + MiB, granule, 0));
    MUST(cuMemHostUnregister(memory));
    MUST_GIVE(HOST_MEMORY_NOT_REGISTERED, cuMemHostUnregister(memory));
}

TEST_F(Memory, FromAPoolGoesToLaterWorkOfTheStreamThatFreedIt)
{
    CUstream stream = new_stream();
    CUdeviceptr first, second, result = new_pinned(2);
    CUmemoryPool pool;
    MUST(cuDeviceGetDefaultMemPool(&pool, 0));
    MUST(cuMemAllocAsync(&first, MiB, stream));
    MUST(cuMemsetD8Async(first, 1, MiB, stream));
    MUST(cuMemcpyAsync(result, first, 1, stream));
    MUST(cuMemFreeAsync(first, stream));
    MUST(cuMemAllocFromPoolAsync(&second, MiB, pool, stream));
    MUST(cuMemsetD8Async(second, 2, MiB, stream));
    MUST(cuMemcpyAsync(result + 1, second, 1, stream));
    MUST(cuStreamSynchronize(stream));
    EXPECT_EQ(second, first);
    EXPECT_EQ(download(result, 2), (Bytes{1, 2}));
    EXPECT_EQ(attribute<CUmemoryPool>(CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE, second), pool);
    MUST_GIVE(INVALID_VALUE, cuMemPoolDestroy(pool));
}

using VirtualMemory = Gpu;

TEST_F(VirtualMemory, HasARangeAndAnIdForEachMapping)
{
    CUdeviceptr first = new_virtual(2 * granule), second = first + granule, base;
    size_t size;
    MUST(cuMemGetAddressRange(&base, &size, second + 1));
    EXPECT_EQ(base, second);
    EXPECT_EQ(size, granule);
    uint64_t id = attribute(CU_POINTER_ATTRIBUTE_BUFFER_ID, second);
    EXPECT_NE(attribute(CU_POINTER_ATTRIBUTE_BUFFER_ID, first), id);

    CUmemGenericAllocationHandle handle;
    upload(first, {9});
    MUST(cuMemUnmap(second, granule));
    MUST(cuMemRetainAllocationHandle(&handle, pointer_to(first + 3)));
    map(second, handle);
    allow(second, granule);
    EXPECT_NE(attribute(CU_POINTER_ATTRIBUTE_BUFFER_ID, second), id);
    EXPECT_EQ(download(second, 1), Bytes{9});
    MUST(cuMemUnmap(first, 2 * granule));
    MUST(cuMemAddressFree(first, 2 * granule));
}

TEST_F(VirtualMemory, IsCopiedOnlyWithAccess)
{
    CUmemAllocationProp properties = virtual_properties();
    CUmemGenericAllocationHandle handle;
    CUdeviceptr address;
    uint8_t byte = 0;
    MUST(cuMemAddressReserve(&address, granule, 0, 0, 0));
    MUST(cuMemCreate(&handle, granule, &properties, 0));
    map(address, handle);
    MUST_GIVE(INVALID_VALUE, cuMemcpyDtoH(&byte, address, 1));
    allow(address, granule, CU_MEM_ACCESS_FLAGS_PROT_READ);
    MUST(cuMemcpyDtoH(&byte, address, 1));
    unsigned long long flags;
    MUST(cuMemGetAccess(&flags, &properties.location, address));
    EXPECT_EQ(flags, CU_MEM_ACCESS_FLAGS_PROT_READ);
}

TEST_F(VirtualMemory, RefusesPartsOfGranulesAndOfMappings)
{
    CUmemAllocationProp properties = virtual_properties();
    CUmemGenericAllocationHandle handle;
    CUdeviceptr address;
    size_t granularity;
    int fd;
    MUST(
        cuMemGetAllocationGranularity(&granularity, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
    EXPECT_EQ(granularity, granule);
    MUST_GIVE(INVALID_VALUE, cuMemCreate(&handle, granule / 2, &properties, 0));
    MUST(cuMemCreate(&handle, 2 * granule, &properties, 0));
    MUST_GIVE(INVALID_VALUE, cuMemExportToShareableHandle(
                                 &fd, handle, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 0));
    MUST(cuMemAddressReserve(&address, 2 * granule, 0, 0, 0));
    MUST(cuMemMap(address, 2 * granule, 0, handle, 0));
    MUST_GIVE(INVALID_VALUE, cuMemMap(address, 2 * granule, 0, handle, 0));
    MUST_GIVE(INVALID_VALUE, cuMemUnmap(address, granule));
    MUST_GIVE(INVALID_VALUE, cuMemAddressFree(address, 2 * granule));
}

TEST_F(VirtualMemory, LivesOnInASharedHandle)
{
    constexpr auto type = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
    CUmemAllocationProp properties = virtual_properties();
    properties.requestedHandleTypes = type;
    CUdeviceptr address = new_virtual(granule, properties);
    CUmemGenericAllocationHandle handle;
    int fd;
    upload(address, pattern(KiB, 2));
    MUST(cuMemRetainAllocationHandle(&handle, pointer_to(address)));
    MUST(cuMemExportToShareableHandle(&fd, handle, type, 0));
    MUST(cuMemRelease(handle));
    MUST(cuMemUnmap(address, granule));

    MUST(cuMemImportFromShareableHandle(&handle, pointer_to(fd), type));
    close(fd);
    map(address, handle);
    allow(address, granule);
    EXPECT_EQ(download(address, KiB), pattern(KiB, 2));
}

TEST_F(Memory, IsADmaBufInWholePages)
{
    constexpr auto type = CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD;
    int is_supported, fd;
    MUST(cuDeviceGetAttribute(&is_supported, CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED, 0));
    if (!is_supported)
        GTEST_SKIP() << "the GPU or its kernel module has no dma-buf";
    CUdeviceptr plain = new_plain(granule), managed = new_managed(granule);
    EXPECT_TRUE(attribute(CU_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE, plain));
    EXPECT_FALSE(attribute(CU_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE, managed));
    MUST_GIVE(INVALID_VALUE, cuMemGetHandleForAddressRange(&fd, plain + 512, MiB, type, 0));
    MUST_GIVE(INVALID_VALUE, cuMemGetHandleForAddressRange(&fd, managed, granule, type, 0));
    MUST(cuMemGetHandleForAddressRange(&fd, plain, granule, type, 0));
    EXPECT_EQ(close(fd), 0);
}

} // namespace
