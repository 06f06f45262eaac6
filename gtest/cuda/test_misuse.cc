// GPU memory that may not be used, and a driver that fails.
#include "gtest/cuda/fixture.h"
#include "gtest/cuda/mpi_like.h"
#include "gtest/support/datatypes.h"

extern "C" {
#include "memory/gpu.h"

extern const wf_gpu_ops_t absent_cuda_ops;
}

namespace test
{
namespace
{

constexpr size_t large = 900'000;

ucp_request_param_t with_type(ucs_memory_type_t type)
{
    ucp_request_param_t param = with_attr(UCP_OP_ATTR_FIELD_MEMORY_TYPE);
    param.memory_type = type;
    return param;
}

uint64_t memory_types(const Worker &worker)
{
    ucp_context_attr_t attributes = {};
    attributes.field_mask = UCP_ATTR_FIELD_MEMORY_TYPES;
    require_ok(ucp_context_query(worker.context().get(), &attributes), "ucp_context_query");
    return attributes.memory_types;
}

class Misuse : public GpuTest
{
  protected:
    void expect_all_refused(const char *cause)
    {
        reopen();
        transfer(ep, *receiver);
        const Buffer buffer(Memory::plain, 8);
        const Region region(*receiver, 8, Origin::library);
        const RemoteKey key(ep, region.packed_key());
        const ucp_mem_map_params_t params = map_params(buffer.data, buffer.size);
        ucp_mem_h memh;

        const LogCapture log;
        const Requests requests = {tag_send(ep, buffer, 1),
                                   tag_recv(*receiver, buffer, 1),
                                   am_send(ep, 1, {}, buffer),
                                   stream_send(ep, buffer),
                                   stream_recv(ep, buffer),
                                   put(ep, buffer, region.address(), key),
                                   get(ep, buffer, region.address(), key)};
        for (const Request &request : requests)
            EXPECT_EQ(request.status(), UCS_ERR_UNSUPPORTED) << &request - requests.data();
        EXPECT_EQ(ucp_mem_map(sender->context().get(), &params, &memh), UCS_ERR_UNSUPPORTED);
        EXPECT_EQ(occurrences(log.text(), cause), requests.size() + 1) << log.text();
        transfer(ep, *receiver);
    }
};

TEST_P(Misuse, GpuMemoryThatUcxTlsExcludesIsRefused)
{
    EXPECT_EQ(memory_types(*sender), UCS_BIT(UCS_MEMORY_TYPE_HOST) | UCS_BIT(UCS_MEMORY_TYPE_CUDA) |
                                         UCS_BIT(UCS_MEMORY_TYPE_CUDA_MANAGED));
    environment.set("UCX_TLS", "^cuda");
    expect_all_refused("UCX_TLS=^cuda");
    EXPECT_EQ(memory_types(*sender), UCS_BIT(UCS_MEMORY_TYPE_HOST));
}

TEST_P(Misuse, AGpuThatUcxAccDevicesExcludesIsRefused)
{
    for (const char *list : {"gpu99", "^gpu[0-99]", "^cuda"}) {
        environment.set("UCX_ACC_DEVICES", list);
        expect_all_refused("UCX_ACC_DEVICES");
    }
    for (const char *list : {"gpu[0-99]", "^gpu99", "cuda"}) {
        environment.set("UCX_ACC_DEVICES", list);
        reopen();
        EXPECT_TRUE(arrives(ep, *receiver, Buffer(Memory::plain, 8), Buffer(Memory::plain, 8)));
    }
}

TEST_P(Misuse, AGenericDatatypeOnGpuMemoryIsRefused)
{
    const Buffer buffer(Memory::plain, 24);
    const TypedBuffer typed(Layout::generic, pattern(24, 1));
    Data data = typed;
    data.buffer = buffer.data;
    const LogCapture log;
    EXPECT_EQ(tag_send(ep, data, 1).status(), UCS_ERR_UNSUPPORTED);
    EXPECT_EQ(tag_recv(*receiver, data, 1).status(), UCS_ERR_UNSUPPORTED);
    EXPECT_EQ(occurrences(log.text(), "generic datatype"), 2U);
}

TEST_P(Misuse, TheGenericDatatypeOfAnMpiMayPackGpuMemory)
{
    const Bytes message = pattern(large, 1);
    const Buffer from(Memory::plain, message);
    Bytes to = blank(large);
    ucp_datatype_t datatype;
    ASSERT_EQ(ucp_dt_create_generic(mpi_like_datatype(), nullptr, &datatype), UCS_OK);
    const Current current(primary_context(0));
    finish_all({tag_recv(*receiver, to, 1), tag_send(ep, {from.data, large, datatype}, 1)});
    ucp_dt_destroy(datatype);
    EXPECT_TRUE(same_bytes(to, message));
}

TEST_P(Misuse, AnActiveMessagesHeaderInGpuMemoryIsRefused)
{
    const Buffer header(Memory::plain, 8);
    const ucp_request_param_t param = {};
    const LogCapture log;
    EXPECT_EQ(wait_for(ucp_am_send_nbx(ep, 1, header.data, 8, nullptr, 0, &param)),
              UCS_ERR_UNSUPPORTED);
    EXPECT_TRUE(contains(log.text(), "header is in GPU memory"));
}

TEST_P(Misuse, AtomicsOnGpuMemoryAreRefused)
{
    const Buffer gpu(Memory::plain, 8), host(Memory::heap, 8);
    const Window on_gpu(*receiver, gpu, ep), on_host(*receiver, host, ep);
    uint64_t word = 1;
    const LogCapture log;
    for (const Request &request :
         {atomic(ep, UCP_ATOMIC_OP_ADD, 8, &word, nullptr, gpu.address(), on_gpu),
          atomic(ep, UCP_ATOMIC_OP_ADD, 8, gpu.data, nullptr, host.address(), on_host),
          atomic(ep, UCP_ATOMIC_OP_CSWAP, 8, &word, gpu.data, host.address(), on_host)})
        EXPECT_EQ(request.status(), UCS_ERR_UNSUPPORTED);
    EXPECT_EQ(occurrences(log.text(), "in GPU memory"), 3U);
}

TEST_P(Misuse, BytesOutsideAnAllocationAreRefused)
{
    const LogCapture log;
    std::optional<Buffer> buffer(std::in_place, Memory::plain, large);
    const Data data = *buffer;
    EXPECT_EQ(tag_send(ep, buffer->part(0, 64 * MiB), 1).status(), UCS_ERR_INVALID_PARAM);
    buffer.reset();
    EXPECT_EQ(tag_send(ep, data, 1, with_type(UCS_MEMORY_TYPE_CUDA)).status(),
              UCS_ERR_INVALID_PARAM);
    EXPECT_TRUE(contains(log.text(), "past the end"));
    EXPECT_TRUE(contains(log.text(), "freed"));
}

TEST_P(Misuse, AHostHintSkipsTheDriver)
{
    SKIP_WITHOUT_CUMOCK();
    const Bytes message = pattern(8, 1);
    Bytes buffer = blank(8);
    const uint64_t calls = driver_status().calls;
    finish_all({tag_recv(*receiver, buffer, 1, exact, with_type(UCS_MEMORY_TYPE_HOST)),
                tag_send(ep, message, 1, with_type(UCS_MEMORY_TYPE_HOST))});
    EXPECT_EQ(buffer, message);
    EXPECT_EQ(driver_status().calls, calls);
}

TEST_P(Misuse, ADriverThatCannotAnswerLeavesHostMemoryWorking)
{
    SKIP_WITHOUT_CUMOCK();
    const Buffer buffer(Memory::plain, 8);
    transfer(ep, *receiver);
    configure_driver("--fail cuPointerGetAttributes@1+=ILLEGAL_ADDRESS");
    const LogCapture log;
    EXPECT_EQ(tag_send(ep, buffer, 1).status(), UCS_ERR_IO_ERROR);
    EXPECT_TRUE(contains(log.text(), "CUDA_ERROR_ILLEGAL_ADDRESS"));
    transfer(ep, *receiver);
    transfer(ep, *receiver, large);
    configure_driver("--fail none");
}

TEST_P(Misuse, RunningOutOfMemoryFailsThatRequestOnly)
{
    SKIP_WITHOUT_CUMOCK();
    const Buffer from(Memory::plain, large), to(Memory::plain, large);
    for (const std::string call : {"cuStreamCreate@2", "cuMemHostAlloc@1"}) {
        configure_driver("--fail " + call + "=OUT_OF_MEMORY");
        const LogCapture log;
        EXPECT_EQ(tag_send(ep, from, 1).status(), UCS_ERR_NO_MEMORY);
        EXPECT_TRUE(contains(log.text(), "CUDA_ERROR_OUT_OF_MEMORY"));
    }
    EXPECT_TRUE(arrives(ep, *receiver, from, to));
}

TEST_P(Misuse, AFailedCopyFailsItsMessageOnly)
{
    SKIP_WITHOUT_CUMOCK();
    for (const std::string call : {"cuMemcpyAsync", "cuEventRecord", "cuCtxPushCurrent"}) {
        for (int turn = 1; turn <= 6; turn++) {
            const Bytes message = pattern(large, turn);
            const Buffer from(Memory::async, message), to(Memory::async, large);
            const LogCapture log;
            const uint64_t failed = driver_status().failed_calls;
            const Request receive = tag_recv(*receiver, to, 1);
            configure_driver("--fail " + call + "@" + std::to_string(turn) + "=OUT_OF_MEMORY");
            const ucs_status_t sent = tag_send(ep, from, 1).wait();
            if (sent != UCS_OK) {
                settle();
                ucp_request_cancel(*receiver, receive.handle());
            }
            receive.wait();
            configure_driver("--fail none");

            SCOPED_TRACE(call + " " + std::to_string(turn));
            EXPECT_EQ(log.errors() > 0, driver_status().failed_calls > failed);
            if (receive.status() == UCS_OK) {
                EXPECT_TRUE(same_bytes(to.content(), message));
            }
            ASSERT_TRUE(arrives(ep, *receiver, from, to));
        }
    }
}

TEST_P(Misuse, AFailedCopyAtTheTargetFailsTheAccess)
{
    SKIP_WITHOUT_CUMOCK();
    const Buffer remote(Memory::async, large);
    const Window window(*receiver, remote, ep);
    const LogCapture log;
    for (size_t size : {size_t(8), large}) {
        Bytes local = pattern(size, 1);
        configure_driver("--fail cuMemcpyAsync@1");
        put(ep, local, remote.address(), window).finish();
        EXPECT_EQ(flush_ep(ep).wait(), UCS_ERR_IO_ERROR);
        configure_driver("--fail cuMemcpyAsync@1+");
        EXPECT_EQ(get(ep, local, remote.address(), window).wait(), UCS_ERR_IO_ERROR);
        configure_driver("--fail none");
        EXPECT_EQ(get(ep, local, remote.address(), window).wait(), UCS_OK);
    }
    EXPECT_TRUE(contains(log.text(), "its GPU failed"));
}

TEST_P(Misuse, AStreamDoesNotGoOnAfterBytesThatTheGpuFailedToTake)
{
    SKIP_WITHOUT_CUMOCK();
    if (over("self"))
        GTEST_SKIP() << "there is no endpoint back";
    const Bytes message = pattern(200, 1);
    const Buffer to(Memory::plain, 100);
    const LogCapture log;
    for (const bool is_posted_first : {true, false}) {
        reopen();
        Failures failures;
        const auto [forth, back] = connect_by_listener(*sender, *receiver, failures);
        if (!is_posted_first) {
            stream_send(forth, message).finish();
            settle();
        }
        configure_driver("--fail cuMemcpyAsync@1=ILLEGAL_ADDRESS");
        const Request receive = stream_recv(back, to);
        if (is_posted_first)
            stream_send(forth, message).wait();
        EXPECT_EQ(receive.wait(), UCS_ERR_IO_ERROR);
        Bytes rest = blank(100);
        EXPECT_EQ(stream_recv(back, rest).wait(), UCS_ERR_IO_ERROR);
    }
}

TEST_P(Misuse, AContextThatIsDestroyedFailsItsOpenRequests)
{
    const Bytes message = pattern(large, 1);
    const LogCapture log;
    CUcontext own = make_own_context();
    CUdeviceptr memory;
    CUDA(cuMemAlloc(&memory, large));
    const Request receive = tag_recv(*receiver, {reinterpret_cast<void *>(memory), large}, 1);
    CUDA(cuCtxDestroy(own));
    tag_send(ep, message, 1).finish();
    EXPECT_EQ(receive.wait(), UCS_ERR_IO_ERROR);
    EXPECT_TRUE(contains(log.text(), "context was destroyed"));
    EXPECT_TRUE(arrives(ep, *receiver, Buffer(Memory::plain, 8), Buffer(Memory::plain, 8)));
}

TEST_P(Misuse, UnmappedGpuMemoryIsOutOfReach)
{
    const Buffer remote(Memory::async, large);
    Window window(*receiver, remote, ep);
    Bytes local = pattern(large, 1);
    window.unmap();
    const LogCapture log;
    EXPECT_TRUE(is_error(get(ep, local, remote.address(), window).wait()));
    put(ep, local, remote.address(), window).finish();
    EXPECT_TRUE(is_error(flush_ep(ep).wait()));
    EXPECT_TRUE(same_bytes(remote.content(), blank(large)));
}

TEST_P(Misuse, NoCopyOutlivesAForcedClose)
{
    if (over("self"))
        GTEST_SKIP() << "there is no endpoint back";
    const Buffer from(Memory::plain, pattern(8 * large, 1)), to(Memory::plain, 8 * large);
    const LogCapture log;
    for (int rounds = 1; rounds < 12; rounds += 2) {
        Failures failures;
        ucp_ep_h forth = sender->connect(receiver->address(), &failures);
        transfer(forth, *receiver);
        const Request receive = tag_recv(*receiver, to, 1), send = tag_send(forth, from, 1);
        for (int i = 0; i < rounds; i++)
            progress();
        close_ep(forth, UCP_EP_CLOSE_FLAG_FORCE).finish();
        send.wait();
        settle();
        if (!receive.done())
            ucp_request_cancel(*receiver, receive.handle());
        receive.wait();
        to.fill(blank(to.size));
        const Current current(primary_context(0));
        CUDA(cuCtxSynchronize());
        EXPECT_TRUE(same_bytes(to.content(), blank(to.size)));
    }
}

TEST(BuildWithoutCuda, StillRecognisesGpuMemory)
{
    ASSERT_TRUE(absent_cuda_ops.bind());
    for (Memory memory : memories) {
        const Buffer buffer(memory, 8);
        wf_location_t location;
        absent_cuda_ops.locate(buffer.data, &location);
        EXPECT_EQ(wf_location_is_gpu(&location), memory != Memory::heap && memory != Memory::pinned)
            << name_of(memory);
    }
}

RUN_OVER(Misuse, with_tls(transports({"self", "shm"}), "cuda") +
                     with_tls(transports({"tcp4", "rc"}), "cuda_copy"));

} // namespace
} // namespace test
