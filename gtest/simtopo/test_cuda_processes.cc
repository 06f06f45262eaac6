// Conformance: starting up, forking and IPC. These tests hold for the mock and for a real driver.
#include "gtest/simtopo/driver.h"
#include "gtest/support/process.h"

using namespace test;

// In a new run of this program, since a driver cannot be made to forget cuInit().
#define FRESH_TEST(suite, name)                                                \
    static void suite##name();                                                 \
    TEST(suite, name)                                                          \
    {                                                                          \
        GTEST_FLAG_SET(death_test_style, "threadsafe");                        \
        EXPECT_EXIT((suite##name(), exit(0)), testing::ExitedWithCode(0), ""); \
    }                                                                          \
    static void suite##name()

FRESH_TEST(Start, ComesBeforeAllElse)
{
    int version, count;
    CUcontext context;
    unsigned type;
    MUST(cuDriverGetVersion(&version));
    MUST_GIVE(NOT_INITIALIZED, cuDeviceGetCount(&count));
    MUST_GIVE(NOT_INITIALIZED, cuCtxGetCurrent(&context));
    MUST_GIVE(NOT_INITIALIZED,
              cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address_of(&type)));
}

FRESH_TEST(Start, FindsNoGpuIfNoneIsVisible)
{
    setenv("CUDA_VISIBLE_DEVICES", "", 1);
    MUST_GIVE(NO_DEVICE, cuInit(0));
}

FRESH_TEST(Start, EndsTheVisibleGpusAtABadEntry)
{
    setenv("CUDA_VISIBLE_DEVICES", "0,-1,1", 1);
    MUST(cuInit(0));
    require(gpu_count() == 1, "one GPU is visible");
}

FRESH_TEST(Start, DoesNotSurviveAFork)
{
    enter_gpu();
    Process([](const Channel &) { MUST_GIVE(NOT_INITIALIZED, cuInit(0)); }).join_asleep();
}

static CUipcMemHandle handle_of(CUdeviceptr address)
{
    CUipcMemHandle handle;
    MUST(cuIpcGetMemHandle(&handle, address));
    return handle;
}

static void share(const Channel &peer, CUdeviceptr address)
{
    CUipcMemHandle handle = handle_of(address);
    peer.send(Bytes(handle.reserved, std::end(handle.reserved)));
}

static CUresult open_handle(const Bytes &bytes, CUdeviceptr *address)
{
    CUipcMemHandle handle;
    memcpy(&handle, bytes.data(), sizeof handle);
    return cuIpcOpenMemHandle(address, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
}

FRESH_TEST(Ipc, IsNotForOneProcess)
{
    enter_gpu();
    CUdeviceptr address;
    MUST_GIVE(INVALID_CONTEXT, cuIpcOpenMemHandle(&address, handle_of(new_plain(granule)),
                                                  CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
}

FRESH_TEST(Ipc, MapsABufferFromItsStartAndCountsTheOpens)
{
    Process importer([](const Channel &exporter) {
        enter_gpu();
        CUdeviceptr address, again;
        Bytes handle = exporter.receive_asleep();
        MUST(open_handle(handle, &address));
        MUST(open_handle(handle, &again));
        require(again == address, "a second open gives the same address");
        MUST(cuIpcCloseMemHandle(address));
        require(download(address, KiB) == pattern(KiB, 1), "the importer reads the buffer");
        upload(address, pattern(KiB, 2));
        MUST_GIVE(INVALID_VALUE,
                  cuIpcGetMemHandle(std::make_unique<CUipcMemHandle>().get(), address));
        MUST(cuIpcCloseMemHandle(address));
        MUST_GIVE(INVALID_VALUE, cuIpcCloseMemHandle(address));
    });
    enter_gpu();
    new_plain(KiB);
    CUdeviceptr address = new_plain(KiB);
    upload(address, pattern(KiB, 1));
    share(importer, address + 100);
    importer.join_asleep();
    require(download(address, KiB) == pattern(KiB, 2), "the exporter sees what was written");
}

FRESH_TEST(Ipc, MapsAReusedAddressOnceTheOldMappingIsClosed)
{
    Process importer([](const Channel &exporter) {
        enter_gpu();
        CUdeviceptr old, address;
        MUST(open_handle(exporter.receive_asleep(), &old));
        exporter.send();
        Bytes handle = exporter.receive_asleep();
        // A real driver may allow it.
        if (cumock_is_loaded())
            MUST_GIVE(ALREADY_MAPPED, open_handle(handle, &address));
        MUST(cuIpcCloseMemHandle(old));
        MUST(open_handle(handle, &address));
        require(download(address, 1) == Bytes{2}, "the importer reads the new buffer");
    });
    enter_gpu();
    CUdeviceptr address = new_plain(granule);
    share(importer, address);
    importer.receive_asleep();
    MUST(cuMemFree(address));
    require(new_plain(granule) == address, "the address is used again");
    upload(address, {2});
    share(importer, address);
    importer.join_asleep();
}
