// What only the mock CUDA driver does: its options, its lateness, and the rules that it names.
#include "gtest/simtopo/driver.h"
#include "gtest/support/process.h"

#include <csignal>
#include <filesystem>

using namespace test;
using testing::HasSubstr;

namespace
{

cumock_status status()
{
    cumock_status status;
    cumock_query_status(&status);
    return status;
}

class Mock : public Gpu
{
  protected:
    Mock()
    {
        options = "--delay 1000s";
    }

    static void restart(const char *options)
    {
        cumock_reset();
        ASSERT_EQ(cumock_configure(options), 0) << messages;
    }

    static void expect_broken(const char *rule)
    {
        EXPECT_THAT(messages, HasSubstr(rule));
        EXPECT_EQ(status().broken_rules, occurrences(messages, "\n"));
    }
};

TEST_F(Mock, CrashesACpuThatTouchesDeviceMemory)
{
    GTEST_FLAG_SET(death_test_style, "threadsafe");
    volatile uint8_t *byte = pointer_to(new_plain(1));
    // Without the handler of a sanitizer, which would report the crash.
    EXPECT_EXIT((signal(SIGSEGV, SIG_DFL), *byte = 1), testing::KilledBySignal(SIGSEGV), "");
}

TEST_F(Mock, DoesOnlyTheWorkThatIsAskedForAndNotAtTheFirstQuery)
{
    CUdeviceptr device = new_plain(1), host = new_pinned(3);
    CUstream stream = new_stream(), other = new_stream();
    CUevent event = new_event();
    upload(device, {7});
    uint64_t uses = status().default_stream_uses;
    MUST(cuMemcpyAsync(host, device, 1, other));
    MUST(cuMemcpyAsync(host + 1, device, 1, stream));
    MUST(cuEventRecord(event, stream));
    MUST(cuMemcpyAsync(host + 2, device, 1, stream));
    MUST_GIVE(NOT_READY, cuEventQuery(event));
    EXPECT_EQ(Bytes(pointer_to(host), pointer_to(host + 3)), (Bytes{0, 0, 0}));
    MUST(cuEventQuery(event));
    EXPECT_EQ(Bytes(pointer_to(host), pointer_to(host + 3)), (Bytes{0, 7, 0}));
    EXPECT_EQ(status().default_stream_uses, uses);
    MUST(cuStreamQuery(nullptr));
    EXPECT_EQ(status().default_stream_uses, uses + 1);
}

TEST_F(Mock, LandsASynchronousUploadLateUnlessTheBufferSaysOtherwise)
{
    CUdeviceptr device = new_plain(1);
    CUstream stream = new_stream();
    for (unsigned syncs : {0, 1}) {
        uint8_t byte = 1 + syncs;
        MUST(cuPointerSetAttribute(&syncs, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, device));
        MUST(cuMemcpyHtoD(device, &byte, 1));
        MUST(cuMemcpyDtoHAsync(&byte, device, 1, stream));
        EXPECT_EQ(byte, syncs ? 2 : 0);
    }
    EXPECT_EQ(status().pageable_copies, 4U);
}

TEST_F(Mock, RuinsAContextThatCopiesFreedMemory)
{
    CUdeviceptr device = new_pooled(1), host = new_pinned(1);
    CUstream stream = new_stream();
    MUST(cuMemcpyAsync(host, device, 1, stream));
    MUST(cuMemFree(device));
    EXPECT_EQ(new_pooled(1), device);
    MUST_GIVE(ILLEGAL_ADDRESS, cuStreamSynchronize(stream));
    MUST_GIVE(ILLEGAL_ADDRESS, cuMemAlloc(&device, 1));
    expect_broken("was freed before a stream was done with it");
    MUST(cuDevicePrimaryCtxReset(0));
    enter_gpu();
    MUST(cuMemAlloc(&device, 1));
    MUST_GIVE(INVALID_HANDLE, cuStreamQuery(stream));
}

TEST_F(Mock, NamesTheRulesOfPools)
{
    CUdeviceptr device, host = new_pinned(1);
    CUstream stream = new_stream();
    MUST(cuMemAllocAsync(&device, 1, stream));
    download(device, 1);
    expect_broken("before its stream has got to its allocation");
    MUST(cuStreamSynchronize(stream));

    CUcontext far = enter_gpu(1);
    MUST_GIVE(INVALID_VALUE, cuMemcpyAsync(host, device, 1, stream));
    expect_broken("cuMemcpyAsync: stream-ordered memory needs the stream's context");
    MUST_GIVE(INVALID_VALUE, cuMemcpyAsync(host, device, 1, nullptr));
    expect_broken("GPU 1 was not allowed to read");
    MUST(cuMemcpyPeerAsync(new_plain(1), far, device, context, 1, nullptr));
    CUmemAccessDesc grant{virtual_properties().location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    grant.location.id = 1;
    MUST(cuMemPoolSetAccess(attribute<CUmemoryPool>(CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE, device),
                            &grant, 1));
    MUST(cuMemcpyAsync(host, device, 1, nullptr));
}

TEST_F(Mock, NoticesACopyThroughAStaleMapping)
{
    restart("");
    Process importer([](const Channel &exporter) {
        enter_gpu();
        CUipcMemHandle handle;
        CUdeviceptr address;
        memcpy(&handle, exporter.receive_asleep().data(), sizeof handle);
        MUST(cuIpcOpenMemHandle(&address, handle, 0));
        exporter.send();
        exporter.receive_asleep();
        require(download(address, 1) == Bytes{1}, "the old bytes stay");
        require(occurrences(messages, "that its process has freed"), "the rule is named");
        MUST(cuIpcCloseMemHandle(address));
        MUST_GIVE(INVALID_HANDLE, cuIpcOpenMemHandle(&address, handle, 0));
    });
    enter_gpu();
    CUdeviceptr address = new_plain(1);
    CUipcMemHandle handle;
    upload(address, {1});
    MUST(cuIpcGetMemHandle(&handle, address));
    importer.send(Bytes(handle.reserved, std::end(handle.reserved)));
    importer.receive_asleep();
    MUST(cuMemFree(address));
    importer.send();
    importer.join_asleep();
}

TEST_F(Mock, ForbidsCallsFromAHostFunction)
{
    CUresult result = CUDA_SUCCESS;
    MUST(cuLaunchHostFunc(
        nullptr, [](void *result) { *static_cast<CUresult *>(result) = cuCtxSynchronize(); },
        &result));
    MUST(cuStreamSynchronize(nullptr));
    MUST_GIVE(NOT_PERMITTED, result);
    expect_broken("a host function may not call the driver");
}

TEST_F(Mock, FailsTheCallsThatItIsToldTo)
{
    CUdeviceptr address;
    ASSERT_EQ(cumock_configure("--fail cumemalloc@2\r\n --fail=cuStreamQuery@2+=unknown"), 0);
    MUST(cuMemAlloc(&address, 1));
    MUST_GIVE(OUT_OF_MEMORY, cuMemAlloc(&address, 1));
    MUST(cuMemAlloc(&address, 1));
    MUST(cuStreamQuery(nullptr));
    MUST_GIVE(UNKNOWN, cuStreamQuery(nullptr));
    MUST_GIVE(UNKNOWN, cuStreamQuery(nullptr));
    ASSERT_EQ(cumock_configure("--fail none --fail any@1+"), 0);
    MUST_GIVE(OUT_OF_MEMORY, cuCtxSynchronize());
    MUST(cuMemFree(address));
    EXPECT_EQ(status().failed_calls, 4U);
    EXPECT_EQ(cumock_count_calls("cuMemAlloc"), 3U);
    EXPECT_EQ(messages, "");
}

TEST_F(Mock, RunsOutOfMemoryOnEachGpuAlone)
{
    ASSERT_EQ(cumock_configure("--memory 4M"), 0);
    CUdeviceptr address, first = new_plain(granule + 1);
    MUST_GIVE(OUT_OF_MEMORY, cuMemAlloc(&address, 1));
    MUST_GIVE(OUT_OF_MEMORY, cuMemAllocAsync(&address, 1, nullptr));
    MUST_GIVE(OUT_OF_MEMORY, cuMemAlloc(&address, SIZE_MAX));
    enter_gpu(1);
    new_plain(1);
    EXPECT_EQ(status().device_bytes, 3 * granule);
    MUST(cuMemFree(first));
    EXPECT_EQ(status().device_bytes, granule);
}

TEST_F(Mock, RefusesBadOptionsWhole)
{
    for (auto [options, message] : std::initializer_list<std::pair<const char *, const char *>>{
             {"--memory 0 --colour red", "unknown option --colour"},
             {"--memory 0 --ipc maybe", "--ipc 'maybe': expected on or off"},
             {"--fail cuMalloc", "a call such as"},
             {"--fail cuInit@0", "a call's number"},
             {"--fail cuInit=EIO", "an error after the ="},
             {"--delay", "a time"},
             {"--gpus none", "before cuInit()"}}) {
        EXPECT_EQ(cumock_configure(options), EINVAL);
        EXPECT_THAT(messages, HasSubstr(message));
    }
    new_plain(1);
}

TEST_F(Mock, ShowsTheVisibleGpusInTheirOrder)
{
    for (auto [list, expected] : std::initializer_list<std::pair<const char *, const char *>>{
             {"2, 0", "0001:B4:00.0 0000:14:00.0 "},
             {"1,7,0", "0000:3A:00.0 "},
             {"GPU-51700002,GPU-5170", "0001:B4:00.0 "}}) {
        Environment environment;
        environment.set("CUDA_VISIBLE_DEVICES", list);
        restart("--gpus 0000:14:00.0,3A:00.0,0001:b4:00.0");
        MUST(cuInit(0));
        std::string seen;
        for (int gpu = 0; gpu < gpu_count(); gpu++) {
            char address[16];
            MUST(cuDeviceGetPCIBusId(address, sizeof address, gpu));
            seen += address + std::string(" ");
        }
        EXPECT_EQ(seen, expected);
    }
}

TEST_F(Mock, LeavesNothingAfterAReset)
{
    restart("");
    std::set<int> before = open_descriptors();
    enter_gpu();
    for (auto allocate : {new_plain, new_pooled, new_managed, new_pinned})
        allocate(KiB);
    new_virtual(2 * granule);
    cumock_reset();
    EXPECT_EQ(open_descriptors(), before);
    EXPECT_FALSE(status().is_initialized);
}

size_t thread_count()
{
    return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
}

TEST_F(Mock, KeepsVirtualTimeWithNoThread)
{
    static uint64_t now;
    restart("");
    size_t threads = thread_count();
    now = 1000;
    cumock_use_clock([] { return now; });
    enter_gpu();
    CUstream stream = new_stream();
    CUdeviceptr device = new_plain(50000), host = new_pinned(50000);
    int calls = 0;
    MUST(cuMemcpyAsync(device, host, 50000, stream));
    MUST(cuMemcpyAsync(device, device + 1000, 1000, stream));
    MUST(cuLaunchHostFunc(
        stream, [](void *calls) { ++*static_cast<int *>(calls); }, &calls));
    EXPECT_EQ(now = cumock_next_event(), 1000 + 2000 + 1000U);
    for (int i = 0; i < 3; i++)
        MUST_GIVE(NOT_READY, cuStreamQuery(stream));
    EXPECT_EQ(now = cumock_next_event(), 4000 + 2000 + 1U);
    EXPECT_EQ(calls, 0);
    cumock_advance();
    EXPECT_EQ(calls, 1);
    EXPECT_EQ(cumock_next_event(), UINT64_MAX);
    EXPECT_LE(thread_count(), threads);
}

} // namespace
